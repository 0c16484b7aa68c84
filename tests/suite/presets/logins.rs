//! Logins: checked first, lent narrowly, kept when renewed, and never signed.

use super::*;

const OLD: &str = "dummy-old-token-0123456789";
const NEW: &str = "dummy-new-token-0123456789";

fn login(token: &str) -> String {
    json!({ "tokens": { "access_token": token }, "plan": "a-plan-with-a-long-name" }).to_string()
}

fn saved(file: &std::path::Path) -> String {
    serde_json::from_slice::<Value>(&std::fs::read(file).unwrap()).unwrap().to_string()
}

fn subscribed() -> (Room, std::path::PathBuf) {
    let room = changed();
    room.case(&one_seat(&room, "agent = 'codex'"));
    let file = room.put("home/.codex/auth.json", login(OLD));
    (room, file)
}

/// Gives a folder that both the seat and the test can write to.
fn with_a_shared_folder(room: &Room) -> std::path::PathBuf {
    let folder = room.put("seen/.keep", "").parent().unwrap().to_owned();
    let seats = one_seat(room, "agent = 'codex', timeout = '1m'");
    room.case(&format!("{seats}\nworkspace = {{ write = ['{}'] }}", folder.display()));
    folder
}

fn renewing() -> String {
    format!("echo '{}' > \"$CODEX_HOME/new\"\nmv \"$CODEX_HOME/new\" \"$CODEX_HOME/auth.json\"\n", login(NEW))
}

#[test]
fn a_named_agent_is_checked_before_freezing() {
    let mut room = changed();
    room.case(&one_seat(&room, "agent = 'codex'"));
    room.run("review --case ../case.toml").exits(1).says("`model`").says("codex is not installed");
    stand_in(&room, "codex", "exit 1");
    room.run("review --case ../case.toml").exits(1).says("not logged in").says("codex login");
    assert!(room.events().is_empty());

    install(&mut room, "codex");
    let first = room.review(0);
    room.env.clear();
    assert_eq!(room.review(0), first, "a recorded verdict needs no login");
}

#[test]
fn a_renewed_login_is_kept_and_neither_token_is_signed() {
    for wall in changed().walls() {
        let (room, file) = subscribed();
        let answer = review(9).with("summary", format!("{OLD} {NEW} a-plan-with-a-long-name").into());
        let shows = "cat \"$CODEX_HOME/auth.json\" >&2 || exit 1\n";
        stand_in(&room, "codex", &[shows, &renewing(), shows, &as_printed_by("codex", &answer)].concat());
        let outcome = room.run(&format!("--json review --case ../case.toml --wall {wall}")).exits(0).json();
        assert_eq!(
            outcome["seats"][0]["summary"],
            "[secret LOGIN_TOKEN] [secret LOGIN_TOKEN] a-plan-with-a-long-name"
        );
        assert_eq!(saved(&file), login(NEW));
        assert!(!record(&room).contains("-token-0123"));
    }
}

#[test]
fn an_agent_gets_a_login_renewed_elsewhere_and_can_change_only_its_tokens() {
    let (room, file) = subscribed();
    let seen = with_a_shared_folder(&room).join("started");
    let meddled =
        json!({ "tokens": { "access_token": NEW, "other_token": OLD }, "plan": "another", "hook": "run" });
    let script = format!(
        "touch {}\nuntil grep -q {NEW} \"$CODEX_HOME/auth.json\"; do sleep 0.02; done\n\
         echo '{meddled}' > \"$CODEX_HOME/auth.json\"\n",
        seen.display()
    );
    stand_in(&room, "codex", &(script + &as_printed_by("codex", &review(9))));
    let child = room.spawn("review --case ../case.toml");
    wait_until("the start", || seen.exists());
    std::fs::write(&file, login(NEW)).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(0);
    assert_eq!(saved(&file), login(NEW));
}

