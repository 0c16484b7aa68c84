//! Many writers, and a server that does not stay up. `TRIBUNAL_LOAD_CASES=10000` runs it at full size.

#[allow(dead_code)]
#[path = "../../../benches/synth/world.rs"]
mod world;

use std::collections::BTreeSet;

use tribunal::events::{Digest, SecretKey};
use tribunal::ledger::Ledger;

use super::*;
use world::{PROTOCOLS, Play};

const WRITERS: usize = 16;
const PUSHES: usize = 5;

/// Adds `cases` to a ledger of its own, pushing as it goes, and gives their ids.
fn write(address: &str, writer: usize, cases: usize) -> Vec<Digest> {
    let (room, key) = (Room::empty(), SecretKey::generate().unwrap());
    room.git("init -q");
    let ledger = Ledger::create(&room.ledger()).unwrap();
    let seeds: Vec<u64> = (writer * cases..).take(cases).map(|seed| seed as u64).collect();
    for seeds in seeds.chunks(cases.div_ceil(PUSHES)) {
        let play = |&seed: &u64| {
            let (protocol, base) = (PROTOCOLS[seed as usize % PROTOCOLS.len()], world::trees::version(seed));
            Play { key: &key, seed, order: seed, protocol, unruly: false, base }
        };
        ledger
            .write(|writer| seeds.iter().map(play).try_for_each(|play| play.run(writer, |_| {}).map(drop)))
            .unwrap();
        // Only a push that starts while the server is down may fail.
        wait_until("the server is back", || {
            let pushed = run(&room, "push --uncommitted", address);
            assert!(pushed.code == 0 || pushed.stderr.contains("cannot reach"), "{pushed:?}");
            pushed.code == 0
        });
    }
    ledger.all().unwrap()
}

#[test]
fn sixteen_writers_lose_and_double_nothing_while_the_server_restarts_twice() {
    let cases = std::env::var("TRIBUNAL_LOAD_CASES").map_or(800, |cases| cases.parse().unwrap());
    let server = Server::start();
    let address = &(server.address("admin") + "?repository=load");
    let written: BTreeSet<Digest> = std::thread::scope(|scope| {
        let writers: Vec<_> =
            (0..WRITERS).map(|writer| scope.spawn(move || write(address, writer, cases / WRITERS))).collect();
        for (share, mode) in [(8, "immediate"), (3, "fast")] {
            while server.rows() < (cases / share) as i64 && !writers.iter().all(|writer| writer.is_finished())
            {
                std::thread::sleep(std::time::Duration::from_millis(50));
            }
            // Holding the table makes sure that the restart cuts a write off.
            let mut holder = server.client("admin");
            holder.batch_execute("BEGIN; LOCK tribunal.parcels IN SHARE MODE").unwrap();
            let waiting = "SELECT count(*) FROM pg_locks WHERE NOT granted AND mode = 'RowExclusiveLock'";
            wait_until("a writer is in mid-push", || server.number(waiting) > 0);
            server.control(&format!("--mode {mode} restart"));
        }
        writers.into_iter().flat_map(|writer| writer.join().unwrap()).collect()
    });

    let last = server.number("SELECT max(seq) FROM tribunal.parcels");
    assert_eq!([written.len(), server.rows() as usize, last as usize], [cases; 3]);
    let reader = Room::new();
    run(&reader, "pull", address).exits(0);
    assert_eq!(BTreeSet::from_iter(Ledger::open(&reader.ledger()).unwrap().all().unwrap()), written);
}
