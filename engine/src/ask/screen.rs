//! The screen at a position.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Position, Result, Step, Value};
use tracedb_query::png_bytes;
use tracedb_store::Run;

use crate::{Control, Engine, Operation};

/// Give the screen at a position.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Frame {
    /// A run's name.
    pub run: String,
    /// A step, turn:K, frame:K or any EVENT:K, or end.
    #[arg(long, value_name = "POS", default_value = "end")]
    #[serde(default)]
    pub at: Position,
    /// Whether to fill in [`Screen::text`], which takes a replay.
    #[arg(skip)]
    #[serde(skip)]
    pub with_text: bool,
}

impl Frame {
    pub fn new(run: impl Into<String>, at: impl Into<Position>) -> Self {
        Self { run: run.into(), at: at.into(), with_text: false }
    }
}

/// A picture of a screen.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Screen {
    pub step: Step,
    pub width: u32,
    pub height: u32,
    /// The words on it, if it has any and its machine can read them.
    #[serde(skip_serializing_if = "Option::is_none")]
    pub text: Option<String>,
    #[serde(skip)]
    pub frame: tracedb_model::Frame,
}

impl Screen {
    pub(crate) fn new(step: Step, frame: tracedb_model::Frame, text: Option<Value>) -> Self {
        let text = match text {
            Some(Value::Text(text)) if text.contains(char::is_alphanumeric) => {
                Some(text.trim_end().to_owned())
            }
            _ => None,
        };
        Self { step, width: frame.width, height: frame.height, text, frame }
    }

    pub fn png(&self) -> Result<Vec<u8>> {
        png_bytes(&self.frame)
    }
}

impl Operation for Frame {
    type Answer = Screen;

    fn run(self, engine: &Engine, _: &Control) -> Result<Screen> {
        let run = engine.run(&self.run)?;
        let frame = engine.query.frame(&run, &self.at)?;
        let text = if self.with_text { screen_text(engine, &run, &self.at) } else { None };
        Ok(Screen::new(run.step_of(&self.at)?, frame, text))
    }
}

/// The picture matters more than its text, so trouble here is no error.
fn screen_text(engine: &Engine, run: &Run, at: &Position) -> Option<Value> {
    let expression = engine.machines().behind(&run.info().machine).ok()?.screen_text?;
    engine.query.value(run, expression, at).ok()
}
