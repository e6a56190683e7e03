//! The store against a slow and obvious model of a recording.

mod damage;
mod lifecycle;
mod round_trip;
mod sharing;
mod snapshots;
mod source;
mod texts;
mod written_files;
