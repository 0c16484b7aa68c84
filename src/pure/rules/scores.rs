//! Scores: which survive, which are disputed, and their consensus in exact fractions.

use std::collections::BTreeSet;

use num_rational::Ratio;

use super::{Case, Round};
use crate::pure::events::{
    Decimal, Dimension, Fraction, Review, Rubric, Score, any_in_artifact, any_located,
};

const LOW: u8 = 3;
const HIGH: u8 = 8;
const UNSURE: Decimal = Decimal(500_000);
const SURE: Decimal = Decimal(800_000);

/// One voice's score on one dimension.
#[derive(Debug, Clone)]
pub struct Vote {
    pub seat: usize,
    pub dimension: usize,
    pub score: Score,
    /// Why it counts for nothing.
    pub thrown_out: Option<&'static str>,
    /// What the review gave, where synthesis changed it.
    pub first: Option<u8>,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Consensus {
    Agreed(Fraction),
    NoQuorum,
    Deadlock,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Tally {
    pub consensus: Consensus,
    pub blocked: bool,
    /// The surviving scores that are kept as dissent.
    pub dissent: Vec<u8>,
}

impl Tally {
    fn of(mut scores: Vec<u8>, quorum: usize) -> Self {
        scores.sort_unstable();
        let blocked = 2 * scores.iter().filter(|&&score| score <= LOW).count() > scores.len();
        let tally = |consensus, dissent| Self { consensus, blocked, dissent };
        if scores.len() < quorum {
            return tally(Consensus::NoQuorum, Vec::new());
        }
        let mut groups: Vec<&[u8]> = (0..scores.len())
            .map(|start| &scores[start..scores.partition_point(|&score| score <= scores[start] + 1)])
            .collect();
        let size = groups.iter().map(|group| group.len()).max().unwrap_or(0);
        groups.retain(|group| group.len() == size);
        if 2 * size <= scores.len() {
            return tally(Consensus::Deadlock, Vec::new());
        }
        if let [group] = groups[..] {
            let mean = Fraction::new(group.iter().map(|&score| i128::from(score)).sum(), size as i128);
            let outside = scores.iter().copied().filter(|score| !group.contains(score));
            return tally(Consensus::Agreed(mean), outside.collect());
        }
        let twice_median = scores[(scores.len() - 1) / 2] + scores[scores.len() / 2];
        let distance = |score: &u8| (2 * score).abs_diff(twice_median);
        let furthest = scores.iter().map(distance).max();
        let dissent = scores.iter().copied().filter(|score| Some(distance(score)) == furthest).collect();
        tally(Consensus::Agreed(Fraction::new(twice_median.into(), 2)), dissent)
    }
}

impl Round {
    pub fn surviving(&self, dimension: usize) -> impl Iterator<Item = &Vote> {
        self.votes.iter().filter(move |vote| vote.dimension == dimension && vote.thrown_out.is_none())
    }

    pub fn tally(&self, dimension: usize) -> Tally {
        Tally::of(self.surviving(dimension).map(|vote| vote.score.score).collect(), self.quorum)
    }

    /// None unless every dimension has a consensus.
    pub fn overall(&self, dimensions: &[Dimension]) -> Option<Fraction> {
        weighted(dimensions, |dimension| match self.tally(dimension).consensus {
            Consensus::Agreed(score) => Some(score),
            Consensus::NoQuorum | Consensus::Deadlock => None,
        })
    }

    pub(super) fn disputed(
        &self,
        rubric: &Rubric,
        dimensions: &[Dimension],
        adversaries: &[usize],
    ) -> Vec<usize> {
        let score =
            |seat, dimension| self.surviving(dimension).find(|v| v.seat == seat).map(|v| v.score.score);
        let own =
            |seat| weighted(dimensions, |dimension| Some(Fraction::new(score(seat, dimension)?.into(), 1)));
        let overalls: Vec<_> = self.reviews().filter_map(|(seat, _)| Some((seat, own(seat)?.0))).collect();
        let target = Fraction::from(rubric.target).0;
        let passing = overalls.iter().filter(|(_, overall)| *overall >= target);
        let failing = overalls.iter().filter(|(_, overall)| *overall < target - Ratio::new(15, 100));
        let split: Vec<_> = passing.flat_map(|a| failing.clone().map(|b| (a.0, b.0))).collect();

        let is_disputed = |&dimension: &usize| {
            let votes = || self.surviving(dimension);
            let scores: BTreeSet<u8> = votes().map(|vote| vote.score.score).collect();
            let confidences = || votes().filter_map(|vote| vote.score.confidence);
            scores.last().zip(scores.first()).is_some_and(|(most, least)| most - least >= 2)
                || votes().any(|vote| vote.score.score == 1 && adversaries.contains(&vote.seat))
                || (confidences().any(|c| c < UNSURE) && confidences().any(|c| c > SURE))
                || split.iter().any(|&(a, b)| score(a, dimension) != score(b, dimension))
        };
        (0..dimensions.len()).filter(is_disputed).collect()
    }
}

/// Σ(score × weight) / (10 × Σ weight).
fn weighted(dimensions: &[Dimension], score: impl Fn(usize) -> Option<Fraction>) -> Option<Fraction> {
    let weight = |index: usize| i128::from(dimensions[index].weight.0);
    let total: i128 = (0..dimensions.len()).map(weight).sum();
    let sum: Option<Ratio<i128>> =
        (0..dimensions.len()).map(|index| Some(score(index)?.0 * weight(index))).sum();
    sum.filter(|_| total > 0).map(|sum| Fraction(sum / (10 * total)))
}

pub(super) fn score_on<'a>(scores: &'a [Score], dimension: &Dimension) -> Option<&'a Score> {
    scores.iter().find(|score| score.dimension.eq_ignore_ascii_case(&dimension.name))
}

