//! Carrying a verdict over a rebase or a squash merge, with no model call.

use schemars::JsonSchema;
use serde::Serialize;

use super::policy::Policy;
use super::{Gate, History, Label};
use crate::error::{Error, Result};
use crate::events::{Body, Carry, Checked, Digest, Oid};
use crate::git::{Objects, Repo, parse_id};
use crate::rules::{Case, State};
use crate::run::clerk::Clerk;
use crate::run::{Progress, Session};
use crate::settings::Permission;

/// How many of the newest records are searched for the judged change.
const MAX_SEARCHED: usize = 500;

#[derive(Debug, Clone, Serialize, JsonSchema)]
pub struct Carried {
    /// The last commit of the run.
    pub commit: Oid,
    /// Null where no passed case makes this change.
    pub case: Option<Digest>,
    pub record: Option<Digest>,
    /// Why the commit is still uncovered.
    pub failure: Option<String>,
}

/// The change from `base` to `judged`, merged onto `onto`. None if they conflict.
pub fn merged(repo: &Repo, base: &Oid, onto: &Oid, judged: &Oid) -> Result<Option<Oid>> {
    // Git before 2.45 merges only commits.
    let root = repo.commit_tree(base, None, "base")?;
    let sides =
        [repo.commit_tree(onto, Some(&root), "onto")?, repo.commit_tree(judged, Some(&root), "judged")?];
    let merge =
        ["-c", "core.attributesFile=/dev/null", "-c", "merge.default=text", "merge-tree", "--write-tree"];
    repo.git_on_objects()
        .args(merge)
        .args(sides.iter().map(Oid::as_str))
        .answer()?
        .map(|tree| parse_id(&tree))
        .transpose()
}

/// What failed when `case`'s checks and scripts were run again.
pub fn failure(case: &Case, checked: &Checked) -> Option<String> {
    let ran = |id| checked.scripts.iter().find(|(ran, _)| *ran == id).map(|(_, script)| script);
    let mut fixed =
        case.scripts_due().filter(|finding| finding.state == State::Fixed && finding.was_outstanding());
    (checked.setup_failed().then(|| "`setup` fails".into()))
        .or_else(|| {
            checked
                .checks
                .iter()
                .find(|check| !check.run.passed())
                .map(|check| format!("the check `{}` fails", check.id))
        })
        .or_else(|| {
            fixed
                .find(|finding| ran(finding.id).is_none_or(|script| script.fired))
                .map(|f| format!("{} is back", f.id))
        })
}

/// Carries passed cases onto each uncovered run of commits in `range` that makes exactly their change.
pub async fn carry(
    session: &Session<'_>,
    range: Option<&str>,
    only: Option<Digest>,
    policy: Option<&str>,
) -> Result<Vec<Carried>> {
    let (repo, ledger) = (&session.repo, &session.ledger);
    let history = History::read(repo, range)?;
    let gate = Gate { repo, ledger, own_key: Some(session.key.public()), policy };
    let (report, policy) =
        (gate.check_history(&history)?, gate.first_policy(&history, &mut Objects::open(repo)?)?);
    let (mut done, mut start, mut cases) = (Vec::new(), 0, None);
    while start < history.commits.len() {
        let (row, onto) = (&report.commits[start], history.tree_before(start));
        start += 1;
        if row.label != Label::Uncovered {
            continue;
        }
        let cases = match &mut cases {
            Some(cases) => cases,
            none => none.insert(passed_cases(session, only, &policy)?),
        };
        let touched: Vec<String> =
            repo.changed_entries(onto, &row.commit.tree)?.iter().map(|entry| entry.name()).collect();
        let Some((case, judged, end)) = find(repo, cases, &touched, &history, start - 1)? else {
            let failure = "no passed case makes exactly this change".to_owned();
            done.push(Carried {
                commit: row.commit.id.clone(),
                case: None,
                record: None,
                failure: Some(failure),
            });
            continue;
        };
        let commit = &history.commits[end];
        ledger.restore(case.id, &policy.commands())?;
        let site = session.site(case)?;
        (session.progress)(Progress::Began {
            who: None,
            what: format!("running the checks of case {} on {}", case.id.short(), commit.id.short()),
        });
        let checked = Clerk::new(&site, ledger, case, (onto, &commit.tree), session.progress).check().await;
        (session.progress)(Progress::Ended { who: None, how: None });
        let (checked, blobs) = checked?;
        let failure = failure(case, &checked);
        let (from, base, tree, earlier) =
            (case.id, onto.clone(), commit.tree.clone(), ledger.on_tree(&commit.tree)?);
        let carry = Carry { from, judged, base, tree, commit: commit.id.clone(), checked, earlier };
        let record = ledger.start(&session.key, Body::Carried(Box::new(carry)), &blobs)?;
        done.push(Carried {
            commit: commit.id.clone(),
            case: Some(case.id),
            record: Some(record.id()),
            failure,
        });
        start = end + 1;
    }
    Ok(done)
}

/// Newest first. Their commands are about to be run here, so only your own and those of signers who may run.
fn passed_cases(session: &Session, only: Option<Digest>, policy: &Policy) -> Result<Vec<Case>> {
    let is_trusted = |key| key == session.key.public() || policy.signer(key, Permission::Run).is_some();
    let mut cases = Vec::new();
    for id in only.map_or_else(|| session.ledger.newest(None, MAX_SEARCHED), |id| Ok(vec![id]))? {
        let case = session.ledger.record(id)?.into_case();
        cases.extend(
            case.filter(|case| {
                case.pass().is_some() && case.terms().covers_code() && is_trusted(case.operator)
            }),
        );
    }
    if only.is_some() && cases.is_empty() {
        return Err(Error::input("that case has not passed, or its operator may not run cases")
            .hint("only a passed case can be carried"));
    }
    Ok(cases)
}

/// A case whose change, made before commit `start`, gives the tree of that commit or a later one.
fn find<'a>(
    repo: &Repo,
    cases: &'a [Case],
    touched: &[String],
    history: &History,
    start: usize,
) -> Result<Option<(&'a Case, Oid, usize)>> {
    let mut best: Option<(&Case, Oid, usize)> = None;
    for case in cases {
        let Some((_, judged)) = case.pass() else { continue };
        let (base, onto) = (&case.terms().base, history.tree_before(start));
        let changed = case.artifacts.iter().flat_map(|artifact| &artifact.offer.changed);
        if base == onto
            || !changed.into_iter().any(|path| touched.contains(path))
            || !repo.has_object(judged)?
            || !repo.has_object(base)?
        {
            continue;
        }
        let end = merged(repo, base, onto, judged)?
            .filter(|tree| tree != onto)
            .and_then(|tree| history.first_with(&tree, start));
        if let Some(end) = end.filter(|&end| best.as_ref().is_none_or(|(_, _, best)| end > *best)) {
            best = Some((case, judged.clone(), end));
        }
    }
    Ok(best)
}
