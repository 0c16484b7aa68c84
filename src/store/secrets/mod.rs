//! Knowing secrets: by a variable's or a file's name, and by their shape.

mod mask;
mod names;
mod private_keys;
mod shapes;

pub use mask::Mask;
pub use names::{is_secret, looks_like_credentials};
pub use shapes::without_password;

/// Masking a shorter value would garble ordinary text.
const MIN_SECRET_BYTES: usize = 8;

/// `value` as it is printed, inside JSON, and inside JSON that is itself in a JSON string.
pub fn spellings(value: &str) -> impl Iterator<Item = String> {
    let escape = |text: &String| {
        Some(text.replace('\\', r"\\").replace('"', "\\\"")).filter(|escaped| escaped != text)
    };
    std::iter::successors(Some(value.to_owned()), escape).take(3)
}

/// Such as `postgres`, which may be a password and is also a word.
fn is_a_word(value: &str) -> bool {
    value.len() <= 12
        && value.bytes().all(|byte| byte.is_ascii_alphabetic())
        && !value[1.min(value.len())..].contains(char::is_uppercase)
}

/// A process's variables.
pub type Env = std::collections::BTreeMap<std::ffi::OsString, std::ffi::OsString>;
