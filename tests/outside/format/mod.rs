//! The released ledger, read by other people's code: Python's for the events, and Go's for the tree and notes.

use std::path::Path;

use crate::room::*;
use crate::tool;

const HERE: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/tests/outside/format");
const RELEASED: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/ledger/v1/ledger.db");

#[test]
fn the_specification_is_enough_to_check_signatures_links_and_blobs() {
    let room = Room::empty();
    std::fs::copy(RELEASED, room.repo.join("ledger.db")).unwrap();
    let verify = || {
        Ran::from(
            room.command(tool("format/bin/python"))
                .arg(Path::new(HERE).join("verify.py"))
                .arg("ledger.db")
                .output()
                .unwrap(),
        )
    };
    let events = room.run("--json --ledger ledger.db checkpoint").exits(0).json()["size"].take();
    verify().exits(0).says(&format!("{events} events hold"));
    let db = rusqlite::Connection::open(room.repo.join("ledger.db")).unwrap();
    db.execute_batch("DROP TRIGGER events_no_update; UPDATE events SET body = CAST(replace(body, 'ITERATE', 'SHIP') AS BLOB)").unwrap();
    drop(db);
    verify().exits(1).says("VerificationError");
}

#[test]
fn and_those_of_format_2_in_a_ledger_that_was_migrated() {
    let room = Room::released_team();
    room.put("repo/.git/tribunal/ledger.db", released("team/ledger.db.zst"));
    room.git("switch -q flawed");
    room.write("calc.sh", SOUND);
    room.run("resume 82f4").exits(0);
    let mut verify = room.command(tool("format/bin/python"));
    let ran = Ran::from(verify.arg(Path::new(HERE).join("verify.py")).arg(room.ledger()).output().unwrap());
    ran.exits(0).says(&format!("{} events hold", room.events().len()));
}

#[test]
fn gos_transparency_log_code_accepts_the_root_the_proofs_and_the_note() {
    let room = Room::empty();
    std::fs::copy(RELEASED, room.repo.join("ledger.db")).unwrap();
    let print = |flags: &str| room.run(&format!("--ledger ledger.db checkpoint {flags}")).exits(0).stdout;
    let db = rusqlite::Connection::open(room.repo.join("ledger.db")).unwrap();
    let mut query = db.prepare("SELECT body FROM events ORDER BY seq").unwrap();
    let bodies: Vec<Vec<u8>> = query.query_map([], |row| row.get(0)).unwrap().flatten().collect();
    room.write("entries", bodies.join(&b'\n'));
    room.write("note", print(""));
    room.write("key", print("--verifier-key"));
    let sizes: Vec<usize> = (1..=17).chain([63, 64, 65, 100, bodies.len() - 1, bodies.len()]).collect();
    for size in &sizes {
        room.write(&format!("inclusion-{size}"), print(&format!("--prove {size}")));
        room.write(&format!("consistency-{size}"), print(&format!("--consistency {size}")));
    }
    let verify = || {
        let mut go = room.command(tool("go/bin/go"));
        go.envs([("GO111MODULE", "off"), ("GOPATH", "/usr/share/gocode"), ("CGO_ENABLED", "0")])
            .env("GOCACHE", tool("go-cache"));
        Ran::from(
            go.arg("run")
                .arg(Path::new(HERE).join("verify.go"))
                .args(sizes.iter().map(usize::to_string))
                .output()
                .unwrap(),
        )
    };
    verify().exits(0).says(&format!("{} sizes hold", sizes.len()));
    room.write("consistency-7", print("--consistency 6"));
    verify().exits(1);
}
