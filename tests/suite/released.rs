//! A ledger of each released format opens whole, with the same verdicts. These files are never made again.

use crate::room::*;

#[test]
fn format_1_replays_with_the_same_verdicts() {
    let (room, folder) = (Room::empty(), concat!(env!("CARGO_MANIFEST_DIR"), "/ledger/v1"));
    std::fs::create_dir_all(room.ledger().parent().unwrap()).unwrap();
    room.git("init -q");
    std::fs::copy(format!("{folder}/ledger.db"), room.ledger()).unwrap();
    let summary = room
        .run(&format!("--json replay --trust {folder}/keys.txt --checkpoint {folder}/checkpoint.txt"))
        .exits(0)
        .json();
    assert_eq!(summary["checked"]["withheld_blobs"], 0);
    for kind in
        "frozen offered checked dispatched answered interrupted examined adjudicated decided carried excepted"
            .split(' ')
    {
        assert!(!room.recorded(kind).is_empty(), "{kind}");
    }

    let mut protocols = std::collections::BTreeSet::new();
    for line in std::fs::read_to_string(format!("{folder}/verdicts.txt")).unwrap().lines() {
        let outcome = room.run(&format!("--json show {}", line.split(' ').next().unwrap())).exits(0).json();
        let words = ["case", "protocol", "verdict", "pass", "overall_exact"]
            .map(|key| outcome[key].as_str().unwrap_or("-"));
        assert_eq!(format!("{} {}", words.join(" "), states(&outcome)).trim(), line);
        protocols.insert(words[1].to_owned());
    }
    assert_eq!(protocols.len(), 5);
}
