//! One replayed case, and what every format says of it.

use std::collections::BTreeSet;

use super::{Standing, Tone};
use crate::error::{Cause, Context, Error, Result};
use crate::gate::decision::{Facts, Fault, Line, Link, decide};
use crate::gate::gather::{Gatherer, Search, readers_policy};
use crate::pure::events::{Digest, Event, PublicKey, WallKind};
use crate::pure::rules::{Artifact, Case, Independence, Record};
use crate::remote::share::Outlet;
use crate::show::view::Outcome;
use crate::store::git::{Objects, Repo, diff};
use crate::store::ledger::{Audit, Ledger, Replayed, Stored};
use crate::store::settings::PROJECT_FILE;

/// A ledger, and the keys whose cases may be exported from it.
#[derive(Clone, Copy)]
pub struct Archive<'a> {
    pub ledger: &'a Ledger,
    pub trusted: &'a [PublicKey],
    /// Where the policy is read from. With none, only the trusted keys are asked for.
    pub repo: Option<&'a Repo>,
    /// Says what the reader may not see. With none, they see all.
    pub outlet: Option<&'a Outlet<'a>>,
}

pub struct Exhibit {
    pub case: Case,
    pub outcome: Outcome,
    pub standing: Standing,
    pub audit: Audit,
    /// It is exported with a range, and the gate counts it for no commit there.
    pub is_discounted: bool,
    /// Why the gate would not pass its tree, although the case does.
    pub doubts: Vec<String>,
    /// A line that its change adds or edits.
    pub(super) first_edit: Option<(String, u32)>,
    /// The blobs and texts that it does without.
    pub withheld: BTreeSet<Digest>,
    stored: Vec<Stored>,
}

impl Archive<'_> {
    /// Replays a case. One that has forked, or that an unknown key opened, is refused.
    pub fn exhibit(&self, id: Digest) -> Result<Exhibit> {
        let replayed = self.ledger.replay(id)?;
        if let Some(objection) = self.objection(&replayed.record)? {
            return Err(objection);
        }
        let exhibit = self.for_the_reader(replayed)?;
        Ok(Exhibit { doubts: self.doubts(&exhibit.case)?.iter().map(Fault::to_string).collect(), ..exhibit })
    }

    pub(super) fn for_the_reader(&self, replayed: Replayed) -> Result<Exhibit> {
        let both = self.outlet.zip(replayed.record.as_case());
        let withheld =
            both.map(|(outlet, case)| outlet.withheld_from_report(case)).transpose()?.unwrap_or_default();
        if withheld.is_empty() {
            return Exhibit::of(replayed, self.ledger);
        }
        let exhibit = self
            .ledger
            .without(&withheld, || Exhibit::of(self.ledger.replay(replayed.record.id())?, self.ledger))?;
        Ok(Exhibit { withheld, ..exhibit })
    }

    /// What the gate holds against a passed case as the cover of its own change, under the policy at its base.
    pub(super) fn doubts(&self, case: &Case) -> Result<Vec<Fault>> {
        let Some(link) = Link::of(case).filter(|_| case.pass().is_some()) else { return Ok(Vec::new()) };
        let (base, ledger) = (&case.terms().base, self.ledger);
        let facts = match self.repo.filter(|repo| !repo.is_folder) {
            Some(repo) if Objects::open(repo)?.file(base, PROJECT_FILE)?.is_some() => {
                Gatherer { repo, ledger, own_keys: self.trusted }.change(base, link.tree)?
            }
            _ => {
                let line = Line::of_one(base, link.tree, readers_policy(self.trusted));
                Facts { docket: Search::new(ledger, None).docket(&line, &[])?, line }
            }
        };
        Ok(decide(&facts).faults_of(&[link], 0, 0))
    }

    /// Why a record that replays still cannot be believed.
    pub(super) fn objection(&self, record: &Record) -> Result<Option<Error>> {
        let (id, author) = (record.id().short(), record.author());
        Ok(if self.ledger.is_forked(record.id())? {
            let error = Error::failure(format!("case {id} has forked: it has two histories"));
            Some(error.hint("`--format bundle` still writes both; review the change again in a new case"))
        } else if !self.trusted.contains(&author) {
            let error = Error::failure(format!("case {id}: its signer is unknown: {author}"));
            Some(error.because(Cause::UntrustedKey).hint(
                "if you know whose key that is, list it in a file and give `export` that with `--trust`",
            ))
        } else {
            None
        })
    }
}

