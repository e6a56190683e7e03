//! The tools: what an agent reads about each, and how its answer is cut to size.
//!
//! `listing` and `asking` are about one stored run and `comparing` about two. `recording` makes
//! runs, `exploring` finds inputs for them, and `live` has the live machines.

mod asking;
mod comparing;
mod exploring;
mod listing;
mod live;
mod recording;

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::Machines;

use crate::answer::Page;
use crate::tool::Tool;

pub fn all(machines: &Machines) -> Vec<Tool> {
    let mut tools = listing::tools();
    tools.extend(asking::tools());
    tools.extend(comparing::tools());
    tools.push(exploring::tool());
    tools.extend(recording::tools(machines));
    tools.extend(live::tools(machines));
    tools
}

/// Chooses a page of a list.
#[derive(Deserialize, JsonSchema)]
struct Paging {
    /// How many to pass over.
    offset: Option<u64>,
    /// The most to list. Default 50.
    limit: Option<usize>,
}

impl Paging {
    fn page(&self) -> Page {
        Page::new(self.offset, self.limit)
    }
}
