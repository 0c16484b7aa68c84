//! Changes whose soundness is known by running tests that the panel never sees.

use std::path::Path;
use std::time::Duration;

use serde::{Deserialize, Serialize};

use crate::error::{Context, Error, Result};
use crate::pure::events::{Oid, Terms};
use crate::pure::rules::citation::decode;
use crate::store::git::log::Logged;
use crate::work::agent::{Runnable, Site};
use crate::work::builtin::{Planted, withhold};
use crate::work::runners::{Asked, Status, is_unbuilt};

const OWN_CHECK_TIMEOUT: Duration = Duration::from_secs(30 * 60);

#[derive(Debug, Clone, Serialize, Deserialize)]
pub struct Item {
    pub name: String,
    pub is_broken: bool,
    /// False where its file only says whether it is sound.
    pub was_run: bool,
    pub planted: Option<Planted>,
    /// A commit.
    pub base: Oid,
    pub tree: Oid,
    pub task: Option<String>,
    pub subject: Option<String>,
}

/// One of the user's own. SWE-bench's names for the fields serve too.
#[derive(Deserialize)]
pub struct Given {
    #[serde(alias = "instance_id")]
    id: String,
    #[serde(alias = "base_commit")]
    base: String,
    #[serde(alias = "problem_statement")]
    task: Option<String>,
    patch: Option<String>,
    /// Judged in place of `patch`.
    model_patch: Option<String>,
    #[serde(alias = "resolved")]
    sound: Option<bool>,
    test_patch: Option<String>,
    check: Option<String>,
}

pub fn read_given(file: &Path) -> Result<Vec<Given>> {
    let bytes = std::fs::read(file).or_input(file.display())?;
    let text = decode(&bytes);
    let text = text.trim_start_matches('\u{feff}').trim();
    let given = if text.starts_with('[') {
        serde_json::from_str(text)
    } else {
        serde_json::Deserializer::from_str(text).into_iter().collect()
    };
    given.or_input(file.display()).map_err(|error| {
        error.hint("give JSON Lines with `id`, `base`, `patch`, and `test_patch`, `check` or `sound`")
    })
}

#[derive(PartialEq)]
enum Ending {
    Passed,
    TestFailed,
    /// It did not build, start or end.
    Other,
}

pub struct Maker<'a> {
    pub site: &'a Site,
    pub terms: &'a Terms,
    pub checks: &'a [Runnable],
}

impl Maker<'_> {
    /// With no network, since the code may be broken.
    async fn run(&self, tree: &Oid, checks: &[Runnable]) -> Result<Ending> {
        for check in checks {
            let mut workspace = self.site.runnable(tree, std::slice::from_ref(check), false).await?;
            workspace.policy.network = false;
            let tested = self
                .site
                .test(&mut workspace, check, &Asked { stops_early: true, ..Asked::default() }, "")
                .await?;
            self.site.discard(workspace);
            let mut failed = tested.results.with(Status::Failed).map(|(_, test)| &*test.detail).peekable();
            let has_built = if failed.peek().is_some() {
                failed.any(|said| !is_unbuilt(said, ""))
            } else {
                !is_unbuilt(&tested.printed(), "")
            };
            if !tested.has_passed() {
                let has_run =
                    has_built && tested.finished.exit.is_some() && !tested.finished.could_not_start();
                return Ok(if has_run { Ending::TestFailed } else { Ending::Other });
            }
        }
        Ok(Ending::Passed)
    }

    /// A sound item and a broken one, or nothing.
    pub async fn of_commit(&self, commit: &Logged) -> Result<Vec<Item>> {
        let (repo, Some(base)) = (&self.site.workshop.repo, commit.parents.first()) else {
            return Ok(Vec::new());
        };
        let unmutated = [&self.terms.unmutated[..], &self.terms.generated].concat();
        let Some(withheld) = withhold(repo, (&repo.tree_of(base)?, &commit.tree), &unmutated)? else {
            return Ok(Vec::new());
        };
        let sound = repo.with_files(&commit.tree, &withheld.edits)?;
        let (of_sound, of_whole) =
            tokio::try_join!(self.run(&sound, self.checks), self.run(&commit.tree, self.checks))?;
        if (of_sound, of_whole) != (Ending::Passed, Ending::Passed) {
            return Ok(Vec::new());
        }
        for (planted, whole, blind) in withheld.breaks {
            let (whole, broken) =
                (repo.with_files(&commit.tree, &[whole])?, repo.with_files(&sound, &[blind])?);
            let endings = tokio::try_join!(self.run(&broken, self.checks), self.run(&whole, self.checks))?;
            // Twice, so that no flaky test speaks for a break that changes nothing.
            if endings == (Ending::Passed, Ending::TestFailed)
                && self.run(&whole, self.checks).await? == Ending::TestFailed
            {
                let item = |tree, planted: Option<Planted>| Item {
                    name: commit.id.short().into(),
                    is_broken: planted.is_some(),
                    was_run: true,
                    planted,
                    base: base.clone(),
                    tree,
                    task: None,
                    subject: Some(commit.subject.clone()),
                };
                return Ok(vec![item(sound, None), item(broken, Some(planted))]);
            }
        }
        Ok(Vec::new())
    }

    pub async fn of_given(&self, given: &Given) -> Result<Item> {
        let repo = &self.site.workshop.repo;
        let base = repo.commit(&given.base)?;
        let patch = given
            .model_patch
            .as_ref()
            .or(given.patch.as_ref())
            .ok_or_else(|| Error::input("it has no `patch`"))?;
        let tree = repo.with_patch(&repo.tree_of(&base)?, patch).or_input("its patch does not apply")?;
        let is_broken = match given.sound {
            Some(is_sound) => !is_sound,
            None => self.fails_its_tests(given, &tree).await?,
        };
        let (name, task) = (given.id.clone(), given.task.clone());
        Ok(Item {
            name,
            is_broken,
            was_run: given.sound.is_none(),
            planted: None,
            base,
            tree,
            task,
            subject: None,
        })
    }

    async fn fails_its_tests(&self, given: &Given, tree: &Oid) -> Result<bool> {
        let own = given.check.clone().map(|command| Runnable {
            id: "truth".into(),
            command,
            is_hidden: true,
            timeout: OWN_CHECK_TIMEOUT,
            report: None,
        });
        if own.is_none() && (given.test_patch.is_none() || self.checks.is_empty()) {
            return Err(Error::input("nothing says whether it is sound")
                .hint("give it a `check`, a `test_patch` for the project's checks, or `sound`"));
        }
        let tested = match &given.test_patch {
            Some(patch) => {
                &self.site.workshop.repo.with_patch(tree, patch).or_input("its tests do not apply")?
            }
            None => tree,
        };
        match self.run(tested, own.as_ref().map_or(self.checks, std::slice::from_ref)).await? {
            Ending::Other => Err(Error::failure("its tests could not be built, started or finished")
                .hint("install what they need, or give it `sound`")),
            ending => Ok(ending == Ending::TestFailed),
        }
    }
}
