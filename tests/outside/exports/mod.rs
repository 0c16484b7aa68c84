//! Each export, through a reader that owes nothing to tribunal.

#[path = "../../suite/exports/cases.rs"]
#[allow(dead_code)]
mod cases;

use std::fs;
use std::path::{Path, PathBuf};
use std::process::Command;
use std::sync::LazyLock;

use cases::*;
use serde_json::{Value, json};

use crate::room::*;
use crate::tool;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/exports");

/// For each standing, for hostile text, and for two ranges: every format, a pack for the ranges, and the signer's key.
static SPECIMENS: LazyLock<Vec<PathBuf>> = LazyLock::new(|| {
    let root = Path::new(env!("CARGO_TARGET_TMPDIR")).join("exports");
    let _ = fs::remove_dir_all(&root);
    let write = |name: &str, room: &Room, what: &str| {
        let folder = root.join(name);
        let more = if what.is_empty() { "patch" } else { "pack" };
        for format in TEXT_FORMATS.iter().chain([&more]) {
            room.run(&format!(
                "export {what} --format {format} --out '{}/export.{format}'",
                folder.display()
            ))
            .exits(0);
        }
        fs::write(folder.join("key.pem"), room.run("key --pem").exits(0).stdout).unwrap();
        folder
    };
    let mut folders = Vec::from(STANDINGS.map(|standing| write(standing, &with_standing(standing), "")));
    let hostile = hostile();
    folders.extend([write("hostile", &hostile, ""), write("hostile-range", &hostile, "main..work")]);
    folders.push(write("range", &history(), "main..work"));
    folders
});

fn each(format: &str) -> Vec<PathBuf> {
    SPECIMENS.iter().map(|folder| folder.join(format!("export.{format}"))).collect()
}

fn specimen(name: &str, file: &str) -> PathBuf {
    SPECIMENS.iter().find(|folder| folder.ends_with(name)).unwrap().join(file)
}

fn run(command: &mut Command) -> Ran {
    command.output().unwrap().into()
}

/// What one function of `read.py` makes of each file.
fn read(environment: &str, reader: &str, files: &[PathBuf]) -> Vec<Value> {
    let mut python = Command::new(tool(environment).join("bin/python"));
    let ran = run(python.arg(format!("{HERE}/read.py")).arg(reader).args(files)).exits(0);
    serde_json::from_value(ran.json()).unwrap()
}

/// One for each specimen: `ship` for the first, and `other` for the rest.
fn only_ship(ship: Value, other: Value) -> Vec<Value> {
    [vec![ship], vec![other; SPECIMENS.len() - 1]].concat()
}

#[test]
fn a_junit_reader_passes_ship_alone() {
    assert_eq!(read("attestations", "junit", &each("junit")), only_ship(json!(true), json!(false)));
}

#[test]
fn securesystemslib_and_in_toto_take_every_attestation() {
    assert_eq!(read("attestations", "attestation", &each("in-toto")), only_ship(json!(true), json!(false)));
}

#[test]
fn cosign_finds_a_ship_for_that_patch_alone_and_checks_a_file_of_a_pack() {
    let scratch = tempfile::tempdir().unwrap();
    let verifies = |name: &str, envelope: &str, kind: &str, file: &Path| {
        let signature = scratch.path().join("envelope.json");
        fs::write(&signature, envelope).unwrap();
        let mut cosign = Command::new(tool("cosign/bin/cosign"));
        cosign.env_clear().env("HOME", scratch.path());
        cosign.args(["verify-blob-attestation", "--insecure-ignore-tlog", "--type", kind]);
        run(cosign.arg("--key").arg(specimen(name, "key.pem")).arg("--signature").arg(signature).arg(file))
    };
    let text = |name, file| fs::read_to_string(specimen(name, file)).unwrap();
    let svr = "https://in-toto.io/attestation/svr/v0.2";
    for name in STANDINGS {
        let (lines, patch) = (text(name, "export.in-toto"), specimen(name, "export.patch"));
        verifies(name, lines.lines().next().unwrap(), "urn:tribunal:verdict:v1", &patch).exits(0);
        verifies(name, lines.lines().last().unwrap(), svr, &patch).exits(i32::from(name != "SHIP"));
    }
    let lines = text("SHIP", "export.in-toto");
    verifies("SHIP", lines.lines().last().unwrap(), svr, &specimen("hostile", "export.patch")).exits(1);
    let manifest = text("range", "export.pack/manifest.intoto.json");
    verifies("range", &manifest, "urn:tribunal:pack:v1", &specimen("range", "export.pack/changes.csv"))
        .exits(0);
}

