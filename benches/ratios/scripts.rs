//! The clerk's own time around many reproductions, in a project with dependencies to lend.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::{median, times};
use crate::room::*;

const SCRIPTS: usize = 60;
/// Of 5 kB each, which is about the mean in a `node_modules`.
const FILES: usize = 8_000;

pub fn with_dependencies() {
    let cores = std::thread::available_parallelism().unwrap().get() as u32;
    for wall in Room::new().walls() {
        let room = Room::new();
        room.write(".gitignore", "node_modules\n");
        room.write("calc.sh", FLAWED);
        for file in 0..FILES {
            room.write(&format!("node_modules/package-{}/lib/{file}.js", file % 400), "// x\n".repeat(1000));
        }
        // In an empty folder it would hang, as `npx` does while it waits for the network.
        let script =
            "[ -d node_modules ] || sleep 600; sleep 1; grep -q double calc.sh || exit 0; echo wrong; exit 1";
        let defect = |number: usize| json!({ "title": format!("Defect{number}"), "severity": "major", "repro": { "script": script, "shows": "wrong" } });
        room.answer("review", finds((0..SCRIPTS / 3).map(defect)));
        let started = Instant::now();
        room.run(&format!("review --case ../case.toml --wall {wall}")).exits(4);
        let whole = started.elapsed();

        let (examined, mut ran) = (room.recorded("examined"), Duration::ZERO);
        let runs: Vec<_> = examined.iter().flat_map(|one| one["reproductions"].as_array().unwrap()).collect();
        assert_eq!(runs.len(), SCRIPTS);
        for run in runs.iter().flat_map(|runs| [&runs["artifact"]["run"], &runs["base"]["run"]]) {
            assert!(run["exit"].is_number(), "a control waited out its time");
            ran += Duration::from_millis(run["millis"].as_u64().unwrap());
        }
        let work =
            format!("A `review` with {SCRIPTS} one-second scripts and 40 MB of `node_modules`, {wall}");
        times(&work, whole, "their runs on artifact and base, over the cores", ran / cores, 1.3);
    }
}

/// What each further script costs with many files to lend, by how much longer a review takes with more scripts.
pub fn starting() {
    const MORE: usize = 20;
    let room = Room::new();
    room.write(".gitignore", "node_modules\n");
    room.write("calc.sh", FLAWED);
    (0..50_000).for_each(|file| {
        room.write(&format!("node_modules/package-{}/lib/{file}.js", file % 2500), "// x\n")
    });
    for wall in room.walls() {
        let mut number = 0;
        let mut review = |scripts: usize| {
            number += 1;
            let defect = |number: usize| json!({ "title": format!("Defect{number}"), "severity": "major", "evidence": real(), "repro": { "script": "true", "shows": "wrong" } });
            room.answer("review", finds((0..scripts).map(defect)));
            let started = Instant::now();
            room.run(&format!("review --case ../case.toml --wall {wall} --ledger ../{wall}-{number}.db"));
            started.elapsed()
        };
        let (few, many) = (median(3, || review(2)), median(3, || review(2 + MORE)));
        // Three seats each bring them, and the cores share them out.
        let each = many.saturating_sub(few) * std::thread::available_parallelism().unwrap().get() as u32
            / (3 * MORE as u32);
        times(
            &format!("One more script, with 50,000 borrowed files, {wall}"),
            each,
            "a fixed bound",
            Duration::from_millis(100),
            1.0,
        );
    }
}