impl Exhibit {
    fn of(Replayed { record, events, audit }: Replayed, ledger: &Ledger) -> Result<Self> {
        let id = record.id().short();
        let case = record.into_case().ok_or_else(|| {
            Error::input(format!(
                "{id} is a record of its own, such as a carry or an approval, and not a case"
            ))
            .hint("export a range A..B that holds its commit")
        })?;
        let (outcome, standing) = (Outcome::of(&case, ledger)?, Standing::of(&case));
        let mut exhibit = Self {
            case,
            outcome,
            standing,
            audit,
            is_discounted: false,
            doubts: Vec::new(),
            first_edit: None,
            withheld: BTreeSet::new(),
            stored: events,
        };
        if let Some(artifact) = exhibit.artifact() {
            let patch = ledger.text(artifact.offer.diff)?.unwrap_or_default();
            let added =
                |file: &diff::FileDiff| Some((file.path.clone(), file.on(diff::Side::Added).next()?.new));
            exhibit.first_edit = diff::parse(&patch).iter().find_map(added);
        }
        Ok(exhibit)
    }

    pub fn is_green(&self) -> bool {
        self.tone() == Tone::Green
    }

    pub fn tone(&self) -> Tone {
        match self.standing.tone() {
            Tone::Green if self.is_discounted || !self.doubts.is_empty() => Tone::Grey,
            tone => tone,
        }
    }

    /// Its events, which the replay has checked.
    pub(super) fn events(&self) -> Result<Vec<Event>> {
        let read =
            |stored: &Stored| serde_json::from_slice(&stored.signed.body).or_fail("cannot read an event");
        self.stored.iter().map(read).collect()
    }

    /// The size of the ledger at its last event.
    pub(super) fn last_seq(&self) -> u64 {
        self.stored.last().map_or(0, |last| last.seq)
    }

    /// The artifact that the verdict is on, which need not be the latest.
    pub(super) fn artifact(&self) -> Option<&Artifact> {
        self.case.artifacts.iter().rfind(|artifact| Some(&artifact.offer.tree) == self.case.judged_tree())
    }

    /// The diff that was judged or, where that is withheld, a line that names it.
    pub fn patch(&self, ledger: &Ledger) -> Result<Vec<u8>> {
        let artifact = self.artifact().ok_or_else(|| {
            let id = self.case.id.short();
            Error::input(format!("case {id} has no work in it yet"))
                .hint(format!("`tribunal resume {id}` goes on"))
        })?;
        let diff = artifact.offer.diff;
        let patch = ledger.shared_blob(diff)?.filter(|_| !self.withheld.contains(&diff));
        Ok(patch.unwrap_or_else(|| format!("The diff is withheld. Its BLAKE3 hash is {diff}.\n").into()))
    }

    pub(super) fn title(&self) -> String {
        self.outcome.title.clone()
    }

    /// The standing, and the rule that gave it.
    pub(super) fn summary(&self) -> String {
        let reasons = self.outcome.reasons.iter().map(|reason| format!(" {reason}."));
        format!("{}: {}{}", self.standing, self.standing.meaning(), reasons.collect::<String>())
    }

    /// What a reader should know before relying on the verdict.
    pub(super) fn cautions(&self) -> Vec<String> {
        let outcome = &self.outcome;
        let cautions = [
            (self.is_discounted, "The gate counts this case for no commit of the range."),
            (!self.case.covers_code(), "This case judged a plan or some paths only, so it covers no commit."),
            (
                self.case.judged_tree() != self.case.tree(),
                "The verdict is on an earlier tree; criteria, checks and findings are as the last one left them.",
            ),
            (outcome.wall == WallKind::None, "Agents and checks ran in no sandbox."),
            (
                outcome.independence == Independence::NoModel,
                "No model reviewed this: only checks and tools ran.",
            ),
            (outcome.same_family, "The trial was allowed the doer's own model family."),
        ];
        let doubts = self.doubts.iter().map(|doubt| format!("The gate does not pass this tree: {doubt}."));
        let withheld =
            outcome.withheld.iter().map(|withheld| format!("Withheld as unpublished or erased: {withheld}."));
        doubts
            .chain(withheld)
            .chain(outcome.erasures.iter().cloned())
            .chain(cautions.into_iter().filter(|(holds, _)| *holds).map(|(_, caution)| caution.into()))
            .collect()
    }
}
