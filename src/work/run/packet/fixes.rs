//! The doer's packet. Dismissed, refuted and open findings are not in it.

use std::collections::BTreeMap;

use serde_json::json;

use super::Packer;
use crate::error::Result;
use crate::pure::events::FindingId;
use crate::pure::rules::{Consensus, Finding, Setback, State};

impl Packer<'_> {
    pub(super) fn fix_list(&mut self) -> Result<()> {
        let (case, terms) = (self.case, self.case.terms());
        self.checks()?;
        self.prompt.list("Paths that you may not change", terms.protect.iter().cloned());
        let touched = case.artifact().map_or(&[][..], |artifact| &artifact.protected);
        self.prompt
            .list("Protected files that were changed: put them back as they were", touched.iter().cloned());
        if case.artifact().is_some() {
            self.change()?;
        }
        let takes_advice = case.traits().passes_advice_on;
        let confirmed = case.findings.iter().filter(|finding| finding.state == State::Confirmed);
        // Advice is not inherited, so the first attempt at a fix has it from the review itself.
        let review = match case.frozen.continues.as_ref().filter(|_| case.rounds.is_empty()) {
            Some(review) if review.was_judged && self.ledger.has(review.case)? => {
                Some(self.ledger.case(review.case)?)
            }
            _ => None,
        };
        let adviser = review.as_ref().unwrap_or(case);
        let is_of_a_defect =
            |caveat: &Finding| adviser.group_of(caveat).any(|one| one.state == State::Confirmed);
        let caveats =
            adviser.grouped(adviser.caveats().filter(|caveat| takes_advice && !is_of_a_defect(caveat)));
        let ids_in_use = if review.is_some() { case.findings.len() } else { 0 };
        let mut listed = Vec::new();
        for (title, groups, skipped) in [
            ("Fix list: defects", case.grouped(confirmed), 0),
            ("Fix list: smaller points", caveats, ids_in_use),
        ] {
            if !groups.is_empty() {
                self.prompt.heading(title);
            }
            for group in groups {
                // Matching defects are told once, but every one of their scripts must pass.
                let told = group
                    .iter()
                    .enumerate()
                    .filter(|(index, finding)| *index == 0 || finding.claim.is_reproduced());
                listed.extend(told.map(|(index, one)| {
                    self.finding(
                        one,
                        FindingId(skipped + if index == 0 { one.group } else { one.id }.0),
                        true,
                    )
                }));
            }
        }
        self.packet["findings"] = listed.into();
        if let Some(round) = adviser.rounds.last().filter(|_| takes_advice) {
            let concerns: Vec<String> = round
                .reviews()
                .map(|(_, review)| review.summary.to_string())
                .filter(|text| !text.is_empty())
                .collect();
            self.prompt
                .list("Each reviewer's top concern", concerns.iter().map(|concern| format!("- {concern}")));
            let scores = case.dimensions().iter().enumerate().filter_map(|(index, dimension)| {
                match round.tally(index).consensus {
                    Consensus::Agreed(score) => Some((dimension.name.clone(), score.rounded())),
                    Consensus::NoQuorum | Consensus::Deadlock => None,
                }
            });
            let scores: BTreeMap<String, f64> = scores.collect();
            self.prompt
                .list("Scores out of 10", scores.iter().map(|(name, score)| format!("{name}: {score:.1}")));
            (self.packet["concerns"], self.packet["scores"]) = (json!(concerns), json!(scores));
        }
        let setback = case.doer.setback.as_ref().map(|setback| match setback {
            Setback::NoAnswer(why) => format!("The last attempt was thrown away, because {why}."),
            Setback::NothingNew => {
                "The last attempt changed nothing, or went back to a version that was already judged.".into()
            }
            Setback::Concerns(concerns) => format!(
                "Your folder holds an attempt with these concerns. Resolve them:\n{}",
                concerns.iter().map(|concern| &**concern).collect::<Vec<_>>().join("\n")
            ),
            Setback::HandedOver(why) | Setback::Blocked(why) | Setback::Asks(why) => {
                format!("Another agent was blocked: {why}")
            }
        });
        self.prompt.list("Why you are asked again", setback.clone());
        self.packet["previous"] = json!(setback);
        Ok(())
    }
}
