//! The index by which records are found by what they are about, here and on a remote.

use std::collections::BTreeSet;

use rusqlite::params;

use super::read::bytes;
use super::{Blobs, Ledger};
use crate::error::Result;
use crate::events::{Body, Citation, Digest, Event, Offer, Oid};
use crate::git::diff;
use crate::rules::citation::{candidate_paths, without_line};
use crate::rules::{Case, Finding};

/// How many of a change's lines it is listed under. A change with nine tenths of them has one, nearly always.
const LINES_LISTED: usize = 4;

#[derive(Debug, Clone, Copy)]
pub enum Topic<'a> {
    Branch(&'a str),
    /// A file that one of its defects cites.
    File(&'a str),
    /// A line that it adds, by [`diff::line_mark`].
    Line(u32),
    /// A change that it judged, or the first file of one, by [`diff::sum`].
    Change(u64),
    /// The key of a finding that it inherited.
    Heir(Digest),
    /// The case that it approves.
    Approves(Digest),
    /// A case that it carries.
    Carries(Digest),
    /// It lists a retired key's records.
    Retirement,
    /// On a remote, every record that was sent with its topics.
    Indexed,
}

impl Topic<'_> {
    fn stored(self) -> String {
        match self {
            Self::Branch(name) => format!("branch {name}"),
            Self::File(path) => format!("file {path}"),
            Self::Line(mark) => format!("line {mark:08x}"),
            Self::Change(sum) => format!("change {sum:016x}"),
            Self::Heir(key) => format!("heir {}", key.short()),
            Self::Approves(case) => format!("approves {}", case.short()),
            Self::Carries(case) => format!("carries {}", case.short()),
            Self::Retirement => "retirement".into(),
            Self::Indexed => "indexed".into(),
        }
    }

    /// Its name in a remote's index, where it stands among the trees.
    pub fn key(self) -> Oid {
        key_of(&self.stored())
    }
}

fn key_of(stored: &str) -> Oid {
    Oid::from_hash(&Digest::of(stored).0[..20])
}

impl Ledger {
    /// Up to `limit` records on `topic`, newest first. A ledger that is still in format 1 lists none.
    pub fn about(&self, topic: Topic, limit: usize) -> Result<Vec<Digest>> {
        if self.format == 1 {
            return Ok(Vec::new());
        }
        let sql =
            "SELECT id FROM topics JOIN records USING (opened) WHERE topic = ? ORDER BY opened DESC LIMIT ?";
        self.ids(sql, params![topic.stored(), limit.try_into().unwrap_or(i64::MAX)])
    }

    /// The cases here that have `finding`, which is one of `case`'s: the one that raised it, and its heirs.
    pub fn holders(&self, finding: &Finding, case: &Case) -> Result<Vec<Digest>> {
        let mut holders = self.about(Topic::Heir(finding.key), usize::MAX)?;
        let origin = finding.inherited_from.unwrap_or(case.id);
        holders.extend(self.has(origin)?.then_some(origin));
        Ok(holders)
    }

    /// Every file that a defect cites.
    pub fn cited_files(&self) -> Result<Vec<String>> {
        let sql = "SELECT DISTINCT substr(topic, 6) FROM topics WHERE topic > 'file ' AND topic < 'file!'";
        Ok(self.db.prepare_cached(sql)?.query_map([], |row| row.get(0))?.collect::<rusqlite::Result<_>>()?)
    }

    /// A record's events with nothing checked: for telling quickly whether it is worth reading.
    pub fn glance(&self, id: Digest) -> Result<Vec<Body>> {
        let read = |stored: super::Stored| serde_json::from_slice::<Event>(&stored.signed.body).ok();
        Ok(self.events(id)?.into_iter().filter_map(read).map(|event| event.body).collect())
    }

