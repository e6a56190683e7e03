//! The verdicts that `tracedb verify` left in the store.

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_evidence::{Verdict, stored_suites};
use tracedb_model::{Error, Result, near_names};

use crate::{Control, Engine, Operation};

/// List the latest verdict of each suite that was verified into the store.
#[derive(Clone, Debug, Default, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Suites {}

impl Operation for Suites {
    /// By name. Shards that were merged give one verdict.
    type Answer = Vec<Verdict>;

    fn run(self, engine: &Engine, _: &Control) -> Result<Self::Answer> {
        stored_suites(engine.store()?)
    }
}

/// Give the latest verdict of one suite.
#[derive(Clone, Debug, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Suite {
    pub name: String,
}

impl Operation for Suite {
    type Answer = Verdict;

    fn run(self, engine: &Engine, control: &Control) -> Result<Verdict> {
        let mut suites = engine.call(Suites::default(), control)?;
        let Some(found) = suites.iter().position(|suite| suite.suite == self.name) else {
            let near = near_names(&self.name, suites.iter().map(|suite| suite.suite.as_str()));
            return Err(Error::not_found(format!("the store has no suite `{}`{near}", self.name)));
        };
        Ok(suites.swap_remove(found))
    }
}
