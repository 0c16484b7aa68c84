//! One error type: whose fault it is, what happened, and what to do next.

use std::fmt::{self, Display};

pub type Result<T, E = Error> = std::result::Result<T, E>;

#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub enum ErrorKind {
    /// The caller's arguments or files are wrong.
    Input,
    /// Something broke, or a record does not hold.
    Failure,
}

/// What a caller inside tribunal may need to tell apart. Nothing reads the words for that.
#[derive(Debug, Clone, Copy, PartialEq, Eq)]
pub(crate) enum Cause {
    /// What is signed may be sound, but the reader does not trust the key.
    UntrustedKey,
    /// One record spoilt an import.
    BadRecord,
    /// Another writer held the ref that was to be pushed.
    RefLocked,
}

#[derive(Debug, Clone)]
pub struct Error {
    pub kind: ErrorKind,
    pub message: String,
    /// The next step, where there is one.
    pub hint: Option<String>,
    pub(crate) cause: Option<Cause>,
}

impl Error {
    pub fn input(message: impl Display) -> Self {
        Self { kind: ErrorKind::Input, message: message.to_string(), hint: None, cause: None }
    }

    pub fn failure(message: impl Display) -> Self {
        Self { kind: ErrorKind::Failure, message: message.to_string(), hint: None, cause: None }
    }

    #[must_use]
    pub fn hint(self, hint: impl Display) -> Self {
        Self { hint: Some(hint.to_string()), ..self }
    }

    #[must_use]
    pub(crate) fn because(self, cause: Cause) -> Self {
        Self { cause: Some(cause), ..self }
    }

    /// Puts `place` in front of the message.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { message: format!("{place}: {}", self.message), ..self }
    }
}

impl Display for Error {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.message)
    }
}

impl std::error::Error for Error {}

/// Says what was being done when another library's error came up.
pub trait Context<T> {
    fn or_fail(self, doing: impl Display) -> Result<T>;
    fn or_input(self, doing: impl Display) -> Result<T>;
}

impl<T, E: Display> Context<T> for Result<T, E> {
    fn or_fail(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::failure(cause).at(doing))
    }

    fn or_input(self, doing: impl Display) -> Result<T> {
        self.map_err(|cause| Error::input(cause).at(doing))
    }
}
