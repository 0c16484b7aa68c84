//! `exam`.

use std::io::IsTerminal;
use std::path::PathBuf;

use clap::Args;

use super::context::{Context, tell};
use super::{Exit, tables};
use crate::error::{Context as _, Error, Result};
use crate::pure::events::{Decimal, Effort};
use crate::pure::words::{count, duration, plain};
use crate::store::settings::Request;
use crate::work::run::exam::{self, Marks, Panel, Purse, Source};

/// Measure a panel: how many broken changes from the project's own history does it stop, and how many sound ones?
#[derive(Args)]
#[command(
    after_help = "Examples:\n  tribunal exam --plan\n  tribunal exam v1.0..v2.0 --count 20 --cost 30\n  \
                        tribunal exam --case three.toml --case one.toml\n  tribunal exam --items patches.jsonl"
)]
pub struct Exam {
    /// The commits to make items from, as A..B [default: the latest]
    range: Option<String>,
    /// A case file with the panel; give two to compare them [default: the project's panel]
    #[arg(long = "case", value_name = "FILE")]
    case_files: Vec<PathBuf>,
    /// Your own items, as JSON Lines, in place of the history
    #[arg(long, value_name = "FILE", conflicts_with_all = ["range", "count"])]
    items: Option<PathBuf>,
    /// How many commits to use; each gives a sound item and a broken one
    #[arg(long, default_value_t = 10, value_parser = clap::value_parser!(u16).range(1..))]
    count: u16,
    /// A command that must pass; may be repeated [default: the project's usual tests]
    #[arg(long = "check", value_name = "CMD")]
    checks: Vec<String>,
    /// Use this agent for the reviewers; may be repeated
    #[arg(long = "agent", value_name = "NAME")]
    agents: Vec<String>,
    /// How many reviewers take part
    #[arg(long)]
    effort: Option<Effort>,
    /// Start no further item once this many tokens are spent
    #[arg(long)]
    tokens: Option<u64>,
    /// Start no further item once this many US dollars are reported
    #[arg(long, value_parser = |text: &str| text.parse::<f64>().ok().and_then(|dollars| Decimal::try_from(dollars).ok()).ok_or("not an amount"))]
    cost: Option<Decimal>,
    /// Only make the items, and say what the exam would cost
    #[arg(long)]
    plan: bool,
    /// Do not ask before spending
    #[arg(long, short)]
    yes: bool,
}

impl Exam {
    pub(super) async fn run(self, context: &Context) -> Result<Exit> {
        if self.case_files.len() > 2 {
            return Err(
                Error::input("an exam compares two panels at most").hint("give `--case` once or twice")
            );
        }
        let session = context.session()?;
        let range = self.range.as_deref().unwrap_or("HEAD");
        let (from, to) = range
            .split_once("..")
            .map_or((None, range), |(from, to)| (Some(from), if to.is_empty() { "HEAD" } else { to }));
        let from = from.map(|from| session.repo.commit(from)).transpose()?;
        let usual =
            Request { checks: self.checks, agents: self.agents, effort: self.effort, ..Request::default() };
        let mut requests: Vec<Request> = self
            .case_files
            .into_iter()
            .map(|file| Request { case_file: Some(file), ..usual.clone() })
            .collect();
        requests.extend(requests.is_empty().then_some(usual));

        let exam = exam::Exam::new(&session, session.repo.commit(to)?, requests)?;
        let items = exam
            .items(&self.items.map_or(Source::History { from, count: self.count.into() }, Source::File))
            .await?;
        if items.is_empty() {
            let error =
                Error::input("there is no item: no commit has a mutant that only its own tests notice");
            return Err(error.hint(
                "widen the range, and see with `tribunal doctor` that the checks pass, with no network",
            ));
        }
        let (calls, tokens) = exam.estimate(&items)?;
        let plan = format!(
            "{} will take at least {}: roughly {tokens} tokens, less what was answered before",
            count(items.len(), "item"),
            count(calls, "model call")
        );
        if self.plan {
            return context
                .finish(&serde_json::json!({ "items": items, "calls": calls, "tokens": tokens }), || plan);
        }
        tell(plan);
        if !self.yes && calls > 0 && std::io::stdin().is_terminal() && std::io::stderr().is_terminal() {
            tell("Go on? [y/N]");
            if !std::io::stdin()
                .lines()
                .next()
                .transpose()
                .or_fail("cannot ask")?
                .is_some_and(|said| said.starts_with(['y', 'Y']))
            {
                return Err(Error::input("the exam was not taken"));
            }
        }
        let (marks, file) = exam.sit(&items, &Purse { tokens: self.tokens, cost: self.cost }).await?;
        context.print(&marks, || {
            format!(
                "{}\nThe signed result goes in evidence packs: {}",
                report(&marks),
                plain(&file.to_string_lossy())
            )
        })?;
        Ok(if marks.left == 0 { Exit::Passed } else { Exit::Escalate })
    }
}

fn report(marks: &Marks) -> String {
    let mut text = of_panel(&marks.panel);
    if let Some((second, difference)) = marks.against.as_ref().zip(marks.difference) {
        text += &format!(
            "\nThe second panel\n{}\nOnly the first was right on {}, and only the second on {}. Equal panels would differ so much {:.0}% of the time.\n",
            of_panel(second),
            count(difference.only_the_first, "item"),
            difference.only_the_second,
            100.0 * difference.chance
        );
    }
    text.extend((marks.left > 0).then(|| {
        format!(
            "\nThe budget ran out with {} left. Raise it, and the same command goes on.\n",
            count(marks.left, "item")
        )
    }));
    text
}

fn of_panel(panel: &Panel) -> String {
    let rows = panel.seats.iter().map(|(name, seat)| {
        let cost = seat.cost.map_or("-".into(), |cost| format!("${:.2}", f64::from(cost)));
        vec![
            plain(name),
            seat.broken.to_string(),
            seat.sound.to_string(),
            seat.calls.to_string(),
            seat.tokens.to_string(),
            cost,
            duration(seat.millis),
        ]
    });
    let table = tables::table(
        &["REVIEWER", "FOUND IN BROKEN", "RAISED IN SOUND", "CALLS", "TOKENS", "COST", "TIME"],
        1,
        rows,
    );
    format!("{}\nThe ranges are 95% intervals.\n\n{table}\n", panel.sentence())
}
