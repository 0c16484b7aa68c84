//! Signed bytes, and the proof that they were checked.

use chrono::{DateTime, SubsecRound, Utc};

use super::{Answer, Blobs, Body, Digest, Event, Prose, PublicKey, SecretKey, Verifier, to_json};

pub const EVENT_MEDIA_TYPE: &str = "application/vnd.tribunal.event+json";
pub const MAX_EVENT_BYTES: usize = 32 << 20;

/// DSSE's pre-authentication encoding: what a signature covers.
pub fn dsse_message(media_type: &str, body: &[u8]) -> Vec<u8> {
    [format!("DSSEv1 {} {media_type} {} ", media_type.len(), body.len()).as_bytes(), body].concat()
}

/// An event as it is stored and sent. Nothing about it has been checked.
#[derive(Debug, Clone, PartialEq, Eq)]
pub struct Signed {
    pub body: Vec<u8>,
    pub signature: Vec<u8>,
}

impl Signed {
    /// Signs `body` as the next event of `link`'s case, or as a first event where there is no link.
    pub fn new(key: &SecretKey, link: Option<Link>, time: DateTime<Utc>, body: Body) -> Self {
        let body = to_json(&Event {
            case: link.map(|link| link.case),
            follows: link.map(|link| link.follows),
            author: key.public(),
            time: time.trunc_subsecs(3),
            body,
        });
        Self { signature: key.sign(&dsse_message(EVENT_MEDIA_TYPE, &body)), body }
    }

    /// As [`Self::new`], with each text of `body` moved into `blobs`, as format 2 has it.
    pub fn sealed(
        key: &SecretKey,
        link: Option<Link>,
        time: DateTime<Utc>,
        mut body: Body,
        blobs: &mut Blobs,
    ) -> Self {
        let record = link.map_or_else(|| Digest::of(time.to_rfc3339()), |link| link.case);
        body.each_text(&mut |text, _| {
            if let Some(blob) = text.seal(|text| key.salt(&record.0, text)) {
                blobs.add(blob);
            }
        });
        Self::new(key, link, time, body)
    }

    pub fn id(&self) -> Digest {
        Digest::of(&self.body)
    }

    /// Checks the signature against the author that the same bytes name.
    pub fn verify(&self, verifier: &mut Verifier) -> Result<Verified, String> {
        let event = self.take_on_trust()?;
        if !self.is_by(event.author, verifier) {
            return Err("its signature does not match its bytes".into());
        }
        Ok(event)
    }

    pub(crate) fn is_by(&self, author: PublicKey, verifier: &mut Verifier) -> bool {
        verifier.verifies(author, &dsse_message(EVENT_MEDIA_TYPE, &self.body), &self.signature)
    }

    /// For an event that a later signature seals. The caller must check that one, and fold up to it.
    pub(crate) fn take_on_trust(&self) -> Result<Verified, String> {
        if self.body.len() > MAX_EVENT_BYTES {
            return Err(format!("it is larger than the limit of {} MiB", MAX_EVENT_BYTES >> 20));
        }
        let event =
            serde_json::from_slice(&self.body).map_err(|cause| format!("it is not an event: {cause}"))?;
        Ok(Verified { id: self.id(), event })
    }
}

/// Where an event attaches: a case, and its running hash or the dispatch that is answered.
#[derive(Debug, Clone, Copy)]
pub struct Link {
    pub case: Digest,
    pub follows: Digest,
}

/// An event whose signature holds, or is sealed by a later one. The rules take nothing else.
#[derive(Debug, Clone)]
pub struct Verified {
    id: Digest,
    event: Event,
}

impl Verified {
    pub fn id(&self) -> Digest {
        self.id
    }

    /// The case that it belongs to; a first event is its own.
    pub fn case_id(&self) -> Digest {
        self.event.case.unwrap_or(self.id)
    }

    /// Lets `fill` give each text what its blob holds.
    pub(crate) fn fill_texts(&mut self, fill: &mut dyn FnMut(&mut Prose)) {
        self.event.body.each_text(&mut |text, _| fill(text));
    }

    /// For an answer, the titles of its defects.
    pub(crate) fn titles_mut(&mut self) -> Option<impl Iterator<Item = &mut Prose>> {
        let Body::Answered(answered) = &mut self.event.body else { return None };
        let claims = match &mut answered.answer {
            Answer::Review(review) => review.findings.as_mut_slice(),
            _ => &mut [],
        };
        Some(claims.iter_mut().filter(|claim| claim.is_defect()).map(|claim| &mut claim.title))
    }

    pub fn into_event(self) -> Event {
        self.event
    }
}

impl std::ops::Deref for Verified {
    type Target = Event;

    fn deref(&self) -> &Event {
        &self.event
    }
}
