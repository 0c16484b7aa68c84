//! in-toto statements in DSSE envelopes, one a line.

use std::path::PathBuf;

use base64::Engine;
use base64::prelude::BASE64_STANDARD as BASE64;
use serde_json::{Value, json};
use sha2::{Digest as _, Sha256};

use super::text::timestamp;
use super::{Exhibit, Range, Subject};
use crate::error::{Context, Error, Result};
use crate::pure::events::{Digest, PublicKey, SecretKey, to_json};
use crate::store::ledger::{Envelope, Ledger};

pub(super) const MEDIA_TYPE: &str = "application/vnd.in-toto+json";
pub(super) const VERDICT_PREDICATE: &str = "urn:tribunal:verdict:v1";
const RANGE_PREDICATE: &str = "urn:tribunal:range:v1";
const RELEASE_PREDICATE: &str = "urn:tribunal:release:v1";
const SHIP_PREDICATE: &str = "https://in-toto.io/attestation/svr/v0.2";
pub(super) const PATCH_NAME: &str = "change.patch";

/// A range's statement, if it is one, and then each case's.
pub fn write(subject: &Subject, ledger: &Ledger, key: &SecretKey) -> Result<Vec<u8>> {
    let range = subject.range().map(|range| of_range(range, key));
    let cases = subject.exhibits().iter().map(|exhibit| of_case(exhibit, ledger, key));
    Ok(range.into_iter().chain(cases).collect::<Result<Vec<_>>>()?.concat())
}

/// A Sigstore bundle that binds `files` to an open gate on `range`.
pub fn release(range: &Range, files: &[PathBuf], key: &SecretKey) -> Result<Vec<u8>> {
    if !range.gate_open {
        let error = Error::failure(format!("the gate is closed, so nothing was signed: {}", range.counts()));
        return Err(error.hint(format!("`tribunal gate {}` says why", range.name())));
    }
    let mut subjects = Vec::new();
    for file in files {
        let sha256 = super::pack::sha256_of(file).or_input(format_args!("cannot read {}", file.display()))?;
        subjects.push(file_subject(&file.file_name().unwrap_or_default().to_string_lossy(), &sha256));
    }
    let predicate = json!({ "source": { "gitCommit": range.to }, "ship": range.is_green(), "range": range });
    let envelope: Value = serde_json::from_slice(&signed_line(&subjects, RELEASE_PREDICATE, predicate, key))
        .or_fail("cannot write the bundle")?;
    let hint = BASE64.encode(Sha256::digest(public_der(key.public())));
    let bundle = json!({
        "mediaType": "application/vnd.dev.sigstore.bundle.v0.3+json",
        "verificationMaterial": { "publicKey": { "hint": hint } },
        "dsseEnvelope": {
            "payload": envelope["payload"],
            "payloadType": MEDIA_TYPE,
            "signatures": [{ "sig": envelope["signatures"][0]["sig"] }],
        },
    });
    Ok([to_json(&bundle), b"\n".into()].concat())
}

fn public_der(key: PublicKey) -> Vec<u8> {
    /// The start of every Ed25519 SubjectPublicKeyInfo (RFC 8410).
    const HEADER: [u8; 12] = [0x30, 0x2a, 0x30, 0x05, 0x06, 0x03, 0x2b, 0x65, 0x70, 0x03, 0x21, 0x00];
    [&HEADER[..], &key.0].concat()
}

/// `key` as cosign and OpenSSL read it.
pub fn public_pem(key: PublicKey) -> String {
    let encoded = BASE64.encode(public_der(key));
    format!("-----BEGIN PUBLIC KEY-----\n{encoded}\n-----END PUBLIC KEY-----\n")
}

pub(super) fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

pub(super) fn file_subject(name: &str, sha256: &str) -> Value {
    json!({ "name": name, "digest": { "sha256": sha256 } })
}

