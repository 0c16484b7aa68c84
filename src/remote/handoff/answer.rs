//! Answering a handoff, on any machine.

use std::path::{Path, PathBuf};

use chrono::Utc;

use super::transport::Transport;
use super::{ANSWER_TYPE, HANDOFF_TYPE, Handoff, Reply, Results, Work, manual, parse, read_file};
use crate::error::{Context, Error, Result};
use crate::pure::events::{
    Agent, Body, Digest, Link, PublicKey, RULES_VERSION, SecretKey, Signed, Step, WallKind, to_json,
};
use crate::store::git::Repo;
use crate::store::home::Home;
use crate::store::ledger::{Base64, Envelope, Ledger, Parcel};
use crate::store::settings::Recipes;
use crate::work::agent::{Brief, Site};
use crate::work::run::Progress;
use crate::work::run::clerk::Clerk;
use crate::work::sandbox;
use crate::work::workspace::{Scratch, Workshop};

/// Reads a handoff, if one of `trusted` signed it.
pub fn open(file: &[u8], trusted: &[PublicKey]) -> Result<Handoff> {
    let envelope: Envelope = parse(file, "a handoff")?;
    let (payload, _) = envelope.open(HANDOFF_TYPE, trusted).ok_or_else(|| {
        Error::failure("no trusted key signed this handoff, so nothing in it was run")
            .hint("put its sender's `tribunal key` in a file, and name that with `--trust`")
    })?;
    let handoff: Handoff = parse(payload, "a handoff")?;
    if handoff.rules != RULES_VERSION {
        return Err(Error::input("another version of tribunal wrote this handoff")
            .hint("use the same version on both machines; then `tribunal resume` and `tribunal handoff` write a new one"));
    }
    Ok(handoff)
}

/// This machine's part in an answer.
pub struct Answerer<'a> {
    pub home: &'a Home,
    pub program: &'a Path,
    pub wall: Option<WallKind>,
    pub trusted: Vec<PublicKey>,
    /// Signs in place of the home's key.
    pub key: Option<SecretKey>,
    /// For a seat that leaves the choice of agent to whoever holds it.
    pub agent: Option<Agent>,
    pub model: Option<String>,
    /// A person's filled-in template, for a manual seat.
    pub filled: Option<PathBuf>,
    pub progress: &'a dyn Fn(Progress),
}

