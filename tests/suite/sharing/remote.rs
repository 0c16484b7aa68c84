use super::*;

const LEDGER_REF: &str = "refs/tribunal/ledger";

#[test]
fn a_fresh_clone_pulls_replays_and_passes_the_gate() {
    let (author, origin) = team(&[]);
    ship(&author, "first");
    author.git("push -q origin work:main");
    author.run("push").exits(0).says("Sent 1 record");
    author.run("push").exits(0).says("Sent 0 records");

    let runner = Room::clone_of(&origin);
    runner.run("gate").exits(1).says("tribunal pull");
    runner.run("pull").exits(0).says("of 1 record");
    runner.run("pull").exits(0).says("0 new events");
    runner.run("replay").exits(0);
    runner.run("gate").exits(0);
    assert_eq!(runner.events(), author.events());
    runner.git("fsck --strict");
}

#[test]
fn only_published_trees_leave_and_without_what_is_private() {
    let (author, origin) = team(&[]);
    author.case("checks = [{ run = \"echo hidden-$((6 * 7)) # hidden-command\", hidden = true }]");
    author.script("review", &format!("echo raw-chatter >&2\n{}", printing(&review(9))));
    author.write("calc.sh", SOUND);
    author.review(0);
    author.run("push").exits(0).says("Sent 0 records. Kept back 1 case");
    assert_eq!(author.git("ls-remote origin refs/tribunal/*"), "");
    author.commit("Add double");
    author.git("push -q origin work");
    author.run("push").exits(0).says("Sent 1 record");

    let reader = Room::clone_of(&origin);
    reader.run("pull").exits(0);
    // Only a packet has a schema.
    for private in ["hidden-command", "hidden-42", "raw-chatter", "\"schema\":"] {
        assert_eq!((mentions(&author, private), mentions(&reader, private)), (true, false), "{private}");
    }
    reader.run("replay").exits(0).says("Withheld by the sender");

    author.write("calc.sh", format!("{SOUND}# a draft\n"));
    author.review(0);
    author.run("push --uncommitted --everything").exits(0).says("Sent 1 record");
    reader.run("pull").exits(0);
    assert!(mentions(&reader, "a draft") && mentions(&reader, "raw-chatter"));
}

#[test]
fn a_decision_follows_a_shared_case_but_an_uncommitted_round_does_not() {
    let approver = Room::empty();
    let (author, origin) = team(&[&approver]);
    author.answer("adversary.review.1", finds([reproduced()]));
    author.write("calc.sh", FLAWED);
    author.commit("Add double");
    author.git("push -q origin work");
    author.review(4);
    author.run("push").exits(0).says("Sent 1 record");
    author.write("calc.sh", SOUND);
    author.review(0);
    author.run("push").exits(0).says("Sent 0 records. Kept back 1 case");

    join(&approver, &origin);
    approver.run("pull").exits(0);
    approver.decide("--defer F1", 3);
    approver.run("push").exits(0).says("Sent 1 record");
}

#[test]
fn eight_clones_push_at_once_and_no_case_is_lost() {
    let (author, origin) = team(&[]);
    let writers: Vec<Room> = (0..8).map(|_| Room::clone_of(&origin)).collect();
    for (number, writer) in writers.iter().enumerate() {
        writer.write("calc.sh", format!("{SOUND}# {number}\n"));
        writer.commit("Add double");
        writer.git(&format!("push -q origin HEAD:refs/heads/writer-{number}"));
        writer.put("case.toml", "rubric = \"mechanical\"\nchecks = [{ run = \"true\", covers = [\"AC1\"] }]\nseats = [{ agent = \"builtin:guard\", role = \"adversary\" }]");
        writer.run("review --case ../case.toml --base HEAD~1 --head HEAD").exits(0);
    }
    let pushes: Vec<_> = writers.iter().map(|writer| writer.spawn("push")).collect();
    for push in pushes {
        Ran::from(push.wait_with_output().unwrap()).exits(0).says("Sent 1 record");
    }
    author.run("pull").exits(0).says("of 8 records");
    assert_eq!(author.events().len(), writers.iter().map(|writer| writer.events().len()).sum::<usize>());
}

#[test]
fn a_rewound_remote_is_loud_until_it_is_reset() {
    let (author, origin) = team(&[]);
    let there = |line: &str| author.git(&format!("-C {} {line}", origin.display()));
    for remark in ["first", "second"] {
        ship(&author, remark);
        author.run("push").exits(0);
    }
    let (tip, before) =
        (there(&format!("rev-parse {LEDGER_REF}")), there(&format!("rev-parse {LEDGER_REF}~")));
    let reverted = there(&format!("commit-tree -p {tip} -m Revert {before}^{{tree}}"));
    for rewind in
        [format!("-d {LEDGER_REF}"), format!("{LEDGER_REF} {before}"), format!("{LEDGER_REF} {reverted}")]
    {
        there(&format!("update-ref {rewind}"));
        for command in ["push", "pull", "gate --remote"] {
            author.run(command).exits(1).says("was rewound").says("--reset");
        }
    }
    author.run("push --reset").exits(0).says("Sent 1 record");
    author.run("pull").exits(0);
    Room::clone_of(&origin).run("pull").exits(0).says("of 2 records");
}

