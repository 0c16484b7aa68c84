//! A GitHub pull request: what people have said on it, and the verdict that is posted to it.

mod anchors;
mod api;
mod command;
mod posting;
mod threads;
pub mod witness;

use std::collections::BTreeSet;

use chrono::{DateTime, Utc};
use serde::Deserialize;

pub use api::Api;
pub use posting::Posting;

use crate::error::Result;
use crate::pure::events::{Oid, acts_unasked};

#[derive(Debug, Clone, Deserialize)]
struct User {
    id: u64,
    login: String,
    #[serde(rename = "type")]
    kind: String,
}

impl User {
    fn is_a_person(&self) -> bool {
        self.kind == "User"
    }
}

#[derive(Debug, Deserialize)]
struct Pull {
    state: String,
    #[serde(default)]
    html_url: String,
    user: Option<User>,
    #[serde(default)]
    assignees: Vec<User>,
    head: Tip,
    base: Tip,
}

#[derive(Debug, Deserialize)]
struct Tip {
    #[serde(rename = "ref")]
    branch: String,
    sha: Oid,
}

#[derive(Debug, Deserialize)]
struct PullCommit {
    /// Null where git's address belongs to no user.
    author: Option<serde_json::Value>,
    parents: Vec<serde::de::IgnoredAny>,
}

#[derive(Debug, Deserialize)]
struct Review {
    user: Option<User>,
    state: String,
    body: Option<String>,
    html_url: String,
    /// Null where the commit is gone.
    commit_id: Option<Oid>,
    /// Absent while it is pending.
    submitted_at: Option<DateTime<Utc>>,
}

#[derive(Debug, Deserialize)]
struct Comment {
    user: Option<User>,
    body: Option<String>,
    html_url: String,
    created_at: DateTime<Utc>,
    updated_at: DateTime<Utc>,
    performed_via_github_app: Option<serde::de::IgnoredAny>,
}

impl Pull {
    /// The users who opened it, wrote its commits or asked a bot for it. Empty where a bot's requester is unknown.
    fn authors(&self, api: &Api, number: u64) -> Result<Vec<u64>> {
        let Some(opener) = &self.user else { return Ok(Vec::new()) };
        let mut authors = BTreeSet::from([opener.id]);
        if !opener.is_a_person() && !acts_unasked(&opener.login) {
            // A coding agent assigns its pull request to whoever asked for it.
            authors.extend(self.assignees.iter().filter(|user| user.is_a_person()).map(|user| user.id));
            if authors.len() == 1 {
                return Ok(Vec::new());
            }
        }
        for commit in api.all::<PullCommit>(&format!("pulls/{number}/commits"))? {
            authors.extend(
                commit.author.filter(|_| commit.parents.len() < 2).and_then(|author| author["id"].as_u64()),
            );
        }
        Ok(Vec::from_iter(authors))
    }
}
