//! Crashes and crowds.

use std::time::{Duration, Instant};

use serde_json::{Value, json};

use crate::room::*;

/// For each of `run`, `import` and `push`. `KILL_POINTS` raises it.
fn points() -> u64 {
    std::env::var("KILL_POINTS").map_or(12, |points| points.parse().unwrap())
}

fn timed(room: &Room, line: &str) -> (Duration, Ran) {
    let started = Instant::now();
    let ran = room.run(line).exits(0);
    (started.elapsed(), ran)
}

/// Kills `line` after a seeded share of the time that it takes, and gives the events that were on disk just before.
fn kill(room: &Room, line: &str, whole: Duration, seed: u64) -> Vec<Value> {
    println!("seed {seed}");
    let mut running = room.spawn(line);
    std::thread::sleep(whole.mul_f64(fastrand::Rng::with_seed(seed).f64()));
    let acknowledged = room.events();
    running.kill().unwrap();
    running.wait().unwrap();
    // Every process of the room has its folder in its environment.
    let is_ours = |process: std::fs::DirEntry| {
        std::fs::read(process.path().join("environ"))
            .is_ok_and(|env| String::from_utf8_lossy(&env).contains(room.dir.to_str().unwrap()))
    };
    wait_until("the end of its children", || {
        !std::fs::read_dir("/proc").into_iter().flatten().flatten().any(is_ours)
    });
    acknowledged
}

fn two_rounds() -> Room {
    let room = Room::new();
    room.builds("build.1", FLAWED);
    room.builds("build.2", SOUND);
    room.answer("adversary.review.1", finds([reproduced()]));
    room
}

#[test]
fn a_run_that_is_killed_anywhere_ends_as_it_would_have() {
    let line = "--json run --case ../case.toml";
    let result = |room: &Room, outcome: Value| {
        let landed = room.git(&format!("rev-parse {}^{{tree}}", outcome["branch"].as_str().unwrap()));
        json!([
            outcome["verdict"],
            outcome["rounds"],
            outcome["dispatches"],
            states(&outcome),
            landed,
            room.recorded("answered").len()
        ])
    };
    let undisturbed = two_rounds();
    let (whole, ran) = timed(&undisturbed, line);
    let expected = result(&undisturbed, ran.json());
    for seed in 0..points() {
        let room = two_rounds();
        let acknowledged = kill(&room, line, whole, seed);
        assert_eq!(result(&room, room.run(line).exits(0).json()), expected);
        assert!(room.events().starts_with(&acknowledged));
        room.run("replay").exits(0);
        let left: Vec<_> = walkdir::WalkDir::new(room.dir.join("tmp"))
            .min_depth(2)
            .into_iter()
            .flatten()
            .map(|entry| entry.into_path())
            .collect();
        assert!(left.is_empty(), "{left:?}");
    }
}

#[test]
fn an_import_or_a_push_that_is_killed_loses_nothing() {
    let source = two_rounds();
    source.run("run --case ../case.toml").exits(0);
    source.builds("build.1", SOUND);
    source.answer("adversary.review.1", review(9));
    source.run("run Again --case ../case.toml").exits(0);
    source.run("export --format bundle --uncommitted --out ../cases").exits(0);
    let (import, events) = (format!("import {}/cases", source.dir.display()), source.events());
    let whole = timed(&Room::new(), &import).0;
    for seed in 0..points() {
        let room = Room::new();
        kill(&room, &import, whole, seed);
        assert!([0, events.len()].contains(&room.events().len()), "half an import");
        room.run(&import).exits(0);
        assert_eq!(room.events(), events);
    }

    let push = |number: u64| {
        source.git(&format!("init -q --bare ../{number}.git"));
        format!("push --uncommitted {}/{number}.git", source.dir.display())
    };
    let whole = timed(&source, &push(u64::MAX)).0;
    for seed in 0..points() {
        let (line, room) = (push(seed), Room::new());
        kill(&source, &line, whole, seed);
        source.run(&line).exits(0);
        assert_eq!(
            room.run(&format!("--json {}", line.replacen("push --uncommitted", "pull", 1))).exits(0).json()["events"],
            events.len()
        );
    }
    assert_eq!(source.events(), events);
}

#[test]
fn eight_cases_at_once_share_a_new_ledger_and_a_new_key() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    let running: Vec<_> =
        (0..8).map(|number| room.spawn(&format!("review 'Task {number}' --case ../case.toml"))).collect();
    running.into_iter().for_each(|child| drop(Ran::from(child.wait_with_output().unwrap()).exits(0)));
    let summary = room.run("--json replay").exits(0).json();
    assert_eq!((&summary["cases"], summary["signers"].as_array().unwrap().len()), (&json!({ "SHIP": 8 }), 1));
}

#[test]
fn the_same_review_four_times_at_once_is_one_case_paid_for_once() {
    let room = Room::new();
    room.write("calc.sh", SOUND);
    let running: Vec<_> = (0..4).map(|_| room.spawn("review --case ../case.toml")).collect();
    for ran in running.into_iter().map(|child| Ran::from(child.wait_with_output().unwrap())) {
        assert!(
            ran.code == 0 || (ran.code == 1 && ran.stderr.contains("another tribunal is working")),
            "{ran:?}"
        );
    }
    assert_eq!((room.recorded("frozen").len(), room.recorded("dispatched").len()), (1, 3));
}

#[test]
fn a_ledger_that_is_locked_for_a_moment_is_waited_for() {
    let room = Room::new();
    room.run("freeze --case ../case.toml").exits(0);
    room.write("calc.sh", SOUND);
    let holder = room.db();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    room.run("log").exits(0);
    let running = room.spawn("resume");
    std::thread::sleep(Duration::from_millis(500));
    drop(holder);
    Ran::from(running.wait_with_output().unwrap()).exits(0);
}
