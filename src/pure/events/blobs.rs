//! The blobs and texts that an event names, and what each holds.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::Serialize;

use super::{
    Agent, Answer, Body, CheckCommand, Checked, Citation, Claim, Digest, Inherited, Prose, Reproduction,
    Ruling, Score, Terms,
};

/// Blobs on their way into the ledger with the event that names them.
#[derive(Debug, Clone, Default)]
pub struct Blobs(pub BTreeMap<Digest, Vec<u8>>);

impl Blobs {
    pub fn add(&mut self, bytes: impl Into<Vec<u8>>) -> Digest {
        let bytes = bytes.into();
        let digest = Digest::of(&bytes);
        self.0.insert(digest, bytes);
        digest
    }
}

/// What a blob holds. No verdict needs any of them.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Content {
    Diff,
    /// A git object that was read to look a quote up.
    CitedFile,
    /// A reference or a standard.
    Document,
    /// Of `setup`, a visible check or a script.
    Output,
    Text,
    /// A text or output that this earlier case first recorded.
    Inherited(Digest),
    /// Tribunal's own words. They always go, and are never erased.
    Prompts,
    /// Packets, raw agent output, agents' scripts, and hidden checks with their output.
    Private,
}

impl Content {
    /// What the clerk saw, as against what anyone said.
    pub fn is_evidence(self) -> bool {
        matches!(self, Self::Diff | Self::CitedFile | Self::Document | Self::Output)
    }
}

/// So many blobs of each kind.
#[derive(Debug, Clone, Copy, Default, PartialEq, Eq, Serialize, JsonSchema)]
pub struct BlobCount {
    pub diffs: u64,
    /// Cited files with their folders, references and standards.
    pub files: u64,
    pub outputs: u64,
    /// Quotes, scripts and prose.
    pub texts: u64,
    /// Packets, raw agent output and hidden checks.
    pub private: u64,
}

impl BlobCount {
    pub fn add(&mut self, content: Content) {
        match content {
            Content::Diff => self.diffs += 1,
            Content::CitedFile | Content::Document => self.files += 1,
            Content::Output => self.outputs += 1,
            Content::Text | Content::Inherited(_) | Content::Prompts => self.texts += 1,
            Content::Private => self.private += 1,
        }
    }
}

impl std::ops::AddAssign for BlobCount {
    fn add_assign(&mut self, other: Self) {
        self.diffs += other.diffs;
        self.files += other.files;
        self.outputs += other.outputs;
        self.texts += other.texts;
        self.private += other.private;
    }
}

impl Body {
    /// Every blob that the event names.
    pub fn blobs(&self) -> Vec<(Digest, Content)> {
        let mut blobs = self.files();
        self.clone().each_text(&mut |text, content| blobs.extend(text.blob().map(|blob| (blob, content))));
        blobs
    }

    /// The blobs that are not texts.
    pub fn files(&self) -> Vec<(Digest, Content)> {
        match self {
            Self::Frozen(frozen) => files_of_terms(&frozen.terms),
            Self::Offered(offer) => {
                let mut blobs = vec![(offer.diff, Content::Diff)];
                for inherited in &offer.heritage.findings {
                    let scripts = inherited.runs.iter().flat_map(Reproduction::scripts);
                    blobs.extend(
                        scripts.map(|script| (script.run.output, Content::Inherited(inherited.case))),
                    );
                }
                blobs
            }
            Self::Checked(checked) => files_of_checks(checked),
            Self::Carried(carry) => files_of_checks(&carry.checked),
            Self::Dispatched(dispatch) => vec![(dispatch.packet, Content::Private)],
            Self::Answered(answered) => {
                vec![(answered.output, Content::Private), (answered.log, Content::Private)]
            }
            Self::Examined(examination) => {
                let scripts = examination.reproductions.iter().flatten().flat_map(Reproduction::scripts);
                let objects = examination.objects.iter().map(|&object| (object, Content::CitedFile));
                objects.chain(scripts.map(|script| (script.run.output, Content::Output))).collect()
            }
            Self::Interrupted(_)
            | Self::Grouped(_)
            | Self::Adjudicated(_)
            | Self::Decided(_)
            | Self::Excepted(_)
            | Self::Approved(_)
            | Self::Retired(_)
            | Self::Erased(_) => Vec::new(),
        }
    }

