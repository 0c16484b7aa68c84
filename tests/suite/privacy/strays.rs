use super::*;

#[test]
fn strays_are_named_and_reach_no_seat_record_or_object() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.write("lib/new.sh", "# a new file is the work\n");
    room.write(".env", "DB=STRAY-env\n");
    room.write("deploy/notes.txt", format!("STRAY-notes {}\n", token()));
    room.write("dump.sql", "STRAY-dump\n".repeat(600_000));
    room.git("init -q fresh");
    room.git("worktree add -q .claude/worktrees/other -b other");
    room.script("review", &format!("grep -r STRAY . >&2\n{}", printing(&review(9))));

    let ran = room.run("--json review --case ../case.toml").exits(0);
    let outcome =
        ran.says("Left out .env (it looks like credentials); `git add` puts it in").says("6.29 MiB").json();
    let left_out =
        outcome["left_out"].as_array().unwrap().iter().map(|stray| stray["path"].as_str().unwrap());
    assert_eq!(
        Vec::from_iter(left_out),
        [".claude/worktrees/other/", ".env", "deploy/notes.txt", "dump.sql", "fresh/"]
    );
    assert_eq!(outcome["changed"], json!(["calc.sh", "lib/new.sh"]));
    assert!(!mentions(&room, "STRAY") && !reveals(&objects_of(&room, &room.repo.join(".git")), "STRAY"));
    room.run("review --case ../case.toml").exits(0).says("Not judged: dump.sql");

    room.git("add .env");
    assert_eq!(room.review(0)["changed"], json!([".env", "calc.sh", "lib/new.sh"]));
}

#[test]
fn a_diff_over_the_limit_names_its_files_and_opens_no_case() {
    let room = Room::new();
    room.write("data/huge.csv", format!("{}\n", "0,".repeat(1 << 19)).repeat(260));
    room.git("-c core.compression=1 add -A");
    room.run("review --case ../case.toml").exits(2).says("its largest files are data/huge.csv (260.00 MiB)");
    assert_eq!(room.events().len(), 0);
}

#[test]
fn text_stays_text_in_json_and_in_a_cell_that_is_split_at_semicolons() {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room.answer("review", finds([finding("major").with("title", json!("a\u{202e}b;=1+1\n@SUM(A1)"))]));
    room.review(4);
    let shown = room.run("--json show").exits(0);
    assert!(!shown.stdout.contains('\u{202e}'));
    assert_eq!(shown.json()["findings"][0]["title"], "a\u{202e}b;=1+1\n@SUM(A1)");
    assert!(room.run("export --format csv").stdout.contains("b;'=1+1\n'@SUM(A1)"));
}
