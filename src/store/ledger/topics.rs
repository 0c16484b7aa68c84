//! The index by which records are found by what they are about, here and on a remote.

use std::collections::BTreeSet;

use rusqlite::params;

use super::read::bytes;
use super::{Blobs, Ledger};
use crate::error::Result;
use crate::pure::events::{Body, Citation, Digest, Event, Offer, Oid};
use crate::pure::rules::citation::{candidate_paths, without_line};
use crate::pure::rules::{Case, Finding};
use crate::store::git::diff;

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
    /// It is a case whose texts are in its events.
    Format1,
    /// It is an erasure.
    Erasure,
    /// A record that it, an erasure, names.
    Erases(Digest),
    /// Only here: it is an erasure that this ledger has carried out.
    Heeded,
    /// Only here: it came without some of its evidence.
    Partial,
    /// Only here: it names a blob that was erased.
    Erased,
    /// Only here: its diff of this tree, or from it, went to or came from this remote.
    Shared(&'a Oid, &'a str),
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
            Self::Format1 => "format 1".into(),
            Self::Erasure => "erasure".into(),
            Self::Erases(record) => format!("erases {}", record.short()),
            Self::Partial => "partial".into(),
            Self::Heeded => "heeded".into(),
            Self::Erased => "erased".into(),
            Self::Shared(tree, remote) => format!("shared {tree} {remote}"),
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

    /// The keys of all that a record is about, as far as `blobs`, which go with it, show.
    pub fn topic_keys(bodies: &[Body], blobs: &Blobs) -> BTreeSet<Oid> {
        let mut keys = BTreeSet::from([Topic::Indexed.key()]);
        for body in bodies {
            let patch = if let Body::Offered(offer) = body { blobs.0.get(&offer.diff) } else { None };
            keys.extend(topics(body, patch.map(Vec::as_slice)).iter().map(|topic| key_of(topic)));
        }
        keys
    }

    /// The [`diff::sum`] of what was offered.
    pub fn change_of(&self, offer: &Offer) -> Result<u64> {
        let from_the_diff = || Ok(diff::sum(&diff::parse(&self.text(offer.diff)?.unwrap_or_default())));
        offer.change.map_or_else(from_the_diff, Ok)
    }

    pub(super) fn list_under(&self, topic: Topic, id: Digest) -> Result<()> {
        let sql = "INSERT OR IGNORE INTO topics SELECT ?, opened FROM records WHERE id = ?";
        self.db.prepare_cached(sql)?.execute(params![topic.stored(), id.0])?;
        Ok(())
    }

    /// Whether a record's evidence can be absent for a good reason. If not, the ledger is damaged.
    pub(super) fn may_lack(&self, id: Digest, blob: Digest) -> Result<bool> {
        let sql = "SELECT 1 FROM topics JOIN records USING (opened) WHERE topic = ? AND id = ?
                   UNION ALL SELECT 1 FROM erased WHERE digest = ?";
        let is_listed =
            || self.db.prepare_cached(sql)?.exists(params![Topic::Partial.stored(), id.0, blob.0]);
        Ok(self.veil.borrow().contains(&blob) || (self.format > 1 && is_listed()?))
    }

    pub fn note_shared(&self, id: Digest, trees: &[Oid], remote: &str) -> Result<()> {
        trees.iter().try_for_each(|tree| self.list_under(Topic::Shared(tree, remote), id))
    }

    /// Whether a diff of `tree`, or from it, has gone to or come from `remote`; or any, where none is named.
    pub fn was_shared(&self, tree: &Oid, remote: Option<&str>) -> Result<bool> {
        let least = Topic::Shared(tree, remote.unwrap_or_default()).stored();
        let sql = "SELECT 1 FROM topics WHERE topic >= ?1 AND topic < ?1 || '~'";
        Ok(self.format > 1 && self.db.prepare_cached(sql)?.exists([least])?)
    }

    /// The cases of format 1 that are not known to have shared any diff.
    pub fn unshared_of_format_1(&self) -> Result<Vec<Digest>> {
        let sql = "SELECT id FROM topics JOIN records USING (opened) WHERE topic = ?
                   AND opened NOT IN (SELECT opened FROM topics WHERE topic > 'shared ' AND topic < 'shared!')";
        self.ids(sql, [Topic::Format1.stored()])
    }

    pub(super) fn list_topics(&self, opened: i64, body: &Body, blobs: &Blobs) -> Result<()> {
        let patch = match body {
            Body::Offered(offer) => {
                blobs.0.get(&offer.diff).cloned().or_else(|| self.shared_blob(offer.diff).ok()?)
            }
            _ => None,
        };
        for topic in topics(body, patch.as_deref()) {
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

/// `patch` is an offer's diff, where that is at hand.
fn topics(body: &Body, patch: Option<&[u8]>) -> BTreeSet<String> {
    let mut topics = BTreeSet::new();
    let workspace = if let Body::Answered(answered) = body { &answered.workspace } else { "" };
    let defects = body.claims().into_iter().filter(|claim| claim.is_defect());
    for Citation { path, .. } in defects.flat_map(|claim| &claim.evidence) {
        let paths = candidate_paths(without_line(path).map_or(path, |(path, _)| path), workspace);
        topics.extend(paths.iter().map(|path| Topic::File(path).stored()));
    }
    if let Body::Frozen(frozen) = body {
        topics.extend(frozen.branch.iter().map(|name| Topic::Branch(name).stored()));
        topics.extend((frozen.terms.rules == 1).then(|| Topic::Format1.stored()));
    } else if let Body::Approved(approval) = body {
        topics.insert(Topic::Approves(approval.case).stored());
    } else if let Body::Carried(carry) = body {
        topics.extend(carry.stack.iter().chain([&carry.from]).map(|&case| Topic::Carries(case).stored()));
    } else if let Body::Retired(_) = body {
        topics.insert(Topic::Retirement.stored());
    } else if let Body::Erased(erasure) = body {
        topics.insert(Topic::Erasure.stored());
        topics.extend(erasure.records.iter().map(|&record| Topic::Erases(record).stored()));
    } else if let Body::Offered(offer) = body {
        topics.extend(offer.branch.iter().map(|name| Topic::Branch(name).stored()));
        for inherited in &offer.heritage.findings {
            topics.insert(Topic::Heir(inherited.key).stored());
            topics.extend(inherited.places.iter().flatten().map(|place| Topic::File(&place.path).stored()));
        }
        topics.extend(offer.change.map(|sum| Topic::Change(sum).stored()));
        let Some(patch) = patch.map(String::from_utf8_lossy) else { return topics };
        let files = diff::parse(&patch);
        let marks = diff::marks(&files);
        topics.insert(Topic::Change(diff::sum(&files)).stored());
        topics.extend(files.chunks(1).take(1).map(|first| Topic::Change(diff::sum(first)).stored()));
        topics.extend(marks.into_iter().take(LINES_LISTED).map(|mark| Topic::Line(mark).stored()));
    }
    topics
}
