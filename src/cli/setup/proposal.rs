//! What a drafting agent proposes, written as a case file that is valid whatever names it chose.

use std::collections::BTreeSet;

use schemars::JsonSchema;
use serde::Deserialize;

use super::quoted;
use crate::pure::events::{Criterion, Decimal};
use crate::pure::words::brief;

const MAX_NAME_CHARACTERS: usize = 24;
/// Of dimensions, and of lenses.
const MAX_KEPT: usize = 8;

#[derive(Deserialize, JsonSchema)]
pub struct Proposal {
    criteria: Vec<Criterion>,
    #[serde(default)]
    checks: Vec<Check>,
    #[serde(default)]
    dimensions: Vec<Dimension>,
    #[serde(default)]
    lenses: Vec<Lens>,
}

#[derive(Deserialize, JsonSchema)]
struct Check {
    id: String,
    run: String,
    #[serde(default)]
    covers: Vec<String>,
}

#[derive(Deserialize, JsonSchema)]
struct Dimension {
    name: String,
    weight: Option<Decimal>,
    #[serde(default)]
    guide: String,
}

#[derive(Deserialize, JsonSchema)]
struct Lens {
    name: String,
    brief: String,
}

/// Hands out names that are short, not empty and distinct, in quotes.
struct Names(BTreeSet<String>);

impl Names {
    fn besides(taken: &[&str]) -> Self {
        Self(taken.iter().chain(&[""]).map(|&name| name.to_owned()).collect())
    }

    fn like(&mut self, wanted: &str) -> String {
        let wanted = brief(wanted, MAX_NAME_CHARACTERS);
        let mut names =
            std::iter::once(wanted.clone()).chain((2..).map(|number| format!("{wanted}{number}")));
        quoted(&names.find(|name| self.0.insert(name.to_lowercase())).unwrap_or_default())
    }
}

impl Proposal {
    /// None where it has no criterion.
    pub fn case_file(&self, task: &str) -> Option<String> {
        let criteria: Vec<_> =
            (1..).zip(self.criteria.iter().filter(|it| !it.text.trim().is_empty())).collect();
        criteria.first()?;
        let mut text = format!(
            "# A draft by an agent. Read and edit it: its checks will be run, and its criteria frozen.\ntask = {}\n",
            quoted(task)
        );
        for (number, criterion) in &criteria {
            text += &format!("\n[[criteria]]\nid = \"AC{number}\"\ntext = {}\n", quoted(&criterion.text));
        }
        let mut names = Names::besides(&[]);
        for Check { id, run, covers } in self.checks.iter().filter(|check| !check.run.trim().is_empty()) {
            // An id that names two criteria would vouch for one that the check does not prove.
            let number = |id: &String| {
                let mut named = criteria.iter().filter(|(_, criterion)| criterion.id == *id);
                named.next().filter(|_| named.next().is_none()).map(|(number, _)| format!("\"AC{number}\""))
            };
            let covers = covers.iter().filter_map(number).collect::<Vec<_>>().join(", ");
            text += &format!(
                "\n[[checks]]\nid = {}\nrun = {}\ncovers = [{covers}]\n",
                names.like(id),
                quoted(run)
            );
        }
        let mut names = Names::besides(&[]);
        for Dimension { name, weight, guide } in self.dimensions.iter().take(MAX_KEPT) {
            let (name, guide) = (names.like(name), quoted(guide));
            let weight = weight.filter(|weight| weight.0 > 0).map_or(1.0, f64::from);
            text += &format!("\n[[rubric.dimensions]]\nname = {name}\nweight = {weight}\nguide = {guide}\n");
        }
        let mut names = Names::besides(&["adversary", "doer"]);
        for Lens { name, brief } in self.lenses.iter().take(MAX_KEPT) {
            text += &format!("\n[[seats]]\nname = {}\nlens = {}\n", names.like(name), quoted(brief));
        }
        if !self.lenses.is_empty() {
            text += "\n[[seats]]\nname = \"adversary\"\nrole = \"adversary\"\n";
        }
        Some(text)
    }
}
