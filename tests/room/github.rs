//! GitHub's API on loopback, as its documentation has it: short pages, rate limits, and reviews that are refused whole
//! for one line outside the diff.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Read, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub const TOKEN: &str = "token-for-the-mock";
const PAGE: usize = 2;
const MOST_COMMENTS_A_REVIEW: usize = 50;

#[derive(Default)]
struct State {
    /// By path from the repository.
    resources: BTreeMap<String, Value>,
    /// The status and headers of the next answers.
    refusals: Vec<(u16, String)>,
    requests: usize,
    /// How many requests changed something.
    writes: usize,
    /// The next review is stored, and then answered with an error.
    times_out: bool,
    may_not_resolve: bool,
}

pub struct GitHub {
    pub url: String,
    state: Arc<Mutex<State>>,
}

pub fn user(id: u64, login: &str) -> Value {
    let is_a_bot = login.ends_with("[bot]") || login == "Copilot";
    json!({ "id": id, "login": login, "type": if is_a_bot { "Bot" } else { "User" } })
}

/// GitHub's times are whole seconds, so this waits for the next one to begin.
fn moment() -> String {
    let millis = chrono::Utc::now().timestamp_subsec_millis();
    std::thread::sleep(std::time::Duration::from_millis(1001u32.saturating_sub(millis).into()));
    chrono::Utc::now().format("%FT%TZ").to_string()
}

impl GitHub {
    pub fn start() -> Self {
        let listener = TcpListener::bind("127.0.0.1:0").unwrap();
        let github =
            Self { url: format!("http://{}", listener.local_addr().unwrap()), state: Arc::default() };
        let (url, state) = (github.url.clone(), github.state.clone());
        std::thread::spawn(move || {
            for mut stream in listener.incoming().flatten() {
                let mut reader = BufReader::new(&stream);
                let lines = reader.by_ref().lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let length = head
                    .iter()
                    .find_map(|line| line.to_lowercase().strip_prefix("content-length: ")?.parse().ok());
                let sent = serde_json::from_reader(reader.take(length.unwrap_or(0))).unwrap_or_default();
                let (status, headers, body) = state.lock().unwrap().answer(&url, &head, &sent);
                let body = body.to_string();
                let length = body.len();
                let _ = write!(
                    stream,
                    "HTTP/1.1 {status} X\r\n{headers}connection: close\r\ncontent-length: {length}\r\n\r\n{body}"
                );
            }
        });
        github
    }

    pub fn edit(&self, path: &str, change: impl FnOnce(&mut Value)) {
        change(self.state.lock().unwrap().resources.entry(path.into()).or_insert(json!([])));
    }

    pub fn get(&self, path: &str) -> Value {
        self.state.lock().unwrap().resources[path].clone()
    }

    /// Opens a pull request, or moves its head.
    pub fn propose(&self, number: u32, by: &Value, head: &str, (branch, base): (&str, &str)) {
        let pull = json!({
            "html_url": format!("https://forge.example/team/calc/pull/{number}"),
            "number": number, "state": "open", "title": format!("Change {number}"), "user": by, "assignees": [],
            "head": { "ref": "topic", "sha": head, "repo": { "full_name": "team/calc" } },
            "base": { "ref": branch, "sha": base },
        });
        self.edit(&format!("pulls/{number}"), |old| *old = pull);
        self.edit(&format!("pulls/{number}/commits"), |old| {
            *old = json!([{ "author": by, "parents": [{}] }])
        });
        for list in ["reviews", "files", "threads"] {
            self.edit(&format!("pulls/{number}/{list}"), |_| {});
        }
        self.edit(&format!("issues/{number}/comments"), |_| {});
    }

    /// Makes the pull request's files those of `diff`, which git made with renames, and outdates threads on lines that went.
    pub fn show_diff(&self, number: u32, diff: &str) {
        let mut files = Vec::new();
        for part in format!("\n{diff}").split("\ndiff --git ").skip(1) {
            let named = |lead: &str| part.lines().find_map(|line| line.strip_prefix(lead));
            let name = part.lines().next().unwrap().rsplit_once(" b/").unwrap().1;
            let mut file = json!({ "filename": name, "previous_filename": named("rename from ") });
            if let Some(start) = part.find("\n@@ ") {
                file["patch"] = part[start + 1..].into();
            }
            files.push(file);
        }
        self.edit(&format!("pulls/{number}/files"), |old| *old = files.into());
        self.edit(&format!("pulls/{number}/threads"), |threads| {
            for thread in threads.as_array_mut().unwrap() {
                thread["isOutdated"] = (!diff.contains(thread["text"].as_str().unwrap())).into();
            }
        });
    }