impl Answerer<'_> {
    /// Does what the handoff in `file` asks, and gives the file to send back.
    pub async fn answer(&self, file: &Path) -> Result<Vec<u8>> {
        let mut handoff = open(&read_file(file)?, &self.trusted).map_err(|error| error.at(file.display()))?;
        let (dispatch, mut brief) =
            match std::mem::replace(&mut handoff.work, Work::Checks(Parcel::default())) {
                Work::Checks(parcel) => return self.check(&handoff, parcel).await,
                Work::Seat { deadline, .. } if Utc::now() > deadline => {
                    return Err(Error::failure(format!("its deadline passed at {deadline}"))
                        .hint("ask for a new handoff"));
                }
                Work::Seat { dispatch, mut brief, scripts, .. } => {
                    brief.frozen =
                        scripts.into_iter().map(|script| (Digest::of(&script.0), script.0)).collect();
                    (dispatch, *brief)
                }
            };
        let key = self.key.clone().map_or_else(|| self.home.key(), Ok)?;
        if key.public() != brief.seat.key {
            let error = Error::input(format!(
                "the reviewer `{}` is for the key {}, which is not yours",
                brief.seat.name,
                brief.seat.key.fingerprint()
            ));
            return Err(error.hint("answer on the machine that has that key, or name it with `--key`"));
        }
        let (answered, mut blobs, transport) = match (&brief.seat.agent, &self.filled) {
            (Agent::Manual, Some(filled)) => {
                manual::read(filled, dispatch, &brief).map(|(answered, blobs)| (answered, blobs, None))?
            }
            (Agent::Manual, None) => {
                return Err(Error::input("this reviewer is a person")
                    .hint("fill in its template, and name that with `--filled`"));
            }
            _ => {
                self.choose_agent(&mut brief)?;
                let site = self.site(&handoff, true).await?;
                let (answered, blobs) =
                    site.sit(&brief, &|line| (self.progress)(Progress::Note(line))).await?;
                let send = || {
                    Transport::send(
                        &site.workshop.repo,
                        std::slice::from_ref(&answered.tree),
                        &handoff.concealed,
                        handoff.transport.url(),
                    )
                };
                let transport = (brief.step == Step::Build).then(send).transpose()?;
                (answered, blobs, transport)
            }
        };
        let link = Link { case: handoff.case, follows: dispatch };
        let events = vec![Signed::sealed(
            &key,
            Some(link),
            Utc::now(),
            Body::Answered(Box::new(answered)),
            &mut blobs,
        )];
        let reply = Reply { parcel: Parcel { events, blobs, forks: Vec::new() }, transport };
        Ok(to_json(&Envelope::sign(ANSWER_TYPE, to_json(&reply), &key)))
    }

    fn choose_agent(&self, brief: &mut Brief) -> Result<()> {
        let seat = &mut brief.seat;
        if seat.agent != Agent::Theirs {
            let refusal = || {
                Error::input(format!("the reviewer `{}` was frozen with its agent", seat.name))
                    .hint("leave out `--agent` and the command")
            };
            return self.agent.as_ref().map_or(Ok(()), |_| Err(refusal()));
        }
        let recipes = Recipes::new(&Default::default())?;
        let installed = recipes
            .installed()
            .into_iter()
            .filter(|agent| agent.recipe.can_sit(self.model.as_deref()).is_ok());
        let mut fitting =
            installed.filter(|agent| seat.family.is_none() || agent.recipe.family == seat.family);
        let found = fitting.next().map(|agent| Agent::Preset { name: agent.name.into(), recipe: None });
        let none = || {
            Error::input("no agent here can be that reviewer")
                .hint("name one with `--agent`, or give a command after `--`")
        };
        seat.agent = self.agent.clone().or(found).ok_or_else(none)?;
        seat.model = seat.model.take().or_else(|| self.model.clone());
        Ok(())
    }

    /// A private repository that holds only what the handoff brought, behind this machine's wall.
    async fn site(&self, handoff: &Handoff, is_to_be_signed: bool) -> Result<Site> {
        let scratch = Scratch::new()?;
        let root = scratch.path().join("handoff");
        std::fs::create_dir(&root).or_fail("cannot make a temporary folder")?;
        let repo = Repo::folder(
            root,
            scratch.path().join("handoff.git"),
            handoff.trees.iter().any(|tree| tree.is_sha256()),
        );
        repo.prepare()?;
        handoff.transport.receive(&repo, &handoff.trees, &handoff.concealed)?;
        let wall = sandbox::choose(self.wall, self.program, scratch.path()).await?;
        if let Some(danger) = wall.way_out().filter(|_| is_to_be_signed) {
            return Err(danger);
        }
        let (terms, concealed) = (handoff.workspace.clone(), handoff.concealed.clone());
        Ok(Site::new(Workshop::new(
            repo,
            wall,
            scratch,
            terms,
            concealed,
            std::slice::from_ref(&self.home.0),
        )))
    }

    /// Runs the checks. This needs no key, so it can be done where none is kept.
    async fn check(&self, handoff: &Handoff, parcel: Parcel) -> Result<Vec<u8>> {
        let ledger = Ledger::in_memory()?;
        let case =
            ledger.hold(&parcel)?.into_case().ok_or_else(|| Error::input("the handoff holds no case"))?;
        let (site, tree) = (
            self.site(handoff, false).await?,
            case.tree().ok_or_else(|| Error::input("the case has no tree"))?,
        );
        let (checked, blobs) =
            Clerk::new(&site, &ledger, &case, (&case.terms().base, tree), self.progress).check().await?;
        Ok(to_json(&Results {
            case: case.id,
            follows: case.head,
            checked,
            blobs: blobs.0.into_values().map(Base64).collect(),
        }))
    }
}
