//! Bringing a pull request's summary and threads into line with a case. Doing it twice changes nothing.

use serde::Serialize;
use serde_json::{Value, json};

use super::anchors::{ChangedFile, anchor};
use super::threads::{self, Mark, SUMMARY_MARK, Thread};
use super::{Api, Pull};
use crate::error::Result;
use crate::pure::events::Oid;
use crate::pure::words::count;
use crate::show::export::{Exhibit, markdown};
use crate::show::view::{Kind, Problem};

/// GitHub states no limit, but a much larger review can time out.
const COMMENTS_A_REVIEW: usize = 30;

pub struct Posting<'a> {
    api: &'a Api<'a>,
    number: u64,
    pull: Pull,
}

#[derive(Default, Serialize)]
pub struct Posted {
    /// `new`, `updated` or `unchanged`.
    pub summary: &'static str,
    pub opened: usize,
    pub resolved: usize,
    pub reopened: usize,
}

impl<'a> Posting<'a> {
    pub fn open(api: &'a Api<'a>, number: u64) -> Result<Self> {
        Ok(Self { api, number, pull: api.one(&format!("pulls/{number}"))? })
    }

    pub fn head(&self) -> &Oid {
        &self.pull.head.sha
    }

    /// A verdict on another tree than the head's opens no thread, since its lines may be others there.
    pub fn post(&self, exhibit: &Exhibit, is_on_the_head: bool) -> Result<Posted> {
        let mut posted = Posted { summary: self.summarise(exhibit, is_on_the_head)?, ..Posted::default() };
        let threads = threads::threads(self.api, self.number)?;
        let problems = &exhibit.outcome.problems;
        let about = pair(&threads, problems);
        for (thread, problem) in threads.iter().zip(&about) {
            self.update(thread, problem.map(|index| &problems[index]), exhibit, &mut posted)?;
        }
        let unposted =
            problems.iter().enumerate().filter(|(index, one)| stands(one) && !about.contains(&Some(*index)));
        let unposted: Vec<&Problem> = unposted.map(|(_, problem)| problem).collect();
        if is_on_the_head && !unposted.is_empty() {
            posted.opened = self.open_threads(&unposted, exhibit)?;
        }
        Ok(posted)
    }

    fn summarise(&self, exhibit: &Exhibit, is_on_the_head: bool) -> Result<&'static str> {
        let web_url = self.pull.html_url.rsplit_once("/pull/").map(|(repository, _)| repository);
        let mut body = format!("{SUMMARY_MARK}\n");
        if !is_on_the_head {
            body += &format!(
                "> This verdict is on other files than those of commit {}.\n\n",
                self.head().short()
            );
        }
        body += markdown::of_case(exhibit, web_url, is_on_the_head.then(|| self.head())).trim_end();
        match threads::summary(self.api, self.number)? {
            Some(summary) if summary.body == body => Ok("unchanged"),
            Some(summary) => {
                self.api.edit(&format!("issues/comments/{}", summary.comment), &json!({ "body": body }))?;
                Ok("updated")
            }
            None => {
                self.api.create(&format!("issues/{}/comments", self.number), &json!({ "body": body }))?;
                Ok("new")
            }
        }
    }

    fn update(
        &self,
        thread: &Thread,
        problem: Option<&Problem>,
        exhibit: &Exhibit,
        posted: &mut Posted,
    ) -> Result<()> {
        let (is_settled, status) = match problem {
            Some(problem) if problem.kind != Kind::Past => (!stands(problem), status(problem, exhibit)),
            _ if thread.is_outdated => (true, "**Not raised again** since these lines changed.".into()),
            _ => return Ok(()),
        };
        // A person who resolves or reopens a thread has the last word, until its problem's state changes.
        if is_settled != thread.mark.is_settled && is_settled != thread.is_resolved {
            let verb = if is_settled { "resolve" } else { "unresolve" };
            let mutation = format!(
                "mutation($id: ID!) {{ {verb}ReviewThread(input: {{ threadId: $id }}) {{ thread {{ id }} }} }}"
            );
            match self.api.graph(&mutation, json!({ "id": thread.id })) {
                Ok(_) if is_settled => posted.resolved += 1,
                Ok(_) => posted.reopened += 1,
                Err(error) => {
                    self.api.tell(format!("Cannot {verb} a thread, which takes `contents: write`. {error}"))
                }
            }
        }
        if is_settled != thread.mark.is_settled || status != thread.status {
            let body = Mark { is_settled, ..thread.mark.clone() }.over(&status, &thread.rest);
            self.api.edit(&format!("pulls/comments/{}", thread.comment), &json!({ "body": body }))?;
        }
        Ok(())
    }

    /// A problem whose lines are outside the pull request's diff stays in the summary alone.
    fn open_threads(&self, problems: &[&Problem], exhibit: &Exhibit) -> Result<usize> {
        let files: Vec<ChangedFile> = self.api.all(&format!("pulls/{}/files", self.number))?;
        let mut comments: Vec<Value> = Vec::new();
        for problem in problems {
            let Some(mut anchor) = problem.spot.as_ref().and_then(|spot| anchor(&files, spot)) else {
                continue;
            };
            let told = format!("\n{}", markdown::on_its_line(problem, anchor.is_exact));
            anchor.fields["body"] = Mark::of(problem).over(&status(problem, exhibit), &told).into();
            comments.push(anchor.fields);
        }
        for review in comments.chunks(COMMENTS_A_REVIEW) {
            let body =
                format!("Tribunal has {} on commit {}.", count(review.len(), "comment"), self.head().short());
            let review =
                json!({ "commit_id": self.head(), "event": "COMMENT", "body": body, "comments": review });
            self.api.create(&format!("pulls/{}/reviews", self.number), &review)?;
        }
        Ok(comments.len())
    }
}

fn stands(problem: &Problem) -> bool {
    problem.kind <= Kind::Question || (problem.kind == Kind::Caveat && !problem.accepted)
}

fn status(problem: &Problem, exhibit: &Exhibit) -> String {
    let (case, id) = (exhibit.case.id.short(), problem.id);
    let state = match problem.kind {
        Kind::Caveat if problem.accepted => "Accepted as it is",
        Kind::Caveat => "Smaller point",
        Kind::Note => "Note",
        kind => kind.heading(None),
    };
    let way_out = if problem.kind <= Kind::Question {
        format!(" · to dismiss it: `/tribunal dismiss {case}/{id} WHY`")
    } else {
        String::new()
    };
    format!("**{state}** · {id} of case `{case}`{way_out}")
}

/// For each thread, the place of its problem: by the finding's key, and failing that by the lines.
fn pair(threads: &[Thread], problems: &[Problem]) -> Vec<Option<usize>> {
    let by_key = |thread: &Thread| {
        problems.iter().position(|one| one.keys.iter().any(|key| key.short() == thread.mark.key))
    };
    let mut about: Vec<Option<usize>> = threads.iter().map(by_key).collect();
    for (index, problem) in problems.iter().enumerate().filter(|(_, one)| stands(one) && !one.is_defect()) {
        let lines = Mark::of(problem).lines;
        let is_free = |place: usize| about[place].is_none_or(|other| problems[other].kind == Kind::Past);
        let alike = (0..threads.len()).find(|&place| is_free(place) && threads[place].mark.lines == lines);
        if let Some(place) = alike.filter(|_| !about.contains(&Some(index))) {
            about[place] = Some(index);
        }
    }
    about
}
