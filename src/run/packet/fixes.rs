//! The doer's packet. Dismissed, refuted and open findings are not in it.

use std::collections::BTreeMap;

use serde_json::json;

use super::Packer;
use crate::error::Result;
use crate::events::Protocol;
use crate::rules::{Consensus, Setback, State};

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
        // Under the other protocols, only what was ordered is fixed.
        let takes_advice = matches!(terms.protocol, Protocol::Panel | Protocol::Plan);
        let confirmed = case.findings.iter().filter(|finding| finding.state == State::Confirmed);
        let caveats = case
            .caveats()
            .filter(|caveat| takes_advice && confirmed.clone().all(|defect| defect.group != caveat.group));
        let caveats = case.grouped(caveats);
        let mut listed = Vec::new();
        for (title, groups) in
            [("Fix list: defects", case.grouped(confirmed)), ("Fix list: smaller points", caveats)]
        {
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
                    self.finding(one, if index == 0 { one.group } else { one.id }, true)
                }));
            }
        }
        self.packet["findings"] = listed.into();
        if let Some(round) = case.rounds.last().filter(|_| takes_advice) {
            let concerns: Vec<String> = round
                .reviews()
                .map(|(_, review)| review.summary.to_string())
                .filter(|text| !text.is_empty())
                .collect();
            self.prompt
                .list("Each reviewer's top concern", concerns.iter().map(|concern| format!("- {concern}")));
            let scores = terms.dimensions().iter().enumerate().filter_map(|(index, dimension)| {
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
