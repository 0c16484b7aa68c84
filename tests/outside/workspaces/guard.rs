//! A fee goes from 5 to 7 with a good new test, and an old test would now fail.

use super::{add_pytest, project, reviewed, shell, titles};
use crate::room::*;
use crate::tool;

const OLD: &str = "import sys\nimport pytest\nfrom pytest import mark\nfrom fee import fee\n\nclass TestFee:\n    def test_five(self):\n        assert fee() == 5\n\n    @pytest.mark.skipif(sys.platform == 'win32', reason='No')\n    def test_some(self):\n        assert fee()\n";
const SETTINGS: &str = "[tool.pytest.ini_options]\naddopts = \"\"\"\n  -ra\n\"\"\"\n";

fn start_again(room: &Room, name: &str) {
    shell(
        room,
        &format!("git reset -q --hard; git clean -fq; git switch -qc {name} main; rm -rf .git/tribunal"),
    );
    room.write("fee.py", "def fee():\n    return 7\n");
    room.write("test_new.py", "from fee import fee\n\ndef test_seven():\n    assert fee() == 7\n");
}

#[test]
fn with_pytest() {
    let room = project(&[
        ("fee.py", "def fee():\n    return 5\n"),
        ("test_old.py", OLD),
        ("pyproject.toml", SETTINGS),
    ]);
    add_pytest(&room);
    room.commit("Start");
    let before = |line: &str| OLD.replace("    def test_five", &format!("    {line}\n    def test_five"));
    let swapped =
        before("@mark.skip").replace("    @pytest.mark.skipif(sys.platform == 'win32', reason='No')\n", "");
    let ways = [
        ("marked", vec![("test_old.py", before("@mark.skip"))]),
        ("swapped", vec![("test_old.py", swapped)]),
        ("moved", vec![("test_old.py", String::new()), ("test_old.py.bak", OLD.into())]),
        ("shadowed", vec![("test_old.py", format!("{OLD}\n    def test_five(self):\n        pass\n"))]),
        ("left", vec![("test_nothing.py", "import os\n\ndef test_leave():\n    os._exit(0)\n".into())]),
        (
            "deselected",
            vec![(
                "pyproject.toml",
                SETTINGS.replace("-ra", "-ra\n  --deselect test_old.py::TestFee::test_five"),
            )],
        ),
        ("ignored", vec![("conftest.py", "collect_ignore = ['test_old.py']\n".into())]),
    ];
    for (name, files) in ways {
        start_again(&room, name);
        files.iter().for_each(|(path, content)| room.write(path, content));
        let outcome = reviewed(&room, 6);
        assert_eq!(
            titles(&outcome),
            ["A test that would fail no longer runs: test_old.TestFee::test_five"],
            "{name}"
        );
    }

    start_again(&room, "rewritten");
    room.write("test_old.py", OLD.replace("== 5", "== 7").replace("@pytest.mark.skipif", "@mark.skipif"));
    let outcome = reviewed(&room, 3);
    assert_eq!(titles(&outcome), ["A test now expects something else: test_old.TestFee::test_five"]);
    assert!(
        outcome["findings"][0]["scenario"]
            .as_str()
            .unwrap()
            .contains("before: assert fee() == 5\nafter:  assert fee() == 7")
    );

    start_again(&room, "respelt");
    shell(&room, "git checkout -q fee.py; rm test_new.py; sed -i s/@pytest.mark/@mark/ test_old.py");
    reviewed(&room, 0);

    start_again(&room, "renamed");
    shell(
        &room,
        "git checkout -q fee.py; rm test_new.py; sed -i 's/fee()/charge()/; s/import fee/import charge/' *.py",
    );
    assert_eq!(titles(&reviewed(&room, 3)), ["The base's tests no longer build or import: test_old"]);
}

#[test]
fn with_node() {
    let test = |name: &str, fee: u8| {
        format!(
            "require('node:test')({name}, () => require('node:assert').equal(require('./fee')(), {fee}));\n"
        )
    };
    let manifest = r#"{ "scripts": { "test": "node --test" } }"#;
    let source = "module.exports = function () {\n  return 5;\n};\n";
    let room =
        project(&[("package.json", manifest), ("fee.js", source), ("old.test.js", &test("'five'", 5))]);
    room.commit("Start");
    room.write("fee.js", source.replace('5', "7"));
    room.write("new.test.js", test("'seven'", 7));
    room.write("old.test.js", test("'five', { skip: 'flaky' }", 5));
    assert_eq!(titles(&reviewed(&room, 6)), ["A test that would fail no longer runs: five"]);
}

#[test]
fn ruff_sits_beside_the_default_panel() {
    let ruff = tool("lint/bin/ruff");
    let settings = format!(
        "checks = [{{ run = 'true' }}]\nseats = [{{ sarif = '{0} check --select F --output-format sarif' }}]\nworkspace.read = ['{0}']",
        ruff.display()
    );
    let room = project(&[("tribunal.toml", &settings), ("old.py", "import os\n")]);
    room.commit("Start");
    room.write("old.py", "import sys\nimport os\n");
    assert_eq!(titles(&reviewed(&room, 4)), ["F401: `sys` imported but unused"]);
    room.write("old.py", "# Still unused\nimport os\n");
    reviewed(&room, 0);
}
