//! Telling an agent that never got to work from one that worked and failed. Only the second spends a try.

use std::sync::LazyLock;

use regex::Regex;

use super::last_words;
use super::select::Documents;
use crate::error::{Error, Result};
use crate::settings::Recipe;
use crate::wall::Finished;

pub const MEND_THE_RECIPE: &str = "if its flags have changed, mend them under `[agents]` (docs/agents.md)";

fn pattern(text: &str) -> Regex {
    Regex::new(&format!("(?ix){text}")).expect("a valid pattern")
}

static LOGIN: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"not\ logged\ in | please\ (run\ /?|re-?)?log\ ?in | (log|sign)\ ?in\ again | invalid.(api.)?key
        | api\ key\ not\ valid | missing\ environment\ variable
        | authentication.(error|failed) | \b401\b.{0,3}unauthori[sz]ed",
    )
});
static QUOTA: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"too\ many\ requests | rate.?limit(.error|.exceeded|.reached) | usage\ limit | insufficient.(quota|credit)
        | quota.(exceeded|exhausted) | exceeded\ your\ (current\ )?quota | credit\ balance",
    )
});
static NETWORK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"connect | network | fetch\ failed | sending\ request"));
static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:status|HTTP)\D{0,8}([45]\d\d)\b"));

/// Whether `printed` is what agents say when their service turns them away.
pub fn is_refusal(printed: &str) -> bool {
    LOGIN.is_match(printed) || QUOTA.is_match(printed)
}

/// Fails where a CLI that gave no answer was not at fault.
pub fn require_own_fault(
    name: &str,
    recipe: &Recipe,
    finished: &Finished,
    printed: &Documents,
) -> Result<()> {
    let error = printed.text(&recipe.error);
    let has_failed = finished.exit.is_some_and(|code| code != 0);
    if error.is_none() && !has_failed {
        return Ok(());
    }
    let said = last_words(error.as_ref().map_or(&finished.log[..], String::as_bytes));
    let words = error.as_ref().unwrap_or(&said);
    let status: Option<u16> = (printed.text(&recipe.status).and_then(|status| status.parse().ok()))
        .or_else(|| STATUS.captures(words)?[1].parse().ok());
    let login = ("was refused its login", recipe.cure.as_str());
    let quota = ("is over its quota or rate limit", "wait for the limit to lift, or raise it");
    let (what, cure) = match status {
        _ if finished.could_not_start() => ("could not start", "run `tribunal doctor`"),
        Some(401 | 403) => login,
        Some(402 | 429) => quota,
        Some(404) => ("was not given its model", "check the seat's `model`, and any address that you gave"),
        Some(500..=599) => ("found its service down", "wait for the service to come back"),
        _ if QUOTA.is_match(words) => quota,
        _ if LOGIN.is_match(words) => login,
        None if NETWORK.is_match(words) => {
            ("could not reach its service", "check the network and the address")
        }
        // Usage errors: a flag in the recipe is one that this version does not know.
        _ if finished.answer.is_empty() && error.is_none() => ("failed before it began", MEND_THE_RECIPE),
        _ => return Ok(()),
    };
    Err(Error::failure(format!("{name} {what}{said}")).hint(cure))
}
