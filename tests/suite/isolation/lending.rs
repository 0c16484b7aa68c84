//! `borrow`, `setup`, `read` and `write`.

use std::fs;

use serde_json::json;

use super::under_each_wall;
use crate::room::*;

#[test]
fn only_dependency_folders_are_lent_and_they_run_the_copys_code() {
    under_each_wall(|room, flags| {
        room.write(".gitignore", "node_modules\ndist\n_version.py\n");
        room.write("calc.sh", SOUND);
        room.commit("Sound");
        room.write("calc.sh", BASE);
        room.write("dist/stale", "");
        room.write("src/shop/__init__.py", "");
        room.write("src/shop/_version.py", "");
        room.write("app/node_modules/left-pad", "intact");
        // Newer tools ignore a virtual environment from the inside.
        room.write(".venv/.gitignore", "*\n");
        room.put(
            "repo/.venv/bin/launcher",
            format!("#!/bin/sh\n. {}/calc.sh\ndouble 2\n", room.repo.display()),
        );
        room.checking("[ \"$(launcher)\" = 4 ]; [ ! -e dist ]; [ -e src/shop/_version.py ]; grep intact app/node_modules/left-pad; echo > app/node_modules/left-pad", "");
        room.run(&format!("{flags} review --case ../case.toml --head HEAD")).exits(0);
        assert_eq!(fs::read(room.repo.join("app/node_modules/left-pad")).unwrap(), b"intact");

        room.checking("[ -e dist/stale ]; [ ! -e .venv ]", "workspace.borrow = ['dist']");
        room.judged(flags, 0);
    });
}

#[test]
fn sources_are_newer_than_a_build_that_the_user_makes_meanwhile() {
    under_each_wall(|room, flags| {
        room.write(".gitignore", "target\n");
        room.write("target/built", "");
        room.write("calc.sh", SOUND);
        let signals = room.put("signals/none", "").with_file_name("");
        let wait = format!("touch {0}/began; until [ -e {0}/built ]; do sleep 0.01; done", signals.display());
        room.case(&format!(
            "checks = [{{ run = '{wait}' }}, {{ run = '[ calc.sh -nt target/built ]' }}]\nworkspace.write = ['{}']",
            signals.display()
        ));
        let run = room.spawn(&format!("{flags} review --case ../case.toml"));
        wait_until("the first check", || signals.join("began").exists());
        room.write("target/built", "from other sources");
        room.put("signals/built", "");
        Ran::from(run.wait_with_output().unwrap()).exits(0);
    });
}

#[test]
fn setup_runs_once_for_an_artifact_and_its_failure_is_the_works() {
    under_each_wall(|room, flags| {
        let log = room.put("home/cache/log", "");
        room.put("home/.toolrc", "settings\n");
        let settings = "[workspace]\nread = ['~/.toolrc']\nwrite = ['~/cache/']\n\
                        setup = 'cat ~/.toolrc >> ~/cache/log && grep double calc.sh > made'";
        room.checking("grep -q double made; if echo >> ~/.toolrc; then exit 1; fi", settings);
        room.write("calc.sh", format!("{BASE}# Nothing yet\n"));
        assert_eq!(room.judged(flags, 4)["rounds"], 0);
        room.write("calc.sh", SOUND);
        fs::write(&log, "").unwrap();
        assert_eq!(room.judged(flags, 0)["changed"], json!(["calc.sh"]));
        assert_eq!(fs::read_to_string(log).unwrap(), "settings\n");
    });
}

#[test]
fn cargo_has_room_for_crates_that_were_added_since_the_last_build() {
    under_each_wall(|room, flags| {
        room.put("home/.cargo/registry/cache/index/old.crate", "");
        room.write(".gitignore", "target\n");
        room.write("target/debug/deps/built", "");
        let last_build = fs::File::open(room.repo.join("target/debug/deps")).unwrap();
        last_build.set_modified(std::time::UNIX_EPOCH).unwrap();
        room.write("Cargo.toml", "[dependencies]\nnew = '1'\n");
        room.checking("cd \"$CARGO_HOME/registry/cache/index\"; cat old.crate; touch new.crate", "");
        room.judged(flags, 0);
        assert!(!room.dir.join("home/.cargo/registry/cache/index/new.crate").exists());
    });
}
