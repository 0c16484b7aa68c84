//! What the commands do to a case: find it or freeze it, offer it work, drive it, and record decisions.

use std::cell::RefCell;
use std::path::{Path, PathBuf};

use super::follow::Candidate;
use super::landing::land;
use super::offering::Offering;
use super::probe::Probe;
use super::{Driver, Progress};
use crate::error::{Error, Result};
use crate::gate::decision::{Line, Policy, shortfalls};
use crate::pure::events::{Body, Digest, Frozen, Holder, Oid, SecretKey, Verdict, WallKind, WorkspaceTerms};
use crate::pure::rules::{Case, Ending, Finding, Next, State};
use crate::store::git::{Objects, Repo, Stray};
use crate::store::home::Home;
use crate::store::ledger::{Blobs, Ledger};
use crate::store::secrets::Mask;
use crate::store::settings::{Drafter, Layer, PROJECT_FILE, Permission, Request};
use crate::work::agent::{Site, keys_of};
use crate::work::sandbox::Wall;
use crate::work::workspace::{Scratch, Workshop};

/// How many of the newest records are searched for one of the user's own.
const MAX_SEARCHED: usize = 10_000;

pub struct Session<'a> {
    pub repo: Repo,
    pub home: Home,
    pub key: SecretKey,
    pub ledger: Ledger,
    pub mask: Mask,
    /// The wall that was asked for, if one was.
    pub wall: Option<WallKind>,
    /// The `tribunal` program.
    pub program: PathBuf,
    /// Approves each fix list of a `twin` case as it comes.
    pub approves_fixes: bool,
    /// Waits for the checks to be run through a handoff.
    pub checks_elsewhere: bool,
    pub progress: &'a dyn Fn(Progress),
    /// What was left out when the user's files were last taken.
    pub strays: RefCell<Vec<Stray>>,
    probe: Probe,
}

/// The revisions that `review` was given.
#[derive(Debug, Clone, Default)]
pub struct Range {
    pub base: Option<String>,
    pub head: Option<String>,
}

/// Where a command left a case.
pub struct Stop {
    pub case: Case,
    pub interruption: Option<Error>,
}

impl<'a> Session<'a> {
    /// Opens the ledger for writing, making it and the key on first use.
    pub fn open(
        repo: Repo,
        home: Home,
        ledger: &Path,
        program: PathBuf,
        progress: &'a dyn Fn(Progress),
    ) -> Result<Self> {
        let key = home.key()?;
        repo.prepare()?;
        if Ledger::open(ledger).is_ok_and(|ledger| ledger.is_of_format_1()) {
            repo.move_old_refs()?;
        }
        let mut ledger = Ledger::create(ledger)?;
        ledger.require_whole(&home.0)?;
        ledger.keep_checkpoints(&home.0, &key)?;
        let (mask, probe) = (Mask::new(&std::env::vars_os().collect()), Probe::default());
        Ok(Self {
            repo,
            home,
            key,
            ledger,
            mask,
            wall: None,
            program,
            approves_fixes: false,
            checks_elsewhere: false,
            progress,
            strays: RefCell::default(),
            probe,
        })
    }

    pub(super) fn note(&self, note: impl Into<String>) {
        (self.progress)(Progress::Note(note.into()));
    }

    /// The ledger's files and the user's folder, which are never part of any work.
    fn own_paths(&self) -> Vec<PathBuf> {
        let ledger =
            |ending: &str| PathBuf::from([self.ledger.path().as_os_str(), ending.as_ref()].join("".as_ref()));
        ["", "-wal", "-shm", ".locks"].map(ledger).into_iter().chain([self.home.0.clone()]).collect()
    }

    pub(super) fn probed_wall(&self) -> Result<Wall> {
        self.probe.start(self.wall, &self.program);
        self.probe.wall()
    }

    /// Sets up where the processes of a case run.
    pub fn site(&self, case: &Case) -> Result<Site> {
        let (terms, also_hidden) = (case.terms(), case.frozen.case_file.as_deref().map(Path::new));
        if self.wall == Some(WallKind::None) && terms.walled {
            return Err(
                Error::input("this case was frozen with a sandbox").hint("leave out `--sandbox none`")
            );
        }
        let site = self.workshop(terms.workspace.clone(), terms.concealed.clone(), also_hidden).map(
            |mut workshop| {
                workshop.keys = keys_of(terms);
                Site::new(workshop)
            },
        );
        site.map_err(|error| {
            if terms.walled {
                error
            } else {
                error.hint("it was frozen with `--sandbox none`: give that again")
            }
        })
    }

