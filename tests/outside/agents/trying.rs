//! Each CLI calls tribunal's tool, and has no shell of its own as a seat.

use super::model::{Move, tool_results};
use super::rig::*;
use crate::room::*;

const SCRIPT: &str = ". ./calc.sh; echo got-$(double 21); { env; cat /proc/*/environ ~/state/* ../../*/home/state/*; } 2>&1 | grep -c dummy-key";

fn tries_a_script(cli: &'static str) {
    for wall in WALLS {
        let rig = Rig::new(cli);
        rig.room.write("calc.sh", SOUND);
        rig.case("2m", "");
        rig.seat_plays([Move::Try(SCRIPT), approval("Tried")]);
        rig.room.run(&format!("review --case ../case.toml --wall {wall}")).exits(0);
        let last = rig.turns().pop().unwrap();
        let (result, tools) = (&tool_results(&last)[0], last.body["tools"].to_string());
        assert!(
            result.contains("got-42\\n0") || result.contains("got-42\\\\n0"),
            "{wall}: {result}\n{tools:.6000}"
        );
        for shell in ["Bash", "bash", "exec_command", "shell", "shell_command", "run_shell_command"] {
            assert!(!tools.contains(&format!("\"name\":\"{shell}\"")), "{shell}");
        }
    }
}

macro_rules! each_cli {
    ($($cli:ident),*) => {$(
        #[test]
        fn $cli() {
            offline(|| tries_a_script(stringify!($cli)));
        }
    )*};
}

each_cli!(claude, codex, gemini, copilot, opencode);
