//! Secret environment variables: kept from processes that do not need them, and masked in the record.

use std::ffi::OsStr;
use std::path::Path;
use std::sync::LazyLock;

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;
use regex::bytes::{self, Captures};

use super::Env;

/// Masking a shorter value would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;

const SECRET_WORDS: [&str; 10] = [
    "KEY",
    "KEYS",
    "TOKEN",
    "SECRET",
    "SECRETS",
    "PASSWORD",
    "PASSWD",
    "PASSPHRASE",
    "CREDENTIAL",
    "CREDENTIALS",
];
/// Secret only as a whole word of the name.
const SHORT_WORDS: [&str; 6] = ["PASS", "PAT", "AUTH", "COOKIE", "DSN", "JWT"];

static URL_PASSWORD: LazyLock<Regex> =
    LazyLock::new(|| Regex::new(r"://[^/:@ ]*:([^/@ ]+)@").expect("a valid pattern"));

pub const KEY_LABEL: &str = "[secret private key]";
static KEY_BLOCK: LazyLock<bytes::Regex> = LazyLock::new(|| {
    bytes::Regex::new(r"(?s-u)-----BEGIN [A-Z ]*PRIVATE KEY.*?(-----END|\z)").expect("a valid pattern")
});
/// It starts after any `+` that a diff has put in front, or any line end that JSON has escaped.
static KEY_LINE: LazyLock<bytes::Regex> = LazyLock::new(|| {
    bytes::Regex::new(r"(?-u)(\\n\+*)?[A-Za-z0-9/][A-Za-z0-9+/=]{47,}").expect("a valid pattern")
});
/// The last lines of a key, which a diff can show without the first. The very last may be short.
static KEY_END: LazyLock<bytes::Regex> = LazyLock::new(|| {
    let gap = r"(?:\r?\n|(?:\\+r)?\\+n)[ \t+-]*?";
    let (full, short) = ("[A-Za-z0-9+/=]{48,}", "[A-Za-z0-9/][A-Za-z0-9+/=]{0,46}");
    let pattern =
        format!(r"(?-u)((?:\\n)?(?:{full}{gap})+)(?:({short})({gap}))?(-----END [A-Z ]*PRIVATE KEY)");
    bytes::Regex::new(&pattern).expect("a valid pattern")
});

fn url_password(value: &str) -> Option<&str> {
    Some(URL_PASSWORD.captures(Some(value).filter(|value| value.contains('@'))?)?.get(1)?.as_str())
}

/// `address` without any password, fit to be shown or sent.
pub fn without_password(address: &str) -> String {
    let found = URL_PASSWORD.captures(address).and_then(|found| found.get(1));
    found.map_or(address.into(), |password| {
        [&address[..password.start() - 1], &address[password.end()..]].concat()
    })
}

fn has_secret_name(name: &OsStr) -> bool {
    let name = name.to_string_lossy().to_ascii_uppercase();
    let is_secret =
        |word: &str| SHORT_WORDS.contains(&word) || SECRET_WORDS.iter().any(|secret| word.ends_with(secret));
    name.split('_').any(is_secret)
}

pub fn is_secret(name: &OsStr, value: &OsStr) -> bool {
    has_secret_name(name) || url_password(&value.to_string_lossy()).is_some()
}

/// Replaces the values of secret variables with `[secret NAME]`, and the bodies of private keys likewise.
pub struct Mask {
    finder: Option<AhoCorasick>,
    labels: Vec<String>,
    /// What each of `labels` stands for.
    values: Vec<String>,
}

