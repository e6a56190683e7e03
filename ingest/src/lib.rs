//! Reads other tools' logs into tracedb, streaming and in bounded memory.
//!
//! Reading order: `import` (the way in), `feed` (bytes, unpacked and hashed on their own thread),
//! `format` (recognition), `lines` and `writer` (what every reader uses), then the readers in
//! `text` and `table`. `emit` reads the JSON Lines of remakes, for the recorder too.
//! `dataset` reads back what `tracedb export` wrote.

mod cell;
mod dataset;
mod emit;
mod feed;
mod format;
mod import;
mod json;
mod limits;
mod lines;
mod losses;
mod names;
mod picture;
mod state;
mod table;
mod text;
mod writer;

pub use dataset::{ExportedRun, Partition};
pub use emit::{EmitLine, EmitReader};
pub use format::Format;
pub use import::{Import, Imported, Options, SOURCE_SHA256};
pub use limits::LINE_BYTES;

/// What `diff` takes off a reply by default: a last `>`, or a last line of nothing but those.
pub const USUAL_PROMPT: &str = r"(?:^(?:[ \t]*>\s*)+|>\s*)$";
pub use losses::Losses;