pub(super) fn signed_line(subjects: &[Value], kind: &str, predicate: Value, key: &SecretKey) -> Vec<u8> {
    let statement = json!({
        "_type": "https://in-toto.io/Statement/v1", "subject": subjects, "predicateType": kind, "predicate": predicate,
    });
    [to_json(&Envelope::sign(MEDIA_TYPE, to_json(&statement), key)), b"\n".into()].concat()
}

fn of_range(range: &Range, key: &SecretKey) -> Result<Vec<u8>> {
    let subjects = [
        json!({ "name": "commit", "digest": { "gitCommit": range.to } }),
        file_subject("changes.csv", &sha256(&super::sheets::changes(range)?)),
    ];
    Ok(signed_line(&subjects, RANGE_PREDICATE, json!({ "ship": range.is_green(), "range": range }), key))
}

/// The verdict and, for a SHIP of the whole tree, a Simple Verification Result.
pub(super) fn of_case(exhibit: &Exhibit, ledger: &Ledger, key: &SecretKey) -> Result<Vec<u8>> {
    let outcome = &exhibit.outcome;
    // cosign refuses a statement that has no sha256 subject.
    let patch = file_subject(PATCH_NAME, &sha256(&exhibit.patch(ledger)?));
    let subjects = [patch, json!({ "name": "tree", "digest": { "gitTree": outcome.tree } })];
    let is_ship = exhibit.is_green() && exhibit.case.covers_code();
    let checkpoint = ledger.checkpoint_at(exhibit.last_seq())?.sign(key);
    let mut lines = signed_line(&subjects, VERDICT_PREDICATE, predicate(exhibit, is_ship, &checkpoint), key);
    if is_ship {
        let result = json!({
            "verifier": { "id": "urn:tribunal", "policies": [{ "uri": format!("urn:tribunal:case:{}", outcome.case) }] },
            "timeCreated": timestamp(outcome.updated),
            "properties": ["TRIBUNAL_SHIP"],
        });
        lines.extend(signed_line(&subjects, SHIP_PREDICATE, result, key));
    }
    Ok(lines)
}

fn predicate(exhibit: &Exhibit, is_ship: bool, checkpoint: &str) -> Value {
    let (outcome, terms) = (&exhibit.outcome, exhibit.case.terms());
    let criteria =
        (outcome.criteria.iter()).map(|criterion| json!({ "id": criterion.id, "state": criterion.state }));
    let checks = outcome.checks.iter().map(|check| {
        let tests = check.tests.as_ref().map(|tests| json!({ "passed": tests.passed, "failed": tests.failed.len(), "skipped": tests.skipped.len() }));
        json!({ "id": check.id, "passed": check.passed, "tests": tests })
    });
    let roster = outcome.seats.iter().map(|seat| {
        json!({
            "name": seat.name, "role": seat.role, "agent": seat.agent, "model": seat.model, "family": seat.family,
            "key": seat.key,
        })
    });
    let findings = outcome
        .problems
        .iter()
        .map(|finding| json!({ "id": finding.id, "severity": finding.severity, "state": finding.state }));
    json!({
        "ship": is_ship,
        "standing": exhibit.standing,
        "verdict": outcome.verdict,
        "reasons": outcome.reasons,
        "cautions": exhibit.cautions(),
        "overall": outcome.overall_exact,
        "case": outcome.case,
        "head": exhibit.case.head,
        "time": timestamp(outcome.updated),
        "base": { "gitTree": outcome.base },
        "rulesVersion": terms.rules,
        "protocol": outcome.protocol,
        "independence": outcome.independence,
        "wall": outcome.wall,
        "requester": { "name": outcome.requester, "key": outcome.operator },
        "rubric": { "name": outcome.rubric, "target": outcome.target, "blake3": Digest::of(to_json(&terms.rubric)) },
        "criteriaBlake3": Digest::of(to_json(&terms.criteria)),
        "criteria": criteria.collect::<Value>(),
        "checks": checks.collect::<Value>(),
        "roster": roster.collect::<Value>(),
        "findings": findings.collect::<Value>(),
        "decisions": outcome.decisions,
        "checkpoint": checkpoint,
    })
}