impl Mask {
    pub fn new(env: &Env) -> Self {
        let (mut patterns, mut labels) = (Vec::new(), Vec::new());
        for (name, value) in env {
            let value = value.to_string_lossy();
            // A variable that says where a secret is kept is not the secret.
            let is_path = value.starts_with('/') && Path::new(&*value).exists();
            let lines = value.lines().map(str::trim).filter(|line| !line.starts_with("-----"));
            let parts = lines.filter(|_| has_secret_name(name) && !is_path).chain(url_password(&value));
            for part in parts.filter(|part| part.len() >= MIN_SECRET_BYTES) {
                // As printed, inside JSON, and inside JSON that is itself in a JSON string.
                let escape = |text: &String| Some(text.replace('\\', r"\\").replace('"', "\\\""));
                patterns.extend(std::iter::successors(Some(part.to_owned()), escape).take(3));
                labels.resize(patterns.len(), format!("[secret {}]", name.display()));
            }
        }
        let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(&patterns);
        Self { finder: finder.ok().filter(|_| !patterns.is_empty()), labels, values: patterns }
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let masked = self
            .finder
            .as_ref()
            .map_or_else(|| bytes.to_vec(), |finder| finder.replace_all_bytes(bytes, &self.labels));
        if !mentions_a_key(&masked) {
            return masked;
        }
        let blank =
            |lines: &[u8]| KEY_LINE.replace_all(lines, format!("${{1}}{KEY_LABEL}").as_bytes()).into_owned();
        let blank_end = |end: &Captures| {
            let short = end.get(3).map_or(Vec::new(), |gap| [KEY_LABEL.as_bytes(), gap.as_bytes()].concat());
            [&blank(&end[1]), &short, &end[4]].concat()
        };
        let masked = KEY_END.replace_all(&masked, blank_end);
        KEY_BLOCK.replace_all(&masked, |block: &Captures| blank(&block[0])).into_owned()
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// The values that `label` may stand for.
    pub fn values_of(&self, label: &str) -> Vec<&str> {
        self.labels
            .iter()
            .zip(&self.values)
            .filter(|(ours, _)| *ours == label)
            .map(|(_, value)| &**value)
            .collect()
    }

    /// The label of a secret in `bytes`, if there is one.
    pub fn find(&self, bytes: &[u8]) -> Option<&str> {
        let variable = self
            .finder
            .as_ref()
            .and_then(|finder| finder.find(bytes))
            .map(|found| &*self.labels[found.pattern()]);
        let has_key = || {
            mentions_a_key(bytes)
                && KEY_BLOCK.find_iter(bytes).any(|block| KEY_LINE.is_match(block.as_bytes()))
        };
        variable.or_else(|| has_key().then_some(KEY_LABEL))
    }
}

/// Spares most texts the cost of compiling the patterns.
fn mentions_a_key(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"PRIVATE KEY").is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn secrets_are_known_by_name_or_by_a_password_in_a_url() {
        for name in
            ["OPENAI_API_KEY", "PGPASSWORD", "npm_token", "AWS_SECRET_ACCESS_KEY", "DB_PASS", "SSH_AUTH_SOCK"]
        {
            assert!(is_secret(name.as_ref(), "x".as_ref()), "{name}");
        }
        for name in ["PATH", "GIT_AUTHOR_NAME", "KEYBOARD", "TOKENIZERS_PARALLELISM", "BYPASS"] {
            assert!(!is_secret(name.as_ref(), "https://example.test/a@b".as_ref()), "{name}");
        }
        assert!(is_secret("DATABASE_URL".as_ref(), "postgres://app:pw@db/app".as_ref()));
    }

    #[test]
    fn a_private_key_is_masked_whole_and_leaves_its_diff_or_json_sound() {
        let (mask, full) = (Mask::new(&Env::new()), "Ab9/".repeat(16));
        let marker = |word: &str| format!("-----{word} RSA PRIVATE KEY-----");
        for gap in ["\n", "\r\n", "\n+", "\n-", "\n    ", r"\n", r"\\n", r"\n+"] {
            let key = |full: &str, last: &str| [&marker("BEGIN"), full, full, last, &marker("END")].join(gap);
            assert_eq!(mask.text(&key(&full, "c2Vj==")), key(KEY_LABEL, KEY_LABEL), "{gap:?}");
            let end = |full: &str| ["context", full, &marker("END")].join(gap);
            assert_eq!(mask.text(&end(&full)), end(KEY_LABEL), "{gap:?}");
        }
        let stand_in = [&marker("BEGIN"), "test", &marker("END")].join("\n");
        assert_eq!(mask.text(&stand_in), stand_in);
    }

    #[test]
    fn values_are_masked_as_printed_and_inside_json() {
        let env = [
            ("A_TOKEN", "to\"ken-123"),
            ("URL", "pg://u:long-password@h"),
            ("B_KEY", "short"),
            ("LANG", "plain-value"),
        ];
        let mask = Mask::new(&env.map(|(name, value)| (name.into(), value.into())).into());
        assert_eq!(
            mask.text(r#"to"ken-123 "to\"ken-123" long-password short plain-value"#),
            r#"[secret A_TOKEN] "[secret A_TOKEN]" [secret URL] short plain-value"#
        );
    }
}
