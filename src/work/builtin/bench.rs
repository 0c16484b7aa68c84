//! Copies of the artifact in which the checks run again and again, each time from a clean state with some edits.

use std::cell::{Cell, RefCell};
use std::collections::HashMap;
use std::path::Path;
use std::time::{Duration, Instant};

use tokio::sync::Notify;

use super::Assignment;
use crate::error::{Context, Error, Result};
use crate::pure::events::Oid;
use crate::store::git::DEPENDENCY_FOLDERS;
use crate::work::agent::{Runnable, Site, Tested};
use crate::work::runners::Asked;
use crate::work::syntax::{Edit, HITS};
use crate::work::workspace::Workspace;

/// What is kept from one run to the next, besides what is lent. Build tools keep these fresh themselves.
const BUILDS: [&str; 8] = ["Cargo.lock", "__pycache__", "build", "obj", ".gradle", ".tox", ".build", "*.o"];
/// Where one of these has been built, a second copy would have to build it again, on the same cores.
const COMPILED: [&str; 4] = ["Cargo.toml", "CMakeLists.txt", "pom.xml", "build.gradle"];
const CORES_OF_A_COMPILER: usize = 4;
const UNCLEAN: &str = "tribunal could not put the copy back as it was";

#[derive(Default)]
pub struct Benches {
    idle: RefCell<HashMap<Oid, Vec<Bench>>>,
    busy: Cell<usize>,
    is_compiled: Cell<bool>,
    freed: Notify,
    /// The longest that a check has taken with nothing built yet.
    cold_millis: Cell<u64>,
}

struct Bench {
    workspace: Workspace,
    /// The paths that its last run had edited.
    edited: Vec<String>,
    /// Nothing has been built in it yet.
    is_cold: bool,
}

/// Counts a bench as busy, even if its run is dropped.
struct Turn<'a>(&'a Benches);

impl Drop for Turn<'_> {
    fn drop(&mut self) {
        self.0.busy.set(self.0.busy.get() - 1);
        self.0.freed.notify_waiters();
    }
}

pub struct Trial<'a> {
    pub edits: &'a [Edit],
    pub check: &'a Runnable,
    pub asked: Asked,
    /// Broken code gets no network and no secret.
    pub is_online: bool,
    /// It is stopped then, if the check's own limit is not sooner.
    pub patience: Option<Duration>,
}

/// A run, and what the probes in it wrote: a file's content by its name.
pub struct Tried {
    pub tested: Tested,
    pub hits: HashMap<String, String>,
}

impl Benches {
    /// Takes over the copy in which a check has passed, with all that it built.
    pub fn start_from(&self, tree: &Oid, workspace: Workspace, millis: u64) {
        if millis >= self.cold_millis.get() || !self.idle.borrow().contains_key(tree) {
            self.cold_millis.set(millis);
            *self.idle.borrow_mut() = HashMap::from([(
                tree.clone(),
                vec![Bench { workspace, edited: Vec::new(), is_cold: false }],
            )]);
        }
    }

    pub fn note_compilers(&self, workspace: &Workspace) {
        self.is_compiled.set(COMPILED.iter().any(|name| workspace.files().join(name).exists()));
    }

    /// How many runs may go on at once.
    pub fn width(&self) -> usize {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        if self.is_compiled.get() { (cores / CORES_OF_A_COMPILER).max(1) } else { cores }
    }
}

