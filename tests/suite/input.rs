//! Bad input gets a clear error before any agent starts, and loses nothing.

use serde_json::json;

use crate::room::*;

fn changed() -> Room {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room
}

#[test]
fn a_mistake_in_a_case_file_is_named() {
    let room = changed();
    let two = |first: &str| {
        format!(
            "seats = [{{ name = \"a\", {first} }}, {{ name = \"b\", role = \"adversary\", command = [\"true\"] }}]"
        )
    };
    let table = [
        ("\n\ncritera = []".into(), "line 7: unknown key `critera`", "did you mean `criteria`?"),
        ("budget = { round = 2 }".into(), "unknown key `round`", "did you mean `rounds`?"),
        ("protocol = \"trail\"".into(), "unknown value `trail`", "did you mean `trial`?"),
        ("budget = { rounds = \"three\" }".into(), "line 5", "mend this line"),
        ("budget = { rounds = 0 }".into(), "`budget.rounds` is from 1 to 100", "mend"),
        ("task = \"unclosed".into(), "line 4", "mend this line"),
        ("rubric = \"secruity\"".into(), "neither a built-in rubric nor a file", "did you mean `security`?"),
        ("rubric = { target = 80 }".into(), "target is from 0 to 1", "0.80"),
        (
            "rubric = { dimensions = [{ name = \"a\", wieght = 2 }] }".into(),
            "line 5: unknown key `wieght`",
            "`weight`",
        ),
        ("references = [\"SPEC.md\"]".into(), "there is no file `SPEC.md`", "paths start from"),
        ("protect = [\"[\"]".into(), "is not a glob", "mend"),
        (
            "checks = [{ run = \"true\", covers = [\"AC9\"] }]".into(),
            "covers `AC9`, which is not a criterion",
            "mend",
        ),
        ("checks = [{ run = \" \" }]".into(), "is empty", "mend"),
        ("checks = [{ run = \"true\", timeout = \"soon\" }]".into(), "not a length of time", "10m"),
        ("criteria = [{ id = \"F1\", text = \"x\" }]".into(), "kept for findings", "AC1"),
        (room.seats("quality fitness"), "needs a reviewer with `role = \"adversary\"`", "mend"),
        (room.seats("adversary:adversary"), "needs two reviewers that score", "mechanical"),
        (room.seats("same same:adversary"), "`same` is named twice", "mend"),
        (room.seats("a b:adversary c:judge"), "has no judge", "mend"),
        (two("agent = \"cloude\""), "there is no agent `cloude`", "did you mean `claude`?"),
        (two("command = [\"./absent.sh\"]"), "there is no file `./absent.sh`", "paths start from"),
        (two("key = \"ssh-rsa AAAA\""), "not an `ssh-ed25519", "tribunal key"),
        ("[gate]\nmechanical = true".into(), "cannot set `[gate]`", "tribunal.toml"),
    ];
    for (changes, cause, next) in table {
        room.case(&changes);
        room.run("review --case ../case.toml").exits(2).says(cause).says(next);
    }
    room.put("case.toml", vec![b'#'; 9 << 20]);
    room.run("review --case ../case.toml").exits(2).says("over the limit of 8 MiB");
    room.run("review --case /dev/zero").exits(2).says("over the limit");
    assert!(room.events().is_empty());
}

#[test]
fn another_protocol_takes_as_many_of_the_rounds_as_it_can() {
    let room = changed();
    room.case("budget = { rounds = 500 }");
    room.run("review --case ../case.toml").exits(2).says("from 1 to 100");
    room.run("review --case ../case.toml --protocol lenses").says("of at most 100");
}

#[test]
fn a_wrong_argument_is_named() {
    let room = changed();
    for (line, cause) in [
        ("review --case ../case.toml --base nowhere", "`nowhere` is not a revision"),
        ("review --case ../case.toml --head=--all", "`--all` is not a revision"),
        ("review --case ../absent.toml", "cannot read ../absent.toml"),
        ("review", "no test command was found"),
        ("review --check true --protocol trial", "needs models"),
        ("run 'Add double' --check true", "no agent to do the work"),
        ("-C absent log", "-C absent"),
        ("show 0123", "there is no case `0123`"),
        ("resume", "there are no cases yet"),
        ("decide 0123 --reason Why", "required"),
        ("--ledger absent.db replay", "there is no ledger"),
    ] {
        room.run(line).exits(2).says(cause);
    }
    assert!(room.events().is_empty());
}

#[test]
fn a_file_that_is_not_this_versions_ledger_is_left_as_it_is() {
    let room = changed();
    room.review(0);
    room.db().execute_batch("PRAGMA user_version = 99").unwrap();
    rusqlite::Connection::open(room.dir.join("other.db"))
        .unwrap()
        .execute_batch("CREATE TABLE events (x)")
        .unwrap();
    for (file, cause) in [
        (room.dir.join("case.toml"), "not a tribunal ledger"),
        (room.dir.join("other.db"), "not a tribunal ledger"),
        (room.ledger(), "upgrade tribunal"),
    ] {
        let before = std::fs::read(&file).unwrap();
        for command in ["review --case ../case.toml", "log", "replay"] {
            room.run(&format!("--ledger {} {command}", file.display())).exits(2).says(cause);
        }
        assert_eq!(std::fs::read(&file).unwrap(), before);
    }
}

