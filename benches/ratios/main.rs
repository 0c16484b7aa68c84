//! Every speed ratio, from one run. `benches/run` installs the peers and starts this.

#[path = "../synth/fill.rs"]
mod fill;
#[path = "../../tests/room/mod.rs"]
mod room;

mod gates;
mod measure;
mod replays;
mod rounds;
mod scripts;

use measure::{Peers, Site};

fn main() {
    let events =
        std::env::var("EVENTS").map_or(1_000_000, |events| events.parse().expect("EVENTS is a number"));
    let peers = Peers::find();
    println!("| Work | tribunal | Against | Ratio | Target |\n|---|---|---|---|---|");
    let only = std::env::var("ONLY").unwrap_or_default();
    let is_wanted = |part: &str| only.is_empty() || only == part;
    if is_wanted("rounds") {
        rounds::small(&peers);
        rounds::large();
        rounds::later_looks();
    }
    if is_wanted("scripts") {
        scripts::with_dependencies();
    }
    if is_wanted("starts") {
        scripts::starting();
    }
    if is_wanted("gates") {
        gates::many_commits();
        gates::carrying();
    }
    if is_wanted("ledger") {
        let (new, big) = (Site::new(100, 1), Site::new(events, 1));
        gates::one_change(&new, &big, &peers);
        replays::reading(&Site::new(2000, 1), &big);
        replays::full(&Site::new(events / 10, 1), &big, &peers);
    }
}
