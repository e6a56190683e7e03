//! Verifies a remake on a suite of cases, seals the result in a bundle, and audits such a bundle.
//! It names no machine: a [`Recorder`] records for it, and a `Replayer` replays.
//!
//! Reading order: `suite` (the file), `basis` (the files that it names), `judge` and `expect` (one
//! case), `verify` (all cases), `ledger` (what the store keeps), `verdict` (what is reported) with
//! `report` and `formats`, then `coverage`, and last `bundle`.

mod basis;
mod bundle;
mod coverage;
mod expect;
mod files;
mod formats;
mod judge;
mod ledger;
mod parallel;
mod report;
mod suite;
mod verdict;
mod verify;

pub use basis::{Case, Plan};
pub use bundle::{Audit, Auditor, Sealed, Sealer, Signer, TrustedKeys, is_bundle, open_bundle};
pub use coverage::{CoverageReport, Implemented, Mark, ProgramCoverage, RoutineReport, coverage};
pub use ledger::{Shard, stored_suites};
pub use verdict::{
    CaseRun, CaseVerdict, Conclusion, Exclusion, OneSided, SetVerdict, Share, Status, Tally,
    Verdict,
};
pub use verify::{Job, Recorder, SourceKind, Verified, Verifier};

const TOOL_VERSION: &str = env!("CARGO_PKG_VERSION");
