//! What a run is asked to do, besides its program and its input.

use std::sync::Arc;

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, NumberedLine, Recipe, Result, text_reader};

/// For each round, its frames; for each frame, its rows, with one hexadecimal digit a pixel.
pub type Frames = Vec<Vec<Vec<String>>>;

/// The settings of a recipe, for every littleman engine.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[serde(default)]
pub struct Settings {
    /// Integers, with `/` between rounds. An empty text expects no output; `None` judges none.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub expected: Option<String>,
    #[serde(skip_serializing_if = "Option::is_none")]
    pub frames: Option<Frames>,
    /// The tick at which a run times out.
    pub limit: u64,
}

impl Settings {
    pub const DEFAULT_LIMIT: u64 = 5_000_000;

    /// The recipe that runs `program` on the native engine.
    pub fn recipe(&self, program: impl Into<Arc<[u8]>>) -> Recipe {
        let mut recipe = Recipe::new(crate::MACHINE, self);
        recipe.files.insert(Recipe::PROGRAM.to_owned(), program.into());
        recipe
    }
}

impl Default for Settings {
    fn default() -> Self {
        Self { expected: None, frames: None, limit: Self::DEFAULT_LIMIT }
    }
}

/// Reads a frames file. The engine judges the pixels, so a wrong digit is a load error.
pub fn read_frames(file: &[u8]) -> Result<Frames> {
    serde_json::from_slice(&decoded(file)?).map_err(|cause| {
        let shape =
            r#"a list of rounds, each a list of frames, each a list of rows: [[["0f","00"]]]"#;
        Error::invalid(format!("{cause}; frames are {shape}"))
    })
}

pub(crate) fn decoded(file: &[u8]) -> Result<Vec<u8>> {
    let mut bytes = Vec::with_capacity(file.len());
    std::io::copy(&mut text_reader(file), &mut bytes).map_err(Error::invalid)?;
    Ok(bytes)
}

/// As [`input_lines`], for a machine's `check_lines`. With one value a line, `shrink` can drop any.
pub fn one_value_a_line(lines: &[Vec<u8>]) -> Vec<NumberedLine> {
    let mut values = Vec::new();
    for (number, line) in (1..).zip(lines) {
        let line = String::from_utf8_lossy(line);
        values.extend(input_lines(&line).map(|text| NumberedLine { number, text: text.into() }));
    }
    values
}

/// Cuts input into the lines of an input log: one value or one `/` each.
pub fn input_lines(input: &str) -> impl Iterator<Item = &str> {
    let words = input.split_whitespace().flat_map(|word| word.split_inclusive('/'));
    let parts = words.flat_map(|word| match word.strip_suffix('/') {
        Some(value) => [value, "/"],
        None => [word, ""],
    });
    parts.filter(|part| !part.is_empty())
}
