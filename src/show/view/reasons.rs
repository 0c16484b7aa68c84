//! Why a case has its verdict, in words.

use std::mem::discriminant;

use crate::pure::events::{FindingId, Judgement, Reason, UNTITLED, Verdict};
use crate::pure::rules::{Case, Ending, Finding, Pass, Setback, State};
use crate::pure::words::{self, count};

/// Of the things that one sentence is about.
const MAX_NAMED: usize = 200;

/// The id that `id`'s problem is shown under.
fn shown_as(case: &Case, id: FindingId) -> FindingId {
    let groups = case.grouped(case.findings.iter());
    groups.iter().find(|group| group.iter().any(|one| one.id == id)).map_or(id, |group| group[0].group)
}

fn group_ids<'a>(case: &'a Case, findings: impl Iterator<Item = &'a Finding>) -> Vec<String> {
    case.grouped(findings).iter().map(|group| group[0].group.to_string()).collect()
}

/// Which cases this one follows, and what it brought along from them.
pub fn lineage(case: &Case) -> Option<String> {
    let follows: Vec<_> = case.follows().collect();
    let mut text = format!("Follows case {}", follows.last()?.short());
    if follows.len() > 1 {
        text += &format!(" and {} before it", follows.len() - 1);
    }
    let mut brought = [("defect", 0), ("ruling", 0), ("fixed defect", 0)];
    let offers = case.artifacts.iter().flat_map(|artifact| &artifact.offer.heritage.findings);
    let mut groups = std::collections::BTreeMap::new();
    for inherited in offers {
        let is_ruled =
            inherited.accepted.is_some() || matches!(inherited.state, State::Dismissed | State::Deferred);
        let kind = if is_ruled { 1 } else { 2 * usize::from(inherited.fix.is_some()) };
        groups
            .entry(inherited.group)
            .and_modify(|known: &mut usize| *known = kind.min(*known))
            .or_insert(kind);
    }
    groups.into_values().for_each(|kind| brought[kind].1 += 1);
    let parts = brought.iter().filter(|(_, number)| *number > 0);
    let parts: Vec<String> = parts.map(|&(noun, number)| count(number, noun)).collect();
    Some(if parts.is_empty() { text } else { format!("{text}, and brings along {}", parts.join(", ")) })
}

/// What a verdict must tell of, although it does not rest on it.
fn remarks(case: &Case) -> Vec<String> {
    let Some(artifact) = case.artifact() else { return Vec::new() };
    let checks = artifact.checked.iter().flat_map(|checked| &checked.checks);
    let flaky =
        checks.filter(|check| check.run.passed() && check.again.is_some()).map(|check| check.id.clone());
    let accepted = case.findings.iter().filter(|finding| finding.accepted.is_some() && case.stands(finding));
    let is_covered = |one: &&Finding| one.claim.is_defect() && one.ruled.is_some() && one.is_let_go();
    let is_ruled_before = |one: &&Finding| case.group_of(one).any(|other| other.round < one.round);
    let repeats = case.latest_findings().filter(is_covered).filter(is_ruled_before);
    let is_back = |one: &&Finding| {
        let inherited = case.artifacts.iter().flat_map(|artifact| &artifact.offer.heritage.findings);
        one.is_outstanding() && inherited.filter(|then| then.fix.is_some()).any(|then| then.key == one.key)
    };
    let lists = [
        ("Found again, but a person has ruled on it", group_ids(case, repeats)),
        (
            "Found in an earlier case, and back in this tree",
            group_ids(case, case.findings.iter().filter(is_back)),
        ),
        ("Failed on this tree before, and then passed twice running", flaky.collect()),
        ("Accepted by a person in an earlier case", group_ids(case, accepted)),
        ("Media that no reviewer looked at", artifact.offer.media.clone()),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    lists.map(|(lead, names)| format!("{lead}: {}", words::some_of(names, 12))).collect()
}

/// One sentence for each kind of reason, and then what else a reader should know.
pub fn reasons(case: &Case, judgement: &Judgement) -> Vec<String> {
    let mut sentences = sentences(case, judgement, |_| true);
    if judgement.reasons.is_empty() {
        let scored = if judgement.overall.is_some() { "The scores meet the target, no" } else { "No" };
        let is_accepted = |finding: &Finding| finding.claim.is_defect() && case.stands(finding);
        let other = if case.findings.iter().any(is_accepted) { " other" } else { "" };
        sentences.insert(0, format!("{scored}{other} defect stands, and every criterion is confirmed"));
    }
    sentences.extend(ending(case).map(String::from));
    sentences
}

/// Those that a list of the case's problems does not tell by itself.
pub(super) fn beside_the_problems(case: &Case, judgement: &Judgement) -> Vec<String> {
    let has_defects = judgement.reasons.iter().any(|reason| matches!(reason, Reason::Confirmed(_)));
    sentences(case, judgement, |reason| match reason {
        Reason::Confirmed(_)
        | Reason::Open(_)
        | Reason::Deferred(_)
        | Reason::Caveat(_)
        | Reason::CheckFailed(_) => false,
        Reason::FarBelowTarget | Reason::BlockedDimension(_) => !has_defects,
        _ => true,
    })
}

fn sentences(case: &Case, judgement: &Judgement, is_wanted: impl Fn(&Reason) -> bool) -> Vec<String> {
    let mut kinds: Vec<Vec<&Reason>> = Vec::new();
    for reason in judgement.reasons.iter().filter(|reason| is_wanted(reason)) {
        match kinds.iter_mut().find(|kind| discriminant(kind[0]) == discriminant(reason)) {
            Some(kind) => kind.push(reason),
            None => kinds.push(vec![reason]),
        }
    }
    let mut sentences = Vec::new();
    for kind in kinds {
        let mut subjects: Vec<String> =
            kind.iter().filter_map(|reason| describe(case, judgement, reason).1).collect();
        subjects.dedup();
        let lead = describe(case, judgement, kind[0]).0;
        sentences.push(if subjects.is_empty() {
            lead
        } else {
            format!("{lead}: {}", words::some_of(subjects, MAX_NAMED))
        });
    }
    let missing = std::collections::BTreeSet::from_iter(case.missing());
    sentences.extend(missing.into_iter().map(|what| format!("A reviewer lacked this: {what}")));
    sentences.extend(remarks(case));
    let terms = case.terms();
    if terms.is_only_tested() && *terms.task != *UNTITLED && judgement.verdict.is_shippable() {
        sentences.push("No model read the task, so nothing says that the change does it".into());
    }
    sentences
}

fn ending(case: &Case) -> Option<&'static str> {
    match &case.ending {
        Some(Ending::Accepted(accepted)) if accepted.verdict == Verdict::Ship => Some("A person approved it"),
        Some(Ending::Overridden(_)) => Some("A person overrode the verdict: it passes as an exception"),
        _ if case.pass().is_some_and(|(pass, _)| pass == Pass::Accepted) => {
            Some("A person accepted the caveats")
        }
        _ => None,
    }
}

