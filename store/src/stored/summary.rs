//! A run's summary, which is JSON so that `sqlite3` can show it. A later format may add a key, which
//! is left out where it has its default.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::{Depth, Outcome, Profile};

use crate::{ForkPoint, RunInfo, RunStatus};

#[derive(Serialize, Deserialize)]
struct SummaryV1 {
    name: String,
    machine: String,
    status: StatusV1,
    steps: u64,
    turns: u64,
    digest: Option<String>,
    outcome: Option<OutcomeV1>,
    depth: DepthV1,
    tags: BTreeMap<String, String>,
    notes: BTreeMap<String, String>,
    profile: ProfileV1,
    fork_of: Option<ForkPointV1>,
    withheld: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum StatusV1 {
    Complete,
    Incomplete,
}

#[derive(Serialize, Deserialize)]
struct OutcomeV1 {
    status: String,
    message: String,
    failed: bool,
}

#[derive(Serialize, Deserialize)]
#[serde(rename_all = "lowercase")]
enum DepthV1 {
    Inputs,
    Signals,
    Full,
}

#[derive(Serialize, Deserialize)]
struct ProfileV1 {
    family: String,
    version: u32,
    sampled: bool,
    outputs_values: bool,
    prompt: Option<String>,
    echoes_input: bool,
    snapshot_steps: u64,
    /// Since format 2.
    #[serde(default, skip_serializing_if = "std::ops::Not::not")]
    aligns_by_tick: bool,
}

#[derive(Serialize, Deserialize)]
struct ForkPointV1 {
    run: String,
    step: u64,
}

impl From<Profile> for ProfileV1 {
    fn from(profile: Profile) -> Self {
        let Profile {
            family,
            version,
            sampled,
            outputs_values,
            prompt,
            echoes_input,
            snapshot_steps,
            aligns_by_tick,
        } = profile;
        Self {
            family,
            version,
            sampled,
            outputs_values,
            prompt,
            echoes_input,
            snapshot_steps,
            aligns_by_tick,
        }
    }
}

impl From<ProfileV1> for Profile {
    fn from(stored: ProfileV1) -> Self {
        let ProfileV1 {
            family,
            version,
            sampled,
            outputs_values,
            prompt,
            echoes_input,
            snapshot_steps,
            aligns_by_tick,
        } = stored;
        Self {
            family,
            version,
            sampled,
            outputs_values,
            prompt,
            echoes_input,
            snapshot_steps,
            aligns_by_tick,
        }
    }
}

pub(crate) fn encode(info: &RunInfo) -> String {
    let info = info.clone();
    let store_outcome = |Outcome { status, message, failed }| OutcomeV1 { status, message, failed };
    let summary = SummaryV1 {
        name: info.name,
        machine: info.machine,
        status: match info.status {
            RunStatus::Complete => StatusV1::Complete,
            RunStatus::Incomplete => StatusV1::Incomplete,
        },
        steps: info.steps,
        turns: info.turns,
        digest: info.digest,
        outcome: info.outcome.map(store_outcome),
        depth: match info.depth {
            Depth::Inputs => DepthV1::Inputs,
            Depth::Signals => DepthV1::Signals,
            Depth::Full => DepthV1::Full,
        },
        tags: info.tags,
        notes: info.notes,
        profile: info.profile.into(),
        fork_of: info.fork_of.map(|ForkPoint { run, step }| ForkPointV1 { run, step }),
        withheld: info.withheld,
    };
    serde_json::to_string(&summary).expect("a summary has a JSON form")
}

pub(crate) fn decode(json: &[u8]) -> Option<RunInfo> {
    let stored: SummaryV1 = serde_json::from_slice(json).ok()?;
    let read_outcome = |OutcomeV1 { status, message, failed }| Outcome { status, message, failed };
    Some(RunInfo {
        name: stored.name,
        machine: stored.machine,
        status: match stored.status {
            StatusV1::Complete => RunStatus::Complete,
            StatusV1::Incomplete => RunStatus::Incomplete,
        },
        steps: stored.steps,
        turns: stored.turns,
        digest: stored.digest,
        outcome: stored.outcome.map(read_outcome),
        depth: match stored.depth {
            DepthV1::Inputs => Depth::Inputs,
            DepthV1::Signals => Depth::Signals,
            DepthV1::Full => Depth::Full,
        },
        tags: stored.tags,
        notes: stored.notes,
        profile: stored.profile.into(),
        fork_of: stored.fork_of.map(|ForkPointV1 { run, step }| ForkPoint { run, step }),
        withheld: stored.withheld,
    })
}
