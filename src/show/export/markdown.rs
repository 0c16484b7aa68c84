//! A pull request comment.

use super::text::{self, fenced, markdown, markdown_lines};
use super::{Exhibit, Range, Subject, Tone};
use crate::pure::events::{Oid, Source};
use crate::pure::words::{self, count};
use crate::show::view::{CheckView, Kind, NextView, Outcome, Problem};

/// GitHub takes 65,536 characters. The rest is left for whoever posts it.
const MAX_BYTES: usize = 60_000;
const MAX_ROWS: usize = 30;
const MAX_NAMED_TESTS: usize = 5;
const LINE: usize = 200;
const PARAGRAPH: usize = 1000;
/// More than any scenario that was seen, and little enough that one cannot crowd out the others.
const SCENARIO: usize = 6000;
/// Kept for the commands that follow the problems.
const ROOM_FOR_NEXT: usize = 3000;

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

    fn finish(self) -> String {
        let rest = "**The rest does not fit in a comment.** `tribunal export --format html` has it all.";
        (self.text + if self.is_cut { rest } else { "" }).trim_end().to_owned() + "\n"
    }
}

/// With `web_url`, the repository's address, each place is a link.
pub fn write(subject: &Subject, web_url: Option<&str>) -> String {
    let mut comment = Comment::default();
    if let Some(range) = subject.range() {
        add_range(&mut comment, range);
    }
    for exhibit in subject.exhibits() {
        add_case(&mut comment, exhibit, web_url.zip(exhibit.outcome.change.commit.as_ref()));
    }
    comment.finish()
}

/// `commit` has the judged tree, where the case does not name one that does.
pub(crate) fn of_case(exhibit: &Exhibit, web_url: Option<&str>, commit: Option<&Oid>) -> String {
    let mut comment = Comment::default();
    add_case(&mut comment, exhibit, web_url.zip(commit.or(exhibit.outcome.change.commit.as_ref())));
    comment.finish()
}

/// For a comment that stands beside the lines. With `is_exact`, those are just the ones that a fix would replace.
pub(crate) fn on_its_line(problem: &Problem, is_exact: bool) -> String {
    let fits = |lines: &&str| is_exact && lines.len() < SCENARIO;
    let suggestion = problem.replacement.as_deref().filter(fits).and_then(text::suggestion);
    let title = format!("**{}:** {}", problem.severity, markdown(&problem.title, PARAGRAPH));
    format!("{title}\n\n{}{}\n{}", account(problem), suggestion.unwrap_or_default(), background(problem))
        .trim_end()
        .into()
}

/// The repository's address, and a commit in it.
type Links<'a> = Option<(&'a str, &'a Oid)>;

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

fn add_case(comment: &mut Comment, exhibit: &Exhibit, links: Links) {
    let outcome = &exhibit.outcome;
    let status = text::optional(outcome.status.map(|status| format!(" ({status})")));
    comment.add(format!("## {} Tribunal: {}{status}", light(exhibit.tone()), exhibit.standing));
    let (title, change) = (markdown(&outcome.title, LINE), markdown(&outcome.change.to_string(), LINE));
    comment.add(format!("**{}**<br>{title}<br>Case `{}`: {change}", outcome.summary, outcome.case.short()));
    let remarks = outcome.remarks.iter().map(|remark| format!("- {}", markdown(remark, SCENARIO)));
    comment.add(text::joined(remarks, "\n"));
    for caution in exhibit.cautions() {
        comment.add(format!("> {}", markdown(&caution, PARAGRAPH)));
    }
    if let Some(asked) = &outcome.question {
        comment.add(format!("**The doer says:** {}", markdown_lines(asked, SCENARIO)));
    }
    add_problems(comment, outcome, links);
    if !exhibit.is_green() {
        add_next(comment, &NextView::each_kind_once(&outcome.next));
    }
    add_folds(comment, outcome, links);
    let mut facts = vec![format!("{}, {}", count(outcome.rounds, "round"), outcome.panel())];
    facts.extend(outcome.tree.as_ref().map(|tree| format!("tree `{}`", tree.short())));
    facts.push(words::with_cost(words::elapsed(&outcome.elapsed), outcome.spent.tokens, outcome.spent.cost));
    comment.add(format!("<sub>{}</sub>", facts.join(" · ")));
}

/// All that blocks gets a line. The worst are told whole, for as long as there is room.
fn add_problems(comment: &mut Comment, outcome: &Outcome, links: Links) {
    let mut forms: Vec<(String, String)> = outcome.failed_checks().map(failed_check).collect();
    for (kind, problems) in outcome.lists().filter(|(kind, _)| kind.blocks(outcome.verdict)) {
        forms.push((format!("### {}", kind.heading(outcome.verdict)), String::new()));
        for problem in problems {
            let (id, title) = (problem.id, markdown(&problem.title, LINE));
            let head = format!("**{id} {}:** {title}<br>{}", problem.severity, place(problem, links));
            let quote =
                text::optional(problem.spot.as_ref().map(|spot| fenced(&spot.quote, PARAGRAPH) + "\n"));
            forms.push((head, quote + &account(problem) + &background(problem)));
        }
    }
    for (seat, said) in outcome.bare_concerns() {
        forms.push((
            format!("**Top concern** of {}: {}", markdown(seat, LINE), markdown(said, PARAGRAPH)),
            String::new(),
        ));
    }
    let heads: usize = forms.iter().map(|(head, _)| head.len() + 2).sum();
    let mut room = MAX_BYTES.saturating_sub(comment.text.len() + heads + ROOM_FOR_NEXT);
    let mut is_shortened = false;
    for (head, rest) in forms {
        comment.add(head);
        is_shortened |= rest.len() + 2 > room;
        if !is_shortened {
            room -= rest.len() + 2;
            comment.add(rest);
        }
    }
    if is_shortened {
        comment.add(format!(
            "There is no room to tell them all whole: `tribunal show {}` does.",
            outcome.case.short()
        ));
    }
}

