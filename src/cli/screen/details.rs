//! How a verdict was reached: criteria, checks, scores, reviewers, decisions and cost.

use console::style;

use super::{Screen, coloured};
use crate::cli::tables;
use crate::pure::events::Role;
use crate::pure::rules::Independence;
use crate::pure::rules::Presentation;
use crate::pure::words::{self, brief, count};
use crate::show::view::{CriterionView, ScoreView, SeatView};

impl Screen<'_> {
    pub(super) fn details(&mut self) {
        self.terms();
        self.checks();
        if let Some(table) = tables::of_protocol(self.outcome) {
            self.line(format!("\n{table}"));
        }
        self.scores();
        self.not_counted();
        self.reviewers();
        self.rounds();
        self.people();
        self.footer();
    }

    fn terms(&mut self) {
        let outcome = self.outcome;
        if self.full || outcome.tree.is_none() {
            self.list("Task", [outcome.task.clone()]);
            let line = |one: &CriterionView| {
                let text = if one.text == outcome.task { "The task is done." } else { &one.text };
                format!("{} {text} {}", one.id, one.grounds)
            };
            self.list("Criteria", outcome.criteria.iter().map(line));
        }
        if !outcome.slices.is_empty() {
            self.heading("Slices");
        }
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
        let (mut lines, most) = (Vec::new(), if self.full { 100 } else { 5 });
        for check in self
            .outcome
            .checks
            .iter()
            .filter(|check| check.passed == Some(true) || (self.full && check.passed.is_none()))
        {
            lines.push(format!(
                "{} {}: {}",
                check.id,
                check.result(),
                check.run.as_deref().unwrap_or("(hidden)")
            ));
            lines
                .extend(check.tests.iter().flat_map(|tests| tests.named(most)).map(|test| brief(&test, 200)));
        }
        self.list("Checks", lines);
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

    fn not_counted(&mut self) {
        let mut lines = Vec::new();
        for score in &self.outcome.scores {
            for vote in &score.votes {
                lines.extend(
                    vote.thrown_out
                        .map(|why| format!("{}'s {} for {}: {why}", vote.seat, vote.score, score.dimension)),
                );
            }
        }
        for seat in &self.outcome.seats {
            lines.extend(
                seat.faults.iter().map(|fault| format!("An answer of {}: {}", seat.name, brief(fault, 400))),
            );
        }
        self.list("Not counted", lines);
    }

    fn reviewers(&mut self) {
        let outcome = self.outcome;
        let tells_all =
            matches!(outcome.presentation(), Presentation::Confidence | Presentation::Recommendations);
        let is_told = |seat: &&SeatView| {
            self.full
                || (seat.summary.is_some() && (tells_all || seat.agent == "builtin:mutants" || seat.unwalled))
        };
        let mut lines = Vec::new();
        for seat in outcome.seats.iter().filter(is_told) {
            let mut about = vec![seat.agent.clone()];
            about.extend(seat.model.clone());
            if let Some(verdict) =
                seat.recommendation.filter(|_| outcome.presentation() == Presentation::Recommendations)
            {
                about.push(format!("recommends {verdict}"));
            }
            if seat.remote {
                about.push("elsewhere".into());
            }
            if seat.unwalled {
                about.push("not in tribunal's sandbox".into());
            }
            let said = seat.summary.as_ref().map(|summary| format!(": {summary}")).unwrap_or_default();
            lines.push(format!("{} ({}){said}", seat.name, about.join(", ")));
        }
        self.list("Reviewers", lines);
    }

    fn rounds(&mut self) {
        let outcome = self.outcome;
        if outcome.history.len() < 2 || !(self.full || outcome.presentation() == Presentation::SideBySide) {
            return;
        }
        self.heading("Rounds");
        for round in &outcome.history {
            let raised =
                outcome.problems.iter().filter(|one| one.round == round.round && one.is_defect()).count();
            let overall = round.overall.map(|overall| format!(", overall {overall:.2}")).unwrap_or_default();
            let (tree, verdict, defects) =
                (round.tree.short(), coloured(round.verdict), count(raised, "defect"));
            self.line(format!("  {}. tree {tree}: {verdict}, {defects}{overall}", round.round));
        }
    }

    fn people(&mut self) {
        let outcome = self.outcome;
        let decisions = outcome.decisions.iter().map(|made| {
            format!(
                "{}: {} ({})",
                made.by,
                Vec::from_iter(made.rulings.iter().map(words::flag)).join(" "),
                made.reason
            )
        });
        self.list("Decisions", decisions);
        if self.full {
            self.list("The doer's concerns", outcome.concerns.clone());
        }
        self.list("Interruptions", outcome.interruptions.iter().map(|cause| brief(cause, 400)));
    }

    fn footer(&mut self) {
        let (outcome, budget) = (self.outcome, self.outcome.budget);
        let mut parts = Vec::new();
        if outcome.rounds == 0 {
            parts.push("No reviewer has been asked yet".into());
        } else {
            parts.push(format!("Round {} of at most {}", outcome.rounds, budget.rounds));
            if outcome.independence != Independence::NoModel {
                parts.push(outcome.panel().into());
            }
        }
        if outcome.same_family {
            parts.push("same_family allowed".into());
        }
        if outcome.seats.iter().any(|seat| seat.role == Role::Doer) {
            parts.push(format!("the doer's attempt {} of at most {}", outcome.dispatches, budget.dispatches));
        }
        if outcome.checks.is_empty() {
            parts.push("no checks".into());
        }
        if outcome.elapsed.total_ms > 0 {
            parts.push(words::with_cost(
                words::elapsed(&outcome.elapsed),
                outcome.spent.tokens,
                outcome.spent.cost,
            ));
        }
        parts.push(format!("sandbox: {}", outcome.wall));
        parts.extend(outcome.tree.as_ref().map(|tree| format!("tree {}", tree.short())));
        parts.extend(outcome.branch.as_ref().map(|branch| format!("on branch {}", words::plain(branch))));
        self.line(format!("\n{}", style(parts.join("; ")).dim()));
    }
}

fn votes(score: &ScoreView) -> String {
    let vote = |vote: &crate::show::view::VoteView| {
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
