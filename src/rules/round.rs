//! A round: a review, the protocol's further steps, and what they settle.

use super::case::Phase;
use super::{Agenda, Case, Hearing, Sitting, Vote};
use crate::events::{Oid, Review, Role, Source, Step, Verdict};

#[derive(Debug, Clone)]
pub struct Round {
    pub tree: Oid,
    /// The review, then any others.
    pub hearings: Vec<Hearing>,
    pub votes: Vec<Vote>,
    pub closed: bool,
    /// What it last earned its tree, budgets aside.
    pub verdict: Option<Verdict>,
}

impl Round {
    pub fn hearing(&self, step: Step) -> Option<&Hearing> {
        self.hearings.iter().find(|hearing| hearing.agenda.step == step)
    }

    pub fn reviewers(&self) -> &[Sitting] {
        self.hearing(Step::Review).map_or(&[], |hearing| &hearing.sittings)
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
        let terms = &self.frozen.terms;
        let reviews = |&seat: &usize| matches!(terms.seats[seat].role, Role::Verifier | Role::Adversary);
        let seats = (0..terms.seats.len()).filter(reviews).collect();
        let agenda = Agenda { step: Step::Review, seats, findings: Vec::new(), dimensions: Vec::new() };
        let Some(artifact) = self.artifacts.last_mut() else { return };
        artifact.round = Some(self.rounds.len());
        let (tree, hearings) = (artifact.offer.tree.clone(), vec![Hearing::new(agenda)]);
        self.rounds.push(Round { tree, hearings, votes: Vec::new(), closed: false, verdict: None });
        self.phase = Phase::Sitting;
    }

    pub(super) fn close_finished_hearings(&mut self) {
        while let Some(step) = self.hearing().filter(|hearing| hearing.is_finished()).map(|h| h.agenda.step) {
            self.enter_hearing(step);
            let agenda = self.round().and_then(|round| self.procedure().after(step, self, round));
            match (agenda, self.rounds.last_mut()) {
                (Some(agenda), Some(round)) => round.hearings.push(Hearing::new(agenda)),
                _ => {
                    self.close_round();
                    self.phase = Phase::Resting;
                    self.verdict_due = true;
                }
            }
        }
    }

    /// Keeps what seats have found in a round that a person ends early, so that it cannot be dodged.
    pub(super) fn cut_round_short(&mut self) {
        if let Some(step) = self.hearing().map(|hearing| hearing.agenda.step) {
            self.enter_hearing(step);
            self.settle_findings();
            self.phase = Phase::Resting;
        }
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
        self.note_met_defects();
        if let Some(round) = self.rounds.last_mut() {
            round.closed = true;
        }
    }
}
