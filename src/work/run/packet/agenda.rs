//! The packets of the steps that answer findings.

use serde_json::{Value, json};

use super::{Packer, located, quotes};
use crate::error::Result;
use crate::pure::events::{Call, Digest, Position, Step};
use crate::pure::rules::Finding;
use crate::work::run::prompt::first_words;

const MAX_RATIONALE_WORDS: usize = 500;

impl Packer<'_> {
    /// The disputed dimensions and the defects that this step answers.
    pub(super) fn agenda(&mut self, call: &Call) -> Result<()> {
        let case = self.case;
        self.change()?;
        let Some((hearing, round)) = case.hearing().zip(case.round()) else { return Ok(()) };
        let is_own = |seat: usize| case.terms().seats[seat].name == call.seat;
        let mut disputes = Vec::new();
        for &dimension in &hearing.agenda.dimensions {
            let name = &case.dimensions()[dimension].name;
            let mut votes: Vec<_> = round.surviving(dimension).collect();
            let Some(own) = votes.iter().find(|vote| is_own(vote.seat)).map(|vote| vote.score.score) else {
                continue;
            };
            votes.sort_by_key(|vote| Digest::of(format!("{} {} {}", case.id, call.round, vote.seat)));
            self.prompt
                .heading(&format!("Disputed: {name}"))
                .say(format!("You gave {own}. All the rationales, yours among them:"));
            let mut rationales = Vec::new();
            for score in votes.iter().map(|vote| &vote.score) {
                let rationale = first_words(&score.rationale, MAX_RATIONALE_WORDS);
                self.prompt.quote(format!("Score {}: {rationale}{}", score.score, quotes(&score.evidence)));
                rationales.push(json!({ "score": score.score, "rationale": rationale, "evidence": located(&score.evidence) }));
            }
            disputes.push(json!({ "dimension": name, "yours": own, "rationales": rationales }));
        }
        if call.step == Step::Synthesis {
            self.packet["disputes"] = disputes.into();
        }
        let asked = hearing
            .agenda
            .findings
            .iter()
            .filter_map(|&id| case.finding(id))
            .filter(|finding| !finding.seat.is_some_and(is_own));
        let answer = |finding: &Finding| {
            self.prompt.heading(if matches!(call.step, Step::Judge | Step::Defence) {
                "CHARGE"
            } else {
                "Defect"
            });
            let mut data = self.finding(finding, finding.id, false);
            if call.step == Step::Judge {
                data["response"] = self.response(finding);
            }
            data
        };
        self.packet["findings"] = asked.map(answer).collect();
        Ok(())
    }

    fn response(&mut self, charge: &Finding) -> Value {
        self.prompt.heading("RESPONSE");
        let Some(reaction) = charge.reaction(Step::Defence) else {
            self.prompt.say("There was none.");
            return Value::Null;
        };
        let response = &reaction.response;
        let stance = match response.position {
            Position::Concede => "Admitted",
            Position::Partial => "Admitted only as something that could be better",
            Position::Rebut => "Denied",
            _ => "Neither admitted nor denied",
        };
        let is_unsupported = response.position != Position::Concede && !reaction.is_supported();
        let (mark, reason) = (
            if is_unsupported { " (unsupported by any quote)" } else { "" },
            self.blind.prose(&response.reason),
        );
        self.prompt.quote(format!("{stance}{mark}. {reason}{}", quotes(&response.evidence)));
        json!({ "position": response.position, "reason": reason, "evidence": located(&response.evidence), "unsupported": is_unsupported })
    }
}
