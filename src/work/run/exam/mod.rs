//! Measuring a panel on changes whose soundness is known.
//!
//! Each item is a case in a ledger of its own, under a key that no gate trusts. So none follows another, none counts
//! anywhere, and an exam that is run again takes up where it stopped.

mod items;
mod marks;

use std::path::{Path, PathBuf};
use std::time::Duration;

pub use items::Item;
pub use marks::{Marks, Panel};

use super::follow::Candidate;
use super::opening::Start;
use super::{Progress, Session};
use crate::error::{Error, Result};
use crate::pure::events::{CheckCommand, Decimal, Digest, Oid, PublicKey, to_json};
use crate::pure::rules::Case;
use crate::store::git::log;
use crate::store::ledger::Envelope;
use crate::store::settings::{Drafted, Drafter, Layer, Request};
use crate::work::agent::Runnable;
use crate::work::workspace::write_file;
use items::{Maker, read_given};
use marks::Difference;

const MEDIA_TYPE: &str = "application/vnd.tribunal.exam+json";
/// How far back an exam with no range looks.
const MAX_COMMITS: usize = 300;
/// What a call is taken to read besides the diff, and to write. It is a guess: a model may open many files.
const TOKENS_OF_A_CALL: u64 = 30_000;

pub enum Source {
    /// So many commits, from the newest of a range.
    History {
        from: Option<Oid>,
        count: usize,
    },
    File(PathBuf),
}

pub struct Exam<'a> {
    session: &'a Session<'a>,
    /// The settings are this commit's, whatever an item's own base had.
    head: Oid,
    project: Layer,
    panels: Vec<(Request, Drafted)>,
}

#[derive(Default)]
pub struct Purse {
    pub tokens: Option<u64>,
    pub cost: Option<Decimal>,
}

fn folder_beside(ledger: &Path) -> PathBuf {
    ledger.with_file_name("exams")
}

/// The results that `key` has signed, each with its file's name and bytes.
pub fn signed_results(ledger: &Path, key: PublicKey) -> Vec<(String, Vec<u8>, Marks)> {
    let mut results = Vec::new();
    for file in std::fs::read_dir(folder_beside(ledger).join("results")).into_iter().flatten().flatten() {
        let bytes = std::fs::read(file.path()).unwrap_or_default();
        let envelope = serde_json::from_slice::<Envelope>(&bytes).ok();
        let marks = envelope
            .and_then(|envelope| serde_json::from_slice::<Marks>(envelope.open(MEDIA_TYPE, &[key])?.0).ok());
        results.extend(marks.map(|marks| (file.file_name().to_string_lossy().into_owned(), bytes, marks)));
    }
    results.sort_by_key(|(.., marks)| marks.taken);
    results
}

impl<'a> Exam<'a> {
    /// `requests` has one panel's settings, or two to compare.
    pub fn new(session: &'a Session<'a>, head: Oid, requests: Vec<Request>) -> Result<Self> {
        let (repo, mut panels) = (&session.repo, Vec::new());
        let tree = repo.tree_of(&head)?;
        let project = Layer::project(repo, &tree)?;
        for request in requests {
            let drafted = Drafter::new(repo, &session.key, &session.mask, &request, &tree, project.clone())?
                .draft(Some(&tree), true)?;
            panels.push((request, drafted));
        }
        Ok(Self { session, head, project, panels })
    }

    fn folder(&self) -> PathBuf {
        folder_beside(self.session.ledger.path())
    }

    /// This runs tests, and no model.
    pub async fn items(&self, source: &Source) -> Result<Vec<Item>> {
        let (session, Drafted { terms, blobs, case_file, .. }) = (self.session, &self.panels[0].1);
        let runnable = |check: &crate::pure::events::Check| Runnable {
            id: check.id.clone(),
            command: match &check.run {
                CheckCommand::Visible(command) => command.clone(),
                CheckCommand::Hidden(digest) => String::from_utf8_lossy(&blobs.0[digest]).into_owned(),
            },
            is_hidden: check.visible().is_none(),
            timeout: Duration::from_millis(check.timeout_ms),
            report: check.report.clone(),
        };
        let site =
            session.site_for(terms.workspace.clone(), terms.concealed.clone(), case_file.as_deref())?;
        let (checks, mut items) = (Vec::from_iter(terms.checks.iter().map(runnable)), Vec::new());
        let maker = Maker { site: &site, terms, checks: &checks };
        let (from, count) = match source {
            Source::History { from, count } => (from, *count),
            Source::File(file) => {
                for (number, given) in (1..).zip(read_given(file)?) {
                    items.push(
                        maker
                            .of_given(&given)
                            .await
                            .map_err(|error| error.at(format_args!("item {number}")))?,
                    );
                }
                return Ok(items);
            }
        };
        let commits = session.repo.log(from.as_ref(), &self.head)?;
        let line = log::first_parents(&commits, &self.head);
        for commit in line.iter().rev().take(if from.is_some() { usize::MAX } else { MAX_COMMITS }) {
            if items.len() >= 2 * count {
                break;
            }
            let file = self.folder().join(format!(
                "items/{}.json",
                Digest::of(to_json(&(&commit.id, &terms.checks, &terms.unmutated)))
            ));
            let known: Option<Vec<Item>> =
                std::fs::read(&file).ok().and_then(|json| serde_json::from_slice(&json).ok());
            let is_still_there = |item: &Item| session.repo.has_object(&item.tree).unwrap_or(false);
            let pair = match known.filter(|pair| pair.iter().all(is_still_there)) {
                Some(pair) => pair,
                None => maker.of_commit(commit).await?,
            };
            // That a commit gives nothing may be for want of a dependency, so it is not kept.
            if !pair.is_empty() {
                session.note(format!("Made a sound and a broken change from {}", commit.id.short()));
                write_file(&file, &to_json(&pair))?;
            }
            items.extend(pair);
        }
        Ok(items)
    }

