//! `builtin:mutants`: breaks the change in small ways, and reports the breaks that no check notices.

use std::collections::BTreeSet;
use std::time::{Duration, Instant};

use super::diff::{self, FileDiff, Line, Side};
use super::plan::{Edit, Kind, Mutant, Plan};
use super::trial::{self, Fate};
use super::{Assignment, claim};
use crate::error::{Error, Result};
use crate::events::{Citation, Claim, Remedy, Repro, Review, Severity};

const UNNOTICED: &str = "no check notices the change";
/// The script of its one defect, which the clerk gives what the seat was given.
pub const RECHECK: &str = "# Breaks the change again, and exits 0 once a check notices.\n\
                       \"$TRIBUNAL_PROGRAM\" __seat recheck < \"$TRIBUNAL_ASSIGNMENT\"\n";
const MAX_CAVEATS: usize = 50;

#[derive(Default)]
struct Results {
    noticed: usize,
    unbuildable: usize,
    unreached: usize,
    survivors: Vec<Claim>,
}

pub async fn mutants(assignment: &Assignment) -> Result<Review> {
    let files = diff::parse(&assignment.diff);
    let plan = Plan::new(&files);
    let Results { noticed, unbuildable, unreached, survivors: mut findings } =
        match try_each(assignment, &plan, false).await {
            Ok(results) => results,
            Err(error) => return Ok(Review { missing: Some(error.message.into()), ..Review::default() }),
        };
    let mut summary = format!("The checks noticed {noticed} of {} breaks", noticed + findings.len());
    summary.extend((unbuildable > 0).then(|| format!("; {unbuildable} more did not compile")));
    summary.extend((unreached > 0).then(|| format!("; time ran out before {unreached} more")));

    let first = plan.mutants.first().map(|mutant| mutant.file).or(files.first());
    let evidence = || cite(assignment, first, first.and_then(FileDiff::first_change));
    if noticed == 0 && unreached == 0 {
        return Ok(Review {
            summary: summary.into(),
            findings: vec![unnoticed(&plan, findings.len(), evidence())],
            ..Review::default()
        });
    }
    let unlisted = findings.len().saturating_sub(MAX_CAVEATS);
    findings.truncate(MAX_CAVEATS);
    summary.extend((unlisted > 0).then(|| format!("; {unlisted} unnoticed ones are not listed")));
    for file in plan.opaque.iter().take(MAX_CAVEATS) {
        let (title, scenario) =
            (format!("{} was not tested", file.path), "It is not text, so it cannot be broken.".into());
        findings.push(claim(
            Severity::Minor,
            title,
            scenario,
            "Look at it yourself.",
            cite(assignment, None, None),
        ));
    }
    if unreached > 0 {
        let scenario = "The time budget ran out, so part of the change may be untested.".into();
        let fix = "Raise this seat's `timeout`, use a faster check, or review less at once.";
        let found =
            claim(Severity::Minor, format!("{unreached} breaks were not tried"), scenario, fix, evidence());
        // With nothing noticed, nothing shows that the checks exercise the change.
        findings.push(if noticed == 0 {
            Claim { severity: Severity::Major, remedy: Remedy::Human, ..found }
        } else {
            found
        });
    }
    Ok(Review { summary: summary.into(), findings, ..Review::default() })
}

/// The reproduction of an unnoticed change. It fails with that text until a check notices a break.
pub async fn recheck(assignment: &Assignment) -> Result<()> {
    let files = diff::parse(&assignment.diff);
    if files.is_empty() {
        return Err(Error::failure("there is no change here to break"));
    }
    let noticed = try_each(assignment, &Plan::new(&files), true).await?.noticed;
    if noticed > 0 { Ok(()) } else { Err(Error::failure(UNNOTICED)) }
}

