//! What the rest of tribunal may know of a protocol, so that nothing else asks which one it is.

/// The most rounds that any case can be frozen with.
const MOST_ROUNDS: u32 = 100;

pub struct Traits {
    /// Voices score the rubric's dimensions, and a rubric may name the seats.
    pub scores: bool,
    pub has_quick_effort: bool,
    /// With no agent, the built-in seats are the whole panel.
    pub can_do_without_models: bool,
    /// Its verdict speaks of a commit.
    pub judges_code: bool,
    /// Checks and scripts are run.
    pub runs_code: bool,
    /// Caveats go back to the doer.
    pub polishes: bool,
    /// The doer is told more than what it must fix.
    pub passes_advice_on: bool,
    /// Later rounds read only the repair, however large it is.
    pub reads_only_repairs: bool,
    /// The bench is of another model family than the doer.
    pub crosses_families: bool,
    pub seats_a_defence: bool,
    /// The lenses are the protocol: reviewers that name none share them out.
    pub deals_lenses: bool,
    /// Any seats will do, whatever their roles, if there are this many.
    pub fits_any: Option<usize>,
    pub adversary_lens: &'static str,
    /// That of every other reviewer which names none.
    pub shared_lens: Option<&'static str>,
    /// A person may extend them.
    pub max_rounds: u32,
    pub presentation: Presentation,
}

/// What a verdict shows besides its findings.
#[derive(Clone, Copy, PartialEq, Eq)]
pub enum Presentation {
    Scores,
    /// Each charge, with the ruling on it.
    Charges,
    /// Who found what, and every round.
    SideBySide,
    /// Each reviewer's summary, and how sure each finding is.
    Confidence,
    /// Each reviewer's summary, and what it recommends.
    Recommendations,
}

impl Traits {
    pub(super) const USUAL: Self = Self {
        scores: false,
        has_quick_effort: false,
        can_do_without_models: false,
        judges_code: true,
        runs_code: true,
        polishes: false,
        passes_advice_on: false,
        reads_only_repairs: false,
        crosses_families: false,
        seats_a_defence: false,
        deals_lenses: false,
        fits_any: None,
        adversary_lens: "adversary",
        shared_lens: None,
        max_rounds: MOST_ROUNDS,
        presentation: Presentation::Scores,
    };
}
