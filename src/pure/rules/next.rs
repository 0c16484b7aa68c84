//! What a case calls for.

use super::Case;
use super::case::Phase;
use crate::pure::events::{Call, Digest, Judgement, Oid, Reason};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Next {
    /// These, in any order or all at once.
    Work(Vec<Task>),
    Record(Judgement),
    /// Nothing, until a person decides or offers a tree.
    Rest,
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Task {
    Dispatch(Call),
    /// This dispatch has been recorded and not answered.
    Await(Digest),
    /// Test the evidence in the answer to this dispatch.
    Examine(Digest),
    /// Put the doer's tree up for judgement.
    Offer(Oid),
    Check,
    /// Say which of the review's findings tell of one problem.
    Group,
}

impl Case {
    pub fn next(&self) -> Next {
        if self.verdict_due {
            return Next::Record(self.adjudicate());
        }
        if self.ending.is_some() || self.halt().is_some() {
            return Next::Rest;
        }
        Next::Work(match self.phase {
            Phase::Building => vec![self.doer_task()],
            Phase::Offering => vec![Task::Offer(self.doer_start().clone())],
            Phase::Checking => vec![Task::Check],
            Phase::Sitting => self.hearing_tasks(),
            Phase::Resting => return Next::Rest,
        })
    }

    /// Why work that is called for may not go on.
    ///
    /// Budgets are looked at only between steps, and a stalled seat only once the others are done, so that
    /// the order in which seats finish changes nothing.
    pub(super) fn halt(&self) -> Option<Reason> {
        let (stalled, between_steps) = match self.phase {
            Phase::Building => (self.doer.turn.is_stalled(), self.doer.turn.pending.is_none()),
            Phase::Checking => (self.artifact()?.turn.is_stalled(), false),
            Phase::Sitting => {
                let hearing = self.hearing()?;
                let stalled = hearing.sittings.iter().any(|sitting| sitting.turn.is_stalled());
                (stalled && self.hearing_tasks().is_empty(), hearing.is_untouched())
            }
            Phase::Offering | Phase::Resting => (false, false),
        };
        if stalled { Some(Reason::Interrupted) } else { between_steps.then(|| self.spent_budget())? }
    }
}
