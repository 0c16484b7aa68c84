use super::*;

const FORMATS: &str = "html markdown json csv sarif junit in-toto patch oscal bundle";

#[test]
fn no_way_of_sharing_or_exporting_has_any_marker() {
    let (mut room, origin) = team(&[]);
    room.set("DEPLOY_TOKEN", "MARK-variable");
    room.put("home/.npmrc", "_authToken=MARK-lent-file\n");
    room.put("spec.md", "The plan is MARK-reference, for now.\nMARK-reference-too, a whole line of it.\n");
    room.case(
        "references = [\"spec.md\"]\n\
         checks = [{ id = \"tests\", run = \"sh test.sh\" }, { run = \"cat ~/.npmrc *.txt; echo $DEPLOY_TOKEN\" },\
                   { run = \"echo MARK-hidden\", hidden = true }]\n\
         [workspace]\nread = [\"~/.npmrc\"]\nenv = [\"DEPLOY_TOKEN\"]",
    );
    room.write(".git/info/exclude", "ignored.txt\n");
    room.write("ignored.txt", "MARK-ignored\n");
    room.write(".env", "A=MARK-untracked\n");

    room.git("switch -qc never-pushed");
    room.write("other.sh", "# MARK-branch\n");
    room.git("add other.sh");
    room.git("commit -qm Other");
    room.review(0);

    // A commit that is amended away, and then a round that is never committed.
    room.git("switch -q work");
    room.write("calc.sh", format!("{FLAWED}# MARK-commit\n"));
    room.git("commit -qam Double");
    let mut defect = reproduced().with("title", json!("MARK-title")).with("evidence", cite("# MARK-commit"));
    defect["repro"]["script"] =
        json!(format!("echo MARK-script\n{}", defect["repro"]["script"].as_str().unwrap()));
    room.answer("review", finds([defect]));
    room.review(4);
    room.write("calc.sh", format!("{SOUND}# MARK-quote of a draft\n"));
    room.write("scratch.txt", "MARK-output\n");
    let second =
        finding("major").with("title", json!("A remark")).with("evidence", cite("# MARK-quote of a draft"));
    room.answer("review", finds([second]));
    let review_anew = |code| room.run("--json review 'Double it' --case ../case.toml").exits(code).json();
    let draft = review_anew(4);

    room.write("calc.sh", SOUND);
    std::fs::remove_file(room.repo.join("scratch.txt")).unwrap();
    room.git("commit -qa --amend -m Double");
    let note = finding("note").with("evidence", quoting("spec.md", "MARK-reference"));
    let echo = "It had `# MARK-quote of a draft`, against MARK-reference-too, a whole line of it.";
    let last = gone(draft["findings"].as_array().unwrap().last().unwrap()["id"].as_str().unwrap());
    room.answer("review", last.with("findings", json!([note])).with("summary", json!(echo)));
    assert_eq!(review_anew(0)["follows"].as_array().unwrap().len(), 1);
    for marker in "commit title script quote output reference hidden branch".split(' ') {
        assert!(mentions(&room, &format!("MARK-{marker}")), "{marker}");
    }

    room.git("push -q origin work:main");
    room.run("push").exits(0).says("Sent 2 records. Kept back 1 case");
    room.git("branch -qD never-pushed");
    room.git("init -q --bare ../mirror.git");
    room.git("push -q --mirror ../mirror.git");
    room.run("export main..work --format pack --out ../pack").exits(0);
    let mut outputs = vec![
        ("the remote".to_owned(), objects_of(&room, &origin)),
        ("the mirror".into(), objects_of(&room, &room.dir.join("mirror.git"))),
        ("the pack".into(), files_under(&room.dir.join("pack"))),
    ];
    for format in FORMATS.split(' ') {
        for what in ["", &room.latest(), "main..work"]
            .into_iter()
            .filter(|what| format != "patch" || !what.contains(".."))
        {
            let line = format!("export {what} --format {format}");
            outputs.push((line.clone(), room.run(&line).exits(0).stdout.into()));
        }
    }
    for (way, bytes) in &outputs {
        assert!(!reveals(bytes, "MARK-"), "{way}");
    }
    assert!(reveals(&outputs[0].1, "+double() {") && reveals(&outputs[2].1, "Worth 9"));
    assert!(reveals(room.run("export --format bundle --uncommitted").stdout.as_bytes(), "MARK-quote"));
    assert!(reveals(room.run("export --format bundle --everything").stdout.as_bytes(), "MARK-reference"));

    room.run("replay ../pack").exits(0);
    let reader = Room::clone_of(&origin);
    reader.run("gate HEAD --remote").exits(0);
    reader.run("pull").exits(0);
    reader.run("replay").exits(0).says("Withheld by the sender, pruned or erased: 2 diffs");
    reader.run(&format!("show {}", room.latest())).exits(0).says("Withheld: 1 diff");
}

