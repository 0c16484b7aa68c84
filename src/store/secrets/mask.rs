//! Replacing secrets with labels such as `[secret NAME]`.

use std::collections::BTreeMap;
use std::path::Path;
use std::sync::{LazyLock, Mutex, MutexGuard, PoisonError};

use aho_corasick::{AhoCorasick, MatchKind};
use regex::Regex;

use super::names::has_secret_name;
use super::private_keys::{self, KEY_LABEL};
use super::{MIN_SECRET_BYTES, is_a_word, shapes, spellings};
use crate::error::Result;
use crate::pure::events::Digest;
use crate::store::secrets::Env;

/// A secret that was once known by its shape is masked from then on wherever it stands.
#[derive(Default)]
pub struct Mask {
    known: Mutex<Known>,
    knows_shapes: bool,
}

#[derive(Default)]
struct Known {
    secrets: BTreeMap<String, Secret>,
    /// With the label of each of its patterns. None after a change.
    finder: Option<(AhoCorasick, Vec<String>)>,
}

struct Secret {
    label: String,
    source: Source,
}

#[derive(Clone, Copy, PartialEq)]
enum Source {
    /// A variable, a login or a lent file.
    Given,
    Shape,
    /// By its shape, in what an agent wrote.
    Answer,
    /// A given one that is a word of the work, and so is not masked.
    Word,
}

impl Known {
    fn add(&mut self, name: &str, value: &str, source: Source) {
        for spelling in spellings(value).filter(|_| value.len() >= MIN_SECRET_BYTES) {
            let secret = self.secrets.entry(spelling).or_insert_with(|| {
                self.finder = None;
                Secret { label: format!("[secret {name}]"), source }
            });
            if (secret.source, source) == (Source::Shape, Source::Answer) {
                secret.source = source;
            }
        }
    }

    fn finder(&mut self) -> &(AhoCorasick, Vec<String>) {
        self.finder.get_or_insert_with(|| {
            let masked = self.secrets.iter().filter(|(_, secret)| secret.source != Source::Word);
            let (values, labels): (Vec<_>, _) =
                masked.map(|(value, secret)| (value, secret.label.clone())).unzip();
            let finder = AhoCorasick::builder().match_kind(MatchKind::LeftmostLongest).build(values);
            (finder.expect("far fewer bytes than its limit of 2 GiB"), labels)
        })
    }
}

impl Mask {
    /// Of the secret variables in `env`, and of whatever has a secret's shape.
    pub fn new(env: &Env) -> Self {
        let mask = Self { knows_shapes: true, ..Self::default() };
        for (name, value) in env {
            let (name, value) = (name.to_string_lossy(), value.to_string_lossy());
            // A variable that says where a secret is kept is not the secret.
            if has_secret_name(&name) && !(value.starts_with('/') && Path::new(&*value).exists()) {
                mask.learn(&name, &value);
            }
            if let Some(password) = shapes::url_password(&value) {
                mask.learn(&name, password);
            }
        }
        mask
    }

