//! Reasons and next steps in words, and text made safe to show.

use std::mem::discriminant;

use super::NextView;
use crate::events::{
    BlobCount, Cause, Decimal, Erasure, Judgement, Reason, Ruling, UNTITLED, Usage, Verdict, Verified,
};
use crate::rules::{Case, Choice, Elapsed, Ending, Finding, Move, Pass, Setback, State};

pub const GATE_COMMAND: &str = "tribunal gate";
const MAX_NAMED: usize = 12;

/// `text` with control characters and direction overrides spelt out, so that it cannot act on a terminal.
pub fn plain(text: &str) -> String {
    let acts = |character: char| {
        (character.is_control() && character != '\n')
            || matches!(character, '\u{202a}'..='\u{202e}' | '\u{2066}'..='\u{2069}')
    };
    let mut shown = String::with_capacity(text.len());
    for character in text.replace("\r\n", "\n").chars() {
        match character {
            '\t' => shown.push_str("    "),
            _ if acts(character) => shown.extend(character.escape_unicode()),
            _ => shown.push(character),
        }
    }
    shown
}

/// `text` on one line of at most `most` characters.
pub fn brief(text: &str, most: usize) -> String {
    let line = plain(&text.split_whitespace().collect::<Vec<_>>().join(" "));
    if line.chars().count() <= most {
        line
    } else {
        line.chars().take(most.saturating_sub(1)).chain(['…']).collect()
    }
}

pub fn count(number: impl TryInto<u64>, noun: &str) -> String {
    let number = number.try_into().unwrap_or(u64::MAX);
    format!("{number} {noun}{}", if number == 1 { "" } else { "s" })
}

/// Such as `1 diff, 4 texts`.
pub fn blobs(blobs: BlobCount) -> String {
    let kinds = [
        (blobs.diffs, "diff"),
        (blobs.files, "cited file"),
        (blobs.outputs, "output"),
        (blobs.texts, "text"),
        (blobs.private, "private blob"),
    ];
    let counts: Vec<String> =
        kinds.into_iter().filter(|kind| kind.0 > 0).map(|(number, noun)| count(number, noun)).collect();
    if counts.is_empty() { "no blob".into() } else { counts.join(", ") }
}

/// Such as `Erased on 2027-01-04 by SHA256:…, in record 9f3c…: A live token`.
pub fn erasure((event, erasure): &(Verified, Erasure)) -> String {
    let (day, signer) = (event.time.date_naive(), event.author.fingerprint());
    format!("Erased on {day} by {signer}, in record {}: {}", event.id().short(), brief(&erasure.reason, 200))
}

pub fn duration(millis: u64) -> String {
    match millis {
        0..1000 => format!("{millis} ms"),
        1000..60_000 => format!("{:.1} s", millis as f64 / 1000.0),
        _ => format!("{} min {} s", millis / 60_000, millis / 1000 % 60),
    }
}

/// Such as `1 min 5 s (agents 50.0 s, checks 3.0 s, scripts 12.0 s)`.
pub fn elapsed(elapsed: &Elapsed) -> String {
    let [total, agents, checks, scripts] =
        [elapsed.total_ms, elapsed.agents_ms, elapsed.checks_ms, elapsed.scripts_ms].map(duration);
    format!("{total} (agents {agents}, checks {checks}, scripts {scripts})")
}

/// Time, and tokens and money where they are known.
pub fn cost(millis: u64, tokens: u64, cost: Option<Decimal>) -> String {
    with_cost(duration(millis), tokens, cost)
}

pub fn with_cost(time: String, tokens: u64, cost: Option<Decimal>) -> String {
    let parts = [
        Some(time),
        (tokens > 0).then(|| count(tokens, "token")),
        cost.map(|cost| format!("${:.2}", f64::from(cost))),
    ];
    parts.into_iter().flatten().collect::<Vec<_>>().join(", ")
}

impl Usage {
    pub fn tokens(&self) -> u64 {
        self.input_tokens.unwrap_or(0).saturating_add(self.output_tokens.unwrap_or(0))
    }
}

fn some_of(mut names: Vec<String>) -> String {
    if names.len() > MAX_NAMED {
        let more = names.drain(MAX_NAMED..).count();
        names.push(format!("and {more} more"));
    }
    names.join(", ")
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
    let mut brought = [("defect", 0), ("ruling", 0), ("earlier fix", 0)];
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
    let parts: Vec<String> =
        parts.map(|&(noun, number)| count(number, noun).replace("fixs", "fixes")).collect();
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
        ("Raised again, and taken for what a person has ruled on", group_ids(case, repeats)),
        (
            "Found in an earlier case, and back in this tree",
            group_ids(case, case.findings.iter().filter(is_back)),
        ),
        ("Failed on this tree before, and then passed twice running", flaky.collect()),
        ("Accepted by a person in an earlier case", group_ids(case, accepted)),
        ("Media that no seat looked at", artifact.offer.media.clone()),
    ];
    let lists = lists.into_iter().filter(|(_, names)| !names.is_empty());
    lists.map(|(lead, names)| format!("{lead}: {}", some_of(names))).collect()
}

