//! What happens to an ordinary machine and an ordinary clone.

use std::os::unix::net::UnixListener;

use rustix::process::{Pid, Signal, kill_process};

use super::under_each_wall;
use crate::room::*;

#[test]
fn the_doctor_tries_what_real_tools_need() {
    let room = Room::new();
    room.lend("mktemp");
    for line in room.run("--json doctor").json().as_array().unwrap() {
        assert!(!line["detail"].as_str().unwrap().contains("will lack"), "{line}");
    }
}

#[test]
fn a_check_can_use_the_usual_temporary_folders() {
    under_each_wall(|room, flags| {
        room.write("calc.sh", SOUND);
        let name = room.dir.file_name().unwrap().display();
        room.checking(&format!("for folder in /var/tmp /dev/shm $TMPDIR; do echo a > $folder/{name}; grep a $folder/{name}; rm $folder/{name}; done"), "");
        room.judged(flags, 0);
    });
}

#[test]
fn a_workspace_that_a_process_replaces_with_a_link_is_not_read() {
    under_each_wall(|room, flags| {
        let private = room.put("private/secret.txt", "not the work").with_file_name("");
        room.script(
            "build",
            &format!(
                "cd ..; mv repo moved; ln -s {} repo; echo '{{\"status\": \"DONE\"}}'",
                private.display()
            ),
        );
        assert_ne!(room.run(&format!("{flags} run --case ../case.toml")).code, 0);
        assert!(!room.whole_record().contains("secret.txt"));
    });
}

#[test]
fn a_socket_that_starts_programs_is_closed_or_a_trusted_key_signs_nothing() {
    under_each_wall(|mut room, flags| {
        let path = room.dir.join("docker.sock");
        let docker = UnixListener::bind(&path).unwrap();
        docker.set_nonblocking(true).unwrap();
        room.set("DOCKER_HOST", &format!("unix://{}", path.display()));
        room.set("TRIBUNAL_KEY", &tribunal::events::SecretKey::from_seed([3; 32]).to_openssh().unwrap());
        room.write("calc.sh", SOUND);
        room.checking(&format!("git credential-cache --socket {} exit || true", path.display()), "");
        let ran = room.run(&format!("{flags} review --case ../case.toml"));
        assert!(ran.code == 0 || ran.stderr.contains("cannot close"), "{}", ran.stderr);
        assert!(docker.accept().is_err());
    });
}

/// Starts a review whose check takes a second, and gives it once the check runs.
fn under_way(room: &Room, timeout: &str) -> std::process::Child {
    let mark = room.put("marks/idle", "").with_file_name("running");
    room.write("calc.sh", SOUND);
    let check = format!("touch {}; sleep 1; yes | head -n 200000", mark.display());
    room.case(&format!(
        "checks = [{{ run = '{check}', timeout = '{timeout}' }}]\nworkspace.write = [{:?}]",
        mark.with_file_name("")
    ));
    let child = room.spawn("review --case ../case.toml");
    wait_until("the check", || mark.exists());
    child
}

#[test]
fn time_in_which_tribunal_slept_is_not_the_checks() {
    let room = Room::new();
    let child = under_way(&room, "4s");
    kill_process(Pid::from_child(&child), Signal::STOP).unwrap();
    std::thread::sleep(std::time::Duration::from_secs(5));
    kill_process(Pid::from_child(&child), Signal::CONT).unwrap();
    Ran::from(child.wait_with_output().unwrap()).exits(0);
}

#[test]
fn a_closed_terminal_stops_a_case_as_ctrl_c_does() {
    let room = Room::new();
    let child = under_way(&room, "1m");
    kill_process(Pid::from_child(&child), Signal::HUP).unwrap();
    let ran = Ran::from(child.wait_with_output().unwrap());
    // Under `nohup`, as the tests themselves may be, it goes on.
    assert!(ran.code == 0 || ran.stderr.contains("stopped by a signal"), "{ran:?}");
    let runs = std::fs::read_dir(room.dir.join("tmp"))
        .unwrap()
        .flatten()
        .flat_map(|all| all.path().read_dir().unwrap());
    assert_eq!(runs.count(), 0);
}

#[test]
fn the_nearer_of_main_and_its_remote_is_the_base() {
    for (behind, ahead) in
        [("refs/heads/main", "refs/remotes/origin/main"), ("refs/remotes/origin/main", "refs/heads/main")]
    {
        let room = Room::new();
        room.git(&format!("update-ref {behind} HEAD"));
        room.write("notes.txt", "The trunk's\n");
        room.git(&format!("update-ref {ahead} {}", room.commit("Add notes")));
        room.git("symbolic-ref refs/remotes/origin/HEAD refs/remotes/origin/main");
        room.write("calc.sh", SOUND);
        assert_eq!(room.review(0)["changed"], serde_json::json!(["calc.sh"]));
    }
}
