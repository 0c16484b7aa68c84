//! A linter as a seat. What it also says of the base is not the change's.

use std::collections::BTreeMap;
use std::path::Path;
use std::time::Duration;

use percent_encoding::percent_decode_str;
use serde_json::Value;

use super::change::{Change, Changed};
use super::{Assignment, claim};
use crate::error::{Error, Result};
use crate::pure::events::{Oid, Review, Seat, Severity};
use crate::pure::words::count;
use crate::store::git::Objects;
use crate::store::git::diff::{Line, Side, dense};
use crate::work::agent::{Site, last_words};
use crate::work::sandbox::{Launch, Output};

const MAX_FINDINGS: usize = 50;

struct Remark {
    rule: String,
    message: String,
    severity: Severity,
    path: String,
    line: u32,
    text: String,
}

impl Remark {
    /// The same wherever its line has moved to, in this file or another.
    fn key(&self) -> (&str, String, String) {
        (
            &self.rule,
            self.message.replace(|character: char| character.is_ascii_digit(), ""),
            dense(&self.text),
        )
    }
}

pub async fn lint(
    site: &Site,
    assignment: &Assignment,
    change: &Change<'_>,
    seat: &Seat,
    command: &str,
) -> Result<Review> {
    let (linter, mut ours) = match remarks(site, &assignment.tree, seat, command).await? {
        Ok(remarks) => remarks,
        Err(why) => return Ok(Review { missing: Some(why.into()), ..Review::default() }),
    };
    let is_added = |remark: &Remark| {
        let file = change.files.iter().find(|file| file.path() == remark.path);
        file.is_some_and(|file| file.diff.on(Side::Added).any(|line| line.new == remark.line))
    };
    // Of two alike, the one on an old line is the base's.
    ours.sort_by_key(is_added);
    let base = if ours.is_empty() {
        None
    } else {
        remarks(site, &assignment.base, seat, command).await?.ok().map(|(_, remarks)| remarks)
    };
    let mut known = BTreeMap::new();
    base.iter().flatten().for_each(|remark| *known.entry(remark.key()).or_insert(0) += 1);
    let mut new = Vec::new();
    for remark in &ours {
        match known.get_mut(&remark.key()).filter(|left| **left > 0) {
            Some(left) => *left -= 1,
            None if base.is_some() || is_added(remark) => new.push(remark),
            None => {}
        }
    }
    new.sort_by_key(|remark| (remark.severity, &remark.path, remark.line));
    let finding = |remark: &&Remark| {
        let title = format!("{}: {}", remark.rule, remark.message.lines().next().unwrap_or_default());
        let scenario = format!("The linter says so of {}:{}, and not of the base.", remark.path, remark.line);
        claim(remark.severity, title, scenario, "", assignment.cite(&remark.path, remark.line, &remark.text))
    };
    let summary =
        format!("The change adds {} of the linter's {}", new.len(), count(ours.len(), "result")).into();
    let mut findings: Vec<_> = new.iter().take(MAX_FINDINGS).map(finding).collect();
    let is_its_own = |file: &&Changed| {
        let is_its_table = |line: &Line| line.text.starts_with(&format!("[tool.{linter}"));
        !linter.is_empty() && (file.diff.name().contains(&linter) || file.diff.lines.iter().any(is_its_table))
    };
    if let Some(settings) = change.files.iter().find(is_its_own) {
        let (title, scenario) = (
            format!("The change edits the settings of {linter}"),
            "The linter has judged it by them.".into(),
        );
        findings.push(claim(
            Severity::Minor,
            title,
            scenario,
            "Check that they hide nothing.",
            assignment.cite_file(Some(settings)),
        ));
    }
    Ok(Review { summary, findings, ..Review::default() })
}

