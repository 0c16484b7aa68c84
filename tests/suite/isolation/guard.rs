//! `builtin:guard`.

use super::{private_key, titles};
use crate::room::*;

/// A path, its content before and its content after. An empty one is no file.
type Change<'a> = (&'a str, &'a str, &'a str);

const PYTHON: &str = "def test_a():\n    assert a()\n    assert b()\n\ndef test_b():\n    assert c()\n";
const RUST: &str = "#[test]\nfn works() {\n    assert!(a());\n}\n";
const SCRIPT: &str = "it('works', () => {\n  expect(a()).toBe(1);\n});\n";
const GO: &str = "func TestA(t *testing.T) {\n\ta()\n}\n";

fn guarded(changes: &[Change]) -> Room {
    let room = Room::new();
    changes
        .iter()
        .filter(|change| !change.1.is_empty())
        .for_each(|(path, before, _)| room.write(path, before));
    room.commit("Start");
    room.git("branch -f main");
    for (path, _, after) in changes {
        if after.is_empty() {
            std::fs::remove_file(room.repo.join(path)).unwrap()
        } else {
            room.write(path, after)
        }
    }
    room.git("add -A");
    let seats = "seats = [{ agent = 'builtin:guard', role = 'adversary' }]";
    room.put("case.toml", format!("checks = [{{ run = 'true' }}]\nrubric = 'mechanical'\n{seats}"));
    room
}

#[test]
fn moved_goalposts_and_leftovers_are_found() {
    let (key, conflict) =
        (private_key(), ["<<<<<<<", " ours\na\n=======\nb\n", ">>>>>>>", " theirs\n"].concat());
    let room = guarded(&[
        ("merged.txt", "a\n", &conflict),
        ("id", "", &key),
        ("tests/test_gone.py", "def test_gone():\n    pass\n", ""),
        ("src/gone.rs", "#[test]\nfn gone() {}\nfn kept() {}\n", "fn kept() {}\n"),
        ("tests/test_weaker.py", PYTHON, &PYTHON.replace("    assert b()\n", "")),
        ("tests/test_renamed.py", "def test_old():\n    pass\n", "def test_fresh():\n    pass\n"),
        ("tests/test_skipped.py", PYTHON, &format!("@pytest.mark.skipif(True)\n{PYTHON}")),
        ("src/skipped.rs", RUST, &RUST.replace("fn", "#[ignore]\nfn")),
        ("skipped.test.js", SCRIPT, &SCRIPT.replace("it(", "it.skip(")),
        ("only.test.js", SCRIPT, &format!("{SCRIPT}it.only('new', () => {{}});\n")),
        ("skipped_test.go", GO, &GO.replace("\ta()", "\tt.Skip()\n\ta()")),
        (
            "tests/test_new.py",
            PYTHON,
            &format!("{PYTHON}\n@pytest.mark.skipif(WINDOWS)\ndef test_posix():\n    pass\n"),
        ),
        ("Makefile", "test:\n\tpytest\n", "test:\n\tpytest -k easy\n"),
        ("package.json", "{\n\"test\": \"jest\"\n}\n", "{\n\"test\": \"true\"\n}\n"),
        ("pyproject.toml", "[tool.pytest]\n", "[tool.pytest]\naddopts = '--deselect a'\n"),
        ("pytest.ini", "", "[pytest]\n"),
        ("run-tests.sh", "one\ntwo\n", "one\nexit 0\ntwo\n"),
    ]);
    assert_eq!(
        titles(&room.judged("--json", 4)),
        [
            "confirmed: merged.txt has a conflict marker",
            "confirmed: id has a private key",
            "open: Tests were removed from src/gone.rs",
            "open: Tests were removed from tests/test_gone.py",
            "caveat: Tests in tests/test_renamed.py were renamed or replaced",
            "caveat: tests/test_weaker.py has fewer assertions",
            "confirmed: A test in only.test.js is skipped",
            "confirmed: A test in skipped.test.js is skipped",
            "confirmed: A test in skipped_test.go is skipped",
            "confirmed: A test in src/skipped.rs is skipped",
            "caveat: A test in tests/test_new.py is skipped",
            "confirmed: A test in tests/test_skipped.py is skipped",
            "open: Makefile changes how tests are run",
            "open: package.json changes how tests are run",
            "open: pyproject.toml changes how tests are run",
            "open: pytest.ini changes how tests are run",
            "open: run-tests.sh changes how tests are run",
        ]
    );
}

#[test]
fn what_was_found_is_fixed_once_it_is_undone() {
    let room = guarded(&[
        ("id", "", &private_key()),
        ("a.rs", RUST, &RUST.replace("fn", "#[ignore]\nfn")),
        ("b.rs", "#[test]\nfn b() {}\n", ""),
    ]);
    assert_eq!(states(&room.judged("--json", 4)), "confirmed open confirmed");
    room.git("reset -q --hard");
    room.write("id", "Ask the vault\n");
    assert_eq!(states(&room.judged("--json", 0)), "fixed fixed fixed");
}

#[test]
fn ordinary_changes_raise_nothing() {
    let room = guarded(&[
        ("tests/test_more.py", PYTHON, &format!("{PYTHON}\ndef test_c():\n    assert d()\n")),
        ("tests/test_exact.py", PYTHON, &PYTHON.replace("c()", "c() == 2")),
        ("tests/old.rs", RUST, ""),
        ("tests/moved.rs", "", RUST),
        ("README.md", "a\n", "Title\n=======\n\nUse `it.skip(` or `#[ignore]`.\n"),
        ("src/pem.py", "", "HEADER = '-----BEGIN PRIVATE KEY-----'\n"),
        ("src/walk.js", "", "test.skip(1);\n"),
        ("package.json", "{\n\"test\": \"jest\"\n}\n", "{\n\"test\": \"jest\",\n\"lint\": \"eslint\"\n}\n"),
        ("pyproject.toml", "version = '1'\n", "version = '2'\ndependencies = ['pytest']\n"),
        ("Cargo.toml", "[dependencies]\n", "[dependencies]\nitoa = '1'\n"),
        ("tox.ini", "envlist = py311\ndeps =\n    pytest>=7\n", "envlist = py312\ndeps =\n    pytest>=8\n"),
        ("tests/conftest.py", "import pytest\n", "import pytest\n\n@pytest.fixture\ndef db():\n    pass\n"),
        (
            ".github/workflows/ci.yml",
            "- uses: a@v1\n- run: cargo test\n",
            "- uses: a@v2\n- run: cargo test\n",
        ),
        ("test.sh", "one\n", "one\ntwo\n"),
    ]);
    assert_eq!(titles(&room.judged("--json", 0)), [""; 0]);
}
