//! With no settings, each runner's command is found and its tests are named.

use super::{add_node_runners, add_pytest, keep_go_cache, project, reviewed, shell};
use crate::room::*;
use crate::tool;

const PYTEST: &str = "import pytest\n\ndef test_adds():\n    pass\n\ndef test_pays():\n    assert False\n\ndef test_ships():\n    pytest.skip('No')\n";
const SPEC: &str = "describe('cart', () => {\n  it('adds', () => {});\n  it('pays', () => { throw new Error('No'); });\n  it.skip('ships', () => {});\n});\n";

/// The project has a test that passes, `pays`, which fails, and `ships`, which is skipped.
#[track_caller]
fn names_its_tests(room: &Room, command: &str, start: &str) {
    room.commit("Start");
    room.write("README.md", "A shop\n");
    let check = &reviewed(room, 4)["checks"][0];
    let name = |status: &str| check["tests"][status][0]["name"].as_str().unwrap_or_default().to_lowercase();
    assert_eq!(
        (&check["run"], &check["cause"], &check["tests"]["passed"]),
        (&command.into(), &"old".into(), &1.into()),
        "{check:#}"
    );
    assert_eq!([name("failed"), name("skipped")], [format!("{start}pays"), format!("{start}ships")]);
}

fn with_managers(mut room: Room) -> Room {
    for manager in
        ["managers/bin/uv", "managers/bin/poetry", "managers/bin/tox", "runners/node_modules/.bin/pnpm"]
    {
        std::os::unix::fs::symlink(
            tool(manager),
            room.dir.join("tools").join(manager.rsplit('/').next().unwrap()),
        )
        .unwrap();
    }
    room.set("UV_OFFLINE", "1");
    room
}

#[test]
fn pytest() {
    let room = project(&[("test_shop.py", PYTEST)]);
    add_pytest(&room);
    names_its_tests(&room, "python3 -m pytest -q", "test_shop::test_");
}

#[test]
fn unittest() {
    let tests = "import unittest\n\nclass Cart(unittest.TestCase):\n    def test_adds(self):\n        'Adds.'\n        print('Added')\n    \
                 def test_pays(self):\n        self.fail()\n    def test_ships(self):\n        self.skipTest('No')\n";
    names_its_tests(&project(&[("test_shop.py", tests)]), "python3 -m unittest", "test_shop.cart::test_");
}

#[test]
fn cargo() {
    let tests = "#[test]\nfn adds() {}\n#[test]\nfn pays() { panic!() }\n#[test]\n#[ignore]\nfn ships() {}\n";
    let room =
        project(&[("Cargo.toml", "[package]\nname = 'shop'\nedition = '2021'\n"), ("src/lib.rs", tests)]);
    names_its_tests(&room, "cargo test", "src/lib.rs::");
}

#[test]
fn go() {
    let tests = "package shop\n\nimport \"testing\"\n\nfunc TestAdds(t *testing.T) {}\nfunc TestPays(t *testing.T) { t.Fail() }\nfunc TestShips(t *testing.T) { t.Skip() }\n";
    let room = project(&[("go.mod", "module shop\n\ngo 1.21\n"), ("shop_test.go", tests)]);
    keep_go_cache(&room);
    names_its_tests(&room, "go test ./...", "shop::test");
}

