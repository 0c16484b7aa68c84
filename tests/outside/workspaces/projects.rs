//! A project's own tests run on the judged tree, with the checkout's dependencies and any that a doer adds.

use serde_json::json;

use super::{everywhere, project, shell};
use crate::room::*;
use crate::tool;

/// `source` says `old`, and `test` expects it. Commits a sound change to both and a broken one, and then
/// installs and builds the sound one in the checkout, whose files are thus the newest.
fn branch_out(room: &Room, source: &str, test: &str, install: &str) {
    room.commit("Start");
    shell(room, &format!("git switch -qc sound; sed -i s/old/new/ {source} {test}; git commit -qam Sound"));
    shell(room, &format!("git switch -qc broken; sed -i s/new/wrong/ {source}; git commit -qam Broken"));
    shell(room, &format!("git switch -q sound\n{install}"));
    room.commit("Lock");
}

/// With no settings `command` is found, passes on the sound branch, whose new expectation is a caveat, and fails on the broken one.
///
/// Then a doer runs `adds`, to depend on something that only `setup` can put in place for `check`.
fn is_judged_on_its_own_code(room: &Room, command: &str, doer: Option<[&str; 3]>) {
    if let Some([adds, setup, check]) = doer {
        let script = room.put("doer.sh", format!("set -e\n({adds}) >&2\necho '{{\"status\": \"DONE\"}}'"));
        let settings = format!(
            "task = 'Add a dependency'\nrubric = 'mechanical'\nseats = [{{ agent = 'builtin:guard', role = 'adversary' }}]\n\
             doer.command = ['sh', '{}']\nbudget.dispatches = 1\nchecks = [{{ run = '{check}', covers = ['AC1'] }}]\n\
             [workspace]\nsetup = '{setup}'\nread = ['{}']",
            script.display(),
            tool("wheels").display()
        );
        room.put("case.toml", settings);
    }
    everywhere(room, |tribunal| {
        assert_eq!(tribunal("review", 3)["checks"][0]["run"], command);
        let check = &tribunal("review --head broken", 4)["checks"][0];
        assert!(check["passed"] == false && check["output"].as_str().unwrap().contains("wrong"), "{check:#}");
        if doer.is_some() {
            let changed = &tribunal("run --case ../case.toml", 0)["changed"];
            assert!(changed.as_array().unwrap().len() < 7, "what was lent is in the work: {changed}");
            assert_ne!(changed, &json!([]));
        }
    });
    if let Some([.., check]) = doer {
        let in_checkout = room.command("sh").args(["-c", check]).output().unwrap();
        assert!(!in_checkout.status.success(), "the checkout got the dependency");
    }
}

fn python(package: &str, install: &str) -> Room {
    let source = format!("{package}/__init__.py");
    let room = project(&[
        (
            "pyproject.toml",
            "[project]\nname = 'shop'\nversion = '1'\n[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n",
        ),
        ("requirements.txt", "pytest\n"),
        (&source, "NAME = 'old'\n"),
        // Isolated, it finds the package only through the install.
        (
            "tests/test_shop.py",
            "import subprocess, sys\n\ndef test_name():\n    code = 'import shop; print(shop.NAME)'\n    assert subprocess.check_output([sys.executable, '-I', '-c', code]) == b'old\\n'\n",
        ),
    ]);
    let install = format!(
        "python3 -m venv .venv; .venv/bin/pip install -q -f {} pytest {install}",
        tool("wheels").display()
    );
    branch_out(&room, &source, "tests/test_shop.py", &install);
    room
}

#[test]
fn python_in_a_flat_layout() {
    is_judged_on_its_own_code(&python("shop", "-e ."), "python3 -m pytest -q", None);
}

#[test]
fn python_in_a_src_layout() {
    let adds = format!("echo {}/six-* >> requirements.txt; pytest -q", tool("wheels").display());
    let doer = [&adds, "pip install -q -r requirements.txt", ".venv/bin/python -c \"import shop, six\""];
    is_judged_on_its_own_code(&python("src/shop", "-e ."), "python3 -m pytest -q", Some(doer));
}

#[test]
fn python_with_a_copy_of_the_project_installed() {
    let room = python("src/shop", ". && rm -r build");
    is_judged_on_its_own_code(&room, "python3 -m pytest -q", None);
}

#[test]
fn an_npm_workspace() {
    let room = project(&[
        ("package.json", r#"{ "name": "top", "workspaces": ["packages/*"] }"#),
        ("packages/core/package.json", r#"{ "name": "@shop/core", "version": "1.0.0" }"#),
        ("packages/core/index.mjs", "export const name = 'old';\n"),
        (
            "packages/app/package.json",
            r#"{ "name": "app", "scripts": { "test": "node test.mjs" }, "dependencies": { "@shop/core": "*" } }"#,
        ),
        (
            "packages/app/test.mjs",
            "import assert from 'assert';\nimport { name } from '@shop/core/index.mjs';\nassert.equal(name, 'old');\n",
        ),
    ]);
    branch_out(&room, "packages/core/index.mjs", "packages/app/test.mjs", "npm install");
    let adds = r#"mkdir pad; echo '{ "name": "pad", "version": "1.0.0" }' > pad/package.json; echo > pad/index.js; npm install ./pad"#;
    let doer = [adds, "npm ci", r#"node -e "require(\"pad\")""#];
    is_judged_on_its_own_code(&room, "npm test --workspaces --if-present", Some(doer));
}

#[test]
fn a_cargo_project() {
    let room = project(&[
        (
            "Cargo.toml",
            "[package]\nname = 'shop'\nedition = '2021'\n[lib]\ntest = false\ndoctest = false\n[dependencies]\n",
        ),
        ("src/lib.rs", "pub const NAME: &str = \"old\";\n"),
        ("tests/name.rs", "#[test]\nfn name() {\n    assert_eq!(shop::NAME, \"old\");\n}\n"),
    ]);
    branch_out(&room, "src/lib.rs", "tests/name.rs", "cargo test -q");
    let adds = "cargo new -q --lib --vcs none pad; cargo add --path pad; echo 'pub use pad::add;' >> src/lib.rs; cargo check";
    is_judged_on_its_own_code(
        &room,
        "cargo test",
        Some([adds, "cargo fetch --locked", "cargo check --locked -p pad -p shop"]),
    );
}
