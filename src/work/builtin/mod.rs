//! The seats that are part of tribunal. They run the change's code only behind the wall, and sign like any other.

mod bench;
mod change;
mod guard;
mod mutants;
mod roles;
mod sarif;

pub use bench::Benches;
pub use mutants::{Listed, Planted, list, withhold};
pub use roles::needs_reading;

use crate::error::{Error, Result};
use crate::pure::events::{Agent, Citation, Claim, Oid, Remedy, Review, Seat, Severity};
use crate::store::git::diff::Line;
use crate::work::agent::{Runnable, Site};
use crate::work::runners::Results;
use change::{Change, Changed};

const MAX_NAMED: usize = 10;

/// What a built-in seat is given. Unlike a packet it has the hidden checks, so it is not recorded.
#[derive(Debug, Clone)]
pub struct Assignment {
    pub base: Oid,
    pub tree: Oid,
    pub concealed: Vec<String>,
    pub unmutated: Vec<String>,
    pub checks: Vec<Passed>,
    pub task: String,
}

/// A check, and how it passed on the artifact.
#[derive(Debug, Clone)]
pub struct Passed {
    pub check: Runnable,
    pub results: Results,
    pub printed: String,
}

pub async fn sit(site: &Site, seat: &Seat, assignment: &Assignment) -> Result<Review> {
    let Assignment { base, tree, concealed, .. } = assignment;
    let repo = &site.workshop.repo;
    let patch = String::from_utf8_lossy(&repo.patch(base, tree, concealed)?).into_owned();
    let commands: Vec<&str> = assignment.checks.iter().map(|passed| passed.check.command.as_str()).collect();
    let change = Change::read(repo, (base, tree), &patch, &commands)?;
    match &seat.agent {
        Agent::Guard => guard::guard(site, assignment, &change).await,
        Agent::Mutants => mutants::mutants(site, assignment, &change, seat.timeout_ms).await,
        Agent::Sarif { command } => sarif::lint(site, assignment, &change, seat, command).await,
        other => Err(Error::failure(format!("`{}` is not built in", other.label()))),
    }
}

impl Assignment {
    /// Cites a line; or the task, where the line has nothing to quote, so that the finding always stands.
    fn cite(&self, path: &str, line: u32, text: &str) -> Vec<Citation> {
        let can_be_found = text.contains(char::is_alphanumeric) && text.len() < 500;
        let (path, line, quote) =
            if can_be_found { (path, line, text.trim()) } else { ("@task", 1, self.task.as_str()) };
        vec![Citation { path: path.into(), line: Some(line), quote: quote.into(), place: None }]
    }

    /// Cites the first changed line of a file.
    fn cite_file(&self, file: Option<&Changed>) -> Vec<Citation> {
        let line = file.and_then(|file| file.diff.first_change());
        self.cite(
            file.map_or("", Changed::path),
            line.map_or(1, Line::number),
            line.map_or("", |line| line.text),
        )
    }
}

fn claim(severity: Severity, title: String, scenario: String, fix: &str, evidence: Vec<Citation>) -> Claim {
    Claim { scenario: scenario.into(), fix: fix.into(), evidence, ..Claim::new(severity, title) }
}

fn for_a_person(title: String, scenario: String, fix: &str, evidence: Vec<Citation>) -> Claim {
    Claim { remedy: Remedy::Human, ..claim(Severity::Major, title, scenario, fix, evidence) }
}

/// The first few, with a count of the rest.
fn some_of(names: impl IntoIterator<Item = impl ToString>) -> String {
    crate::pure::words::some_of(names.into_iter().map(|name| name.to_string()), MAX_NAMED)
}

/// Two versions of some lines.
fn contrast(before: &str, after: &str) -> String {
    let short = |text: &str| match text.split_whitespace().collect::<Vec<_>>() {
        words if words.is_empty() => "(nothing)".into(),
        words => words.into_iter().filter(|word| word.len() < 200).take(40).collect::<Vec<_>>().join(" "),
    };
    format!("before: {}\nafter:  {}", short(before), short(after))
}
