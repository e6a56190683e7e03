//! A machine's memory: the bytes of a region, and the places that hold a value.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Address, Error, Position, Region, Result, Step, Symbols, Value};
use tracedb_replayer::Clue;

use crate::{Control, Engine, Operation};

const CLUES_MAX: usize = 1000;

/// Give the bytes of a region of memory.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Dump {
    /// A run's name.
    pub run: String,
    /// One of the machine's regions [default: main memory, from address 0].
    pub region: Option<String>,
    /// A step, turn:K, frame:K or any EVENT:K, or end.
    #[arg(long, value_name = "POS", default_value = "end")]
    #[serde(default)]
    pub at: Position,
}

impl Dump {
    pub fn new(run: impl Into<String>, at: impl Into<Position>) -> Self {
        Self { run: run.into(), region: None, at: at.into() }
    }
}

/// A region of memory at one step.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Dumped {
    pub step: Step,
    pub region: String,
    /// The address of its first byte.
    pub address: Address,
    pub size: usize,
    /// The names of all the machine's regions.
    pub regions: Vec<String>,
    #[serde(skip)]
    pub bytes: Vec<u8>,
}

impl Operation for Dump {
    type Answer = Dumped;

    fn run(self, engine: &Engine, _: &Control) -> Result<Dumped> {
        let replayer = engine.replayer_for("memory is not stored, so a dump")?;
        let run = engine.run(&self.run)?;
        let step = run.step_of(&self.at)?;
        replayer.inspect(&run, step, |machine| {
            let regions = machine.regions();
            let region = choose(&regions, self.region.as_deref())
                .map_err(|error| error.at(format_args!("`{}`", self.run)))?;
            Ok(Dumped {
                step,
                region: region.name.to_owned(),
                address: region.start,
                size: region.bytes.len(),
                regions: regions.iter().map(|region| region.name.to_owned()).collect(),
                bytes: region.bytes.to_vec(),
            })
        })
    }
}

fn choose<'r, 'm>(regions: &'r [Region<'m>], wanted: Option<&str>) -> Result<&'r Region<'m>> {
    let Some(main_memory) = regions.first() else {
        return Err(Error::invalid("its machine has no memory"));
    };
    let Some(wanted) = wanted else { return Ok(main_memory) };
    regions.iter().find(|region| region.name.eq_ignore_ascii_case(wanted)).ok_or_else(|| {
        let names: Vec<&str> = regions.iter().map(|region| region.name).collect();
        Error::not_found(format!("its machine has no region `{wanted}`: use {}", names.join(", ")))
    })
}

/// Find where a program keeps a value, from what it was at some positions.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Search {
    /// A run's name.
    pub run: String,
    /// Such as turn:3=25000. In place of a value: any, or against the clue before, changed, same,
    /// rose or fell.
    #[arg(value_name = "POS=VALUE", required = true)]
    pub clues: Vec<String>,
    /// The types to try, such as u8, i16, f32 or mbf32 [default: those that can hold the values].
    #[arg(long = "type", value_name = "TYPE", value_delimiter = ',')]
    #[serde(default)]
    pub types: Vec<String>,
    /// How many places to list.
    #[arg(long, value_name = "N", default_value_t = Places::USUAL_LIMIT)]
    #[serde(default = "Places::usual_limit")]
    pub limit: usize,
}

impl Search {
    pub fn new(run: impl Into<String>, clues: impl IntoIterator<Item = impl Into<String>>) -> Self {
        Self {
            run: run.into(),
            clues: clues.into_iter().map(Into::into).collect(),
            types: Vec::new(),
            limit: Places::USUAL_LIMIT,
        }
    }
}

/// The places that fit every clue.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Places {
    pub count: usize,
    /// The first few, by address.
    pub found: Vec<Place>,
}

/// A place in memory, read as one type.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Place {
    /// What `get`, `why` and a watch take.
    pub expression: String,
    pub address: Address,
    /// Its value at each clue.
    pub values: Vec<Value>,
    pub symbol: Option<String>,
}

impl Places {
    const USUAL_LIMIT: usize = 40;

    pub(crate) fn usual_limit() -> usize {
        // JSON comes from agents, for whom each line costs.
        Self::USUAL_LIMIT / 2
    }

    pub(crate) fn of(search: &tracedb_replayer::Search, symbols: &Symbols, limit: usize) -> Self {
        let place = |found: tracedb_replayer::Found| Place {
            symbol: symbols.name_at(found.address),
            expression: found.expression,
            address: Address(found.address),
            values: found.values,
        };
        Self { count: search.count(), found: search.found(limit).into_iter().map(place).collect() }
    }
}

impl Operation for Search {
    type Answer = Places;

    fn run(self, engine: &Engine, _: &Control) -> Result<Places> {
        let replayer = engine.replayer_for("memory is not stored, so a search")?;
        if !(1..=CLUES_MAX).contains(&self.clues.len()) {
            return Err(Error::invalid(format!("a search takes from 1 to {CLUES_MAX} clues")));
        }
        let clues = self.clues.iter().map(|clue| clue.parse()).collect::<Result<Vec<Clue>>>()?;
        let run = engine.run(&self.run)?;
        let search = replayer.search(&run, &clues, &self.types)?;
        Ok(Places::of(&search, run.symbols()?, self.limit))
    }
}
