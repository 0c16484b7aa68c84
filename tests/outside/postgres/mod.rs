//! `push`, `pull` and `gate --remote` against a real PostgreSQL.

mod connecting;
mod load;
mod server;
mod sharing;

use crate::room::*;
use server::{PASSWORD, Server};

/// A room that trusts its own key, with `cases` commits that have passed.
fn author(cases: usize) -> Room {
    let room = Room::new();
    let signers = format!("signers = [{{ name = \"author\", key = \"{}\", may = [\"run\"] }}]", room.key());
    room.write("tribunal.toml", room.settings(&signers));
    room.commit("Adopt tribunal");
    (0..cases).for_each(|_| ship(&room));
    room
}

fn ship(room: &Room) {
    room.write("calc.sh", format!("{SOUND}# after {}\n", room.git("rev-parse HEAD")));
    room.commit("Change double");
    room.run("review --base HEAD~1 --head HEAD").exits(0);
}

/// Runs tribunal, and sees that it keeps the password to itself.
#[track_caller]
fn run(room: &Room, command: &str, address: &str) -> Ran {
    let ran = room.run(&format!("{command} '{address}'"));
    assert!(!format!("{ran:?}").contains(PASSWORD), "{ran:?}");
    ran
}
