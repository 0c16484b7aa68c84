//! `[[areas]]`.

use super::{adopt, calls, last_prompt};
use crate::room::*;

const AREAS: &str = "[[areas]]\npaths = ['*.md']\neffort = 'quick'\n\
    [[areas]]\npaths = ['billing']\neffort = 'full'\nchecks = [{ id = 'audit', run = '! grep -r free billing' }]\nstandards = ['billing/RULES.md']\n\
    [[areas]]\npaths = ['made']\ngenerated = true\n";

fn with_areas() -> Room {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.write("billing/RULES.md", "Round half to even.\n");
    adopt(&room, AREAS);
    room
}

#[test]
fn a_change_gets_the_strictest_of_what_it_touches() {
    for (paths, flag, voices) in [
        ("README.md", "", 1),
        ("README.md made/client.sh", "", 1),
        ("README.md other.sh", "", 3),
        ("README.md other.sh", "--effort quick", 1),
        ("billing/notes.md", "--effort quick", 3),
    ] {
        let room = with_areas();
        paths.split(' ').for_each(|path| room.write(path, "echo 'A new line'\n"));
        room.commit("Change");
        let outcome = room.run(&format!("--json review --case ../case.toml {flag}")).exits(0).json();
        assert_eq!(calls(&room).split(' ').count(), voices, "{paths}");
        let is_billing = paths.contains("billing");
        assert_eq!(
            (outcome["checks"][1]["id"] == "audit", last_prompt(&room).contains("Round half")),
            (is_billing, is_billing)
        );
        assert!(!last_prompt(&room).contains("+++ b/made"));
        room.run("gate").exits(0);
    }
}

#[test]
fn a_fix_that_reaches_into_an_area_is_not_judged_under_the_old_terms() {
    let room = with_areas();
    room.write("README.md", "Prices\n");
    room.answer("review", review(3));
    room.review(4);
    room.answer("review", review(9));
    room.write("billing/price.sh", "echo free\n");
    room.run("resume").exits(2).says("an area that asks for more");
    assert_eq!(room.review(4)["checks"][1]["passed"], false);
}

#[test]
fn the_gate_holds_a_case_to_areas_that_it_did_not_know() {
    let room = Room::new();
    adopt(&room, "");
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    room.run("review --case ../case.toml --effort quick").exits(0);
    for (area, words) in [
        ("effort = 'full'", "was `quick`"),
        ("checks = [{ id = 'audit', run = 'true' }]", "audit"),
        ("rubric = 'security'", "security"),
        ("standards = ['test.sh']", "test.sh"),
        ("approvals = 1", "0 of the 1 approval"),
    ] {
        for (paths, code) in [("calc.sh", 1), ("elsewhere", 0)] {
            room.git("switch -q --detach main");
            room.write("tribunal.toml", format!("[[areas]]\npaths = ['{paths}']\n{area}\n"));
            let policy = room.commit("Tighten");
            room.run(&format!("gate main..work --policy {policy}")).exits(code).says(if code == 1 {
                words
            } else {
                "open"
            });
        }
    }
}

#[test]
fn only_an_areas_own_approvers_count_for_it() {
    let (room, mut people) = (Room::new(), String::new());
    for (seed, name) in [(1, "owner"), (2, "other")] {
        let key = tribunal::events::SecretKey::from_seed([seed; 32]);
        room.put(name, key.to_openssh().unwrap());
        people += &format!(
            "[[signers]]\nname = '{name}'\nkey = '{}'\nemails = ['{name}@example.test']\nmay = ['approve']\n",
            key.public()
        );
    }
    let runner = format!("[[signers]]\nname = 'runner'\nkey = '{}'\nmay = ['run']\n", room.key());
    adopt(&room, &format!("{people}{runner}[[areas]]\npaths = ['calc.sh']\napprovers = ['owner']\n"));
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    room.review(0);
    let case = room.latest();
    for (name, code) in [("other", 1), ("owner", 0)] {
        room.git(&format!("config user.email {name}@example.test"));
        room.git(&format!("config user.name {name}"));
        room.run(&format!("decide {case} --accept --reason Read --key ../{name}")).exits(0);
        room.run("gate").exits(code).says(if code == 1 { "from owner" } else { "open" });
    }
}

#[test]
fn two_rubrics_are_both_scored() {
    let room = Room::new();
    let rubric = |guide: &str, target: f32| {
        format!("{{ target = {target}, dimensions = [{{ name = 'care', guide = '{guide}' }}] }}")
    };
    adopt(
        &room,
        &format!(
            "rubric = {}\n[[areas]]\npaths = ['calc.sh']\nrubric = {}\n",
            rubric("Neat", 0.7),
            rubric("Safe", 0.9)
        ),
    );
    room.write("calc.sh", SOUND);
    room.commit("Add double");
    let scores = ["care", "care-2"]
        .map(|name| serde_json::json!({ "dimension": name, "score": 9, "evidence": real() }));
    room.answer("review", review(9).with("scores", serde_json::json!(scores)));
    room.review(0);
    assert_eq!(room.recorded("frozen")[0]["terms"]["rubric"]["target"].to_string(), "0.9");
    room.run("gate").exits(0);
}

#[test]
fn a_change_is_held_to_the_area_that_the_trunk_moves_its_file_to() {
    let old: String = (0..40).map(|line| format!("echo 'Line {line}'\n")).collect();
    for (from, to, why) in
        [("price.sh", "billing/price.sh", "audit"), ("made/price.sh", "price.sh", "generated")]
    {
        let room = Room::new();
        room.write(from, &old);
        room.write("billing/RULES.md", "Round half to even.\n");
        adopt(&room, &room.settings(AREAS));
        room.write(from, format!("{old}echo 'Never shown'\n"));
        room.write(
            "calc.sh",
            SOUND.to_owned() + &"# A long note, so that a later look would save reading\n".repeat(60),
        );
        room.commit("Change");
        room.run("review").exits(0);
        room.git("switch -q main");
        room.git(&format!("mv {from} {to}"));
        room.commit("Move");
        room.git("rebase -q main work");
        room.run("carry").exits(1).says(why);
        room.run("gate").exits(1);

        room.write("more.sh", "echo 'One more'\n");
        room.run("review").exits(0);
        assert!(last_prompt(&room).contains("Never shown"));
    }
}
