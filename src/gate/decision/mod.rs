//! May this ship? One pure function of facts from git and the ledger, with no I/O and no wording.
//!
//! The gate, `carry`, exports and the check of a pack all ask it.

mod approvals;
mod authors;
mod facts;
mod fault;
mod hearing;
mod link;
mod objections;
mod roster;
mod runs;
mod terms;

use std::collections::BTreeSet;

pub use authors::SelfApproval;
pub use facts::{Docket, Entry, Facts, Line, Policy, Step};
pub use fault::{Distrust, Fault, Flaw, Shortfall};
pub use hearing::{Cover, Said};
pub use link::{Link, failure};
pub use objections::unsettled;
pub use roster::{Roster, lost};
pub use runs::MAX_STACK;
pub use terms::is_masked_copy;
pub use terms::shortfalls;

use super::Label;
use crate::pure::events::Digest;
use hearing::Hearing;
use roster::Keys;
use runs::Places;

/// What becomes of one commit.
#[derive(Debug, Clone)]
pub struct Ruling {
    pub label: Label,
    pub cover: Option<Cover>,
    /// Why it is exempt.
    pub exemption: Option<String>,
    pub faults: Vec<Fault>,
    /// How many of the timeline's policies had come into force.
    era: usize,
}

pub struct Decision<'a> {
    facts: &'a Facts,
    places: Places<'a>,
    keys: Keys,
    /// The policies that came into force, by their places in the line's list.
    timeline: Vec<usize>,
    /// One for each commit of the range.
    pub rulings: Vec<Ruling>,
    /// Records on other trees that the rulings rest on.
    pub grounds: BTreeSet<Digest>,
}

/// A retirement reaches back, so the range is walked again whenever more of its policies have come to light.
pub fn decide(facts: &Facts) -> Decision<'_> {
    let mut known = vec![0];
    let mut keys = Keys::new(facts, &known);
    loop {
        let decision = walk(facts, keys);
        if decision.timeline.len() <= known.len() {
            return decision;
        }
        known.clone_from(&decision.timeline);
        keys = Keys::new(facts, &known);
        if keys == decision.keys {
            return decision;
        }
    }
}

fn walk(facts: &Facts, keys: Keys) -> Decision<'_> {
    let (line, grounds) = (&facts.line, keys.lists.clone());
    let mut decision =
        Decision { facts, places: Places::new(line), keys, timeline: vec![0], rulings: Vec::new(), grounds };
    for end in 0..line.entries.len() {
        let era = decision.timeline.len();
        let mut ruling =
            Ruling { label: Label::Uncovered, cover: None, exemption: None, faults: Vec::new(), era };
        let policy = decision.policy(era);
        if end < policy.before_adoption {
            decision.rulings.push(Ruling { label: Label::BeforeAdoption, ..ruling });
            continue;
        }
        let mut hearing = decision.hearing(end, era);
        let covers = hearing.covers();
        let Hearing { faults, grounds, .. } = hearing;
        (ruling.faults, ruling.exemption) = (faults, line.exemption(end, policy));
        decision.grounds.extend(grounds);
        decision.rulings.push(ruling);
        for cover in &covers {
            for ruling in
                decision.rulings[cover.start..].iter_mut().filter(|one| one.label == Label::Uncovered)
            {
                (ruling.label, ruling.cover) = (cover.label, Some(cover.clone()));
            }
        }
        // A change of policy takes effect after its commit.
        let next = line.entries[end].policy;
        if covers.iter().any(|cover| cover.changes_policy) && line.policies[next].is_ok() {
            decision.timeline.push(next);
        }
    }
    // Only now, since a later commit's case may cover an earlier one, and a later policy may excuse it.
    let before_adoption = decision.policy(decision.timeline.len()).before_adoption;
    for (index, ruling) in decision.rulings.iter_mut().enumerate() {
        if ruling.label == Label::Uncovered && ruling.exemption.is_some() {
            ruling.label = Label::Exempt;
        } else if ruling.label == Label::Uncovered && index < before_adoption {
            ruling.label = Label::BeforeAdoption;
        }
        if ruling.label != Label::Uncovered {
            ruling.faults.clear();
        } else if ruling.faults.is_empty() {
            ruling.faults.push(Fault::NoCase);
        }
    }
    decision
}

impl<'a> Decision<'a> {
    fn policy(&self, era: usize) -> &'a Policy {
        self.facts.line.policy(self.timeline[era - 1])
    }

    fn hearing(&self, end: usize, era: usize) -> Hearing<'_> {
        let roster = Roster::new(&self.facts.line, &self.timeline[..era], &self.keys);
        Hearing::new(self.facts, &self.places, (self.timeline[era - 1], roster), end)
    }

    /// Who counts at one commit.
    pub fn roster(&self, commit: usize) -> Roster<'_> {
        self.hearing(commit, self.rulings[commit].era).roster
    }

    /// What would stand in the way of `links` as the cover of the commits `start..=end`, if their checks passed there.
    pub fn faults_of(&self, links: &[Link], start: usize, end: usize) -> Vec<Fault> {
        self.hearing(end, self.rulings[end].era).try_out(links, start)
    }
}