    /// Proves the wall, and sets up where processes run.
    pub fn site_for(
        &self,
        workspace: WorkspaceTerms,
        concealed: Vec<String>,
        also_hidden: Option<&Path>,
    ) -> Result<Site> {
        self.workshop(workspace, concealed, also_hidden).map(Site::new)
    }

    pub(super) fn workshop(
        &self,
        workspace: WorkspaceTerms,
        concealed: Vec<String>,
        also_hidden: Option<&Path>,
    ) -> Result<Workshop> {
        let (wall, hidden) =
            (self.probed_wall()?, [self.own_paths(), Vec::from_iter(also_hidden.map(Into::into))].concat());
        if let Some(danger) = wall.way_out() {
            if self.is_key_trusted()? {
                return Err(danger);
            }
            self.note(format!("Mind that {danger}"));
        }
        Ok(Workshop::new(self.repo.clone(), wall, Scratch::new()?, workspace, concealed, &hidden))
    }

    /// Whether others rely on what this key signs.
    fn is_key_trusted(&self) -> Result<bool> {
        let tree = self
            .repo
            .find_commit("HEAD")?
            .map_or(Ok(self.repo.empty_tree()), |head| self.repo.tree_of(&head))?;
        let signers = Layer::project(&self.repo, &tree)?.settings.signers;
        let is_listed = |may| signers.iter().any(|signer| signer.allows(Holder::Key(self.key.public()), may));
        Ok(std::env::var_os("TRIBUNAL_KEY").is_some()
            || is_listed(Permission::Run)
            || is_listed(Permission::Approve))
    }

    /// The user's files as they are, or the named ones laid over `base`.
    pub(super) fn work(&self, base: &Oid, paths: &[String]) -> Result<Oid> {
        if paths.is_empty() {
            let inside = self.own_paths().into_iter().filter(|path| !path.starts_with(&self.repo.common_dir));
            let (tree, strays) = self
                .repo
                .snapshot(&inside.filter_map(|path| self.repo.relative(&path)).collect::<Vec<_>>())?;
            let cure = if self.repo.is_folder { "`--path` judges it" } else { "`git add` puts it in" };
            strays.iter().for_each(|stray| self.note(format!("Left out {stray}; {cure}")));
            self.strays.replace(strays);
            return Ok(tree);
        }
        let tree = self.repo.with_paths(base, paths, true)?;
        let mut objects = Objects::open(&self.repo)?;
        for entry in self.repo.changed_entries(base, &tree)? {
            let content = objects
                .get(entry.id.as_str())?
                .filter(|object| !object.is_too_large && entry.mode.starts_with("100"));
            if content
                .is_none_or(|object| object.content.contains(&0) || str::from_utf8(&object.content).is_err())
            {
                let error = Error::input(format!("{} cannot be read as text", entry.name()));
                return Err(error.hint("save or export it as UTF-8 text or Markdown, and review that"));
            }
        }
        Ok(tree)
    }

    /// The base's tree and the user's files, as `review` would take them.
    pub fn change_in_hand(&self, base: Option<String>) -> Result<(Oid, Oid)> {
        let base = self.base_commit(&Range { base, head: None }, self.repo.find_commit("HEAD")?.as_ref())?;
        let base = self.start_at(base, "HEAD")?.tree;
        self.work(&base, &[]).map(|tree| (base, tree))
    }