pub(super) fn score_fault(score: &Score) -> Option<String> {
    if !(1..=10).contains(&score.score) {
        return Some(format!("its score for `{}` is not a whole number from 1 to 10", score.dimension));
    }
    (score.confidence > Some(Decimal::ONE))
        .then(|| format!("its confidence for `{}` is over 1", score.dimension))
}

/// Why the clerk throws out one of an examined review's scores, if it does.
pub fn why_thrown_out(score: &Score, review: &Review) -> Option<&'static str> {
    let on_dimension =
        |name: &Option<String>| name.as_ref().is_some_and(|n| n.eq_ignore_ascii_case(&score.dimension));
    let findings: Vec<_> = review.findings.iter().filter(|claim| on_dimension(&claim.dimension)).collect();
    let has_claims = !score.evidence.is_empty() || !findings.is_empty();
    let one_stands = any_located(&score.evidence) || findings.iter().any(|claim| claim.stands());
    if has_claims && !one_stands {
        Some("none of its evidence stands")
    } else if score.score <= LOW && !has_claims {
        Some("a score of 3 or less needs evidence")
    } else if score.score >= HIGH && !any_in_artifact(&score.evidence) {
        Some("a score of 8 or more needs a quote from the work")
    } else {
        None
    }
}

impl Case {
    pub(super) fn enter_votes(&mut self) {
        let terms = &self.frozen.terms;
        let Some(round) = self.rounds.last_mut() else { return };
        let mut votes = Vec::new();
        for (seat, review) in round.reviews().filter(|(seat, _)| terms.seats[*seat].voice) {
            for (dimension, named) in super::dimensions(terms).iter().enumerate() {
                votes.extend(score_on(&review.scores, named).map(|score| Vote {
                    seat,
                    dimension,
                    score: score.clone(),
                    thrown_out: why_thrown_out(score, review),
                    first: None,
                }));
            }
        }
        round.votes = votes;
    }

    /// A voice may change its own surviving scores on disputed dimensions; to an extreme, only with a quote.
    pub(super) fn revise_votes(&mut self) {
        let dimensions = super::dimensions(&self.frozen.terms);
        let Some(Round { hearings, votes, .. }) = self.rounds.last_mut() else { return };
        let Some(hearing) = hearings.last() else { return };
        for vote in votes.iter_mut().filter(|vote| hearing.agenda.dimensions.contains(&vote.dimension)) {
            let reply =
                hearing.sittings.iter().find(|sitting| sitting.seat == vote.seat).and_then(|s| s.reply());
            let Some(new) = reply.and_then(|reply| score_on(&reply.scores, &dimensions[vote.dimension]))
            else {
                continue;
            };
            let is_allowed = (LOW < new.score && new.score < HIGH) || any_in_artifact(&new.evidence);
            if vote.thrown_out.is_none() && new.score != vote.score.score && is_allowed {
                vote.first = Some(vote.score.score);
                vote.score = new.clone();
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn consensus_follows_the_largest_group() {
        let agreed = |numerator, denominator| Consensus::Agreed(Fraction::new(numerator, denominator));
        let cases: [(&[u8], Consensus, &[u8], bool); 10] = [
            (&[8, 8, 7], agreed(23, 3), &[], false),
            (&[5, 5, 3], agreed(5, 1), &[3], false),
            (&[7, 8, 9], agreed(8, 1), &[7, 9], false),
            (&[6, 7, 7, 8], agreed(7, 1), &[6, 8], false),
            (&[8, 5, 2], Consensus::Deadlock, &[], false),
            (&[9, 7], Consensus::Deadlock, &[], false),
            (&[9, 9, 4, 4], Consensus::Deadlock, &[], false),
            (&[2, 3, 9], agreed(5, 2), &[9], true),
            (&[3, 4], agreed(7, 2), &[], false),
            (&[9], Consensus::NoQuorum, &[], false),
        ];
        for (scores, consensus, dissent, blocked) in cases {
            assert_eq!(
                Tally::of(scores.into(), 2),
                Tally { consensus, blocked, dissent: dissent.into() },
                "{scores:?}"
            );
        }
    }
}
