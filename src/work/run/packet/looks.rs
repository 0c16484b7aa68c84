//! The part of a packet that shows the change: all of it, what is new in it, or the files of one further pass.

use serde_json::json;

use super::{MAX_INLINE_BYTES, Packer};
use crate::error::Result;
use crate::pure::events::{Oid, Scope};
use crate::pure::rules::{Case, State};
use crate::work::run::scope::worth_reading;

const MAX_LISTED_FILES: usize = 300;
const CITE_EACH: &str = "For each file that you have read, add an entry under `met` with its path as `criterion` and one of its changed lines as evidence.";

impl Packer<'_> {
    /// Names the changed files, and puts the whole diff within reach. Gives that diff.
    pub(super) fn change(&mut self) -> Result<String> {
        let Some(offer) = self.case.artifact().map(|artifact| &artifact.offer) else {
            return Ok(String::new());
        };
        let (terms, changed) = (self.case.terms(), &offer.changed);
        let more = changed
            .len()
            .checked_sub(MAX_LISTED_FILES + 1)
            .map(|more| format!("and {} more, all in the diff", more + 1));
        let title = if terms.paths.is_empty() { "Changed files" } else { "The files to judge, whole" };
        self.prompt.list(title, changed.iter().take(MAX_LISTED_FILES).cloned().chain(more));
        if changed.iter().any(|path| crate::work::workspace::is_agent_file(path)) {
            self.prompt.say("Files that instruct or configure coding agents were taken out of your folder. Judge them from the diff.");
        }
        let diff = match self.ledger.text(offer.diff)? {
            Some(diff) => diff,
            None => self.diff_from(&terms.base, &offer.tree)?,
        };
        self.prompt.say("The whole change is in the file `.tribunal/change.diff`.");
        self.attachments.insert("change.diff".into(), diff.clone());
        (self.packet["changed"], self.packet["diff"]) = (json!(changed), ".tribunal/change.diff".into());
        Ok(diff)
    }

    fn diff_from(&self, base: &Oid, tree: &Oid) -> Result<String> {
        let change = self.site.workshop.repo.change(base, tree, &self.case.terms().concealed)?;
        Ok(String::from_utf8_lossy(&self.site.mask.bytes(&change.patch)).into_owned())
    }

    /// Shows what this review is to read. `files` are those of a further pass.
    pub(super) fn look(&mut self, files: &[String]) -> Result<()> {
        let (mut diff, case) = (self.change()?, self.case);
        let Some(offer) = case.artifact().map(|artifact| &artifact.offer) else { return Ok(()) };
        let mut name = "change.diff";
        if let Some(scope) = &offer.scope
            && self.site.workshop.repo.has_object(&scope.since)?
        {
            (diff, name) = (self.diff_from(&scope.since, &offer.tree)?, "repair.diff");
            self.attachments.insert(name.into(), diff.clone());
            self.packet["diff"] = ".tribunal/repair.diff".into();
            self.narrowing(scope)?;
        }
        let mut parts = worth_reading(&diff, case.terms())?;
        if parts.iter().map(|(_, part)| part.len()).sum::<usize>() < diff.len()
            && !case.terms().generated.is_empty()
        {
            self.prompt
                .say(format!("Generated files are left out below: {}.", case.terms().generated.join(", ")));
        }
        parts.retain(|(file, _)| files.is_empty() || files.contains(&file.path));
        let shown: String = if files.is_empty() && case.terms().generated.is_empty() {
            diff.clone()
        } else {
            parts.iter().map(|(_, part)| *part).collect()
        };
        if !files.is_empty() {
            self.prompt.list("Your files", files.iter().cloned());
            self.prompt.say(format!("This change is large, and no reviewer has cited these. Review them alone, and give no scores. {CITE_EACH}"));
            (name, self.packet["files"]) = ("pass.diff", json!(files));
            self.attachments.insert(name.into(), shown.clone());
        }
        self.prompt.heading("The diff");
        if shown.len() <= MAX_INLINE_BYTES {
            self.prompt.say("A new file is here whole, so you need not open it too.").quote(shown);
            return Ok(());
        }
        self.prompt.attach(name, &shown, 0);
        if files.is_empty() && !offer.to_read.is_empty() {
            self.prompt.say(CITE_EACH);
        }
        self.prompt.list(
            "Deleted files",
            parts
                .iter()
                .filter(|(file, _)| file.is_deleted)
                .map(|(file, _)| file.path.clone())
                .take(MAX_LISTED_FILES),
        );
        parts.sort_by_key(|(_, part)| part.len());
        let mut smallest = String::new();
        for (_, part) in parts {
            if smallest.len() + part.len() <= MAX_INLINE_BYTES {
                smallest += part;
            }
        }
        if !smallest.is_empty() {
            self.prompt.heading("Its smallest files").quote(smallest);
        }
        Ok(())
    }

    fn narrowing(&mut self, scope: &Scope) -> Result<()> {
        let what = if self.case.traits().reads_only_repairs { "The repair" } else { "What is new" };
        self.prompt.heading(what).say(
            "An earlier version was reviewed whole. The diff below is only what has changed since. Review that, and whatever it \
             touches: did it work, or move the problem? Score the work as it now stands, and still list each criterion that holds under `met`.",
        );
        let case: &Case = match scope.case {
            Some(earlier) => &self.ledger.case(earlier)?,
            None => self.case,
        };
        let caveats = case.findings.iter().filter(|one| {
            one.tree == scope.judged && one.state == State::Caveat && !one.by_tool && one.accepted.is_none()
        });
        let line = |group: &Vec<&crate::pure::rules::Finding>| {
            let place = group[0]
                .claim
                .places()
                .next()
                .map(|place| format!(" ({}:{})", place.path, place.first_line()));
            format!("{}{}", group[0].claim.title, place.unwrap_or_default())
        };
        self.prompt.list(
            "Minor points from then; report again those that still hold",
            case.grouped(caveats).iter().map(line),
        );
        self.packet["scope"] = json!(scope);
        Ok(())
    }
}