    /// Judges existing work. The same call again finds the same case.
    pub async fn review(&self, request: &Request, range: &Range) -> Result<Stop> {
        self.probe.start(self.wall, &self.program);
        let head = range
            .head
            .as_ref()
            .map_or_else(|| self.repo.find_commit("HEAD"), |head| self.repo.commit(head).map(Some))?;
        let base =
            if request.paths.is_empty() { self.base_commit(range, head.as_ref())? } else { head.clone() };
        let mut start = self.start_at(base, range.head.as_deref().unwrap_or("HEAD"))?;
        if !request.paths.is_empty() {
            start.tree = self.repo.with_paths(&start.tree, &request.paths, false)?;
        }
        let tree = match head.filter(|_| range.head.is_some()) {
            Some(head) => self.repo.tree_of(&head)?,
            None => self.work(&start.tree, &request.paths)?,
        };
        self.repo.require_a_small_diff(&start.tree, &tree)?;
        let drafted = self.draft(request, &start, Some(&tree))?;
        let is_shown = |entry: &crate::store::git::Entry| {
            !drafted.terms.concealed.contains(&entry.name()) || entry.name() == PROJECT_FILE
        };
        let changed = self.repo.changed_entries(&start.tree, &tree)?;
        if changed.iter().any(|entry| entry.name() == PROJECT_FILE) && self.repo.tracks(PROJECT_FILE)? {
            self.note(format!(
                "The change edits {PROJECT_FILE}, so is judged under the base's settings, not its own"
            ));
        }
        if !changed.iter().any(is_shown) {
            let error = Error::input("there is no change to review");
            return Err(
                error.hint("make one, or name where it starts: `--base HEAD~1` reviews the last commit")
            );
        }
        self.warn_of_the_gate(&start)?;
        let revision = range.head.as_deref().unwrap_or("HEAD");
        let candidate = Candidate::at(&self.repo, tree.clone(), revision, start.commit.as_ref())?;
        // An interrupted round is finished first. If that ends the case, the work needs another.
        for _ in 0..2 {
            let case = self.find_or_freeze(&drafted, &start, Some(&candidate))?;
            let stop = self.go_on(case, Some(&candidate)).await?;
            if stop.interruption.is_some() || has_judged(&stop.case, &tree) || !is_over(&stop.case) {
                return Ok(stop);
            }
        }
        Err(Error::input("these files are those of an earlier slice")
            .hint("`tribunal log` lists each slice's verdict"))
    }

    /// Freezes a case at HEAD, unless the same one is frozen already.
    pub fn freeze(&self, request: &Request) -> Result<Case> {
        let mut start = self.start_at(self.repo.find_commit("HEAD")?, "HEAD")?;
        if self.repo.is_folder {
            start.tree = self.work(&start.tree, &[])?;
            start.commit = Some(self.repo.commit_tree(&start.tree, None, "The folder as it was\n")?);
        }
        if let Some(head) = start.commit.as_ref().filter(|_| !self.repo.is_folder) {
            self.note(format!("The base is {}, the commit at HEAD", head.short()));
        }
        self.find_or_freeze(&self.draft(request, &start, None)?, &start, None)
    }

    /// Freezes, then loops doer and seats to a verdict.
    pub async fn run(&self, request: &Request) -> Result<Stop> {
        let case = self.freeze(request)?;
        self.go_on(case, None).await
    }

    /// The case of this key's own that was written to last or, after a pull of others' cases, opened last.
    pub fn latest_case(&self) -> Result<Digest> {
        for id in self.ledger.latest_case()?.into_iter().chain(self.ledger.newest(None, MAX_SEARCHED)?) {
            let first = self.ledger.first_event(id)?;
            if first.author == self.key.public() && matches!(first.body, Body::Frozen(_)) {
                return Ok(id);
            }
        }
        Err(Error::input("there are no cases yet under your key").hint("`tribunal review` opens one"))
    }

    /// Goes on with a case: on `head` or the user's files, where it waits for a fix.
    pub async fn resume(&self, id: Digest, head: Option<&str>) -> Result<Stop> {
        let mut case = self.latest_slice(self.ledger.case(id)?)?;
        let terms = case.terms();
        let tree = match head {
            _ if case.has_doer() || case.ending == Some(Ending::Abandoned) => None,
            Some(head) => Some(self.repo.tree_of(&self.repo.commit(head)?)?),
            None => Some(self.work(&terms.base, &terms.paths)?),
        };
        if case.artifacts.is_empty() && tree.as_ref() == Some(&terms.base) {
            return Err(Error::input("there is no change to review yet")
                .hint("do the work, then run `tribunal resume` again"));
        }
        // Files that are back at the base are another branch, not a fix.
        let tree = tree.filter(|tree| *tree != terms.base);
        let at =
            |tree| Candidate::at(&self.repo, tree, head.unwrap_or("HEAD"), case.frozen.base_commit.as_ref());
        let candidate = match &tree {
            Some(tree) => Some(at(tree.clone())?),
            None => None,
        };
        if let Some(candidate) = &candidate {
            self.require_its_change(&case, candidate)?;
            self.require_its_areas(&case, &candidate.tree)?;
            case = self.catch_up(case, candidate)?;
        }
        let stop = self.go_on(case, candidate.as_ref()).await?;
        if tree.is_some_and(|tree| !has_judged(&stop.case, &tree)) && is_over(&stop.case) {
            let error = Error::input(format!(
                "case {} is over, and your files have changed since",
                stop.case.id.short()
            ));
            return Err(error.hint("`tribunal review` judges them; `tribunal show` prints the old verdict"));
        }
        Ok(stop)
    }

