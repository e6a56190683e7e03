//! How a program is started, and how long it is waited for.

use std::ffi::OsString;
use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tracedb_model::{Error, Profile, Recipe, Result, shell_word};
use tracedb_store::RunInfo;

use super::Prompt;

const MACHINE: &str = "process";
pub const VERSION: u32 = 1;

/// Whether this is the run of an outside program.
pub fn made(run: &RunInfo) -> bool {
    run.machine == MACHINE
}

/// What to run, and how.
#[derive(Clone, Debug)]
#[non_exhaustive]
pub struct Options {
    /// The program and its arguments. No shell reads them.
    pub command: Vec<OsString>,
    /// The working folder. A relative path to the program, or to a frame's picture, starts here.
    pub folder: Option<PathBuf>,
    /// Variables to add to the recorder's own environment.
    pub environment: Vec<(OsString, OsString)>,
    /// Lines that only this side needs, sent before turn 1.
    pub preamble: Vec<Vec<u8>>,
    pub prompt: Option<Prompt>,
    /// Silence of this length ends a reply, even if the program seems to be at work.
    pub quiet: Option<Duration>,
    /// The longest wait for a reply. A run without input has no limit unless this sets one.
    pub timeout: Option<Duration>,
    /// The most that one reply may have on standard output, and the most on standard error.
    pub max_reply_bytes: Option<usize>,
    /// Gives the program a terminal for its input and output.
    pub pty: bool,
    /// Whether the program prints each input back, so that `diff` should pass over that.
    pub echoes_input: bool,
    /// Stops the program when it asks for more than there is, and never shows it the end of input.
    pub keep_input_open: bool,
    /// A person types the lines: each reply goes to the sink before the next line is waited for.
    pub interactive: bool,
}

impl Options {
    pub const DEFAULT_REPLY_BYTES: usize = 16 << 20;
    /// The highest `max_reply_bytes`.
    pub const MOST_REPLY_BYTES: usize = 512 << 20;
    pub const DEFAULT_TIMEOUT: Duration = Duration::from_secs(10);
    /// The default time-out of the opening, which may include a build.
    pub const DEFAULT_OPENING_TIMEOUT: Duration = Duration::from_secs(30);

    pub fn new(command: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self {
            command: command.into_iter().map(Into::into).collect(),
            folder: None,
            environment: Vec::new(),
            preamble: Vec::new(),
            prompt: None,
            quiet: None,
            timeout: None,
            max_reply_bytes: None,
            pty: false,
            echoes_input: false,
            keep_input_open: false,
            interactive: false,
        }
    }

    /// The program, ready to start.
    pub(super) fn to_command(&self) -> Result<Command> {
        let (program, arguments) =
            self.command.split_first().ok_or_else(|| Error::invalid("no command is given"))?;
        let mut command = Command::new(program);
        if let Some(folder) = &self.folder {
            if !folder.is_dir() {
                return Err(Error::not_found(format!("{}: no such folder", folder.display())));
            }
            command.current_dir(folder);
        }
        if self.pty {
            // What the program prints should not depend on the terminal of whoever records it.
            command.env("TERM", "dumb");
        }
        command.args(arguments).envs(self.environment.iter().cloned());
        Ok(command)
    }

    pub fn profile(&self) -> Profile {
        Profile {
            prompt: Some(Prompt::pattern_for_diff(self.prompt.as_ref())),
            // Line editors echo for themselves once they see a terminal.
            echoes_input: self.echoes_input || self.pty,
            ..Profile::new(MACHINE, VERSION)
        }
    }

    /// The command is a note for people: it is no part of the digest, and nothing runs it again.
    /// The environment is left out, as it may hold secrets.
    pub fn recipe(&self) -> Recipe {
        let mut recipe = Recipe::new(MACHINE, &serde_json::json!({ "pty": self.pty }));
        let words: Vec<_> =
            self.command.iter().map(|word| shell_word(&word.to_string_lossy())).collect();
        recipe.notes.insert("command".to_owned(), words.join(" "));
        recipe
    }
}