/// With the linter's name. The inner error says why there are none to be had.
async fn remarks(
    site: &Site,
    tree: &Oid,
    seat: &Seat,
    command: &str,
) -> Result<Result<(String, Vec<Remark>), String>> {
    let mut workspace = site.runnable(tree, &[], false).await?;
    workspace.env.extend(site.workshop.secrets(&seat.env));
    let argv = vec!["/bin/sh".into(), workspace.give("linter", command.as_bytes())?.into()];
    let (env, timeout) = (workspace.env.clone(), Duration::from_millis(seat.timeout_ms));
    let finished =
        workspace.run(Launch { argv, env, input: Vec::new(), timeout, output: Output::Answer }).await?;
    let root = workspace.path.clone();
    site.discard(workspace);
    let said = site.mask.text(&last_words(&finished.log));
    if finished.could_not_start() {
        return Err(Error::failure(format!("its linter could not start{said}"))
            .hint("install it, or lend it under `[workspace]`"));
    }
    // A package manager may print a line of its own first.
    let start = finished.answer.iter().position(|&byte| byte == b'{').unwrap_or(0);
    let log: Option<Value> = serde_json::Deserializer::from_slice(&finished.answer[start..])
        .into_iter()
        .next()
        .and_then(Result::ok);
    let Some(runs) = log.as_ref().and_then(|log| log["runs"].as_array()) else {
        return Ok(Err("its linter printed no SARIF".into()));
    };
    if runs
        .iter()
        .any(|run| run["invocations"][0]["executionSuccessful"] == false && run["results"][0].is_null())
    {
        return Ok(Err("its linter says that it could not run".into()));
    }
    let (mut objects, mut remarks) = (Objects::open(&site.workshop.repo)?, Vec::new());
    for run in runs {
        for result in run["results"].as_array().into_iter().flatten() {
            let Some(mut remark) = remark(run, result, &root) else { continue };
            let file = objects.file(tree, &remark.path)?.unwrap_or_default();
            let line = file.split(|&byte| byte == b'\n').nth(remark.line as usize - 1).unwrap_or_default();
            remark.text = String::from_utf8_lossy(line).into_owned();
            remarks.push(remark);
        }
    }
    Ok(Ok((
        runs.first()
            .and_then(|run| run["tool"]["driver"]["name"].as_str())
            .unwrap_or_default()
            .to_lowercase(),
        remarks,
    )))
}

/// None for one that is suppressed, or tells of a pass.
fn remark(run: &Value, result: &Value, root: &Path) -> Option<Remark> {
    let is_suppressed =
        result["suppressions"].as_array().into_iter().flatten().any(|one| one["status"] != "rejected");
    if is_suppressed || result["kind"].as_str().is_some_and(|kind| kind != "fail") {
        return None;
    }
    let id = result["ruleId"].as_str().unwrap_or("lint");
    let rule = run["tool"]["driver"]["rules"].as_array().into_iter().flatten().find(|rule| rule["id"] == id);
    let severity = match result["level"]
        .as_str()
        .or(rule.and_then(|rule| rule["defaultConfiguration"]["level"].as_str()))
    {
        Some("error") => Severity::Major,
        None | Some("warning") => Severity::Minor,
        Some(_) => Severity::Note,
    };
    let place = &result["locations"][0]["physicalLocation"];
    let uri =
        percent_decode_str(place["artifactLocation"]["uri"].as_str().unwrap_or_default()).decode_utf8_lossy();
    let path = Path::new(uri.trim_start_matches("file://").trim_start_matches("./"));
    Some(Remark {
        rule: id.into(),
        message: result["message"]["text"]
            .as_str()
            .unwrap_or_default()
            .replace(&format!("{}/", root.display()), ""),
        severity,
        path: path.strip_prefix(root).unwrap_or(path).to_string_lossy().into_owned(),
        line: place["region"]["startLine"]
            .as_u64()
            .and_then(|line| u32::try_from(line).ok())
            .unwrap_or(1)
            .max(1),
        text: String::new(),
    })
}
