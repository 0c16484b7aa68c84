//! The user's own agents, which read a packet and print an answer.

use std::collections::BTreeMap;
use std::ffi::OsString;
use std::path::PathBuf;

use super::refusal::is_refusal;
use super::{Brief, Heard, INSIDE_VARIABLE, PROXIES, Site, last_words, shims};
use crate::error::{Error, Result};
use crate::pure::events::{Digest, to_json};
use crate::work::sandbox::{Launch, Output};
use crate::work::workspace::Workspace;

/// `EX_TEMPFAIL`: by it, a command says that the fault is not its own.
const TRY_LATER: i32 = 75;

impl Site {
    pub(super) async fn run_command(
        &self,
        brief: &Brief,
        argv: &[String],
        scripts: &BTreeMap<String, Digest>,
        workspace: &mut Workspace,
    ) -> Result<Heard> {
        let mut words = Vec::new();
        for word in argv {
            let parts: Vec<&str> = word.split('/').filter(|part| !matches!(*part, "" | "." | "..")).collect();
            let script =
                scripts.get(word).map(|digest| workspace.give(&parts.join("/"), brief.frozen(digest)?));
            words.push(script.transpose()?.map_or_else(|| word.into(), OsString::from));
        }
        let passed: Vec<String> = PROXIES.into_iter().chain(["*_API_KEY"]).map(Into::into).collect();
        workspace.env.extend(self.workshop.secrets(&passed));
        workspace.env.insert(INSIDE_VARIABLE.into(), brief.seat.name.clone().into());
        self.reach(&mut words, workspace)?;
        let launch = Launch {
            argv: words,
            env: workspace.env.clone(),
            input: to_json(&brief.packet),
            timeout: brief.timeout(),
            output: Output::Answer,
        };
        let finished = workspace.run(launch).await?;
        let said = || last_words(if finished.log.is_empty() { &finished.answer } else { &finished.log });
        if finished.could_not_start() {
            let hint = "check its `command`; a folder that it needs goes under `[workspace] read`";
            return Err(Error::failure(format!("its command could not start{}", said())).hint(hint));
        }
        let has_failed = finished.exit.is_some_and(|code| code != 0);
        let tail = |printed: &[u8]| {
            String::from_utf8_lossy(&printed[printed.len().saturating_sub(2000)..]).into_owned()
        };
        let is_refused = || is_refusal(&tail(&finished.log)) || is_refusal(&tail(&finished.answer));
        if finished.exit == Some(TRY_LATER) || (has_failed && is_refused()) {
            return Err(Error::failure(format!("it was turned away{}", said()))
                .hint("log in again, or wait for the quota"));
        }
        Ok(brief.heard(finished))
    }

    /// Resolves the program on tribunal's own PATH, and lets the process read what its command line names.
    pub(super) fn reach(&self, argv: &mut Vec<OsString>, workspace: &mut Workspace) -> Result<()> {
        let (toolchains, repo) = (&self.workshop.toolchains, &self.workshop.repo);
        let path = self
            .workshop
            .env
            .get(std::ffi::OsStr::new("PATH"))
            .map(std::env::split_paths)
            .into_iter()
            .flatten();
        let path = std::env::join_paths(
            path.filter(|folder| folder.is_absolute() && !folder.starts_with(&repo.root)),
        )
        .ok();
        let Some(program) = argv.first() else { return Err(Error::input("its command is empty")) };
        let program = which::which_in(program, path, "/").map_err(|_| {
            Error::failure(format!("there is no program `{}`", program.display()))
                .hint("install it, or put it on PATH")
        })?;
        let programs = shims::command_for(program);
        workspace.policy.read.extend(programs.iter().flat_map(|program| toolchains.of_program(program)));
        argv.splice(..1, programs.into_iter().map(OsString::from));
        let named = argv.iter().map(PathBuf::from).filter(|path| path.is_absolute() && path.exists());
        for path in named.filter(|path| toolchains.is_narrow(path)) {
            // Under bubblewrap that path would be the artifact's own file.
            if path.starts_with(&repo.root) && path.is_file() && argv.iter().take(2).any(|word| *word == path)
            {
                let error = Error::input(format!(
                    "{} is inside the repository, which agents cannot read",
                    path.display()
                ));
                return Err(error.hint("name it by a relative path, so that it is frozen with the case"));
            }
            workspace.policy.read.push(path);
        }
        Ok(())
    }
}
