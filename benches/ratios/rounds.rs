//! Tribunal's own time around agents that answer at once.

use std::time::Duration;

use crate::measure::{Peers, Target, median, row, succeed, time, times};
use crate::room::*;

/// Three seats that are `cat`, and a check that is `true`.
fn instant(room: &Room) {
    let answer = room.put("answer.json", review(9).to_string());
    let seats = room
        .seats("quality fitness adversary:adversary")
        .replace(&room.agent(), &format!("command = [\"cat\", \"{}\"]", answer.display()));
    room.case(&format!("checks = [{{ run = \"true\" }}]\n{seats}"));
}

/// The whole command, on a new tree each time.
fn round(room: &Room, wall: &str, runs: usize) -> Duration {
    let mut number = 0;
    median(runs, || {
        number += 1;
        room.write("calc.sh", format!("{SOUND}# {wall} {number}\n"));
        time(room.command(PROGRAM).args(["review", "--case", "../case.toml", "--wall", wall]))
    })
}

pub fn small(peers: &Peers) {
    let room = Room::new();
    instant(&room);
    room.lend("openssl");
    succeed(room.command("openssl").args(["genpkey", "-algorithm", "ed25519", "-out", "../key.pem"]));
    let step =
        ["--step-name", "check", "--signing-key", "../key.pem", "--metadata-directory", "..", "--", "true"];
    let theirs = median(15, || time(room.command(peers.program("peers/bin/in-toto-run")).args(step)));
    for wall in room.walls() {
        let ours = round(&room, wall, 15);
        times(&format!("A three-seat `review`, {wall}"), ours, "`in-toto-run true`", theirs, 1.0);
        times("", ours, "a fixed bound", Duration::from_millis(150), 1.0);
    }
}

pub fn large() {
    let room = Room::new();
    room.git("config gc.auto 0");
    room.git("switch -q main");
    (0..10_000).for_each(|file| {
        room.write(&format!("src/{}/{file}.txt", file % 100), format!("line of file {file}\n").repeat(100))
    });
    room.commit("Many files");
    room.git("gc -q");
    room.git("switch -qC work");
    instant(&room);
    let mut number = 0;
    let checkout = median(5, || {
        number += 1;
        time(room.command("git").args(["checkout-index", "--all", &format!("--prefix=../copy-{number}/")]))
    });
    times(
        "The same on 10,000 files, bubblewrap",
        round(&room, "bubblewrap", 5),
        "one `git checkout-index`",
        checkout,
        1.5,
    );
}

/// What seats are sent for a one-line fix to a 1,000-line change, and how many calls sound work takes at `quick`.
pub fn later_looks() {
    let room = Room::new();
    let code: String =
        (0..1000).map(|line| format!("total_{line}=$(add \"$price\" \"$tax_{line}\")\n")).collect();
    room.write("totals.sh", code);
    room.write("calc.sh", FLAWED);
    room.answer("review.1", finds([reproduced()]));
    room.review(4);
    room.write("calc.sh", SOUND);
    room.review(0);
    let bytes = |round: usize| -> usize {
        let seats = ["quality", "fitness", "adversary"].iter();
        seats.map(|seat| room.packets(seat, "review")[round]["prompt"].as_str().unwrap().len()).sum()
    };
    let (work, first) = (
        "The prompts for a one-line fix to a 1,000-line change",
        format!("the first round's: {} kB", bytes(0) / 1000),
    );
    row(
        work,
        format!("{} kB", bytes(1) / 1000),
        first,
        bytes(1) as f64 / bytes(0) as f64,
        Target::AtMost(0.33),
    );

    let room = Room::new();
    room.write("calc.sh", SOUND);
    room.run("review --case ../case.toml --effort quick").exits(0);
    let calls = room.recorded("dispatched").len();
    row(
        "Model calls for sound work at `quick`",
        calls.to_string(),
        "one".into(),
        calls as f64,
        Target::AtMost(1.0),
    );
}
