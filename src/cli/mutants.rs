//! `mutants`.

use clap::Args;

use super::context::Context;
use super::{Exit, tables};
use crate::error::{Context as _, Error, Result};
use crate::pure::words::{brief, plain};
use crate::store::settings::Layer;
use crate::work::builtin::{self, Listed};

/// List the mutants of your changed lines: the small faults that your tests should notice. Or make one
#[derive(Args)]
#[command(after_help = "Examples:\n  tribunal mutants\n  tribunal mutants --apply src/age.py:3")]
pub struct Mutants {
    /// Where the change starts [default: origin/HEAD, main or master]
    #[arg(long, value_name = "REV")]
    base: Option<String>,
    /// Make this line's mutant in your file, to see a new test fail
    #[arg(long, value_name = "PATH:LINE")]
    apply: Option<String>,
}

impl Mutants {
    pub(super) fn run(self, context: &Context) -> Result<Exit> {
        let session = context.session()?;
        let (repo, (base, tree)) = (&session.repo, session.change_in_hand(self.base)?);
        let unmutated = Layer::project(repo, &base)?.settings.unmutated.unwrap_or_default();
        let listed = builtin::list(repo, (&base, &tree), &unmutated)?;
        let place = |one: &Listed| format!("{}:{}", one.path, one.line);
        let Some(wanted) = self.apply else {
            let row =
                |one: &Listed| vec![plain(&place(one)), brief(&one.before, 200), brief(&one.after, 200)];
            return context.finish(&listed, || match listed.as_slice() {
                [] => "There is no changed code to mutate.".into(),
                _ => tables::table(&["LINE", "AS IT IS", "MUTANT"], 1, listed.iter().map(row)),
            });
        };
        let chosen = listed.iter().find(|one| place(one) == wanted.trim_start_matches("./"));
        let chosen = chosen.ok_or_else(|| {
            Error::input(format!("there is no mutant at {wanted}")).hint("`tribunal mutants` lists them")
        })?;
        // As a patch, so that git minds line ends, and the user can take it back after other edits.
        let [sound, broken] = chosen
            .contents
            .each_ref()
            .map(|bytes| String::from_utf8_lossy(bytes.as_deref().unwrap_or_default()));
        let names = ["a", "b"].map(|side| format!("{side}/{}", chosen.path));
        let patch = similar::TextDiff::from_lines(&*sound, &*broken)
            .unified_diff()
            .header(&names[0], &names[1])
            .to_string();
        let file = repo.ledger_path().with_file_name("mutant.patch");
        crate::work::workspace::write_file(&file, patch.as_bytes())?;
        repo.git().args(["apply", "--whitespace=nowarn"]).arg(&file).run()?;
        let undo = format!(
            "git apply --reverse {}",
            shlex::try_quote(&file.to_string_lossy()).or_fail("the repository's path")?
        );
        context.finish(&serde_json::json!({ "mutant": chosen, "undo": undo }), || {
            format!(
                "Broke {}: {}\nTo undo it, at the top of the repository: {undo}",
                plain(&wanted),
                brief(&chosen.after, 200)
            )
        })
    }
}
