//! A verdict as one screen: what it is, what is wrong, what to do next, and then how it was reached.

mod details;
mod problems;

use std::path::{Path, PathBuf};

use console::{StyledObject, style};

use crate::pure::events::Verdict;
use crate::pure::rules::Independence;
use crate::pure::words::{brief, plain};
use crate::show::view::{NextView, Outcome};

pub fn width() -> usize {
    console::Term::stdout().size_checked().map_or(100, |(_, columns)| usize::from(columns).clamp(40, 110))
}

pub fn coloured(verdict: Option<Verdict>) -> StyledObject<String> {
    let word = style(verdict.map_or("NO VERDICT".into(), |verdict| verdict.to_string())).bold();
    match verdict {
        Some(Verdict::Ship) => word.green(),
        Some(Verdict::ShipWithCaveats | Verdict::Iterate) => word.yellow(),
        Some(Verdict::Block) => word.red(),
        Some(Verdict::Escalate) => word.magenta(),
        None => word,
    }
}

/// Text from users and models reaches it only through `text`, `short` and `printed`, which make it safe.
struct Screen<'a> {
    outcome: &'a Outcome,
    /// Everything, in every reviewer's words.
    full: bool,
    /// The current folder, from the top of the repository.
    folder: PathBuf,
    out: String,
}

/// `root` is the top of the repository, if there is one.
pub fn verdict(outcome: &Outcome, root: Option<&Path>, full: bool) -> String {
    let here = std::env::current_dir().unwrap_or_default();
    let folder = root.and_then(|root| here.strip_prefix(root).ok()).map(Path::to_owned).unwrap_or_default();
    let mut screen = Screen { outcome, full, folder, out: String::new() };
    screen.headline();
    screen.problems();
    screen.next();
    screen.details();
    screen.out
}

impl Screen<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.out.extend([line.as_ref().trim_end(), "\n"]);
    }

    fn heading(&mut self, title: &str) {
        self.line(format!("\n{}", style(title).bold()));
    }

    /// Nothing where there are no lines.
    fn list(&mut self, title: &str, lines: impl IntoIterator<Item = String>) {
        for (index, line) in lines.into_iter().enumerate() {
            if index == 0 {
                self.heading(title);
            }
            self.text(2, &line);
        }
    }

    /// Paths and inputs are never broken, so that they can be clicked and copied.
    fn text(&mut self, indent: usize, text: &str) {
        let margin = " ".repeat(indent);
        let options = textwrap::Options::new(width())
            .initial_indent(&margin)
            .subsequent_indent(&margin)
            .word_splitter(textwrap::WordSplitter::NoHyphenation)
            .word_separator(textwrap::WordSeparator::AsciiSpace)
            .break_words(false);
        if !text.trim().is_empty() {
            self.line(textwrap::fill(&plain(text.trim_end()), options));
        }
    }

    /// All of `text` in the full form, and otherwise about its first `lines` lines.
    fn short(&mut self, indent: usize, text: &str, lines: usize) {
        if self.full || (text.lines().count() <= lines && text.len() <= lines * width()) {
            self.text(indent, text);
        } else {
            self.text(indent, &brief(text, lines * (width() - indent - 8)));
        }
    }

    /// Code or a program's output, line for line.
    fn printed(&mut self, indent: usize, text: &str) {
        for line in plain(text).lines() {
            let line: String = line.chars().take(10 * width()).collect();
            self.line(format!("{:indent$}{} {line}", "", style("|").dim()).trim_end());
        }
    }

    /// `path` as the terminal can open it.
    fn reachable(&self, path: &str) -> String {
        let shared = self
            .folder
            .ancestors()
            .enumerate()
            .find_map(|(up, folder)| Some((up, Path::new(path).strip_prefix(folder).ok()?)));
        shared.map_or(path.into(), |(up, rest)| format!("{}{}", "../".repeat(up), rest.display()))
    }

    fn headline(&mut self) {
        let outcome = self.outcome;
        let status = outcome.status.map(|status| format!(" ({status})")).unwrap_or_default();
        self.line(format!("{}{status}: {}", coloured(outcome.verdict), outcome.summary));
        self.text(2, &outcome.title);
        self.text(2, &format!("Case {}: {}", outcome.case.short(), outcome.change));
        for remark in &outcome.remarks {
            self.text(2, remark);
        }
        if outcome.independence == Independence::NoModel {
            self.text(2, "No model reviewed it: only checks and tools ran.");
        }
        if let Some(lineage) = &outcome.lineage {
            self.text(2, &format!("{lineage}."));
        }
        for stray in &outcome.left_out {
            self.text(2, &format!("Not judged: {stray}."));
        }
        if let Some(withheld) = &outcome.withheld {
            self.text(2, &format!("Withheld: {withheld}."));
        }
        for erasure in &outcome.erasures {
            self.text(2, erasure);
        }
        if !outcome.waiting.is_empty() {
            self.text(2, &format!("Waiting for {}.", outcome.waiting.join(", ")));
        }
        if let Some(question) = &outcome.question {
            self.text(2, &format!("The doer, the agent that does the work, says: {question}"));
        }
    }

    fn next(&mut self) {
        let steps =
            if self.full { self.outcome.next.clone() } else { NextView::each_kind_once(&self.outcome.next) };
        let Some((likeliest, others)) = steps.split_first() else { return };
        self.heading(&format!("Next: {}", plain(&likeliest.what)));
        self.line(format!("  {}", style(plain(&likeliest.command)).cyan().bold()));
        let widest = others.iter().map(|step| step.what.chars().count().min(44)).max().unwrap_or(0);
        for (index, step) in others.iter().enumerate() {
            if index == 0 {
                self.heading("Or");
            }
            self.line(format!("  {:widest$}  {}", brief(&step.what, 44), style(plain(&step.command)).cyan()));
        }
    }
}
