//! What a list of runs says about each.

use std::collections::BTreeMap;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_model::{Depth, Outcome, Profile};

/// Whether a recording reached its last commit.
#[derive(Clone, Copy, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
pub enum RunStatus {
    Complete,
    Incomplete,
}

impl RunStatus {
    pub fn name(self) -> &'static str {
        match self {
            Self::Complete => "complete",
            Self::Incomplete => "incomplete",
        }
    }
}

/// Where a fork left its parent.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct ForkPoint {
    pub run: String,
    pub step: u64,
}

/// A file that a run needs, such as its program.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize, JsonSchema)]
pub struct FileInfo {
    pub sha256: String,
    pub bytes: u64,
}

/// The summary of a run.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, Deserialize)]
#[non_exhaustive]
pub struct RunInfo {
    pub name: String,
    pub machine: String,
    pub status: RunStatus,
    /// The last step. Step 0 is the loaded state.
    pub steps: u64,
    /// The last turn, which is the number of inputs. Turn 0 is the opening.
    pub turns: u64,
    /// An incomplete run has no digest and no outcome.
    pub digest: Option<String>,
    pub outcome: Option<Outcome>,
    pub depth: Depth,
    pub tags: BTreeMap<String, String>,
    pub notes: BTreeMap<String, String>,
    pub profile: Profile,
    pub fork_of: Option<ForkPoint>,
    /// Whether its files and snapshots were left out, as in a bundle. Their hashes are there.
    pub withheld: bool,
}
