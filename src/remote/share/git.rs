//! A git remote: one ref whose commits add files, one for each version of a record. Only an erasure rewrites it.
//!
//! `records/` holds the parcels, `index/` an empty file for each tree and topic of a record, and `trees/` the
//! trees that `carry` needs once their branch is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Audience, Outgoing, Remote, Version, rewound, version_of};
use crate::error::{Cause, Error, Result};
use crate::pure::events::{Digest, Oid};
use crate::store::git::{Objects, Repo, nul_separated, parse_id};
use crate::store::ledger::{Parcel, Topic};
use crate::store::secrets::without_password;

const LEDGER_REF: &str = "refs/tribunal/ledger";
/// Each lost race means that another writer has won, so this bounds the writers, not the waiting.
const MAX_RACES: u32 = 200;

pub struct GitRemote<'a> {
    repo: &'a Repo,
    address: String,
    name: String,
    /// Where the remote's ref was last seen.
    seen_ref: String,
    tip: Option<Oid>,
    /// The tip's versions and index, which one command may ask of many times.
    listing: Option<Listing>,
}

type Listing = (Vec<Version>, Vec<(Oid, Digest)>);

fn path(version: &Version) -> String {
    let record = version.record.to_string();
    format!("records/{}/{record}-{}-{}.json", &record[..2], version.events, version.last)
}

fn tree_path(tree: &Oid) -> String {
    format!("trees/{}/{tree}", &tree.as_str()[..2])
}

fn file_command(version: &Version, json: &[u8]) -> Vec<u8> {
    [format!("M 644 inline {}\ndata {}\n", path(version), json.len()).as_bytes(), json].concat()
}

fn version(path: &str) -> Option<Version> {
    let mut parts = path.rsplit('/').next()?.strip_suffix(".json")?.split('-');
    let version = Version {
        record: parts.next()?.parse().ok()?,
        events: parts.next()?.parse().ok()?,
        last: parts.next()?.parse().ok()?,
    };
    (self::path(&version) == path).then_some(version)
}

fn index_entry(path: &str) -> Option<(Oid, Digest)> {
    let (tree, record) = path.rsplit('/').next()?.split_once('-')?;
    Some((tree.parse().ok()?, record.parse().ok()?))
}

impl<'a> GitRemote<'a> {
    pub fn new(repo: &'a Repo, address: &str) -> Result<Self> {
        let url = repo.address_of(address)?;
        if url == address && !address.contains([':', '/']) && !repo.root.join(address).exists() {
            return Err(Error::input(format!("there is no remote `{address}`"))
                .hint("name one of `git remote`, or give an address"));
        }
        let name = Digest::of(without_password(&url)).short();
        let seen_ref = format!("refs/tribunal/seen/{name}");
        Ok(Self { repo, address: address.into(), name, seen_ref, tip: None, listing: None })
    }

    fn unreachable(&self, error: Error) -> Error {
        let shown = without_password(&self.address);
        Error::failure(error.message.replace(&self.address, &shown))
            .at(shown)
            .hint("your own ledger is as it was; try again later")
    }

    /// Fetches the ref, and makes sure that it still has all that it had.
    fn fetch(&mut self) -> Result<()> {
        let (git, name) = (|| self.repo.git(), without_password(&self.address));
        let seen = git()
            .args(["rev-parse", "--verify", "--quiet", &self.seen_ref])
            .answer()?
            .map(|id| parse_id(&id))
            .transpose()?;
        let listed = git()
            .args(["ls-remote", "--end-of-options", &self.address, LEDGER_REF])
            .text()
            .map_err(|e| self.unreachable(e))?;
        let tip = listed
            .lines()
            .filter_map(|line| line.strip_suffix(LEDGER_REF)?.strip_suffix('\t'))
            .next()
            .map(parse_id)
            .transpose()?;
        match (&seen, &tip) {
            (Some(_), None) => return Err(rewound(&name, "its ledger is gone")),
            (_, Some(tip)) if seen.as_ref() != Some(tip) => {
                self.repo.fetch(&self.address, LEDGER_REF).map_err(|error| self.unreachable(error))?;
                self.tip = Some(tip.clone());
                if let Some(seen) = &seen
                    && !self.has_kept_all(seen, tip)?
                {
                    return Err(rewound(&name, "it no longer has all the cases that it had"));
                }
                git().args(["update-ref", &self.seen_ref, tip.as_str()]).run()?;
            }
            _ => {}
        }
        self.tip = tip;
        Ok(())
    }