    pub fn each_text(&mut self, visit: &mut dyn FnMut(&mut Prose, Content)) {
        let own = &mut |text: &mut Prose| visit(text, Content::Text);
        match self {
            Self::Frozen(frozen) => {
                let terms = &mut frozen.terms;
                own(&mut terms.task);
                terms.criteria.iter_mut().for_each(|criterion| own(&mut criterion.text));
                for slice in terms.series.iter_mut().flat_map(|series| &mut series.slices) {
                    own(&mut slice.task);
                    slice.criteria.iter_mut().for_each(|criterion| own(&mut criterion.text));
                }
            }
            Self::Offered(offer) => {
                offer.subjects.iter_mut().for_each(own);
                for inherited in &mut offer.heritage.findings {
                    texts_of_inherited(inherited, visit);
                }
                for (_, ruled) in &mut offer.heritage.vouched {
                    visit(&mut ruled.reason, Content::Inherited(ruled.case));
                }
            }
            Self::Answered(answered) => {
                answered.answer.each_text(own);
                answered.fault.iter_mut().for_each(own);
            }
            Self::Interrupted(interruption) => own(&mut interruption.cause),
            Self::Decided(decision) => {
                own(&mut decision.reason);
                for ruling in &mut decision.rulings {
                    if let Ruling::Answer(answer) = ruling {
                        own(answer);
                    }
                }
            }
            Self::Excepted(exception) => own(&mut exception.reason),
            Self::Approved(approval) => own(&mut approval.reason),
            Self::Retired(retirement) => own(&mut retirement.reason),
            Self::Erased(erasure) => own(&mut erasure.reason),
            Self::Checked(_)
            | Self::Dispatched(_)
            | Self::Examined(_)
            | Self::Grouped(_)
            | Self::Adjudicated(_)
            | Self::Carried(_) => {}
        }
    }
}

impl Answer {
    pub fn each_text(&mut self, visit: &mut dyn FnMut(&mut Prose)) {
        match self {
            Self::Build(build) => {
                visit(&mut build.summary);
                build.question.iter_mut().for_each(&mut *visit);
                build.concerns.iter_mut().for_each(|concern| visit(&mut concern.text));
            }
            Self::Review(review) => {
                visit(&mut review.summary);
                review.missing.iter_mut().for_each(&mut *visit);
                texts_of_scores(&mut review.scores, visit);
                review.met.iter_mut().for_each(|met| quotes(&mut met.evidence, visit));
                review.findings.iter_mut().for_each(|claim| texts_of_claim(claim, visit));
            }
            Self::Reply(reply) => {
                texts_of_scores(&mut reply.scores, visit);
                for response in &mut reply.answers {
                    visit(&mut response.reason);
                    quotes(&mut response.evidence, visit);
                }
            }
            Self::Fault(why) => visit(why),
        }
    }
}

fn quotes(evidence: &mut [Citation], visit: &mut dyn FnMut(&mut Prose)) {
    evidence.iter_mut().for_each(|citation| visit(&mut citation.quote));
}

fn texts_of_scores(scores: &mut [Score], visit: &mut dyn FnMut(&mut Prose)) {
    for score in scores {
        visit(&mut score.rationale);
        quotes(&mut score.evidence, visit);
    }
}

fn texts_of_claim(claim: &mut Claim, visit: &mut dyn FnMut(&mut Prose)) {
    visit(&mut claim.title);
    visit(&mut claim.scenario);
    visit(&mut claim.fix);
    quotes(&mut claim.evidence, visit);
    claim.replacement.iter_mut().for_each(&mut *visit);
    if let Some(repro) = &mut claim.repro {
        visit(&mut repro.script);
        visit(&mut repro.shows);
    }
}

fn texts_of_inherited(inherited: &mut Inherited, visit: &mut dyn FnMut(&mut Prose, Content)) {
    let content = Content::Inherited(inherited.case);
    texts_of_claim(&mut inherited.claim, &mut |text| visit(text, content));
    for (_, words) in &mut inherited.said {
        visit(words, content);
    }
    for ruled in inherited.ruled.iter_mut().chain(&mut inherited.accepted) {
        visit(&mut ruled.reason, Content::Inherited(ruled.case));
    }
}

fn files_of_terms(terms: &Terms) -> Vec<(Digest, Content)> {
    let mut blobs = vec![(terms.prompts, Content::Prompts)];
    blobs.extend(terms.documents().map(|document| (document.content, Content::Document)));
    let later = terms.series.iter().flat_map(|series| &series.slices).flat_map(|slice| &slice.checks);
    for check in terms.checks.iter().chain(later) {
        if let CheckCommand::Hidden(command) = check.run {
            blobs.push((command, Content::Private));
        }
    }
    for seat in terms.doers.iter().chain(&terms.seats).flat_map(super::Seat::candidates) {
        match &seat.agent {
            Agent::Command { scripts, .. } => {
                blobs.extend(scripts.values().map(|&script| (script, Content::Private)));
            }
            Agent::Preset { recipe: Some(recipe), .. } => blobs.push((*recipe, Content::Private)),
            _ => {}
        }
    }
    blobs
}

fn files_of_checks(checked: &Checked) -> Vec<(Digest, Content)> {
    let runs = checked.setup.iter().chain(checked.scripts.iter().map(|(_, script)| &script.run));
    let mut blobs: Vec<_> = runs.map(|run| (run.output, Content::Output)).collect();
    for check in &checked.checks {
        let content = if check.hidden { Content::Private } else { Content::Output };
        blobs.push((check.run.output, content));
        blobs.extend(check.again.iter().map(|run| run.output).chain(check.tests).map(|blob| (blob, content)));
    }
    blobs
}
