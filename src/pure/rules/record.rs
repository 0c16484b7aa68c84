//! What a first event opens: a case, or a record that is complete in itself.

use super::{Case, Refusal, require};
use crate::pure::events::{
    Approval, Body, Carry, Digest, Erasure, Exception, Oid, Prose, PublicKey, Retirement, Verified, Word,
};

#[derive(Debug, Clone)]
pub enum Record {
    Case(Box<Case>),
    Carry { id: Digest, author: PublicKey, carry: Box<Carry> },
    Exception(Word, Box<Exception>),
    Approval(Word, Box<Approval>),
    Retirement(Word, Box<Retirement>),
    Erasure(Word, Box<Erasure>),
}

impl Record {
    pub fn open(event: Verified) -> Result<Self, Refusal> {
        require(event.case.is_none() && event.follows.is_none(), "its case has no first event")?;
        let (id, author, time) = (event.id(), event.author, event.time);
        let word = |speaker: &_, reason: &Prose| {
            require(!reason.is_blank(), "it needs a reason")
                .map(|()| Word::new(id, author, time, speaker, reason))
        };
        match event.into_event().body {
            Body::Frozen(frozen) => Ok(Self::Case(Box::new(Case::open(id, author, time, *frozen)?))),
            Body::Carried(carry) => Ok(Self::Carry { id, author, carry }),
            Body::Excepted(one) => Ok(Self::Exception(word(&one.speaker, &one.reason)?, Box::new(one))),
            Body::Approved(one) => Ok(Self::Approval(word(&one.speaker, &one.reason)?, one)),
            Body::Retired(one) => Ok(Self::Retirement(word(&one.speaker, &one.reason)?, one)),
            Body::Erased(one) => Ok(Self::Erasure(word(&one.speaker, &one.reason)?, one)),
            other => Err(format!("a case cannot start with `{}`", other.kind())),
        }
    }

    /// Folds `event` into `record`, opening it if this is the first.
    pub fn fold(record: &mut Option<Self>, event: Verified) -> Result<(), Refusal> {
        match record {
            None => Self::open(event).map(|opened| *record = Some(opened)),
            Some(Self::Case(case)) => case.apply(event),
            Some(_) => Err("nothing can follow a record that is no case".into()),
        }
    }

    pub fn id(&self) -> Digest {
        match self {
            Self::Case(case) => case.id,
            Self::Carry { id, .. } => *id,
            Self::Exception(word, _)
            | Self::Approval(word, _)
            | Self::Retirement(word, _)
            | Self::Erasure(word, _) => word.hand.event,
        }
    }

    /// Who signed its first event.
    pub fn author(&self) -> PublicKey {
        match self {
            Self::Case(case) => case.operator,
            Self::Carry { author, .. } => *author,
            Self::Exception(word, _)
            | Self::Approval(word, _)
            | Self::Retirement(word, _)
            | Self::Erasure(word, _) => word.hand.key,
        }
    }

    /// Each tree that it took up.
    pub fn trees(&self) -> Vec<&Oid> {
        match self {
            Self::Case(case) => case.artifacts.iter().map(|artifact| &artifact.offer.tree).collect(),
            Self::Carry { carry, .. } => vec![&carry.tree],
            Self::Exception(_, exception) => vec![&exception.tree],
            Self::Approval(_, approval) => vec![&approval.tree],
            Self::Retirement(..) | Self::Erasure(..) => Vec::new(),
        }
    }

    /// The other records without which it cannot be replayed or counted.
    pub fn relies_on(&self) -> Vec<Digest> {
        match self {
            Self::Case(case) => {
                let judged =
                    case.artifacts.iter().filter(|artifact| Some(&artifact.offer.tree) == case.judged_tree());
                let previous = case.terms().series.as_ref().and_then(|series| series.previous);
                judged.flat_map(|artifact| &artifact.offer.earlier).copied().chain(previous).collect()
            }
            Self::Carry { carry, .. } => [&carry.earlier[..], &carry.stack, &[carry.from]].concat(),
            Self::Exception(..) | Self::Approval(..) | Self::Retirement(..) | Self::Erasure(..) => Vec::new(),
        }
    }

    /// What people have said in it.
    pub fn words(&self) -> Vec<&Word> {
        match self {
            Self::Case(case) => case.decisions.iter().map(|made| &made.word).collect(),
            Self::Carry { .. } => Vec::new(),
            Self::Exception(word, _)
            | Self::Approval(word, _)
            | Self::Retirement(word, _)
            | Self::Erasure(word, _) => vec![word],
        }
    }

    pub fn as_case(&self) -> Option<&Case> {
        match self {
            Self::Case(case) => Some(case),
            _ => None,
        }
    }

    pub fn into_case(self) -> Option<Case> {
        match self {
            Self::Case(case) => Some(*case),
            _ => None,
        }
    }
}
