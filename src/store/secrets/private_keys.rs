//! PEM private keys, masked line by line so that a diff or JSON around them stays sound.

use std::sync::LazyLock;

use regex::bytes::{self, Captures};

pub(super) const KEY_LABEL: &str = "[secret private key]";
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

pub(super) fn masked(bytes: Vec<u8>) -> Vec<u8> {
    if !are_mentioned(&bytes) {
        return bytes;
    }
    let blank =
        |lines: &[u8]| KEY_LINE.replace_all(lines, format!("${{1}}{KEY_LABEL}").as_bytes()).into_owned();
    let blank_end = |end: &Captures| {
        let short = end.get(3).map_or(Vec::new(), |gap| [KEY_LABEL.as_bytes(), gap.as_bytes()].concat());
        [&blank(&end[1]), &short, &end[4]].concat()
    };
    let masked = KEY_END.replace_all(&bytes, blank_end);
    KEY_BLOCK.replace_all(&masked, |block: &Captures| blank(&block[0])).into_owned()
}

pub(super) fn are_in(bytes: &[u8]) -> bool {
    are_mentioned(bytes) && KEY_BLOCK.find_iter(bytes).any(|block| KEY_LINE.is_match(block.as_bytes()))
}

/// Spares most texts the cost of compiling the patterns.
fn are_mentioned(bytes: &[u8]) -> bool {
    memchr::memmem::find(bytes, b"PRIVATE KEY").is_some()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_private_key_is_masked_whole_and_leaves_its_diff_or_json_sound() {
        let (mask, full) = (|text: &str| String::from_utf8(masked(text.into())).unwrap(), "Ab9/".repeat(16));
        let marker = |word: &str| format!("-----{word} RSA PRIVATE KEY-----");
        for gap in ["\n", "\r\n", "\n+", "\n-", "\n    ", r"\n", r"\\n", r"\n+"] {
            let key = |full: &str, last: &str| [&marker("BEGIN"), full, full, last, &marker("END")].join(gap);
            assert_eq!(mask(&key(&full, "c2Vj==")), key(KEY_LABEL, KEY_LABEL), "{gap:?}");
            let end = |full: &str| ["context", full, &marker("END")].join(gap);
            assert_eq!(mask(&end(&full)), end(KEY_LABEL), "{gap:?}");
        }
        let stand_in = [&marker("BEGIN"), "test", &marker("END")].join("\n");
        assert_eq!(mask(&stand_in), stand_in);
    }
}