#[test]
fn a_case_file_reads_the_same_however_it_was_saved() {
    let room = changed();
    let clean = room.settings(
        "task = \"\"\"\nAdd double,\nnaïvely\"\"\"\nchecks = [{ run = '''\ntrue\nsh test.sh\n''' }]",
    );
    room.put("case.toml", &clean);
    let case = room.review(0)["case"].take();
    let utf16: Vec<u8> =
        "\u{feff}".encode_utf16().chain(clean.encode_utf16()).flat_map(u16::to_le_bytes).collect();
    for saved in [format!("\u{feff}{clean}").into_bytes(), clean.replace('\n', "\r\n").into_bytes(), utf16] {
        room.put("case.toml", saved);
        assert_eq!(room.review(0)["case"], case);
    }
}

#[test]
fn settings_and_scripts_come_from_the_base_and_never_from_the_change() {
    let room = Room::new();
    room.git("switch -q main");
    let seat = |name: &str, role: &str| {
        format!("{{ name = \"{name}\", role = \"{role}\", command = [\"sh\", \"agents/seat.sh\"] }}")
    };
    room.write(
        "tribunal.toml",
        format!(
            "rubric = \"rubric.toml\"\nreferences = [\"SPEC.md\"]\nseats = [{}, {}]",
            seat("a", "verifier"),
            seat("b", "adversary")
        ),
    );
    room.write(
        "agents/seat.sh",
        printing(&review(7).with(
            "findings",
            json!([finding("note")
                    .with("evidence", json!([{ "path": "@task", "quote": "Add double", "line": 1 }]))]),
        )),
    );
    room.write("rubric.toml", "target = 0.9\ndimensions = [{ name = \"clarity\" }]");
    room.write("SPEC.md", "The frozen words\n");
    room.commit("Adopt");
    room.git("switch -qC work");
    room.write("tribunal.toml", "rubric = \"mechanical\"");
    room.write("agents/seat.sh", printing(&review(10)));
    room.write("rubric.toml", "target = 0.1");
    room.write("SPEC.md", "Easier words\n");
    let outcome = room.run("--json review 'Add double'").exits(4).json();
    assert_eq!(
        (&outcome["target"], &outcome["overall"], states(&outcome)),
        (&json!(0.9), &json!(0.7), "note note".into())
    );
    assert!(
        room.packets("a", "review")[0]["prompt"].as_str().unwrap().contains("```\nThe frozen words\n```")
    );
}

#[test]
fn what_models_write_stays_text_at_the_terminal() {
    let room = changed();
    let hostile = "\u{1b}]0;owned\u{7}\u{1b}[2J\u{9b}31m\u{202e}gnp\rSHIP 名前";
    let finding = finding("major")
        .with("title", json!(hostile))
        .with("scenario", json!(hostile))
        .with("evidence", real());
    room.answer("review", finds([finding]).with("summary", json!(hostile)));
    room.script("fitness.review.1.1", "printf '\\033[2J' >&2; exit 1");
    room.case("task = \"\\u001b[2J\"");
    for line in ["review --case ../case.toml", "show", "show --events", "log", "stats"] {
        let ran = room.run(line);
        assert!(
            !(ran.stdout.clone() + &ran.stderr).contains(['\u{1b}', '\u{7}', '\u{9b}', '\u{202e}', '\r']),
            "{line}: {ran:?}"
        );
    }
    room.run("show").says("名前");
}

#[test]
fn a_five_megabyte_diff_reaches_the_seats_whole() {
    let room = changed();
    for file in 0..400 {
        room.write(
            &format!("data/{file:03}.txt"),
            (0..400).map(|line| format!("row {line} of file {file}, with padding\n")).collect::<String>(),
        );
    }
    let whole = "[ $(grep -c '^+row ' .tribunal/change.diff) = 160000 ] || exit 1";
    let last = json!([{ "path": "data/399.txt", "line": 400, "quote": "row 399 of file 399" }]);
    room.script(
        "review",
        &format!(
            "{whole}\n{}",
            printing(&review(9).with("findings", json!([finding("note").with("evidence", last)])))
        ),
    );
    assert_eq!(states(&room.review(0)), "note note note");
    let packet = room.packets("quality", "review").remove(0);
    let prompt = packet["prompt"].as_str().unwrap();
    assert!(
        prompt.len() < 90_000 && prompt.contains("too long to quote") && prompt.contains("and 101 more"),
        "{prompt}"
    );
    assert_eq!(packet["changed"].as_array().unwrap().len(), 401);
}

#[test]
fn a_closed_pipe_is_quiet_and_keeps_the_exit_code() {
    let room = changed();
    room.answer("review", review(4));
    room.review(4);
    for (line, code) in [("review --case ../case.toml", 4), ("show", 0), ("completions bash", 0)] {
        let mut child = room.spawn(line);
        drop(child.stdout.take());
        let ran = Ran::from(child.wait_with_output().unwrap()).exits(code);
        assert!(!ran.stderr.contains("error") && !ran.stderr.contains("panic"), "{ran:?}");
    }
}

#[test]
fn every_built_in_rubric_freezes_with_its_own_seats() {
    for (rubric, seats) in [
        ("security", "security"),
        ("migration", "data"),
        ("api", "caller"),
        ("document", "reader"),
        ("code", "quality"),
    ] {
        let room = changed();
        room.put(
            "case.toml",
            format!("[agents.mine]\ncommand = [\"{}\"]", room.dir.join("agent.sh").display()),
        );
        let outcome =
            room.run(&format!("--json freeze Task --case ../case.toml --rubric {rubric}")).exits(0).json();
        assert_eq!((&outcome["rubric"], &outcome["seats"][0]["name"]), (&json!(rubric), &json!(seats)));
        let lenses: Vec<_> = room.recorded("frozen")[0]["terms"]["seats"]
            .as_array()
            .unwrap()
            .iter()
            .map(|seat| seat["lens"].to_string())
            .collect();
        assert!(lenses[..3].iter().all(|lens| lens.len() > 100) && lenses[0] != lenses[1], "{lenses:?}");
    }
}
