//! Where settings, and the files that they name, are read from: never from the change under review.

use std::io::Read;
use std::path::{Component, Path, PathBuf};

use super::{Settings, parse_toml};
use crate::error::{Context, Error, Result};
use crate::pure::events::Oid;
use crate::store::git::{Objects, Repo};

pub const PROJECT_FILE: &str = "tribunal.toml";
/// A standards file that needs no naming. `decide --keep` adds to it.
pub const RULINGS_FILE: &str = "tribunal-rulings.md";
const MAX_FILE_BYTES: u64 = 8 << 20;

/// One settings file.
#[derive(Debug, Clone, Default)]
pub struct Layer {
    pub settings: Settings,
    /// Its relative paths start here.
    pub folder: PathBuf,
    /// The tree that files inside the repository are read from.
    pub base: Option<Oid>,
}

impl Layer {
    /// `tribunal.toml` as `base` has it, or from disk while git does not track it.
    pub fn project(repo: &Repo, base: &Oid) -> Result<Self> {
        let layer =
            Self { settings: Settings::default(), folder: repo.root.clone(), base: Some(base.clone()) };
        let on_disk = repo.root.join(PROJECT_FILE);
        let bytes = match Objects::open(repo)?.file(base, PROJECT_FILE)? {
            None if on_disk.exists() && !repo.tracks(PROJECT_FILE)? => Some(read_bytes(&on_disk)?),
            committed => committed,
        };
        let settings = bytes.map(|bytes| Settings::read(&bytes, PROJECT_FILE)).transpose()?;
        Ok(Self { settings: settings.unwrap_or_default(), ..layer })
    }

    /// `tribunal.toml` as `tree` has it, and never from disk.
    pub fn committed(repo: &Repo, objects: &mut Objects, tree: &Oid) -> Result<Self> {
        let settings = objects
            .file(tree, PROJECT_FILE)?
            .map(|bytes| Settings::read(&bytes, PROJECT_FILE))
            .transpose()?;
        Ok(Self {
            settings: settings.unwrap_or_default(),
            folder: repo.root.clone(),
            base: Some(tree.clone()),
        })
    }

    pub fn case_file(path: &Path, base: &Oid) -> Result<Self> {
        let bytes = read_bytes(path)?;
        if bytes.trim_ascii().is_empty() {
            return Err(Error::input(format!("{} is empty", path.display()))
                .hint("fill it in, or leave out `--case`"));
        }
        let settings = Settings::read(&bytes, &path.display().to_string())?;
        if (settings.gate.is_some() || !settings.signers.is_empty() || !settings.areas.is_empty())
            && !path.ends_with(PROJECT_FILE)
        {
            let error = Error::input("a case file cannot set `[gate]` or `[[signers]]`, nor `[[areas]]`")
                .at(path.display());
            return Err(error.hint("move them to tribunal.toml"));
        }
        let folder = path.parent().filter(|folder| *folder != Path::new("")).unwrap_or(Path::new("."));
        Ok(Self {
            settings,
            folder: folder.canonicalize().or_input(path.display())?,
            base: Some(base.clone()),
        })
    }

    /// The file that this layer names as `path`, if there is one.
    pub fn find(&self, repo: &Repo, path: &str) -> Result<Option<Vec<u8>>> {
        let full = normal(&self.folder.join(path));
        let inside = full.strip_prefix(&repo.root).ok().and_then(Path::to_str);
        if let Some((inside, base)) = inside.zip(self.base.as_ref()) {
            if let Some(committed) = Objects::open(repo)?.file(base, inside)? {
                return Ok(Some(committed));
            }
            if full.is_file() && repo.tracks(inside)? {
                let error = Error::input(format!(
                    "`{path}` is added by the change under review, which may not bring its own terms"
                ));
                return Err(error.hint("land it first, or keep it outside the repository"));
            }
        }
        full.is_file().then(|| read_bytes(&full)).transpose()
    }

    pub fn read(&self, repo: &Repo, path: &str) -> Result<Vec<u8>> {
        self.find(repo, path)?.ok_or_else(|| {
            Error::input(format!("there is no file `{path}`"))
                .hint(format!("paths start from {}", self.folder.display()))
        })
    }
}

impl Settings {
    pub fn read(bytes: &[u8], name: &str) -> Result<Self> {
        let settings: Self = parse_toml(&decode(bytes, name)?, name)?;
        settings.areas.iter().try_for_each(|area| area.check(&settings.signers))?;
        if let Some(signer) = settings.signers.iter().find(|signer| signer.holders().next().is_none()) {
            let error = Error::input(format!("the signer `{}` has neither `key` nor `github`", signer.name));
            return Err(error
                .at(name)
                .hint("`tribunal key` prints a key, and `gh api users/LOGIN --jq .id` an id"));
        }
        Ok(settings)
    }
}

/// `path` without `.` and `..`, whether or not it exists.
fn normal(path: &Path) -> PathBuf {
    path.components().fold(PathBuf::new(), |mut normal, part| {
        if part == Component::ParentDir {
            normal.pop();
        } else {
            normal.push(part);
        }
        normal
    })
}

fn read_bytes(path: &Path) -> Result<Vec<u8>> {
    let mut bytes = Vec::new();
    let read =
        std::fs::File::open(path).and_then(|file| file.take(MAX_FILE_BYTES + 1).read_to_end(&mut bytes));
    if read.or_input(format_args!("cannot read {}", path.display()))? as u64 > MAX_FILE_BYTES {
        let error =
            Error::input(format!("{} is over the limit of {} MiB", path.display(), MAX_FILE_BYTES >> 20));
        return Err(error.hint("check that this is the file that you meant"));
    }
    Ok(bytes)
}

/// UTF-8, or what a byte order mark says.
pub(super) fn decode(bytes: &[u8], name: &str) -> Result<String> {
    let (text, _, is_broken) = encoding_rs::UTF_8.decode(bytes);
    if is_broken || text.contains('\0') {
        return Err(Error::input(format!("{name} cannot be read as text")).hint("save it as UTF-8 text"));
    }
    Ok(text.into_owned())
}

pub fn read_text(path: &Path) -> Result<String> {
    decode(&read_bytes(path)?, &path.display().to_string())
}

/// A file at the top of `tree` that is `tribunal.toml` but for its capitals, and so is not read.
pub fn misnamed_project_file(objects: &mut Objects, tree: &Oid) -> Result<Option<String>> {
    let listing = objects.get(tree.as_str())?.map(|object| object.content).unwrap_or_default();
    let entry = format!(" {PROJECT_FILE}\0");
    let mut names = listing.windows(entry.len()).filter(|name| name.eq_ignore_ascii_case(entry.as_bytes()));
    let name = names.find(|name| *name != entry.as_bytes()).map(String::from_utf8_lossy);
    Ok(name.map(|name| format!("{} is not read: name it {PROJECT_FILE}", name.trim_matches([' ', '\0']))))
}