    /// Other work must not be judged under a case's terms, nor clear its defects.
    fn require_its_change(&self, case: &Case, candidate: &Candidate) -> Result<()> {
        if is_over(case) || has_judged(case, &candidate.tree) || !case.terms().paths.is_empty() {
            return Ok(());
        }
        let offering = Offering::new(&self.repo, &self.ledger, &self.mask, case, candidate)?;
        if offering.ask(case, |lineage| lineage.goes_on_from(case))? {
            return Ok(());
        }
        let branch = case
            .artifact()
            .and_then(|artifact| artifact.offer.branch.as_ref())
            .or(case.frozen.branch.as_ref());
        let back = branch.map_or("go back to its work".into(), |name| format!("switch to the branch {name}"));
        Err(Error::input(format!("your files are not on the change that case {} judged", case.id.short()))
            .hint(format!(
                "{back} to go on with it; `tribunal review` judges these files in a case of their own"
            )))
    }

    /// A fix may reach into an area that asks for more than the case was frozen with.
    fn require_its_areas(&self, case: &Case, tree: &Oid) -> Result<()> {
        let (base, request) = (&case.terms().base, Request::default());
        let project = Layer::project(&self.repo, base)?;
        if project.settings.areas.is_empty() || is_over(case) || !case.covers_code() {
            return Ok(());
        }
        let changed = Vec::from_iter(self.repo.changed_entries(base, tree)?.iter().map(|entry| entry.name()));
        let required =
            Some(Drafter::new(&self.repo, &self.key, &self.mask, &request, base, project)?.requirements()?);
        let (policy, line) = (Policy { required, ..Policy::default() }, Line::default());
        let known = shortfalls(case, case.changed(), &policy, &line);
        if shortfalls(case, &changed, &policy, &line).iter().all(|shortfall| known.contains(shortfall)) {
            return Ok(());
        }
        let error = Error::input(format!(
            "your files now touch an area that asks for more than case {} does",
            case.id.short()
        ));
        Err(error.hint("`tribunal review` judges them under the stricter terms, and keeps the findings"))
    }

