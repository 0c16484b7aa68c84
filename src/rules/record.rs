//! What a first event opens: a case, or a record that is complete in itself.

use super::{Case, Refusal, require};
use crate::events::{Body, Carry, Digest, Exception, Oid, PublicKey, Verified};

#[derive(Debug, Clone)]
pub enum Record {
    Case(Box<Case>),
    Carry { id: Digest, author: PublicKey, time: chrono::DateTime<chrono::Utc>, carry: Box<Carry> },
    Exception { id: Digest, author: PublicKey, time: chrono::DateTime<chrono::Utc>, exception: Exception },
}

impl Record {
    pub fn open(event: Verified) -> Result<Self, Refusal> {
        require(event.case.is_none() && event.follows.is_none(), "its case has no first event")?;
        let (id, author, time) = (event.id(), event.author, event.time);
        match event.into_event().body {
            Body::Frozen(frozen) => Ok(Self::Case(Box::new(Case::open(id, author, time, *frozen)?))),
            Body::Carried(carry) => Ok(Self::Carry { id, author, time, carry }),
            Body::Excepted(exception) => {
                require(!exception.reason.is_blank(), "an override needs a reason")?;
                Ok(Self::Exception { id, author, time, exception })
            }
            other => Err(format!("a case cannot start with `{}`", other.kind())),
        }
    }

    /// Folds `event` into `record`, opening it if this is the first.
    pub fn fold(record: &mut Option<Self>, event: Verified) -> Result<(), Refusal> {
        match record {
            None => Self::open(event).map(|opened| *record = Some(opened)),
            Some(Self::Case(case)) => case.apply(event),
            Some(_) => Err("nothing can follow a carry or an override of a commit".into()),
        }
    }

    pub fn id(&self) -> Digest {
        match self {
            Self::Case(case) => case.id,
            Self::Carry { id, .. } | Self::Exception { id, .. } => *id,
        }
    }

    /// Who signed its first event.
    pub fn author(&self) -> PublicKey {
        match self {
            Self::Case(case) => case.operator,
            Self::Carry { author, .. } | Self::Exception { author, .. } => *author,
        }
    }

    /// Each tree that it took up.
    pub fn trees(&self) -> Vec<&Oid> {
        match self {
            Self::Case(case) => case.artifacts.iter().map(|artifact| &artifact.offer.tree).collect(),
            Self::Carry { carry, .. } => vec![&carry.tree],
            Self::Exception { exception, .. } => vec![&exception.tree],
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
            Self::Carry { carry, .. } => carry.earlier.iter().copied().chain([carry.from]).collect(),
            Self::Exception { .. } => Vec::new(),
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