    /// The first comment of each thread, with its place and the thread's state.
    pub fn threads(&self, number: u32) -> Vec<Value> {
        self.get(&format!("pulls/{number}/threads")).as_array().unwrap().clone()
    }

    /// The text of each comment that the token has made on the pull request as a whole.
    pub fn summaries(&self, number: u32) -> Vec<String> {
        let comments = self.get(&format!("issues/{number}/comments"));
        let own = comments.as_array().unwrap().iter().filter(|comment| comment["viewerDidAuthor"] == true);
        own.map(|comment| comment["body"].as_str().unwrap().into()).collect()
    }

    pub fn writes(&self) -> usize {
        self.state.lock().unwrap().writes
    }

    pub fn time_out_after_the_next_review(&self) {
        self.state.lock().unwrap().times_out = true;
    }

    /// As for a token without `contents: write`.
    pub fn forbid_resolving(&self) {
        self.state.lock().unwrap().may_not_resolve = true;
    }

    fn add(&self, path: &str, mut item: Value) {
        self.edit(path, |list| {
            let list = list.as_array_mut().unwrap();
            item["html_url"] = format!("https://forge.example/{path}#{}", list.len()).into();
            list.push(item);
        });
    }

    /// `state` is APPROVED, CHANGES_REQUESTED or COMMENTED.
    pub fn review(&self, number: u32, by: &Value, state: &str) {
        let commit = self.get(&format!("pulls/{number}"))["head"]["sha"].clone();
        let review =
            json!({ "user": by, "state": state, "body": "", "commit_id": commit, "submitted_at": moment() });
        self.add(&format!("pulls/{number}/reviews"), review);
    }

    pub fn comment(&self, number: u32, by: &Value, body: &str) {
        let now = moment();
        let comment = json!({ "user": by, "body": body, "created_at": now, "updated_at": now, "performed_via_github_app": null });
        self.add(&format!("issues/{number}/comments"), comment);
    }

    pub fn refuse_next(&self, status: u16, headers: &str) {
        self.state.lock().unwrap().refusals.insert(0, (status, headers.into()));
    }

    pub fn requests(&self) -> usize {
        self.state.lock().unwrap().requests
    }
}

impl State {
    fn answer(&mut self, url: &str, head: &[String], sent: &Value) -> (u16, String, Value) {
        self.requests += 1;
        let has = |header: &str| head.iter().any(|line| line.to_lowercase().starts_with(header));
        if !has(&format!("authorization: bearer {TOKEN}")) || !has("user-agent:") {
            return (401, String::new(), json!({ "message": "Bad credentials" }));
        } else if let Some((status, headers)) = self.refusals.pop() {
            return (status, headers, json!({ "message": "API rate limit exceeded" }));
        }
        let target = head[0].split(' ').nth(1).unwrap();
        let (path, query) = target.split_once('?').unwrap_or((target, ""));
        // Its links name a repository by number.
        let path = path.trim_start_matches("/repos/team/calc/").trim_start_matches("/repositories/1/");
        if !head[0].starts_with("GET ") {
            let (status, body) =
                if path == "/graphql" { (200, self.graph(sent)) } else { self.write(path, sent) };
            return (status, String::new(), body);
        }
        let Some(found) = self.resources.get(path) else {
            return (404, String::new(), json!({ "message": "Not Found" }));
        };
        let Some(list) = found.as_array() else { return (200, String::new(), found.clone()) };
        let page: usize =
            query.split('&').find_map(|pair| pair.strip_prefix("page=")?.parse().ok()).unwrap_or(1);
        let link =
            |page, rel| format!("<{url}/repositories/1/{path}?per_page=100&page={page}>; rel=\"{rel}\"");
        let mut links = vec![link(1, "first")];
        if page * PAGE < list.len() {
            links.push(link(page + 1, "next"));
        }
        (
            200,
            format!("link: {}\r\n", links.join(", ")),
            list.iter().skip((page - 1) * PAGE).take(PAGE).cloned().collect(),
        )
    }
}

/// The text of a line of the diff, and which hunk has it.
fn line_in(files: &Value, comment: &Value, number: &Value) -> Option<(usize, String)> {
    let file = files.as_array()?.iter().find(|file| file["filename"] == comment["path"])?;
    let (field, other_side) = if comment["side"] == "LEFT" { (1, '+') } else { (2, '-') };
    let (mut hunk, mut next) = (0, 0);
    for line in file["patch"].as_str()?.lines().filter(|line| !line.starts_with([other_side, '\\'])) {
        if line.starts_with("@@ ") {
            (hunk, next) =
                (hunk + 1, line.split(' ').nth(field)?[1..].split(',').next()?.parse::<u64>().ok()?);
        } else if *number == next {
            return Some((hunk, line[1..].into()));
        } else {
            next += 1;
        }
    }
    None
}