async fn try_each(assignment: &Assignment, plan: &Plan<'_>, until_noticed: bool) -> Result<Results> {
    let (checks, started) = (&assignment.checks, Instant::now());
    if trial::run(checks, None).await? != Fate::Survived {
        return Err(Error::failure("the checks fail here with nothing broken"));
    }
    let patience = 5 * started.elapsed() + Duration::from_secs(2);
    let deadline = Instant::now() + Duration::from_millis(assignment.budget_ms);
    let (mut results, mut reported, mut is_needless) = (Results::default(), BTreeSet::new(), false);
    for mutant in &plan.mutants {
        let line =
            if let Kind::Small(one) = &mutant.kind { Some((&mutant.file.path, one.line)) } else { None };
        let is_reported = line.is_some() && reported.contains(&line);
        // Where the checks pass without the whole change, that they pass without a part is no news.
        let is_implied = is_needless && matches!(mutant.kind, Kind::UndoLines(_));
        if is_implied || (results.noticed > 0 && (until_noticed || is_reported)) {
            continue;
        } else if Instant::now() >= deadline {
            results.unreached += 1;
            continue;
        }
        let edits = plan.edits(mutant);
        match trial::with_edits(&edits, checks, deadline.min(Instant::now() + patience)).await? {
            Fate::Stopped if Instant::now() >= deadline => results.unreached += 1,
            Fate::Unbuildable if !plan.leaves_sound_code(mutant) => results.unbuildable += 1,
            Fate::Noticed | Fate::Stopped | Fate::Unbuildable => results.noticed += 1,
            Fate::Survived if is_reported => {}
            Fate::Survived => {
                reported.insert(line);
                is_needless |= matches!(mutant.kind, Kind::UndoAll);
                results.survivors.push(caveat(assignment, mutant, &edits));
            }
        }
    }
    // Checks that fail on any second run would seem to notice everything.
    if results.noticed > 0 && trial::run(checks, None).await? != Fate::Survived {
        return Err(Error::failure("the checks fail when they are run again with nothing broken"));
    }
    Ok(results)
}

fn cite(assignment: &Assignment, file: Option<&FileDiff>, line: Option<&Line>) -> Vec<Citation> {
    let path = file.map_or("", |file| &file.path);
    assignment.cite(path, line.map_or(1, Line::number), line.map_or("", |line| line.text))
}

fn caveat(assignment: &Assignment, mutant: &Mutant, edits: &[Edit]) -> Claim {
    let (file, path) = (mutant.file, &mutant.file.path);
    let contrast = |before: &str, after: &str| {
        let short = |text: &str| match text.trim() {
            "" => "(nothing)".into(),
            text => text.chars().take(200).collect::<String>(),
        };
        format!("Every check still passes.\nbefore: {}\nafter:  {}", short(before), short(after))
    };
    let (title, scenario, line) = match &mutant.kind {
        Kind::Small(one) => {
            let line = file.on(Side::Added).find(|line| line.new == one.line);
            let broken = String::from_utf8_lossy(edits[0].1.as_deref().unwrap_or_default());
            let after = broken.split('\n').nth(one.line as usize - 1).unwrap_or_default();
            let before = line.map_or("", |line| line.text);
            (format!("No check notices a break at {path}:{}", one.line), contrast(before, after), line)
        }
        Kind::UndoLines(run) => {
            let lines = &file.lines[run.clone()];
            let on = |side| lines.iter().filter(move |line| line.side == side);
            let text = |side| on(side).map(|line| line.text.trim()).collect::<Vec<_>>().join(" ");
            (
                format!("No check notices the change at {path}:{}", lines[0].new),
                contrast(&text(Side::Added), &text(Side::Removed)),
                on(Side::Added).chain(on(Side::Removed)).find(|line| line.can_be_quoted()),
            )
        }
        Kind::UndoFile => (
            format!("No check notices the change to {path}"),
            "With this file as it was, every check still passes.".into(),
            file.first_change(),
        ),
        Kind::UndoAll => (
            "The checks pass without the change".into(),
            "With the changed code as it was, every check still passes.".into(),
            file.first_change(),
        ),
        Kind::Garble => (
            format!("No check runs {path}"),
            "With this file made unreadable, every check still passes.".into(),
            file.first_change(),
        ),
    };
    let fix = match mutant.kind {
        Kind::Small(_) | Kind::UndoLines(_) => {
            "Add a test that tells the two apart, if they behave differently."
        }
        Kind::UndoFile | Kind::UndoAll => "Add a test that fails without it, if it changes behaviour.",
        Kind::Garble => "Make sure that a check runs it.",
    };
    claim(Severity::Minor, title, scenario, fix, cite(assignment, Some(file), line))
}

fn unnoticed(plan: &Plan, tried: usize, evidence: Vec<Citation>) -> Claim {
    let (remedy, fix) = if plan.can_be_tested() {
        (Remedy::Local, "Add a test that fails without the change, and make sure that a check runs it.")
    } else {
        (Remedy::Human, "It has no code to test, so a person or a model must read it.")
    };
    let scenario = match tried {
        0 => "Nothing in it could be broken in a way that the checks could run.".into(),
        1 => "The change was undone or broken, and every check still passed.".into(),
        _ => format!("The change was undone or broken in {tried} ways, and every check passed each time."),
    };
    Claim {
        remedy,
        repro: Some(Repro { script: RECHECK.into(), shows: UNNOTICED.into() }),
        ..claim(Severity::Major, "No check notices this change".into(), scenario, fix, evidence)
    }
}
