//! A verdict as one screen that a person can act on.

use console::{StyledObject, style};

use super::tables;
use crate::events::Cause;
use crate::events::{Protocol, Verdict};
use crate::rules::{Independence, Pass, State};
use crate::view::words::{self, brief, count, plain};
use crate::view::{FindingView, Outcome, ScoreView};

/// How many findings of a kind the short form lists.
const MAX_LISTED: usize = 12;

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

/// Text from users and models reaches it only through `text` and `short`, which make it safe.
pub struct Screen<'a> {
    outcome: &'a Outcome,
    /// Everything, in every seat's words.
    full: bool,
    out: String,
}

pub fn verdict(outcome: &Outcome, full: bool) -> String {
    let mut screen = Screen { outcome, full, out: String::new() };
    screen.headline();
    screen.checks();
    screen.scores();
    screen.findings();
    screen.people();
    screen.footer();
    screen.out
}

impl Screen<'_> {
    fn line(&mut self, line: impl AsRef<str>) {
        self.out.extend([line.as_ref().trim_end(), "\n"]);
    }

    fn heading(&mut self, title: &str) {
        self.line(format!("\n{}", style(title).bold()));
    }

    fn heading_over<T>(&mut self, items: &[T], title: &str) {
        if !items.is_empty() {
            self.heading(title);
        }
    }

    fn text(&mut self, indent: usize, text: &str) {
        let margin = " ".repeat(indent);
        let options = textwrap::Options::new(width()).initial_indent(&margin).subsequent_indent(&margin);
        if !text.trim().is_empty() {
            self.line(textwrap::fill(
                &plain(text.trim_end()),
                options.word_splitter(textwrap::WordSplitter::NoHyphenation),
            ));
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

    fn headline(&mut self) {
        let outcome = self.outcome;
        let pass = outcome.pass.filter(|&pass| pass != Pass::Ship).map(|pass| pass.to_string());
        let independence = match outcome.independence {
            Independence::NoModel => "no model sat".into(),
            other if outcome.same_family => format!("{other}, same_family allowed"),
            other => other.to_string(),
        };
        let notes = [outcome.status.map(String::from), pass, Some(independence)].into_iter().flatten();
        self.line(format!(
            "{} ({})  case {}",
            coloured(outcome.verdict),
            notes.collect::<Vec<_>>().join("; "),
            outcome.case.short()
        ));
        outcome.reasons.iter().for_each(|reason| self.text(2, &format!("{}.", reason.trim_end_matches('.'))));
        outcome.lineage.iter().for_each(|lineage| self.text(2, &format!("{lineage}.")));
        outcome.left_out.iter().for_each(|stray| self.text(2, &format!("Not judged: {stray}.")));
        outcome.withheld.iter().for_each(|withheld| self.text(2, &format!("Withheld: {withheld}.")));
        outcome.erasures.iter().for_each(|erasure| self.text(2, erasure));
        if !outcome.waiting.is_empty() {
            self.text(2, &format!("Waiting for {}.", outcome.waiting.join(", ")));
        }
        outcome.question.iter().for_each(|question| self.text(2, &format!("The doer says: {question}")));
        if self.full || outcome.tree.is_none() {
            self.heading("Task");
            self.text(2, &outcome.task);
        }
        let is_unvouched = |criterion: &&crate::view::CriterionView| {
            criterion.vouched_by.is_empty() && outcome.verdict == Some(Verdict::Escalate)
        };
        let criteria: Vec<_> = outcome
            .criteria
            .iter()
            .filter(|c| self.full || outcome.tree.is_none() || is_unvouched(c))
            .collect();
        self.heading_over(&criteria, "Criteria");
        for criterion in criteria {
            let by = if criterion.vouched_by.is_empty() {
                "nothing yet".into()
            } else {
                criterion.vouched_by.join(", ")
            };
            self.text(2, &format!("{} {} (vouched for by {by})", criterion.id, criterion.text));
        }
        self.heading_over(&outcome.slices, "Slices");
        for (number, slice) in (1..).zip(&outcome.slices) {
            let state = slice
                .case
                .map_or("not started".into(), |case| format!("{} {}", case.short(), coloured(slice.verdict)));
            self.line(format!(
                "  {number}. {}: {state}",
                brief(slice.task.lines().next().unwrap_or_default(), 60)
            ));
        }
    }

    fn checks(&mut self) {
        let checks = self
            .outcome
            .checks
            .iter()
            .filter(|check| self.full || check.passed == Some(false) || check.tests.is_some());
        let checks: Vec<_> = checks.collect();
        self.heading_over(&checks, "Checks");
        for check in checks {
            let result = check.passed.map_or("not run", |passed| {
                if passed {
                    "passed"
                } else if check.timed_out {
                    "ran out of time"
                } else {
                    "failed"
                }
            });
            let counts =
                check.tests.as_ref().map(|tests| format!(" ({})", tests.counts())).unwrap_or_default();
            self.text(
                2,
                &format!("{} {result}{counts}: {}", check.id, check.run.as_deref().unwrap_or("(hidden)")),
            );
            let most = if self.full { 100 } else { 5 };
            for test in check.tests.iter().flat_map(|tests| tests.named(most)) {
                self.text(4, &brief(&test, 200));
            }
            check
                .output
                .iter()
                .flat_map(|output| output.lines())
                .for_each(|line| self.line(format!("    {}", style(brief_line(line)).dim())));
        }
        if self.outcome.rounds == 0
            && self.outcome.checks.iter().any(|check| {
                check.passed == Some(false) && !matches!(check.cause, Some(Cause::New | Cause::Flaky))
            })
        {
            self.text(2, "If it passes in your checkout, it may need `borrow`, `setup`, `env` or `read` under `[workspace]`.");
        }
    }

    fn scores(&mut self) {
        let outcome = self.outcome;
        let Some(target) = outcome.target.filter(|_| !outcome.scores.is_empty()) else { return };
        let overall = outcome
            .overall
            .zip(outcome.overall_exact)
            .map_or("none".into(), |(rounded, exact)| format!("{rounded:.2} ({exact})"));
        self.heading(&format!("Scores: overall {overall}, target {:.2}", f64::from(target)));
        let widest = outcome.scores.iter().map(|score| score.dimension.chars().count()).max().unwrap_or(0);
        for score in &outcome.scores {
            let consensus = score.consensus.map_or("none".into(), |consensus| format!("{consensus:.1}"));
            let blocked = if score.blocked { "  (blocked)" } else { "" };
            self.text(2, &format!("{:widest$}  {consensus:>4}   {}{blocked}", score.dimension, votes(score)));
            for vote in score.votes.iter().filter(|vote| vote.thrown_out.is_none()) {
                if self.full || vote.dissent || score.consensus.is_none() {
                    self.short(4, &format!("{}: {}", vote.seat, vote.rationale), 2);
                }
            }
        }
    }

    fn findings(&mut self) {
        let outcome = self.outcome;
        if let Some(table) = tables::of_protocol(outcome) {
            self.line(format!("\n{table}"));
        }
        let is_current =
            |finding: &FindingView| finding.stands || (finding.round == outcome.rounds && finding.round > 0);
        let is_tabled = matches!(outcome.protocol, Protocol::Trial | Protocol::Twin);
        let sections = [
            ("Defects", State::Confirmed),
            ("For a person to decide", State::Open),
            ("Deferred", State::Deferred),
            ("Caveats", State::Caveat),
            ("Notes", State::Note),
            ("Dismissed", State::Dismissed),
            ("Fixed", State::Fixed),
            ("Thrown out", State::Refuted),
        ];
        for (title, state) in sections {
            let is_shown = |finding: &&FindingView| match state {
                _ if self.full => true,
                State::Open | State::Deferred => true,
                State::Confirmed => outcome.protocol != Protocol::Trial,
                State::Fixed => !is_tabled,
                State::Note | State::Dismissed => is_current(finding) && !is_tabled,
                State::Caveat | State::Refuted => is_current(finding),
            };
            let listed: Vec<_> = outcome
                .distinct_findings()
                .filter(|finding| finding.state == state)
                .filter(is_shown)
                .collect();
            if listed.is_empty() {
                continue;
            } else if state == State::Fixed && !self.full {
                self.heading(&format!(
                    "Fixed: {}",
                    listed.iter().map(|finding| finding.id.to_string()).collect::<Vec<_>>().join(", ")
                ));
                continue;
            }
            self.heading(title);
            let shown = if self.full { listed.len() } else { listed.len().min(MAX_LISTED) };
            listed[..shown].iter().for_each(|finding| self.finding(finding));
            if shown < listed.len() {
                self.line(format!(
                    "  and {} more: tribunal show {}",
                    listed.len() - shown,
                    outcome.case.short()
                ));
            }
        }
        let thrown = outcome.scores.iter().flat_map(|score| {
            score.votes.iter().filter_map(move |vote| {
                Some(format!("{}'s {} for {}: {}", vote.seat, vote.score, score.dimension, vote.thrown_out?))
            })
        });
        let faults = outcome
            .seats
            .iter()
            .flat_map(|seat| seat.faults.iter().map(|fault| format!("An answer of {}: {fault}", seat.name)));
        let thrown: Vec<String> = thrown.chain(faults).collect();
        self.heading_over(&thrown, "Not counted");
        thrown.iter().for_each(|line| self.short(2, line, 2));
    }

    fn finding(&mut self, finding: &FindingView) {
        let outcome = self.outcome;
        let others: Vec<&FindingView> = outcome.shown_with(finding).collect();
        let mut seats = vec![finding.seat.as_str()];
        for other in &others {
            if !seats.contains(&other.seat.as_str()) {
                seats.push(&other.seat);
            }
        }
        let scripts = || others.iter().chain([&finding]).filter_map(|one| one.repro.as_ref());
        let proof = match scripts().filter(|repro| repro.reproduced).map(|repro| repro.introduced).max() {
            Some(true) => Some("reproduced, introduced by this change".to_owned()),
            Some(false) => Some("reproduced".into()),
            None => None,
        };
        let tags = [
            Some(finding.severity.to_string()),
            finding
                .confidence
                .filter(|_| self.full || outcome.protocol == Protocol::Lenses)
                .map(|c| format!("confidence {:.2}", f64::from(c))),
            finding.mark.map(|mark| mark.to_string()),
            finding.criterion.clone(),
            proof,
            Some(format!("from {}", seats.join(", "))),
            (self.full || finding.inherited_from.is_some()).then(|| finding.when()),
        ];
        self.short(2, &format!("{} {}", finding.id, finding.title), 2);
        let is_weighty =
            self.full || matches!(finding.state, State::Confirmed | State::Open | State::Deferred);
        if is_weighty || finding.mark.is_some() || outcome.protocol == Protocol::Lenses {
            self.line(format!(
                "     {}",
                style(brief(&tags.into_iter().flatten().collect::<Vec<_>>().join(", "), 2 * width())).dim()
            ));
        }
        let cited: Vec<_> = if self.full {
            finding.evidence.iter().collect()
        } else {
            Vec::from_iter(finding.main_evidence())
        };
        // A break's scenario shows its line already.
        for evidence in cited
            .into_iter()
            .filter(|evidence| evidence.path != "@task" && !finding.title.ends_with(&evidence.place()))
        {
            let (place, lost) =
                (brief(&evidence.place(), 200), if evidence.located.is_none() { " (not found)" } else { "" });
            let quote = brief(&evidence.quote, width().saturating_sub(place.len() + 8).max(30));
            self.line(format!("     {}{lost}  {quote}", style(place).cyan()));
        }
        if is_weighty || finding.state == State::Caveat {
            self.short(5, &finding.scenario, if finding.state == State::Open { 6 } else { 3 });
        }
        if self.full || (is_weighty && others.is_empty()) {
            self.short(
                5,
                &Some(&finding.fix)
                    .filter(|fix| !fix.is_empty())
                    .map(|fix| format!("Fix: {fix}"))
                    .unwrap_or_default(),
                2,
            );
        }
        let is_argued =
            self.full || matches!(finding.state, State::Open | State::Dismissed) || finding.mark.is_some();
        for answer in finding.answers.iter().filter(|_| is_argued) {
            let quote = if answer.supported { "" } else { ", with no quote" };
            self.short(5, &format!("{} ({}{quote}): {}", answer.seat, answer.position, answer.reason), 3);
        }
        if let Some(repro) = finding.repro.as_ref().filter(|repro| repro.output.is_some()) {
            let printed = repro.output.as_deref().unwrap_or_default();
            match &repro.why_not {
                Some(why) if is_argued || is_weighty => {
                    self.short(5, &format!("Not reproduced: {why}. {printed}"), 3)
                }
                None if is_argued => self.short(5, &format!("The clerk reproduced it: {printed}"), 3),
                _ => {}
            }
        }
        finding.why.iter().for_each(|why| self.short(5, &format!("Why: {why}"), 2));
        for other in others.into_iter().filter(|_| self.full).collect::<Vec<_>>() {
            self.text(
                5,
                &format!(
                    "{} ({}): {}. {}",
                    other.seat,
                    other.state,
                    other.title.trim_end_matches('.'),
                    other.scenario
                ),
            );
        }
    }

    fn people(&mut self) {
        let outcome = self.outcome;
        // Where scores or votes send the work back, the seats' top concerns are all that there is to act on.
        let is_unexplained = outcome.verdict == Some(Verdict::Iterate)
            && !outcome.findings.iter().any(|f| f.state == State::Confirmed);
        let tells_all =
            self.full || is_unexplained || matches!(outcome.protocol, Protocol::Lenses | Protocol::Plan);
        let is_told =
            |seat: &&crate::view::SeatView| tells_all || seat.agent == "builtin:mutants" || seat.unwalled;
        let seats: Vec<_> =
            outcome.seats.iter().filter(is_told).filter(|seat| self.full || seat.summary.is_some()).collect();
        self.heading_over(&seats, "Seats");
        for seat in seats {
            let about = [
                Some(seat.agent.clone()),
                seat.model.clone(),
                seat.recommendation
                    .filter(|_| outcome.protocol == Protocol::Plan)
                    .map(|verdict| format!("recommends {verdict}")),
                seat.remote.then(|| "elsewhere".into()),
                seat.unwalled.then(|| "not walled by tribunal".into()),
            ];
            let about = about.into_iter().flatten().collect::<Vec<_>>().join(", ");
            self.short(
                2,
                &format!(
                    "{} ({about}){}",
                    seat.name,
                    seat.summary.iter().map(|summary| format!(": {summary}")).collect::<String>()
                ),
                3,
            );
        }
        if outcome.history.len() > 1 && (self.full || outcome.protocol == Protocol::Twin) {
            self.heading("Rounds");
            for round in &outcome.history {
                let raised = outcome
                    .distinct_findings()
                    .filter(|finding| finding.round == round.round && finding.is_defect())
                    .count();
                let overall =
                    round.overall.map(|overall| format!(", overall {overall:.2}")).unwrap_or_default();
                self.line(format!(
                    "  {}. tree {}: {}, {}{overall}",
                    round.round,
                    round.tree.short(),
                    coloured(round.verdict),
                    count(raised, "defect")
                ));
            }
        }
        let decisions = outcome.decisions.iter().map(|made| {
            format!(
                "{}: {} ({})",
                made.by,
                made.rulings.iter().map(words::flag).collect::<Vec<_>>().join(" "),
                made.reason
            )
        });
        let concerns = outcome.concerns.iter().filter(|_| self.full).cloned().collect();
        for (title, lines) in [
            ("Decisions", decisions.collect()),
            ("The doer's concerns", concerns),
            ("Interruptions", outcome.interruptions.clone()),
        ] {
            let lines: Vec<String> = lines;
            self.heading_over(&lines, title);
            lines.iter().for_each(|line| self.short(2, line, 2));
        }
    }

    fn footer(&mut self) {
        let (outcome, budget) = (self.outcome, self.outcome.budget);
        let has_doer = outcome.seats.iter().any(|seat| seat.role == crate::events::Role::Doer);
        let passed = outcome.checks.iter().filter(|check| check.passed == Some(true)).count();
        let used = [
            Some(format!("Round {} of {}", outcome.rounds, budget.rounds)),
            has_doer.then(|| format!("dispatch {} of {}", outcome.dispatches, budget.dispatches)),
            Some(if outcome.checks.is_empty() {
                "no checks".into()
            } else {
                format!("{passed} of {} passed", count(outcome.checks.len(), "check"))
            }),
            (outcome.elapsed.total_ms > 0).then(|| {
                words::with_cost(words::elapsed(&outcome.elapsed), outcome.spent.tokens, outcome.spent.cost)
            }),
            Some(format!("wall: {}", outcome.wall)),
            outcome.tree.as_ref().map(|tree| format!("tree {}", tree.short())),
            outcome.branch.as_ref().map(|branch| format!("on branch {branch}")),
        ];
        self.line(format!("\n{}", style(used.into_iter().flatten().collect::<Vec<_>>().join("; ")).dim()));
        self.heading_over(&outcome.next, "Next");
        let shown = if self.full { outcome.next.len() } else { outcome.next.len().min(3 * MAX_LISTED) };
        let widest = outcome.next.iter().map(|next| next.what.chars().count().min(44)).max().unwrap_or(0);
        for next in &outcome.next[..shown] {
            self.line(format!("  {:widest$}  {}", brief(&next.what, 44), style(plain(&next.command)).cyan()));
        }
    }
}

/// A line of output, with its indentation.
fn brief_line(line: &str) -> String {
    plain(line).chars().take(2 * width()).collect()
}

fn votes(score: &ScoreView) -> String {
    let vote = |vote: &crate::view::VoteView| {
        let first = vote.first.map(|first| format!("{first} then ")).unwrap_or_default();
        let mark = if vote.thrown_out.is_some() {
            " (thrown out)"
        } else if vote.dissent {
            " (dissent)"
        } else {
            ""
        };
        format!("{} {first}{}{mark}", vote.seat, vote.score)
    };
    score.votes.iter().map(vote).collect::<Vec<_>>().join(", ")
}
