//! Makes and checks evidence: suites, coverage and bundles.

pub mod bundle;
pub mod coverage;
mod sides;
pub mod verify;