    /// What a record's defects quote, at a glance.
    pub fn defect_quotes(&self, id: Digest) -> Result<BTreeSet<String>> {
        let mut quotes = BTreeSet::new();
        for body in self.glance(id)? {
            let defects = body.claims().into_iter().filter(|claim| claim.is_defect());
            for mut quote in defects.flat_map(|claim| &claim.evidence).map(|citation| citation.quote.clone())
            {
                if let Some(digest) = quote.blob()
                    && let Some(blob) = self.shared_blob(digest)?
                {
                    quote.fill(&blob);
                }
                quotes.extend(quote.text().map(String::from));
            }
        }
        Ok(quotes)
    }

    /// The keys of all that a record is about.
    pub fn topic_keys(&self, id: Digest) -> Result<BTreeSet<Oid>> {
        let mut keys = BTreeSet::from([Topic::Indexed.key()]);
        for body in self.glance(id)? {
            keys.extend(self.topics(&body, &Blobs::default()).iter().map(|topic| key_of(topic)));
        }
        Ok(keys)
    }

    /// The [`diff::sum`] of what was offered.
    pub fn change_of(&self, offer: &Offer) -> Result<u64> {
        let patch = self.shared_blob(offer.diff)?.unwrap_or_default();
        Ok(diff::sum(&diff::parse(&String::from_utf8_lossy(&patch))))
    }

    fn topics(&self, body: &Body, blobs: &Blobs) -> BTreeSet<String> {
        let mut topics = BTreeSet::new();
        let workspace = if let Body::Answered(answered) = body { &answered.workspace } else { "" };
        let defects = body.claims().into_iter().filter(|claim| claim.is_defect());
        for Citation { path, .. } in defects.flat_map(|claim| &claim.evidence) {
            let paths = candidate_paths(without_line(path).map_or(path, |(path, _)| path), workspace);
            topics.extend(paths.iter().map(|path| Topic::File(path).stored()));
        }
        if let Body::Frozen(frozen) = body {
            topics.extend(frozen.branch.iter().map(|name| Topic::Branch(name).stored()));
        } else if let Body::Approved(approval) = body {
            topics.insert(Topic::Approves(approval.case).stored());
        } else if let Body::Carried(carry) = body {
            topics.extend(carry.stack.iter().chain([&carry.from]).map(|&case| Topic::Carries(case).stored()));
        } else if let Body::Retired(_) = body {
            topics.insert(Topic::Retirement.stored());
        } else if let Body::Offered(offer) = body {
            topics.extend(offer.branch.iter().map(|name| Topic::Branch(name).stored()));
            for inherited in &offer.heritage.findings {
                topics.insert(Topic::Heir(inherited.key).stored());
                topics
                    .extend(inherited.places.iter().flatten().map(|place| Topic::File(&place.path).stored()));
            }
            let patch = match blobs.0.get(&offer.diff) {
                Some(patch) => patch.clone(),
                None => self.shared_blob(offer.diff).ok().flatten().unwrap_or_default(),
            };
            let patch = String::from_utf8_lossy(&patch);
            let files = diff::parse(&patch);
            let marks = diff::marks(&files);
            topics.insert(Topic::Change(diff::sum(&files)).stored());
            topics.extend(files.chunks(1).take(1).map(|first| Topic::Change(diff::sum(first)).stored()));
            topics.extend(marks.into_iter().take(LINES_LISTED).map(|mark| Topic::Line(mark).stored()));
        }
        topics
    }

    pub(super) fn list_topics(&self, opened: i64, body: &Body, blobs: &Blobs) -> Result<()> {
        for topic in self.topics(body, blobs) {
            self.db
                .prepare_cached("INSERT OR IGNORE INTO topics VALUES (?, ?)")?
                .execute(params![topic, opened])?;
        }
        Ok(())
    }

    /// For the events that were stored before there was an index.
    pub(super) fn list_all_topics(&self) -> Result<()> {
        let mut query = self.db.prepare("SELECT opened, body FROM events ORDER BY seq")?;
        let mut rows = query.query([])?;
        while let Some(row) = rows.next()? {
            // A damaged event is for `replay` to report.
            if let (Ok(opened), Ok(event)) = (row.get(0), serde_json::from_slice::<Event>(bytes(row, 1))) {
                self.list_topics(opened, &event.body, &Blobs::default())?;
            }
        }
        Ok(())
    }
}
