//! Where one case's processes run: its workspaces, prepared dependencies and secrets.

use std::cell::RefCell;
use std::collections::HashMap;
use std::path::PathBuf;
use std::rc::Rc;
use std::sync::Arc;
use std::time::Duration;

use tokio::sync::{OnceCell, Semaphore};

use super::Runnable;
use crate::error::{Context, Error, Result};
use crate::pure::events::{Agent, Oid};
use crate::store::secrets::Mask;
use crate::work::builtin::Benches;
use crate::work::sandbox::Finished;
use crate::work::workspace::{Lender, Order, Workshop, Workspace};

const SETUP_TIMEOUT: Duration = Duration::from_secs(30 * 60);
const MAX_LENT_SETTINGS_BYTES: u64 = 64 << 10;

pub struct Site {
    pub workshop: Arc<Workshop>,
    pub mask: Mask,
    /// Bounds how many reproductions run at once.
    pub scripts: Semaphore,
    pub benches: Benches,
    prepared: RefCell<HashMap<Oid, Rc<OnceCell<Prepared>>>>,
    pub(super) versions: RefCell<HashMap<String, Option<String>>>,
    /// Agents that could not sit. One that has a fallback is not asked again by this command.
    pub(super) out: RefCell<Vec<(Agent, Option<String>)>>,
}

#[derive(Clone)]
pub struct Prepared {
    lender: Arc<Lender>,
    pub setup: Option<Rc<Finished>>,
}

impl Site {
    pub fn new(workshop: Workshop) -> Self {
        let mask = Mask::new(&workshop.env);
        workshop
            .secrets(&workshop.keys)
            .for_each(|(name, value)| mask.learn(&name.to_string_lossy(), &value.to_string_lossy()));
        for name in workshop.terms.read.iter().chain(&workshop.terms.write) {
            let file = workshop.expand(name);
            if file.metadata().is_ok_and(|file| file.is_file() && file.len() <= MAX_LENT_SETTINGS_BYTES) {
                mask.learn_settings(
                    &name.replace(']', ""),
                    &std::fs::read_to_string(file).unwrap_or_default(),
                );
            }
        }
        Self {
            mask,
            workshop: Arc::new(workshop),
            scripts: Semaphore::new(std::thread::available_parallelism().map_or(1, usize::from)),
            benches: Benches::default(),
            prepared: RefCell::default(),
            versions: RefCell::default(),
            out: RefCell::default(),
        }
    }

    /// Runs file and git work off the thread that keeps the deadlines.
    pub async fn blocking<T: Send + 'static>(
        &self,
        work: impl FnOnce(&Workshop) -> Result<T> + Send + 'static,
    ) -> Result<T> {
        let workshop = Arc::clone(&self.workshop);
        tokio::task::spawn_blocking(move || work(&workshop)).await.or_fail("a worker failed")?
    }

    pub async fn open(&self, order: Order) -> Result<Workspace> {
        if let Some(tree) = &order.tree {
            self.mask.spare_words(|word| self.workshop.repo.mentions(tree, word))?;
        }
        self.blocking(move |workshop| workshop.open(&order)).await
    }

    /// Removes a workspace in the background.
    pub fn discard(&self, mut workspace: Workspace) {
        self.workshop.salvage(&mut workspace);
        let workshop = Arc::clone(&self.workshop);
        tokio::task::spawn_blocking(move || drop((workspace, workshop)));
    }

    pub(super) async fn take(&self, workspace: Workspace) -> Result<Oid> {
        self.blocking(move |workshop| {
            let tree =
                workshop.take(&workspace)?.ok_or_else(|| Error::failure("it had no tree to work on"))?;
            workshop.repo.keep(&tree).map(|()| tree)
        })
        .await
    }

    /// Runs `setup` on `tree`, once, if there is one.
    pub async fn prepare(&self, tree: &Oid) -> Result<Prepared> {
        let cell = Rc::clone(self.prepared.borrow_mut().entry(tree.clone()).or_default());
        let prepare = || async {
            let lender = self.blocking(Workshop::checkout_lender).await?;
            let Some(setup) = &self.workshop.terms.setup else { return Ok(Prepared { lender, setup: None }) };
            let order =
                Order { tree: Some(tree.clone()), lasting: true, lender: Some(lender), ..Order::default() };
            let mut workspace = self.open(order).await?;
            workspace.env.extend(self.workshop.secrets(&self.workshop.terms.env));
            let finished = self.shell(&workspace, setup, SETUP_TIMEOUT).await?;
            let lender = self.blocking(move |workshop| Lender::of_prepared(workshop, workspace)).await?;
            Ok::<_, Error>(Prepared { lender: Arc::new(lender), setup: Some(Rc::new(finished)) })
        };
        cell.get_or_try_init(prepare).await.cloned()
    }

    pub async fn lender(&self, tree: &Oid) -> Result<Arc<Lender>> {
        Ok(self.prepare(tree).await?.lender)
    }

    /// A copy of `tree` in which `checks` can run; with `keeps_builds`, one after another.
    pub async fn runnable(&self, tree: &Oid, checks: &[Runnable], keeps_builds: bool) -> Result<Workspace> {
        // A report that was written into an overlay could not be read.
        let (lasting, lender) =
            (checks.iter().any(|check| check.report.is_some()), Some(self.lender(tree).await?));
        let order = Order { tree: Some(tree.clone()), lasting, keeps_builds, lender, ..Order::default() };
        let mut workspace = self.open(order).await?;
        // Go would compile its standard library again in every copy.
        let own = self
            .workshop
            .env
            .get(std::ffi::OsStr::new("GOCACHE"))
            .map_or_else(|| self.workshop.expand("~/.cache/go-build"), PathBuf::from);
        if self.workshop.terms.write.iter().any(|path| path.contains("go-build")) {
            return Ok(workspace);
        } else if self.workshop.wall.overlays
            && own.is_dir()
            && self.workshop.repo.root.join("go.mod").exists()
        {
            workspace.env.insert("GOCACHE".into(), own.clone().into());
            workspace.policy.caches.push(own);
        } else {
            let cache = self.workshop.scratch.path().join("go-build");
            std::fs::create_dir_all(&cache).or_fail("cannot make a temporary folder")?;
            workspace.env.insert("GOCACHE".into(), cache.clone().into());
            workspace.policy.own_write.push(cache);
        }
        Ok(workspace)
    }

    /// Runs `script` with `sh`, and masks what it prints.
    pub async fn shell(&self, workspace: &Workspace, script: &str, timeout: Duration) -> Result<Finished> {
        let finished = workspace.shell(script, workspace.env.clone(), timeout).await?;
        Ok(Finished { log: self.mask.bytes(&finished.log), answer: Vec::new(), ..finished })
    }

    /// Makes tribunal's own program runnable in `workspace`. It may be inside the repository, which is hidden.
    pub fn give_program(&self, workspace: &mut Workspace) -> Result<PathBuf> {
        let (program, copy) = (&self.workshop.wall.program, self.workshop.scratch.path().join("tribunal"));
        if !workspace.policy.hidden.iter().any(|hidden| program.starts_with(hidden)) {
            workspace.policy.own_read.push(program.clone());
            return Ok(program.clone());
        } else if !copy.exists() {
            let placed =
                std::fs::hard_link(program, &copy).or_else(|_| std::fs::copy(program, &copy).map(drop));
            placed.or_fail(format_args!("cannot copy {}", program.display()))?;
        }
        workspace.policy.own_read.push(copy.clone());
        Ok(copy)
    }
}
