//! `builtin:mutants`: breaks the change in small ways, and reports the breaks that no check notices.

use std::collections::{BTreeMap, BTreeSet};
use std::fs;
use std::io::{Read, Seek};
use std::ops::RangeInclusive;
use std::process::Stdio;
use std::time::{Duration, Instant};

use rustix::process::{Pid, Signal, kill_process_group};

use super::breaks::{Break, survey};
use super::diff::{self, FileDiff, Side};
use super::{Assignment, claim};
use crate::error::{Context, Error, Result};
use crate::events::{Citation, Claim, Remedy, Repro, Review, Severity};

const UNNOTICED: &str = "no check notices the change";
const RECHECK: &str = "# Breaks the change again, and exits 0 once a check notices.\n\
                       \"$TRIBUNAL_PROGRAM\" __seat recheck < \"$TRIBUNAL_ASSIGNMENT\"\n";
const MAX_CAVEATS: usize = 50;
/// What compilers say of a break that is not a program. The tests never saw it.
const UNBUILDABLE: [&str; 4] = ["could not compile", "[build failed]", "error TS", "[setup failed]"];

/// One way to break the work.
struct Mutant<'a> {
    file: &'a FileDiff<'a>,
    kind: Kind,
}

enum Kind {
    Small(Break),
    UndoFile,
    UndoAll,
    /// For a change to tests alone: shows whether they are run at all.
    Garble,
}

#[derive(Clone, Copy, PartialEq, Eq)]
enum Fate {
    Noticed,
    Survived,
    Unbuildable,
}

struct Bench<'a> {
    assignment: &'a Assignment,
    /// The changed files that are not tests, with the lines of any tests inside them.
    code: Vec<(&'a FileDiff<'a>, Vec<RangeInclusive<u32>>)>,
    /// Changed files that cannot be broken.
    opaque: Vec<&'a FileDiff<'a>>,
    mutants: Vec<Mutant<'a>>,
}

#[derive(Default)]
struct Results {
    noticed: usize,
    unbuildable: usize,
    unreached: usize,
    survivors: Vec<Claim>,
}

pub async fn mutants(assignment: &Assignment) -> Result<Review> {
    let files = diff::parse(&assignment.diff);
    let bench = Bench::new(assignment, &files);
    let results = match bench.run(false).await {
        Ok(results) => results,
        Err(error) => return Ok(Review { missing: Some(error.message), ..Review::default() }),
    };
    let Results { noticed, unbuildable, unreached, mut survivors } = results;
    let mut summary = format!("The checks noticed {noticed} of {} breaks", noticed + survivors.len());
    summary.extend((unbuildable > 0).then(|| format!("; {unbuildable} more did not compile")));
    summary.extend((unreached > 0).then(|| format!("; time ran out before {unreached} more")));

    let first = bench.mutants.first().map(|mutant| mutant.file).or(files.first());
    let cite = |file: Option<&FileDiff>| {
        let line = file.and_then(FileDiff::first_change);
        assignment.cite(
            file.map_or("", |file| &file.path),
            line.map_or(1, diff::Line::number),
            line.map_or("", |line| line.text),
        )
    };
    if noticed == 0 && (unreached == 0 || !survivors.is_empty()) {
        return Ok(Review {
            summary,
            findings: vec![bench.unnoticed(survivors.len(), cite(first))],
            ..Review::default()
        });
    }
    let unlisted = survivors.len().saturating_sub(MAX_CAVEATS);
    survivors.truncate(MAX_CAVEATS);
    summary.extend((unlisted > 0).then(|| format!("; {unlisted} unnoticed ones are not listed")));
    for file in bench.opaque.iter().take(MAX_CAVEATS) {
        let (title, scenario) =
            (format!("{} was not tested", file.path), "It is not text, so it cannot be broken.".into());
        survivors.push(claim(Severity::Minor, title, scenario, "Look at it yourself.", cite(None)));
    }
    if unreached > 0 {
        let scenario = "The time budget ran out, so part of the change may be untested.".into();
        let fix = "Raise this seat's `timeout`, use a faster check, or review less at once.";
        let severity = if noticed == 0 { Severity::Major } else { Severity::Minor };
        survivors.push(claim(
            severity,
            format!("{unreached} breaks were not tried"),
            scenario,
            fix,
            cite(first),
        ));
    }
    Ok(Review { summary, findings: survivors, ..Review::default() })
}

