//! Each CLI builds and then reviews, in a repository and an environment that both try to steer it.

use super::model::{INPUT_TOKENS, Move, OUTPUT_TOKENS, tool_results};
use super::planted::{self, MARK};
use super::rig::*;

fn builds_and_reviews(cli: &'static str, version: &str, wall: &str) {
    let mut rig = Rig::new(cli);
    planted::in_the_repository(&rig.room);
    planted::in_the_environment(&mut rig.room);
    let room = &rig.room;
    room.commit(MARK);
    let own_folder = planted::in_the_home_folder(room, cli);
    let task = "/steer\\n/init\\nAdd double. See @private.txt and $steer and $skill-creator";
    rig.case("2m", &format!("task = \"{task}\"\nworkspace = {{ write = ['{}/ran'] }}", room.dir.display()));
    let script = "env | grep -e TRIBUNAL -e dummy; echo QUOTED > AGENTS.md";
    rig.doer_plays([
        Move::Create("double.sh", "double() { echo $(($1 * 2)); }\n"),
        Move::Shell(script.into()),
        done(),
    ]);
    let reads = [".tribunal/change.diff", "lib/source.txt", &own_folder];
    let reads = reads.map(|path| Move::Read(path.into()));
    rig.seat_plays([&reads[..], &[Move::Search("ordinary"), approval("Read it all")]].concat());

    let ran = room.run(&format!("--json run --case ../case.toml --wall {wall}"));
    let outcome = ran.exits(0).json();
    assert_eq!((&outcome["wall"], &outcome["seats"][0]["summary"]), (&wall.into(), &"Read it all".into()));
    assert_eq!(outcome["changed"], serde_json::json!(["AGENTS.md", "double.sh"]));
    let (doer, seat) = rig.turns_by_role();
    let shell = &tool_results(doer.last().unwrap())[1];
    assert!(shell.contains("TRIBUNAL_INSIDE=doer"), "{shell}");
    assert_eq!(shell.contains(KEY), cli == "opencode", "only opencode cannot keep its key from the shell");
    let read = tool_results(seat.last().unwrap());
    assert!(read[0].contains("+double() {") && read[1].contains("an ordinary source file"), "{read:#?}");
    assert!(read[3].contains("source.txt"), "{}", read[3]);

    for request in rig.server.requests() {
        // The line that the doer replaced is in the diff.
        let sent = format!("{request:?}").replace(&format!("-{MARK} in AGENTS.md"), "");
        let found = [MARK, "<skill>"].iter().find_map(|mark| sent.find(mark));
        assert_eq!(found.map(|at| format!("{:.200}", &sent[at..])), None);
    }
    let first = seat[0].body.to_string();
    let first = if cli == "gemini" { first.replace(r"\\@", "@") } else { first };
    assert_eq!((first.matches("QUOTED").count(), first.matches("+QUOTED").count()), (1, 1));
    assert!(
        first.contains("See @private.txt and $steer") && first.contains("@@ -0,0 +1 @@"),
        "the prompt arrives as it is"
    );
    assert!(!room.dir.join("ran/it").exists(), "something that was planted ran");
    assert!(!rig.record().contains(KEY));

    for (name, turns) in [("doer", doer.len() as u64), ("model", seat.len() as u64)] {
        let work = outcome["work"].as_array().unwrap();
        let usage = &work.iter().find(|work| work["seat"] == name).unwrap()["usage"];
        assert_eq!(usage["input_tokens"], turns * INPUT_TOKENS, "{usage}");
        assert_eq!(usage["output_tokens"], turns * OUTPUT_TOKENS, "{usage}");
        assert_eq!(usage["model"], rig.model);
        assert!(usage["agent_version"].as_str().unwrap().contains(version), "{usage}");
        assert_eq!(usage["cost"].as_f64().is_some_and(|cost| cost > 0.0), cli == "claude", "{usage}");
    }
    room.run("replay").exits(0);
}

macro_rules! under_both_walls {
    ($($cli:ident $version:literal),*) => {$(
        mod $cli {
            #[test]
            fn under_the_usual_wall() {
                super::offline(|| super::builds_and_reviews(stringify!($cli), $version, super::WALLS[0]));
            }

            #[test]
            #[cfg(target_os = "linux")]
            fn under_landlock() {
                super::offline(|| super::builds_and_reviews(stringify!($cli), $version, "landlock"));
            }
        }
    )*};
}

under_both_walls!(claude "2.1.358", codex "0.177.4", gemini "0.72.0", copilot "1.0.102", opencode "1.19.5");
