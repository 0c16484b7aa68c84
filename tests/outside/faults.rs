//! A ledger that cannot be written. These mount a small file system in a namespace of their own.

use crate::room::*;

/// Runs `script` with a 4 MiB disk at `$disk`, and `review` as a command that uses a ledger on it.
fn on_a_small_disk(script: &str) -> Ran {
    let room = Room::new();
    ["unshare", "mount"].iter().for_each(|tool| room.lend(tool));
    room.write("calc.sh", SOUND);
    let prelude = format!(
        "disk={}/disk; mkdir $disk; mount -t tmpfs -o size=4m none $disk || exit
         tribunal() {{ {PROGRAM} --ledger $disk/ledger.db \"$@\"; echo \"$1: $?\"; }}
         review() {{ tribunal review \"$1\" --case ../case.toml; }}\n",
        room.dir.display()
    );
    let ran = Ran::from(
        room.command("unshare")
            .args(["--map-root-user", "--mount", "sh", "-c", &(prelude + script)])
            .output()
            .unwrap(),
    );
    assert!(!ran.stderr.contains("panicked"), "{}", ran.stderr);
    ran
}

fn codes(ran: &Ran) -> Vec<&str> {
    ran.stdout.lines().filter(|line| line.starts_with("review: ") || line.starts_with("replay: ")).collect()
}

#[test]
fn a_full_disk_stops_the_case_and_it_goes_on_once_there_is_room() {
    for room_left in [0, 200, 500] {
        let ran = on_a_small_disk(&format!(
            "review First; head -c {room_left}k /dev/zero > $disk/spare; cat /dev/zero > $disk/filler; rm $disk/spare
             review Second; rm $disk/filler; review Second; tribunal replay"
        ));
        assert_eq!(codes(&ran), ["review: 0", "review: 1", "review: 0", "replay: 0"], "{}", ran.stderr);
        ran.says("free some disk space").says("2 SHIP");
    }
}

#[test]
fn a_read_only_ledger_replays_and_is_not_written() {
    let ran = on_a_small_disk("review First; mount -o remount,ro,bind $disk; review Second; tribunal replay");
    assert_eq!(codes(&ran), ["review: 0", "review: 1", "replay: 0"], "{}", ran.stderr);
    ran.says("writable");
}

#[test]
fn a_ledger_that_stays_locked_gives_a_clear_error() {
    let room = Room::new();
    room.run("freeze --case ../case.toml").exits(0);
    room.write("calc.sh", SOUND);
    let holder = room.db();
    holder.execute_batch("BEGIN IMMEDIATE").unwrap();
    room.run("resume").exits(1).says("close the program that holds it");
    drop(holder);
    room.run("resume").exits(0);
}
