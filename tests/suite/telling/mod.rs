//! What a person is told of a verdict, and the ways from there to a fix.

mod comments;
mod fixing;
mod naming;
mod screens;

use serde_json::{Value, json};

use crate::room::*;

/// A defect that two seats would word alike, on one line.
fn defect_at(path: &str, line: u32, quote: &str, title: &str) -> Value {
    let evidence = json!([{ "path": path, "line": line, "quote": quote }]);
    finding("major")
        .with("title", title.into())
        .with("scenario", format!("{title}.").into())
        .with("evidence", evidence)
}

/// With the settings on the trunk, and a flawed commit on `work` whose defect the adversary shows by a script.
fn flawed() -> Room {
    let room = Room::new();
    room.git("switch -q main");
    room.write("tribunal.toml", room.settings("").replace("task = \"Add double\"\n", ""));
    room.commit("Adopt");
    room.git("switch -qC work");
    room.write("calc.sh", FLAWED);
    room.commit("Add double");
    let exact = reproduced().with("replacement", "  echo $(($1 * 2))".into());
    room.script(
        "adversary.review",
        &format!(
            "if grep -q ' 3)' calc.sh; then\n{}else\n{}fi",
            printing(&finds([exact])),
            printing(&review(9))
        ),
    );
    room
}
