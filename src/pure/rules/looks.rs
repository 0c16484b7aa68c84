//! How much of a change each look takes in: who reviews, further passes over a large one, and narrower later looks.

use std::collections::BTreeSet;

use super::{Artifact, Case, Consensus, DispatchEnd, DispatchRecord, Finding, Round, Sitting, Try};
use crate::pure::events::{Agent, Effort, Oid, Opaque, Role, Source, Verdict};

const USUAL_PASSES: u32 = 12;
/// As much of a diff as one prompt quotes.
pub const BYTES_OF_A_LOOK: usize = 60_000;
const MOST_PASSES_OVER_A_FILE: usize = 2;

impl Case {
    /// At `quick` effort, the voice that reviews and the one that is held back.
    pub fn quick_voices(&self) -> Option<(usize, usize)> {
        let terms = Some(self.terms()).filter(|terms| terms.effort == Effort::Quick)?;
        let first = terms.voices().find(|(_, seat)| seat.role == Role::Adversary)?.0;
        let others = terms.voices().filter(|(seat, _)| *seat != first);
        Some((first, others.min_by_key(|(_, seat)| seat.family == terms.seats[first].family)?.0))
    }

    /// The seats that review in the round that is about to open.
    pub(super) fn reviewing_seats(&self) -> Vec<usize> {
        let seats = &self.terms().seats;
        let mut reviewing: Vec<usize> = (0..seats.len())
            .filter(|&seat| matches!(seats[seat].role, Role::Verifier | Role::Adversary))
            .collect();
        if let Some((first, second)) = self.quick_voices() {
            let needs_two = self.findings.iter().any(|one| {
                one.voices >= 2 && (one.is_outstanding() || (one.is_downgraded() && self.stands(one)))
            });
            reviewing.retain(|&seat| !seats[seat].voice || seat == first || (seat == second && needs_two));
        }
        reviewing
    }

    /// Of the files that a voice must cite, those that none has on that tree.
    pub fn uncited<'a>(&self, artifact: &'a Artifact) -> Vec<&'a (Opaque, u64)> {
        if artifact.offer.to_read.is_empty() {
            return Vec::new();
        }
        let mut cited = BTreeSet::new();
        for round in self.rounds.iter().filter(|round| round.tree == artifact.offer.tree) {
            let sittings = round
                .reviewers()
                .iter()
                .chain(round.passes())
                .filter(|one| self.terms().seats[one.seat].voice);
            for tried in sittings.flat_map(|sitting| &sitting.tries).filter(|tried| Try::is_valid(tried)) {
                let places =
                    tried.answer.citations().into_iter().filter_map(|citation| citation.place.as_ref());
                cited.extend(
                    places
                        .filter(|place| matches!(place.source, Source::Artifact | Source::Base))
                        .map(|place| &place.path),
                );
            }
        }
        artifact.offer.to_read.iter().filter(|(file, _)| !cited.contains(&file.path)).collect()
    }

    /// Whether an unread file is so only because no voice got to it.
    pub fn is_uncited(&self, path: &str) -> bool {
        self.artifact()
            .is_some_and(|artifact| artifact.offer.to_read.iter().any(|(file, _)| file.path == path))
    }

    /// Gives each voice a share of the files that nobody has cited. False if there is no pass to make, or no budget for one.
    pub(super) fn call_passes(&mut self) -> bool {
        let Some((artifact, round)) =
            self.artifact().zip(self.rounds.last()).filter(|_| self.spent_budget().is_none())
        else {
            return false;
        };
        let times_asked =
            |file: &Opaque| round.passes().iter().filter(|pass| pass.files.contains(&file.path)).count();
        let mut left = self.uncited(artifact);
        left.retain(|(file, _)| times_asked(file) < MOST_PASSES_OVER_A_FILE);
        left.sort_by_key(|(file, _)| times_asked(file));
        let can_pass = |seat: &usize| {
            self.terms().seats[*seat].voice && self.terms().seats[*seat].agent != Agent::Manual
        };
        let voices = round.reviews().map(|(seat, _)| seat).filter(can_pass);
        let room = (self.budget.passes.unwrap_or(USUAL_PASSES) as usize).saturating_sub(round.passes().len());

        let (mut left, mut passes) = (left.into_iter().peekable(), Vec::new());
        for seat in voices.take(room) {
            let (mut files, mut bytes) = (Vec::new(), 0_u64);
            while let Some((file, size)) = left.next_if(|(_, size)| {
                files.is_empty() || bytes.saturating_add(*size) <= BYTES_OF_A_LOOK as u64
            }) {
                files.push(file.path.clone());
                bytes = bytes.saturating_add(*size);
            }
            if !files.is_empty() {
                passes.push(Sitting::of(seat, files));
            }
        }
        let review = self.rounds.last_mut().and_then(|round| round.hearings.first_mut());
        review.filter(|_| !passes.is_empty()).map(|review| review.sittings.extend(passes)).is_some()
    }

    /// The tree of the last round that a later look can build on: the frozen seats heard all of it, and whatever they
    /// held against it is a defect that the later look will be told of.
    pub fn last_whole_look(&self) -> Option<&Oid> {
        let (index, round) = self
            .rounds
            .iter()
            .enumerate()
            .rfind(|(_, round)| round.closed)
            .filter(|_| !self.is_under_rules_1())?;
        let artifact = self.artifacts.iter().rfind(|artifact| artifact.round == Some(index))?;
        let by_a_fallback = |dispatch: &DispatchRecord| {
            let has_fallen_back = matches!(&dispatch.end, Some(DispatchEnd::Answered { usage, .. }) if usage.fallback.is_some());
            has_fallen_back
                && dispatch.call.round as usize == index + 1
                && dispatch.call.step != crate::pure::events::Step::Build
        };
        let shows_why = |finding: &Finding| finding.round == index + 1 && finding.was_outstanding();
        let is_whole = is_heard(round, self.dimensions().len())
            && self.uncited(artifact).is_empty()
            && !self.dispatches.iter().any(by_a_fallback)
            && (round.verdict.is_some_and(Verdict::is_shippable) || self.findings.iter().any(shows_why));
        is_whole.then_some(&round.tree)
    }
}

fn is_heard(round: &Round, dimensions: usize) -> bool {
    !round.reviewers().iter().any(Sitting::is_lost)
        && (0..dimensions).all(|dimension| matches!(round.tally(dimension).consensus, Consensus::Agreed(_)))
}
