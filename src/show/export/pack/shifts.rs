//! Changes to the gate itself: what commits did to the policy, and what cases used for the first time.

use std::collections::{BTreeMap, BTreeSet};

use toml::{Table, Value};

use crate::error::Result;
use crate::gate::{Commit, History};
use crate::pure::events::{Digest, Oid, to_json};
use crate::show::export::text::{joined, optional};
use crate::show::export::{Exhibit, sheets};
use crate::store::git::{Objects, Repo};
use crate::store::settings::{PROJECT_FILE, RULINGS_FILE};

pub struct Shift {
    place: usize,
    pub commit: Commit,
    /// The case that first used it; none for a change to a file.
    pub case: Option<Digest>,
    pub kind: &'static str,
    pub subject: String,
    pub before: Option<String>,
    pub after: Option<String>,
}

/// Values by kind and subject.
type Facts = BTreeMap<(&'static str, String), String>;

impl Shift {
    pub fn how(&self) -> String {
        match (self.case, &self.before, &self.after) {
            (Some(case), ..) => format!("first used in case {}", case.short()),
            (None, None, _) => "added by the commit".into(),
            (None, _, None) => "removed by the commit".into(),
            _ => "changed by the commit".into(),
        }
    }
}

pub fn sheet(shifts: &[Shift]) -> Result<Vec<u8>> {
    let rows = shifts.iter().map(|shift| {
        let Commit { id, date, author, .. } = shift.commit.clone();
        let (before, after) = (optional(shift.before.as_ref()), optional(shift.after.as_ref()));
        vec![
            id.to_string(),
            date,
            author,
            shift.kind.into(),
            shift.subject.clone(),
            shift.how(),
            before,
            after,
        ]
    });
    sheets::sheet("commit date author kind subject how before after", rows)
}

/// The first use of each rubric, set of prompts, model and key.
#[derive(Default)]
pub struct Firsts {
    seen: BTreeSet<(String, String)>,
    latest: Facts,
    shifts: Vec<Shift>,
}

impl Firsts {
    pub fn note(&mut self, place: usize, commit: &Commit, exhibit: &Exhibit) {
        let (outcome, terms) = (&exhibit.outcome, exhibit.case.terms());
        let rubric = &terms.rubric;
        let dimensions =
            rubric.dimensions.iter().map(|one| format!("{} × {}", one.name, f64::from(one.weight)));
        let (target, dimensions) = (f64::from(rubric.target), joined(dimensions, ", "));
        let mut used = vec![
            (
                "rubric",
                format!("rubric {}", rubric.name),
                format!("target {target}; {dimensions}; {}", hash(to_json(rubric))),
            ),
            ("rubric", format!("prompts of {}", terms.protocol), format!("blake3 {}", terms.prompts.short())),
            ("key", format!("key of {}", outcome.requester), outcome.operator.fingerprint()),
        ];
        used.extend(
            outcome
                .decisions
                .iter()
                .map(|made| ("key", format!("key of {}", made.by), made.key.fingerprint())),
        );
        for seat in &outcome.seats {
            let reported = outcome.work.iter().filter(|work| work.call.seat == seat.name);
            let reported = reported.filter_map(|work| work.usage.as_ref()?.model.as_ref());
            for model in reported.map(Some).chain([seat.model.as_ref()]) {
                used.push((
                    "model",
                    format!("reviewer {}", seat.name),
                    joined([&seat.agent].into_iter().chain(model), " "),
                ));
            }
            used.extend(
                seat.remote
                    .then(|| ("key", format!("key of reviewer {}", seat.name), seat.key.fingerprint())),
            );
        }
        for (kind, subject, value) in used {
            let before = self.latest.insert((kind, subject.clone()), value.clone());
            if self.seen.insert((subject.clone(), value.clone())) {
                let (commit, case, after) = (commit.clone(), Some(outcome.case), Some(value));
                self.shifts.push(Shift { place, commit, case, kind, subject, before, after });
            }
        }
    }

    /// These, and what each commit changed in the policy, in the order of the commits.
    pub fn with_committed(mut self, repo: &Repo, history: &History) -> Result<Vec<Shift>> {
        let mut objects = Objects::open(repo)?;
        let mut before = policy(&mut objects, history.tree_before(0))?;
        for (place, commit) in history.commits.iter().enumerate() {
            let after = policy(&mut objects, &commit.tree)?;
            let keys: BTreeSet<_> = before.keys().chain(after.keys()).collect();
            for key @ (kind, subject) in keys.into_iter().filter(|key| before.get(key) != after.get(key)) {
                let (before, after) = (before.get(key).cloned(), after.get(key).cloned());
                let (commit, subject) = (commit.clone(), subject.clone());
                self.shifts.push(Shift { place, commit, case: None, kind, subject, before, after });
            }
            before = after;
        }
        self.shifts.sort_by_key(|shift| shift.place);
        Ok(self.shifts)
    }
}

fn hash(bytes: impl AsRef<[u8]>) -> String {
    format!("blake3 {}", Digest::of(bytes).short())
}

/// The settings at `tree`, and the rubric and scripts that they name. They need not be valid: that is a change too.
fn policy(objects: &mut Objects, tree: &Oid) -> Result<Facts> {
    let Some(file) = objects.file(tree, PROJECT_FILE)? else { return Ok(Facts::new()) };
    let Ok(settings) = toml::from_slice::<Table>(&file) else {
        return Ok(Facts::from([(("policy", PROJECT_FILE.into()), format!("not TOML; {}", hash(file)))]));
    };
    let mut facts = Facts::new();
    facts.extend(
        objects
            .file(tree, RULINGS_FILE)?
            .map(|file| (("policy", format!("file {RULINGS_FILE}")), hash(file))),
    );
    for (key, mut value) in settings {
        let kind = match key.as_str() {
            "rubric" => "rubric",
            "seats" | "doer" | "agents" => "model",
            "signers" => "key",
            _ => "policy",
        };
        let entries = value.as_array().map_or(std::slice::from_ref(&value), Vec::as_slice);
        let arguments = entries.iter().filter_map(|entry| entry.get("command")?.as_array()).flatten();
        for path in arguments.chain((kind == "rubric").then_some(&value)).filter_map(Value::as_str) {
            let path = path.trim_start_matches("./");
            if !path.starts_with("../") && !path.starts_with("./") {
                facts.extend(
                    objects.file(tree, path)?.map(|file| ((kind, format!("file {path}")), hash(file))),
                );
            }
        }
        conceal(&mut value, key == "agents");
        match value {
            Value::Array(entries) if entries.iter().all(Value::is_table) => {
                for (number, entry) in (1..).zip(entries) {
                    let name = entry.get("name").or(entry.get("id")).and_then(Value::as_str);
                    let subject = name.map_or(format!("{key} {number}"), |name| format!("{key} {name}"));
                    // One person may have several keys.
                    let known: &mut String = facts.entry((kind, subject)).or_default();
                    *known = format!("{known} {entry}").trim().into();
                }
            }
            value => drop(facts.insert((kind, key), value.to_string())),
        }
    }
    Ok(facts)
}

/// Puts a hash in place of what stays on the machine when a case is shared: hidden checks and agents' recipes.
fn conceal(value: &mut Value, is_private: bool) {
    match value {
        _ if is_private => *value = hash(value.to_string()).into(),
        Value::Array(entries) => entries.iter_mut().for_each(|entry| conceal(entry, false)),
        Value::Table(table) => {
            let is_hidden = table.get("hidden").is_some_and(|hidden| hidden.as_bool() != Some(false));
            table.iter_mut().for_each(|(key, value)| conceal(value, is_hidden && key == "run"));
        }
        _ => {}
    }
}
