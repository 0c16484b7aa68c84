//! A round: a review, the protocol's further steps, and what they settle.

use super::case::Phase;
use super::{Agenda, Case, Hearing, Sitting, Vote};
use crate::pure::events::{Oid, Review, Source, Step, Verdict};

#[derive(Debug, Clone)]
pub struct Round {
    pub tree: Oid,
    /// The review, then any others.
    pub hearings: Vec<Hearing>,
    pub votes: Vec<Vote>,
    /// The fewest scores that make a consensus.
    pub(super) quorum: usize,
    /// The review is over, and its findings wait for the clerk to group them.
    pub(super) awaits_groups: bool,
    pub closed: bool,
    /// What it last earned its tree, budgets aside.
    pub verdict: Option<Verdict>,
}

impl Round {
    pub fn hearing(&self, step: Step) -> Option<&Hearing> {
        self.hearings.iter().find(|hearing| hearing.agenda.step == step)
    }

    pub fn reviewers(&self) -> &[Sitting] {
        self.hearing(Step::Review).map_or(&[], |hearing| &hearing.sittings[..hearing.agenda.seats.len()])
    }

    /// The further passes that followed the reviews.
    pub fn passes(&self) -> &[Sitting] {
        self.hearing(Step::Review).map_or(&[], |hearing| &hearing.sittings[hearing.agenda.seats.len()..])
    }

    /// Each seat's last valid review.
    pub fn reviews(&self) -> impl Iterator<Item = (usize, &Review)> {
        self.reviewers().iter().filter_map(|sitting| Some((sitting.seat, sitting.reviews().last()?)))
    }

    /// The seats that list `id` under `met`, with a citation in the artifact or in a check's output.
    pub fn vouchers<'a>(&'a self, id: &'a str) -> impl Iterator<Item = usize> + 'a {
        let vouches = move |review: &Review| {
            let entries = review.met.iter().filter(|met| met.criterion.trim().eq_ignore_ascii_case(id));
            let mut places =
                entries.flat_map(|met| &met.evidence).filter_map(|citation| citation.place.as_ref());
            places.any(|place| matches!(place.source, Source::Artifact | Source::Check))
        };
        self.reviews().filter(move |(_, review)| vouches(review)).map(|(seat, _)| seat)
    }

    pub(super) fn is_untouched(&self) -> bool {
        !self.closed && self.hearings.iter().all(Hearing::is_untouched)
    }
}

impl Case {
    /// The round on the present artifact since its latest checks.
    pub fn round(&self) -> Option<&Round> {
        self.rounds.get(self.artifact()?.round?)
    }

    pub(super) fn open_round(&mut self) {
        let seats = self.reviewing_seats();
        let quorum = self.quick_voices().map_or(2, |(_, second)| 1 + usize::from(seats.contains(&second)));
        let agenda = Agenda { step: Step::Review, seats, findings: Vec::new(), dimensions: Vec::new() };
        let Some(artifact) = self.artifacts.last_mut() else { return };
        artifact.round = Some(self.rounds.len());
        let (tree, hearings) = (artifact.offer.tree.clone(), vec![Hearing::new(agenda)]);
        self.rounds.push(Round {
            tree,
            hearings,
            votes: Vec::new(),
            quorum,
            awaits_groups: false,
            closed: false,
            verdict: None,
        });
        self.phase = Phase::Sitting;
    }

    pub(super) fn awaits_groups(&self) -> bool {
        self.rounds.last().is_some_and(|round| round.awaits_groups)
    }

    pub(super) fn close_finished_hearings(&mut self) {
        while let Some(step) = self.hearing().filter(|hearing| hearing.is_finished()).map(|h| h.agenda.step) {
            if self.awaits_groups() || (step == Step::Review && self.call_passes()) {
                return;
            }
            self.enter_hearing(step);
            if step == Step::Review && self.has_findings_to_group() {
                self.await_groups(true);
            } else {
                self.go_on_after(step);
            }
        }
    }

    pub(super) fn go_on_after_review(&mut self) {
        self.await_groups(false);
        self.go_on_after(Step::Review);
    }

    fn await_groups(&mut self, awaits: bool) {
        if let Some(round) = self.rounds.last_mut() {
            round.awaits_groups = awaits;
        }
    }

    fn go_on_after(&mut self, step: Step) {
        let agenda = self.round().and_then(|round| self.procedure().after(step, self, round));
        if let Some((agenda, round)) = agenda.zip(self.rounds.last_mut()) {
            round.hearings.push(Hearing::new(agenda));
        } else {
            self.close_round();
            self.phase = Phase::Resting;
            self.verdict_due = true;
        }
    }

    /// Keeps what seats have found in a round that a person ends early, so that it cannot be dodged.
    pub(super) fn cut_round_short(&mut self) {
        let Some(step) = self.hearing().map(|hearing| hearing.agenda.step) else { return };
        if !self.awaits_groups() {
            self.enter_hearing(step);
        }
        self.await_groups(false);
        self.settle_findings();
        self.phase = Phase::Resting;
    }

    fn enter_hearing(&mut self, step: Step) {
        if step == Step::Review {
            self.enter_findings();
            self.enter_votes();
        } else {
            self.enter_reactions();
            self.revise_votes();
        }
    }

    pub(super) fn close_round(&mut self) {
        self.settle_findings();
        self.note_cleared_defects();
        self.raise_doubts();
        if let Some(round) = self.rounds.last_mut() {
            round.closed = true;
        }
    }
}
