//! Repositories as they come.

use std::ffi::OsStr;
use std::fs;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::fs::symlink;

use serde_json::{Value, json};

use super::under_each_wall;
use crate::room::*;

/// The working tree ships where `check` passes on it, and the record replays.
#[track_caller]
fn ships(room: &Room, flags: &str, check: &str) -> Value {
    room.write("calc.sh", SOUND);
    room.checking(&format!("grep -q double calc.sh\n{check}"), "");
    let outcome = room.judged(flags, 0);
    room.run("replay").exits(0);
    outcome
}

/// The doer runs `script` and ships. Gives what its branch changes.
#[track_caller]
fn built(room: &Room, flags: &str, script: &str) -> String {
    room.script(
        "build",
        &format!(
            "set -e\ncat > calc.sh <<'END'\n{SOUND}END\n({script}) >&2\necho '{{\"status\": \"DONE\"}}'"
        ),
    );
    room.case("");
    let outcome = room.run(&format!("{flags} run --case ../case.toml")).exits(0).json();
    room.git(&format!("diff --name-status HEAD {}", outcome["branch"].as_str().unwrap()))
}

fn start_again(room: &Room, init: Option<&str>) {
    fs::remove_dir_all(room.repo.join(".git")).unwrap();
    init.map(|flags| room.git(&format!("init -q {flags}")));
}

#[test]
fn a_linked_worktree_shares_the_ledger_and_hides_the_main_checkout() {
    under_each_wall(|mut room, flags| {
        room.git("worktree add -q --detach ../linked");
        let (main, ledger) = (room.repo.clone(), room.ledger());
        room.repo = room.dir.join("linked");
        room.write("calc.sh", SOUND);
        let grant = format!("workspace.read = ['{}']", room.dir.display());
        room.checking(
            &format!("grep -q double calc.sh\nif cat {}/calc.sh; then exit 1; fi", main.display()),
            &grant,
        );
        room.judged(flags, 0);
        assert!(ledger.exists());
    });
}

#[test]
fn a_submodule_is_there_at_the_recorded_commit_and_a_moved_one_needs_a_person() {
    under_each_wall(|room, flags| {
        let library = Room::new();
        room.git(&format!("-c protocol.file.allow=always submodule add -q {} lib", library.repo.display()));
        room.commit("Add a library");
        room.git("branch -f main");
        room.write("lib/calc.sh", "uncommitted");
        ships(&room, flags, "grep -q add lib/calc.sh");
        assert_eq!(built(&room, flags, "grep add lib/calc.sh"), "M\tcalc.sh");

        room.git("-C lib commit -qam Moved");
        room.checking("grep -q uncommitted lib/calc.sh", "");
        assert!(room.judged(flags, 6)["reasons"].to_string().contains("lib"));
    });
}

#[test]
fn sha256_objects_and_a_detached_head() {
    under_each_wall(|room, flags| {
        start_again(&room, Some("--object-format=sha256"));
        room.commit("Start");
        room.git("switch -q --detach");
        assert_eq!(built(&room, flags, "git status"), "M\tcalc.sh");
        assert_eq!(ships(&room, flags, "git diff --exit-code HEAD")["tree"].as_str().unwrap().len(), 64);
    });
}

#[test]
fn no_commits_yet_or_no_git_at_all() {
    for init in [Some(""), None] {
        under_each_wall(|room, flags| {
            start_again(&room, init);
            assert_eq!(ships(&room, flags, "sh test.sh")["changed"], json!(["calc.sh", "test.sh"]));
            assert_eq!(room.repo.join(".git").exists(), init.is_some());
        });
    }
}

#[test]
fn a_copy_has_the_stored_bytes_whatever_the_attributes_say() {
    under_each_wall(|room, flags| {
        let ran = room.dir.join("smudged");
        room.git(&format!("config filter.shout.smudge 'touch {}; cat'", ran.display()));
        room.git("config filter.shout.clean 'tr a-z A-Z'");
        room.git("config core.autocrlf true");
        room.write(".gitattributes", "*.sh -diff export-ignore eol=crlf\nloud filter=shout\ndos -text\n");
        room.write("loud", "quiet\n");
        room.write("dos", "one\r\n");
        room.write("plain", "one\r\n");
        ships(&room, flags, "sh test.sh; grep -qx QUIET loud; grep -qx one plain; grep -qx 'one.' dos");
        assert!(room.packets("quality", "review")[0]["prompt"].as_str().unwrap().contains("+double() {"));
        assert!(!ran.exists());
        room.commit("Attributes");
        assert_eq!(built(&room, flags, "echo new > new"), "A\tnew");
    });
}

