//! The ways on from each stop.

use super::case::Phase;
use super::{Case, Next};
use crate::pure::events::{Reason, Remedy, Ruling, Verdict};

#[derive(Debug, Clone, PartialEq, Eq)]
pub enum Move {
    /// Let the runner do what the case calls for.
    Resume,
    /// Change the work and offer it again.
    Fix,
    Decide(Vec<Ruling>),
}

#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Choice {
    /// The reason that it answers, where it answers only one.
    pub about: Option<Reason>,
    pub action: Move,
}

impl Case {
    /// What each seat that was lost in the latest round said that it lacked.
    pub fn missing(&self) -> impl Iterator<Item = &str> {
        let sittings = self.round().into_iter().flat_map(|round| round.reviewers());
        sittings.filter(|sitting| sitting.is_lost()).filter_map(|sitting| sitting.missing())
    }

    /// What a person can do now, the likeliest first. Empty once the case has ended or shipped.
    pub fn choices(&self) -> Vec<Choice> {
        let general = |action| Choice { about: None, action };
        let Some(judgement) = self.verdict().filter(|_| self.next() == Next::Rest) else {
            return vec![general(if self.next() == Next::Rest { Move::Fix } else { Move::Resume })];
        };
        if self.ending.is_some() || self.pass().is_some() {
            return Vec::new();
        }
        let can_rebuild = self.has_round_left() && (!self.has_doer() || self.has_dispatch_left());
        let extension = (!can_rebuild || self.spent_budget().is_some()).then_some(Ruling::Extend(1));
        let extended = |ruling| extension.iter().cloned().chain([ruling]).collect::<Vec<_>>();

        let mut choices = Vec::new();
        if judgement.verdict != Verdict::ShipWithCaveats
            && self.takes_a_fix()
            && self.phase == Phase::Resting
            && self.judge_artifact().verdict != Verdict::Escalate
        {
            choices.push(general(Move::Fix));
        }
        for reason in &judgement.reasons {
            let rule_on = |id: &crate::pure::events::FindingId| {
                [vec![Ruling::Dismiss(id.to_string())], vec![Ruling::Defer(*id)]]
            };
            let options: Vec<Vec<Ruling>> = match reason {
                Reason::Interrupted => vec![vec![Ruling::Retry]],
                Reason::Spent(_) | Reason::NoRoundLeft | Reason::NoDispatchLeft => {
                    vec![vec![Ruling::Extend(1)]]
                }
                Reason::DoerAsks | Reason::DoerBlocked => vec![extended(Ruling::Answer(Default::default()))],
                Reason::NotTheDoers(_) => {
                    vec![extended(Ruling::Retry), extended(Ruling::Answer(Default::default()))]
                }
                Reason::LostSeat(_) if self.takes_answers() && self.missing().next().is_some() => {
                    vec![
                        [vec![Ruling::Answer(Default::default())], extended(Ruling::Retry)].concat(),
                        extended(Ruling::Retry),
                    ]
                }
                Reason::LostSeat(_) | Reason::NoQuorum(_) | Reason::Deadlock(_) => {
                    vec![extended(Ruling::Retry)]
                }
                Reason::Open(id) | Reason::Unapproved(id) => {
                    let mut fix = extended(Ruling::Fix(*id));
                    // Only a person can say which way it is to be fixed.
                    if self.takes_answers()
                        && self.finding(*id).is_some_and(|one| one.claim.remedy == Remedy::Human)
                    {
                        fix.insert(0, Ruling::Answer(Default::default()));
                    }
                    [fix].into_iter().chain(rule_on(id)).collect()
                }
                Reason::Unsound(id) | Reason::Confirmed(id) | Reason::StillFires(id) => rule_on(id).into(),
                Reason::Unvouched(id) => vec![vec![Ruling::Dismiss(id.clone())], extended(Ruling::Retry)],
                Reason::Unread(path) if self.is_uncited(path) => {
                    vec![extended(Ruling::Retry), vec![Ruling::Dismiss(path.clone())]]
                }
                Reason::Unread(path) => vec![vec![Ruling::Dismiss(path.clone())]],
                _ => Vec::new(),
            };
            for action in options.into_iter().map(Move::Decide) {
                if !choices.iter().any(|choice| choice.action == action) {
                    choices.push(Choice { about: Some(reason.clone()), action });
                }
            }
        }
        if self.can_be_accepted() {
            choices.push(general(Move::Decide(vec![Ruling::Accept])));
        }
        if self.takes_a_fix() && !choices.iter().any(|choice| choice.action == Move::Fix) {
            choices.push(general(Move::Fix));
        }
        if matches!(judgement.verdict, Verdict::Block | Verdict::Escalate) {
            choices.push(general(Move::Decide(vec![Ruling::Abandon])));
            choices.extend(self.tree().map(|_| general(Move::Decide(vec![Ruling::Override]))));
        }
        choices
    }
}
