//! Disposable copies of a tree, each with its own wall policy and environment.

mod borrow;
mod cargo;
mod checkout;
mod python;
mod root;
mod scratch;
mod spare;

use std::collections::HashMap;
use std::ffi::{OsStr, OsString};
use std::path::{Component, Path, PathBuf};
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::Duration;
use std::{fs, io};

pub use borrow::Lender;
pub use checkout::is_agent_file;
pub use scratch::Scratch;

use crate::error::{Context, Result};
use crate::pure::events::{Oid, WorkspaceTerms};
use crate::store::git::Repo;
use crate::store::secrets::Env;
use crate::store::secrets::is_secret;
use crate::work::sandbox::toolchains::Toolchains;
use crate::work::sandbox::{Finished, Launch, Mount, Output, Policy, Wall};
use checkout::Template;
use python::lend_outside_environment;

/// Variables that would point a process at the user's own files, settings or session.
const DROPPED_PREFIXES: [&str; 9] = [
    "TRIBUNAL_",
    "GIT_",
    "XDG_",
    "SSH_",
    "DBUS_",
    "GITHUB_ENV",
    "GITHUB_OUTPUT",
    "GITHUB_PATH",
    "GITHUB_STEP_SUMMARY",
];
const DROPPED: [&str; 17] = [
    "MISE_CONFIG_DIR",
    "MISE_GLOBAL_CONFIG_FILE",
    "ANTHROPIC_CUSTOM_HEADERS",
    "OPENCODE_CONFIG_CONTENT",
    "CLAUDECODE",
    "OLDPWD",
    "DISPLAY",
    "TMUX",
    "CARGO_TARGET_DIR",
    "CARGO_BUILD_TARGET_DIR",
    "GOCACHE",
    "GOPATH",
    "npm_config_cache",
    "BASH_ENV",
    "ENV",
    "TEMP",
    "TMP",
];

/// The folder of a workspace that tribunal fills.
const ATTACHMENTS: &str = ".tribunal";
/// Short, since the path of a socket has about a hundred bytes.
const TEMPORARY: &str = "t";

/// Makes the workspaces of one case.
pub struct Workshop {
    pub repo: Repo,
    pub wall: Wall,
    pub toolchains: Toolchains,
    /// Tribunal's own environment, secrets included.
    pub env: Env,
    /// Variables that are secret although their names do not say so.
    pub keys: Vec<String>,
    pub terms: WorkspaceTerms,
    concealed: Vec<String>,
    hidden: Vec<PathBuf>,
    templates: Mutex<Templates>,
    checkout_lender: Slot<Lender>,
    pub scratch: Scratch,
}

/// By tree, and by whether agent files are stripped.
type Templates = HashMap<(Oid, bool), Arc<Slot<Template>>>;
/// Made once, by whichever worker needs it first.
type Slot<T> = OnceLock<Result<Arc<T>>>;

/// What a workspace is to hold.
#[derive(Clone, Default)]
pub struct Order {
    /// None for an empty folder.
    pub tree: Option<Oid>,
    /// Leave out the files that instruct or configure coding agents.
    pub stripped: bool,
    /// Its changes are wanted afterwards.
    pub lasting: bool,
    /// Several processes will run in it, and what one builds is to be there for the next.
    pub keeps_builds: bool,
    pub lender: Option<Arc<Lender>>,
    /// Many like it will follow, so copies of what is lent are kept for them.
    pub reuses_copies: bool,
    /// Files to add, by their paths under `.tribunal/`.
    pub attachments: Vec<(String, Vec<u8>)>,
}

pub struct Workspace {
    /// Where the process finds itself.
    pub path: PathBuf,
    pub home: PathBuf,
    pub policy: Policy,
    pub env: Env,
    /// Where its files are, if it is not an overlay.
    files: PathBuf,
    template: Option<Arc<Template>>,
    lent: Vec<PathBuf>,
    /// Those of `lent` that go back to `lender` afterwards.
    copies: Vec<(PathBuf, spare::Manifest)>,
    lender: Option<Arc<Lender>>,
    /// What the settings grant in the user's home folder: its path from there, and its real one.
    home_links: Vec<(PathBuf, PathBuf)>,
    wall: Wall,
    room: scratch::Room,
}

