//! The verdict.

use num_rational::Ratio;

use super::case::Phase;
use super::{Case, Consensus, Ending, Finding, Mark, Round, State};
use crate::pure::events::{Criterion, FindingId, Fraction, Judgement, Reason, Remedy, Ruling, Verdict};

impl Case {
    /// The verdict on the case as it stands. It is total, and short of a closed round it never ships.
    pub fn adjudicate(&self) -> Judgement {
        let tree = self.tree().cloned();
        let plain =
            |verdict, reason| Judgement { verdict, reasons: vec![reason], tree: tree.clone(), overall: None };
        match &self.ending {
            Some(Ending::Abandoned) => return plain(Verdict::Block, Reason::Abandoned),
            Some(Ending::Accepted(judgement) | Ending::Overridden(judgement)) => return judgement.clone(),
            None => {}
        }
        let halt = self.halt();
        if halt == Some(Reason::Interrupted) || !matches!(self.phase, Phase::Building | Phase::Resting) {
            return halt
                .map_or(plain(Verdict::Iterate, Reason::Unfinished), |halt| plain(Verdict::Escalate, halt));
        }
        let mut judgement = self.judge_artifact();
        let obstacles: Vec<Reason> = match judgement.verdict {
            Verdict::Iterate => [
                self.doer.stop(),
                self.failure_that_is_not_the_doers(),
                (!self.has_round_left()).then_some(Reason::NoRoundLeft),
                (self.has_doer() && !self.has_dispatch_left()).then_some(Reason::NoDispatchLeft),
                self.spent_budget(),
            ]
            .into_iter()
            .flatten()
            .collect(),
            Verdict::ShipWithCaveats => self.doer.stop().into_iter().collect(),
            Verdict::Ship | Verdict::Block | Verdict::Escalate => Vec::new(),
        };
        if !obstacles.is_empty() {
            judgement.verdict = Verdict::Escalate;
            judgement.reasons.splice(..0, obstacles);
        }
        judgement
    }

    /// What the present artifact has earned, leaving budgets and the doer aside.
    pub fn judge_artifact(&self) -> Judgement {
        let tree = self.tree().cloned();
        let Some(round) = self.round().filter(|round| round.closed) else {
            let mut reasons = self.check_failures();
            if reasons.is_empty() {
                reasons.push(if tree.is_some() { Reason::Unfinished } else { Reason::NothingBuilt });
            }
            return Judgement { verdict: Verdict::Iterate, reasons, tree, overall: None };
        };
        let overall = round.overall(self.dimensions());
        let Table { block, unheard, iterate, undecided, caveats } = self.table(round);
        let rows = [
            (Verdict::Block, block),
            (Verdict::Escalate, unheard),
            (Verdict::Iterate, iterate),
            (Verdict::Escalate, undecided),
            (Verdict::ShipWithCaveats, caveats),
        ];
        let (verdict, reasons) =
            rows.into_iter().find(|(_, reasons)| !reasons.is_empty()).unwrap_or((Verdict::Ship, Vec::new()));
        Judgement { verdict, reasons, tree, overall }
    }