    /// An erasure may start the history anew, drop kept trees, and take blobs out of parcels.
    fn has_kept_all(&self, seen: &Oid, tip: &Oid) -> Result<bool> {
        let is_ahead =
            self.repo.git().args(["merge-base", "--is-ancestor", seen.as_str(), tip.as_str()]).answer()?;
        let list = [
            "diff-tree",
            "-r",
            "-z",
            "--no-renames",
            "--name-only",
            "--diff-filter=a",
            seen.as_str(),
            tip.as_str(),
        ];
        let changed = self.repo.git_on_objects().args(list).bytes()?;
        if is_ahead.is_some() && changed.is_empty() {
            return Ok(true);
        }
        let mut versions = Vec::new();
        for path in nul_separated(&changed).filter(|path| !path.starts_with(b"trees/")) {
            let Some(version) = version(&String::from_utf8_lossy(path)) else { return Ok(false) };
            versions.push(version);
        }
        let is_whole = |(version, json): &(&Version, &Vec<u8>)| {
            Parcel::read(json).is_ok_and(|parcel| version_of(&parcel) == Some(**version))
        };
        Ok(!self.erasure_ids()?.is_empty()
            && self.parcels(&versions)?.iter().filter(is_whole).count() == versions.len())
    }

    fn erasure_ids(&self) -> Result<Vec<Digest>> {
        let key = Topic::Erasure.key();
        let index = self.entries(&format!("index/{}", &key.as_str()[..2]), index_entry)?;
        Ok(index.into_iter().filter(|(listed, _)| *listed == key).map(|(_, record)| record).collect())
    }

    fn parcels(&self, versions: &[Version]) -> Result<BTreeMap<Version, Vec<u8>>> {
        let (mut objects, mut found) = (Objects::open(self.repo)?, BTreeMap::new());
        for version in versions {
            let Some(name) = self.tip.as_ref().map(|tip| format!("{tip}:{}", path(version))) else { break };
            let json = match objects.get(&name)? {
                Some(object) if object.is_too_large => {
                    self.repo.git().args(["cat-file", "blob", &name]).bytes()?
                }
                Some(object) => object.content,
                None => continue,
            };
            found.insert(*version, json);
        }
        Ok(found)
    }

    /// What `read` makes of each path in one of the tip's folders.
    fn entries<T>(&self, folder: &str, read: fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let Some(tip) = &self.tip else { return Ok(Vec::new()) };
        let list = ["ls-tree", "-r", "-z", "--name-only", "--full-tree", tip.as_str(), folder];
        let listed = self.repo.git_on_objects().args(list).bytes()?;
        Ok(nul_separated(&listed).filter_map(|path| read(str::from_utf8(path).ok()?)).collect())
    }

    /// A commit on the tip that adds `outgoing`.
    fn adding(&self, outgoing: &[Outgoing]) -> Result<Oid> {
        let mut stream: Vec<u8> =
            self.tip.iter().flat_map(|tip| format!("from {tip}\n").into_bytes()).collect();
        let mut objects = Objects::open(self.repo)?;
        for Outgoing { version, json, trees, sources, .. } in outgoing {
            let there = self.tip.as_ref().map(|tip| objects.get(&format!("{tip}:{}", path(version))));
            if there.transpose()?.flatten().is_some() {
                continue;
            }
            stream.extend(file_command(version, json));
            for tree in trees {
                let entry = format!("index/{}/{tree}-{}", &tree.as_str()[..2], version.record);
                stream.extend(format!("M 644 inline {entry}\ndata 0\n").bytes());
            }
            for tree in sources.iter().filter(|tree| **tree != self.repo.empty_tree()) {
                stream.extend(format!("M 040000 {tree} {}\n", tree_path(tree)).bytes());
            }
        }
        self.commit("Add cases", &stream)
    }

    /// A commit with no parent that has the tip's files, but for these.
    fn replacing(&self, parcels: &[(Version, Vec<u8>)], trees: &[Oid]) -> Result<Oid> {
        let tip = self.tip.as_ref().ok_or_else(|| Error::failure("the remote has no ledger"))?;
        let mut stream = format!("M 040000 {} \"\"\n", self.repo.tree_of(tip)?).into_bytes();
        stream.extend(parcels.iter().flat_map(|(version, json)| file_command(version, json)));
        stream.extend(trees.iter().flat_map(|tree| format!("D {}\n", tree_path(tree)).into_bytes()));
        self.commit("Erase", &stream)
    }