impl Workshop {
    /// `hidden` names what must stay out of reach besides the repository: the ledger, keys and case file.
    pub fn new(
        repo: Repo,
        wall: Wall,
        scratch: Scratch,
        terms: WorkspaceTerms,
        concealed: Vec<String>,
        hidden: &[PathBuf],
    ) -> Self {
        let env: Env = std::env::vars_os().collect();
        let ours = [&repo.root, &repo.git_dir, &repo.common_dir, scratch.all_runs()];
        let main_checkout =
            repo.common_dir.parent().filter(|_| repo.common_dir.ends_with(".git")).map(Path::to_owned);
        let hidden = ours
            .into_iter()
            .chain(hidden)
            .chain(&main_checkout)
            .map(|path| path.canonicalize().unwrap_or_else(|_| path.clone()))
            .collect();
        let (templates, checkout_lender) = Default::default();
        Self {
            toolchains: Toolchains::find(&env),
            keys: Vec::new(),
            repo,
            wall,
            env,
            terms,
            concealed,
            hidden,
            templates,
            checkout_lender,
            scratch,
        }
    }

    /// The dependency folders of the user's own checkout.
    pub fn checkout_lender(&self) -> Result<Arc<Lender>> {
        self.checkout_lender
            .get_or_init(|| Lender::of_checkout(&self.repo, &self.terms).map(Arc::new))
            .clone()
    }

    fn template(&self, tree: &Oid, stripped: bool) -> Result<Arc<Template>> {
        let key = (tree.clone(), stripped);
        let slot =
            Arc::clone(self.templates.lock().unwrap_or_else(PoisonError::into_inner).entry(key).or_default());
        let make = || match stripped.then(|| self.template(tree, false)).transpose()? {
            Some(whole) if !whole.has_agent_files => Ok(whole),
            _ => {
                Template::new(&self.repo, tree, stripped, &self.concealed, self.scratch.room()?).map(Arc::new)
            }
        };
        slot.get_or_init(make).clone()
    }

    /// Blocks while files are copied.
    pub fn open(&self, order: &Order) -> Result<Workspace> {
        let room = self.scratch.room()?;
        let [top, home, temporary, given] =
            ["work", "home", TEMPORARY, "given"].map(|name| room.path().join(name));
        let files = if self.wall.remaps() { root::inside(&top, &self.repo.root) } else { top.clone() };
        [&files, &home, &temporary, &given]
            .into_iter()
            .try_for_each(fs::create_dir_all)
            .or_fail("cannot make a workspace")?;
        for (name, versions) in &self.toolchains.choices {
            write_file(&home.join(name), versions.as_bytes())?;
        }
        write_file(&home.join(".gitconfig"), b"[user]\n\tname = tribunal\n\temail = tribunal@localhost\n")?;
        let path = if self.wall.remaps() { self.repo.root.clone() } else { files.clone() };
        let template = order.tree.as_ref().map(|tree| self.template(tree, order.stripped)).transpose()?;

        let is_overlay = self.wall.overlays && !order.lasting;
        let mut layers = Vec::from_iter(self.wall.remaps().then_some(top));
        let (mount, checkout) = match &template {
            // Sources must be newer than a lent build, which the user may have made since the shared checkout.
            Some(template)
                if is_overlay
                    && !order.keeps_builds
                    && !order.lender.as_ref().is_some_and(|lender| lender.has_builds()) =>
            {
                let shared = template.shared_checkout(&self.repo)?;
                layers.insert(0, template.shared_root());
                (Mount::Overlay { layers: vec![shared.clone(), files.clone()], at: path.clone() }, shared)
            }
            _ => {
                template.iter().try_for_each(|template| template.check_out(&self.repo, &files))?;
                (Mount::Real { host: files.clone(), at: path.clone() }, files.clone())
            }
        };
        if !order.attachments.is_empty() {
            // The tree's own could be a link to anywhere.
            remove(&files.join(ATTACHMENTS)).or_fail("cannot make a workspace")?;
        }
        for (name, content) in &order.attachments {
            write_file(&files.join(ATTACHMENTS).join(name), content)?;
        }
        let granted = |paths: &[String]| paths.iter().map(|path| self.expand(path)).collect::<Vec<_>>();
        let policy = Policy {
            read: [self.toolchains.read.clone(), granted(&self.terms.read)].concat(),
            write: granted(&self.terms.write),
            caches: self.toolchains.caches.clone(),
            hidden: self.hidden.clone(),
            own_read: template.iter().map(|template| template.objects()).chain([given]).collect(),
            own_write: vec![home.clone(), temporary.clone()],
            mounts: vec![mount],
            root: layers,
            network: true,
        };
        let env = self.environment(
            &path,
            &home,
            if self.wall.remaps() { root::TEMPORARY.as_ref() } else { &temporary },
        );
        let wall = self.wall.clone();
        let granted = self.terms.read.iter().chain(&self.terms.write);
        let home_links =
            granted.filter_map(|path| Some((path.strip_prefix("~/")?.into(), self.expand(path)))).collect();
        let mut workspace = Workspace {
            path,
            home,
            policy,
            env,
            files,
            template,
            lent: Vec::new(),
            copies: Vec::new(),
            lender: order.lender.clone(),
            home_links,
            wall,
            room,
        };
        if let Some(lender) = &order.lender {
            lender.lend(&mut workspace, &checkout, &self.toolchains, is_overlay, order.reuses_copies)?;
            cargo::make_room_for_new_crates(self, &mut workspace, &checkout, lender, order)?;
            lend_outside_environment(self, &mut workspace);
        }
        Ok(workspace)
    }

