//! Choosing what the seats of a round are shown: all of the change, or what is new since a whole look at it.

use crate::error::{Error, Result};
use crate::pure::events::{Digest, Oid, Opaque, Scope, Terms};
use crate::pure::rules::{self, traits};
use crate::pure::rules::{BYTES_OF_A_LOOK, Case, path_matcher};
use crate::store::git::diff::{self, FileDiff};
use crate::store::git::{Repo, Transplant};
use crate::store::ledger::Ledger;
use crate::work::builtin::needs_reading;

/// None where the seats are to see the whole diff, which has `whole_bytes`.
pub fn narrowed(
    repo: &Repo,
    ledger: &Ledger,
    case: &Case,
    follows: &[Digest],
    tree: &Oid,
    whole_bytes: usize,
) -> Result<Option<Scope>> {
    let terms = case.terms();
    if terms.voices().next().is_none() || !rules::covers_code(terms) {
        return Ok(None);
    }
    let own = case.last_whole_look().map(|judged| Scope {
        case: None,
        judged: judged.clone(),
        since: judged.clone(),
    });
    let scope = if case.rounds.iter().any(|round| round.closed) {
        own
    } else {
        of_an_earlier_case(repo, ledger, case, follows)?
    };
    // After a mere rebase there is no difference to show, and what may have broken is anywhere.
    let Some(scope) = scope.filter(|scope| scope.since != *tree) else { return Ok(None) };
    let saves_reading =
        || Ok::<_, Error>(2 * repo.patch(&scope.since, tree, &terms.concealed)?.len() <= whole_bytes);
    Ok((repo.has_object(&scope.since)? && (traits(terms.protocol).reads_only_repairs || saves_reading()?))
        .then_some(scope))
}

fn of_an_earlier_case(
    repo: &Repo,
    ledger: &Ledger,
    case: &Case,
    follows: &[Digest],
) -> Result<Option<Scope>> {
    let (terms, mut earlier) = (case.terms(), Vec::new());
    for &id in follows {
        earlier.push(ledger.case(id)?);
    }
    let asked_the_same = |other: &Case| {
        let mut theirs = Terms {
            base: terms.base.clone(),
            budget: terms.budget,
            deciders: terms.deciders.clone(),
            ..other.terms().clone()
        };
        // Each case seals its texts with a salt of its own.
        for text in theirs.criteria.iter_mut().map(|criterion| &mut criterion.text).chain([&mut theirs.task])
        {
            *text = text.to_string().into();
        }
        other.operator == case.operator && theirs == *terms
    };
    let last_sat = |other: &Case| other.dispatches.last().map(|dispatch| dispatch.started);
    let Some(last) = earlier.into_iter().filter(asked_the_same).max_by_key(last_sat) else { return Ok(None) };
    let (base, Some(judged)) = (&last.terms().base, last.last_whole_look()) else { return Ok(None) };
    if !repo.has_object(base)? || !repo.has_object(judged)? {
        return Ok(None);
    }
    let since = repo.transplant_for_good(Transplant { base, tree: judged, onto: &terms.base })?;
    let Some(since) = since else { return Ok(None) };
    // A file that the trunk has moved may have left the generated ones, which no voice was shown.
    let paths = repo.changed_paths(&[(base, judged), (&terms.base, &since)])?;
    if paths[1].iter().any(|path| !paths[0].contains(path)) {
        return Ok(None);
    }
    repo.keep(&since)?;
    Ok(Some(Scope { case: Some(last.id), judged: judged.clone(), since }))
}

/// Each file's part of `patch`, but for those that are generated.
pub fn worth_reading<'a>(patch: &'a str, terms: &Terms) -> Result<Vec<(FileDiff<'a>, &'a str)>> {
    let generated = path_matcher(&terms.generated).map_err(Error::input)?;
    let starts = patch.match_indices("\ndiff --git ").map(|(at, _)| at + 1);
    let ends: Vec<usize> = [0].into_iter().chain(starts).chain([patch.len()]).collect();
    let parts = ends.windows(2).map(|ends| &patch[ends[0]..ends[1]]);
    Ok(parts
        .filter_map(|part| Some((diff::parse(part).pop()?, part)))
        .filter(|(file, _)| !generated.is_match(&file.path))
        .collect())
}

/// The files that a voice must cite: none where all that is shown, the change from `since`, fits a prompt.
pub fn to_read(
    repo: &Repo,
    terms: &Terms,
    (since, tree): (&Oid, &Oid),
    shown: &[u8],
) -> Result<Vec<(Opaque, u64)>> {
    if shown.len() <= BYTES_OF_A_LOOK || terms.voices().next().is_none() || !rules::covers_code(terms) {
        return Ok(Vec::new());
    }
    let shown = String::from_utf8_lossy(shown);
    let mut parts = worth_reading(&shown, terms)?;
    if parts.iter().map(|(_, part)| part.len()).sum::<usize>() <= BYTES_OF_A_LOOK {
        return Ok(Vec::new());
    }
    parts.retain(|(file, _)| {
        needs_reading(&file.path)
            && !file.is_deleted
            && !file.is_opaque
            && file.edits().any(|line| line.can_be_quoted())
    });
    let entries = repo.changed_entries(since, tree)?.into_iter().map(|entry| (entry.name(), entry.id));
    let mut objects = std::collections::HashMap::<_, _>::from_iter(entries);
    let entry = |(file, part): (FileDiff, &str)| {
        Some((Opaque { object: objects.remove(&file.path)?, path: file.path }, part.len() as u64))
    };
    Ok(parts.into_iter().filter_map(entry).collect())
}
