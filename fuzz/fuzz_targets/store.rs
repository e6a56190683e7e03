//! What a store's blobs hold. The input chooses a piece of a sound run, and lists edits to it.

#![no_main]

use std::sync::LazyLock;

use tracedb_fuzz as _;
use tracedb_model::Frame;
use tracedb_model::image::delta;
use tracedb_store::fuzz::{Piece, mutant, read_everything, sample};
use tracedb_store::{Run, Store};

/// No destructor runs at the end, so the store lies among the files that git ignores.
static RUN: LazyLock<Run> = LazyLock::new(|| {
    let folder = tempfile::tempdir_in(concat!(env!("CARGO_MANIFEST_DIR"), "/target")).unwrap();
    sample(&Store::create(folder.keep().join("trace.db")).unwrap())
});

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let [choice, edits @ ..] = bytes else { return };
    let piece = match usize::from(*choice) {
        0 => Piece::Manifest,
        1 => Piece::Head,
        number @ 2..8 => Piece::Part(number),
        number @ 8..64 => Piece::Blob(number),
        _ => return read_payload(edits),
    };
    if let Some(run) = mutant(&RUN, piece, |content| edit(content, edits)) {
        read_everything(&run);
    }
});

/// An edit is a place in two bytes, how many bytes to take out, how many to put in, and those.
fn edit(content: &mut Vec<u8>, mut edits: &[u8]) {
    while let [low, high, removed, added, rest @ ..] = edits {
        let start = usize::from(u16::from_le_bytes([*low, *high])) % (content.len() + 1);
        let end = content.len().min(start + usize::from(*removed));
        let (new, later) = rest.split_at(rest.len().min(usize::from(*added)));
        content.splice(start..end, new.iter().copied());
        edits = later;
    }
}

/// The payloads of events that have a form of their own.
fn read_payload(payload: &[u8]) {
    if let Ok(frame) = Frame::from_bytes(payload) {
        frame.rgb();
    }
    drop(delta::apply(payload, &mut [0; 300]));
}
