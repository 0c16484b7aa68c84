//! Recording what people decide.

use super::Session;
use super::landing::land;
use crate::error::{Error, Result};
use crate::events::{Body, Decision, Digest, Protocol, Reason, Ruling, SecretKey};
use crate::ledger::Blobs;
use crate::rules::Case;

impl Session<'_> {
    pub(super) fn approve_fixes(&self, case: &mut Case) -> Result<bool> {
        let reasons =
            case.verdict().filter(|_| case.terms().protocol == Protocol::Twin && case.ending.is_none());
        let unapproved =
            reasons.into_iter().flat_map(|judgement| &judgement.reasons).filter_map(|reason| match reason {
                Reason::Unapproved(id) => Some(Ruling::Fix(*id)),
                _ => None,
            });
        let decision =
            Decision { rulings: unapproved.collect(), reason: "Approved ahead, with --yes".into() };
        let has_any = !decision.rulings.is_empty();
        has_any
            .then(|| self.ledger.append(case, &self.key, Body::Decided(decision), &Blobs::default()))
            .transpose()?;
        Ok(has_any)
    }

    /// Signs a person's decision with `key`, and records the verdict that follows. Nothing is run.
    pub fn decide(&self, id: Digest, key: &SecretKey, mut decision: Decision) -> Result<Case> {
        let _claim = self.ledger.claim(id)?;
        let mut case = self.ledger.case(id)?;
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
        decision.reason = self.mask.text(&decision.reason).into();
        if let Some(defect) = case
            .bar_to_accepting()
            .filter(|_| case.is_under_rules_1() && decision.rulings == [Ruling::Accept])
        {
            let error = Error::input(format!("the earlier tree may hold {defect}, which was found later"));
            return Err(error.hint(format!("rule on it first; `tribunal show {}` has it", id.short())));
        }
        for ruling in &mut decision.rulings {
            if let Ruling::Answer(answer) = ruling {
                *answer = self.mask.text(answer).into();
            }
        }
        let appended = self.ledger.append(&mut case, key, Body::Decided(decision), &Blobs::default());
        appended.map_err(|error| Error {
            hint: error
                .hint
                .or_else(|| Some(format!("`tribunal show {}` lists what can be decided", id.short()))),
            ..error
        })?;
        case.pass().map(|_| land(&self.repo, &case)).transpose()?;
        Ok(case)
    }
}
