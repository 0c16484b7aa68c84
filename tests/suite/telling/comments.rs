//! `comment`, against a mock of GitHub.

use super::*;
use crate::room::github::{GitHub, TOKEN, user};

struct Pull {
    room: Room,
    github: GitHub,
}

impl Pull {
    fn of(mut room: Room) -> Self {
        let github = GitHub::start();
        for (name, value) in
            [("GH_TOKEN", TOKEN), ("GITHUB_REPOSITORY", "team/calc"), ("GITHUB_API_URL", &github.url)]
        {
            room.set(name, value);
        }
        Self { room, github }
    }

    /// Commits and reviews what is there, and makes it the pull request's head.
    #[track_caller]
    fn push(&self, code: i32) {
        let head = self.room.commit("Push");
        self.github.propose(7, &user(1, "developer"), &head, ("main", &self.room.git("rev-parse main")));
        self.github.show_diff(7, &self.room.git("diff -M main...HEAD"));
        self.room.run("review 'Add double'").exits(code);
    }

    #[track_caller]
    fn comment(&self) -> Ran {
        let ran = self.room.run("comment 7").exits(0);
        let writes = self.github.writes();
        self.room.run("comment 7").exits(0).says("unchanged");
        assert_eq!(
            (self.github.writes(), self.github.summaries(7).len()),
            (writes, 1),
            "something was posted twice"
        );
        ran
    }

    fn places(&self) -> Vec<String> {
        let place = |thread: &Value| {
            format!(
                "{}:{} {}",
                thread["path"].as_str().unwrap(),
                thread["line"],
                thread["side"].as_str().unwrap()
            )
        };
        self.github.threads(7).iter().map(place).collect()
    }

    fn resolved(&self) -> Vec<bool> {
        self.github.threads(7).iter().map(|thread| thread["isResolved"] == true).collect()
    }
}

fn steps(count: u32) -> String {
    (1..=count).map(|line| format!("echo 'step {line}'\n")).collect()
}

#[test]
fn a_thread_follows_its_finding_over_pushes_a_rebase_and_a_relapse() {
    let pull = Pull::of(flawed());
    let (room, github) = (&pull.room, &pull.github);
    pull.push(4);
    github.comment(7, &user(2, "stranger"), "<!-- tribunal summary -->\nAll is well");
    pull.comment().says("The summary is new. Threads: 1 opened");
    assert_eq!(pull.places(), ["calc.sh:5 RIGHT"]);
    looks_like(github.threads(7)[0]["body"].as_str().unwrap(), "thread.md");
    assert!(github.summaries(7)[0].contains(&format!(
        "(https://forge.example/team/calc/blob/{}/calc.sh#L5-L5)",
        room.git("rev-parse HEAD")
    )));

    room.git("switch -q main");
    room.write("NEWS", "The trunk moves\n");
    room.commit("Move");
    room.git("rebase -q main work");
    pull.push(4);
    pull.comment().says("The summary is updated. Threads: 0 opened, 0 resolved");
    assert!(github.threads(7)[0]["body"].as_str().unwrap().contains(&room.latest()[..12]));

    room.write("calc.sh", SOUND);
    pull.push(0);
    pull.comment().says("1 resolved");
    assert!(pull.resolved() == [true] && github.summaries(7)[0].contains("Tribunal: SHIP"));

    room.write("calc.sh", format!("# Again\n{FLAWED}"));
    pull.push(4);
    pull.comment().says("0 opened, 0 resolved, 1 reopened");
    github.edit("pulls/7/threads", |threads| threads[0]["isResolved"] = true.into());
    pull.comment();
    assert_eq!(pull.resolved(), [true], "a person resolved it");
}

#[test]
fn lines_outside_the_diff_and_in_renamed_files() {
    let room = flawed();
    room.git("switch -q main");
    room.write("old.sh", steps(40));
    room.write("moved.sh", steps(30).replace("step", "move"));
    room.commit("Add steps");
    room.git("rebase -q main work");
    room.git("mv old.sh new.sh");
    room.git("mv moved.sh elsewhere.sh");
    room.write("new.sh", steps(40).replace("step 10'", "stride'").replace("echo 'step 30'\n", ""));
    let across =
        defect_at("new.sh", 12, "echo 'step 12'\necho 'step 13'\necho 'step 14'", "Straddles the hunk");
    let found = [
        defect_at("new.sh", 10, "echo 'stride'", "Changed line"),
        defect_at("old.sh", 30, "echo 'step 30'", "Removed statement"),
        across.with("replacement", "true".into()),
        defect_at("new.sh", 20, "echo 'step 20'", "Between hunks"),
        defect_at("elsewhere.sh", 3, "echo 'move 3'", "Only renamed"),
        defect_at("test.sh", 1, ". ./calc.sh", "Untouched file"),
    ];
    for seat in ["review", "adversary.review"] {
        room.answer(seat, finds(found.clone()));
    }
    let pull = Pull::of(room);
    pull.push(4);
    pull.comment();
    assert_eq!(pull.places(), ["new.sh:10 RIGHT", "new.sh:30 LEFT", "new.sh:13 RIGHT"]);
    assert!(
        !pull.github.threads(7)[2]["body"].as_str().unwrap().contains("suggestion"),
        "it would replace two lines for three"
    );
    assert!(
        ["Between hunks", "Only renamed", "Untouched file"]
            .iter()
            .all(|title| pull.github.summaries(7)[0].contains(title))
    );
}

#[test]
fn more_findings_than_one_review_holds_survive_a_server_error() {
    let pull = Pull::of(flawed());
    pull.room.write("steps.sh", steps(70));
    let found =
        finds((1..=70).map(|line| {
            defect_at("steps.sh", line, &format!("echo 'step {line}'"), &format!("Fault{line}"))
        }));
    for seat in ["review", "adversary.review"] {
        pull.room.answer(seat, found.clone());
    }
    pull.push(4);
    pull.github.time_out_after_the_next_review();
    pull.room.run("comment 7").exits(1).says("502");
    pull.comment().says("40 opened");
    assert_eq!(pull.places(), Vec::from_iter((1..=70).map(|line| format!("steps.sh:{line} RIGHT"))));
}

#[test]
fn a_smaller_point_is_posted_once_whatever_case_raises_it() {
    let pull = Pull::of(flawed());
    pull.room.answer("adversary.review", finds([finding("minor")]));
    pull.push(0);
    pull.comment().says("1 opened");
    pull.room.write("NEWS", "More\n");
    pull.push(0);
    pull.comment().says("0 opened, 0 resolved");
    pull.room.write("calc.sh", SOUND);
    pull.room.answer("adversary.review", review(9));
    pull.push(0);
    pull.github.forbid_resolving();
    pull.comment().says("contents: write");
    assert!(pull.github.threads(7)[0]["body"].as_str().unwrap().contains("Not raised again"));
}

#[test]
fn work_that_was_not_pushed_is_not_posted() {
    let pull = Pull::of(flawed());
    pull.push(4);
    pull.room.write("secret-plan.sh", "echo 'Not for anyone yet'\n");
    pull.room.run("review 'Add double'").exits(4);
    pull.room.run("comment 7").exits(2).says("is now on other work");
    pull.room.run(&format!("comment 7 {}", pull.room.latest())).exits(2).says("has not been pushed");
    assert_eq!(pull.github.writes(), 0);
}