    /// Model calls, with no second try or synthesis; and a guess at their tokens.
    pub fn estimate(&self, items: &[Item]) -> Result<(usize, u64)> {
        let voices = |(_, drafted): &(_, Drafted)| match drafted.terms.effort {
            crate::pure::events::Effort::Quick => 1,
            crate::pure::events::Effort::Full => drafted.terms.voices().count(),
        };
        let (calls, repo, mut tokens) =
            (self.panels.iter().map(voices).sum::<usize>(), &self.session.repo, 0);
        for item in items {
            tokens += calls as u64
                * (TOKENS_OF_A_CALL
                    + repo.patch(&repo.tree_of(&item.base)?, &item.tree, &[])?.len() as u64 / 3);
        }
        Ok((calls * items.len(), tokens))
    }

    /// Has each panel judge each item while the purse lasts, and signs the result. Gives that, and its file.
    pub async fn sit(&self, items: &[Item], purse: &Purse) -> Result<(Marks, PathBuf)> {
        let panel = |(_, Drafted { terms, .. }): &(_, Drafted)| {
            let id = Digest::of(to_json(&(
                &terms.seats,
                &terms.rubric,
                terms.prompts,
                terms.protocol,
                terms.effort,
                &terms.standards,
            )));
            Panel { id: Some(id), effort: terms.effort, ..Panel::default() }
        };
        let mut panels: Vec<Panel> = self.panels.iter().map(panel).collect();
        for (number, item) in (1..).zip(items) {
            let seats = || panels.iter().flat_map(|panel| panel.seats.values());
            let (tokens, cost) = (
                seats().map(|seat| seat.tokens).fold(0, u64::saturating_add),
                Decimal(seats().filter_map(|seat| Some(seat.cost?.0)).sum()),
            );
            if purse.tokens.is_some_and(|most| tokens >= most) || purse.cost.is_some_and(|most| cost >= most)
            {
                break;
            }
            for (panel, (request, _)) in panels.iter_mut().zip(&self.panels) {
                let ledger = format!(
                    "cases/{}.db",
                    Digest::of(to_json(&(panel.id, &item.base, &item.tree, &item.task))).short()
                );
                let case = self.judge(item, request, &self.folder().join(&ledger)).await;
                let case = case.map_err(|error| {
                    error.at(format_args!("item {number}, which the same command takes up again"))
                })?;
                let (kind, verdict) =
                    (if item.is_broken { "broken" } else { "sound" }, case.adjudicate().verdict);
                self.session.note(format!("{number} of {}, {} ({kind}): {verdict}", items.len(), item.name));
                panel.add(item, &case, ledger);
            }
        }
        let name = Digest::of(to_json(&(Vec::from_iter(panels.iter().map(|panel| panel.id)), items)));
        let (panel, against) = (panels.remove(0), panels.pop());
        let (difference, left) =
            (against.as_ref().map(|second| Difference::of(&panel, second)), items.len() - panel.items.len());
        let marks = Marks { taken: chrono::Utc::now(), panel, against, difference, left };
        let file = self.folder().join(format!("results/{}.dsse.json", name.short()));
        write_file(&file, &to_json(&Envelope::sign(MEDIA_TYPE, to_json(&marks), &self.session.key)))?;
        Ok((marks, file))
    }

    async fn judge(&self, item: &Item, request: &Request, ledger: &Path) -> Result<Case> {
        let only_the_work = |progress: Progress| {
            if matches!(progress, Progress::Began { .. } | Progress::Ended { .. } | Progress::Answered { .. })
            {
                (self.session.progress)(progress);
            }
        };
        let session = self.session.aside(ledger, &only_the_work)?;
        let start = Start {
            commit: Some(item.base.clone()),
            tree: session.repo.tree_of(&item.base)?,
            branch: None,
            project: self.project.clone(),
        };
        let drafted = session.draft(
            &Request { task: item.task.clone(), ..request.clone() },
            &start,
            Some(&item.tree),
        )?;
        let candidate = Candidate {
            subjects: Vec::from_iter(item.subject.clone()),
            ..Candidate::new(item.tree.clone(), Vec::new())
        };
        let case = session.find_or_freeze(&drafted, &start, Some(&candidate))?;
        let stop = session.go_on(case, Some(&candidate)).await?;
        // Interruptions are no verdict on the work, however many there were.
        if stop.case.adjudicate().reasons.contains(&crate::pure::events::Reason::Interrupted) {
            drop(session);
            let _ = std::fs::remove_file(ledger);
            return Err(stop
                .interruption
                .unwrap_or_else(|| Error::failure("its reviewers were interrupted again and again")));
        } else if stop.case.verdict().is_none() {
            return Err(stop.interruption.unwrap_or_else(|| {
                Error::input("it waits for a reviewer that works elsewhere")
                    .hint("examine a panel whose reviewers all run here")
            }));
        }
        Ok(stop.case)
    }
}
