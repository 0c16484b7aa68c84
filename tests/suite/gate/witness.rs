//! Approving and deciding on GitHub.

use super::*;
use crate::room::github::{GitHub, TOKEN, user};

struct Pull {
    team: Team,
    github: GitHub,
}

fn author() -> Value {
    user(1, "author")
}

fn lead() -> Value {
    user(2, "lead")
}

impl Pull {
    /// Pull request 7, which is not reviewed yet. Its approvers have no keys.
    fn open(by: &Value) -> Self {
        let (mut team, github) = (Team::new(""), GitHub::start());
        let people = [(1, "the author"), (2, "the lead"), (3, "a robot")].map(|(id, name)| {
            format!("[[signers]]\nname = \"{name}\"\ngithub = {id}\nmay = [\"approve\"]\n")
        });
        team.policy.borrow_mut().0 = format!("approvals = 1\n{}", people.concat());
        team.list("ci", "\"run\", \"witness\"");
        team.room.git("commit -qa --amend -m Adopt");
        team.room.git("tag -f v1");
        team.room.git("update-ref refs/remotes/origin/main main");
        team.room.git("switch -qc pull/7");
        team.room.write("calc.sh", FLAWED);
        github.propose(7, by, &team.room.commit("Add double"), ("main", &team.room.git("rev-parse main")));
        for (name, value) in
            [("GH_TOKEN", TOKEN), ("GITHUB_REPOSITORY", "team/calc"), ("GITHUB_API_URL", &github.url)]
        {
            team.room.set(name, value);
        }
        Self { team, github }
    }

    fn review(&self) -> String {
        self.team.review_as("ci", "main", "pull/7")[..8].into()
    }

    #[track_caller]
    fn witness(&self) -> Ran {
        self.team.run("ci", "witness 7").exits(0)
    }
}

#[test]
fn an_approving_review_counts_until_it_is_taken_back() {
    let pull = Pull::open(&author());
    pull.review();
    for by in [user(9, "lead"), user(3, "Copilot"), author()] {
        pull.github.review(7, &by, "APPROVED");
    }
    pull.witness().says("no signer with `github = 9`").says("bots never count");
    pull.team.closed("wrote the change: the author");

    pull.github.review(7, &lead(), "APPROVED");
    pull.github.review(7, &lead(), "COMMENTED");
    pull.witness().says("Signed for @lead");
    let signed = pull.team.room.events().len();
    pull.witness();
    assert_eq!((pull.team.gate(0), pull.team.room.events().len()), ("reviewed".into(), signed));
    let witnessed = &pull.team.changes("v1..HEAD")[0]["witnessed"];
    assert_eq!(witnessed[1], "the lead as GitHub user 2, witnessed by ci");
    pull.team.run("ci", "export --format markdown").says("(witnessed by ci)");
    pull.team.pack_holds();

    pull.github.review(7, &lead(), "CHANGES_REQUESTED");
    pull.witness().says("withdrawal");
    pull.team.gate(1);
    pull.github.review(7, &lead(), "APPROVED");
    pull.witness();
    pull.team.gate(0);
    pull.github.edit("pulls/7/reviews", |reviews| reviews[6]["state"] = "DISMISSED".into());
    pull.witness();
    pull.team.gate(1);
}

#[test]
fn a_review_is_of_its_commit_its_base_and_the_caveats_that_were_there() {
    let pull = Pull::open(&author());
    pull.team.room.answer("review", review(7));
    pull.github.review(7, &lead(), "APPROVED");
    pull.review();
    pull.witness();
    pull.team.closed("approved before a caveat");
    pull.github.review(7, &lead(), "APPROVED");
    pull.witness();
    pull.team.gate(0);

    pull.team.room.answer("review", review(9));
    pull.team.room.write("later.txt", "Pushed after the approval");
    let head = pull.team.room.commit("More");
    pull.github.propose(7, &author(), &head, ("main", &pull.team.room.git("rev-parse main")));
    pull.team.review_as("ci", "HEAD^", "pull/7");
    pull.witness();
    assert_eq!(pull.team.gate(1), "reviewed, uncovered");
    pull.github.review(7, &lead(), "APPROVED");
    let whole = pull.review();
    assert!(!pull.witness().stdout.contains(&whole));
}

#[test]
fn a_comment_decides_only_as_its_author_wrote_it() {
    let pull = Pull::open(&author());
    pull.team.room.answer("review", finds([reproduced()]));
    let case = pull.review();
    let dismissal = format!("/tribunal dismiss {case}/F1 It is meant");
    for by in [user(9, "stranger"), user(3, "agent[bot]"), lead(), lead()] {
        pull.github.comment(7, &by, &dismissal);
    }
    pull.github.edit("issues/7/comments", |comments| {
        comments[2]["updated_at"] = "2099-01-01T00:00:00Z".into();
        comments[3]["performed_via_github_app"] = json!({ "id": 5 });
    });
    pull.github.comment(
        7,
        &lead(),
        &format!("/tribunal dismiss {case}/F9 Whatever comes\n/tribunal ship it"),
    );
    pull.witness()
        .says("it was edited")
        .says("an app wrote it")
        .says("no finding F9")
        .says("write `/tribunal");
    assert_eq!(pull.team.room.recorded("decided").len(), 0);

    pull.github.comment(7, &lead(), &format!("{dismissal}\r\n/tribunal accept {case} Read it"));
    pull.witness().says("dismiss F1 in case");
    pull.witness();
    assert_eq!((pull.team.gate(0), pull.team.room.recorded("decided").len()), ("reviewed".into(), 1));
    pull.team.room.run("replay").exits(0);
}

#[test]
fn whoever_asked_a_bot_is_an_author() {
    let pull = Pull::open(&user(50, "Copilot"));
    pull.review();
    pull.github.edit("pulls/7", |request| request["assignees"] = json!([user(50, "Copilot"), lead()]));
    pull.github.review(7, &lead(), "APPROVED");
    pull.witness();
    pull.team.closed("wrote the change: the lead");

    for (bot, code) in [("agent[bot]", 1), ("dependabot[bot]", 0)] {
        let pull = Pull::open(&user(51, bot));
        pull.review();
        pull.github.review(7, &lead(), "APPROVED");
        pull.witness();
        pull.team.gate(code);
    }
}

#[test]
fn only_a_key_that_may_witness_is_believed_and_rate_limits_are_waited_out() {
    let mut pull = Pull::open(&author());
    pull.review();
    pull.github.review(7, &lead(), "APPROVED");
    pull.team.run("first", "witness 7").exits(2).says("may not witness");
    assert_eq!(pull.github.requests(), 0);

    pull.github.refuse_next(403, "x-ratelimit-remaining: 0\r\nx-ratelimit-reset: 99999999999\r\n");
    pull.team.run("ci", "witness 7").exits(1).says("API rate limit exceeded");
    pull.github.refuse_next(429, "retry-after: 1\r\n");
    pull.github.refuse_next(403, "x-ratelimit-remaining: 0\r\nx-ratelimit-reset: 1\r\n");
    pull.witness().says("trying again in 1 s");
    pull.team.gate(0);

    pull.team.room.git("switch -qc demoted v1");
    pull.team.list("ci", "\"run\"");
    pull.team.room.commit("Demote");
    pull.team.room.run("gate v1..pull/7 --policy demoted").exits(1).says("ci, who may not witness");
    pull.team.room.set("GH_TOKEN", "wrong");
    pull.team.run("ci", "witness 7").exits(1).says("Bad credentials");
}
