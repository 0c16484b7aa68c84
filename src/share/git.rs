//! A git remote: one ref whose commits only ever add files, one for each version of a record.
//!
//! `records/` holds the parcels, `index/` an empty file for each tree and topic of a record, and `trees/` the
//! trees that `carry` needs once their branch is gone.

use std::collections::{BTreeMap, BTreeSet};
use std::time::Duration;

use super::{Outgoing, Remote, Version, rewound};
use crate::error::{Error, Result};
use crate::events::{Digest, Oid};
use crate::git::{Objects, Repo, nul_separated, parse_id};
use crate::wall::secrets::without_password;

const LEDGER_REF: &str = "refs/tribunal/ledger";
/// Each lost race means that another writer has won, so this bounds the writers, not the waiting.
const MAX_RACES: u32 = 200;

pub struct GitRemote<'a> {
    repo: &'a Repo,
    address: String,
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
        let seen_ref = format!("refs/tribunal/seen/{}", Digest::of(without_password(&url)).short());
        Ok(Self { repo, address: address.into(), seen_ref, tip: None, listing: None })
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
                if let Some(seen) = &seen {
                    let is_ahead = git()
                        .args(["merge-base", "--is-ancestor", seen.as_str(), tip.as_str()])
                        .answer()?
                        .is_some();
                    let lost = [
                        "diff-tree",
                        "-r",
                        "--no-renames",
                        "--name-only",
                        "--diff-filter=a",
                        seen.as_str(),
                        tip.as_str(),
                    ];
                    if !is_ahead || !self.repo.git_on_objects().args(lost).bytes()?.is_empty() {
                        return Err(rewound(&name, "it no longer has all the cases that it had"));
                    }
                }
                git().args(["update-ref", &self.seen_ref, tip.as_str()]).run()?;
            }
            _ => {}
        }
        self.tip = tip;
        Ok(())
    }

    /// What `read` makes of each path in one of the tip's folders.
    fn entries<T>(&self, folder: &str, read: fn(&str) -> Option<T>) -> Result<Vec<T>> {
        let Some(tip) = &self.tip else { return Ok(Vec::new()) };
        let list = ["ls-tree", "-r", "-z", "--name-only", "--full-tree", tip.as_str(), folder];
        let listed = self.repo.git_on_objects().args(list).bytes()?;
        Ok(nul_separated(&listed).filter_map(|path| read(str::from_utf8(path).ok()?)).collect())
    }

    /// A commit on the tip that adds `outgoing`.
    fn commit(&self, outgoing: &[Outgoing]) -> Result<Oid> {
        let branch = format!("refs/tribunal/outgoing/{}", std::process::id());
        let mut stream = format!(
            "commit {branch}\nmark :1\ncommitter tribunal <tribunal@localhost> now\ndata 10\nAdd cases\n"
        );
        stream.extend(self.tip.iter().map(|tip| format!("from {tip}\n")));
        let mut stream = stream.into_bytes();
        let mut objects = Objects::open(self.repo)?;
        for Outgoing { version, json, trees, sources } in outgoing {
            let there = self.tip.as_ref().map(|tip| objects.get(&format!("{tip}:{}", path(version))));
            if there.transpose()?.flatten().is_some() {
                continue;
            }
            stream.extend(format!("M 644 inline {}\ndata {}\n", path(version), json.len()).bytes());
            stream.extend(json);
            for tree in trees {
                let entry = format!("index/{}/{tree}-{}", &tree.as_str()[..2], version.record);
                stream.extend(format!("M 644 inline {entry}\ndata 0\n").bytes());
            }
            for tree in sources.iter().filter(|tree| **tree != self.repo.empty_tree()) {
                stream.extend(format!("M 040000 {tree} trees/{}/{tree}\n", &tree.as_str()[..2]).bytes());
            }
        }
        // The mark is printed, and the ref is dropped again before it is written.
        let nothing = "0".repeat(self.repo.empty_tree().as_str().len());
        stream.extend(format!("get-mark :1\nreset {branch}\nfrom {nothing}\n\n").bytes());
        self.repo.git().args(["fast-import", "--quiet", "--force", "--date-format=now"]).input(stream).id()
    }
}

impl Remote for GitRemote<'_> {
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

    fn put(&mut self, outgoing: &[Outgoing]) -> Result<()> {
        for race in 0..MAX_RACES {
            let (before, commit) = (self.tip.clone(), self.commit(outgoing)?);
            let Err(error) = self.repo.push(&self.address, &format!("{commit}:{LEDGER_REF}")) else {
                self.tip = Some(commit.clone());
                return self.repo.git().args(["update-ref", &self.seen_ref, commit.as_str()]).run();
            };
            let jitter = getrandom::u32().unwrap_or(0) % (20 * race.min(10) + 20);
            std::thread::sleep(Duration::from_millis(jitter.into()));
            self.fetch()?;
            if self.tip == before && !error.message.contains("cannot lock") {
                return Err(self.unreachable(error));
            }
        }
        Err(Error::failure("other writers kept getting in first").hint("run `tribunal push` again"))
    }

    fn forget(&mut self) -> Result<()> {
        self.repo.git().args(["update-ref", "-d", &self.seen_ref]).run()
    }
}
