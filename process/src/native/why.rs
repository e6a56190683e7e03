//! Finds the instruction that gave a watched variable its value, by running the program again.

use std::fmt;
use std::sync::atomic::AtomicBool;
use std::time::Duration;

use schemars::JsonSchema;
use serde::Serialize;
use tracedb_model::{Error, Result, Value};
use tracedb_store::Run;

use super::repeat::repeat;
use super::{Finding, Goal, Method};
use crate::Options;

/// A write that changed a value.
#[derive(Clone, Debug, PartialEq, Eq)]
#[non_exhaustive]
pub struct Write {
    pub old: Value,
    pub new: Value,
    /// The function that wrote, then its caller, and so on.
    pub stack: Vec<StackFrame>,
}

/// A function that is running, and the line that it has reached.
#[derive(Clone, Debug, Default, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct StackFrame {
    pub routine: Option<String>,
    pub file: Option<String>,
    pub line: Option<u32>,
    /// The name of the program's or the shared library's file.
    pub module: String,
    /// Whether it is of the system's or the language's library, as `memcpy` is.
    pub is_library: bool,
}

impl StackFrame {
    /// The innermost function that is the program's own.
    pub fn first_own(stack: &[Self]) -> Option<&Self> {
        stack.iter().find(|frame| !frame.is_library).or(stack.first())
    }
}

impl fmt::Display for StackFrame {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(self.routine.as_deref().unwrap_or("a function"))?;
        match (&self.file, self.line) {
            (Some(file), Some(line)) => write!(f, " at {file}:{line}"),
            _ => write!(f, " in {}", self.module),
        }
    }
}

/// The last write that changed `signal` on the way to `tick`, from the tick before. None means that
/// it has had its value since the program was loaded.
///
/// `options` and `lines` are those of [`Options::repeating`]. `note` is told of long work.
pub fn find_write(
    run: &Run,
    (mut options, lines): (Options, Vec<Vec<u8>>),
    signal: &str,
    tick: u64,
    stop: &AtomicBool,
    note: &dyn Fn(&str),
) -> Result<Option<Write>> {
    let mut method = Method::Watchpoints { suspects: Vec::new() };
    loop {
        let is_last_try = matches!(method, Method::Steps);
        if is_last_try {
            note(
                "no hardware watchpoint caught the write: this machine has none that work, or a \
                 system call wrote. Running that tick an instruction at a time, which is slow",
            );
            options.timeout.get_or_insert(Duration::MAX);
        }
        options.goal = Goal::Write { signal: signal.to_owned(), tick, method };
        match repeat(run, &options, &lines, stop)?.finding {
            Some(Finding::Written(write)) => return Ok(Some(write)),
            Some(Finding::Loaded) => return Ok(None),
            Some(Finding::Missed(better)) if !is_last_try => method = better,
            _ => {
                return Err(Error::not_found(format!(
                    "`{signal}` changed, but no instruction of the program changed it: another \
                     process may share that memory"
                )));
            }
        }
    }
}
