//! The workflows that are one job, the GitLab job and the hook.

use super::*;

fn pull_request(number: u32, head: &str, title: &str) -> Value {
    let request = json!({ "number": number, "title": title, "head": { "sha": head } });
    json!({ "github": { "base_ref": "main", "event": { "pull_request": request } } })
}

#[test]
fn a_pull_request_goes_from_review_to_release() {
    // No runner gets a hidden check from the remote, so each must find it in the settings again.
    let forge = Forge::new(|_| "checks = [{ id = \"tests\", run = \"sh test.sh\", hidden = true }]".into());
    let room = &forge.room;
    room.answer("adversary.review.1", finds([reproduced()]));
    let planted = room.dir.join("planted");
    let title = format!("--yes $(touch {0}) `touch {0}` \"; touch {0}; '", planted.display());

    forge.run("review.yml", pull_request(7, &forge.propose(7, FLAWED), &title)).exits(1);
    let first = forge.case();
    assert_eq!((&first["verdict"], &first["task"]), (&json!("ITERATE"), &json!(title)));
    assert!(forge.github.summaries(7)[0].contains("double triples") && !planted.exists());

    let fixed = forge.propose(7, SOUND);
    forge.run("review.yml", pull_request(7, &fixed, &title)).exits(0);
    let second = forge.case();
    assert_eq!((&second["case"], states(&second)), (&first["case"], "fixed".into()));
    assert_eq!(
        (forge.github.summaries(7).len(), &forge.github.threads(7)[0]["isResolved"]),
        (1, &json!(true))
    );

    room.write("notes.txt", "The trunk has moved.\n");
    let before = room.commit("Add notes");
    room.answer("adversary.review.1", review(9));
    room.run("review --base HEAD^ --head HEAD").exits(0);
    room.git("push -q origin main");
    room.run("push").exits(0);
    room.git("tag v2");
    room.git(&format!("merge -q --squash {fixed}"));
    room.commit("Add double (#7)");
    room.git("tag v3");
    room.git("push -q origin main v2 v3 :refs/pull/7/head");
    let gates = ["gate.yml", "other/gitlab-ci.yml"];
    for gate in gates {
        forge.run(gate, json!({ "secrets": {} })).exits(1).says("The gate is closed");
    }
    forge
        .run("carry.yml", json!({ "github": { "event": { "before": before } } }))
        .exits(0)
        .says("Carried case");
    for gate in gates {
        forge.run(gate, json!({ "secrets": {} })).exits(0).says("The gate is open: 3 commits");
    }
}

#[test]
fn a_fork_is_reviewed_only_at_the_commit_that_a_maintainer_names() {
    let forge = Forge::new(|_| String::new());
    let read = forge.propose(9, SOUND);
    let without_secrets = pull_request(9, &read, "Add double").with("secrets", json!({}));
    forge.run("review.yml", without_secrets).exits(1).says("`key` is empty");
    forge.run("review-fork.yml", dispatch("9:x", &read)).exits(1).says("must be a number");
    forge.run("review-fork.yml", dispatch("9", "main")).exits(1).says("must be a full commit id");

    forge.room.git(&format!("switch -q --detach {read}"));
    forge.room.write("later.txt", "Pushed after the maintainer looked.\n");
    forge.room.commit("Add more");
    forge.room.git("push -q origin HEAD:refs/pull/9/head");
    forge.run("review-fork.yml", dispatch("9", &read)).exits(0);
    assert_eq!(forge.case()["tree"], forge.room.git(&format!("rev-parse {read}^{{tree}}")));
}

#[test]
fn caveats_fail_the_job_until_a_person_accepts_them_and_pull_requests_stay_apart() {
    let forge = Forge::new(|_| String::new());
    forge.room.answer("review", review(7));
    let event = pull_request(1, &forge.propose(1, SOUND), "Add double");
    forge.run("review.yml", event.clone()).exits(1).says("SHIP_WITH_CAVEATS");
    let first = forge.case()["case"].clone();
    forge.run("review.yml", pull_request(2, &forge.propose(2, FLAWED), "Add double")).exits(1);
    assert_ne!(forge.case()["case"], first);

    forge.room.run(&format!("decide {} --accept --reason Read", first.as_str().unwrap())).exits(0);
    forge.room.run("push").exits(0).says("Sent 1 record");
    forge.run("review.yml", event).exits(0);
    assert!(forge.github.summaries(1)[0].contains("CAVEATS_ACCEPTED"));
}

#[test]
fn the_action_builds_from_its_own_checkout_once() {
    let forge = Forge::new(|_| String::new());
    std::fs::remove_file(forge.room.dir.join("tools/tribunal")).unwrap();
    let cargo =
        format!("#!/bin/sh\necho \"cargo $* in $PWD\"\nmkdir -p \"$6/bin\"\nln -s {PROGRAM} \"$6/bin\"\n");
    forge.room.put("tools/cargo", cargo);
    forge.room.commit("Change nothing");
    forge.room.git("push -q origin main");
    let built = forge.run("gate.yml", json!({})).exits(0).says("cargo install --locked --path .");
    built.says(&format!("in {PROJECT}"));
    assert!(!forge.run("gate.yml", json!({})).exits(0).stderr.contains("cargo install"));
}

#[test]
fn the_hook_refuses_an_unreviewed_commit_and_sends_cases_along() {
    let forge = Forge::new(|_| String::new());
    let room = &forge.room;
    let hook = std::fs::read(format!("{PROJECT}/docs/workflows/other/pre-push.sh")).unwrap();
    room.put("repo/.git/hooks/pre-push", hook);
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    let push = |what: &str| Ran::from(room.command("git").args(["push", "origin", what]).output().unwrap());
    push("main:topic").exits(0);
    push("main").exits(1).says("no case has judged this commit");
    room.run("review --base HEAD~1 --head HEAD").exits(0);
    push("main").exits(0);
    Room::clone_of(&forge.origin).run("gate --remote").exits(0);
}