    fn known(&self) -> MutexGuard<'_, Known> {
        self.known.lock().unwrap_or_else(PoisonError::into_inner)
    }

    pub fn learn(&self, name: &str, value: &str) {
        for line in value.lines().map(str::trim).filter(|line| !line.starts_with("-----")) {
            let token =
                line.split_once(' ').filter(|(scheme, _)| ["Bearer", "Basic", "token"].contains(scheme));
            self.known().add(name, token.map_or(line, |(_, token)| token), Source::Given);
        }
    }

    /// Learns the values that a settings file such as `.npmrc` gives under secret names.
    pub fn learn_settings(&self, name: &str, text: &str) {
        static SETTING: LazyLock<Regex> = LazyLock::new(|| {
            Regex::new(r#"(?i-u:token|auth|password|secret|key)["']?(?: *[=:] *| +)["']?([!#-&(-+\--~]+)"#)
                .expect("a fixed pattern")
        });
        for setting in SETTING.captures_iter(text) {
            self.learn(name, &setting[1]);
        }
    }

    /// Stops masking each value that is an ordinary word, and that the work has.
    pub fn spare_words(&self, is_in_the_work: impl Fn(&str) -> Result<bool>) -> Result<()> {
        let known = &mut *self.known();
        for (value, secret) in &mut known.secrets {
            if secret.source == Source::Given && is_a_word(value) && is_in_the_work(value)? {
                (secret.source, known.finder) = (Source::Word, None);
            }
        }
        Ok(())
    }

    fn after_reading(&self, bytes: &[u8], source: Source) -> MutexGuard<'_, Known> {
        let mut known = self.known();
        for found in if self.knows_shapes { shapes::find(bytes) } else { Vec::new() } {
            // One byte of its hash tells two apart, and is too little to confirm a guess.
            let name = format!("{} {:02x}", found.rule, Digest::of(&found.value).0[0]);
            known.add(&name, &found.value, source);
        }
        known
    }

    pub fn bytes(&self, bytes: &[u8]) -> Vec<u8> {
        let mut known = self.after_reading(bytes, Source::Shape);
        let (finder, labels) = known.finder();
        private_keys::masked(finder.replace_all_bytes(bytes, labels))
    }

    pub fn text(&self, text: &str) -> String {
        String::from_utf8_lossy(&self.bytes(text.as_bytes())).into_owned()
    }

    /// Learns what an agent wrote, which may be a token that it made up for a script.
    pub fn hear(&self, text: &str) {
        drop(self.after_reading(text.as_bytes(), Source::Answer));
    }

    /// The values that `label` may stand for, each with whether an agent wrote it out.
    pub fn values_of(&self, label: &str) -> Vec<(String, bool)> {
        let known = self.known();
        let under_it = known.secrets.iter().filter(|(_, secret)| secret.label == label);
        let mut values: Vec<_> =
            under_it.map(|(value, secret)| (value.clone(), secret.source == Source::Answer)).collect();
        values.sort_by_key(|(value, _)| value.len());
        values
    }

    /// The label of a secret in `bytes`, if there is one.
    pub fn find(&self, bytes: &[u8]) -> Option<String> {
        self.find_new(bytes, |_| false)
    }

    /// Likewise, but for a value that only has a secret's shape, and that `is_known` already.
    pub fn find_new(&self, bytes: &[u8], is_known: impl Fn(&str) -> bool) -> Option<String> {
        let mut known = self.after_reading(bytes, Source::Shape);
        for span in Vec::from_iter(known.finder().0.find_iter(bytes)) {
            let value = String::from_utf8_lossy(&bytes[span.range()]);
            let secret = &known.secrets[&*value];
            if secret.source == Source::Given || !is_known(&value) {
                return Some(secret.label.clone());
            }
        }
        (self.knows_shapes && private_keys::are_in(bytes)).then(|| KEY_LABEL.into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mask(env: &[(&str, &str)]) -> Mask {
        Mask::new(&env.iter().map(|(name, value)| (name.into(), value.into())).collect())
    }

    #[test]
    fn values_are_masked_as_printed_and_inside_json() {
        let mask = mask(&[
            ("A_TOKEN", "to\"ken-123"),
            ("URL", "pg://u:long-password@h"),
            ("B_KEY", "short"),
            ("LANG", "plain-value"),
            ("AUTHORIZATION", "Bearer open-sesame"),
        ]);
        assert_eq!(
            mask.text(r#"to"ken-123 "to\"ken-123" long-password short plain-value open-sesame"#),
            r#"[secret A_TOKEN] "[secret A_TOKEN]" [secret URL] short plain-value [secret AUTHORIZATION]"#
        );
    }

    #[test]
    fn what_was_known_by_its_shape_is_masked_where_it_stands_bare() {
        let mask = mask(&[]);
        let masked = mask.text("password = 'Zq3vT8kLm2Xw7Hd'");
        let label = masked.split('\'').nth(1).unwrap();
        assert!(label.starts_with("[secret generic-api-key "), "{masked}");
        assert_eq!(mask.text("It is Zq3vT8kLm2Xw7Hd."), format!("It is {label}."));
        assert_eq!(mask.text(&masked), masked);
    }

    #[test]
    fn only_a_word_is_spared_for_being_in_the_work() {
        let mask = mask(&[("PGPASSWORD", "postgres"), ("A_TOKEN", "postgres-7")]);
        assert_eq!(mask.text("postgres"), "[secret PGPASSWORD]");
        mask.spare_words(|_| Ok(true)).unwrap();
        assert_eq!(mask.text("import postgres # postgres-7"), "import postgres # [secret A_TOKEN]");
    }
}