#[test]
fn node_jest_vitest_and_mocha() {
    let room = project(&[]);
    add_node_runners(&room);
    for (runner, import, start) in [
        ("node --test --test-reporter=tap", "const { describe, it } = require('node:test');\n", "cart::"),
        ("node --test --test-reporter=spec", "const { describe, it } = require('node:test');\n", "cart::"),
        ("jest", "", "shop.test.js::cart "),
        ("vitest run --globals", "", "shop.test.js::cart "),
        ("mocha shop.test.js", "", "shop.test.js::cart "),
    ] {
        shell(&room, "rm -rf README.md .git/tribunal");
        room.write("package.json", format!(r#"{{ "scripts": {{ "test": "{runner}" }} }}"#));
        room.write("shop.test.js", format!("{import}{SPEC}"));
        names_its_tests(&room, "npm test", start);
    }
}

#[test]
fn ctest() {
    let lists = "cmake_minimum_required(VERSION 3.20)\nproject(shop NONE)\nenable_testing()\nadd_test(NAME adds COMMAND true)\n\
                 add_test(NAME pays COMMAND false)\nadd_test(NAME ships COMMAND false)\nset_tests_properties(ships PROPERTIES SKIP_RETURN_CODE 1)\n";
    let command = "cmake -S . -B build && cmake --build build && ctest --test-dir build --output-on-failure";
    names_its_tests(&project(&[("CMakeLists.txt", lists)]), command, "");
}

#[test]
fn a_pnpm_workspace() {
    let room = with_managers(project(&[
        ("package.json", "{}"),
        ("pnpm-workspace.yaml", "packages: ['packages/*']\n"),
        ("packages/cart/package.json", r#"{ "name": "cart", "scripts": { "test": "node --test" } }"#),
        ("packages/cart/cart.test.js", &format!("const {{ describe, it }} = require('node:test');\n{SPEC}")),
    ]));
    names_its_tests(&room, "pnpm --recursive --if-present run test", "cart::");
}

#[test]
fn projects_in_subfolders() {
    let manifest = r#"{ "scripts": { "test": "true" } }"#;
    let room = project(&[
        ("backend/pyproject.toml", ""),
        ("backend/test_shop.py", PYTEST),
        ("frontend/package.json", manifest),
    ]);
    add_pytest(&room);
    names_its_tests(&room, "cd backend && python3 -m pytest -q", "test_shop::test_");
    assert_eq!(room.run("--json show").json()["checks"][1]["run"], "cd frontend && npm test");
}

#[test]
fn poetry_with_its_environment_elsewhere() {
    let manifest = "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.9'\n[tool.poetry]\npackage-mode = false\n";
    let room = with_managers(project(&[("pyproject.toml", manifest), ("test_shop.py", PYTEST)]));
    shell(
        &room,
        &format!("poetry install -q; poetry run pip install -q -f {} pytest", tool("wheels").display()),
    );
    names_its_tests(&room, "poetry run python3 -m pytest -q", "test_shop::test_");
}

#[test]
fn uv_and_tox_make_their_own_environments() {
    let wheels = tool("wheels").display().to_string();
    let uv = format!(
        "[project]\nname = 'shop'\nversion = '1'\nrequires-python = '>=3.11'\n[dependency-groups]\ndev = ['pytest; sys_platform != \"win32\"']\n\
         [tool.uv]\nno-index = true\nfind-links = ['{wheels}']\nenvironments = ['sys_platform != \"win32\"']\n"
    );
    let tox = format!(
        "[testenv]\nskip_install = true\ndeps = pytest\ninstall_command = pip install --no-index -f {wheels} {{packages}}\ncommands = pytest\n"
    );
    let settings = format!("workspace.read = ['{wheels}']");
    for (file, prepare, command) in [
        (("pyproject.toml", &*uv), "uv lock -q", "uv run python3 -m pytest -q"),
        (("tox.ini", &tox), "", "tox -e py"),
    ] {
        let room = with_managers(project(&[file, ("test_shop.py", PYTEST), ("tribunal.toml", &settings)]));
        shell(&room, prepare);
        names_its_tests(&room, command, "test_shop::test_");
    }
}

#[test]
fn maven_gradle_and_yarn_are_known_by_their_files() {
    for (files, expected) in [
        (&[("pom.xml", "")][..], r#"run = "mvn -B test", report = "**/target/surefire-reports/TEST-*.xml""#),
        (
            &[("build.gradle", ""), ("gradlew", "")],
            r#"run = "./gradlew test", report = "**/build/test-results/**/TEST-*.xml""#,
        ),
        (
            &[("package.json", r#"{ "workspaces": ["*"] }"#), (".yarnrc.yml", "")],
            "yarn workspaces foreach --all run test",
        ),
    ] {
        let room = project(files);
        room.run("init").exits(0);
        assert!(
            std::fs::read_to_string(room.repo.join("tribunal.toml")).unwrap().contains(expected),
            "{expected}"
        );
    }
}