/// One sentence for each kind of reason.
pub fn reasons(case: &Case, judgement: &Judgement) -> Vec<String> {
    let mut kinds: Vec<Vec<&Reason>> = Vec::new();
    for reason in &judgement.reasons {
        match kinds.iter_mut().find(|kind| discriminant(kind[0]) == discriminant(reason)) {
            Some(kind) => kind.push(reason),
            None => kinds.push(vec![reason]),
        }
    }
    let sentence = |kind: &Vec<&Reason>| {
        let subjects: Vec<String> =
            kind.iter().filter_map(|reason| describe(case, judgement, reason).1).collect();
        let lead = describe(case, judgement, kind[0]).0;
        if subjects.is_empty() { lead } else { format!("{lead}: {}", some_of(subjects)) }
    };
    let mut sentences: Vec<String> = kinds.iter().map(sentence).collect();
    if sentences.is_empty() {
        let scored = if judgement.overall.is_some() { "The scores meet the target, no" } else { "No" };
        let is_accepted = |finding: &Finding| finding.claim.is_defect() && case.stands(finding);
        let other = if case.findings.iter().any(is_accepted) { " other" } else { "" };
        sentences.push(format!("{scored}{other} defect stands, and every criterion is vouched for"));
    }
    sentences.extend(remarks(case));
    let terms = case.terms();
    if terms.is_only_tested() && *terms.task != *UNTITLED && judgement.verdict.is_shippable() {
        sentences.push("No model read the task, so nothing says that the change does it".into());
    }
    sentences.extend(match &case.ending {
        Some(Ending::Accepted(accepted)) if accepted.verdict == Verdict::Ship => {
            Some("A person approved it".into())
        }
        Some(Ending::Accepted(_)) => Some("A person accepted the caveats".into()),
        Some(Ending::Overridden(_)) => {
            Some("A person overrode the verdict: it passes as an exception".into())
        }
        None if case.pass().is_some_and(|(pass, _)| pass == Pass::Accepted) => {
            Some("A person accepted the caveats".into())
        }
        Some(Ending::Abandoned) | None => None,
    });
    sentences
}

pub fn title(task: &str, offer: Option<&crate::events::Offer>) -> String {
    match offer
        .and_then(|offer| offer.subjects.as_ref())
        .filter(|_| task == UNTITLED)
        .and_then(|subjects| subjects.text())
    {
        Some(subjects) => brief(&subjects.replace('\n', "; "), 160),
        None => brief(task.trim().lines().next().unwrap_or_default(), 160),
    }
}

pub fn cause(cause: Cause) -> &'static str {
    match cause {
        Cause::New => "new: the base does not fail so",
        Cause::Old => "old: the base fails in the same way",
        Cause::Wanted => "as on the base: the task is to make it pass",
        Cause::Flaky => "flaky: it passed when it was run again",
    }
}

/// What a reason says, and what it says it of.
pub fn describe(case: &Case, judgement: &Judgement, reason: &Reason) -> (String, Option<String>) {
    let target = f64::from(case.terms().rubric.target);
    let overall = judgement.overall.map_or(0.0, |overall| overall.rounded());
    let of = |lead: &str, subject: &dyn std::fmt::Display| (lead.to_owned(), Some(subject.to_string()));
    let alone = |lead: &str| (lead.to_owned(), None);
    match reason {
        Reason::Abandoned => alone("A person abandoned the case"),
        Reason::Interrupted => {
            of("One step was interrupted three times", &case.interruptions.last().map_or("", |cause| cause))
        }
        Reason::Spent(budget) => of("A budget is spent", budget),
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
        Reason::NoDispatchLeft => alone("No dispatch is left for the doer"),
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
                    cause.map(|found| format!(" ({})", self::cause(found))).unwrap_or_default()
                ),
            )
        }
        Reason::Protected(path) => of("Protected paths were changed", path),
        Reason::StillFires(id) => of("Reproductions of earlier defects still fire", id),
        Reason::Unsound(id) => of("A blocked dimension has a structural or unsafe defect", id),
        Reason::LostSeat(name) => of("No valid answer in two tries from", name),
        Reason::NoQuorum(name) => of("Fewer than two scores survive on", name),
        Reason::Deadlock(name) => of("The scores are deadlocked on", name),
        Reason::Confirmed(id) => of("Confirmed defects", id),
        Reason::BlockedDimension(name) => of("Most scores are 3 or less on", name),
        Reason::FarBelowTarget => {
            alone(&format!("The overall {overall} is more than 0.10 under the target {target:.2}"))
        }
        Reason::TooFewRecommend => alone("Fewer than two of the three voices recommend the plan"),
        Reason::Unapproved(id) => of("Fixes wait for a person's approval", id),
        Reason::Open(id) => of("Defects that a person must rule on", id),
        Reason::Unvouched(id) => of("Nothing vouches for", id),
        Reason::Unread(path)
            if case
                .artifact()
                .is_some_and(|one| one.offer.to_read.iter().any(|(file, _)| file.path == *path)) =>
        {
            of("No voice has cited these files of a large change", path)
        }
        Reason::Unread(path) => of("No seat could read", path),
        Reason::BelowTarget => alone(&format!("The overall {overall} is under the target {target:.2}")),
        Reason::Deferred(id) => of("Deferred", id),
        Reason::Downgraded(id) => of("Defects downgraded to caveats", id),
        Reason::Caveat(id) => of("Caveats stand", id),
        Reason::PersonMerges => alone("Nothing was run, so a person decides on the merge"),
    }
}