    /// Keeps what later workspaces can use of one whose process has ended.
    pub fn salvage(&self, workspace: &mut Workspace) {
        if let Some(lender) = workspace.lender.take() {
            lender.take_back(self, workspace);
        }
    }

    /// A path from the settings, where `~/` is the user's home folder.
    pub fn expand(&self, path: &str) -> PathBuf {
        match (path.strip_prefix("~/"), self.env.get(OsStr::new("HOME"))) {
            (Some(inside), Some(home)) => Path::new(home).join(inside),
            _ => self.repo.root.join(path),
        }
    }

    fn environment(&self, path: &Path, home: &Path, temporary: &Path) -> Env {
        let is_passed = |name: &OsStr, value: &OsStr| {
            let text = name.to_string_lossy();
            let is_dropped =
                DROPPED.contains(&&*text) || DROPPED_PREFIXES.iter().any(|prefix| text.starts_with(prefix));
            !is_secret(name, value)
                && !is_named(&self.keys, name)
                && (!is_dropped || text.starts_with("GIT_SSL_"))
        };
        let moved = |value: &OsStr| borrow::relocated(value, &self.repo.root, path);
        let passed = self.env.iter().filter(|(name, value)| is_passed(name, value));
        let mut env: Env = passed.map(|(name, value)| (name.clone(), moved(value))).collect();
        env.extend(self.toolchains.env.clone());
        // A relative folder on PATH would let the artifact supply any program.
        let programs = self
            .env
            .get(OsStr::new("PATH"))
            .map_or("/usr/local/bin:/usr/bin:/bin".as_ref(), OsString::as_os_str);
        let programs = std::env::split_paths(programs)
            .filter(|folder| folder.is_absolute() && !folder.starts_with(&self.repo.root));
        let programs = std::env::join_paths(programs).unwrap_or_default();
        let own = [
            ("HOME", home.as_os_str()),
            ("TMPDIR", temporary.as_os_str()),
            ("PWD", path.as_os_str()),
            ("TMPPREFIX", &temporary.join("zsh").into_os_string()),
            ("MISE_TRUSTED_CONFIG_PATHS", path.as_os_str()),
            ("PATH", &programs),
        ];
        env.extend(own.map(|(name, value)| (name.into(), value.into())));
        // Python takes bytecode for fresh if its source has the same size and was written in the same second.
        env.insert("PYTHONDONTWRITEBYTECODE".into(), "1".into());
        env
    }

    /// The secret variables that `names` match; a name may start or end with `*`.
    pub fn secrets<'a>(&'a self, names: &'a [String]) -> impl Iterator<Item = (OsString, OsString)> + 'a {
        let secrets = self.env.iter().filter(|(name, _)| is_named(names, name) && *name != "TRIBUNAL_KEY");
        secrets.map(|(name, value)| (name.clone(), value.clone()))
    }

    /// The tree that a lasting workspace now holds.
    pub fn take(&self, workspace: &Workspace) -> Result<Option<Oid>> {
        let take = |template: &Arc<Template>| {
            template.take(&self.repo, &workspace.files, &workspace.lent, workspace.room.path())
        };
        workspace.template.as_ref().map(take).transpose()
    }
}

