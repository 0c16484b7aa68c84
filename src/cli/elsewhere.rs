//! `handoff`, `answer` and `submit`.

use std::path::PathBuf;

use clap::Args;

use super::cases::{Manner, conclude};
use super::context::{Context, tell};
use super::naming::find_case;
use super::{Exit, report};
use crate::error::{Error, Result};
use crate::pure::events::Agent;
use crate::pure::words::plain;
use crate::remote::handoff::{self, Answerer};
use crate::store::home::{read_key, read_trusted};
use crate::work::workspace::write_file;

/// Write one signed file for each reviewer that works elsewhere
#[derive(Args)]
pub struct Handoff {
    /// The start of the case's id [default: the latest]
    case: Option<String>,
    /// The folder to write to
    #[arg(long, value_name = "DIR")]
    out: PathBuf,
    /// Push the artifact to this git remote, and put only its address in the file
    #[arg(long, value_name = "REMOTE")]
    via: Option<String>,
}

impl Handoff {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let case = session.ledger.case(find_case(context, &session.ledger, self.case.as_deref())?)?;
        let is_new = !self.out.exists();
        let files = handoff::write(&session, &case, &self.out, self.via.as_deref())?;
        // Otherwise the files would be part of the next tree that is judged.
        if is_new && session.repo.relative(&self.out).is_some() {
            write_file(&self.out.join(".gitignore"), b"*\n")?;
        }
        let files: Vec<String> = files.iter().map(|file| file.display().to_string()).collect();
        context.finish(&serde_json::json!({ "case": case.id, "files": files }), || plain(&files.join("\n")))
    }
}

/// Do what a handoff asks, in this machine's sandbox, and sign the answer with this machine's key
#[derive(Args)]
#[command(after_help = "Examples:\n  tribunal answer security.json --trust sender.txt --out answer.json\n  \
                        tribunal answer security.json --trust sender.txt --out answer.json -- ./my-agent")]
pub struct Answer {
    file: PathBuf,
    /// The file to write the answer to
    #[arg(long, value_name = "FILE")]
    out: PathBuf,
    /// The public keys whose handoffs may run here
    #[arg(long, value_name = "KEYS")]
    trust: Option<PathBuf>,
    /// Sign with this OpenSSH Ed25519 key instead of your tribunal key
    #[arg(long, value_name = "FILE")]
    key: Option<PathBuf>,
    /// For a reviewer that names no agent: the one to use [default: the strongest that is installed]
    #[arg(long, value_name = "NAME", conflicts_with = "command")]
    agent: Option<String>,
    /// For a reviewer that names no model: the one to use
    #[arg(long)]
    model: Option<String>,
    /// For a manual reviewer: the template that you have filled in
    #[arg(long, value_name = "FILE")]
    filled: Option<PathBuf>,
    /// For a reviewer that names no agent: a command that reads a packet and prints an answer
    #[arg(last = true)]
    command: Vec<String>,
}

impl Answer {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let here = |word: String| {
            std::fs::canonicalize(&word)
                .ok()
                .filter(|path| path.is_file())
                .map_or(word, |path| path.display().to_string())
        };
        let argv: Vec<String> = self.command.into_iter().map(here).collect();
        let command = (!argv.is_empty()).then(|| Agent::Command { argv, scripts: Default::default() });
        let answerer = Answerer {
            home: &context.home,
            program: &context.program()?,
            wall: context.wall,
            trusted: self.trust.as_deref().map(read_trusted).transpose()?.unwrap_or_default(),
            key: self.key.as_deref().map(read_key).transpose()?,
            agent: command.or(self.agent.map(|name| Agent::Preset { name, recipe: None })),
            model: self.model,
            filled: self.filled,
            progress: &*context.progress,
        };
        write_file(&self.out, &answerer.answer(&self.file).await?)?;
        let file = self.out.display().to_string();
        context.finish(&serde_json::json!({ "file": file }), || {
            format!("Wrote {}. Send it back, to be submitted.", plain(&file))
        })
    }
}

/// Take in answers from elsewhere, test their evidence, and go on
#[derive(Args)]
pub struct Submit {
    /// From `answer`, or a manual reviewer's filled-in template
    #[arg(required = true)]
    files: Vec<PathBuf>,
    /// Allow the results of checks, which come unsigned from a job that holds no key
    #[arg(long)]
    unsigned: bool,
    #[command(flatten)]
    manner: Manner,
}

impl Submit {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        let session = self.manner.session(context)?;
        let (mut taken, mut refused) = (None, Vec::<Error>::new());
        for file in &self.files {
            match handoff::submit(&session, file, self.unsigned) {
                Ok(case) => taken = Some(case),
                Err(error) => refused.push(error),
            }
        }
        let last = refused.pop();
        refused.iter().for_each(report);
        match (taken, last) {
            (Some(case), None) => conclude(context, &session, session.go_on(case, None).await?).await,
            (taken, last) => {
                taken.iter().for_each(|case| {
                    tell(format!(
                        "The other answers were recorded: `tribunal resume {}` goes on.",
                        case.id.short()
                    ))
                });
                Err(last.unwrap_or_else(|| Error::input("there is nothing to submit")))
            }
        }
    }
}
