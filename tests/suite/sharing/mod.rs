//! Cases travel: in bundles, and over a git remote.

mod bundles;
mod remote;

use std::path::PathBuf;

use crate::room::*;

/// A room whose `tribunal.toml` trusts its own key, and whose `main` is on the bare remote `origin`.
pub fn team(others: &[&Room]) -> (Room, PathBuf) {
    let room = Room::new();
    room.git("switch -q main");
    let signer = |(number, room): (usize, &&Room)| {
        format!("{{ name = \"signer {number}\", key = \"{}\", may = [\"run\", \"approve\"] }}", room.key())
    };
    let signers: Vec<String> = [&room].iter().chain(others).enumerate().map(signer).collect();
    room.write("tribunal.toml", room.settings(&format!("signers = [{}]\n", signers.join(", "))));
    room.commit("Adopt tribunal");
    let origin = room.dir.join("origin.git");
    room.git("init -q --bare ../origin.git");
    join(&room, &origin);
    room.git("push -q origin main");
    room.git("switch -qC work");
    (room, origin)
}

pub fn join(room: &Room, origin: &std::path::Path) {
    room.git("init -q");
    room.git(&format!("remote add origin file://{}", origin.display()));
}

/// Commits and pushes `calc.sh` with `remark` at its end, has it pass, and gives the case.
fn ship(room: &Room, remark: &str) -> String {
    room.write("calc.sh", format!("{SOUND}# {remark}\n"));
    room.commit(remark);
    room.git("push -q origin HEAD");
    room.run("--json review --base HEAD~1 --head HEAD").exits(0).json()["case"].as_str().unwrap().into()
}

fn records(room: &Room) -> usize {
    room.events().iter().filter(|event| event["case"].is_null()).count()
}

/// Whether any event or blob has `words`.
pub fn mentions(room: &Room, words: &str) -> bool {
    let sql = "SELECT 1 FROM (SELECT bytes FROM blobs UNION ALL SELECT body FROM events) \
               WHERE instr(CAST(bytes AS TEXT), ?)";
    room.db().prepare(sql).unwrap().exists([words]).unwrap()
}
