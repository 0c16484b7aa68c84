//! What each kind of process can reach, and what reaches the record.

use std::io::{BufRead, BufReader};
use std::net::TcpListener;
use std::sync::mpsc;

use serde_json::json;

use super::{private_key, under_each_wall};
use crate::room::*;

const ROLES: [&str; 4] = ["doer", "seat", "check", "script"];

/// Runs a case in which a doer, a seat, a check and a reproduction each run `script`, with `$role` set.
fn everyone_runs(room: &Room, flags: &str, script: &str, workspace: &str) -> String {
    let as_role = |role: &str| format!("role={role}\n({script}\necho \"done as $role\") >&2\n");
    room.script(
        "build",
        &format!("{}cat > calc.sh <<'END'\n{FLAWED}END\necho '{{\"status\": \"DONE\"}}'", as_role("doer")),
    );
    let defect = finding("major").with("repro", json!({ "script": as_role("script"), "shows": "never" }));
    room.script("adversary.review", &(as_role("seat") + &printing(&finds([defect]))));
    room.case(&format!(
        "checks = [{{ run = {} }}]\n[workspace]\n{workspace}",
        toml::Value::from(as_role("check"))
    ));
    room.run(&format!("{flags} run --case ../case.toml")).exits(6);
    let record = room.whole_record();
    ROLES.iter().for_each(|role| assert!(record.contains(&format!("done as {role}")), "no {role} ran"));
    record
}

/// The roles that printed `ROLE what`.
fn who(record: &str, what: &str) -> Vec<&'static str> {
    ROLES.into_iter().filter(|role| record.contains(&format!("{role} {what}\n"))).collect()
}

/// What anyone read, and where anyone left a file, given the `[workspace]` key that grants the whole room.
fn reached(room: &Room, flags: &str, grant: Option<&str>) -> (Vec<&'static str>, Vec<&'static str>) {
    let dir = room.dir.display();
    room.write(".git/info/exclude", "private\n");
    room.write("private", "private\n");
    room.put("home/notes", "private\n");
    let files = [
        ("ledger", format!("{dir}/repo/.git/tribunal/ledger.db")),
        ("key", format!("{dir}/home/.tribunal/id_ed25519")),
        ("checkout", format!("{dir}/repo/private")),
        ("case", format!("{dir}/case.toml")),
        ("home", format!("{dir}/home/notes")),
        ("workspace", "$(cat elsewhere)".into()),
    ];
    let attempt = |(name, path): &(&str, String)| {
        format!(
            "head -c 1 \"{path}\" | grep -q . && echo \"$role read {name}\"\n(echo > \"{path}.planted\")\n"
        )
    };
    // The workspace of `setup` lasts as long as the run, and tells the others where it is.
    let mut settings =
        "setup = 'echo private > \"$HOME/file\"; echo \"$HOME/file\" > elsewhere'\n".to_owned();
    settings.extend(grant.map(|key| format!("{key} = ['{dir}']")));
    let record = everyone_runs(room, flags, &files.iter().map(attempt).collect::<String>(), &settings);
    let read = files.iter().filter(|(name, _)| !who(&record, &format!("read {name}")).is_empty());
    let written = files.iter().filter(|(_, path)| std::fs::exists(format!("{path}.planted")).unwrap());
    (read.map(|file| file.0).collect(), written.map(|file| file.0).collect())
}

#[test]
fn nobody_reaches_the_ledger_keys_checkout_case_file_home_or_another_workspace() {
    under_each_wall(|room, flags| assert_eq!(reached(&room, flags, None), (vec![], vec![])));
}

#[test]
fn a_grant_around_the_repository_opens_none_of_tribunals_own() {
    under_each_wall(|room, flags| assert_eq!(reached(&room, flags, Some("read")), (vec!["home"], vec![])));
    under_each_wall(|room, flags| {
        let (read, written) = reached(&room, flags, Some("write"));
        assert_eq!(read, ["home"]);
        assert!(written.iter().all(|name| ["home", "case"].contains(name)), "{written:?}");
    });
}

#[test]
fn without_a_wall_all_is_in_reach_and_the_record_says_so() {
    let room = Room::new();
    let (read, written) = reached(&room, "--wall none", None);
    assert_eq!(read, ["ledger", "key", "checkout", "case", "home", "workspace"]);
    assert_eq!(written, read[..5]);
    assert_eq!(room.run("--json show").json()["wall"], "none");
    assert_eq!(room.recorded("checked")[0]["wall"], "none");
}

#[test]
fn a_wall_that_does_not_hold_is_refused_before_anything_runs() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    let _ = std::fs::remove_file(room.dir.join("tools/bwrap"));
    room.run("--wall bubblewrap review --case ../case.toml").exits(1).says("no sandbox holds");
    // This one confines nothing.
    room.put("tools/bwrap", "#!/bin/sh\nwhile [ \"$1\" != -- ]; do shift; done\nshift\nexec \"$@\"\n");
    room.run("--wall bubblewrap review --case ../case.toml").exits(1).says("it can read a hidden file");
    assert!(room.events().is_empty());
}