    pub(super) fn table(&self, round: &Round) -> Table {
        let terms = self.terms();
        let overall = round.overall(self.dimensions());
        let mut table = Table::default();
        let in_state = |state| self.findings.iter().filter(move |finding| finding.state == state);

        let lost = round.reviewers().iter().filter(|sitting| sitting.is_lost());
        table.unheard.extend(lost.map(|sitting| Reason::LostSeat(terms.seats[sitting.seat].name.clone())));
        table.iterate.extend(self.once_each(in_state(State::Confirmed), Reason::Confirmed));
        for (index, dimension) in self.dimensions().iter().enumerate() {
            let (tally, name) = (round.tally(index), &dimension.name);
            match tally.consensus {
                Consensus::NoQuorum => table.unheard.push(Reason::NoQuorum(name.clone())),
                Consensus::Deadlock => table.unheard.push(Reason::Deadlock(name.clone())),
                Consensus::Agreed(_) => {}
            }
            if tally.blocked {
                table.iterate.push(Reason::BlockedDimension(name.clone()));
                let unsound = in_state(State::Confirmed).filter(|finding| {
                    matches!(finding.claim.remedy, Remedy::Structural | Remedy::Unsafe)
                        && finding
                            .claim
                            .dimension
                            .as_ref()
                            .is_some_and(|named| named.eq_ignore_ascii_case(name))
                });
                table.block.extend(self.once_each(unsound, Reason::Unsound));
            }
        }
        let target = Fraction::from(terms.rubric.target).0;
        let is_under = |line| overall.is_some_and(|overall| overall.0 < line);
        if is_under(target - Ratio::new(1, 10)) {
            table.iterate.push(Reason::FarBelowTarget);
        }

        table.undecided.extend(self.once_each(in_state(State::Open), Reason::Open));
        let unvouched = terms.criteria.iter().filter(|criterion| self.vouched_by(criterion).is_empty());
        table.undecided.extend(unvouched.map(|criterion| Reason::Unvouched(criterion.id.clone())));
        table.undecided.extend(self.unread().map(|path| Reason::Unread(path.to_owned())));

        if is_under(target) {
            table.caveats.push(Reason::BelowTarget);
        }
        let deferred = in_state(State::Deferred).filter(|finding| finding.accepted.is_none());
        table.caveats.extend(self.once_each(deferred, Reason::Deferred));
        for caveat in self.grouped(self.caveats()).iter().map(|group| group[0]) {
            if caveat.is_downgraded() && !(self.is_under_rules_1() && caveat.mark == Some(Mark::Older)) {
                table.caveats.push(Reason::Downgraded(caveat.group));
            } else if self.dimensions().is_empty() {
                table.caveats.push(Reason::Caveat(caveat.group));
            }
        }
        self.procedure().amend(self, round, &mut table);
        table
    }

    /// One reason for each group of matching findings.
    pub(super) fn once_each<'a>(
        &'a self,
        findings: impl Iterator<Item = &'a Finding>,
        reason: fn(FindingId) -> Reason,
    ) -> Vec<Reason> {
        self.grouped(findings).iter().map(|group| reason(group[0].group)).collect()
    }

    /// The checks, seats and people that vouch for `criterion` on the present artifact.
    pub fn vouched_by(&self, criterion: &Criterion) -> Vec<String> {
        let (terms, id) = (self.terms(), &criterion.id);
        let runs = self.artifact().and_then(|artifact| artifact.checked.as_ref());
        let checks = terms.checks.iter().zip(runs.into_iter().flat_map(|checked| &checked.checks));
        let checks = checks.filter(|(check, ran)| ran.run.passed() && check.covers.contains(id));
        let seats = self.round().into_iter().flat_map(|round| round.vouchers(id));
        let is_dismissal = |ruling: &Ruling| matches!(ruling, Ruling::Dismiss(named) if named == id);
        let people = self.decisions.iter().filter(|made| made.decision.rulings.iter().any(is_dismissal));
        (checks.map(|(check, _)| format!("check {}", check.id)))
            .chain(seats.map(|seat| terms.seats[seat].name.clone()))
            .chain(people.map(|made| format!("decision by {}", self.speaker_name(&made.word))))
            .collect()
    }

    /// Changed files that no seat can read or that none did, and that no person has vouched for at their present version.
    pub fn unread(&self) -> impl Iterator<Item = &str> {
        let opaque = self.artifact().into_iter().flat_map(|artifact| &artifact.offer.opaque);
        let uncited = self.artifact().into_iter().flat_map(|artifact| self.uncited(artifact));
        opaque
            .chain(uncited.map(|(file, _)| file))
            .filter(|entry| !self.vouched_files().any(|(vouched, _)| vouched == *entry))
            .map(|entry| entry.path.as_str())
    }
}

/// The rows of the verdict table, in order. The first that has a reason decides.
#[derive(Default)]
pub(super) struct Table {
    pub block: Vec<Reason>,
    /// ESCALATE: the review itself is incomplete.
    pub unheard: Vec<Reason>,
    pub iterate: Vec<Reason>,
    /// ESCALATE: a question is left for a person.
    pub undecided: Vec<Reason>,
    pub caveats: Vec<Reason>,
}
