//! The one error type of the workspace.

use std::fmt::Display;

/// A result whose error is tracedb's [`Error`].
pub type Result<T, E = Error> = std::result::Result<T, E>;

/// What sort of trouble an [`Error`] is.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub enum ErrorKind {
    /// A file, name or request is wrong.
    Invalid,
    /// No such run, signal, position or file.
    NotFound,
    /// Stored data does not match its checksum, or is missing.
    Damaged,
    /// Input is past a stated limit.
    Limit,
    /// The operating system or the database refused.
    Io,
    /// The user asked to stop.
    Interrupted,
}

/// Trouble, with a message that names the cause and the file, line or step.
#[derive(Clone, Debug, thiserror::Error)]
#[error("{message}")]
pub struct Error {
    kind: ErrorKind,
    message: String,
}

impl Error {
    pub fn new(kind: ErrorKind, message: impl Display) -> Self {
        Self { kind, message: message.to_string() }
    }

    pub fn invalid(message: impl Display) -> Self {
        Self::new(ErrorKind::Invalid, message)
    }

    pub fn not_found(message: impl Display) -> Self {
        Self::new(ErrorKind::NotFound, message)
    }

    pub fn damaged(message: impl Display) -> Self {
        Self::new(ErrorKind::Damaged, message)
    }

    pub fn limit(message: impl Display) -> Self {
        Self::new(ErrorKind::Limit, message)
    }

    /// An operating system error on `subject`, usually a path.
    pub fn io(subject: impl Display, cause: impl Display) -> Self {
        Self::new(ErrorKind::Io, format!("{subject}: {cause}"))
    }

    pub fn interrupted() -> Self {
        Self::new(ErrorKind::Interrupted, "interrupted")
    }

    /// Puts `place`, such as a file or a line, in front of the message.
    #[must_use]
    pub fn at(self, place: impl Display) -> Self {
        Self { kind: self.kind, message: format!("{place}: {}", self.message) }
    }

    pub fn kind(&self) -> ErrorKind {
        self.kind
    }
}
