use super::*;

#[test]
fn what_a_check_prints_of_variables_and_lent_files_is_masked() {
    let mut room = Room::new();
    let secrets = [
        ("MYSQL_PWD", "sunflowers"),
        ("SLACK_WEBHOOK_URL", "https://chat.example.test/T1/SECRET-hook"),
        ("AUTHORIZATION", "Bearer SECRET-bearer"),
    ];
    secrets.iter().for_each(|(name, value)| room.set(name, value));
    room.put(
        "home/.npmrc",
        "registry=https://registry.example.test/\n//registry.example.test/:_authToken=SECRET-npm\n",
    );
    room.write("calc.sh", SOUND);
    let (start, end) = (&token()[..9], &token()[9..]);
    room.write("test.sh", format!("env; cat ~/.npmrc; echo \"${{AUTHORIZATION#* }}\" {start}''{end}"));
    room.case("[workspace]\nread = [\"~/.npmrc\"]\nenv = [\"MYSQL_PWD\", \"SLACK_*\", \"AUTHORIZATION\"]");
    room.review(0);
    for label in [
        "MYSQL_PWD=[secret MYSQL_PWD]",
        "_authToken=[secret ~/.npmrc]",
        "[secret github-pat ",
        "registry=https://",
    ] {
        assert!(mentions(&room, label), "{label}");
    }
    for secret in ["sunflowers", "SECRET-", &token()] {
        assert!(!mentions(&room, secret), "{secret}");
    }
}

#[test]
fn a_word_that_is_also_a_password_stays_in_the_code() {
    let mut room = Room::new();
    room.set("PGPASSWORD", "postgres");
    room.write("calc.sh", format!("{SOUND}driver=postgres\n"));
    room.answer("review", finds([finding("minor").with("evidence", cite("driver=postgres"))]));
    assert_eq!(room.review(0)["findings"][0]["evidence"][0]["quote"], "driver=postgres");
    assert!(room.run("export --format patch").stdout.contains("+driver=postgres\n"));
    assert!(!mentions(&room, "[secret"));
}

#[test]
fn a_token_in_the_work_is_masked_everywhere_and_its_defect_still_counts() {
    let (room, token) = (Room::new(), token());
    room.write("calc.sh", format!("{SOUND}access={token}\n"));
    let script = format!("! grep {token} calc.sh");
    let defect = finding("major").with("title", json!(format!("{token} is in the code")));
    let defect = defect.with("evidence", cite(&format!("access={token}")));
    room.answer("review", finds([defect.with("repro", json!({ "script": script, "shows": token }))]));
    let found = &room.review(4)["findings"][0];
    assert_eq!((&found["repro"]["reproduced"], &found["evidence"][0]["line"]), (&json!(true), &json!(7)));
    assert!(!mentions(&room, &token));
    room.run("replay").exits(0);
}

#[test]
fn a_script_runs_with_a_token_that_its_seat_made_up() {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    let mut defect = reproduced();
    defect["repro"]["script"] =
        json!(format!("made_up={}\n{}", token(), defect["repro"]["script"].as_str().unwrap()));
    room.answer("review", finds([defect]));
    assert_eq!(room.review(4)["findings"][0]["repro"]["reproduced"], true);
    assert!(!mentions(&room, &token()));
}

#[test]
fn a_command_with_a_token_is_refused_unless_the_base_has_it() {
    let (room, check) = (Room::new(), format!("T={} sh test.sh", token()));
    room.write("calc.sh", SOUND);
    room.case(&format!("checks = [{{ run = \"{check}\" }}]"));
    room.run("review --case ../case.toml").exits(2).says("must not be signed");
    room.write("ci.txt", check);
    room.commit("Add a script for CI");
    room.write("calc.sh", format!("{SOUND}# more\n"));
    room.run("review --case ../case.toml --base HEAD").exits(0);
}
