use super::*;

const SECRET: &str = "correct \"horse\" battery";
const CORE: &str = "horse";

fn ledger_files(room: &Room) -> Vec<u8> {
    files_under(room.ledger().parent().unwrap())
}

/// The remote's ledger as a newcomer would fetch it, history and all.
fn on_the_remote(origin: &Path) -> Vec<u8> {
    let reader = Room::empty();
    join(&reader, origin);
    reader.git("fetch -q origin refs/tribunal/ledger");
    objects_of(&reader, &reader.repo.join(".git"))
}

#[test]
fn a_value_leaves_the_ledger_the_remote_and_other_clones_for_good() {
    let (author, origin) = team_with(&[], SECRET);
    let (puller, stale) = (Room::clone_of(&origin), Room::clone_of(&origin));
    [&puller, &stale].iter().for_each(|room| drop(room.run("pull").exits(0)));
    stale.put("old.bundle", stale.run("export --format bundle").stdout);
    let (before, checkpoint) =
        (author.run("--json show").json(), author.put("checkpoint", author.run("checkpoint").stdout));
    assert!(reveals(&on_the_remote(&origin), CORE));

    author.feed("forget --reason Leaked --dry-run", SECRET).exits(0).says("Nothing was erased");
    assert!(reveals(&ledger_files(&author), CORE));
    author
        .feed("forget --reason Leaked", format!("\u{feff}{SECRET}\r\n"))
        .exits(0)
        .says("1 kept tree, of 1 record");
    assert!(!reveals(&ledger_files(&author), CORE));
    author.feed("forget --reason Leaked", SECRET).exits(0).says("No blob or kept tree here holds it");
    author
        .run(&format!("replay --checkpoint {}", checkpoint.display()))
        .exits(0)
        .says("Erased on")
        .says("Leaked");
    author.run("gate HEAD").exits(0).says("is gone. Erased on");
    assert_eq!(author.run("--json show").json()["verdict"], before["verdict"]);
    author.run("export HEAD~1..HEAD --format pack --out ../pack").exits(0);
    author.run("replay ../pack").exits(0);
    assert!(!reveals(&files_under(&author.dir.join("pack")), CORE));

    author.run("push").exits(0).says("Sent 1 record").says("out of 2 places");
    assert!(!reveals(&on_the_remote(&origin), CORE));
    puller.run("pull").exits(0).says("Dropped what was erased from 1 record");
    Room::clone_of(&origin).run("gate HEAD --remote").exits(0).says("Leaked");
    stale.run("push").exits(0).says("Dropped what was erased");
    stale.run("import ../old.bundle").exits(0);
    author.git("-C ../origin.git update-ref -d refs/tribunal/ledger");
    stale.run("push --reset").exits(0).says("Sent 2 records");
    for bytes in [ledger_files(&puller), ledger_files(&stale), on_the_remote(&origin)] {
        assert!(!reveals(&bytes, CORE));
    }
    puller.run("replay").exits(0);
}

#[test]
fn only_an_approver_erases() {
    let (author, origin) = team_with(&[], SECRET);
    let stranger = Room::clone_of(&origin);
    stranger.run("pull").exits(0);
    stranger.feed("forget --reason Mine", SECRET).exits(2).says("may not erase");
    // In their own clone, they can make the trunk say what they like.
    stranger.git("rm -q tribunal.toml");
    stranger.git(&format!("update-ref refs/remotes/origin/main {}", stranger.commit("No signers")));
    stranger.feed("forget --reason Mine", SECRET).exits(0);
    stranger.run("push").exits(0);
    author.run("pull").exits(0).says("was not carried out");
    assert!(mentions(&author, CORE));
}

#[test]
fn a_file_is_erased_with_what_was_quoted_and_printed_of_it() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.write("people/list.csv", "name: MARK Example\n");
    room.case("checks = [{ run = \"cat people/list.csv\" }]");
    let note = finding("note").with("evidence", quoting("people/list.csv", "MARK Exa"));
    let cited = note.clone().with("evidence", quoting("people/list.csv", "name: MARK Example"));
    room.answer("review", finds([note.with("title", json!("MARK Example is a customer")), cited]));
    room.review(0);
    room.git("add -A");
    room.git("mv people clients");
    room.case("");
    room.answer("review", review(9));
    room.review(0);
    room.run("forget --path clients --reason 'Customer data'").exits(0).says("2 kept trees");
    assert!(!reveals(&ledger_files(&room), "MARK") && mentions(&room, "Multiply by 2"));
    room.run("replay").exits(0);
    for format in ["html", "patch", "in-toto", "sarif"] {
        room.run(&format!("export --format {format}")).exits(0);
    }
}

#[test]
fn no_erasure_lets_a_defect_be_lost() {
    for value in ["double triples", "wrong double", "echo $(($1 * 3))", "diff --git"] {
        for moves in [false, true] {
            println!("{value}, {moves}");
            let room = Room::new();
            room.write("calc.sh", FLAWED);
            room.commit("Add double");
            room.answer("review", finds([reproduced()]));
            room.review(4);
            room.feed("forget --reason Private", value).exits(0).says("Erased");
            room.run("gate").exits(1);
            room.answer("review", gone("F1"));
            room.write("README", "More\n");
            if moves {
                room.git("add -A");
                room.git("commit -q --amend -m Again");
                room.git("reflog expire --expire=now --all");
                room.git("gc -q --prune=now");
            }
            let title = if moves { "Another" } else { "" };
            let ran = room.run(&format!("review {title} --case ../case.toml"));
            assert!([4, 6].contains(&ran.code), "{ran:?}");
            room.run(&format!("decide {} --dismiss F1 --reason Meant", room.latest()));
            room.run(&format!("review {title} --case ../case.toml")).exits(0);
        }
    }
}

#[test]
fn what_is_in_a_signed_event_is_said_to_stay() {
    let room = Room::released_team();
    room.put("repo/.git/tribunal/ledger.db", released("team/ledger.db.zst"));
    let task = room.run("--json show").json()["task"].as_str().unwrap().to_owned();
    room.feed("forget --reason Private", task).exits(1).says("cannot be erased there").says("format 1");
    room.run("replay").exits(0);
}

#[test]
fn a_value_that_cannot_be_meant_is_refused() {
    let room = Room::new();
    room.feed("forget --reason Why", "\n").exits(2).says("standard input must have the value");
    room.feed("forget --reason Why", "add").exits(2).says("found by chance");
    room.feed("forget --reason 'It is hunter22'", "hunter22").exits(2).says("the reason holds the value");
}

#[test]
fn a_defect_follows_its_file_to_a_new_name_without_the_diff() {
    for branch in ["work", "other"] {
        let room = Room::new();
        room.write("first.sh", FLAWED);
        room.write("conf.txt", SECRET);
        room.commit("Add double");
        room.answer(
            "review",
            finds([finding("major").with("evidence", quoting("first.sh", "echo $(($1 * 3))"))]),
        );
        room.review(4);
        room.feed("forget --reason Private", SECRET).exits(0);
        room.answer("review", review(9));
        room.git(&format!("switch -qC {branch} main"));
        room.write("second.sh", FLAWED);
        room.run("review Another --case ../case.toml").exits(4).says("brings along 1 defect");
    }
}
