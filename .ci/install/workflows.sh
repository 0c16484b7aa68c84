#!/usr/bin/env bash
source .ci/lib
debian jq
conda actionlint actionlint=1.7.12
pypi workflows pyyaml==6.0.2 skills-ref==0.1.1
