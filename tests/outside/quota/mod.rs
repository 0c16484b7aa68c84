//! A small Python rate limiter in three versions, with the unedited answers of three models that reviewed it
//! apart. Code and reviews are model-written.

use std::path::Path;

use serde_json::{Value, json};

use crate::room::*;

const SPECIMEN: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/quota");

fn in_state(outcome: &Value, state: &str) -> Vec<usize> {
    (1..)
        .zip(states(outcome).split(' '))
        .filter(|(_, found)| *found == state)
        .map(|(number, _)| number)
        .collect()
}

#[test]
fn three_rounds_of_real_reviews_give_the_verdicts_that_the_rules_call_for() {
    let room = Room::empty();
    std::os::unix::fs::symlink("/usr/bin/python3", room.dir.join("tools/python3")).unwrap();
    let spec = std::fs::read_to_string(Path::new(SPECIMEN).join("round1/work/SPEC.md")).unwrap();
    room.git("init -q");
    room.write("SPEC.md", &spec);
    room.commit("Specify");
    let criteria: Vec<String> = spec
        .lines()
        .filter_map(|line| line.strip_prefix("- AC"))
        .map(|text| format!("{{ text = {} }}", json!(text[2..])))
        .collect();
    room.case(&format!(
        "criteria = [{}]\nchecks = [{{ run = \"python3 -m unittest\" }}]",
        criteria.join(", ")
    ));
    let round = |number: u32, code: i32| {
        let folder = Path::new(SPECIMEN).join(format!("round{number}"));
        assert!(room.command("cp").arg("-R").arg(folder.join("work/.")).arg(".").status().unwrap().success());
        for answer in std::fs::read_dir(folder).unwrap().flatten().filter(|entry| entry.path().is_file()) {
            let when = answer.file_name().to_string_lossy().replace("json", &number.to_string());
            room.answer(&when, serde_json::from_slice(&std::fs::read(answer.path()).unwrap()).unwrap());
        }
        room.review(code)
    };

    let first = round(1, 4);
    let distinct = first["findings"]
        .as_array()
        .unwrap()
        .iter()
        .filter(|f| f["state"] == "confirmed" && f["shown_with"].is_null());
    assert_eq!(
        distinct.map(|finding| finding["repro"]["reproduced"] == true).collect::<Vec<_>>(),
        [true, true, true, true, true, false]
    );
    assert_eq!((in_state(&first, "confirmed").len(), first["findings"].as_array().unwrap().len()), (18, 21));
    assert_eq!((&first["overall_exact"], room.recorded("dispatched").len()), (&json!("37/90"), 3));
    assert_eq!(first["findings"][4]["evidence"][0]["line"], 24, "the nearer of two occurrences");

    looks_like(&room.run("review --case ../case.toml").stdout, "real-first-round.txt");
    room.run("export --format html --out ../first.html").exits(0);

    let second = round(2, 4);
    assert_eq!(
        (in_state(&second, "confirmed"), in_state(&second, "fixed").len()),
        (vec![6, 13, 20, 24, 27], 15)
    );
    assert_eq!(
        (&second["findings"][23]["matches"], &second["overall_exact"]),
        (&json!(["F27"]), &json!("71/90"))
    );
    let correctness = &second["scores"][0]["votes"][0];
    assert_eq!(
        (&correctness["score"], &correctness["dissent"], room.recorded("dispatched").len()),
        (&json!(9), &json!(true), 6)
    );

    let third = round(3, 0);
    assert!(
        in_state(&third, "confirmed").is_empty()
            && [6, 24].iter().all(|id| in_state(&third, "fixed").contains(id))
    );
    assert_eq!(
        (&third["overall_exact"], in_state(&third, "caveat").iter().filter(|&&id| id > 29).count()),
        (&json!("13/15"), 5)
    );
    room.run("replay").exits(0);
    looks_like(&room.run("review --case ../case.toml").stdout, "real-third-round.txt");

    room.run("export --format html --uncommitted --out ../third.html").exits(0);
    let seen = crate::exports::browse(&["first.html", "third.html"].map(|page| room.dir.join(page)));
    assert_eq!((&seen[0]["faults"], &seen[1]["faults"]), (&json!([]), &json!([])));
    assert!(
        seen[0]["firstProblem"].as_f64().unwrap() < 600.0,
        "the first defect is off a phone's first screen"
    );
}
