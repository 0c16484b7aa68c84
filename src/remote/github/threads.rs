//! What this token has posted on a pull request before. Each comment is known by a mark on its first line.

use serde_json::{Value, json};

use super::Api;
use crate::error::{Error, Result};
use crate::pure::events::{Digest, to_json};
use crate::show::view::Problem;
use crate::store::git::diff::dense;

pub const SUMMARY_MARK: &str = "<!-- tribunal summary -->";
const MAX_PAGES: usize = 100;
const OF_A_COMMENT: &str = "databaseId body viewerDidAuthor";

pub struct Summary {
    pub comment: u64,
    pub body: String,
}

pub struct Thread {
    pub id: String,
    pub is_resolved: bool,
    /// A later commit has changed its lines.
    pub is_outdated: bool,
    pub comment: u64,
    pub mark: Mark,
    /// Its second line, which is rewritten as the problem's state changes.
    pub status: String,
    /// All after that, which stays as it was first posted.
    pub rest: String,
}

#[derive(Clone, PartialEq)]
pub struct Mark {
    /// Of the finding's key.
    pub key: String,
    /// Of the lines that it cites, since a smaller point gets a new key in each case.
    pub lines: String,
    /// Tribunal has said that it no longer stands.
    pub is_settled: bool,
}

impl Mark {
    pub fn of(problem: &Problem) -> Self {
        let lines = problem.spot.as_ref().map(|spot| (&spot.path, dense(&spot.quote)));
        Self { key: problem.keys[0].short(), lines: Digest::of(to_json(&lines)).short(), is_settled: false }
    }

    fn read(line: &str) -> Option<Self> {
        let inside = line.trim_end().strip_prefix("<!-- tribunal finding ")?.strip_suffix(" -->")?;
        let [key, lines, state] = Vec::from_iter(inside.split(' '))[..] else { return None };
        Some(Self { key: key.into(), lines: lines.into(), is_settled: state == "settled" })
    }

    pub fn over(&self, status: &str, rest: &str) -> String {
        let state = if self.is_settled { "settled" } else { "standing" };
        format!("<!-- tribunal finding {} {} {state} -->\n{status}\n{rest}", self.key, self.lines)
    }
}

/// Its id and text. Anyone can write a mark, so only the token's own comments count.
fn own(comment: &Value) -> Option<(u64, &str)> {
    (comment["viewerDidAuthor"] == true)
        .then_some((comment["databaseId"].as_u64()?, comment["body"].as_str()?))
}

pub fn summary(api: &Api, number: u64) -> Result<Option<Summary>> {
    let comments = nodes(api, number, "comments", OF_A_COMMENT)?;
    let found = comments.iter().filter_map(own).find(|(_, body)| body.starts_with(SUMMARY_MARK));
    Ok(found.map(|(comment, body)| Summary { comment, body: body.into() }))
}

pub fn threads(api: &Api, number: u64) -> Result<Vec<Thread>> {
    let fields = format!("id isResolved isOutdated comments(first: 1) {{ nodes {{ {OF_A_COMMENT} }} }}");
    let read = |thread: &Value| {
        let (comment, body) = own(&thread["comments"]["nodes"][0])?;
        let mut lines = body.splitn(3, '\n');
        Some(Thread {
            id: thread["id"].as_str()?.into(),
            is_resolved: thread["isResolved"] == true,
            is_outdated: thread["isOutdated"] == true,
            comment,
            mark: Mark::read(lines.next()?)?,
            status: lines.next()?.into(),
            rest: lines.next()?.into(),
        })
    };
    Ok(nodes(api, number, "reviewThreads", &fields)?.iter().filter_map(read).collect())
}

fn nodes(api: &Api, number: u64, list: &str, fields: &str) -> Result<Vec<Value>> {
    let query = format!(
        "query($owner: String!, $name: String!, $number: Int!, $after: String) {{ \
         repository(owner: $owner, name: $name) {{ pullRequest(number: $number) {{ \
         {list}(first: 100, after: $after) {{ pageInfo {{ hasNextPage endCursor }} nodes {{ {fields} }} }} }} }} }}"
    );
    let ((owner, name), mut after, mut nodes) = (api.owner_and_name(), Value::Null, Vec::new());
    for _ in 0..MAX_PAGES {
        let data =
            api.graph(&query, json!({ "owner": owner, "name": name, "number": number, "after": after }))?;
        let page = &data["repository"]["pullRequest"][list];
        let listed = page["nodes"]
            .as_array()
            .ok_or_else(|| Error::failure(format!("GitHub did not list the {list}")))?;
        nodes.extend(listed.iter().cloned());
        if page["pageInfo"]["hasNextPage"] != true {
            return Ok(nodes);
        }
        after = page["pageInfo"]["endCursor"].clone();
    }
    Err(Error::failure(format!("GitHub has more than {MAX_PAGES} pages of {list}")))
}
