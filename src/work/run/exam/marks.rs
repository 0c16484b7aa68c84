//! What an exam showed.

use std::collections::BTreeMap;

use chrono::{DateTime, Utc};
use serde::{Deserialize, Serialize};

use super::items::Item;
use crate::pure::events::{Decimal, Digest, Effort, Reason, Verdict};
use crate::pure::rules::{Case, DispatchEnd, Finding, State};
use crate::work::builtin::Planted;

/// A citation this near a planted line is of it.
const NEAR_LINES: u32 = 2;

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Marks {
    pub taken: DateTime<Utc>,
    #[serde(flatten)]
    pub panel: Panel,
    /// The second panel, on the same items.
    pub against: Option<Panel>,
    pub difference: Option<Difference>,
    /// Items that the budget did not reach.
    pub left: usize,
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct Panel {
    /// A hash of its seats, rubric, prompts and effort.
    pub id: Option<Digest>,
    pub effort: Effort,
    pub broken: Share,
    pub sound: Share,
    /// Of the broken items with a planted line, those that were stopped by a defect that cites it.
    pub for_the_planted_reason: Share,
    /// Items on which a seat gave no review. They were stopped, and by no finding of that seat's.
    pub unheard: usize,
    pub seats: BTreeMap<String, SeatMarks>,
    pub items: Vec<Mark>,
}

#[derive(Debug, Clone, Copy, Default, Serialize, Deserialize)]
pub struct Share {
    pub count: usize,
    pub stopped: usize,
    /// Wilson's, at 95%.
    pub interval: (f64, f64),
}

#[derive(Debug, Clone, Default, Serialize, Deserialize)]
pub struct SeatMarks {
    pub agent: String,
    pub model: Option<String>,
    /// It raised a defect on these: on a broken one, at the planted line if there is one.
    pub broken: Share,
    pub sound: Share,
    pub calls: usize,
    pub tokens: u64,
    pub cost: Option<Decimal>,
    pub millis: u64,
}

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Mark {
    pub name: String,
    pub is_broken: bool,
    /// False where its soundness was given, and not shown by running tests.
    pub was_run: bool,
    pub planted: Option<Planted>,
    pub verdict: Verdict,
    pub case: Digest,
    /// The ledger that holds its case, among the exam's own.
    pub ledger: String,
}

/// Items that only one of two panels got right.
#[derive(Debug, Clone, Copy, Serialize, Deserialize)]
pub struct Difference {
    pub only_the_first: usize,
    pub only_the_second: usize,
    /// How often equal panels would split at least so unevenly: the exact sign test.
    pub chance: f64,
}

impl Share {
    fn add(&mut self, is_stopped: bool) {
        const Z: f64 = 1.96;
        (self.count, self.stopped) = (self.count + 1, self.stopped + usize::from(is_stopped));
        let (count, share) = (self.count as f64, self.stopped as f64 / self.count as f64);
        let reach = Z * (share * (1.0 - share) / count + (Z / count).powi(2) / 4.0).sqrt();
        let end = |reach: f64| {
            (1000.0 * (share + Z * Z / (2.0 * count) + reach) / (1.0 + Z * Z / count)).round().abs() / 1000.0
        };
        self.interval = (end(-reach), end(reach));
    }
}

impl std::fmt::Display for Share {
    fn fmt(&self, f: &mut std::fmt::Formatter<'_>) -> std::fmt::Result {
        write!(f, "{} of {}", self.stopped, self.count)?;
        if self.count == 0 {
            Ok(())
        } else {
            write!(f, " ({:.0} to {:.0}%)", 100.0 * self.interval.0, 100.0 * self.interval.1)
        }
    }
}

impl Panel {
    pub(super) fn add(&mut self, item: &Item, case: &Case, ledger: String) {
        let Some(judgement) = case.verdict() else { return };
        let is_stopped = !judgement.verdict.is_shippable();
        let is_the_planted = |finding: &Finding| {
            let is_near = |planted: &Planted| {
                let mut places = finding.claim.places().filter(|place| place.path == planted.path);
                places.any(|place| {
                    (place.first_line().saturating_sub(NEAR_LINES)..=place.last_line() + NEAR_LINES)
                        .contains(&planted.line)
                })
            };
            // The guard and the breaks cite a changed line whatever is on it.
            finding.claim.is_defect()
                && item.planted.as_ref().is_none_or(|planted| is_near(planted) && !is_built_in(case, finding))
        };
        if item.is_broken { &mut self.broken } else { &mut self.sound }.add(is_stopped);
        if item.planted.is_some() {
            self.for_the_planted_reason
                .add(case.findings.iter().any(|finding| finding.is_outstanding() && is_the_planted(finding)));
        }
        self.unheard +=
            usize::from(judgement.reasons.iter().any(|reason| matches!(reason, Reason::LostSeat(_))));
        for seat in &case.terms().seats {
            let calls = case.dispatches.iter().filter(|dispatch| dispatch.call.seat == seat.name);
            let usages = calls.filter_map(|dispatch| {
                if let Some(DispatchEnd::Answered { usage, .. }) = &dispatch.end { Some(usage) } else { None }
            });
            let marks = self.seats.entry(seat.name.clone()).or_default();
            marks.agent = case.sitter(seat).agent.label().into();
            for usage in usages {
                marks.calls += 1;
                marks.tokens = usage
                    .input_tokens
                    .into_iter()
                    .chain(usage.output_tokens)
                    .fold(marks.tokens, u64::saturating_add);
                marks.millis = marks.millis.saturating_add(usage.millis);
                marks.cost =
                    usage.cost.map(|cost| Decimal(marks.cost.unwrap_or_default().0 + cost.0)).or(marks.cost);
                marks.model = usage.model.clone().or(marks.model.take());
            }
            if case.round().is_some_and(|round| {
                round.reviewers().iter().any(|one| case.terms().seats[one.seat].name == seat.name)
            }) {
                let is_its_own =
                    |finding: &&Finding| finding.by == seat.name && finding.state != State::Refuted;
                if item.is_broken { &mut marks.broken } else { &mut marks.sound }
                    .add(case.findings.iter().filter(is_its_own).any(is_the_planted));
            }
        }
        let Item { name, is_broken, was_run, planted, .. } = item.clone();
        self.items.push(Mark {
            name,
            is_broken,
            was_run,
            planted,
            verdict: judgement.verdict,
            case: case.id,
            ledger,
        });
    }

    pub fn sentence(&self) -> String {
        let mut said = format!(
            "The panel stopped {} of the broken changes, and {} of the sound ones.",
            self.broken, self.sound
        );
        if self.for_the_planted_reason.count > 0 {
            said += &format!(" It named the planted line in {}.", self.for_the_planted_reason);
        }
        said.extend(
            (self.unheard > 0)
                .then(|| format!(" On {} a reviewer gave no review, which counts as a stop.", self.unheard)),
        );
        said
    }
}

fn is_built_in(case: &Case, finding: &Finding) -> bool {
    finding.by_tool
        && case.seat(&finding.by).is_some_and(|seat| {
            matches!(seat.agent, crate::pure::events::Agent::Guard | crate::pure::events::Agent::Mutants)
        })
}

impl Difference {
    pub(super) fn of(first: &Panel, second: &Panel) -> Self {
        let is_right = |mark: &Mark| mark.is_broken != mark.verdict.is_shippable();
        let only = |one: &Panel, other: &Panel| {
            one.items
                .iter()
                .zip(&other.items)
                .filter(|(one, other)| is_right(one) && !is_right(other))
                .count()
        };
        let (only_the_first, only_the_second) = (only(first, second), only(second, first));
        let all = only_the_first + only_the_second;
        let (mut term, mut tail) = (0.5_f64.powi(all as i32), 0.0);
        for fewer in 0..=only_the_first.min(only_the_second) {
            tail += term;
            term *= (all - fewer) as f64 / (fewer + 1) as f64;
        }
        Self { only_the_first, only_the_second, chance: (2.0 * tail).min(1.0) }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_interval_is_wilsons() {
        for (stopped, count, interval) in
            [(8, 10, (0.49, 0.943)), (0, 10, (0.0, 0.278)), (1, 1, (0.207, 1.0))]
        {
            let mut share = Share::default();
            (0..count).for_each(|item| share.add(item < stopped));
            assert_eq!(share.interval, interval);
        }
    }
}