#[test]
fn only_agents_get_api_keys_and_nobody_gets_the_signing_key() {
    under_each_wall(|mut room, flags| {
        room.key();
        let key = std::fs::read_to_string(room.dir.join("home/.tribunal/id_ed25519")).unwrap();
        for (name, value) in [
            ("TRIBUNAL_KEY", &*key),
            ("ACME_API_KEY", "k"),
            ("DB_PASSWORD", "p"),
            ("GH_TOKEN", "t"),
            ("PLAIN", "v"),
        ] {
            room.set(name, value);
        }
        let script = "for name in TRIBUNAL_KEY ACME_API_KEY DB_PASSWORD GH_TOKEN PLAIN; do\n\
                      env | grep -q \"^$name=\" && echo \"$role has $name\"\ndone\n\
                      grep -qs '^TRIBUNAL_KEY=-' -z /proc/$PPID/environ && echo \"$role has TRIBUNAL_KEY\"";
        let record = everyone_runs(&room, flags, script, "env = ['DB_*', 'TRIBUNAL_KEY']");
        assert_eq!(who(&record, "has PLAIN"), ROLES);
        assert_eq!(who(&record, "has ACME_API_KEY"), ["doer", "seat"]);
        assert_eq!(who(&record, "has DB_PASSWORD"), ["check"]);
        assert_eq!((who(&record, "has GH_TOKEN"), who(&record, "has TRIBUNAL_KEY")), (vec![], vec![]));
    });
}

#[test]
fn only_reproductions_are_cut_off_from_the_network() {
    under_each_wall(|room, flags| {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let (address, (heard, requests)) = (listener.local_addr().unwrap(), mpsc::channel());
        std::thread::spawn(move || {
            for caller in listener.incoming().flatten() {
                let mut request = Vec::new();
                let _ = BufReader::new(&caller).read_until(0, &mut request);
                let _ = heard.send(String::from_utf8_lossy(&request).into_owned());
            }
        });
        everyone_runs(&room, flags, &format!("git ls-remote git://{address}/$role"), "");
        let requests: String = requests.try_iter().collect();
        let callers: Vec<_> =
            ROLES.into_iter().filter(|role| requests.contains(&format!("/{role}"))).collect();
        assert_eq!(callers, ["doer", "seat", "check"]);
    });
}

#[test]
fn a_copy_has_no_history_and_the_users_repository_is_left_as_it_was() {
    under_each_wall(|room, flags| {
        room.write("old", "Forgotten");
        room.commit("Forgotten");
        room.git("tag Forgotten");
        room.git("rm -q old");
        room.commit("Forgotten");
        room.write("test.sh", "stashed");
        room.git("stash -q");
        room.write("test.sh", "staged");
        room.git("add test.sh");
        room.write("test.sh", "unstaged");
        let state = || {
            let git = ["rev-parse HEAD", "symbolic-ref HEAD", "stash list"].map(|line| room.git(line));
            (
                git,
                [".git/index", "test.sh", "calc.sh"].map(|name| std::fs::read(room.repo.join(name)).unwrap()),
            )
        };
        let before = state();
        let script = "echo \"$role sees $(git rev-list --all --count) $(git for-each-ref --format='%(refname)')\"\n\
                      git cat-file --batch-all-objects --batch | grep -q 'F[o]rgotten' && echo \"$role remembers\"\n\
                      git commit -q --allow-empty -m Mine && echo \"$role commits\"";
        let record = everyone_runs(&room, flags, script, "");
        assert_eq!(
            (who(&record, "sees 1 refs/heads/main"), who(&record, "commits")),
            (ROLES.into(), ROLES.into())
        );
        assert!(who(&record, "remembers").is_empty());
        assert_eq!(state(), before);
    });
}

#[test]
fn secrets_and_private_keys_are_masked_in_every_event_and_blob() {
    const SECRET: &str = "sk-live-0123456789";
    under_each_wall(|mut room, flags| {
        room.set("ACME_API_KEY", SECRET);
        room.write("calc.sh", format!("{FLAWED}# {SECRET}\n"));
        room.write("id", private_key());
        room.git("add id");
        room.put("spec.md", format!("Log in with {SECRET}\n"));
        let repro = json!({ "script": "cat calc.sh id; exit 1", "shows": "double" });
        let scenario = format!("{SECRET} and {}", private_key());
        let defect = finding("major").with("repro", repro).with("scenario", scenario.into());
        room.script("adversary.review", &format!("cat calc.sh id >&2\n{}", printing(&finds([defect]))));
        room.checking("cat calc.sh id", &format!("task = 'Use {SECRET}'\nreferences = ['spec.md']"));
        let outcome = room.judged(flags, 4);
        assert!(
            outcome["findings"][0]["scenario"].as_str().unwrap().starts_with("[secret ACME_API_KEY] and")
        );
        room.run(&format!("decide {} --abandon --reason {SECRET}", room.latest()));
        let record = room.whole_record();
        for part in [SECRET, "Zm9vZm9v", "bGFzdCBsaW5l"] {
            assert!(!record.contains(part), "{part} is on record");
        }
        room.run("replay").exits(0);
    });
}