fn failed_check(check: &CheckView) -> (String, String) {
    let cause = text::optional(check.cause.map(|cause| format!(". The failure is {}.", words::cause(cause))));
    let mut printed = check.tests.as_ref().map(|tests| tests.named(MAX_ROWS)).unwrap_or_default();
    printed.extend(check.output.clone());
    let printed = if printed.is_empty() { String::new() } else { fenced(&printed.join("\n"), SCENARIO) };
    (format!("**Check** {} **{}**{cause}", markdown(&check.id, LINE), check.result()), printed)
}

fn place(problem: &Problem, links: Links) -> String {
    let Some(spot) = &problem.spot else { return String::new() };
    let name = markdown(&spot.to_string(), PARAGRAPH);
    match (spot.aside(), links) {
        (Some(aside), _) => format!("{name} ({aside})"),
        (None, Some((repository, commit))) if spot.source == Source::Artifact => {
            let (repository, path) = (repository.trim_end_matches('/'), text::uri(&spot.path));
            format!("[{name}]({repository}/blob/{commit}/{path}#L{}-L{})", spot.line, spot.last_line)
        }
        (None, _) => name,
    }
}

fn paragraph(lead: &str, words: &str) -> String {
    if words.trim().is_empty() {
        String::new()
    } else {
        format!("**{lead}:** {}\n\n", markdown_lines(words, SCENARIO))
    }
}

/// What goes wrong, what showed it, and what to do.
fn account(problem: &Problem) -> String {
    let mut told = paragraph("What happens", &problem.scenario);
    if let Some(script) = &problem.script
        && let Some(output) = &script.output
    {
        told += &format!("{}:\n\n{}\n", script.caption(), fenced(output, 2 * PARAGRAPH));
    }
    told += &paragraph("Fix", &problem.fix);
    for answer in problem.answers.iter().filter(|_| problem.kind == Kind::Question) {
        told +=
            &paragraph("Another view", &format!("{} ({}): {}", answer.seat, answer.position, answer.reason));
    }
    told + &paragraph("Ruling", problem.why.as_deref().unwrap_or_default())
}

fn background(problem: &Problem) -> String {
    let script = text::optional(problem.script.as_ref().map(|script| fenced(&script.script, 3 * PARAGRAPH)));
    format!("{}\n\n<sub>{}</sub>", fold("The script", &script), markdown(&problem.origin(), LINE))
        .trim_start()
        .into()
}

fn add_next(comment: &mut Comment, steps: &[NextView]) {
    let Some((likeliest, others)) = steps.split_first() else { return };
    comment.add(format!(
        "**Next:** {}\n\n{}",
        markdown(&likeliest.what, LINE),
        fenced(&likeliest.command, PARAGRAPH)
    ));
    if !others.is_empty() {
        let others = others.iter().map(|step| format!("# {}\n{}", step.what, step.command));
        comment.add(fold("Other ways on", &fenced(&text::joined(others, "\n"), 2 * PARAGRAPH)));
    }
}

fn add_folds(comment: &mut Comment, outcome: &Outcome, links: Links) {
    for (kind, problems) in
        outcome.lists().filter(|(kind, _)| !kind.blocks(outcome.verdict) && *kind != Kind::Past)
    {
        let rows = problems.iter().map(|one| {
            let more =
                one.why.as_deref().unwrap_or(if kind == Kind::Fixed { one.cure() } else { &one.scenario });
            let told = format!(
                "**{}:** {}<br>{}",
                one.severity,
                markdown(&one.title, LINE),
                markdown_lines(more, PARAGRAPH)
            );
            [one.id.to_string(), told, place(one, links)]
        });
        let summary = format!("{} ({})", kind.heading(outcome.verdict), problems.len());
        comment.add(fold(&summary, &table(["Id", "Finding", "Where"], rows)));
    }

    let rows = outcome.checks.iter().map(|check| {
        let mut result = check.result();
        for test in check.tests.iter().flat_map(|tests| tests.named(MAX_NAMED_TESTS)) {
            result += &format!("<br>{}", markdown(&test, LINE));
        }
        [markdown(&check.id, LINE), result]
    });
    comment.add(fold("Checks", &table(["Check", "Result"], rows)));

    let rows = outcome.criteria.iter().map(|criterion| {
        [
            markdown(&format!("{} {}", criterion.id, criterion.text), LINE),
            criterion.state.to_string(),
            markdown(&criterion.grounds, LINE),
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
    let overall = outcome.overall.zip(outcome.target);
    let overall =
        overall.map(|(overall, target)| format!(": overall {overall:.2}, target {:.2}", f64::from(target)));
    comment.add(fold(
        &format!("Scores{}", text::optional(overall)),
        &table(["Dimension", "Consensus", "Reviewers"], rows),
    ));

    let rows = (outcome.decisions.iter()).map(|made| {
        [&made.by, &text::rulings(&made.rulings), &made.reason].map(|words| markdown(words, LINE))
    });
    comment.add(table(["Decided by", "Decision", "Reason"], rows));
}
