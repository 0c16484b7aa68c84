//! A change as seats can read it, and the files in it that they cannot.

use std::collections::BTreeSet;

use infer::MatcherType;

use super::{Entry, Objects, Repo, nul_separated};
use crate::error::Result;
use crate::pure::events::{Oid, Opaque};

const LFS_POINTER: &[u8] = b"version https://git-lfs.github.com/spec/";
const MEDIA: [&str; 28] = [
    "png", "jpg", "jpeg", "gif", "webp", "avif", "heic", "bmp", "ico", "icns", "tif", "tiff", "psd", "pdf",
    "ttf", "otf", "ttc", "woff", "woff2", "eot", "mp3", "wav", "ogg", "flac", "m4a", "mp4", "mov", "webm",
];

/// What one tree changes in another.
pub struct Change {
    pub patch: Vec<u8>,
    pub paths: Vec<String>,
    /// Programs, archives, submodules and whatever else no seat can read.
    pub opaque: Vec<Opaque>,
    /// Pictures, fonts and the like.
    pub media: Vec<String>,
}

impl Repo {
    pub fn change(&self, base: &Oid, tree: &Oid, concealed: &[String]) -> Result<Change> {
        let (patch, entries) = (self.patch(base, tree, concealed)?, self.changed_entries(base, tree)?);
        let has = |text: &[u8]| memchr::memmem::find(&patch, text).is_some();
        let binary = if has(b"\nBinary files ") { self.binary_paths(base, tree)? } else { BTreeSet::new() };
        let has_pointers = has(LFS_POINTER);
        let mut objects = (has_pointers || !binary.is_empty()).then(|| Objects::open(self)).transpose()?;
        let (mut opaque, mut media, mut retold, mut left_out) =
            (Vec::new(), Vec::new(), String::new(), concealed.to_vec());
        for entry in entries.iter().filter(|entry| !concealed.contains(&entry.name())) {
            let (path, is_binary) = (entry.name(), binary.contains(&entry.path));
            let unread = Opaque { path: path.clone(), object: entry.id.clone() };
            if entry.is_submodule() {
                opaque.push(unread);
                continue;
            }
            let Some(objects) = objects.as_mut().filter(|_| is_binary || has_pointers) else { continue };
            // A file that was deleted has nothing left to read.
            let Some(object) = objects.get(entry.id.as_str())? else { continue };
            if object.content.starts_with(LFS_POINTER) {
                opaque.push(unread);
            } else if !is_binary {
                continue;
            } else if let Some(after) = as_text(&object.content).filter(|_| !object.is_too_large) {
                let before = objects.get(&format!("{base}:{path}"))?.map(|object| object.content);
                retold += &section(entry, before.as_deref().and_then(as_text).as_deref(), &after);
                left_out.push(path);
            } else if is_media(&path, &object.content) {
                media.push(path);
            } else {
                opaque.push(unread);
            }
        }
        let mut patch = if retold.is_empty() { patch } else { self.patch(base, tree, &left_out)? };
        patch.extend(retold.bytes());
        Ok(Change { patch, paths: entries.iter().map(Entry::name).collect(), opaque, media })
    }

    /// The changed files for which git gives no lines.
    fn binary_paths(&self, base: &Oid, tree: &Oid) -> Result<BTreeSet<Vec<u8>>> {
        let counts = self.diff_tree(&["--numstat", "-z"], base, tree).bytes()?;
        Ok(nul_separated(&counts).filter_map(|line| line.strip_prefix(b"-\t-\t")).map(Vec::from).collect())
    }
}

/// UTF-8, or UTF-16 with a byte order mark, with no NUL.
fn as_text(content: &[u8]) -> Option<String> {
    let (text, _, is_malformed) = encoding_rs::UTF_8.decode(content);
    (!is_malformed && !text.contains('\0')).then(|| text.into_owned())
}

/// The part of a diff that git would have written for a text file.
fn section(entry: &Entry, before: Option<&str>, after: &str) -> String {
    let name = |side: &str| {
        let name = format!("{side}/{}", entry.name());
        if name.contains(|c: char| c.is_control() || c == '"') {
            serde_json::json!(name).to_string()
        } else {
            name
        }
    };
    let (old, new) = (name("a"), name("b"));
    let lines = similar::TextDiff::configure()
        .timeout(std::time::Duration::from_secs(2))
        .diff_lines(before.unwrap_or_default(), after);
    let is_new = if before.is_none() { format!("new file mode {}\n", entry.mode) } else { String::new() };
    format!("diff --git {old} {new}\n{is_new}--- {old}\n+++ {new}\n{}", lines.unified_diff())
}

/// It is named as media, and its first bytes do not say otherwise.
fn is_media(path: &str, content: &[u8]) -> bool {
    let extension =
        path.rsplit_once('.').map(|(_, extension)| extension.to_ascii_lowercase()).unwrap_or_default();
    let agrees = |kind: infer::Type| {
        matches!(
            kind.matcher_type(),
            MatcherType::Image | MatcherType::Font | MatcherType::Audio | MatcherType::Video
        ) || MEDIA.contains(&kind.extension())
    };
    MEDIA.contains(&extension.as_str()) && infer::get(content).is_none_or(agrees)
}