#[test]
fn a_case_goes_to_the_remote_that_has_its_commit_and_no_other() {
    let (room, origin) = team(&[]);
    room.git("clone -q --bare ../origin.git ../public.git");
    room.git("remote add public ../public.git");
    room.write("calc.sh", format!("{SOUND}# MARK\n"));
    room.commit("Add double");
    room.run("review").exits(0);
    room.git("switch -q main");
    room.run("push").exits(0).says("Sent 0 records. Kept back 1 case on work that the remote lacks");
    room.run("export --format bundle").exits(0).says("Left out 1 case");

    room.git("push -q origin work");
    room.run("push --dry-run")
        .exits(0)
        .says("case: its events, with 1 diff")
        .says("diff of calc.sh")
        .says("Would send 1");
    assert_eq!(room.git("ls-remote origin refs/tribunal/*"), "");
    // Someone else has gone on from it, and this clone has not fetched that.
    let other = Room::clone_of(&origin);
    other.git("switch -q work");
    publish(&other, "More");
    room.run("push").exits(0).says("Sent 1 record");
    room.run("push public").exits(0).says("Sent 0 records");
    assert!(!reveals(&objects_of(&room, &room.dir.join("public.git")), "MARK"));
}

#[test]
fn a_commit_that_was_forced_off_the_remote_does_not_come_back_as_a_case() {
    let (room, origin) = team(&[]);
    room.write("calc.sh", SOUND);
    publish(&room, "Add double");
    room.run("review").exits(0);
    let other = Room::clone_of(&origin);
    other.git("switch -qC work main");
    publish(&other, "Start again");
    room.run("push").exits(0).says("Sent 0 records");
}

#[test]
fn the_hook_sends_the_cases_of_the_push_that_it_serves() {
    let (room, origin) = team(&[]);
    room.put("repo/.git/hooks/pre-push", include_str!("../../../docs/workflows/other/pre-push.sh"));
    std::os::unix::fs::symlink(PROGRAM, room.dir.join("tools/tribunal")).unwrap();
    for branch in ["private", "work"] {
        room.git(&format!("switch -qC {branch} main"));
        room.write(&format!("{branch}.sh"), format!("# MARK-{branch}\n"));
        room.commit("Add a file");
        room.run("review").exits(0);
    }
    if which::which("ps").is_ok() {
        room.lend("ps");
        room.git("push -q --dry-run origin private");
    }
    room.git("push -q origin work:main");
    Room::clone_of(&origin).run("gate HEAD --remote").exits(0);
    assert!(!reveals(&objects_of(&room, &origin), "MARK-private"));
}

#[test]
fn a_carried_case_that_was_never_pushed_goes_without_its_text() {
    let (room, origin) = team(&[]);
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    room.answer("review", review(9).with("summary", json!("MARK")));
    room.run("review").exits(0);
    room.git("switch -q main");
    room.write("notes.txt", "The trunk has moved.\n");
    room.commit("Add notes");
    room.git("cherry-pick work");
    room.run("carry HEAD").exits(0);
    room.run("push").exits(0).says("Sent 0 records");
    room.git("push -q origin main");
    room.run("push").exits(0).says("Sent 2 records");
    room.run("export HEAD~1..HEAD --format pack --out ../pack").exits(0);
    room.run("replay ../pack").exits(0);
    assert!(!reveals(&[objects_of(&room, &origin), files_under(&room.dir.join("pack"))].concat(), "MARK"));
    Room::clone_of(&origin).run("gate HEAD --remote").exits(0).says("carried");
}

#[test]
fn a_defect_of_a_draft_stays_fixed_elsewhere_until_its_fix_is_gone() {
    let other = Room::empty();
    let (room, origin) = team(&[&other]);
    room.write("calc.sh", FLAWED);
    room.answer("review.1", finds([reproduced()]));
    room.run("review").exits(4);
    room.write("calc.sh", SOUND);
    room.run("review").exits(0);
    publish(&room, "Add double");
    room.run("push").exits(0);
    std::fs::remove_file(room.dir.join("answers/review.1")).unwrap();

    join(&other, &origin);
    other.git("fetch -q");
    other.git("switch -q work");
    other.run("pull").exits(0);
    other.put("case.toml", other.settings(""));
    other.answer("review", review(9));
    other.write("calc.sh", format!("{SOUND}# and a remark\n"));
    assert_eq!(states(&other.review(0)), "fixed fixed fixed");
    other.write("calc.sh", format!("{FLAWED}# and a remark\n"));
    assert_eq!(states(&other.review(6)), "open open open");
}

#[test]
fn a_report_tells_of_a_standing_defect_whose_lines_it_shows() {
    let room = Room::new();
    room.write("calc.sh", format!("{FLAWED}# MARK\n"));
    room.answer("review.1", finds([finding("major")]));
    room.review(4);
    room.write("calc.sh", FLAWED);
    room.review(4);
    let report =
        room.run("export --format html").exits(0).says("double 2 gives 6").says("Withheld as unpublished");
    assert!(!report.stdout.contains("MARK"));
}

#[test]
fn a_defect_of_a_published_commit_travels_although_its_case_has_gone_on() {
    let (room, origin) = team(&[]);
    room.write("calc.sh", FLAWED);
    room.commit("Add double");
    room.answer("review.1", finds([reproduced()]));
    room.run("review").exits(4);
    room.write("calc.sh", format!("{SOUND}# MARK\n"));
    room.run("review").exits(0);
    room.git("push -q origin work:main");
    room.run("push").exits(0).says("Sent 1 record");
    room.run("push").exits(0).says("Sent 0 records");
    let reader = Room::clone_of(&origin);
    reader.run("gate HEAD --remote").exits(1).says("double triples");
    assert!(!reveals(&objects_of(&room, &origin), "MARK"));
    room.commit("Mend");
    room.git("push -q origin work:main");
    room.run("push").exits(0).says("Sent 1 record");
    reader.git("pull -q");
    reader.run("gate HEAD~2..HEAD --remote").exits(0);
}
