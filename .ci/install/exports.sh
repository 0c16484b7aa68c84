#!/usr/bin/env bash
source .ci/lib
# The independent readers of each export format. They mostly wait for the network, so they go side by side.
jobs=()
debian chromium & jobs+=($!)
conda cosign cosign=3.0.4 & jobs+=($!)
node readers @microsoft/sarif-multitool@5.7.0 playwright-core@1.64.1 & jobs+=($!)
pypi attestations --no-compile 'securesystemslib[crypto]==1.6.0' in-toto-attestation==0.9.3 junitparser==5.0.3 cmarkgfm==2025.10.22 & jobs+=($!)
pypi trestle --no-compile compliance-trestle==5.2.2 & jobs+=($!)
for job in "${jobs[@]}"; do wait "$job"; done