/// What a reason says, and what it says it of.
pub fn describe(case: &Case, judgement: &Judgement, reason: &Reason) -> (String, Option<String>) {
    let target = f64::from(case.terms().rubric.target);
    let overall = judgement.overall.map_or(0.0, |overall| overall.rounded());
    let of = |lead: &str, subject: &dyn std::fmt::Display| (lead.to_owned(), Some(subject.to_string()));
    let of_finding = |lead: &str, id: &FindingId| of(lead, &shown_as(case, *id));
    let alone = |lead: &str| (lead.to_owned(), None);
    match reason {
        Reason::Abandoned => alone("A person abandoned the case"),
        Reason::Interrupted => {
            of("One step was interrupted three times", &case.interruptions.last().map_or("", |cause| cause))
        }
        Reason::Spent(budget) => of("A budget is spent", budget),
        Reason::Unfinished if case.is_yet_to_be_fixed() => alone("The doer is to fix what the review found"),
        Reason::Unfinished => alone("The work on this tree is not finished"),
        Reason::DoerAsks => alone("The doer needs an answer"),
        Reason::DoerBlocked => alone("The doer is blocked"),
        Reason::NotTheDoers(_) => alone("The doer is not sent after a failure that it did not cause"),
        Reason::NothingBuilt => match &case.doer.setback {
            Some(Setback::NoAnswer(why)) => of("Nothing has been built", why),
            Some(Setback::NothingNew) => of("Nothing has been built", &"the doer changed no file"),
            Some(Setback::Concerns(concerns)) => of(
                "The doer still has concerns",
                &concerns.iter().map(|concern| &**concern).collect::<Vec<_>>().join("; "),
            ),
            _ => alone("Nothing has been built"),
        },
        Reason::NoRoundLeft => alone("No round is left"),
        Reason::NoDispatchLeft => alone("No attempt is left for the doer"),
        Reason::SetupFailed => alone("`setup` failed"),
        Reason::CheckFailed(id) => {
            let checks = case
                .artifact()
                .into_iter()
                .flat_map(|artifact| &artifact.checked)
                .flat_map(|checked| &checked.checks);
            let cause = checks.filter(|check| check.id == *id).find_map(|check| check.cause);
            of(
                "Checks failed",
                &format!(
                    "{id}{}",
                    cause.map(|found| format!(" ({})", words::cause(found))).unwrap_or_default()
                ),
            )
        }
        Reason::Protected(path) => of("Protected paths were changed", path),
        Reason::StillFires(id) => of_finding("Scripts show that these earlier defects are still there", id),
        Reason::Unsound(id) => {
            of_finding("Most scores are 3 or less, over a defect that is unsafe or lies in the design", id)
        }
        Reason::LostSeat(name) => of("No valid answer in two tries from", name),
        Reason::NoQuorum(name) => of("Too few scores count on", name),
        Reason::Deadlock(name) => of("The scores are deadlocked on", name),
        Reason::Confirmed(id) => of_finding("Confirmed defects", id),
        Reason::BlockedDimension(name) => of("Most scores are 3 or less on", name),
        Reason::FarBelowTarget => {
            alone(&format!("The overall {overall} is more than 0.10 under the target {target:.2}"))
        }
        Reason::TooFewRecommend => alone("Fewer than two of the three reviewers recommend the plan"),
        Reason::Unapproved(id) => of_finding("Fixes wait for a person's approval", id),
        Reason::Open(id) => of_finding("Defects that a person must rule on", id),
        Reason::Unvouched(id) => of("No check or reviewer confirms", id),
        Reason::Unread(path) if case.is_uncited(path) => {
            of("No reviewer has cited these files of a large change", path)
        }
        Reason::Unread(path) => of("No reviewer could read", path),
        Reason::BelowTarget => alone(&format!("The overall {overall} is under the target {target:.2}")),
        Reason::Deferred(id) => of_finding("Deferred", id),
        Reason::Downgraded(id) => of_finding("Defects downgraded to caveats", id),
        Reason::Caveat(id) => of_finding("Caveats stand", id),
        Reason::PersonMerges => alone("Nothing was run, so a person decides on the merge"),
    }
}
