//! The clerk's own time around many reproductions, in a project with dependencies to lend.

use std::time::{Duration, Instant};

use serde_json::json;

use crate::measure::times;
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
