//! The docs, taken literally.

use std::path::{Path, PathBuf};

use crate::room::*;

const ROOT: &str = env!("CARGO_MANIFEST_DIR");

fn pages() -> Vec<(PathBuf, String)> {
    let roots = ["README.md", "docs", "ledger", "skills"].map(|name| Path::new(ROOT).join(name));
    let files = roots.into_iter().flat_map(walkdir::WalkDir::new).map(|entry| entry.unwrap().into_path());
    let pages = files.filter(|file| file.extension().is_some_and(|extension| extension == "md"));
    pages.map(|page| (page.clone(), std::fs::read_to_string(page).unwrap())).collect()
}

fn blocks<'a>(page: &'a str, language: &'a str) -> impl Iterator<Item = &'a str> {
    page.split("```")
        .skip(1)
        .step_by(2)
        .filter_map(move |block| block.strip_prefix(language)?.strip_prefix('\n'))
}

/// A project with the tags, files and remote that the examples name.
fn project() -> Room {
    let room = Room::new();
    room.git("switch -q main");
    room.write("tribunal.toml", room.settings(""));
    room.write("offer.md", "We deliver by Friday.\n");
    room.commit("Adopt");
    room.git("tag v1.4.0");
    room.git("clone -q --bare . ../origin.git");
    room.git("remote add origin ../origin.git");
    room.git("switch -qC work");
    room.write("calc.sh", SOUND);
    room.commit("Double");
    room.git("tag v1.5.0");
    room.run("review").exits(0);
    room.builds("build", FLAWED);
    room.put("limits.toml", "task = \"Limit it\"");
    room.write(".git/info/exclude", "*.txt\n*.db\n");
    room.write("keys.txt", room.key());
    room.write("last-audit.txt", room.run("checkpoint").stdout);
    std::fs::copy(room.ledger(), room.repo.join("copy.db")).unwrap();
    room
}

/// Each runs in a project that has a case. One that names a file or a server of the reader's own may say that it
/// is not there, but none may be refused for its flags.
#[test]
fn every_command_example_runs() {
    let mut ran = 0;
    for (page, text) in pages() {
        let lines: Vec<&str> = blocks(&text, "console")
            .flat_map(str::lines)
            .filter_map(|line| line.strip_prefix("$ tribunal "))
            .collect();
        let Some(room) = (!lines.is_empty()).then(project) else { continue };
        let case = room.latest();
        for line in lines {
            let line = line.split(['|', '<', '>', '#']).next().unwrap().replace("9f3c", &case);
            // The examples' servers are not ours to call.
            let result = room.run(&if line.contains("://") || line.trim() == "demo" {
                format!("{line} --help")
            } else {
                line.clone()
            });
            let is_misuse = result.stderr.contains("Usage:") || result.stderr.contains("try '--help'");
            assert!(
                !is_misuse && (0..=7).contains(&result.code),
                "{}: {line}\n{}",
                page.display(),
                result.stderr
            );
            ran += usize::from(result.code == 0);
        }
    }
    assert!(ran > 40, "only {ran} examples succeeded");
}

#[test]
fn every_settings_example_is_valid() {
    for (page, text) in pages() {
        for block in blocks(&text, "toml") {
            let block = block.replace(
                "ssh-ed25519 AAAA…",
                &tribunal::events::SecretKey::from_seed([1; 32]).public().to_string(),
            );
            let read =
                tribunal::internals::settings::Settings::read(block.as_bytes(), &page.display().to_string());
            tribunal::internals::settings::Recipes::new(&read.unwrap().agents).unwrap();
        }
    }
}

#[test]
fn every_link_leads_somewhere() {
    for (page, text) in pages() {
        for link in text
            .split("](")
            .skip(1)
            .filter_map(|rest| rest.split(')').next())
            .filter(|link| !link.contains("://"))
        {
            let (file, heading) = link.split_once('#').unwrap_or((link, ""));
            let target = if file.is_empty() { page.clone() } else { page.parent().unwrap().join(file) };
            assert!(target.exists(), "{}: {link}", page.display());
            let is_it = |line: &str| {
                let words = line.trim_start_matches('#').trim().to_lowercase().replace(' ', "-");
                line.starts_with('#')
                    && words.replace(|one: char| !one.is_alphanumeric() && one != '-', "") == heading
            };
            assert!(
                heading.is_empty() || std::fs::read_to_string(target).unwrap().lines().any(is_it),
                "{}: {link}",
                page.display()
            );
        }
    }
}

#[test]
fn the_architecture_names_real_files_and_its_layers_hold() {
    let root = Path::new(ROOT);
    let page = std::fs::read_to_string(root.join("docs/architecture.md")).unwrap();
    for path in page.split('`').filter(|code| code.starts_with("src/")) {
        assert!(root.join(path).exists(), "{path}");
    }
    let all = "error pure store gate work remote show";
    let may_use = [
        ("pure", "error pure"),
        ("store", "error pure store"),
        ("gate", "error pure store gate"),
        ("work", all),
        ("remote", all),
        ("show", all),
    ];
    for (part, allowed) in may_use {
        for file in walkdir::WalkDir::new(root.join("src").join(part)) {
            let file = file.unwrap().into_path();
            let source = std::fs::read_to_string(&file).unwrap_or_default();
            for path in source.split("crate::").skip(1) {
                let used = path.split(|letter: char| !letter.is_alphabetic()).next().unwrap();
                assert!(allowed.split(' ').any(|name| name == used), "{} uses {used}", file.display());
            }
        }
    }
}

#[test]
fn the_demo_catches_the_first_attempt_and_ends_at_an_open_gate() {
    let ran = Room::empty().with_rust().run("demo").exits(0);
    let order = [
        "a prepared patch",
        "ITERATE: ",
        "would fail no longer runs",
        "SHIP: ",
        "The record holds",
        "The gate is open",
    ];
    let places =
        order.map(|words| ran.stdout.find(words).unwrap_or_else(|| panic!("no `{words}` in {}", ran.stdout)));
    assert!(places.is_sorted(), "{}", ran.stdout);
    assert!(!ran.stdout.contains('\u{1b}'), "colour in a pipe");
}

#[test]
fn the_schemas_describe_what_is_read_and_printed() {
    let room = project();
    let keys = |value: &serde_json::Value| value.as_object().unwrap().keys().cloned().collect::<Vec<_>>();
    let schema = |name: &str| room.run(&format!("schema {name}")).exits(0).json();
    assert_eq!(keys(&schema("outcome")["properties"]), keys(&room.run("--json show").json()));
    assert_eq!(keys(&schema("gate")["properties"]), keys(&room.run("--json gate").json()));
    assert!(
        ["task", "checks", "seats", "gate"].iter().all(|key| schema("case")["properties"].get(key).is_some())
    );
}
