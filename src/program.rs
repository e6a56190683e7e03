//! What the library records.

use std::ffi::OsString;
use std::path::Path;

use tracedb_model::{Depth, Error, Recipe, Result};
use tracedb_recorder::process;

/// A program to record, and what to store of it.
#[derive(Clone, Debug)]
pub struct Program {
    pub(crate) source: Source,
    pub(crate) depth: Depth,
    pub(crate) symbol_files: Vec<Vec<u8>>,
    pub(crate) preamble: Vec<Vec<u8>>,
}

#[derive(Clone, Debug)]
pub(crate) enum Source {
    Machine(Recipe),
    Process(Box<process::Options>),
}

fn read(path: &Path) -> Result<Vec<u8>> {
    std::fs::read(path).map_err(|cause| Error::io(path.display(), cause))
}

impl Program {
    fn new(source: Source) -> Self {
        Self { source, depth: Depth::default(), symbol_files: Vec::new(), preamble: Vec::new() }
    }

    fn machine(mut recipe: Recipe, path: &Path) -> Result<Self> {
        recipe.files.insert(Recipe::PROGRAM.to_owned(), read(path)?.into());
        let name = path.file_name().unwrap_or_default().to_string_lossy();
        recipe.notes.insert(Recipe::FILE_NAME.to_owned(), name.into_owned());
        crate::load_machine(&recipe).map_err(|error| error.at(path.display()))?;
        Ok(Self::new(Source::Machine(recipe)))
    }

    /// A Z-machine story, with its random numbers seeded as `dfrotz -s` does.
    pub fn story(path: impl AsRef<Path>, seed: u32) -> Result<Self> {
        let settings = tracedb_zmachine::Settings { seed, ..Default::default() };
        Self::machine(Recipe::new(tracedb_zmachine::NAME, &settings), path.as_ref())
    }

    /// A littleman program on the native engine, for at most `limit` ticks. Its input lines hold values.
    pub fn littleman(path: impl AsRef<Path>, limit: u64) -> Result<Self> {
        let settings = tracedb_littleman::Settings { limit, ..Default::default() };
        Self::machine(Recipe::new(tracedb_littleman::MACHINE, &settings), path.as_ref())
    }

    /// An outside program and its arguments. It is given a line each time it waits for one, and may
    /// report its state through `$TRACEDB_EMIT`.
    pub fn command(words: impl IntoIterator<Item = impl Into<OsString>>) -> Self {
        Self::new(Source::Process(process::Options::new(words).into()))
    }

    /// How much to store of a built-in machine.
    #[must_use]
    pub fn depth(self, depth: Depth) -> Self {
        Self { depth, ..self }
    }

    /// Adds a built-in machine's symbol file. Its watched symbols are stored.
    pub fn symbols(mut self, path: impl AsRef<Path>) -> Result<Self> {
        self.symbol_files.push(read(path.as_ref())?);
        Ok(self)
    }

    /// Lines that only this side needs, before turn 1. They and their replies are not compared.
    #[must_use]
    pub fn preamble(self, lines: impl IntoIterator<Item = impl Into<Vec<u8>>>) -> Self {
        Self { preamble: lines.into_iter().map(Into::into).collect(), ..self }
    }
}
