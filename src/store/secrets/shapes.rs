//! Secrets that are known by their shape: Gitleaks' rules, and passwords in addresses and headers.
//!
//! A rule's pattern is compiled only once a line has one of its keywords.

use std::sync::{LazyLock, OnceLock};

use aho_corasick::AhoCorasick;
use regex::bytes::{Regex, RegexBuilder};
use serde::Deserialize;

use super::{MIN_SECRET_BYTES, is_a_word};

const GITLEAKS: &str = include_str!("../../../rubrics/gitleaks/gitleaks.toml");
const OUR_RULES: &str = r#"
[[rules]]
id = "password"
keywords = ["://"]
regex = '://[^/:@\s]*:([^/@\s$%{}<>*\[\]"]+(?:%[0-9A-F]{2}[^/@\s]*)?)@'

[[rules]]
id = "authorization"
keywords = ["authorization"]
entropy = 3.0
regex = '(?i)authorization\W{1,8}(?:bearer|basic|token) +([\w.~+/-]*[0-9][\w.~+/-]{6,}=*)'
"#;
/// These match by what stands around a value, so they also match test data.
const GUESSES: [&str; 4] = ["generic-api-key", "password", "authorization", "jwt"];

static RULES: LazyLock<Rules> = LazyLock::new(Rules::read);
static URL_PASSWORD: LazyLock<regex::Regex> =
    LazyLock::new(|| regex::Regex::new(r"://[^/:@ ]*:([^/@ ]+)@").expect("a fixed pattern"));

pub(super) struct Found {
    pub rule: &'static str,
    pub value: String,
}

impl Found {
    pub fn is_a_guess(&self) -> bool {
        GUESSES.contains(&self.rule)
    }
}

#[derive(Deserialize)]
struct RuleFile {
    #[serde(default)]
    allowlist: Allowlist,
    rules: Vec<Rule>,
}

#[derive(Deserialize)]
#[serde(rename_all = "camelCase")]
struct Rule {
    id: String,
    regex: Option<Pattern>,
    path: Option<String>,
    secret_group: Option<usize>,
    #[serde(default)]
    entropy: f64,
    #[serde(default)]
    keywords: Vec<String>,
    #[serde(default)]
    allowlists: Vec<Allowlist>,
}

#[derive(Default, Deserialize)]
#[serde(default, rename_all = "camelCase")]
struct Allowlist {
    condition: String,
    regex_target: String,
    regexes: Vec<Pattern>,
    stopwords: Vec<String>,
}

#[derive(Deserialize)]
#[serde(transparent)]
struct Pattern {
    source: String,
    #[serde(skip)]
    compiled: OnceLock<Option<Regex>>,
}

struct Rules {
    rules: Vec<Rule>,
    stopwords: Vec<String>,
    keywords: AhoCorasick,
    /// The rule of each keyword.
    owners: Vec<usize>,
}

impl Pattern {
    /// The patterns are written for Go, whose classes are ASCII. An exception that only Go can read excepts nothing.
    fn get(&self) -> Option<&Regex> {
        self.compiled.get_or_init(|| RegexBuilder::new(&self.source).unicode(false).build().ok()).as_ref()
    }
}

impl Rules {
    fn read() -> Self {
        let read = |text| toml::from_str::<RuleFile>(text).expect("a rule file that the tests read");
        let RuleFile { allowlist, mut rules } = read(GITLEAKS);
        rules.extend(read(OUR_RULES).rules);
        // Output has no path, and private keys are masked line by line.
        rules.retain(|rule| rule.path.is_none() && rule.id != "private-key");
        rules.sort_by_key(|rule| GUESSES.contains(&rule.id.as_str()));
        let (mut keywords, mut owners) = (Vec::new(), Vec::new());
        for (index, rule) in rules.iter().enumerate() {
            keywords.extend(&rule.keywords);
            owners.resize(keywords.len(), index);
        }
        let keywords =
            AhoCorasick::builder().ascii_case_insensitive(true).build(keywords).expect("a few short words");
        Self { rules, stopwords: allowlist.stopwords, keywords, owners }
    }
}

