//! The native engine: against the official engine's recorded answers, and against a plain engine.

#[path = "../common/mod.rs"]
mod common;

mod answers;
mod files;
mod limits;
mod machine;
mod plain;
mod questions;
mod transforms;
