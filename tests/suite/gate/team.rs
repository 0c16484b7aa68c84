//! A project in which CI runs the cases, and people with their own keys and git identities write and approve.

use std::cell::RefCell;

use super::*;

pub struct Team {
    pub room: Room,
    /// The `[gate]` lines, and each signer's name and permissions.
    pub policy: RefCell<(String, Vec<(String, String)>)>,
}

pub const APPROVE: &str = "\"approve\"";
pub const RUN: &str = "\"run\"";

impl Team {
    pub fn new(gate: &str) -> Self {
        let signers = [("ci", RUN), ("author", APPROVE), ("first", APPROVE), ("second", APPROVE)];
        let signers = signers.map(|(name, may)| (name.to_owned(), may.to_owned())).into();
        let team = Self { room: Room::new(), policy: RefCell::new((gate.into(), signers)) };
        team.room.git("switch -q main");
        team.room.git("config user.name author");
        team.room.git("config user.email author@example.test");
        team.write_policy();
        team.room.commit("Adopt");
        team.room.git("tag v1");
        team
    }

    pub fn key(&self, name: &str) -> tribunal::events::SecretKey {
        tribunal::events::SecretKey::from_seed(tribunal::events::Digest::of(name).0)
    }

    pub fn write_policy(&self) {
        let (gate, signers) = &*self.policy.borrow();
        let signers =
            signers.iter().map(|(name, may)| signer(name, &self.key(name).public().to_string(), may));
        let seats = self.room.seats("quality adversary:adversary");
        self.room.write(
            "tribunal.toml",
            self.room.settings(&format!("{seats}\n[gate]\n{gate}\n{}", signers.collect::<String>())),
        );
    }

    /// Lists `name` with these permissions in the working tree, or with none removes them.
    pub fn list(&self, name: &str, may: &str) {
        self.policy.borrow_mut().1.retain(|(listed, _)| listed != name);
        if !may.is_empty() {
            self.policy.borrow_mut().1.push((name.into(), may.into()));
        }
        self.write_policy();
    }

    /// Runs tribunal in `room` with the key and git identity of `name`.
    pub fn run_in(&self, room: &Room, name: &str, line: &str) -> Ran {
        let mut command = room.command(PROGRAM);
        command.env("TRIBUNAL_KEY", self.key(name).to_openssh().unwrap());
        command.env("GIT_AUTHOR_NAME", name).env("GIT_AUTHOR_EMAIL", format!("{name}@example.test"));
        command.args(shlex::split(line).unwrap()).output().unwrap().into()
    }

    pub fn run(&self, name: &str, line: &str) -> Ran {
        self.run_in(&self.room, name, line)
    }

    /// Commits a new file on a new branch from `from`, and goes back to main.
    pub fn branch(&self, name: &str, from: &str) {
        self.room.git(&format!("switch -qc {name} {from}"));
        self.room.write(&format!("{name}.txt"), format!("The work on {name}\n"));
        self.room.commit(name);
        self.room.git("switch -q main");
    }

    #[track_caller]
    pub fn review_as(&self, runner: &str, base: &str, head: &str) -> String {
        let ran = self.run(runner, &format!("--json review --base {base} --head {head}"));
        ran.json()["case"].as_str().unwrap().into()
    }

    /// A branch from main, and the case that CI has run on it.
    #[track_caller]
    pub fn propose(&self, name: &str) -> String {
        self.branch(name, "main");
        self.review_as("ci", "main", name)
    }

    #[track_caller]
    pub fn accept(&self, name: &str, case: &str) {
        self.run(name, &format!("decide {case} --accept --reason Read")).exits(0);
    }

    pub fn squash(&self, branch: &str) {
        self.room.git(&format!("merge -q --squash {branch}"));
        self.room.commit(&format!("Land {branch}"));
    }

    /// Commits the working tree on main, reviewed by `runner` and approved by `approver`.
    #[track_caller]
    pub fn land(&self, runner: &str, approver: &str) {
        self.room.commit("Land");
        self.accept(approver, &self.review_as(runner, "HEAD^", "HEAD"));
    }

    pub fn move_main(&self) {
        self.room
            .write(&format!("trunk-{}.txt", self.room.git("rev-list --count HEAD")), "More on the trunk\n");
        self.land("ci", "first");
    }

    #[track_caller]
    pub fn gate(&self, code: i32) -> String {
        gate(&self.room, code)
    }

    #[track_caller]
    pub fn closed(&self, why: &str) {
        closed(&self.room, why);
    }

    pub fn changes(&self, range: &str) -> Value {
        self.run("first", &format!("export {range} --format json")).exits(0).json()["changes"].clone()
    }

    /// A pack of all since `v1` replays with every key that there has been.
    #[track_caller]
    pub fn pack_holds(&self) {
        let _ = std::fs::remove_dir_all(self.room.dir.join("pack"));
        self.run("first", "export v1..HEAD --format pack --out ../pack").exits(0);
        self.room.run("replay ../pack").exits(0);
    }
}
