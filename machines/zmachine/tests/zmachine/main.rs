//! Tests of the Z-machine through its public interface.

mod bad_input;
mod cases;
mod conformance;
mod contract;
mod demo;
mod endings;
mod fast_paths;
mod keys;
mod questions;
mod quick_forms;
mod random_programs;
mod saves;
mod support;
mod symbols;
mod versions;
