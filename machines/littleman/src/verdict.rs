//! How a run ended, by the rules of the contest's web runner.

use std::fmt;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::Outcome;

use crate::Point;

#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "kebab-case")]
pub enum Status {
    /// Every man halted, and nothing was expected.
    Done,
    Pass,
    Fail,
    LoadError,
    /// The program made a fatal error.
    Crash,
    /// The engine itself failed.
    ExecutionError,
    Timeout,
}

impl Status {
    pub fn name(self) -> &'static str {
        match self {
            Self::Done => "done",
            Self::Pass => "pass",
            Self::Fail => "fail",
            Self::LoadError => "load-error",
            Self::Crash => "crash",
            Self::ExecutionError => "execution-error",
            Self::Timeout => "timeout",
        }
    }

    pub fn is_success(self) -> bool {
        matches!(self, Self::Done | Self::Pass)
    }
}

#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Verdict {
    pub status: Status,
    /// A word such as `wall` or `wrong-output`, the message of an error, or nothing.
    pub reason: String,
    /// What was wrong, for people.
    pub detail: String,
    /// The cell of a load error or a fault. A run may pass in the tick of a fault.
    pub pos: Option<Point>,
}

impl Verdict {
    pub fn new(status: Status, reason: impl Into<String>) -> Self {
        Self { status, reason: reason.into(), detail: String::new(), pos: None }
    }

    pub(crate) fn load_error(message: impl Into<String>, pos: Option<Point>) -> Self {
        Self { pos, ..Self::new(Status::LoadError, message) }
    }

    pub fn outcome(&self) -> Outcome {
        let failed = !self.status.is_success();
        Outcome { status: self.status.name().to_owned(), message: self.to_string(), failed }
    }
}

/// All but the status, such as `wall at [3,1]`.
impl fmt::Display for Verdict {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.reason)?;
        if let (Status::LoadError | Status::Crash, Some(pos)) = (self.status, self.pos) {
            write!(f, " at {pos}")?;
        }
        if !self.detail.is_empty() {
            write!(f, ": {}", self.detail)?;
        }
        Ok(())
    }
}

/// A program's fatal error.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
pub struct Fault {
    pub reason: String,
    pub pos: Point,
    /// What a display refused.
    pub value: Option<i64>,
}
