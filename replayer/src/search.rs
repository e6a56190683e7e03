//! Finds where a program keeps a value, from what it was at some positions of a run.

use std::str::FromStr;

use serde::Serialize;
use tracedb_model::{ByteOrder, Error, MemoryType, Position, Region, Result, Step, Value};
use tracedb_store::Run;

use crate::Replayer;

/// The types that are tried for a number where none is given.
const INTEGER_TYPES: [&str; 3] = ["u8", "u16", "u32"];
const SIGNED_TYPES: [&str; 3] = ["i8", "i16", "i32"];
const FLOAT_TYPES: [&str; 4] = ["f32", "f64", "mbf32", "mbf64"];

/// What is known of the value at one moment.
#[derive(Clone, Debug, PartialEq)]
pub enum Relation {
    Is(Value),
    /// These compare with the moment before. On the first they say nothing.
    Any,
    Changed,
    Same,
    Rose,
    Fell,
}

impl Relation {
    pub fn parse(text: &str) -> Self {
        match text.trim().to_ascii_lowercase().as_str() {
            "any" => Self::Any,
            "changed" => Self::Changed,
            "same" => Self::Same,
            "rose" => Self::Rose,
            "fell" => Self::Fell,
            _ => Self::Is(Value::parse(text.trim())),
        }
    }

    fn holds(&self, ty: MemoryType, before: Option<&Value>, now: &Value) -> bool {
        let order = || before?.as_float()?.partial_cmp(&now.as_float()?);
        match (self, now) {
            // What a game shows of a float is rounded.
            (Self::Is(wanted), Value::Float(float)) => {
                let tolerance = if ty.size() == 4 { 1e-6 } else { 1e-12 };
                wanted
                    .as_float()
                    .is_some_and(|wanted| (wanted - float).abs() <= wanted.abs() * tolerance)
            }
            (Self::Is(wanted), _) => wanted == now,
            _ if before.is_none() => now.is_known(),
            (Self::Any, _) => true,
            (Self::Changed, _) => before != Some(now),
            (Self::Same, _) => before == Some(now),
            (Self::Rose, _) => order().is_some_and(|order| order.is_lt()),
            (Self::Fell, _) => order().is_some_and(|order| order.is_gt()),
        }
    }
}

/// `turn:3=25000`, or a position and `changed`, `same`, `rose`, `fell` or `any`.
#[derive(Clone, Debug, PartialEq)]
pub struct Clue {
    pub at: Position,
    pub relation: Relation,
}

impl FromStr for Clue {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = || {
            Error::invalid(format!(
                "`{text}` is no clue: write POSITION=VALUE, such as turn:3=25000"
            ))
        };
        let (at, relation) = text.split_once('=').ok_or_else(wrong)?;
        Ok(Self { at: at.parse()?, relation: Relation::parse(relation) })
    }
}

/// A place that fits every clue so far.
#[derive(Clone, Debug, Serialize)]
pub struct Found {
    /// What `get`, `why` and `--watch` take.
    pub expression: String,
    pub address: u64,
    /// Its value at each clue.
    pub values: Vec<Value>,
}

/// A search that is narrowed by one look at memory after another.
pub struct Search {
    types: Vec<MemoryType>,
    /// The memory at each clue.
    memories: Vec<Vec<u8>>,
    /// For each type, the addresses that still fit.
    candidates: Vec<Vec<u32>>,
}

impl Search {
    /// With no types given, it tries those that can hold the values that the relations name.
    pub fn new<'a>(
        types: &[String],
        relations: impl Iterator<Item = &'a Relation>,
        order: ByteOrder,
    ) -> Result<Self> {
        let values: Vec<&Value> = relations
            .filter_map(
                |relation| if let Relation::Is(value) = relation { Some(value) } else { None },
            )
            .collect();
        let names = match values
            .iter()
            .find_map(|value| if let Value::Text(text) = value { Some(text) } else { None })
        {
            _ if !types.is_empty() => types.to_vec(),
            Some(text) => vec![format!("text{}", text.chars().count())],
            None if values.is_empty() => {
                INTEGER_TYPES[..2].iter().map(|name| name.to_string()).collect()
            }
            None => {
                let is_signed =
                    values.iter().any(|value| value.as_float().is_some_and(f64::is_sign_negative));
                let integers = if is_signed { SIGNED_TYPES } else { INTEGER_TYPES };
                integers.iter().chain(&FLOAT_TYPES).map(|name| name.to_string()).collect()
            }
        };
        let parse = |name: &String| {
            MemoryType::parse(name, order)
                .ok_or_else(|| Error::invalid(format!("`{name}` is no type")))
        };
        let types: Vec<_> = names.iter().map(parse).collect::<Result<_>>()?;
        Ok(Self { candidates: vec![Vec::new(); types.len()], types, memories: Vec::new() })
    }

    pub fn narrow(&mut self, regions: &[Region], relation: &Relation) {
        let memory = regions.first().map_or(&[][..], |region| region.bytes);
        for (&ty, candidates) in self.types.iter().zip(&mut self.candidates) {
            if self.memories.is_empty() {
                candidates.extend(0..memory.len() as u32);
            }
            candidates.retain(|&address| {
                let before = self.memories.last().map(|memory| read(ty, memory, address));
                relation.holds(ty, before.as_ref(), &read(ty, memory, address))
            });
        }
        self.memories.push(memory.to_vec());
    }

    pub fn count(&self) -> usize {
        self.candidates.iter().map(Vec::len).sum()
    }

    /// The first `limit` places that fit, by address.
    pub fn found(&self, limit: usize) -> Vec<Found> {
        let mut found = Vec::new();
        for (&ty, candidates) in self.types.iter().zip(&self.candidates) {
            found.extend(candidates.iter().take(limit).map(|&address| Found {
                expression: format!("{ty}[{address:#06x}]"),
                address: address.into(),
                values: self.memories.iter().map(|memory| read(ty, memory, address)).collect(),
            }));
        }
        found.sort_by_key(|found| found.address);
        found.truncate(limit);
        found
    }
}

fn read(ty: MemoryType, memory: &[u8], address: u32) -> Value {
    ty.decode(memory.get(address as usize..).unwrap_or_default())
}

impl Replayer {
    /// Searches the run's memory for the places that fit every clue.
    pub fn search(&self, run: &Run, clues: &[Clue], types: &[String]) -> Result<Search> {
        let order = self.inspect(run, Step::ZERO, |machine| match machine.regions()[..] {
            [] => Err(Error::invalid(format!("`{}` has no memory to search", run.info().machine))),
            _ => Ok(machine.byte_order()),
        })?;
        let mut search = Search::new(types, clues.iter().map(|clue| &clue.relation), order)?;
        for clue in clues {
            self.inspect(run, run.step_of(&clue.at)?, |machine| {
                search.narrow(&machine.regions(), &clue.relation);
                Ok(())
            })?;
        }
        Ok(search)
    }
}