    /// `changes` are commands of `git fast-import`.
    fn commit(&self, subject: &str, changes: &[u8]) -> Result<Oid> {
        let (branch, length) = (format!("refs/tribunal/outgoing/{}", std::process::id()), subject.len() + 1);
        let start = format!(
            "commit {branch}\nmark :1\ncommitter tribunal <tribunal@localhost> now\ndata {length}\n{subject}\n"
        );
        let mut stream = [start.as_bytes(), changes].concat();
        // The mark is printed, and the ref is dropped again before it is written.
        let nothing = "0".repeat(self.repo.empty_tree().as_str().len());
        stream.extend(format!("get-mark :1\nreset {branch}\nfrom {nothing}\n\n").bytes());
        self.repo.git().args(["fast-import", "--quiet", "--force", "--date-format=now"]).input(stream).id()
    }

    /// Moves the ref from the tip to what `make` makes of it, again if another writer gets in first.
    fn send(&mut self, make: impl Fn(&Self) -> Result<Oid>) -> Result<()> {
        for race in 0..MAX_RACES {
            let (before, commit) = (self.tip.clone(), make(self)?);
            let Err(error) = self.repo.push(&self.address, &commit, LEDGER_REF, before.as_ref()) else {
                self.tip = Some(commit.clone());
                return self.repo.git().args(["update-ref", &self.seen_ref, commit.as_str()]).run();
            };
            let jitter = getrandom::u32().unwrap_or(0) % (20 * race.min(10) + 20);
            std::thread::sleep(Duration::from_millis(jitter.into()));
            self.fetch()?;
            if self.tip == before && error.cause != Some(Cause::RefLocked) {
                return Err(self.unreachable(error));
            }
        }
        Err(Error::failure("other writers kept getting in first").hint("run `tribunal push` again"))
    }
}

impl Remote for GitRemote<'_> {
    fn name(&self) -> &str {
        &self.name
    }

    fn audience<'a>(&self, team: Audience<'a>) -> Audience<'a> {
        team.at(&self.address, &self.name)
    }

    fn list(&mut self) -> Result<Vec<Version>> {
        self.fetch()?;
        self.entries("records", version)
    }

    fn find(&mut self, trees: &[Oid], records: &[Digest]) -> Result<Vec<Version>> {
        let listing = match self.listing.take() {
            Some(listing) => listing,
            None => (self.list()?, self.entries("index", index_entry)?),
        };
        let ((versions, index), trees) = (self.listing.insert(listing), BTreeSet::from_iter(trees));
        let on_trees = index.iter().filter(|(tree, _)| trees.contains(tree));
        let wanted: BTreeSet<&Digest> = on_trees.map(|(_, record)| record).chain(records).collect();
        Ok(versions.iter().filter(|version| wanted.contains(&version.record)).copied().collect())
    }

    fn get(&mut self, versions: &[Version]) -> Result<BTreeMap<Version, Vec<u8>>> {
        self.parcels(versions)
    }

    fn put(&mut self, outgoing: &[Outgoing]) -> Result<()> {
        self.send(|remote| remote.adding(outgoing))
    }

    fn erasures(&mut self) -> Result<Vec<Digest>> {
        self.erasure_ids()
    }

    fn kept_of(&mut self, trees: &BTreeSet<Oid>) -> Result<Vec<Oid>> {
        let Some(tip) = self.tip.as_ref().filter(|_| !trees.is_empty()) else { return Ok(Vec::new()) };
        let (mut objects, mut kept) = (Objects::open(self.repo)?, Vec::new());
        for tree in trees {
            kept.extend(objects.get(&format!("{tip}:{}", tree_path(tree)))?.map(|_| tree.clone()));
        }
        Ok(kept)
    }

    fn replace(&mut self, parcels: &[(Version, Vec<u8>)], trees: &[Oid]) -> Result<()> {
        self.send(|remote| remote.replacing(parcels, trees))
    }

    fn reset(&mut self) -> Result<()> {
        self.repo.git().args(["update-ref", "-d", &self.seen_ref]).run()
    }
}