#[test]
fn cosign_verifies_each_built_file_against_the_bundle_of_an_open_gate() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.commit("Double");
    room.review(0);
    for name in ["app.tar", "app.zip", "other.tar"] {
        room.put(name, name);
    }
    room.run("export main..HEAD --format in-toto --out ../bundle.json --subject ../app.tar ../app.zip")
        .exits(0);
    room.put("key.pem", room.run("key --pem").stdout);
    room.put("other.pem", Room::empty().run("key --pem").stdout);
    for (key, file, code) in
        [("key", "app.tar", 0), ("key", "app.zip", 0), ("key", "other.tar", 1), ("other", "app.tar", 1)]
    {
        let line = format!(
            "verify-blob-attestation --insecure-ignore-tlog --type urn:tribunal:release:v1 --key ../{key}.pem --bundle ../bundle.json ../{file}"
        );
        run(room.command(tool("cosign/bin/cosign")).args(line.split(' '))).exits(code);
    }
}

#[test]
fn the_sarif_multitool_finds_no_error_under_the_standards_rules_or_githubs() {
    let scratch = tempfile::tempdir().unwrap();
    let complaints = |rules: &str, files: &[PathBuf]| {
        let mut multitool = Command::new(tool("readers/node_modules/.bin/sarif-multitool"));
        multitool.env("DOTNET_SYSTEM_GLOBALIZATION_INVARIANT", "1").arg("validate").args(files);
        let ran = run(multitool.args(["--rule-kind", rules])).says("Analysis completed successfully");
        // It exits 0 whatever it finds.
        ran.stdout.lines().filter(|line| line.contains(": error ")).map(String::from).collect::<Vec<_>>()
    };
    for rules in ["Sarif", "Gh"] {
        assert_eq!(complaints(rules, &each("sarif")), [""; 0]);
    }

    let broken = scratch.path().join("broken.sarif");
    let sound = fs::read_to_string(specimen("ITERATE", "export.sarif")).unwrap();
    let mut log: Value = serde_json::from_str(&sound).unwrap();
    log["runs"][0]["results"][0]["locations"] = json!([]);
    fs::write(&broken, log.to_string()).unwrap();
    assert!(
        complaints("Gh", &[broken]).concat().contains("error GH"),
        "GitHub's rules are not being applied"
    );
}

#[test]
fn trestle_reads_every_oscal_document() {
    assert_eq!(read("trestle", "oscal", &each("oscal")), only_ship(json!(true), json!(false)));
}

#[test]
fn githubs_markdown_parser_makes_no_markup_of_hostile_text() {
    let files = ["hostile", "hostile-range"].map(|name| specimen(name, "export.markdown"));
    for page in read("attestations", "markdown", &files) {
        let ours =
            "blockquote br code details h2 h3 li p pre strong sub summary table tbody td th thead tr ul";
        let tags = page["tags"].as_array().unwrap();
        assert!(tags.iter().all(|tag| ours.split(' ').any(|name| tag == name)), "{tags:?}");
        let prose = page["prose"].as_str().unwrap();
        assert!(!prose.contains("@everyone") && !prose.contains("#12"), "GitHub would link these");
        let start = HOSTILE.split('\u{1b}').next().unwrap();
        assert!(prose.replace('\u{2060}', "").contains(start), "{prose}");
    }
}

/// What `browse.js` makes of each page.
pub fn browse(pages: &[PathBuf]) -> Value {
    let chromium = which::which("chromium").expect(".ci/install/exports.sh installs chromium");
    let mut node = Command::new("node");
    node.env("NODE_PATH", tool("readers/node_modules")).arg(format!("{HERE}/browse.js")).arg(chromium);
    run(node.args(pages)).exits(0).json()
}

#[test]
fn an_auditor_gets_from_any_page_of_a_pack_to_the_others() {
    let pack = specimen("range", "export.pack");
    let case = fs::read_dir(pack.join("cases")).unwrap().next().unwrap().unwrap().path();
    let seen = browse(&[pack.join("index.html"), pack.join("verify.html"), case.join("report.html")]);
    let links =
        [["/report.html", "/verify.html"], ["/index.html", "/changes.csv"], ["/index.html", "/change.patch"]];
    let words = [
        "Run on this commit's own files: check tests passed",
        "tribunal replay THIS_FOLDER",
        "person or CI job",
    ];
    for ((page, links), words) in seen.as_array().unwrap().iter().zip(links).zip(words) {
        assert_eq!(page["faults"], json!([]));
        assert!(links.iter().all(|link| page["files"].to_string().contains(link)), "{}", page["files"]);
        assert!(page["text"].as_str().unwrap().contains(words), "{}", page["text"]);
    }
}

#[test]
fn in_chromium_no_request_leaves_a_page_and_its_links_folds_and_printing_work() {
    let mut pages = each("html");
    pages.push(specimen("range", "export.pack/index.html"));
    let seen = browse(&pages);
    for (page, seen) in pages.iter().zip(seen.as_array().unwrap()) {
        assert_eq!(seen["faults"], json!([]), "{}", page.display());
        assert!(seen["links"].as_u64().unwrap() >= 3);
        assert_eq!(seen["green"], *page == specimen("SHIP", "export.html"), "{}", page.display());
    }
    let hostile = &seen[STANDINGS.len()];
    assert!(hostile["folds"].as_u64().unwrap() >= 6);
    let text = hostile["text"].as_str().unwrap();
    assert!(text.contains("<script>alert(1)</script>") && text.contains("日本語 שלום"));
}