fn step(what: &str, command: String) -> NextView {
    NextView { what: what.into(), command }
}

pub(super) fn handoff_steps(case: crate::events::Digest, waiting: &[String]) -> Vec<NextView> {
    vec![
        step(
            &format!("Write the packet for {}", waiting.join(", ")),
            format!("tribunal handoff {} --out handoff", case.short()),
        ),
        step("Take each answer in", "tribunal submit FILE".into()),
    ]
}

pub(super) fn next_steps(case: &Case, waiting: &[String]) -> Vec<NextView> {
    let id = case.id.short();
    if !waiting.is_empty() {
        return handoff_steps(case.id, waiting);
    }
    let terms = case.terms();
    match case.pass() {
        Some((_, tree)) if terms.next_slice(case.id, tree).is_some() => {
            vec![step("Go on to the next slice", format!("tribunal resume {id}"))]
        }
        Some(_) if terms.covers_code() => {
            vec![step("Once it is committed, check the branch", GATE_COMMAND.into())]
        }
        _ => case.choices().iter().map(|choice| next_step(case, choice)).collect(),
    }
}

pub fn next_step(case: &Case, choice: &Choice) -> NextView {
    let id = case.id.short();
    let resume = |what: &str| NextView { what: what.into(), command: format!("tribunal resume {id}") };
    let rulings = match &choice.action {
        Move::Resume => return resume("Go on"),
        Move::Fix if case.artifacts.is_empty() => return resume("Do the work, then have it judged"),
        Move::Fix => return resume("Fix what is listed, then have it judged"),
        Move::Decide(rulings) => rulings,
    };
    let flags: Vec<String> = rulings.iter().map(flag).collect();
    let what = match rulings.last() {
        Some(Ruling::Fix(id)) => format!("Have {id} fixed"),
        Some(Ruling::Dismiss(id))
            if matches!(choice.about, Some(Reason::Unvouched(_) | Reason::Unread(_))) =>
        {
            format!("Vouch for {id} yourself")
        }
        Some(Ruling::Dismiss(id)) => format!("Dismiss {id}"),
        Some(Ruling::Defer(id)) => format!("Leave {id} for later"),
        Some(Ruling::Answer(_)) => "Answer the doer".into(),
        Some(Ruling::Extend(_)) => "Extend the budgets".into(),
        Some(Ruling::Retry) => "Try again".into(),
        Some(Ruling::Accept) if !case.judge_artifact().verdict.is_shippable() => {
            "Accept the earlier tree, with its caveats".into()
        }
        Some(Ruling::Accept) => "Accept the caveats".into(),
        Some(Ruling::Abandon) => "Give up the case".into(),
        Some(Ruling::Override) | None => "Ship it as an exception".into(),
    };
    NextView { what, command: format!("tribunal decide {id} {} --reason WHY", flags.join(" ")) }
}

/// A ruling as the flag of `decide` that makes it.
pub fn flag(ruling: &Ruling) -> String {
    let quoted = |text: &str| shlex::try_quote(text).map(String::from).unwrap_or_default();
    match ruling {
        Ruling::Fix(id) => format!("--fix {id}"),
        Ruling::Dismiss(id) => format!("--dismiss {}", quoted(id)),
        Ruling::Defer(id) => format!("--defer {id}"),
        Ruling::Answer(text) => {
            format!("--answer {}", if text.is_empty() { "TEXT".into() } else { quoted(text) })
        }
        Ruling::Extend(n) => format!("--extend {n}"),
        Ruling::Retry => "--retry".into(),
        Ruling::Accept => "--accept".into(),
        Ruling::Abandon => "--abandon".into(),
        Ruling::Override => "--override".into(),
    }
}
