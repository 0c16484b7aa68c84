//! What seats hold against the work without a defect to show for it. Each becomes an open finding.

use super::{Case, Finding, Mark, Round, State};
use crate::pure::events::{Agent, Answer, Claim, Digest, Prose, Remedy, Review, Severity, Verdict};

/// Each seat's own words, by its name.
type Said = Vec<(String, Prose)>;

fn sends_back(review: &Review) -> bool {
    matches!(review.recommendation, Some(Verdict::Iterate | Verdict::Block))
}

impl Case {
    /// The voices that were asked to review, whether or not they answered.
    pub(super) fn reviewing_voices(&self, round: &Round) -> Vec<usize> {
        let seats = round.reviewers().iter().map(|sitting| sitting.seat);
        seats.filter(|&seat| self.terms().seats[seat].voice).collect()
    }

    pub(super) fn is_a_person(&self, seat: usize) -> bool {
        self.terms().seats[seat].agent == Agent::Manual
    }

    pub(super) fn raise_doubts(&mut self) {
        let Some(round) = self.rounds.last().filter(|_| !self.is_under_rules_1()) else { return };
        let mut doubts = Vec::new();
        if let Some(said) = self.unproven(round) {
            doubts.push((
                Mark::Unproven,
                "Most reviewers reported a defect whose evidence did not hold",
                said,
            ));
        }
        for (seat, review) in round.reviews() {
            if self.is_a_person(seat) && sends_back(review) {
                let said = vec![(self.terms().seats[seat].name.clone(), review.summary.clone())];
                doubts.push((Mark::Objection, "A person who reviewed it would not ship it", said));
            }
        }
        if let Some(said) = self.unexplained(round).filter(|_| doubts.is_empty()) {
            doubts.push((Mark::Unexplained, "Most reviewers would not ship it, and showed no defect", said));
        }
        let tree = round.tree.clone();
        for (mark, title, said) in doubts {
            let id = self.next_finding_id();
            let remedy = if mark == Mark::Objection { Remedy::Human } else { Remedy::Local };
            let claim = Claim { remedy, ..Claim::new(Severity::Major, title) };
            let mut names: Vec<&str> = said.iter().map(|(name, _)| name.as_str()).collect();
            names.dedup();
            self.findings.push(Finding {
                round: self.rounds.len(),
                by: names.join(", "),
                voices: names.len(),
                mark: Some(mark),
                said,
                ..Finding::new(id, self.id.then(Digest::of(id.to_string())), tree.clone(), claim, State::Open)
            });
        }
    }

    /// Where most voices had a defect refuted on their last try, those defects.
    fn unproven(&self, round: &Round) -> Option<Said> {
        let voices = self.reviewing_voices(round);
        let (mut said, mut seats) = (Vec::new(), 0);
        for sitting in round.reviewers().iter().filter(|sitting| voices.contains(&sitting.seat)) {
            let last = sitting.tries.iter().rfind(|tried| matches!(tried.answer, Answer::Review(_)));
            let claims = last.map_or(&[][..], |tried| tried.answer.claims());
            let refuted: Vec<&Claim> =
                claims.iter().filter(|claim| claim.is_defect() && !claim.stands()).collect();
            seats += usize::from(!refuted.is_empty());
            for words in refuted.iter().flat_map(|claim| [&claim.title, &claim.scenario]) {
                said.push((self.terms().seats[sitting.seat].name.clone(), words.clone()));
            }
        }
        (2 * seats > voices.len()).then_some(said)
    }

    /// Where most voices would send the work back and nothing else does, their top concerns.
    fn unexplained(&self, round: &Round) -> Option<Said> {
        let is_shown = |finding: &Finding| {
            finding.claim.is_defect()
                && (self.stands(finding) || (self.is_latest(finding) && finding.state != State::Refuted))
        };
        if self.findings.iter().any(is_shown) || !self.table(round).iterate.is_empty() {
            return None;
        }
        let voices = self.reviewing_voices(round);
        let against = round.reviews().filter(|(seat, review)| voices.contains(seat) && sends_back(review));
        let said: Said = against
            .map(|(seat, review)| (self.terms().seats[seat].name.clone(), review.summary.clone()))
            .collect();
        (2 * said.len() > voices.len()).then_some(said)
    }
}
