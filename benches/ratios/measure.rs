//! Timing commands, and printing one row of the table.

use std::path::PathBuf;
use std::process::Command;
use std::time::{Duration, Instant};

use tribunal::events::SecretKey;
use tribunal::home::Home;
use tribunal::ledger::Ledger;

use crate::fill;
use crate::room::{PROGRAM, Ran, Room};

pub struct Peers(PathBuf);

impl Peers {
    pub fn find() -> Self {
        Self(
            std::env::var_os("TRIBUNAL_TOOLS")
                .expect("benches/run installs the peers and sets TRIBUNAL_TOOLS")
                .into(),
        )
    }

    pub fn program(&self, path: &str) -> PathBuf {
        self.0.join(path)
    }

    /// The rate that `peers.py` measures for one of its loops.
    pub fn rate(&self, name: &str) -> f64 {
        let script = concat!(env!("CARGO_MANIFEST_DIR"), "/benches/peers.py");
        succeed(Command::new(self.program("peers/bin/python")).args([script, name]))
            .stdout
            .trim()
            .parse()
            .unwrap()
    }
}

/// A repository whose `start..main` is covered, with a ledger of at least `events` other events.
pub struct Site {
    pub room: Room,
    pub key: SecretKey,
    pub ledger: Ledger,
}

impl Site {
    pub fn new(events: u64, commits: u64) -> Self {
        let room = Room::empty();
        room.git("init -q");
        let home = Home(room.dir.join("home/.tribunal"));
        let (key, mut ledger) = (home.key().unwrap(), Ledger::create(&room.ledger()).unwrap());
        ledger.keep_checkpoints(&home.0, &key).unwrap();
        fill::add_events(&ledger, &key, events).unwrap();
        fill::add_history(&ledger, &key, &room.repo, commits).unwrap();
        // Closing it empties the write-ahead log, as the end of any command does.
        drop(ledger);
        Self { ledger: Ledger::open(&room.ledger()).unwrap(), room, key }
    }

    pub fn time(&self, runs: usize, line: &str) -> Duration {
        median(runs, || time(self.room.command(PROGRAM).args(line.split(' '))))
    }

    /// The time and peak memory, in MB, of one run.
    pub fn weigh(&self, line: &str) -> (Duration, f64) {
        let started = Instant::now();
        let ran =
            succeed(self.room.command("/usr/bin/time").args(["-f", "%M", PROGRAM]).args(line.split(' ')));
        (started.elapsed(), ran.stderr.lines().last().unwrap().parse::<f64>().unwrap() * 1024.0 / 1e6)
    }
}

#[track_caller]
pub fn succeed(command: &mut Command) -> Ran {
    Ran::from(command.output().unwrap()).exits(0)
}

#[track_caller]
pub fn time(command: &mut Command) -> Duration {
    let started = Instant::now();
    succeed(command);
    started.elapsed()
}

pub fn median(runs: usize, run: impl FnMut() -> Duration) -> Duration {
    let mut times: Vec<Duration> = std::iter::repeat_with(run).take(runs).collect();
    times.sort();
    times[runs / 2]
}

#[derive(Clone, Copy)]
pub enum Target {
    AtMost(f64),
    AtLeast(f64),
}

pub fn row(work: &str, ours: String, against: String, ratio: f64, target: Target) {
    let (bound, is_met) = match target {
        Target::AtMost(most) => (format!("≤ {most}"), ratio <= most),
        Target::AtLeast(least) => (format!("≥ {least}"), ratio >= least),
    };
    let places = if ratio < 0.1 { 3 } else { 2 };
    println!(
        "| {work} | {ours} | {against} | {ratio:.places$} | {bound}{} |",
        if is_met { "" } else { ", **missed**" }
    );
}

/// A row whose ratio is our time over theirs.
pub fn times(work: &str, ours: Duration, name: &str, theirs: Duration, most: f64) {
    row(
        work,
        format!("{ours:.1?}"),
        format!("{name}: {theirs:.1?}"),
        ours.div_duration_f64(theirs),
        Target::AtMost(most),
    );
}

/// A row whose ratio is our rate over theirs.
pub fn rates(work: &str, ours: f64, name: &str, theirs: f64, least: f64) {
    let places = if ours < 100.0 { 1 } else { 0 };
    row(
        work,
        format!("{ours:.places$}/s"),
        format!("{name}: {theirs:.places$}/s"),
        ours / theirs,
        Target::AtLeast(least),
    );
}