/// The reproduction of an unnoticed change. It fails with that text until a check notices a break.
pub async fn recheck(assignment: &Assignment) -> Result<()> {
    let files = diff::parse(&assignment.diff);
    if !std::path::Path::new(".git").exists() {
        return Err(Error::failure("there is no work here to break"));
    }
    let noticed = Bench::new(assignment, &files).run(true).await?.noticed;
    if noticed > 0 { Ok(()) } else { Err(Error::failure(UNNOTICED)) }
}

impl<'a> Bench<'a> {
    fn new(assignment: &'a Assignment, files: &'a [FileDiff<'a>]) -> Self {
        let mut bench = Self { assignment, code: Vec::new(), opaque: Vec::new(), mutants: Vec::new() };
        let (mut small, mut tests) = (Vec::new(), Vec::new());
        let has_substance = files.iter().any(|file| !file.is_inert());
        for file in files.iter().filter(|file| !(has_substance && file.is_inert())) {
            let source = fs::read(&file.path).ok().filter(|_| !file.is_opaque);
            let changed: BTreeSet<u32> = file.on(Side::Added).map(|line| line.new).collect();
            let found = source
                .as_ref()
                .and_then(|source| survey(file.extension(), source, &changed))
                .unwrap_or_default();
            let in_tests = |line: &diff::Line| found.tests.iter().any(|lines| lines.contains(&line.new));
            let mut edits = file
                .lines
                .iter()
                .filter(|line| line.side != Side::Both && !line.text.trim().is_empty())
                .peekable();
            let is_blank = edits.peek().is_none();
            if file.is_test() || (!is_blank && edits.all(in_tests)) {
                tests.extend((source.is_some() && !is_blank).then_some(Mutant { file, kind: Kind::Garble }));
            } else if file.is_opaque || (source.is_none() && !file.is_deleted) {
                bench.opaque.push(file);
            } else if !is_blank {
                bench
                    .mutants
                    .extend(found.breaks.is_empty().then_some(Mutant { file, kind: Kind::UndoFile }));
                // Each line's first break comes before any line's second, in case time runs out.
                let mut on_line: BTreeMap<u32, usize> = BTreeMap::new();
                for one in found.breaks {
                    let turn = *on_line.entry(one.line).and_modify(|count| *count += 1).or_default();
                    small.push((turn, Mutant { file, kind: Kind::Small(one) }));
                }
                bench.code.push((file, found.tests));
            }
        }
        small.sort_by_key(|(turn, _)| *turn);
        match bench.code.first() {
            Some((file, _)) if bench.code.len() > 1 || !small.is_empty() => {
                bench.mutants.insert(
                    0,
                    Mutant { file: small.first().map_or(file, |(_, first)| first.file), kind: Kind::UndoAll },
                );
            }
            Some(_) => {}
            None => bench.mutants = tests,
        }
        bench.mutants.extend(small.into_iter().map(|(_, mutant)| mutant));
        bench
    }

    async fn run(&self, until_noticed: bool) -> Result<Results> {
        let started = Instant::now();
        if self.check(None).await? != Fate::Survived {
            return Err(Error::failure("the checks fail here with nothing broken"));
        }
        let limit = 5 * started.elapsed() + Duration::from_secs(2);
        let deadline = Instant::now() + Duration::from_millis(self.assignment.budget_ms);
        let (mut results, mut reported) = (Results::default(), BTreeSet::new());
        for mutant in &self.mutants {
            let line =
                if let Kind::Small(one) = &mutant.kind { Some((&mutant.file.path, one.line)) } else { None };
            if (until_noticed && results.noticed > 0)
                || (line.is_some() && results.noticed > 0 && reported.contains(&line))
            {
                continue;
            } else if Instant::now() > deadline {
                results.unreached += 1;
                continue;
            }
            let edits = self.edits(mutant)?;
            let originals: Vec<_> = edits.iter().map(|(path, _)| (*path, fs::read(path).ok())).collect();
            put(&edits)?;
            let fate = self.check(Some(limit)).await;
            put(&originals)?;
            match (fate?, &mutant.kind) {
                // Only tests are left to need what was undone.
                (Fate::Noticed, _) | (Fate::Unbuildable, Kind::UndoAll | Kind::Garble) => {
                    results.noticed += 1
                }
                (Fate::Unbuildable, Kind::UndoFile) if self.code.len() == 1 => results.noticed += 1,
                (Fate::Unbuildable, _) => results.unbuildable += 1,
                (Fate::Survived, _) if line.is_some() && !reported.insert(line) => {}
                (Fate::Survived, _) => results.survivors.push(self.caveat(mutant, &originals, &edits)),
            }
        }
        // Checks that fail on any second run would seem to notice everything.
        if results.noticed > 0 && self.check(None).await? != Fate::Survived {
            return Err(Error::failure("the checks fail when they are run again with nothing broken"));
        }
        Ok(results)
    }

    fn edits(&self, mutant: &Mutant<'a>) -> Result<Vec<Edit<'a>>> {
        let path = mutant.file.path.as_str();
        let source = || fs::read(path).or_fail(path);
        Ok(match &mutant.kind {
            Kind::Small(one) => {
                let source = source()?;
                let (before, after) = (source.get(..one.bytes.start), source.get(one.bytes.end..));
                let (before, after) =
                    before.zip(after).ok_or_else(|| Error::failure(format!("the checks rewrite {path}")))?;
                vec![(path, Some([before, one.with.as_bytes(), after].concat()))]
            }
            Kind::Garble => vec![(path, Some([b")]} this is not a program (\n", &source()?[..]].concat()))],
            Kind::UndoAll | Kind::UndoFile => (self.code.iter())
                .filter(|(file, _)| matches!(mutant.kind, Kind::UndoAll) || file.path == path)
                .map(|(file, tests)| (file.path.as_str(), undone(file, tests)))
                .collect(),
        })
    }

    /// Runs the checks until one fails. One that hangs past `limit` has noticed.
    async fn check(&self, limit: Option<Duration>) -> Result<Fate> {
        for (command, timeout_ms) in &self.assignment.checks {
            let mut log = tempfile::tempfile().or_fail("no temporary file")?;
            let to_log = || log.try_clone().map(Stdio::from).or_fail("no temporary file");
            let mut shell = tokio::process::Command::new("/bin/sh");
            shell.args(["-c", r#"eval "$TRIBUNAL_CHECK""#]).env("TRIBUNAL_CHECK", command).process_group(0);
            let mut child =
                shell.stdin(Stdio::null()).stdout(to_log()?).stderr(to_log()?).spawn().or_fail("no shell")?;
            let group = child.id().and_then(|id| Pid::from_raw(id as i32));
            let timeout = Duration::from_millis(*timeout_ms).min(limit.unwrap_or(Duration::MAX));
            let status = tokio::time::timeout(timeout, child.wait()).await;
            let _ = group.map(|group| kill_process_group(group, Signal::KILL));
            let _ = child.wait().await;
            if !matches!(status, Ok(Ok(status)) if status.success()) {
                let mut said = Vec::new();
                log.rewind()
                    .and_then(|()| log.take(1 << 20).read_to_end(&mut said))
                    .or_fail("no temporary file")?;
                let said = String::from_utf8_lossy(&said);
                return Ok(if UNBUILDABLE.iter().any(|sign| said.contains(sign)) {
                    Fate::Unbuildable
                } else {
                    Fate::Noticed
                });
            }
        }
        Ok(Fate::Survived)
    }

    fn caveat(&self, mutant: &Mutant, originals: &[Edit], edits: &[Edit]) -> Claim {
        let path = &mutant.file.path;
        let (title, scenario) = match &mutant.kind {
            Kind::Small(one) => {
                let line = |edits: &[Edit]| {
                    let text = String::from_utf8_lossy(edits[0].1.as_deref().unwrap_or_default());
                    text.split('\n').nth(one.line as usize - 1).unwrap_or_default().trim().to_owned()
                };
                let (before, after) = (line(originals), line(edits));
                let short = |line: &str| line.chars().take(200).collect::<String>();
                let scenario = format!(
                    "Every check still passes.\nbefore: {}\nafter:  {}",
                    short(&before),
                    short(&after)
                );
                let title = format!("No check notices a break at {path}:{}", one.line);
                let evidence = self.assignment.cite(path, one.line, &before);
                return claim(
                    Severity::Minor,
                    title,
                    scenario,
                    "Add a test that tells the two apart.",
                    evidence,
                );
            }
            Kind::UndoAll => (
                "The checks pass without the change".into(),
                "With the changed code as it was, every check still passes.",
            ),
            Kind::UndoFile => (
                format!("No check notices the change to {path}"),
                "With this file as it was, every check still passes.",
            ),
            Kind::Garble => {
                (format!("No check runs {path}"), "With this file made unreadable, every check still passes.")
            }
        };
        let line = mutant.file.first_change();
        let evidence =
            self.assignment.cite(path, line.map_or(1, diff::Line::number), line.map_or("", |line| line.text));
        claim(
            Severity::Minor,
            title,
            scenario.into(),
            "Add a test that fails without it, if it changes behaviour.",
            evidence,
        )
    }

    fn unnoticed(&self, tried: usize, evidence: Vec<Citation>) -> Claim {
        let can_be_tested =
            self.mutants.iter().any(|mutant| matches!(mutant.kind, Kind::Small(_) | Kind::Garble))
                || self.code.iter().any(|(file, _)| !file.is_inert());
        let (remedy, fix) = if can_be_tested {
            (Remedy::Local, "Add a test that fails without the change, and make sure that a check runs it.")
        } else {
            (Remedy::Human, "It has no code to test, so a person or a model must read it.")
        };
        let scenario =
            format!("The change was undone or broken in {tried} way(s), and every check passed each time.");
        Claim {
            remedy,
            repro: Some(Repro { script: RECHECK.into(), shows: UNNOTICED.into() }),
            ..claim(Severity::Major, "No check notices this change".into(), scenario, fix, evidence)
        }
    }
}

/// A file's new content, or none to remove it.
type Edit<'a> = (&'a str, Option<Vec<u8>>);

fn put(edits: &[Edit]) -> Result<()> {
    edits.iter().try_for_each(|(path, content)| match content {
        Some(content) => crate::workspace::write_file(path.as_ref(), content),
        None => fs::remove_file(path)
            .or_else(|error| fs::exists(path)?.then_some(error).map_or(Ok(()), Err))
            .or_fail(path),
    })
}

/// The file as it was, but with the tests inside it as they now are.
fn undone(file: &FileDiff, tests: &[RangeInclusive<u32>]) -> Option<Vec<u8>> {
    if file.is_new && tests.is_empty() {
        return None;
    }
    let source = fs::read(&file.path).unwrap_or_default();
    let mut lines: Vec<Vec<&[u8]>> = source.split(|&byte| byte == b'\n').map(|line| vec![line]).collect();
    lines.push(Vec::new());
    for line in file.lines.iter().rev() {
        let is_test = tests.iter().any(|lines| {
            lines.contains(&line.new) && (line.side == Side::Added || line.new != *lines.start())
        });
        match (line.side, lines.get_mut(line.new as usize - 1)) {
            (Side::Added, Some(place)) if !is_test => drop(place.pop()),
            (Side::Removed, Some(place)) if !is_test => place.insert(0, line.text.as_bytes()),
            _ => {}
        }
    }
    Some(lines.concat().join(&b'\n'))
}