impl State {
    fn list(&mut self, path: &str) -> &mut Vec<Value> {
        self.resources.get_mut(path).unwrap().as_array_mut().unwrap()
    }

    fn with(&mut self, key: &str, value: &Value) -> &mut Value {
        let mut items = self.resources.values_mut().filter_map(Value::as_array_mut).flatten();
        items.find(|item| item[key] == *value).unwrap()
    }

    fn write(&mut self, path: &str, sent: &Value) -> (u16, Value) {
        let refused = |why: &str| (422, json!({ "message": why }));
        if sent["body"].as_str().is_none_or(|body| body.is_empty() || body.chars().count() > 65_536) {
            return refused("Body is missing or too long");
        }
        self.writes += 1;
        let (id, now) = (1000 * self.writes, chrono::Utc::now().format("%FT%TZ").to_string());
        let bot = user(41898282, "github-actions[bot]");
        match Vec::from_iter(path.split('/'))[..] {
            [_, "comments", id] => self.with("databaseId", &json!(id.parse::<u64>().unwrap()))["body"] = sent["body"].clone(),
            ["issues", _, "comments"] => self.list(path).push(json!({
                "databaseId": id, "viewerDidAuthor": true, "body": sent["body"], "user": bot, "created_at": now,
                "updated_at": now, "html_url": format!("https://forge.example/{path}#{id}"), "performed_via_github_app": {},
            })),
            ["pulls", number, "reviews"] => {
                let (files, mut threads) = (&self.resources[&format!("pulls/{number}/files")], Vec::new());
                for (id, comment) in (id..).zip(sent["comments"].as_array().unwrap()) {
                    let first = line_in(files, comment, comment.get("start_line").unwrap_or(&comment["line"]));
                    let Some((_, (_, text))) = first.zip(line_in(files, comment, &comment["line"])).filter(|(a, b)| a.0 == b.0) else {
                        return refused("Line could not be resolved");
                    };
                    let state = json!({
                        "id": format!("T{id}"), "databaseId": id, "viewerDidAuthor": true, "isResolved": false, "isOutdated": false, "text": text,
                    });
                    threads.push(comment.as_object().unwrap().clone().into_iter().chain(state.as_object().unwrap().clone()).collect());
                }
                if threads.len() > MOST_COMMENTS_A_REVIEW || sent["event"] != "COMMENT" {
                    return refused("Unprocessable Entity");
                }
                self.list(&format!("pulls/{number}/threads")).extend(threads);
                self.list(path).push(json!({
                    "user": bot, "state": "COMMENTED", "body": sent["body"], "commit_id": sent["commit_id"], "submitted_at": now,
                    "html_url": format!("https://forge.example/{path}#{id}"),
                }));
                if std::mem::take(&mut self.times_out) {
                    return (502, json!({ "message": "Server Error" }));
                }
            }
            _ => return (404, json!({ "message": "Not Found" })),
        }
        (200, json!({}))
    }

    fn graph(&mut self, sent: &Value) -> Value {
        let (query, given) = (sent["query"].as_str().unwrap(), &sent["variables"]);
        if query.starts_with("mutation") {
            if self.may_not_resolve {
                return json!({ "data": null, "errors": [{ "type": "FORBIDDEN", "message": "Resource not accessible by integration" }] });
            }
            self.writes += 1;
            self.with("id", &given["id"])["isResolved"] = (!query.contains("unresolveReviewThread")).into();
            return json!({ "data": {} });
        }
        let (number, start) =
            (&given["number"], given["after"].as_str().map_or(0, |cursor| cursor.parse().unwrap()));
        let (list, path) = match query.contains("reviewThreads(") {
            true => ("reviewThreads", format!("pulls/{number}/threads")),
            false => ("comments", format!("issues/{number}/comments")),
        };
        let all = self.list(&path);
        let mut nodes: Vec<Value> = all.iter().skip(start).take(PAGE).cloned().collect();
        for node in &mut nodes {
            node["comments"] = json!({ "nodes": [node] });
        }
        let page =
            json!({ "hasNextPage": start + PAGE < all.len(), "endCursor": (start + PAGE).to_string() });
        json!({ "data": { "repository": { "pullRequest": { list: { "pageInfo": page, "nodes": nodes } } } } })
    }
}
