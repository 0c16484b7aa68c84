"""Steps 1, 2 and 5 of ledger/FORMAT.md, with nothing of tribunal's."""

import base64
import json
import sqlite3
import sys

from blake3 import blake3
from securesystemslib.dsse import Envelope
from securesystemslib.signer import Signature, SSlibKey

db = sqlite3.connect(sys.argv[1])
running, terms, operators, dispatches = {}, {}, {}, {}
rows = db.execute("SELECT seq, body, signature FROM events ORDER BY seq").fetchall()
for number, (seq, body, signature) in enumerate(rows, 1):
    event, event_id = json.loads(body), blake3(body).digest()
    public = base64.b64decode(event["author"].split()[1])[-32:]
    key = SSlibKey("author", "ed25519", "ed25519", {"public": public.hex()})
    signatures = {"author": Signature("author", signature.hex())}
    Envelope(body, "application/vnd.tribunal.event+json", signatures).verify([key], 1)
    assert seq == number

    [(kind, fields)] = event["body"].items()
    case = event["case"] or event_id.hex()
    if event["case"] is None:
        running[case], terms[case], operators[case] = event_id, fields.get("terms"), event["author"]
        continue
    if kind == "answered":
        seat = dispatches.pop(event["follows"])
        signers = [s["key"] for s in terms[case]["seats"] + terms[case]["doers"] if s["name"] == seat]
    else:
        assert event["follows"] == running[case].hex()
        deciders = terms[case]["deciders"] if kind in ("decided", "adjudicated") else []
        signers = [operators[case]] + [person["key"] for person in deciders]
    assert event["author"] in signers
    if kind == "dispatched":
        dispatches[event_id.hex()] = fields["call"]["seat"]
    running[case] = blake3(running[case] + event_id).digest()

for digest, content in db.execute("SELECT digest, bytes FROM blobs"):
    assert blake3(content).digest() == digest
print(len(rows), "events hold")
