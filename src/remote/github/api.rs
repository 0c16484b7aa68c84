//! GitHub's API: one request at a time, by its own links, within its rate limits.

use std::time::Duration;

use chrono::Utc;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use ureq::config::RedirectAuthHeaders;
use ureq::http::{HeaderMap, Method, Request};
use ureq::tls::{RootCerts, TlsConfig};

use crate::error::{Context, Error, Result};

const MAX_TRIES: u32 = 5;
const MAX_WAIT: Duration = Duration::from_secs(600);
const MAX_PAGES: usize = 100;
const MAX_PAGE_BYTES: u64 = 64 << 20;

pub struct Api<'a> {
    client: ureq::Agent,
    root: String,
    repository: String,
    token: String,
    tell: &'a dyn Fn(String),
}

impl<'a> Api<'a> {
    /// `root` is the API's address, and `repository` is `OWNER/NAME`.
    pub fn new(root: &str, repository: &str, token: String, tell: &'a dyn Fn(String)) -> Self {
        let config = ureq::Agent::config_builder()
            .tls_config(TlsConfig::builder().root_certs(RootCerts::PlatformVerifier).build())
            .http_status_as_error(false)
            .redirect_auth_headers(RedirectAuthHeaders::SameHost)
            .timeout_global(Some(Duration::from_secs(60)));
        let root = format!("{}/", root.trim_end_matches('/'));
        Self { client: config.build().new_agent(), root, repository: repository.into(), token, tell }
    }

    /// `path` starts from the repository.
    pub fn one<T: DeserializeOwned>(&self, path: &str) -> Result<T> {
        Ok(self.send(Method::GET, &self.address(path), None, true)?.0)
    }

    pub fn all<T: DeserializeOwned>(&self, path: &str) -> Result<Vec<T>> {
        let (mut url, mut items) = (self.address(path) + "?per_page=100", Vec::new());
        for _ in 0..MAX_PAGES {
            let (page, headers): (Vec<T>, _) = self.send(Method::GET, &url, None, true)?;
            items.extend(page);
            let mut links = header(&headers, "link").unwrap_or_default().split(',');
            let Some(next) = links.find(|link| link.contains("rel=\"next\"")) else { return Ok(items) };
            url = next.trim().trim_start_matches('<').split('>').next().unwrap_or_default().into();
            if !url.starts_with(&self.root) {
                return Err(Error::failure(
                    "GitHub's next page is on another host, which is not sent the token",
                ));
            }
        }
        Err(Error::failure(format!("GitHub has more than {MAX_PAGES} pages of {path}")))
    }

    /// Never tried again after a server's error, which it may have outlived.
    pub fn create(&self, path: &str, body: &Value) -> Result<()> {
        self.send::<Value>(Method::POST, &self.address(path), Some(body), false).map(drop)
    }

    pub fn edit(&self, path: &str, body: &Value) -> Result<()> {
        self.send::<Value>(Method::PATCH, &self.address(path), Some(body), true).map(drop)
    }

    /// The `data` of a GraphQL request that may be repeated.
    pub fn graph(&self, query: &str, variables: Value) -> Result<Value> {
        // An enterprise server has it at `/api/graphql`, beside `/api/v3`.
        let url = format!("{}graphql", self.root.strip_suffix("v3/").unwrap_or(&self.root));
        let body = json!({ "query": query, "variables": variables });
        let (mut answer, _): (Value, _) = self.send(Method::POST, &url, Some(&body), true)?;
        match answer["errors"][0]["message"].as_str() {
            Some(why) => Err(Error::failure(format!("GitHub answered: {why}"))),
            None => Ok(answer["data"].take()),
        }
    }

    pub fn owner_and_name(&self) -> (&str, &str) {
        self.repository.split_once('/').unwrap_or_default()
    }

    pub fn tell(&self, line: String) {
        (self.tell)(line);
    }

    fn address(&self, path: &str) -> String {
        format!("{}repos/{}/{path}", self.root, self.repository)
    }

    fn send<T: DeserializeOwned>(
        &self,
        method: Method,
        url: &str,
        body: Option<&Value>,
        may_repeat: bool,
    ) -> Result<(T, HeaderMap)> {
        let mut tries = 0;
        loop {
            tries += 1;
            let request = Request::builder()
                .method(&method)
                .uri(url)
                .header("Accept", "application/vnd.github+json")
                .header("X-GitHub-Api-Version", "2022-11-28")
                .header("User-Agent", "tribunal")
                .header("Authorization", format!("Bearer {}", self.token));
            let response = match body {
                Some(body) => self.client.run(
                    request
                        .header("Content-Type", "application/json")
                        .body(body.to_string())
                        .or_input(url)?,
                ),
                None => self.client.run(request.body(()).or_input(url)?),
            };
            let (head, mut body) = response.or_fail(format_args!("cannot reach {url}"))?.into_parts();
            let body = body.with_config().limit(MAX_PAGE_BYTES).read_to_string().or_fail(url)?;
            if head.status.is_success() {
                return Ok((
                    serde_json::from_str(&body).or_fail(format_args!("GitHub's answer from {url}"))?,
                    head.headers,
                ));
            }
            let status = head.status.as_u16();
            let Some(wait) = wait(status, &head.headers, &body, tries)
                .filter(|wait| tries < MAX_TRIES && *wait <= MAX_WAIT && (may_repeat || status < 500))
            else {
                let said = serde_json::from_str::<serde_json::Value>(&body).unwrap_or_default();
                let error = Error::failure(format!(
                    "GitHub answered {status} for {url}: {}",
                    said["message"].as_str().unwrap_or("")
                ));
                return Err(error.hint(
                    "the token needs `pull-requests: write`, or `read` to witness; a rate limit passes",
                ));
            };
            (self.tell)(format!("GitHub answered {status}; trying again in {} s", wait.as_secs()));
            std::thread::sleep(wait);
        }
    }
}

fn header<'a>(headers: &'a HeaderMap, name: &str) -> Option<&'a str> {
    headers.get(name)?.to_str().ok()
}

/// How long to wait before another try, if one may help.
fn wait(status: u16, headers: &HeaderMap, body: &str, tries: u32) -> Option<Duration> {
    let number = |name| header(headers, name)?.parse::<u64>().ok();
    let seconds = match status {
        500.. => 1 << (tries - 1),
        403 | 429 if headers.contains_key("retry-after") => number("retry-after")?,
        403 | 429 if number("x-ratelimit-remaining") == Some(0) => {
            number("x-ratelimit-reset")?.saturating_sub(Utc::now().timestamp().unsigned_abs()) + 1
        }
        403 | 429 if body.contains("secondary rate limit") => 60 << (tries - 1),
        _ => return None,
    };
    Some(Duration::from_secs(seconds))
}
