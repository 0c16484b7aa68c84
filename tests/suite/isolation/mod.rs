//! Workspaces, the wall and the built-in panel.

mod failures;
mod guard;
mod lending;
mod linters;
mod mutants;
mod ordinary;
mod processes;
mod repositories;
mod wall;

use std::sync::LazyLock;

use serde_json::Value;

use crate::room::Room;

/// Runs `test` in a new room under each wall that holds here, with the flag that chooses it.
fn under_each_wall(test: impl Fn(Room, &str) + Sync) {
    static WALLS: LazyLock<Vec<&str>> = LazyLock::new(|| Room::new().walls());
    for wall in WALLS.iter() {
        println!("under {wall}");
        test(Room::new(), &format!("--json --wall {wall}"));
    }
}

impl Room {
    /// Every event and blob of the ledger, as one text.
    fn whole_record(&self) -> String {
        let db = self.db();
        let mut query = db.prepare("SELECT bytes FROM blobs UNION ALL SELECT body FROM events").unwrap();
        let rows = query.query_map([], |row| row.get::<_, Vec<u8>>(0)).unwrap();
        rows.map(|bytes| String::from_utf8_lossy(&bytes.unwrap()).into_owned()).collect()
    }

    /// Writes `../case.toml` with one check, which stops at its first failure.
    fn checking(&self, script: &str, more: &str) {
        self.case(&format!(
            "checks = [{{ run = {} }}]\n{more}",
            toml::Value::from(format!("set -ex\n{script}"))
        ));
    }

    /// Commits `files` as the base.
    fn starting_with(&self, files: &[(&str, &str)]) {
        files.iter().for_each(|(path, content)| self.write(path, content));
        self.commit("Start");
        self.git("branch -f main");
    }

    /// Reviews under `../case.toml`.
    #[track_caller]
    fn judged(&self, flags: &str, code: i32) -> Value {
        let ran = self.run(&format!("{flags} review --case ../case.toml"));
        if ran.code != code {
            println!("{}", ran.stdout);
        }
        ran.exits(code).json()
    }
}

/// Reviews with the built-in panel.
#[track_caller]
fn panel(room: &Room, flags: &str, check: &str, code: i32) -> Value {
    let ran = room.run(&format!("{flags} review --agent builtin --check '{check}'"));
    assert_eq!(ran.code, code, "{}\n{}", ran.stdout, ran.stderr);
    ran.json()
}

/// Runs each `t_NAME` function in `tests/*.sh`, and reports in TAP. One that exits with 77 is skipped.
const TAP_RUNNER: &str = r#". ./calc.sh
for file in tests/*.sh; do . "./$file"; done
count=0 status=0
for name in $(sed -n 's/^\(t_[a-z]*\)().*/\1/p' tests/*.sh); do
  count=$((count + 1))
  ("$name")
  case $? in
    0) echo "ok $count - $name" ;;
    77) echo "ok $count - $name # SKIP not here" ;;
    *) echo "not ok $count - $name"; status=1 ;;
  esac
done
echo "1..$count"
exit $status
"#;

/// Each finding as `state: title`.
fn titles(outcome: &Value) -> Vec<String> {
    let line =
        |found: &Value| format!("{}: {}", found["state"].as_str().unwrap(), found["title"].as_str().unwrap());
    outcome["findings"].as_array().unwrap().iter().map(line).collect()
}

fn private_key() -> String {
    let marker = |word| format!("-----{word} RSA PRIVATE KEY-----\n");
    format!("{}{}\nbGFzdCBsaW5l\n{}", marker("BEGIN"), "Zm9v".repeat(16), marker("END"))
}