impl Trial<'_> {
    pub async fn run(&self, site: &Site, assignment: &Assignment) -> Result<Tried> {
        let (benches, tree) = (&site.benches, &assignment.tree);
        while benches.busy.get() >= benches.width() {
            benches.freed.notified().await;
        }
        benches.busy.set(benches.busy.get() + 1);
        let _turn = Turn(benches);
        let idle = benches.idle.borrow_mut().get_mut(tree).and_then(Vec::pop);
        let (mut check, started) = (self.check.clone(), Instant::now());
        let mut bench = match idle {
            Some(bench) => bench,
            None => {
                let checks: Vec<Runnable> =
                    assignment.checks.iter().map(|passed| passed.check.clone()).collect();
                Bench {
                    workspace: site.runnable(tree, &checks, true).await?,
                    edited: Vec::new(),
                    is_cold: true,
                }
            }
        };
        let is_cold = std::mem::take(&mut bench.is_cold);
        if let Some(patience) = self.patience {
            let to_build = Duration::from_millis(if is_cold { 3 * benches.cold_millis.get() } else { 0 });
            check.timeout = check.timeout.min(patience + to_build);
        }
        benches.note_compilers(&bench.workspace);
        let hits = bench.workspace.empty_folder("hits")?;
        let prelude = bench.prepare(self.edits, &hits)?;
        bench.workspace.policy.network = self.is_online;
        let tested = site.test(&mut bench.workspace, &check, &self.asked, &prelude).await?;
        if tested.printed().contains(UNCLEAN) {
            return Err(Error::failure(format!("{UNCLEAN}: {}", tested.printed())));
        } else if is_cold && tested.finished.exit.is_some() {
            benches.cold_millis.set(benches.cold_millis.get().max(started.elapsed().as_millis() as u64));
        }
        let files =
            walkdir::WalkDir::new(&hits).into_iter().flatten().filter(|entry| entry.file_type().is_file());
        let read = |file: walkdir::DirEntry| {
            (
                file.file_name().to_string_lossy().into_owned(),
                std::fs::read_to_string(file.path()).unwrap_or_default(),
            )
        };
        let root = format!("{}/", bench.workspace.path.display());
        let hits = files.map(read).map(|(name, tests)| (name, tests.replace(&root, ""))).collect();
        benches.idle.borrow_mut().entry(tree.clone()).or_default().push(bench);
        Ok(Tried { tested, hits })
    }
}

impl Bench {
    /// Gives the shell that puts the copy back and makes `edits`. It runs behind the wall, so no link leads it out.
    fn prepare(&mut self, edits: &[Edit], hits: &Path) -> Result<String> {
        let quoted = |word: &str| shlex::try_quote(word).map(String::from).unwrap_or_default();
        self.workspace.empty_temporary_folder()?;
        let folder = self.workspace.empty_folder("edits")?;
        let lent = self.workspace.lent().iter().map(|path| format!("/{}", path.display()));
        let kept = BUILDS.into_iter().chain(DEPENDENCY_FOLDERS).map(String::from).chain(lent);
        let mut steps = vec![
            "git reset -q --hard".to_owned(),
            format!(
                "git clean -qffdx{}",
                kept.map(|path| format!(" -e {}", quoted(&path))).collect::<String>()
            ),
        ];
        for (number, (path, content)) in edits.iter().enumerate() {
            let (file, target) = (folder.join(number.to_string()), quoted(&format!("./{path}")));
            let Some(content) = content else {
                steps.push(format!("rm -rf {target}"));
                continue;
            };
            let pieces = aho_corasick::AhoCorasick::new([HITS]).or_fail("a fixed word")?;
            let content = pieces.replace_all_bytes(content, &[hits.as_os_str().as_encoded_bytes()]);
            std::fs::write(&file, content).or_fail("cannot write to the workspace")?;
            let (file, above) = (
                quoted(&file.to_string_lossy()),
                quoted(&format!("./{}", path.rsplit_once('/').unwrap_or_default().0)),
            );
            // A file that is there keeps its mode. One that is put back may have been a program.
            steps.push(format!("if [ -f {target} ]; then cat {file} >{target}; else rm -rf {target}; mkdir -p {above} && cp {file} {target} && chmod +x {target} || :; fi"));
        }
        // Python takes bytecode for fresh if its source has the same size and was written in the same second.
        self.workspace.env.remove(std::ffi::OsStr::new("PYTHONDONTWRITEBYTECODE"));
        let edited: Vec<String> = edits.iter().map(|(path, _)| path.clone()).collect();
        for source in self
            .edited
            .iter()
            .chain(&edited)
            .map(Path::new)
            .filter(|path| path.extension().is_some_and(|end| end == "py"))
        {
            let cached = source.with_file_name("__pycache__").join(source.file_stem().unwrap_or_default());
            steps.push(format!("rm -f {}.*", quoted(&format!("./{}", cached.display()))));
        }
        self.edited = edited;
        Ok(format!("{{ {}; }} || {{ echo {UNCLEAN}; exit 1; }}\n", steps.join(" &&\n")))
    }
}
