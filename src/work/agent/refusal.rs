//! Telling an agent that never got to work from one that worked and failed. Only the second spends a try.

use std::sync::LazyLock;
use std::time::Duration;

use regex::Regex;

use super::last_words;
use super::select::Documents;
use crate::error::Error;
use crate::store::settings::Recipe;
use crate::work::sandbox::Finished;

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
        r"usage\ limit | insufficient.(quota|credit) | exceeded\ your\ (current\ )?quota | credit\ balance | out\ of\ credits
        | spend\ cap | (hit|reached)\ your\ .{0,20}limit",
    )
});
static BUSY: LazyLock<Regex> = LazyLock::new(|| {
    pattern(
        r"too\ many\ requests | rate.?limit(.error|.exceeded|.reached) | quota.(exceeded|exhausted) | overloaded
        | high\ demand | at\ capacity",
    )
});
static NETWORK: LazyLock<Regex> =
    LazyLock::new(|| pattern(r"connect | network | fetch\ failed | sending\ request"));
static STATUS: LazyLock<Regex> = LazyLock::new(|| pattern(r"(?:status|HTTP)\D{0,8}([45]\d\d)\b"));

/// Whether `printed` is what agents say when their service turns them away.
pub fn is_refusal(printed: &str) -> bool {
    LOGIN.is_match(printed) || QUOTA.is_match(printed) || BUSY.is_match(printed)
}

/// A CLI's failure that is no fault of its review.
pub struct Refused {
    pub error: Error,
    /// How often it is worth trying again. The words choose only this, and the advice.
    pub retries: u32,
    /// How long the service has asked to be left alone.
    pub after: Option<Duration>,
}

/// None where the CLI did not fail, or had answered before it failed for a reason of its own.
pub fn refused(
    name: &str,
    recipe: &Recipe,
    finished: &Finished,
    printed: &Documents,
    has_answered: bool,
) -> Option<Refused> {
    let error = printed.text(&recipe.error);
    if error.is_none() && finished.exit.is_none_or(|code| code == 0) {
        return None;
    }
    let said = last_words(error.as_ref().map_or(&finished.log[..], String::as_bytes));
    let words = error.as_ref().unwrap_or(&said);
    let status: Option<u16> = (printed.text(&recipe.status).and_then(|status| status.parse().ok()))
        .or_else(|| STATUS.captures(words)?[1].parse().ok());
    let (what, cure, retries) = match status {
        _ if finished.could_not_start() => ("could not start", "run `tribunal doctor`", 0),
        _ if status == Some(402) || QUOTA.is_match(words) => {
            ("is over its quota", "wait for the limit to lift, or raise it", 0)
        }
        _ if matches!(status, Some(401 | 403)) || LOGIN.is_match(words) => {
            ("was refused its login", recipe.cure.as_str(), 0)
        }
        Some(404) => {
            ("was not given its model", "check the reviewer's `model`, and any address that you gave", 0)
        }
        Some(408 | 500..=599) => ("found its service down", "wait for the service to come back", u32::MAX),
        _ if status == Some(429) || BUSY.is_match(words) => (
            "found its service busy, or is over its rate limit",
            "wait for the limit to lift, or raise it",
            u32::MAX,
        ),
        None if NETWORK.is_match(words) => {
            ("could not reach its service", "check the network and the address", 3)
        }
        _ if has_answered => return None,
        // Usage errors: a flag in the recipe is one that this version does not know.
        _ if finished.answer.is_empty() && error.is_none() => ("failed before it began", MEND_THE_RECIPE, 0),
        Some(_) => ("had its request refused", "mend the reviewer's settings", 0),
        None => ("failed with no answer", "see that it works in your terminal", 2),
    };
    let after = printed
        .text(&recipe.retry_after)
        .and_then(|seconds| Duration::try_from_secs_f64(seconds.parse().ok()?).ok());
    Some(Refused { error: Error::failure(format!("{name} {what}{said}")).hint(cure), retries, after })
}
