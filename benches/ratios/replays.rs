//! Replaying and reading a large ledger.

use std::hint::black_box;
use std::time::Instant;

use ed25519_dalek::{Signer, SigningKey};

use crate::fill;
use crate::measure::{Peers, Site, Target, rates, row, times};

/// Signatures of 1 KB messages a second, on all cores, with the key unpacked already.
fn bare_rate() -> f64 {
    const EACH: usize = 100_000;
    let (key, message) = (SigningKey::from_bytes(&[1; 32]), [7; 1000]);
    let (signature, key) = (key.sign(&message), key.verifying_key());
    let (cores, started) = (std::thread::available_parallelism().unwrap().get(), Instant::now());
    std::thread::scope(|scope| {
        for _ in 0..cores {
            scope.spawn(|| {
                (0..EACH).for_each(|_| key.verify_strict(black_box(&message), &signature).unwrap())
            });
        }
    });
    (cores * EACH) as f64 / started.elapsed().as_secs_f64()
}

pub fn full(tenth: &Site, big: &Site, peers: &Peers) {
    let events = big.ledger.size().unwrap();
    let before = bare_rate();
    let (whole, memory) = big.weigh("replay");
    let (rate, bare) = (events as f64 / whole.as_secs_f64(), (before + bare_rate()) / 2.0);
    rates(&format!("`replay`, {events} events"), rate, "bare `verify_strict`, all cores", bare, 0.8);
    rates("", rate, "securesystemslib DSSE loop", peers.rate("dsse"), 3.0);
    rates("", rate, "in-toto links", peers.rate("links"), 15.0);
    row("Its peak memory", format!("{memory:.0} MB"), "150 MB".into(), memory / 150.0, Target::AtMost(1.0));
    let smaller = tenth.weigh("replay").1;
    row(
        "",
        format!("{memory:.0} MB"),
        format!("a tenth of the events: {smaller:.0} MB"),
        memory / smaller,
        Target::AtMost(1.3),
    );

    big.room.put("checkpoint", big.room.run("checkpoint").exits(0).stdout);
    fill::add_events(&big.ledger, &big.key, 1000).unwrap();
    times(
        "`replay --since`, 1,000 new events",
        big.time(9, "replay --since ../checkpoint"),
        "the full replay",
        whole,
        0.01,
    );
}

pub fn reading(new: &Site, big: &Site) {
    // The same seed plays the same case in both ledgers.
    let first = |site: &Site| site.ledger.all().unwrap()[0];
    for (work, line) in
        [("`log`", "log"), ("`show`", "show CASE"), ("`export --format html`", "export CASE --format html")]
    {
        let time = |site: &Site| site.time(31, &line.replace("CASE", &first(site).short()));
        times(&format!("{work} on the large ledger"), time(big), "on 2,000 events", time(new), 1.3);
    }
}