impl Rule {
    fn find_in(&'static self, line: &[u8], found: &mut Vec<Found>) {
        let Some(regex) = self.regex.as_ref().and_then(Pattern::get).filter(|regex| regex.is_match(line))
        else {
            return;
        };
        for groups in regex.captures_iter(line) {
            let first_filled = || groups.iter().skip(1).flatten().find(|group| !group.is_empty());
            let secret = self.secret_group.map_or_else(first_filled, |number| groups.get(number));
            let Ok(value) = str::from_utf8(secret.map_or(&groups[0], |secret| secret.as_bytes())) else {
                continue;
            };
            if value.len() >= MIN_SECRET_BYTES
                && !is_a_word(value)
                && entropy(value) > self.entropy
                && !has_any(value, &RULES.stopwords)
                && !self.allowlists.iter().any(|list| list.allows(value, &groups[0], line))
            {
                found.push(Found { rule: &self.id, value: value.into() });
            }
        }
    }
}

impl Allowlist {
    fn allows(&self, value: &str, whole: &[u8], line: &[u8]) -> bool {
        let target = match self.regex_target.as_str() {
            "match" => whole,
            "line" => line,
            _ => value.as_bytes(),
        };
        let matches = |pattern: &Pattern| pattern.get().is_some_and(|regex| regex.is_match(target));
        // A list with AND also asks for a path.
        self.condition != "AND" && (has_any(value, &self.stopwords) || self.regexes.iter().any(matches))
    }
}

fn has_any(value: &str, words: &[String]) -> bool {
    let value = value.to_ascii_lowercase();
    words.iter().any(|word| value.contains(word))
}

/// Shannon's, in bits a byte.
fn entropy(value: &str) -> f64 {
    let mut bytes = value.as_bytes().to_vec();
    bytes.sort_unstable();
    let shares = bytes.chunk_by(u8::eq).map(|same| same.len() as f64 / bytes.len() as f64);
    shares.map(|share| -share * share.log2()).sum()
}

/// Each secret that lies within one line of `text`.
pub(super) fn find(text: &[u8]) -> Vec<Found> {
    let (mut found, mut due) = (Vec::new(), Vec::new());
    for line in text.split(|&byte| byte == b'\n').filter(|line| has_a_long_word(line)) {
        due.extend(RULES.keywords.find_overlapping_iter(line).map(|keyword| RULES.owners[keyword.pattern()]));
        due.sort_unstable();
        due.dedup();
        for rule in due.drain(..) {
            RULES.rules[rule].find_in(line, &mut found);
        }
    }
    found
}

/// Spares most lines the search, and most commands the reading of the rules.
fn has_a_long_word(line: &[u8]) -> bool {
    line.split(u8::is_ascii_whitespace).any(|word| word.len() >= 10)
}

pub(super) fn url_password(value: &str) -> Option<&str> {
    Some(URL_PASSWORD.captures(Some(value).filter(|value| value.contains('@'))?)?.get(1)?.as_str())
}

/// `address` without any password, fit to be shown or sent.
pub fn without_password(address: &str) -> String {
    let found = URL_PASSWORD.captures(address).and_then(|found| found.get(1));
    found.map_or(address.into(), |password| {
        [&address[..password.start() - 1], &address[password.end()..]].concat()
    })
}

#[cfg(test)]
mod tests {
    use super::*;

    fn rules_of(line: &str) -> Vec<&'static str> {
        find(line.as_bytes()).iter().map(|found| found.rule).collect()
    }

    #[test]
    fn every_rule_compiles() {
        assert!(RULES.rules.len() > 200);
        for rule in &RULES.rules {
            assert!(rule.regex.as_ref().and_then(Pattern::get).is_some(), "{}", rule.id);
        }
    }

    #[test]
    fn tokens_are_found_and_code_is_not() {
        let random = "Zq3vT8kLm2Xw";
        for (line, rule) in [
            (format!("cloning with ghp_{}", random.repeat(3)), "github-pat"),
            (format!("//registry.example.test/:_authToken=npm_{}", random.repeat(3)), "npm-access-token"),
            (format!("+API_KEY = \"{random}7Hd\""), "generic-api-key"),
            (format!("mysql://app:{random}@db/app"), "password"),
            (format!("> Authorization: Bearer {random}"), "authorization"),
        ] {
            assert_eq!(rules_of(&line).first(), Some(&rule), "{line}");
        }
        for line in [
            "postgresql://postgres:postgres@localhost/test",
            "url = f\"https://{user}:{password}@{host}\"",
            "token = self.lexer.next_token()",
            "key = hashlib.sha256(data).hexdigest()",
            "headers = {\"Authorization\": \"Bearer \" + access_token}",
            "index 3f2a9c41d07b..88e1c5f0a2d3 100644",
        ] {
            assert_eq!(rules_of(line), [""; 0], "{line}");
        }
    }
}
