//! Weighing what people have said: approvals, rulings and overrides.

use super::authors::{Authors, Count};
use super::hearing::{Hearing, Paths};
use super::runs::Run;
use super::terms::shortfalls;
use super::{Cover, Distrust, Fault, Flaw, Link, Said, Shortfall};
use crate::gate::Label;
use crate::pure::events::{Digest, Exception, Ruling, Verdict, Word};
use crate::pure::rules::{Approving, Case, Record, path_matcher};

impl Hearing<'_> {
    pub(super) fn authors(&self, run: Run, links: &[Link]) -> Authors {
        // Running a second opinion makes nobody an author.
        let mut authors =
            Authors { operator: links.first().map(|link| link.case.operator), ..Authors::default() };
        for Link { case, .. } in links {
            authors
                .identities
                .extend(case.artifacts.iter().flat_map(|artifact| artifact.offer.authors.clone()));
            for word in case.approvals.iter().map(|approval| &approval.word) {
                let witnessed = word.witnessed().filter(|_| self.roster.witness(word.hand, case.id).is_ok());
                authors.users.extend(witnessed.iter().flat_map(|witnessed| &witnessed.authors));
            }
        }
        // Whoever squashes a change becomes its commit's author, so git is asked only where no case saw commits.
        let saw_commits =
            |link: &Link| link.case.artifacts.iter().any(|one| one.offer.trail.contains(link.tree));
        if links.is_empty() || !links.iter().all(saw_commits) {
            for entry in &self.facts.line.entries[self.places.start(run)..=self.end] {
                authors.identities.extend(entry.authors.iter().cloned());
            }
        }
        authors
    }

    fn said(&self, record: Digest, rulings: Vec<Ruling>, word: &Word, authors: &Authors) -> Said {
        let name = self.roster.everyone().find(|signer| signer.is(word.hand.holder()));
        let name = name.filter(|_| !self.policy.trusts_the_reader).map(|signer| signer.name.clone());
        let witness = word.hand.user.and_then(|_| self.roster.witness(word.hand, record).ok());
        let own = authors.include(&self.roster, word.hand, word.speaker.as_ref());
        Said {
            record,
            rulings,
            word: word.clone(),
            name,
            witness: witness.map(|signer| signer.name.clone()),
            own,
        }
    }

    /// Why one case does not pass its tree under the policy. Notes in `cover` what people said of it.
    pub(super) fn flaws(
        &self,
        link: &Link,
        paths: &Paths,
        alike: &[Link],
        authors: &Authors,
        cover: &mut Cover,
    ) -> Vec<Flaw> {
        let case = link.case;
        cover.cases.push(case.id);
        if let Some(flaw) = link.flaw() {
            return vec![flaw];
        }
        let (mut flaws, changed) = (Vec::new(), [&paths.judged[..], &paths.moved].concat());
        if !link.is_overridden() {
            flaws.extend(self.roster.runner(case.operator, case.work, case.id).err().map(Flaw::Signer));
            flaws.extend(
                shortfalls(case, &changed, self.policy, &self.facts.line).into_iter().map(Flaw::Short),
            );
            flaws.extend(hidden_by_a_move(case, paths).map(Flaw::Short));
        }
        for made in case.decisions.iter().filter(|made| made.decision.rulings.iter().any(Ruling::loosens)) {
            cover.said.push(self.said(case.id, made.decision.rulings.clone(), &made.word, authors));
        }
        let mut given: Vec<&Approving> = Vec::new();
        for other in [*link].iter().chain(alike.iter().filter(|other| other.case.id != case.id)) {
            let is_of_it =
                |one: &&Approving| one.tree == *other.tree && one.overrides == link.is_overridden();
            given.extend(other.case.approvals.iter().filter(is_of_it));
        }
        let (matters, mut count) = (case.matters(), Count::default());
        let mut stranger = None;
        for approval in given {
            let signer = match self.roster.approver(approval.word.hand, approval.record) {
                Ok(signer) => signer,
                Err(distrust) => {
                    stranger = Some(distrust);
                    continue;
                }
            };
            if !approval.overrides && !approval.covers(&matters) {
                count.outdated.insert(signer.name.clone());
                continue;
            }
            let ruling = if approval.overrides { Ruling::Override } else { Ruling::Accept };
            let said = self.said(approval.record, vec![ruling], &approval.word, authors);
            count.add(&signer.name, said.own, case.is_under_rules_1() && self.policy.gate.rules < 2);
            cover.approvers.insert(signer.name.clone());
            if cover.said.iter().all(|told| told.word.hand != said.word.hand) {
                cover.said.push(said);
            }
        }

        let has_caveats =
            case.verdict().is_some_and(|judgement| judgement.verdict == Verdict::ShipWithCaveats);
        let needs_one = link.is_overridden() || has_caveats || cover.changes_policy;
        let too_few = count.flaw(self.policy, &changed);
        if count.is_empty() {
            let is_needed = needs_one || too_few.is_some();
            if let Some(distrust) = self.unbacked(case, authors).or(stranger.filter(|_| is_needed)) {
                flaws.push(Flaw::Decider(distrust));
            } else if has_caveats {
                flaws.push(Flaw::Unaccepted);
            } else if needs_one && too_few.is_none() {
                flaws.push(Flaw::ChangesPolicy);
            }
        }
        flaws.extend(too_few);
        if link.is_overridden() {
            return flaws.into_iter().map(|flaw| Flaw::Overridden(flaw.into())).collect();
        }
        flaws
    }

    /// Who made a ruling that the case rests on, and that no approver stands behind.
    fn unbacked(&self, case: &Case, authors: &Authors) -> Option<Distrust> {
        for made in case.decisions.iter().filter(|made| made.decision.rulings.iter().any(Ruling::loosens)) {
            if let Err(distrust) = self.roster.approver(made.word.hand, case.id) {
                return Some(distrust);
            }
        }
        let standing = case.findings.iter().filter(|finding| case.stands(finding));
        let accepted = standing.filter_map(|finding| finding.accepted.as_ref());
        let inherited = accepted.chain(case.vouched_files().map(|(_, ruled)| ruled));
        let mut unbacked = inherited.filter(|ruled| !self.is_backed(case, ruled, authors));
        unbacked.find_map(|ruled| self.roster.approver(ruled.by, ruled.case).err())
    }

    /// The cover that an override of a commit gives, once enough approvers have signed one.
    pub(super) fn overrides(&mut self, word: &Word, exception: &Exception) -> Option<Cover> {
        let run = self.places.run(&exception.base, self.end)?;
        if let Some(flaw) = self.places.flaw_of_override(run, exception) {
            self.object([Fault::Override(flaw)]);
            return None;
        } else if let Err(distrust) = self.roster.approver(word.hand, word.hand.event) {
            self.object([Fault::Override(Flaw::Signer(distrust))]);
            return None;
        }
        let mut authors = self.authors(run, &[]);
        let (mut cover, mut count) =
            (self.bare_cover(Label::Override, word.hand.event, run, &authors), Count::default());
        for record in self.facts.docket.records_on(self.tree()) {
            let Record::Exception(word, other) = record else { continue };
            let signer = self.roster.approver(word.hand, record.id());
            let is_of_this_run =
                other.base == exception.base && self.places.flaw_of_override(run, other).is_none();
            let Some(signer) = signer.ok().filter(|_| is_of_this_run) else { continue };
            authors.users.extend(word.witnessed().iter().flat_map(|witnessed| &witnessed.authors));
            let said = self.said(record.id(), vec![Ruling::Override], word, &authors);
            // Format 1 has its reason in the event, and nothing on its speaker.
            count.add(&signer.name, said.own, other.reason.blob().is_none() && self.policy.gate.rules < 2);
            cover.approvers.insert(signer.name.clone());
            cover.said.push(said);
        }
        let changed = self.changed_in(run);
        if let Some(flaw) = count.flaw(self.policy, &changed) {
            self.object([Fault::Override(flaw)]);
            return None;
        }
        Some(cover)
    }
}

/// A file that was left unread as generated may now have landed where files are not.
fn hidden_by_a_move(case: &Case, paths: &Paths) -> Option<Shortfall> {
    let generated = path_matcher(&case.terms().generated).ok()?;
    let hidden = paths.judged.iter().find(|path| generated.is_match(path))?;
    paths.moved.iter().any(|path| !generated.is_match(path)).then(|| Shortfall::Generated(hidden.clone()))
}
