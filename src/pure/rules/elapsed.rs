//! Where a case's time went, by its signers' clocks. No verdict depends on it.

use chrono::{DateTime, Utc};
use schemars::JsonSchema;
use serde::Serialize;

use super::Case;
use crate::pure::events::{Body, Checked, Event, Reproduction};

/// Time during which something ran. Where things ran at once, it counts for the first of these.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct Elapsed {
    pub total_ms: u64,
    pub agents_ms: u64,
    pub checks_ms: u64,
    pub scripts_ms: u64,
}

#[derive(Debug, Clone, Copy, PartialEq, Eq, PartialOrd, Ord)]
enum Worker {
    Agent,
    Check,
    Script,
}

/// In milliseconds since 1970.
#[derive(Debug, Clone, Copy)]
pub(super) struct Spell {
    start: i64,
    end: i64,
    worker: Worker,
}

impl Case {
    pub fn elapsed(&self) -> Elapsed {
        let agents_ms = self.covered(Worker::Agent);
        let (with_checks, total_ms) = (self.covered(Worker::Check), self.covered(Worker::Script));
        Elapsed {
            total_ms,
            agents_ms,
            checks_ms: with_checks - agents_ms,
            scripts_ms: total_ms - with_checks,
        }
    }

    /// For how long `last`, or a worker that comes before it, was at work.
    fn covered(&self, last: Worker) -> u64 {
        let mut spells: Vec<&Spell> = self.spells.iter().filter(|spell| spell.worker <= last).collect();
        spells.sort_by_key(|spell| spell.start);
        let (mut total, mut reached) = (0, i64::MIN);
        for spell in spells {
            total += spell.end.max(reached).abs_diff(spell.start.max(reached));
            reached = reached.max(spell.end);
        }
        total
    }

    pub(super) fn note_time(&mut self, event: &Event) {
        match &event.body {
            Body::Answered(answered) => {
                let dispatch = event.follows.and_then(|id| self.dispatch(id));
                let here =
                    dispatch.filter(|sent| self.seat(&sent.call.seat).is_some_and(|seat| !seat.is_away()));
                let waited = here.map_or(0, |sent| (event.time - sent.started).num_milliseconds());
                self.note_spell(Worker::Agent, event.time, answered.usage.millis.max(waited.max(0) as u64));
            }
            Body::Checked(checked) => {
                let (checks, scripts) = millis_of(checked);
                self.note_spell(Worker::Script, event.time, scripts);
                let before = chrono::TimeDelta::milliseconds(scripts.min(u32::MAX.into()) as i64);
                self.note_spell(
                    Worker::Check,
                    event.time.checked_sub_signed(before).unwrap_or(event.time),
                    checks,
                );
            }
            Body::Examined(examination) if self.is_under_rules_1() => {
                let scripts = examination.reproductions.iter().flatten().flat_map(Reproduction::scripts);
                self.note_spell(Worker::Script, event.time, sum(scripts.map(|script| script.run.millis)));
            }
            Body::Examined(examination) => self.note_spell(Worker::Script, event.time, examination.millis),
            _ => {}
        }
    }

    fn note_spell(&mut self, worker: Worker, ended: DateTime<Utc>, millis: u64) {
        let end = ended.timestamp_millis();
        self.spells.push(Spell { start: end.saturating_sub_unsigned(millis), end, worker });
    }
}

/// Format 1 has only each run's own time.
fn millis_of(checked: &Checked) -> (u64, u64) {
    if checked.checks_millis > 0 {
        return (checked.checks_millis, checked.scripts_millis);
    }
    let checks = checked.setup.iter().chain(checked.checks.iter().map(|check| &check.run));
    (sum(checks.map(|run| run.millis)), sum(checked.scripts.iter().map(|(_, script)| script.run.millis)))
}

fn sum(millis: impl Iterator<Item = u64>) -> u64 {
    millis.fold(0, u64::saturating_add)
}
