//! A live line for each seat while it works, and a lasting one when it is done.

use std::cell::RefCell;
use std::collections::BTreeMap;
use std::sync::{Arc, Mutex, OnceLock, PoisonError};
use std::time::{Duration, Instant};

use console::style;
use indicatif::{MultiProgress, ProgressBar, ProgressStyle};

use super::context::tell;
use crate::pure::events::{Answer, Answered};
use crate::pure::rules::Next;
use crate::pure::words::{self, brief, count};
use crate::show::view::reasons;
use crate::work::agent::last_words;
use crate::work::run::Progress;

/// How often a log is told that work goes on.
const PULSE: Duration = Duration::from_secs(30);

/// Who is at work, and since when.
type Busy = Mutex<BTreeMap<String, Instant>>;

#[derive(Default)]
pub struct Live {
    busy: OnceLock<Arc<Busy>>,
    all: MultiProgress,
    lines: RefCell<BTreeMap<String, ProgressBar>>,
}

impl Live {
    pub fn show(&self, progress: Progress) {
        let name = |who: Option<&str>| brief(who.unwrap_or("checks"), 40);
        match progress {
            Progress::Note(note) => self.say(words::plain(&note)),
            // Where nothing can be redrawn, only the long waits are announced.
            Progress::Began { who, what } if self.all.is_hidden() => {
                let busy = self.busy.get_or_init(start_pulse);
                busy.lock().unwrap_or_else(PoisonError::into_inner).insert(name(who), Instant::now());
                if !what.contains("evidence") {
                    tell(format!("  {}: {what}", name(who)));
                }
            }
            Progress::Began { who, what } => {
                let look = ProgressStyle::with_template("{spinner} {wide_msg} {elapsed}")
                    .unwrap_or_else(|_| ProgressStyle::default_spinner());
                let line = self.all.add(
                    ProgressBar::new_spinner()
                        .with_style(look)
                        .with_message(format!("{}: {what}", name(who))),
                );
                line.enable_steady_tick(Duration::from_millis(100));
                self.lines.borrow_mut().insert(name(who), line);
            }
            Progress::Scripts { who, done, all, last } => {
                let (name, last) = (name(who), last.map(|last| brief(&last, 120)));
                let line = match last {
                    Some(last) => format!("{name}: script {done} of {all}: {last}"),
                    None => format!("{name}: running {}", count(all, "script")),
                };
                match self.lines.borrow().get(&name) {
                    Some(live) => live.set_message(line),
                    None => self.say(format!("  {line}")),
                }
            }
            Progress::Ended { who, how } => self.end(&name(who), how),
            Progress::Answered { call, answered, log, case } => {
                let (usage, spent) = (&answered.usage, case.spending());
                let mut cost = words::cost(usage.millis, usage.tokens(), usage.cost);
                cost.extend(
                    (spent.tokens > usage.tokens()).then(|| {
                        format!("; so far {}", words::cost(spent.time_ms, spent.tokens, spent.cost))
                    }),
                );
                self.end(&name(Some(&call.seat)), Some(format!("{} ({cost})", gist(answered, log))));
            }
            Progress::Verdict(case) => {
                if let Some(judgement) = case.verdict().filter(|_| case.next() != Next::Rest) {
                    self.say(format!(
                        "{}: {}",
                        judgement.verdict,
                        brief(&reasons::reasons(case, judgement).join(". "), 300)
                    ));
                }
            }
        }
    }

    fn end(&self, name: &str, how: Option<String>) {
        if let Some(busy) = self.busy.get() {
            busy.lock().unwrap_or_else(PoisonError::into_inner).remove(name);
        }
        if let Some(line) = self.lines.borrow_mut().remove(name) {
            line.finish_and_clear();
            self.all.remove(&line);
        }
        how.into_iter().for_each(|how| self.say(format!("  {name}: {}", brief(&how, 300))));
    }

    fn say(&self, line: String) {
        self.all.suspend(|| tell(style(line).for_stderr().dim().to_string()));
    }
}

fn start_pulse() -> Arc<Busy> {
    let busy = Arc::<Busy>::default();
    let watched = Arc::clone(&busy);
    std::thread::spawn(move || {
        loop {
            std::thread::sleep(PULSE);
            let line = pulse(&watched.lock().unwrap_or_else(PoisonError::into_inner), Instant::now());
            line.into_iter().for_each(tell);
        }
    });
    busy
}

fn pulse(busy: &BTreeMap<String, Instant>, now: Instant) -> Option<String> {
    let so_far = |(name, since): (&String, &Instant)| {
        format!("{name} ({})", words::duration((now - *since).as_secs() * 1000))
    };
    (!busy.is_empty())
        .then(|| format!("  Still at work: {}", Vec::from_iter(busy.iter().map(so_far)).join(", ")))
}

fn gist(answered: &Answered, log: &[u8]) -> String {
    match &answered.answer {
        Answer::Review(review) if let Some(why) = &answered.fault => {
            format!("no valid answer, but {}: {}", count(review.findings.len(), "defect"), brief(why, 200))
        }
        Answer::Build(build) => build.status.to_string(),
        Answer::Review(review) => count(review.findings.len(), "finding"),
        Answer::Reply(_) => "answered".into(),
        Answer::Fault(why) => {
            format!("no valid answer: {}", brief(&(why.to_string() + &last_words(log)), 240))
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_log_is_told_who_is_still_at_work() {
        let start = Instant::now();
        let busy = BTreeMap::from([("adversary".into(), start), ("quality".into(), start + PULSE)]);
        let line = pulse(&busy, start + 3 * PULSE).unwrap();
        assert_eq!(line, "  Still at work: adversary (1 min 30 s), quality (1 min 0 s)");
        assert_eq!(pulse(&BTreeMap::new(), start), None);
    }
}