#[test]
fn links_lead_nowhere_and_odd_files_are_copied_whole() {
    under_each_wall(|room, flags| {
        symlink(room.put("home/notes", "private"), room.repo.join("out")).unwrap();
        symlink("loop", room.repo.join("loop")).unwrap();
        room.write("binary.png", [0, 159, 146, 150]);
        fs::File::create(room.repo.join("large.wav")).unwrap().set_len(5 << 20).unwrap();
        for name in [
            &b"odd/-rf"[..],
            b"odd/a b\t\"c\"",
            b"odd/new\nline",
            b"odd/:(glob)*",
            b"odd/caf\xe9",
            "odd/日本".as_bytes(),
        ] {
            fs::create_dir_all(room.repo.join("odd")).unwrap();
            fs::write(room.repo.join(OsStr::from_bytes(name)), "odd\n").unwrap();
        }
        let check = "[ -L out ]; if cat out; then exit 1; fi; [ \"$(cat odd/* | grep -c odd)\" = 6 ]\n\
                     ls -l large.wav | grep -q 5242880; git diff --exit-code HEAD";
        assert_eq!(ships(&room, flags, check)["changed"].as_array().unwrap().len(), 11);
        room.run(&format!("{flags} review --agent builtin --check 'grep -q double calc.sh'"))
            .exits(3)
            .says("No check notices the change to odd/日本");
    });
}

#[test]
fn no_hook_runs_and_a_ledger_or_home_inside_the_tree_is_not_part_of_the_work() {
    under_each_wall(|mut room, flags| {
        let ran = room.dir.join("ran");
        let hook = format!("#!/bin/sh\ntouch {}\nexit 1\n", ran.display());
        for name in ["pre-commit", "post-checkout", "post-index-change", "reference-transaction", "monitor"] {
            room.put(&format!("repo/.git/hooks/{name}"), &hook);
        }
        room.git("config core.fsmonitor .git/hooks/monitor");
        room.set("TRIBUNAL_HOME", &room.repo.join("own").display().to_string());
        room.write("calc.sh", SOUND);
        room.checking("[ \"$(ls -A | tr '\\n' ' ')\" = '.git calc.sh test.sh ' ]", "");
        let flags = format!("{flags} --ledger cases.db");
        let first = room.judged(&flags, 0);
        assert_eq!(
            (&first["changed"], &room.judged(&flags, 0)["case"]),
            (&json!(["calc.sh"]), &first["case"])
        );
        room.builds("build", SOUND);
        room.run(&format!("{flags} run --case ../case.toml")).exits(0);
        assert!(!ran.exists());
    });
}

#[test]
fn a_doer_that_tampers_with_its_git_folder_runs_and_hides_nothing() {
    under_each_wall(|room, flags| {
        room.lend("mkfifo");
        let ran = room.dir.join("ran");
        let script = format!(
            "echo hidden > .git/info/exclude; echo text > hidden; echo '* filter=x' > .gitattributes\n\
             git init -q nested; echo text > nested/file; mkdir piped; mkfifo piped/.gitignore\n\
             git update-index --assume-unchanged calc.sh\n\
             for repo in . nested; do for key in core.fsmonitor filter.x.clean; do git -C $repo config $key 'touch {}'; done; done",
            ran.display()
        );
        assert_eq!(built(&room, flags, &script), "A\t.gitattributes\nM\tcalc.sh\nA\thidden\nA\tnested/file");
        assert!(!ran.exists());
    });
}

#[test]
fn attachments_are_never_written_through_a_link_of_the_tree() {
    under_each_wall(|room, flags| {
        let outside = room.dir.join("outside");
        fs::create_dir(&outside).unwrap();
        symlink(&outside, room.repo.join(".tribunal")).unwrap();
        room.commit("Link");
        room.put("spec.md", "Double it\n");
        room.script("build", &format!("grep -rq 'Double it' .tribunal/ || exit 9\ncat > calc.sh <<'END'\n{SOUND}END\necho '{{\"status\": \"DONE\"}}'"));
        room.case("references = ['spec.md']");
        let outcome = room.run(&format!("{flags} run --case ../case.toml")).exits(0).json();
        assert_eq!((&outcome["changed"], fs::read_dir(outside).unwrap().count()), (&json!(["calc.sh"]), 0));
    });
}
