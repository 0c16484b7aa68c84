//! Cases and histories to export. The tests against outside readers use them too.

use serde_json::json;

use crate::room::*;

pub const TEXT_FORMATS: [&str; 8] = ["html", "markdown", "json", "csv", "sarif", "junit", "in-toto", "oscal"];

pub const HOSTILE: &str = "=1+2 <script>alert(1)</script> <img src=//example.test/x> **bold** [link](http://example.test) \
    @everyone #12 www.example.test | ``` ]]> {0} \u{1b}[31m \u{9b}0m \u{202e} \u{0} \u{ffff} 日本語 שלום";
pub const HOSTILE_PATH: &str = "a b/<i>%#日本.txt";

#[track_caller]
pub fn export(room: &Room, what: &str, format: &str) -> String {
    room.run(&format!("export {what} --format {format}")).exits(0).stdout
}

pub fn flawed() -> Room {
    let room = Room::new();
    room.write("calc.sh", FLAWED);
    room
}

/// A room whose latest case has this standing.
pub fn with_standing(standing: &str) -> Room {
    let room = flawed();
    let code = match standing {
        "SHIP" => 0,
        "SHIP_WITH_CAVEATS" | "CAVEATS_ACCEPTED" => {
            room.answer("review", review(7));
            3
        }
        "ITERATE" | "OVERRIDDEN" | "ABANDONED" => {
            room.answer("adversary.review", finds([reproduced()]));
            4
        }
        "BLOCK" => {
            room.answer(
                "review",
                review(2).with("findings", json!([reproduced().with("remedy", json!("unsafe"))])),
            );
            5
        }
        "ESCALATE" => {
            room.script("adversary.review", "exit 1");
            6
        }
        "UNDER_WAY" => {
            room.case(
                &room
                    .seats("quality adversary:adversary")
                    .replace("}]", "}, { name = \"person\", agent = \"manual\" }]"),
            );
            7
        }
        other => panic!("no such standing as {other}"),
    };
    room.review(code);
    let decisions =
        [("CAVEATS_ACCEPTED", "--accept"), ("OVERRIDDEN", "--override"), ("ABANDONED", "--abandon")];
    for (_, flag) in decisions.iter().filter(|(after, _)| *after == standing) {
        room.run(&format!("decide {} {flag} --reason Because", room.latest()));
    }
    room
}

pub const STANDINGS: [&str; 9] = [
    "SHIP",
    "SHIP_WITH_CAVEATS",
    "CAVEATS_ACCEPTED",
    "ITERATE",
    "BLOCK",
    "ESCALATE",
    "OVERRIDDEN",
    "ABANDONED",
    "UNDER_WAY",
];

/// An ITERATE, committed, with hostile text wherever a model or a person can put some.
pub fn hostile() -> Room {
    let room = flawed();
    let typed = HOSTILE.replace('\0', "");
    let lines = format!("{HOSTILE}\n\n</details>\n# Heading\n````\n- item");
    room.write(HOSTILE_PATH, format!("{typed}\nquoted line here\n"));
    room.case(&format!("task = {0}\ncriteria = [{{ text = {0} }}]", json!(typed)));
    let evidence = json!([{ "path": HOSTILE_PATH, "line": 2, "quote": "quoted line here" }]);
    let mut defect = reproduced().with("evidence", evidence);
    defect["repro"]["script"] =
        json!(format!("cat '{HOSTILE_PATH}' || exit 2\necho '````'\necho wrong double; exit 1"));
    let refuted = finding("minor").with("evidence", json!([{ "path": HOSTILE, "quote": lines }]));
    let findings = [defect, finding("minor"), refuted].map(|one| {
        one.with("title", json!(HOSTILE)).with("scenario", json!(lines)).with("fix", json!(lines))
    });
    let mut answer = finds(findings).with("summary", json!(HOSTILE));
    answer["scores"][0]["rationale"] = json!(HOSTILE);
    room.answer("adversary.review", answer);
    room.review(4);
    let decided =
        room.command(PROGRAM).args(["decide", &room.latest(), "--defer", "F2", "--reason", &typed]).output();
    Ran::from(decided.unwrap()).exits(4);
    room.commit(&typed.replace('\u{ffff}', ""));
    room
}

/// `main..work` is a SHIP, accepted caveats, an override with no case, an ITERATE, and a commit that nobody looked at.
pub fn history() -> Room {
    let mut room = Room::new();
    let change = |room: &mut Room, day: u32, subject: &str| {
        room.env = vec![("GIT_COMMITTER_DATE".into(), format!("2027-03-{day:02}T12:00:00Z"))];
        room.write(&format!("notes/{day}.txt"), subject);
        room.commit(subject)
    };
    let review_last =
        |room: &Room, code| room.run("review --case ../case.toml --base HEAD^ --head HEAD").exits(code);
    room.write("calc.sh", FLAWED);
    change(&mut room, 1, "Shipped");
    review_last(&room, 0);

    change(&mut room, 2, "Accepted");
    room.answer("review", review(7));
    review_last(&room, 3);
    room.decide("--accept", 0);

    let commit = change(&mut room, 3, "Overridden");
    room.run(&format!("decide --commit {commit} --override --reason Outage")).exits(0);

    change(&mut room, 4, "Sent back");
    room.answer("adversary.review", finds([reproduced()]));
    review_last(&room, 4);

    change(&mut room, 5, "Never reviewed");
    room
}
