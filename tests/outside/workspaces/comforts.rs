//! A check that passes in the checkout passes behind each wall.

use serde_json::json;

use super::{add_pytest, everywhere, project, shell};
use crate::room::*;
use crate::tool;

const NEEDS: &str = r#"import multiprocessing, os, pty, socket, tempfile

def test_a_terminal():
    ours, theirs = pty.openpty()
    os.write(theirs, b"a")
    assert os.read(ours, 1) == b"a" and open(os.ttyname(theirs))

def test_a_pool():
    with multiprocessing.Pool(2) as pool:
        assert pool.map(abs, [-1]) == [1]

def test_a_socket_in_the_folder_of_a_test_with_a_long_name(tmp_path):
    with socket.socket(socket.AF_UNIX) as server, socket.socket(socket.AF_UNIX) as client:
        server.bind(str(tmp_path / "s.sock"))
        server.listen()
        client.connect(str(tmp_path / "s.sock"))

def test_a_rename_into_the_tree():
    os.rename(tempfile.mkstemp()[1], "build")
"#;

#[test]
fn terminals_pools_sockets_and_renames() {
    let room = project(&[("test_needs.py", NEEDS)]);
    add_pytest(&room);
    room.commit("Start");
    room.write("README.md", "Needs\n");
    everywhere(&room, |tribunal| assert_eq!(tribunal("review", 0)["checks"][0]["tests"]["passed"], 4));
}

#[test]
fn a_reproduction_can_call_a_server_of_its_own() {
    let room = Room::new();
    std::os::unix::fs::symlink("/usr/bin/python3", room.dir.join("tools/python3")).unwrap();
    let call = "import socket; server = socket.create_server(('127.0.0.1', 0)); socket.create_connection(server.getsockname())";
    let script = format!("grep -q double calc.sh || exit 0; python3 -c \"{call}\" && echo wrong; exit 1");
    room.answer(
        "review",
        finds([
            json!({ "title": "Wrong", "severity": "major", "repro": { "script": script, "shows": "wrong" } }),
        ]),
    );
    room.write("calc.sh", FLAWED);
    for wall in room.walls() {
        let outcome = room
            .run(&format!("--json --wall {wall} --ledger ../{wall}.db review --case ../case.toml"))
            .exits(4)
            .json();
        assert_eq!(outcome["findings"][0]["repro"]["reproduced"], true, "{wall}");
    }
}

#[test]
fn an_editable_environment_outside_the_repository_tests_the_copy() {
    let manifest = "[project]\nname = 'shop'\nversion = '1'\n[build-system]\nrequires = ['setuptools']\nbuild-backend = 'setuptools.build_meta'\n";
    for package in ["src/shop", "shop"] {
        let source = format!("{package}/__init__.py");
        let mut room = project(&[
            ("pyproject.toml", manifest),
            (&source, "OLD = True\n"),
            ("tests/test_shop.py", "import shop\n\ndef test_it():\n    assert shop.OLD\n"),
        ]);
        room.commit("Start");
        shell(
            &room,
            &format!(
                "python3 -m venv ~/env; ~/env/bin/pip install -q -f {} pytest -e .",
                tool("wheels").display()
            ),
        );
        shell(
            &room,
            "git switch -qc broken; sed -i s/True/False/ $(git ls-files '*__init__.py'); git commit -qam Break; git switch -q main",
        );
        room.set("VIRTUAL_ENV", room.dir.join("home/env").to_str().unwrap());
        everywhere(&room, |tribunal| {
            let check = &tribunal("review --head broken --check pytest", 4)["checks"][0];
            assert_eq!(
                (&check["cause"], &check["tests"]["failed"][0]["name"]),
                (&json!("new"), &json!("tests.test_shop::test_it"))
            );
        });
    }
}

#[test]
fn a_program_that_mise_has_chosen_runs() {
    let mut room = project(&[("tribunal.toml", "checks = [{ run = 'node --version' }]")]);
    room.commit("Start");
    room.write("README.md", "Versions\n");
    std::fs::remove_file(room.dir.join("tools/node")).unwrap();
    std::os::unix::fs::symlink(tool("mise/bin/mise"), room.dir.join("tools/mise")).unwrap();
    room.put("home/.local/share/mise/installs/node/1.0.0/bin/node", "#!/bin/sh\necho v1.0.0\n");
    room.put("home/.config/mise/config.toml", "[tools]\nnode = '1.0.0'\n");
    room.set("MISE_OFFLINE", "1");
    room.set("PATH", &format!("{0}/home/.local/share/mise/shims:{0}/tools", room.dir.display()));
    shell(&room, "mise reshim; node --version");
    for wall in ["bubblewrap", "landlock"] {
        room.run(&format!("--wall {wall} --ledger ../{wall}.db review")).exits(0);
    }
}
