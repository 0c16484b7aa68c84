//! Agents that do not end well, and runs that are killed.

use std::fs;

use super::under_each_wall;
use crate::room::*;

/// The processes that have this room's marker in their environment, as all that tribunal starts do.
fn living(room: &Room) -> Vec<String> {
    let marker = format!("ROOM_MARKER={}\0", room.dir.display());
    let processes = fs::read_dir("/proc").unwrap().flatten().map(|entry| entry.path());
    let read =
        |path: std::path::PathBuf| String::from_utf8_lossy(&fs::read(path).unwrap_or_default()).into_owned();
    processes
        .filter(|path| read(path.join("environ")).contains(&marker))
        .map(|path| read(path.join("cmdline")))
        .collect()
}

fn workspaces(room: &Room) -> usize {
    let folders = fs::read_dir(room.dir.join("tmp")).unwrap().flatten();
    folders.map(|folder| fs::read_dir(folder.path()).unwrap().count()).sum()
}

fn marked(mut room: Room) -> Room {
    room.set("ROOM_MARKER", &room.dir.display().to_string());
    room.write("calc.sh", SOUND);
    room
}

#[test]
fn an_unruly_agent_ends_on_time_and_leaves_nothing_behind() {
    under_each_wall(|room, flags| {
        let room = marked(room);
        // More than a pipe holds, for the agent that never reads.
        room.write("long.txt", "A line of the change\n".repeat(8000));
        let daemon = "setsid sh -c 'trap \"\" TERM HUP; while :; do sleep 600; done' &";
        let agents = [
            ("floods", "30s", "yes".into(), "it printed without end"),
            ("chatters", "300ms", "while :; do echo more >&2; done".into(), "it did not finish in 300ms"),
            ("stubborn", "300ms", format!("trap '' TERM\n{daemon}\nsleep 600"), "it did not finish in 300ms"),
            ("deaf", "300ms", "sleep 600".into(), "it did not finish in 300ms"),
            ("forks", "30s", format!("{daemon}\nmkdir -p a/b; chmod 0 a/b a\n{}", printing(&review(9))), ""),
        ];
        let seats = agents.each_ref().map(|(name, timeout, script, _)| {
            let (script, role) =
                (room.put(name, script), if *name == "forks" { "adversary" } else { "verifier" });
            format!(
                "{{ name = '{name}', role = '{role}', timeout = '{timeout}', command = ['sh', '{}'] }}",
                script.display()
            )
        });
        room.case(&format!("seats = [{}]", seats.join(", ")));
        let outcome = room.judged(flags, 6);
        for (seat, (name, _, _, fault)) in outcome["seats"].as_array().unwrap().iter().zip(agents) {
            let faults = seat["faults"].as_array().unwrap();
            assert_eq!(faults.len(), if fault.is_empty() { 0 } else { 2 }, "{name}: {faults:?}");
            assert!(faults.iter().all(|said| said.as_str().unwrap().contains(fault)), "{name}: {faults:?}");
        }
        assert_eq!((living(&room), workspaces(&room)), (vec![], 0));
    });
}

#[test]
fn a_check_that_prints_without_end_fails_with_a_short_log() {
    under_each_wall(|room, flags| {
        let room = marked(room);
        room.case("checks = [{ run = 'setsid sleep 600 & yes', timeout = '500ms' }]");
        assert_eq!(room.judged(flags, 4)["checks"][0]["timed_out"], true);
        assert!(room.whole_record().len() < 300_000);
        assert_eq!(living(&room), [""; 0]);
    });
}

#[test]
fn a_killed_run_takes_its_processes_with_it_and_the_next_clears_its_files() {
    under_each_wall(|room, flags| {
        let room = marked(room);
        room.script("adversary.review", "setsid sleep 601 &\nsleep 600");
        let mut run = room.spawn(&format!("{flags} review --case ../case.toml"));
        wait_until("the daemon", || living(&room).iter().any(|command| command.starts_with("sleep\x00601")));
        run.kill().unwrap();
        run.wait().unwrap();
        wait_until("the end of its processes", || living(&room).is_empty());
        assert_eq!(workspaces(&room), 1);

        room.answer("adversary.review", review(9));
        room.judged(flags, 0);
        assert_eq!(workspaces(&room), 0);
    });
}
