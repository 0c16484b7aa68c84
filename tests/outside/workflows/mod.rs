//! The Action and the documented workflows: their real steps, against a local remote.

mod fan_out;
mod month;
mod single;

use std::path::PathBuf;

use serde_json::{Value, json};

use crate::room::github::{GitHub, TOKEN, user};
use crate::room::*;

const PROJECT: &str = env!("CARGO_MANIFEST_DIR");

/// Notes statuses, and reads a pull request from a file.
const GH: &str = r#"#!/bin/sh
case "$*" in
  "api --silent repos/team/calc/statuses/"*) echo "${3##*/} $5 $7 $9" >> ROOM/statuses ;;
  "api repos/team/calc/pulls/"*) cat "ROOM/pull-${2##*/}.json" ;;
  *) exit 1 ;;
esac
"#;

/// A project on a forge. The room is its maintainer's clone.
struct Forge {
    room: Room,
    origin: PathBuf,
    operator: Key,
    github: GitHub,
}

struct Key {
    public: String,
    private: String,
}

impl Key {
    fn new() -> Self {
        let room = Room::empty();
        let public = room.key();
        Self { public, private: std::fs::read_to_string(room.dir.join("home/.tribunal/id_ed25519")).unwrap() }
    }
}

impl Forge {
    /// `settings` gives the changes to the usual `tribunal.toml`.
    fn new(settings: impl FnOnce(&Room) -> String) -> Self {
        let (room, operator) = (Room::new(), Key::new());
        "bash jq od mktemp find sort".split(' ').for_each(|tool| room.lend(tool));
        std::os::unix::fs::symlink(PROGRAM, room.dir.join("tools/tribunal")).unwrap();
        room.put("tools/npm", "#!/bin/sh\n");
        room.put("tools/gh", GH.replace("ROOM", &room.dir.display().to_string()));
        let signers = format!(
            "signers = [{{ name = \"ci\", key = \"{}\", may = [\"run\"] }}, \
             {{ name = \"maintainer\", key = \"{}\", may = [\"run\", \"approve\"] }}]\n",
            operator.public,
            room.key()
        );
        room.git("switch -q main");
        room.write("tribunal.toml", room.settings(&(signers + &settings(&room))));
        room.commit("Adopt tribunal");
        room.git("tag v1");
        room.git("clone -q --bare --single-branch . ../origin.git");
        let origin = room.dir.join("origin.git");
        room.git(&format!("remote add origin {}", origin.display()));
        Self { room, origin, operator, github: GitHub::start() }
    }

    /// Makes one commit on `main` the head of a pull request, and gives its id.
    fn propose(&self, number: u32, content: &str) -> String {
        self.room.git("switch -q --detach main");
        self.room.write("calc.sh", content);
        let head = self.room.commit("Add double");
        self.room.git(&format!("push -qf origin HEAD:refs/pull/{number}/head"));
        self.github.propose(number, &user(1, "developer"), &head, ("main", &self.room.git("rev-parse main")));
        self.github.show_diff(number, &self.room.git("diff main HEAD"));
        self.room.git("switch -q main");
        head
    }

    fn run(&self, workflow: &str, mut event: Value) -> Ran {
        (event["origin"], event["api"]) = (json!(self.origin), json!(self.github.url));
        event["github"]["token"] = TOKEN.into();
        if event["github"]["sha"].is_null() {
            event["github"]["sha"] = self.room.git("rev-parse main").into();
        }
        event["github"]["ref_name"] = "main".into();
        if event["secrets"].is_null() {
            event["secrets"] = json!({ "repository": { "TRIBUNAL_KEY": self.operator.private } });
        }
        let mut runner = self.room.command(crate::tool("workflows/bin/python"));
        runner.args([
            "-B",
            &format!("{PROJECT}/tests/outside/workflows/runner.py"),
            workflow,
            &event.to_string(),
        ]);
        let ran = Ran::from(runner.output().unwrap());
        assert!(!ran.stderr.contains("Traceback"), "{}", ran.stderr);
        ran
    }

    /// The latest case, as the maintainer sees it after a pull.
    fn case(&self) -> Value {
        self.room.run("pull").exits(0);
        self.room.run("replay").exits(0);
        self.room.run("--json show").json()
    }
}

fn dispatch(number: &str, head: &str) -> Value {
    json!({ "inputs": { "pull-request": number, "head": head, "task": "Add double" } })
}