#[test]
fn a_fork_is_reported_and_closes_the_gate() {
    let other = Room::empty();
    let (author, origin) = team(&[&other]);
    let case = ship(&author, "first");
    author.git("push -q origin work:main");
    author.run("push").exits(0);
    join(&other, &origin);
    other.git("pull -q origin main");
    other.run("pull").exits(0);
    for (room, reason) in [(&author, "Mine"), (&other, "Theirs")] {
        room.run(&format!("decide {case} --dismiss AC1 --reason {reason}")).exits(0);
    }
    author.run("push").exits(0);
    other.run("push").exits(1).says("a fork").says(&case[..12]);
    author.run("pull").exits(1).says("a fork");
    author.run("pull").exits(0);
    author.run("gate HEAD").exits(1).says("has forked");

    let runner = Room::clone_of(&origin);
    runner.run("pull --allow-forks").exits(0).says("warning: a fork");
    let runner = Room::clone_of(&origin);
    runner.run("gate --remote").exits(1).says("has forked");
    author.run("decide --commit HEAD --override --reason 'Both vouched'").exits(0);
    author.run("push").exits(0);
    runner.run("gate --remote").exits(0).says("override");
}

#[test]
fn the_gate_fetches_only_its_own_cases_and_a_bad_record_can_be_left_out() {
    let (author, origin) = team(&[]);
    let first = ship(&author, "first");
    ship(&author, "second");
    author.git("push -q origin work:main");
    author.run("push").exits(0);

    let damager = Room::clone_of(&origin);
    damager.git(&format!("fetch -q origin {LEDGER_REF}"));
    damager.git("switch -q --detach FETCH_HEAD");
    damager.write(&damager.git(&format!("ls-files records/*/{first}*")), "{}");
    damager.commit("Damage a record");
    damager.git(&format!("push -q origin HEAD:{LEDGER_REF}"));

    let runner = Room::clone_of(&origin);
    runner.run("pull").exits(1).says(&first[..12]).says("--skip");
    runner.run("gate HEAD~2..HEAD --remote").exits(1).says("is not what its name says");
    assert_eq!(records(&runner), 0);
    runner.run("gate HEAD --remote").exits(0);
    assert_eq!(records(&runner), 1);
    runner.run(&format!("pull --skip {first}")).exits(0);
    author.run("pull").exits(1).says("was rewound");
}

#[test]
fn a_fresh_clone_carries_a_squash_whose_branch_is_gone() {
    let keeper = Room::empty();
    let (author, origin) = team(&[&keeper]);
    ship(&author, "first");
    author.run("push").exits(0);
    author.git("push -q origin :work");
    author.git("switch -q main");
    author.write("notes.txt", "The trunk has moved.\n");
    author.commit("Add notes");
    author.git("merge -q --squash work");
    author.commit("Add double");
    author.git("push -q origin main");

    join(&keeper, &origin);
    keeper.git("pull -q origin main");
    keeper.run("gate --remote").exits(1);
    keeper.run("pull").exits(0);
    keeper.run("carry").exits(0).says("Carried case");
    keeper.run("push").exits(0).says("Sent 1 record");

    let runner = Room::clone_of(&origin);
    runner.run("gate HEAD --remote").exits(0).says("carried");
    assert_eq!(records(&runner), 2);
}

#[test]
fn a_damaged_record_does_not_leave() {
    let (author, origin) = team(&[]);
    let first = ship(&author, "first");
    ship(&author, "second");
    author.tamper("UPDATE blobs SET bytes = NULL WHERE instr(CAST(bytes AS TEXT), '+# first')");
    author.run("push").exits(1).says(&format!("--skip {}", &first[..12]));
    author.run(&format!("push --skip {first}")).exits(0).says("Sent 1 record");
    Room::clone_of(&origin).run("pull").exits(0);
}

#[test]
fn a_remote_that_is_missing_or_refuses_says_so() {
    let (author, _) = team(&[]);
    ship(&author, "first");
    author.run("push upstream").exits(2).says("there is no remote `upstream`");
    author.run("push ../nowhere.git").exits(1).says("your own ledger is as it was");
    author.git("-C ../origin.git config receive.hideRefs refs/tribunal");
    author.run("push").exits(1).says("hidden ref");
}
