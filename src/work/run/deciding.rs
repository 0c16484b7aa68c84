//! Recording what people decide.

use super::Session;
use super::landing::land;
use crate::error::{Error, Result};
use crate::gate::History;
use crate::pure::events::{
    Approval, Body, Decision, Digest, Exception, Oid, Prose, Reason, Ruling, SecretKey, Speaker, Verdict,
};
use crate::pure::rules::Case;
use crate::store::ledger::Blobs;

/// Who says something, and why.
pub struct Signing<'a> {
    pub key: &'a SecretKey,
    pub speaker: Option<Speaker>,
    pub reason: Prose,
}

impl Session<'_> {
    pub(super) fn approve_fixes(&self, case: &mut Case) -> Result<bool> {
        let Some(judgement) = case.verdict().filter(|_| case.ending.is_none()) else { return Ok(false) };
        let mut rulings = Vec::new();
        for reason in &judgement.reasons {
            if let Reason::Unapproved(id) = reason {
                rulings.push(Ruling::Fix(*id));
            }
        }
        if rulings.is_empty() {
            return Ok(false);
        }
        let decision = Decision::new(rulings, "Approved ahead, with --yes");
        self.ledger.append(case, &self.key, Body::Decided(decision), &Blobs::default())?;
        Ok(true)
    }

    /// The holder of `key`, at this machine.
    pub fn signing<'a>(&self, key: &'a SecretKey, reason: &str) -> Signing<'a> {
        Signing {
            key,
            speaker: self.repo.identity().map(Speaker::Git),
            reason: self.mask.text(reason).into(),
        }
    }

    /// Signs a person's decision with `key`, and records the verdict that follows. Nothing is run.
    pub fn decide(&self, id: Digest, key: &SecretKey, decision: Decision) -> Result<Case> {
        self.decide_as(id, decision.rulings, &self.signing(key, &decision.reason))
    }

    /// An `accept` is a record of its own, so that it forks nothing, unless it must end the case.
    pub fn decide_as(&self, id: Digest, mut rulings: Vec<Ruling>, signing: &Signing) -> Result<Case> {
        let _claim = self.ledger.claim(id)?;
        let mut case = self.ledger.case(id)?;
        let lets_through = rulings.iter().any(|ruling| matches!(ruling, Ruling::Accept | Ruling::Override));
        let ends_it = |case: &Case| match case.verdict().map(|judgement| judgement.verdict) {
            Some(Verdict::Ship) => false,
            Some(Verdict::ShipWithCaveats) => case.ending.is_none() && case.operator == signing.key.public(),
            _ => true,
        };
        if rulings == [Ruling::Accept] && !ends_it(&case) {
            self.approve(&case, signing)?;
            case = self.ledger.case(id)?;
        } else {
            for ruling in &mut rulings {
                if let Ruling::Answer(answer) = ruling {
                    *answer = self.mask.text(answer).into();
                }
            }
            let decision =
                Decision { rulings, reason: signing.reason.clone(), speaker: signing.speaker.clone() };
            self.append_decision(&mut case, signing.key, decision)?;
            if let Some(tree) = case.judged_tree().filter(|_| lets_through) {
                self.list_the_retired(&case.terms().base, tree, signing)?;
            }
        }
        if case.pass().is_some() {
            land(&self.repo, &case)?;
        }
        Ok(case)
    }

    /// Signs an approval of the tree that `case` judged, covering what stood when it was given.
    pub fn approve(&self, case: &Case, signing: &Signing) -> Result<Digest> {
        let tree = case.judged_tree().ok_or_else(|| Error::input("the case has no tree to approve"))?;
        self.approve_tree(case, tree, signing)
    }

    pub(crate) fn approve_tree(&self, case: &Case, tree: &Oid, signing: &Signing) -> Result<Digest> {
        let mut matters = case.matters();
        if let Some(Speaker::Witnessed(witnessed)) = &signing.speaker {
            matters.retain(|matter| matter.since <= witnessed.said);
        }
        let approval = Approval {
            case: case.id,
            tree: tree.clone(),
            covers: matters.iter().map(|matter| matter.id).collect(),
            withdraws: None,
            reason: signing.reason.clone(),
            speaker: signing.speaker.clone(),
        };
        let record = self.ledger.start(signing.key, Body::Approved(Box::new(approval)), &Blobs::default())?;
        self.list_the_retired(&case.terms().base, tree, signing)?;
        Ok(record.id())
    }

    /// Lets one commit through, whatever its cases say.
    pub fn override_commit(&self, commit: &Oid, signing: &Signing) -> Result<Digest> {
        let history = History::read(&self.repo, Some(commit.as_str()))?;
        let (base, commit) = (history.tree_before(0), &history.commits[0]);
        let exception = Exception {
            base: base.clone(),
            tree: commit.tree.clone(),
            commit: commit.id.clone(),
            reason: signing.reason.clone(),
            speaker: signing.speaker.clone(),
        };
        let record = self.ledger.start(signing.key, Body::Excepted(exception), &Blobs::default())?;
        self.list_the_retired(base, &commit.tree, signing)?;
        Ok(record.id())
    }

    fn append_decision(&self, case: &mut Case, key: &SecretKey, decision: Decision) -> Result<()> {
        let id = case.id;

        if !case.may_decide(key.public()) {
            let error = Error::input(format!(
                "the key {} may not decide case {}",
                key.public().fingerprint(),
                id.short()
            ));
            return Err(error.hint(
                "only its operator may, and those who were `[[signers]]` with `approve` when it was frozen",
            ));
        }

        if let Some(defect) = case
            .bar_to_accepting()
            .filter(|_| case.is_under_rules_1() && decision.rulings == [Ruling::Accept])
        {
            let error = Error::input(format!("the earlier tree may hold {defect}, which was found later"));
            return Err(error.hint(format!("rule on it first; `tribunal show {}` has it", id.short())));
        }
        let appended = self.ledger.append(case, key, Body::Decided(decision), &Blobs::default());
        appended.map_err(|error| Error {
            hint: error
                .hint
                .or_else(|| Some(format!("`tribunal show {}` lists what can be decided", id.short()))),
            ..error
        })?;
        Ok(())
    }
}
