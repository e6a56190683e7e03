//! Verifies a remake on a suite of cases, seals the result in a bundle, and audits such a bundle.
//! It names no machine: a [`Recorder`] records for it, and a `Replayer` replays.
//!
//! Reading order: `suite` and `side` (the file), `basis` with `finding` (the files that it names),
//! `judge` and `expect` (one case), `verify` (all cases), `reuse` (which runs are recorded again),
//! `ledger` (what the store keeps), `verdict` (what is reported) with `report`, `formats` and
//! `junit`, then `coverage`, and last `bundle`.

mod basis;
mod bundle;
mod coverage;
mod expect;
mod files;
mod finding;
mod formats;
mod judge;
mod junit;
mod ledger;
mod parallel;
mod report;
mod reuse;
mod side;
mod suite;
mod verdict;
mod verify;

pub use basis::{Case, Plan};
pub use bundle::{Audit, Auditor, Sealed, Sealer, Signer, TrustedKeys, is_bundle, open_bundle};
pub use coverage::{CoverageReport, Implemented, Mark, ProgramCoverage, RoutineReport, coverage};
pub use finding::slashed;
pub use ledger::{Shard, stored_suites};
pub use reuse::{Needs, Outside, Reads};
pub use side::{Side, Written};
pub use verdict::{
    CaseRun, CaseVerdict, Conclusion, Exclusion, OneSided, SetVerdict, Share, Status, Tally,
    Verdict,
};
pub use verify::{Job, Recorder, Source, Verification, Verified, Verifier};

const TOOL_VERSION: &str = env!("CARGO_PKG_VERSION");
