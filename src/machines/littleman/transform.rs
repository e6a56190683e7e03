//! Turns or mirrors a program.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::de::Error as _;
use serde::{Deserialize, Deserializer, Serialize};
use tracedb_engine::{Control, Engine, Operation};
use tracedb_littleman::{Grid, Transform};
use tracedb_model::Result;

use super::settings::{read_program, standard_input};

/// Turn or mirror a littleman program: its walls, pipes and arrows.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct LittlemanTransform {
    /// flip-x (flip-h), flip-y (flip-v), rot90 (rot90cw), rot180, rot270 (rot90ccw), transpose or
    /// anti-transpose.
    #[serde(deserialize_with = "by_name")]
    #[schemars(with = "String")]
    pub kind: Transform,
    /// The program [default: standard input].
    #[arg(value_name = "IN")]
    pub program: Option<PathBuf>,
    /// Also turn - and | inside rooms, where they are instructions.
    #[arg(long)]
    #[serde(default)]
    pub raw: bool,
}

fn by_name<'de, D: Deserializer<'de>>(input: D) -> Result<Transform, D::Error> {
    String::deserialize(input)?.parse().map_err(D::Error::custom)
}

impl LittlemanTransform {
    pub fn new(kind: Transform, program: impl Into<PathBuf>) -> Self {
        Self { kind, program: Some(program.into()), raw: false }
    }
}

/// A program after a transform.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Transformed {
    pub program: String,
    /// What may now behave otherwise.
    pub warnings: Vec<String>,
}

impl Operation for LittlemanTransform {
    type Answer = Transformed;

    fn run(self, engine: &Engine, control: &Control) -> Result<Transformed> {
        let host = engine.host(control);
        let grid = match self.program {
            Some(path) if path != *"-" => read_program(&host, &path)?.1,
            _ => Grid::read(&standard_input(&host)?)?,
        };
        let transformed = self.kind.apply(&grid, self.raw)?;
        Ok(Transformed { program: transformed.text, warnings: transformed.warnings })
    }
}
