//! GitHub's REST API on loopback, as its documentation has it: short pages with `Link` headers, and rate limits.

use std::collections::BTreeMap;
use std::io::{BufRead, BufReader, Write};
use std::net::TcpListener;
use std::sync::{Arc, Mutex};

use serde_json::{Value, json};

pub const TOKEN: &str = "token-for-the-mock";
const PAGE: usize = 2;

#[derive(Default)]
struct State {
    /// By path from the repository.
    resources: BTreeMap<String, Value>,
    /// The status and headers of the next answers.
    refusals: Vec<(u16, String)>,
    requests: usize,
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
                let lines = BufReader::new(&stream).lines().map_while(Result::ok);
                let head: Vec<String> = lines.take_while(|line| !line.is_empty()).collect();
                let (status, headers, body) = state.lock().unwrap().answer(&url, &head);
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
            "number": number, "state": "open", "title": format!("Change {number}"), "user": by, "assignees": [],
            "head": { "ref": "topic", "sha": head, "repo": { "full_name": "team/calc" } },
            "base": { "ref": branch, "sha": base },
        });
        self.edit(&format!("pulls/{number}"), |old| *old = pull);
        self.edit(&format!("pulls/{number}/commits"), |old| {
            *old = json!([{ "author": by, "parents": [{}] }])
        });
        self.edit(&format!("pulls/{number}/reviews"), |_| {});
        self.edit(&format!("issues/{number}/comments"), |_| {});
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
    fn answer(&mut self, url: &str, head: &[String]) -> (u16, String, Value) {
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
