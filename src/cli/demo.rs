//! `demo`: the ordinary commands on a small real repository. Only its patches are prepared.

use std::path::{Path, PathBuf};
use std::process::Command;

use clap::Args;
use console::style;

use super::Exit;
use super::context::{Context, print};
use crate::error::{Context as _, Error, Result};
use crate::store::git::Git;

/// Write a small repository and judge two attempts at a change to it, with no model
#[derive(Args)]
pub struct Demo {
    /// A new folder to keep it in [default: a temporary one, which is removed]
    dir: Option<PathBuf>,
}

struct Stage {
    program: PathBuf,
    repo: PathBuf,
    home: PathBuf,
    wall: Option<crate::pure::events::WallKind>,
}

impl Demo {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        which::which("cargo").or_fail("the demo's project is in Rust, and `cargo` is not on PATH")?;
        let temporary = tempfile::tempdir().or_fail("cannot make a temporary folder")?;
        let dir =
            std::path::absolute(self.dir.as_deref().unwrap_or(temporary.path())).or_input("bad folder")?;
        if dir.read_dir().is_ok_and(|mut entries| entries.next().is_some()) {
            return Err(Error::input(format!("{} is not empty", dir.display())).hint("name a new folder"));
        }
        let stage = Stage {
            program: context.program()?,
            repo: dir.join("shipping"),
            home: dir.join("home"),
            wall: context.wall,
        };
        std::fs::create_dir_all(&stage.repo).or_input(dir.display())?;

        say("A small Rust library with one test, committed on main.")?;
        stage.git(&["init", "--quiet", "--initial-branch=main"], "")?;
        stage.apply(include_str!("demo/base.patch"))?;
        stage.git(&["commit", "--quiet", "--message=Charge for shipping by weight"], "")?;
        stage.git(&["switch", "--quiet", "--create", "free-shipping"], "")?;

        say(
            "The first attempt at free shipping from 50.00 up is a prepared patch. It broke a test, and switched that off.",
        )?;
        stage.attempt(include_str!("demo/first.patch"))?;
        stage.tribunal(&["review"], Exit::Iterate)?;

        say("The second attempt, also a prepared patch, mends the amount and tests it.")?;
        stage.attempt(include_str!("demo/second.patch"))?;
        stage.tribunal(&["review"], Exit::Passed)?;

        say("Anyone can recompute those verdicts from the signed record.")?;
        stage.tribunal(&["replay"], Exit::Passed)?;

        say("Once the judged tree is committed, the release gate opens.")?;
        stage.git(&["commit", "--quiet", "--message=Ship orders from 50.00 up for free"], "")?;
        stage.tribunal(&["gate"], Exit::Passed)?;
        if self.dir.is_some() {
            say(&format!(
                "To look around: TRIBUNAL_HOME={} tribunal -C {} show",
                stage.home.display(),
                stage.repo.display()
            ))?;
        }
        Ok(Exit::Passed)
    }
}

fn say(text: &str) -> Result<()> {
    print(format!("\n{}\n", style(format!("# {text}")).bold()))
}

impl Stage {
    fn git(&self, arguments: &[&str], input: &str) -> Result<()> {
        let git = Git::new(&self.repo)
            .as_tribunal()
            .env("GIT_CONFIG_GLOBAL", "/dev/null")
            .env("GIT_CONFIG_NOSYSTEM", "1");
        git.args(arguments).input(input).run()
    }

    fn apply(&self, patch: &str) -> Result<()> {
        self.git(&["apply", "--index", "--recount"], patch)
    }

    fn attempt(&self, patch: &str) -> Result<()> {
        self.apply(patch)?;
        let changed = patch
            .lines()
            .filter(|line| line.starts_with(['+', '-']) && !line.starts_with("--- ") && line.len() > 1);
        print(
            changed
                .map(|line| format!("  {}\n", line.strip_prefix("+++ b/").unwrap_or(line)))
                .collect::<String>(),
        )
    }

    fn tribunal(&self, arguments: &[&str], expected: Exit) -> Result<()> {
        print(format!("\n{}\n", style(format!("$ tribunal {}", arguments.join(" "))).cyan().bold()))?;
        let mut command = Command::new(&self.program);
        command
            .args(arguments)
            .current_dir::<&Path>(&self.repo)
            .env("TRIBUNAL_HOME", &self.home)
            .env_remove("TRIBUNAL_KEY");
        command
            .envs(self.wall.map(|wall| ("TRIBUNAL_WALL", wall.to_string())))
            .stdin(std::process::Stdio::null());
        let status = command.status().or_fail("cannot run tribunal")?;
        if status.code() == Some(expected as i32) {
            return Ok(());
        }
        Err(Error::failure(format!("the demo stopped: that command ended with {status}"))
            .hint("run `tribunal doctor`"))
    }
}
