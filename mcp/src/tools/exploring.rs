//! The tool that searches for inputs.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tracedb_engine::request::Explore;
use tracedb_model::{Error, Result};

use crate::answer::{Answer, Page, picked, terse};
use crate::call::Call;
use crate::tool::{Effect::ReadsStore, Tool};

const SIGNALS_LISTED: usize = 24;

const EXPLORE: &str = "Search for inputs that take a run's program to code and to values of watched \
    signals that the run did not reach. It gives a few routes or movies that reach all it found, the \
    richest first: `record` takes their lines. To page through them, give `steps` and no time limit, \
    so that each call finds the same.";

pub fn tool() -> Tool {
    Tool::with_own("explore", ReadsStore, EXPLORE, explore).with_arguments(|arguments| {
        // The server writes no files.
        arguments.shift_remove("out");
    })
}

#[derive(Deserialize, JsonSchema)]
struct InputPaging {
    /// How many inputs to pass over.
    offset: Option<u64>,
}

fn explore(request: Explore, paging: InputPaging, call: &Call) -> Result<Answer> {
    if request.out.is_some() {
        return Err(Error::invalid("this server writes no files: leave out `out`"));
    }
    let explored = call.ask(request)?;
    let mut answer = terse(picked(&explored, &["steps", "ways_before", "ways"]));
    answer["signals"] = json!(explored.signals.iter().take(SIGNALS_LISTED).collect::<Vec<_>>());
    answer["total_inputs"] = explored.inputs.len().into();
    let mut page = Page::new(paging.offset, None);
    page.fill(&explored.inputs, |input| json!(input));
    Ok(page.by_offset(answer, "inputs").into())
}
