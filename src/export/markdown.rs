//! A pull request comment.

use super::text::{self, fenced, markdown};
use super::{Exhibit, Range, Subject, Tone};
use crate::rules::State;
use crate::view::FindingView;
use crate::view::words::{self, count};

/// GitHub takes 65,536 characters. The rest is left for whoever posts it.
const MAX_BYTES: usize = 60_000;
const MAX_ROWS: usize = 30;
const LINE: usize = 200;
const PARAGRAPH: usize = 1000;

/// Grows by whole blocks, so that a cut never leaves a fence or a fold open.
#[derive(Default)]
struct Comment {
    text: String,
    is_cut: bool,
}

impl Comment {
    fn add(&mut self, block: impl AsRef<str>) {
        let block = block.as_ref().trim_end();
        self.is_cut |= self.text.len() + block.len() > MAX_BYTES;
        if !self.is_cut && !block.is_empty() {
            self.text.extend([block, "\n\n"]);
        }
    }
}

pub fn write(subject: &Subject) -> String {
    let mut comment = Comment::default();
    subject.range().into_iter().for_each(|range| add_range(&mut comment, range));
    subject.exhibits().iter().for_each(|exhibit| add_case(&mut comment, exhibit));
    let rest = "**The rest does not fit in a comment.** `tribunal export --format html` has it all.";
    (comment.text + if comment.is_cut { rest } else { "" }).trim_end().to_owned() + "\n"
}

fn light(tone: Tone) -> char {
    match tone {
        Tone::Green => '🟢',
        Tone::Amber => '🟠',
        Tone::Red => '🔴',
        Tone::Grey => '⚪',
    }
}

/// The first of `lines`, and how many more there are.
fn some_of(lines: impl Iterator<Item = String>) -> String {
    let mut lines = lines.fuse();
    let shown: String = lines.by_ref().take(MAX_ROWS).map(|line| line + "\n").collect();
    match lines.count() {
        0 => shown,
        more => format!("{shown}\nAnd {more} more.\n"),
    }
}

/// Nothing where there are no rows.
fn table<const N: usize>(head: [&str; N], rows: impl Iterator<Item = [String; N]>) -> String {
    let rows = some_of(rows.map(|row| format!("| {} |", row.join(" | "))));
    if rows.is_empty() { rows } else { format!("| {} |\n|{}\n{rows}", head.join(" | "), "---|".repeat(N)) }
}

/// Nothing where there is no body. The summary must be our own words.
fn fold(summary: &str, body: &str) -> String {
    if body.is_empty() {
        String::new()
    } else {
        format!("<details><summary>{summary}</summary>\n\n{body}\n</details>")
    }
}

fn add_range(comment: &mut Comment, range: &Range) {
    comment.add(format!("## {} Tribunal: {}", light(range.tone()), range.headline()));
    comment.add(format!("`{}`, {}.", range.name(), range.counts()));
    let mut changes: Vec<_> = range.changes.iter().collect();
    if changes.len() > MAX_ROWS {
        changes.sort_by_key(|change| (change.tone() != Tone::Red, change.tone() != Tone::Amber));
    }
    let rows = changes.into_iter().map(|change| {
        [
            format!("`{}`", change.row.commit.id.short()),
            format!("{} {}", light(change.tone()), change.result()),
            markdown(&change.row.commit.subject, 100),
            markdown(&change.explanation(), LINE),
        ]
    });
    comment.add(table(["Commit", "Result", "Subject", "Why"], rows));
}

fn add_case(comment: &mut Comment, exhibit: &Exhibit) {
    let outcome = &exhibit.outcome;
    let status = text::optional(outcome.status.map(|status| format!(" ({status})")));
    comment.add(format!("## {} Tribunal: {}{status}", light(exhibit.tone()), exhibit.standing));
    comment.add(format!("**Task:** {}", markdown(&exhibit.title(), LINE)));
    let reasons = outcome.reasons.iter().map(|reason| format!("\n- {}.", markdown(reason, PARAGRAPH)));
    comment.add(format!("{}\n{}", exhibit.standing.meaning(), reasons.collect::<String>()));
    exhibit.cautions().into_iter().for_each(|caution| comment.add(format!("> {caution}")));
    let score = outcome.overall.zip(outcome.target);
    let facts = [
        Some(format!("Case `{}`", outcome.case.short())),
        outcome.tree.as_ref().map(|tree| format!("tree `{}`", tree.short())),
        score.map(|(overall, target)| format!("overall {overall} (target {:.2})", f64::from(target))),
        Some(format!("{}, {}", outcome.protocol, outcome.independence)),
        Some(count(outcome.rounds, "round")),
        Some(words::with_cost(words::elapsed(&outcome.elapsed), outcome.spent.tokens, outcome.spent.cost)),
    ];
    comment.add(format!("<sub>{}</sub>", text::joined(facts.into_iter().flatten(), " · ")));
    outcome
        .question
        .iter()
        .for_each(|asked| comment.add(format!("**The doer says:** {}", markdown(asked, PARAGRAPH))));
    let steps = outcome.next.iter().take(MAX_ROWS).map(|next| format!("# {}\n{}", next.what, next.command));
    if !outcome.next.is_empty() && !exhibit.is_green() {
        comment.add(fold("What to do next", &fenced(&text::joined(steps, "\n"), 4 * PARAGRAPH)));
    }
    for (id, tests) in outcome.checks.iter().filter_map(|check| Some((&check.id, check.tests.as_ref()?))) {
        let title = format!("Check {}: {}", text::xml(&words::brief(id, LINE)), tests.counts());
        let named = tests.named(MAX_ROWS).join("\n");
        comment.add(if named.is_empty() {
            format!("Check {}: {}.", markdown(id, LINE), tests.counts())
        } else {
            fold(&title, &fenced(&named, 4 * PARAGRAPH))
        });
    }
    for check in outcome.checks.iter().filter(|check| check.passed == Some(false)) {
        let output = text::optional(check.output.as_ref().map(|output| fenced(output, 2 * PARAGRAPH)));
        comment.add(format!("**Failed check:** {}\n\n{output}", markdown(&check.id, LINE)));
    }
    let (caveats, defects): (Vec<_>, Vec<_>) =
        exhibit.standing_findings().into_iter().partition(|finding| finding.state == State::Caveat);
    defects.into_iter().for_each(|finding| comment.add(defect(exhibit, finding)));
    add_folds(comment, exhibit, &caveats);
}

