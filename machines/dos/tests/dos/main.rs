//! Tests of the DOS machine through its public API.

mod arrivals;
mod bad_input;
mod cards;
mod cd;
mod console;
mod contract;
mod corpus;
mod corpus32;
mod devices;
mod dosbox;
mod extended;
mod files;
mod inquiries;
mod live;
mod processes;
mod processor;
mod shell;
mod support;
mod waiting;
mod wide;