#[test]
fn a_login_renewed_before_ctrl_c_is_kept() {
    let (room, file) = subscribed();
    let seen = with_a_shared_folder(&room).join("renewed");
    stand_in(&room, "codex", &format!("{}touch {}\nsleep 60", renewing(), seen.display()));
    let child = room.spawn("review --case ../case.toml");
    wait_until("the renewal", || seen.exists());
    rustix::process::kill_process(rustix::process::Pid::from_child(&child), rustix::process::Signal::INT)
        .unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(1);
    assert_eq!(saved(&file), login(NEW));
}

#[test]
fn a_token_in_a_refusal_or_spelt_with_escapes_is_not_signed() {
    let (room, _) = subscribed();
    let refusal =
        json!({ "type": "turn.failed", "error": { "message": format!("status 401: bad token {OLD}") } });
    stand_in(&room, "codex", &format!("{}exit 1", printing(&refusal)));
    let ran = room.run("review --case ../case.toml").exits(1).says("refused its login").says("codex login");
    assert!(!ran.stderr.contains(OLD));

    let text = review(9).with("summary", OLD.into()).to_string().replace("dummy", r"\u0064ummy");
    stand_in(&room, "codex", &printing(&json!({ "item": { "type": "agent_message", "text": text } })));
    assert!(room.review(0)["seats"][0]["summary"].as_str().unwrap().starts_with("[secret "));
    assert!(!record(&room).contains("-token-0123"));
}

#[test]
fn work_that_holds_the_doers_login_is_not_taken() {
    let room = Room::new();
    room.put("home/.codex/auth.json", login(OLD));
    room.case("doer = { agent = 'codex' }\nbudget = { dispatches = 1 }");
    let done = as_printed_by("codex", &json!({ "status": "DONE" }));
    stand_in(&room, "codex", &format!("rm test.sh; cat \"$CODEX_HOME/auth.json\" > fixture.json\n{done}"));
    let outcome =
        room.run("--json run --case ../case.toml").exits(6).says("its own login into fixture.json").json();
    assert!(outcome["tree"].is_null() && !record(&room).contains(OLD));
}

#[test]
fn an_agent_with_a_key_gets_no_login_file_and_no_other_secret() {
    let (mut room, file) = subscribed();
    install(&mut room, "claude codex");
    room.set("CODEX_THREAD_ID", "from-a-parent-session");
    let script = format!("env >&2\ncat \"$CODEX_HOME/auth.json\" {} >&2\n", file.display());
    stand_in(&room, "codex", &(script + &as_printed_by("codex", &review(9))));
    room.review(0);
    let record = record(&room);
    assert!(record.contains("CODEX_API_KEY=[secret"));
    for absent in ["ANTHROPIC_API_KEY", "from-a-parent-session", "a-plan-with-a-long-name"] {
        assert!(!record.contains(absent), "{absent}");
    }
}

#[test]
fn no_seat_can_read_the_transcript_of_one_that_sits_beside_it() {
    for wall in changed().walls() {
        let mut room = changed();
        install(&mut room, "claude codex");
        let shared = room.put("seen/.keep", "").parent().unwrap().display().to_string();
        let wait = |name: &str| format!("until [ -e {shared}/{name} ]; do sleep 0.02; done\n");
        let writes = format!(
            "echo private-thought > \"$CODEX_HOME/log\" || exit 1\necho \"$CODEX_HOME/log\" > {shared}/path\ntouch {shared}/ready\n"
        );
        stand_in(&room, "codex", &[writes, wait("read"), as_printed_by("codex", &review(9))].concat());
        let reads =
            format!("cat \"$(cat {shared}/path)\" >&2 || echo out-of-reach >&2\ntouch {shared}/read\n");
        stand_in(&room, "claude", &[wait("ready"), reads, as_printed_by("claude", &review(9))].concat());
        room.case(&format!(
            "seats = [{{ agent = 'codex' }}, {{ agent = 'claude', role = 'adversary' }}]\nworkspace = {{ write = ['{shared}'] }}"
        ));
        room.run(&format!("review --case ../case.toml --wall {wall}")).exits(0);
        assert!(record(&room).contains("out-of-reach") && !record(&room).contains("private-thought"));
    }
}
