//! Holding one commit's records to the policy.

use std::collections::{BTreeMap, BTreeSet};
use std::rc::Rc;

use super::policy::Policy;
use super::{Commit, Label, Problem};
use crate::error::Result;
use crate::events::{Digest, Exception, Oid, PublicKey, Reason, Ruled, Ruling, Verdict};
use crate::rules::{Case, Ending, Finding, Pass, Record, State};
use crate::settings::Permission;
use crate::view::words;

pub struct Hearing<'a> {
    pub commit: &'a Commit,
    pub policy: &'a Policy,
    /// Why the records that were turned down were.
    pub problems: Vec<Problem>,
}

/// How a record lets a tree through.
pub struct Grant {
    pub label: Label,
    pub case: Option<Digest>,
    pub approvers: Vec<String>,
    /// The reason for an override.
    pub note: Option<String>,
}

impl Hearing<'_> {
    /// An approver made the ruling, or has accepted a case that held it.
    fn is_backed(&self, case: &Case, ruled: &Ruled) -> bool {
        case.backers(ruled).into_iter().any(|key| self.policy.signer(key, Permission::Approve).is_some())
    }

    /// Whether the latest ruling on `finding` that an approver backs, in any of the cases that hold it, lets it go.
    fn is_ruled_out(&self, finding: &Finding, holders: &[Rc<Record>]) -> bool {
        let mut rulings = Vec::new();
        for holder in holders.iter().filter_map(|record| record.as_case()) {
            let is_it =
                |theirs: &&Finding| theirs.key == finding.key && theirs.claim.title == finding.claim.title;
            let Some(theirs) = holder.findings.iter().find(is_it) else { continue };
            // Only a decision that the case itself holds is more than its clerk's word.
            let ruled = theirs.ruled.as_ref().filter(|ruled| self.is_backed(holder, ruled));
            rulings
                .extend(ruled.and_then(|ruled| holder.time_of(ruled)).map(|time| (time, theirs.is_let_go())));
        }
        rulings.into_iter().max().is_some_and(|(_, is_let_go)| is_let_go)
    }

    /// What `case` found wrong with `tree` that no approver has ruled on. `holders` gives the cases that have a finding.
    pub fn objections(
        &self,
        case: &Case,
        tree: &Oid,
        holders: &mut dyn FnMut(&Finding) -> Result<Vec<Rc<Record>>>,
    ) -> Result<Vec<Problem>> {
        let id = case.id.short();
        let is_unbacked =
            |ruled: &Option<Ruled>| ruled.as_ref().is_some_and(|ruled| !self.is_backed(case, ruled));
        let is_waved_through = |finding: &&Finding| {
            let is_let_go =
                matches!(finding.state, State::Dismissed | State::Deferred) && finding.claim.is_defect();
            let is_here =
                finding.is_known_on(tree) || (finding.inherited_from.is_some() && case.tree() == Some(tree));
            is_let_go && is_here && is_unbacked(&finding.ruled)
        };
        let mut unruled = case.objections_to(tree);
        unruled.extend(case.findings.iter().filter(is_waved_through).cloned());
        let mut problems = Vec::new();
        let mut standing = BTreeMap::new();
        for finding in unruled {
            if !self.is_ruled_out(&finding, &holders(&finding)?) {
                standing.insert(finding.id, finding);
            }
        }
        let earned = case.artifacts.iter().rfind(|artifact| artifact.offer.tree == *tree);
        let mut reasons = earned
            .and_then(|artifact| artifact.judgement.as_ref())
            .into_iter()
            .flat_map(|judgement| &judgement.reasons);
        let is_unsound = |reason: &Reason| matches!(reason, Reason::Unsound(id) if standing.values().any(|one| one.group == *id && one.was_outstanding()));
        if reasons.any(is_unsound) {
            problems.push(Problem {
                reason: format!("case {id} gave this tree a BLOCK"),
                command: self.commit.override_command(),
            });
        }
        let mut told = BTreeSet::new();
        for finding in standing.values() {
            let is_news = told.insert(finding.group);
            told.extend(&finding.matches);
            let is_mid_round = case.hearing().is_some() && finding.round == case.rounds.len();
            let problem = if is_mid_round {
                let reason =
                    format!("case {id} was left in mid-round, after a seat had found a defect in this tree");
                Problem { reason, command: format!("tribunal resume {id}") }
            } else {
                // A pack repeats these words, and an inherited title may not leave with it.
                let from = finding.inherited_from.map(|origin| format!("from case {}", origin.short()));
                let (group, title) = (finding.group, from.unwrap_or_else(|| finding.claim.title.to_string()));
                Problem {
                    reason: format!(
                        "case {id} found a defect in this tree that nobody has ruled out: {group} {title}"
                    ),
                    command: format!("tribunal decide {id} --dismiss {group} --reason WHY"),
                }
            };
            problems.extend(is_news.then_some(problem));
        }
        Ok(problems)
    }

    /// The approvers whose accept or override stands, and came after every decision by anyone else.
    fn approvers(&self, case: &Case, ruling: &Ruling) -> (Vec<String>, Option<PublicKey>) {
        let (mut names, mut stranger) = (BTreeSet::new(), None);
        for made in &case.decisions {
            let rulings = &made.decision.rulings;
            let loosens = |ruling: &Ruling| matches!(ruling, Ruling::Dismiss(_) | Ruling::Defer(_));
            match self.policy.signer(made.author, Permission::Approve) {
                Some(name) if rulings.contains(ruling) => drop(names.insert(name.to_owned())),
                None if rulings.iter().any(loosens) => {
                    (names, stranger) = (BTreeSet::new(), Some(made.author))
                }
                None if rulings.contains(ruling)
                    && case.pass().is_some_and(|(pass, _)| pass != Pass::Ship) =>
                {
                    stranger = Some(made.author)
                }
                _ => {}
            }
        }
        (names.into_iter().collect(), stranger)
    }

    /// Whether `case` lets `tree` through under the policy, and who approved it.
    pub fn passes(
        &mut self,
        case: &Case,
        tree: &Oid,
        changes_policy: bool,
        objections: &[Problem],
    ) -> Option<Grant> {
        let (id, review, policy) = (case.id.short(), self.commit.review_command(), self.policy);
        let accept = format!("tribunal decide {id} --accept --reason WHY");
        let mut faults: Vec<(String, String)> = Vec::new();
        let pass = case.pass().filter(|(_, passed)| *passed == tree).map(|(pass, _)| pass);
        let earned = case
            .verdict()
            .filter(|judgement| judgement.tree.as_ref() == Some(tree))
            .map(|judgement| judgement.verdict);
        match (pass, earned) {
            _ if !case.terms().covers_code() => {
                faults.push(("judged a plan or some paths, not the commit".into(), review.clone()))
            }
            (Some(_), _) => {}
            _ if case.ending == Some(Ending::Abandoned) => {
                faults.push(("was abandoned".into(), review.clone()))
            }
            (None, Some(Verdict::ShipWithCaveats)) => {
                faults.push(("has caveats that nobody has accepted".into(), accept.clone()))
            }
            (None, Some(verdict)) => faults.push((format!("gave {verdict}"), format!("tribunal show {id}"))),
            (None, None) if case.tree() == Some(tree) => {
                faults.push(("has no verdict yet".into(), format!("tribunal resume {id}")))
            }
            (None, None) => {
                faults.push(("did not pass this tree, but went on to another".into(), review.clone()))
            }
        }
        let is_override = pass == Some(Pass::Override);
        let (approvers, stranger) =
            self.approvers(case, if is_override { &Ruling::Override } else { &Ruling::Accept });
        if faults.is_empty() {
            let runner = policy.signer(case.operator, Permission::Run);
            let approve =
                if is_override { format!("tribunal decide {id} --override --reason WHY") } else { accept };
            if !is_override {
                let distrust = || format!("was run by {}", policy.distrust(case.operator, "run"));
                let faults_of_terms =
                    runner.is_none().then(distrust).into_iter().chain(policy.shortfalls(case));
                faults.extend(faults_of_terms.map(|fault| (fault, review.clone())));
            }
            let accepted = case
                .findings
                .iter()
                .filter(|finding| case.stands(finding))
                .filter_map(|finding| finding.accepted.as_ref());
            let mut inherited = accepted
                .chain(case.vouched_files().map(|(_, ruled)| ruled).filter(|ruled| ruled.case != case.id));
            let unbacked = inherited.find(|ruled| !self.is_backed(case, ruled));
            let stranger = stranger.or(unbacked.map(|ruled| ruled.by));
            let ran = runner.or(policy.signer(case.operator, Permission::Approve));
            let others = approvers.iter().filter(|name| Some(name.as_str()) != ran).count();
            let wanted = policy.gate.approvals;
            faults.extend(
                match stranger {
                    Some(key) if approvers.is_empty() => {
                        Some(format!("rests on a decision by {}", policy.distrust(key, "approve")))
                    }
                    _ if others < wanted && others < approvers.len() => Some(format!(
                        "was approved by the person who ran it, and needs {} from others",
                        words::count(wanted, "approval")
                    )),
                    _ if others < wanted => Some(format!(
                        "has {others} of the {} that it needs",
                        words::count(wanted, "approval")
                    )),
                    _ if changes_policy && approvers.is_empty() => {
                        Some("changes the policy in tribunal.toml, which needs an approver's approval".into())
                    }
                    _ => None,
                }
                .map(|fault| (fault, approve)),
            );
        }
        let is_sound = faults.is_empty() && (is_override || objections.is_empty());
        self.problems.extend(
            faults
                .into_iter()
                .map(|(fault, command)| Problem { reason: format!("case {id} {fault}"), command }),
        );
        let overriding =
            case.decisions.iter().rfind(|made| made.decision.rulings.contains(&Ruling::Override));
        let (label, note) = (
            if is_override { Label::Override } else { Label::Reviewed },
            overriding.map(|made| made.decision.reason.to_string()),
        );
        is_sound.then_some(Grant { label, case: Some(case.id), approvers, note })
    }

    /// Whether enough approvers have overridden the commit.
    pub fn overrides(
        &mut self,
        author: PublicKey,
        exception: &Exception,
        on_tree: &[Rc<Record>],
    ) -> Option<Grant> {
        let is_this = |other: &Exception| other.base == exception.base && other.tree == self.commit.tree;
        let all = on_tree.iter().filter_map(|record| match &**record {
            Record::Exception { author, exception, .. } if is_this(exception) => Some(*author),
            _ => None,
        });
        let names: BTreeSet<&str> =
            all.filter_map(|key| self.policy.signer(key, Permission::Approve)).collect();
        let wanted = self.policy.gate.approvals;
        let reason = match self.policy.signer(author, Permission::Approve) {
            _ if !is_this(exception) => return None,
            None => format!("it was overridden by {}", self.policy.distrust(author, "approve")),
            Some(_) if names.len() < wanted => {
                format!("its override has {} of the {wanted} approvers that it needs", names.len())
            }
            Some(_) => {
                let approvers = names.into_iter().map(Into::into).collect();
                return Some(Grant {
                    label: Label::Override,
                    case: None,
                    approvers,
                    note: Some(exception.reason.to_string()),
                });
            }
        };
        self.problems.push(Problem { reason, command: self.commit.override_command() });
        None
    }
}
