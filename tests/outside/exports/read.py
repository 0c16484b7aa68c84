"""read.py READER FILE...: prints a JSON list of what the reader makes of each file.

Each reader imports its own libraries, since they are in different environments.
"""

import json
import sys
from html.parser import HTMLParser
from pathlib import Path


def junit(path):
    """Whether every test passed."""
    from junitparser import JUnitXml
    from junitparser.cli import verify

    for suite in JUnitXml.fromfile(str(path)):
        stated = (suite.tests, suite.failures, suite.errors, suite.skipped)
        suite.update_statistics()
        assert stated == (suite.tests, suite.failures, suite.errors, suite.skipped)
    return verify([str(path)]) == 0


def attestation(path):
    """Whether its first statement is a pass. Every line must verify."""
    from cryptography.hazmat.primitives.serialization import load_pem_public_key
    from google.protobuf import json_format
    from in_toto_attestation.v1 import statement_pb2
    from in_toto_attestation.v1.statement import Statement
    from securesystemslib.dsse import Envelope
    from securesystemslib.signer import SSlibKey

    public = load_pem_public_key(path.with_name("key.pem").read_bytes())
    statements = []
    for line in path.read_text().splitlines():
        envelope = Envelope.from_dict(json.loads(line))
        envelope.verify([SSlibKey.from_crypto(public, keyid) for keyid in envelope.signatures], 1)
        Statement.copy_from_pb(json_format.Parse(envelope.payload, statement_pb2.Statement())).validate()
        statements.append(json.loads(envelope.payload))
    return statements[0]["predicate"]["ship"]


def oscal(path):
    """Whether its first result is a pass."""
    from trestle.oscal.assessment_results import AssessmentResults

    named = path.with_name("oscal.json")
    named.write_bytes(path.read_bytes())
    results = AssessmentResults.oscal_read(named).results
    uuids = [part.uuid for result in results for part in [result, *result.observations]]
    assert len(set(uuids)) == len(uuids)
    assert not any(result.findings for result in results)
    return any(prop.name == "ship" and prop.value == "true" for prop in results[0].props)


class Page(HTMLParser):
    def __init__(self):
        super().__init__()
        self.tags, self.prose, self.open = set(), "", []

    def handle_starttag(self, tag, attrs):
        self.tags.add(tag)
        if tag != "br":
            self.open.append(tag)

    def handle_endtag(self, tag):
        assert self.open.pop() == tag

    def handle_data(self, data):
        if "code" not in self.open:
            self.prose += data


def markdown(path):
    """The tags that it renders to, and its text outside code."""
    import cmarkgfm

    page = Page()
    options = cmarkgfm.Options.CMARK_OPT_UNSAFE
    extensions = ["table", "autolink", "strikethrough", "tasklist"]
    page.feed(cmarkgfm.markdown_to_html_with_extensions(path.read_text(), options, extensions))
    assert not page.open
    return {"tags": sorted(page.tags), "prose": page.prose}


if __name__ == "__main__":
    reader = {reader.__name__: reader for reader in (junit, attestation, oscal, markdown)}[sys.argv[1]]
    print(json.dumps([reader(Path(name)) for name in sys.argv[2:]]))