fn place(finding: &FindingView) -> String {
    text::optional(finding.main_evidence().map(|evidence| markdown(&evidence.place(), LINE)))
}

fn defect(exhibit: &Exhibit, finding: &FindingView) -> String {
    let seats = std::iter::once(finding).chain(exhibit.outcome.shown_with(finding)).map(|one| &one.seat);
    let facts = [
        format!("**{} {}**", finding.state, finding.severity),
        if finding.is_reproduced() { "reproduced".into() } else { String::new() },
        place(finding),
        markdown(&text::joined(seats, ", "), LINE),
    ];
    let facts = text::joined(facts.into_iter().filter(|fact| !fact.is_empty()), " · ");
    let paragraph = |lead: &str, words: &str| match words.trim() {
        "" => String::new(),
        words => format!("**{lead}:** {}\n\n", markdown(words, PARAGRAPH)),
    };
    let mut details =
        text::optional(finding.main_evidence().map(|evidence| fenced(&evidence.quote, PARAGRAPH) + "\n"));
    details += &paragraph("Fix", &finding.fix);
    if let Some(repro) = finding.repro.as_ref().filter(|repro| repro.reproduced) {
        let output = fenced(repro.output.as_deref().unwrap_or_default(), PARAGRAPH);
        details +=
            &format!("Reproduction:\n\n{}\nIt printed:\n\n{output}\n", fenced(&repro.script, 2 * PARAGRAPH));
    }
    for answer in &finding.answers {
        details += &paragraph("Answer", &format!("{} ({}): {}", answer.seat, answer.position, answer.reason));
    }
    format!(
        "### {} {}\n\n{facts}\n\n{}{}{}",
        finding.id,
        markdown(&finding.title, LINE),
        paragraph("Scenario", &finding.scenario),
        paragraph("Ruling", finding.why.as_deref().unwrap_or_default()),
        fold("Evidence and fix", &details)
    )
}

fn add_folds(comment: &mut Comment, exhibit: &Exhibit, caveats: &[&FindingView]) {
    let outcome = &exhibit.outcome;
    let rows = caveats.iter().map(|one| [one.id.to_string(), markdown(&one.title, LINE), place(one)]);
    comment.add(fold(&count(caveats.len(), "caveat"), &table(["Id", "Caveat", "Where"], rows)));

    let rows = outcome.criteria.iter().map(|criterion| {
        [
            markdown(&format!("{} {}", criterion.id, criterion.text), LINE),
            exhibit.criterion_state(criterion).to_string(),
            markdown(&exhibit.criterion_grounds(criterion), LINE),
        ]
    });
    comment.add(fold("Criteria", &table(["Criterion", "State", "Evidence"], rows)));

    let rows = outcome.scores.iter().map(|score| {
        let votes = score.votes.iter().map(|vote| {
            let mark = vote.thrown_out.map(|_| " (thrown out)").or(vote.dissent.then_some(" (dissent)"));
            format!("{} {}{}", vote.seat, vote.score, text::optional(mark))
        });
        let consensus = score.consensus.map_or("none".into(), |consensus| format!("{consensus:.1}"));
        [markdown(&score.dimension, LINE), consensus, markdown(&text::joined(votes, ", "), LINE)]
    });
    comment.add(fold("Scores", &table(["Dimension", "Consensus", "Seats"], rows)));

    let settled = (outcome.distinct_findings())
        .filter(|finding| matches!(finding.state, State::Fixed | State::Dismissed | State::Refuted));
    let rows = settled.map(|one| {
        let why = markdown(one.why.as_deref().unwrap_or_default(), LINE);
        [one.id.to_string(), one.state.to_string(), markdown(&one.title, LINE), why]
    });
    comment.add(fold("Fixed, dismissed and refuted", &table(["Id", "State", "Finding", "Why"], rows)));

    let rows = (outcome.decisions.iter()).map(|made| {
        [&made.by, &text::rulings(&made.rulings), &made.reason].map(|words| markdown(words, LINE))
    });
    comment.add(table(["Decided by", "Decision", "Reason"], rows));
}
