//! The blobs and texts that an event names, and which of them leave the machine with it.

use std::collections::BTreeMap;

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

/// Whether a blob leaves the machine with its case.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum Sharing {
    /// It goes, and replay needs it.
    Evidence,
    /// It goes, and replay does without it.
    Text,
    /// It goes where that case, which first recorded it, may go.
    Inherited(Digest),
    Private,
}

impl Body {
    /// Every blob that the event names.
    pub fn blobs(&self) -> Vec<(Digest, Sharing)> {
        let mut blobs = self.files();
        self.clone().each_text(&mut |text, sharing| blobs.extend(text.blob().map(|blob| (blob, sharing))));
        blobs
    }

    /// The blobs that are not texts.
    pub fn files(&self) -> Vec<(Digest, Sharing)> {
        match self {
            Self::Frozen(frozen) => files_of_terms(&frozen.terms),
            Self::Offered(offer) => {
                let mut blobs = vec![(offer.diff, Sharing::Evidence)];
                for inherited in &offer.heritage.findings {
                    let scripts = inherited.runs.iter().flat_map(Reproduction::scripts);
                    blobs.extend(
                        scripts.map(|script| (script.run.output, Sharing::Inherited(inherited.case))),
                    );
                }
                blobs
            }
            Self::Checked(checked) => files_of_checks(checked),
            Self::Carried(carry) => files_of_checks(&carry.checked),
            Self::Dispatched(dispatch) => vec![(dispatch.packet, Sharing::Private)],
            Self::Answered(answered) => {
                vec![(answered.output, Sharing::Private), (answered.log, Sharing::Private)]
            }
            Self::Examined(examination) => {
                let scripts = examination.reproductions.iter().flatten().flat_map(Reproduction::scripts);
                let digests =
                    examination.objects.iter().copied().chain(scripts.map(|script| script.run.output));
                digests.map(|digest| (digest, Sharing::Evidence)).collect()
            }
            Self::Interrupted(_)
            | Self::Grouped(_)
            | Self::Adjudicated(_)
            | Self::Decided(_)
            | Self::Excepted(_)
            | Self::Approved(_)
            | Self::Retired(_) => Vec::new(),
        }
    }

    pub fn each_text(&mut self, visit: &mut dyn FnMut(&mut Prose, Sharing)) {
        let own = &mut |text: &mut Prose| visit(text, Sharing::Text);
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
                for inherited in &mut offer.heritage.findings {
                    texts_of_inherited(inherited, visit);
                }
                for (_, ruled) in &mut offer.heritage.vouched {
                    visit(&mut ruled.reason, Sharing::Inherited(ruled.case));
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
    if let Some(repro) = &mut claim.repro {
        visit(&mut repro.script);
        visit(&mut repro.shows);
    }
}

fn texts_of_inherited(inherited: &mut Inherited, visit: &mut dyn FnMut(&mut Prose, Sharing)) {
    let sharing = Sharing::Inherited(inherited.case);
    texts_of_claim(&mut inherited.claim, &mut |text| visit(text, sharing));
    for (_, words) in &mut inherited.said {
        visit(words, sharing);
    }
    for ruled in inherited.ruled.iter_mut().chain(&mut inherited.accepted) {
        visit(&mut ruled.reason, Sharing::Inherited(ruled.case));
    }
}

fn files_of_terms(terms: &Terms) -> Vec<(Digest, Sharing)> {
    let mut blobs = vec![(terms.prompts, Sharing::Evidence)];
    blobs.extend(terms.documents().map(|document| (document.content, Sharing::Evidence)));
    let later = terms.series.iter().flat_map(|series| &series.slices).flat_map(|slice| &slice.checks);
    for check in terms.checks.iter().chain(later) {
        if let CheckCommand::Hidden(command) = check.run {
            blobs.push((command, Sharing::Private));
        }
    }
    for seat in terms.doers.iter().chain(&terms.seats) {
        match &seat.agent {
            Agent::Command { scripts, .. } => {
                blobs.extend(scripts.values().map(|&script| (script, Sharing::Private)));
            }
            Agent::Preset { recipe: Some(recipe), .. } => blobs.push((*recipe, Sharing::Private)),
            _ => {}
        }
    }
    blobs
}

fn files_of_checks(checked: &Checked) -> Vec<(Digest, Sharing)> {
    let runs = checked.setup.iter().chain(checked.scripts.iter().map(|(_, script)| &script.run));
    let mut blobs: Vec<_> = runs.map(|run| (run.output, Sharing::Evidence)).collect();
    for check in &checked.checks {
        let sharing = if check.hidden { Sharing::Private } else { Sharing::Evidence };
        blobs.push((check.run.output, sharing));
        blobs.extend(check.again.iter().map(|run| (run.output, sharing)));
    }
    blobs
}
