//! Scores against the target, round by round: one small plot for the overall, and one for each dimension.

use crate::show::view::{Outcome, RoundView, VoteView};

/// The part of the plot's `viewBox` that the scores take up.
const LEFT: f64 = 22.0;
const WIDTH: f64 = 190.0;
const BOTTOM: f64 = 128.0;
const HEIGHT: f64 = 116.0;
const MAX_LABELLED_ROUNDS: usize = 8;

pub struct Plot {
    pub title: String,
    /// The latest round's value.
    pub last: String,
    pub target: f64,
    /// Each grid line's height and label.
    pub grid: Vec<(f64, String)>,
    /// Each round's place and number.
    pub rounds: Vec<(f64, usize)>,
    /// SVG path data, broken where a round has no value.
    pub path: String,
    pub marks: Vec<Mark>,
}

pub struct Mark {
    pub x: f64,
    pub y: f64,
    pub kind: &'static str,
    pub label: String,
}

/// `share` is from 0 to 1.
fn height(share: f64) -> f64 {
    (BOTTOM - share * HEIGHT).round()
}

pub fn all(outcome: &Outcome) -> Vec<Plot> {
    let Some(latest) = outcome.history.iter().rfind(|round| !round.scores.is_empty()) else {
        return Vec::new();
    };
    let overall = plot(outcome, "overall", 1.0, |round| (round.overall, &[]));
    let dimensions = latest.scores.iter().enumerate().map(|(index, score)| {
        plot(outcome, &score.dimension, 10.0, |round| {
            round.scores.get(index).map_or((None, &[]), |score| (score.consensus, &score.votes))
        })
    });
    [overall].into_iter().chain(dimensions).collect()
}

fn plot(
    outcome: &Outcome,
    title: &str,
    top: f64,
    read: impl Fn(&RoundView) -> (Option<f64>, &[VoteView]),
) -> Plot {
    let number = |value: f64| format!("{value:.*}", if top > 1.0 { 1 } else { 3 });
    let step = WIDTH / outcome.history.len() as f64;
    let mut plot = Plot {
        title: title.into(),
        last: String::new(),
        target: height(outcome.target.map_or(0.0, f64::from)),
        grid: [0.0, 0.5, 1.0].map(|share| (height(share), (share * top).to_string())).into(),
        rounds: Vec::new(),
        path: String::new(),
        marks: Vec::new(),
    };
    let mut pen = 'M';
    for (index, round) in outcome.history.iter().enumerate() {
        let (x, (value, votes)) = ((LEFT + step * (index as f64 + 0.5)).round(), read(round));
        if index % outcome.history.len().div_ceil(MAX_LABELLED_ROUNDS) == 0 {
            plot.rounds.push((x, round.round));
        }
        plot.last = value.map_or("none".into(), number);
        if let Some(value) = value {
            let (y, label) = (height(value / top), format!("Round {}: {}", round.round, number(value)));
            plot.path += &format!("{pen}{x} {y}");
            plot.marks.push(Mark { x, y, kind: "consensus", label });
        }
        pen = if value.is_some() { 'L' } else { 'M' };
        // Side by side, so that equal scores do not hide each other.
        let gap = (step * 0.7 / votes.len() as f64).min(11.0);
        for (place, vote) in votes.iter().enumerate() {
            let kind =
                vote.thrown_out.map(|_| "thrown-out").or(vote.dissent.then_some("dissent")).unwrap_or("vote");
            plot.marks.push(Mark {
                x: (x + gap * (place as f64 - (votes.len() - 1) as f64 / 2.0)).round(),
                y: height(f64::from(vote.score) / top),
                kind,
                label: format!("Round {}, {}: {} ({kind})", round.round, vote.seat, vote.score),
            });
        }
    }
    plot
}
