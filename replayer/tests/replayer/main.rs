//! The replayer on a toy machine with many snapshots, against whole runs from step 0.

mod checking;
mod forking;
mod narrowing;
mod seeking;
mod tables;
mod toy;