    /// A session on another ledger, under a key that no gate trusts.
    pub(super) fn aside<'b>(&self, ledger: &Path, progress: &'b dyn Fn(Progress)) -> Result<Session<'b>> {
        Ok(Session {
            repo: self.repo.clone(),
            home: Home(self.home.0.clone()),
            key: self.key.for_seat("the exam"),
            ledger: Ledger::create(ledger)?,
            mask: Mask::new(&std::env::vars_os().collect()),
            wall: self.wall,
            program: self.program.clone(),
            approves_fixes: false,
            checks_elsewhere: false,
            progress,
            strays: RefCell::default(),
            probe: Probe::done(self.probed_wall()?),
        })
    }

    /// Drives `case` as far as it goes, on `candidate` if it takes one, and on through any later slices.
    pub async fn go_on(&self, mut case: Case, candidate: Option<&Candidate>) -> Result<Stop> {
        let tree = candidate.map(|candidate| &candidate.tree);
        // Even its recorded verdict would read as one on the user's own work.
        if case.operator != self.key.public() {
            let error = Error::input(format!(
                "case {} was frozen with another key, and only that key can run it",
                case.id.short()
            ));
            return Err(
                error.hint("`tribunal show` prints it, and `tribunal review` opens a case of your own")
            );
        }
        let mut site = None;
        loop {
            let _claim = self.ledger.claim(case.id)?;
            case = self.ledger.case(case.id)?;
            let mut candidate = candidate;
            let left;
            if is_left_unfinished(&case, tree) {
                // With no files named, the tree that it stopped on is judged again.
                let branches = Vec::from_iter(case.frozen.branch.clone());
                left = case
                    .tree()
                    .filter(|_| !case.has_doer())
                    .map(|tree| Candidate::new(tree.clone(), branches));
                candidate = candidate.or(left.as_ref());
                case = self.continue_anew(&case)?;
            }
            require_readable_defects(&case)?;
            let worked = self.work_on(&mut case, candidate, &mut site).await;
            let landed = land(&self.repo, &case)?;
            if let Some(interruption) = worked? {
                return Ok(Stop { case, interruption: Some(interruption) });
            }
            let Some((terms, charter)) = self.next_slice(&case) else {
                break;
            };
            let (base_commit, frozen) = (landed, case.frozen.clone());
            case = match self.latest_slice(case.clone())? {
                started if started.id != case.id => started,
                _ => self.start_case(
                    Frozen { terms, charter, base_commit, continues: None, ..frozen },
                    &Blobs::default(),
                )?,
            };
        }
        if site.is_none() {
            // Making one clears away the workspaces of any run that was killed.
            drop(Scratch::new());
        }
        if let Some(tree) = tree.filter(|&tree| !has_judged(&case, tree) && *tree != case.terms().base) {
            self.refuse_stale(&case, tree)?;
        }
        Ok(Stop { case, interruption: None })
    }

    /// A verdict on another tree must never pass for one on `tree`.
    fn refuse_stale(&self, case: &Case, tree: &Oid) -> Result<()> {
        if !case.is_new(tree) && !is_over(case) {
            let error = Error::input(format!(
                "these files were judged in an earlier round of case {}",
                case.id.short()
            ));
            return Err(error.hint(format!(
                "change them, or see what can be decided with `tribunal show {}`",
                case.id.short()
            )));
        }
        if !is_over(case) {
            self.note(format!(
                "Your files (tree {}) were not judged: the case cannot take them yet",
                tree.short()
            ));
        }
        Ok(())
    }

    /// Gives the interruption, if there was one.
    async fn work_on(
        &self,
        case: &mut Case,
        candidate: Option<&Candidate>,
        site: &mut Option<Site>,
    ) -> Result<Option<Error>> {
        if case.is_under_rules_1() {
            return Ok(None);
        }
        // A failed check is run again once a command.
        let mut may_repeat = true;
        loop {
            let is_welcome = |tree| case.is_new(tree) || (may_repeat && case.may_check_again(tree));
            let fix = candidate.filter(|candidate| case.takes_a_fix() && is_welcome(&candidate.tree));
            may_repeat = false;
            if self.approves_fixes && fix.is_none() && self.approve_fixes(case)? {
                continue;
            }
            if fix.is_none() && case.next() == Next::Rest {
                return Ok(None);
            }
            let site = match site {
                Some(site) => site,
                None => site.insert(self.site(case)?),
            };
            let driver = Driver {
                site,
                ledger: &self.ledger,
                key: &self.key,
                progress: self.progress,
                checks_elsewhere: self.checks_elsewhere,
            };
            if let Some(candidate) = fix {
                driver.offer(case, candidate)?;
            }
            if let Err(interruption) = driver.drive(case).await {
                return Ok(Some(interruption));
            }
            if case.next() != Next::Rest {
                return Ok(None);
            }
        }
    }
}

/// Seats would be asked whether a defect is gone, and not be told what it is.
fn require_readable_defects(case: &Case) -> Result<()> {
    let is_lost = |one: &&Finding| one.state == State::Confirmed && one.claim.is_unreadable();
    let Some(defect) =
        case.findings.iter().find(is_lost).filter(|_| case.has_doer() && case.ending.is_none())
    else {
        return Ok(());
    };
    let (id, group) = (case.id.short(), defect.group);
    Err(Error::input(format!("the text of {group} was erased, so no reviewer can tell whether it is fixed"))
        .hint(format!(
            "rule on it with `tribunal decide {id} --dismiss {group}` or `--defer`, or give the case up"
        )))
}

/// Whether the case's standing result, or its work in hand, is about `tree`.
pub(super) fn has_judged(case: &Case, tree: &Oid) -> bool {
    case.judged_tree() == Some(tree)
}

/// A case of older rules that has work to do, or would take `tree`. The runner knows only the newest.
pub(super) fn is_left_unfinished(case: &Case, tree: Option<&Oid>) -> bool {
    let has_failed = case.artifact().and_then(|artifact| artifact.checked.as_ref()).is_some_and(|checked| {
        checked.setup_failed() || checked.checks.iter().any(|check| !check.run.passed())
    });
    let takes_it = |tree| case.takes_a_fix() && (case.is_new(tree) || has_failed);
    case.is_under_rules_1() && (case.next() != Next::Rest || tree.is_some_and(takes_it))
}

/// It holds nothing against any later tree, and will take none.
pub(super) fn is_over(case: &Case) -> bool {
    let is_shippable = case
        .verdict()
        .is_some_and(|judgement| matches!(judgement.verdict, Verdict::Ship | Verdict::ShipWithCaveats));
    case.ending.is_some() || case.pass().is_some() || (is_shippable && !case.takes_a_fix())
}
