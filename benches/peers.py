"""Prints how many signed 1 KB records a second a peer parses and verifies, on one core."""

import json
import sys
import time
from collections.abc import Callable

from in_toto.models.link import Link
from in_toto.models.metadata import Metablock, Metadata
from securesystemslib.dsse import Envelope
from securesystemslib.signer import CryptoSigner

SIGNER = CryptoSigner.generate_ed25519()
SECONDS = 3


def dsse() -> Callable[[], object]:
    envelope = Envelope(json.dumps({"text": "x" * 990}).encode(), "application/json", {})
    envelope.sign(SIGNER)
    stored = json.dumps(envelope.to_dict())

    def check() -> object:
        read = Envelope.from_dict(json.loads(stored))
        read.verify([SIGNER.public_key], 1)
        return json.loads(read.payload)

    return check


def links() -> Callable[[], object]:
    files = {f"src/file_{number}.py": {"sha256": "0" * 64} for number in range(4)}
    block = Metablock(signed=Link(name="review", materials=files, products=files))
    block.create_signature(SIGNER)
    stored = json.dumps(block.to_dict())
    key = {"keyid": SIGNER.public_key.keyid, **SIGNER.public_key.to_dict()}
    return lambda: Metadata.from_dict(json.loads(stored)).verify_signature(key)


def main() -> None:
    check = {"dsse": dsse, "links": links}[sys.argv[1]]()
    count, started = 0, time.perf_counter()
    while time.perf_counter() - started < SECONDS:
        check()
        count += 1
    print(count / (time.perf_counter() - started))


main()
