//! What is wrong, worst first. Whatever blocks the work is told whole.

use console::style;

use super::{Screen, width};
use crate::pure::events::{Cause, Source, Verdict};
use crate::pure::rules::Presentation;
use crate::pure::words::{self, brief, plain, some_of};
use crate::show::view::{FindingView, Kind, Problem, ReproView};

/// How many findings of a kind that does not block the short form lists.
const MAX_LISTED: usize = 12;
const MAX_QUOTED_LINES: usize = 6;
const INDENT: usize = 6;

impl Screen<'_> {
    pub(super) fn problems(&mut self) {
        let outcome = self.outcome;
        self.failed_checks();
        for (kind, problems) in outcome.lists() {
            self.problems_of_a_kind(kind, problems);
        }
        self.list(
            "Each reviewer's top concern",
            outcome.bare_concerns().map(|(seat, said)| format!("{seat}: {said}")),
        );
        let unconfirmed = outcome.criteria.iter().filter(|one| one.vouched_by.is_empty());
        if outcome.verdict == Some(Verdict::Escalate) && !outcome.history.is_empty() {
            self.list(
                "Criteria that nothing confirms",
                unconfirmed.map(|one| format!("{} {}", one.id, one.text)),
            );
        }
    }

    fn failed_checks(&mut self) {
        let outcome = self.outcome;
        for check in outcome.failed_checks() {
            self.heading(&format!("Check {} {}", plain(&check.id), check.result()));
            self.text(2, check.run.as_deref().unwrap_or("(hidden)"));
            if let Some(cause) = check.cause {
                self.text(2, &format!("The failure is {}.", words::cause(cause)));
            }
            let most = if self.full { 100 } else { 20 };
            for test in check.tests.iter().flat_map(|tests| tests.named(most)) {
                self.text(2, &test);
            }
            self.printed(2, check.output.as_deref().unwrap_or_default());
        }
        let may_be_the_sandbox =
            outcome.failed_checks().any(|check| !matches!(check.cause, Some(Cause::New | Cause::Flaky)));
        if outcome.rounds == 0 && may_be_the_sandbox {
            self.text(2, "If it passes in your checkout, it may need `borrow`, `setup`, `env` or `read` under `[workspace]`.");
        }
    }

    fn problems_of_a_kind(&mut self, kind: Kind, problems: &[Problem]) {
        let outcome = self.outcome;
        let heading = kind.heading(outcome.verdict);
        if self.full || kind.blocks(outcome.verdict) {
            self.heading(heading);
            for (index, problem) in problems.iter().enumerate() {
                if index > 0 {
                    self.line("");
                }
                self.whole(problem);
            }
            return;
        }
        if kind == Kind::Fixed {
            self.heading(&format!(
                "Fixed: {}",
                some_of(problems.iter().map(|one| one.id.to_string()), 2 * MAX_LISTED)
            ));
            return;
        }
        let is_current =
            |problem: &&Problem| problem.stands || (problem.round == outcome.rounds && problem.round > 0);
        let current: Vec<&Problem> = problems.iter().filter(is_current).collect();
        if current.is_empty() {
            return;
        }
        self.heading(heading);
        for problem in current.iter().take(MAX_LISTED) {
            self.title_and_place(problem);
            for answer in problem.answers.iter().filter(|_| kind == Kind::Dismissed || problem.mark.is_some())
            {
                self.short(INDENT, &format!("{} ({}): {}", answer.seat, answer.position, answer.reason), 3);
            }
            if let Some(why) = &problem.why {
                self.short(INDENT, &format!("Why: {why}"), 2);
            }
        }
        if current.len() > MAX_LISTED {
            self.line(format!(
                "  and {} more: tribunal show {}",
                current.len() - MAX_LISTED,
                outcome.case.short()
            ));
        }
    }

    fn title_and_place(&mut self, problem: &Problem) {
        let start = self.out.len();
        self.text(INDENT, &format!("{}: {}", problem.severity, problem.title));
        let id = format!("  {:width$} ", problem.id.to_string(), width = INDENT - 3);
        self.out.replace_range(start..start + INDENT, &style(id).bold().to_string());
        if let Some(spot) = &problem.spot {
            let place = style(brief(&format!("{}:{}", self.reachable(&spot.path), spot.line), 1000)).cyan();
            let aside = spot.aside().map(|aside| format!(" ({aside})")).unwrap_or_default();
            self.line(format!("{:INDENT$}{place}{aside}", ""));
        }
    }

    fn whole(&mut self, problem: &Problem) {
        self.title_and_place(problem);
        if let Some(spot) = &problem.spot {
            let quote = textwrap::dedent(&spot.quote);
            self.printed(INDENT, &Vec::from_iter(quote.lines().take(MAX_QUOTED_LINES)).join("\n"));
        }
        self.text(INDENT, &problem.scenario);
        if let Some(script) = &problem.script {
            self.script(script);
        }
        if !problem.fix.is_empty() {
            self.text(INDENT, &format!("Fix: {}", problem.fix));
        }
        let is_argued = self.full || problem.kind == Kind::Question || problem.mark.is_some();
        for answer in problem.answers.iter().filter(|_| is_argued) {
            let quote = if answer.supported { "" } else { ", with no quote" };
            self.text(INDENT, &format!("{} ({}{quote}): {}", answer.seat, answer.position, answer.reason));
        }
        if let Some(why) = &problem.why {
            self.text(INDENT, &format!("Why: {why}"));
        }
        let mut origin = problem.origin();
        if let Some(confidence) = problem
            .confidence
            .filter(|_| self.full || self.outcome.presentation() == Presentation::Confidence)
        {
            origin += &format!("; confidence {:.2}", f64::from(confidence));
        }
        self.line(format!("{:INDENT$}{}", "", style(brief(&origin, 2 * width())).dim()));
        if self.full {
            self.citations(problem);
            for other in &problem.others {
                let (seat, title) = (&other.seat, other.title.trim_end_matches('.'));
                self.text(
                    INDENT,
                    &format!("In the words of {seat} ({}): {title}. {}", other.state, other.scenario),
                );
            }
        }
    }

    fn script(&mut self, script: &ReproView) {
        let Some(output) = &script.output else { return };
        self.text(INDENT, &format!("{}:", script.caption()));
        self.printed(INDENT, if output.is_empty() { "(nothing)" } else { output });
    }

    fn citations(&mut self, finding: &FindingView) {
        for evidence in finding
            .evidence
            .iter()
            .filter(|one| finding.evidence.len() > 1 || one.located != Some(Source::Artifact))
        {
            let lost = if evidence.located.is_none() { " (not found)" } else { "" };
            let (place, quote) = (brief(&evidence.place(), 200), brief(&evidence.quote, 60));
            self.line(format!("{:INDENT$}Cites {place}{lost}  {quote}", ""));
        }
    }
}