/// Whether one of `patterns` is `name`; a pattern may start or end with `*`.
pub fn is_named(patterns: &[String], name: &OsStr) -> bool {
    let name = name.to_string_lossy();
    patterns.iter().any(|pattern| match (pattern.strip_prefix('*'), pattern.strip_suffix('*')) {
        (Some(end), _) => name.ends_with(end),
        (_, Some(start)) => name.starts_with(start),
        _ => name == **pattern,
    })
}

impl Workspace {
    /// Writes a file that the process can read and run but not change, outside its working folder.
    pub fn give(&self, name: &str, content: &[u8]) -> Result<PathBuf> {
        let path = self.room.path().join("given").join(name);
        write_file(&path, content)?;
        let runnable = std::os::unix::fs::PermissionsExt::from_mode(0o755);
        fs::set_permissions(&path, runnable).or_fail(path.display()).map(|()| path)
    }

    /// Where its files are on this side of the wall. An overlay's changes are not there.
    pub fn files(&self) -> &Path {
        &self.files
    }

    pub fn lent(&self) -> &[PathBuf] {
        &self.lent
    }

    /// A folder that processes can write to, outside their working folder, with nothing of an earlier one's in it.
    pub fn empty_folder(&mut self, name: &str) -> Result<PathBuf> {
        let folder = self.room.path().join(name);
        scratch::remove_folder(&folder);
        fs::create_dir(&folder).or_fail("cannot make a folder in a workspace")?;
        if !self.policy.own_write.contains(&folder) {
            self.policy.own_write.push(folder.clone());
        }
        Ok(folder)
    }

    pub fn empty_temporary_folder(&mut self) -> Result<()> {
        self.empty_folder(TEMPORARY).map(drop)
    }

    /// Runs `script` with `sh`. What it prints is not masked.
    pub async fn shell(&self, script: &str, mut env: Env, timeout: Duration) -> Result<Finished> {
        // Otherwise each waits for a network that is not there.
        let offline = [
            ("CARGO_NET_OFFLINE", "true"),
            ("npm_config_offline", "true"),
            ("UV_OFFLINE", "1"),
            ("GOPROXY", "off"),
        ];
        env.extend(
            offline
                .into_iter()
                .filter(|_| !self.policy.network)
                .map(|(name, value)| (name.into(), value.into())),
        );
        // From a file, since others can read a command line; and with no name in it that differs between runs.
        env.insert("TRIBUNAL_SCRIPT".into(), self.give("script", script.as_bytes())?.into());
        let argv = ["/bin/sh", "-c", r#". "$TRIBUNAL_SCRIPT""#, "sh"].map(OsString::from).into();
        self.run(Launch { argv, env, input: Vec::new(), timeout, output: Output::Log }).await
    }

    pub async fn run(&self, launch: Launch) -> Result<Finished> {
        self.link_home().or_fail("cannot link what `read` and `write` name into a private HOME")?;
        let Some(top) = self.policy.root.last() else {
            return self.wall.run(&self.policy, launch, self.room.path()).await;
        };
        root::sweep(top, &self.files).or_fail("cannot use the workspace")?;
        let finished = self.wall.run(&self.policy, launch, self.room.path()).await?;
        root::require_in_place(&self.files).or_fail("cannot use the workspace").map(|()| finished)
    }

    /// Tools look for such files under HOME. They are linked last, so that tribunal writes through no link.
    fn link_home(&self) -> io::Result<()> {
        for (inside, real) in self.home_links.iter().filter(|(inside, _)| is_plain(inside)) {
            let link: PathBuf = self.home.join(inside).components().collect();
            if real.exists() && !link.exists() && !link.ancestors().any(Path::is_symlink) {
                link.parent().map_or(Ok(()), fs::create_dir_all)?;
                std::os::unix::fs::symlink(real, link)?;
            }
        }
        Ok(())
    }
}

fn is_plain(path: &Path) -> bool {
    path.components().all(|part| matches!(part, Component::Normal(_)))
}

/// Removes whatever is at `path`, following no link.
fn remove(path: &Path) -> io::Result<()> {
    match path.symlink_metadata() {
        Ok(found) if found.is_dir() => fs::remove_dir_all(path),
        Ok(_) => fs::remove_file(path),
        Err(_) => Ok(()),
    }
}

pub fn write_file(path: &Path, content: &[u8]) -> Result<()> {
    let written = path.parent().map_or(Ok(()), fs::create_dir_all).and_then(|()| fs::write(path, content));
    written.or_fail(format_args!("cannot write {}", path.display()))
}
