//! Logs, tables, waveforms, JSON Lines, transcripts and their containers.

#![no_main]

use std::io::Cursor;
use std::path::Path;
use std::sync::atomic::AtomicBool;

use tracedb_fuzz as _;
use tracedb_ingest::{Format, Import, Options};
use tracedb_model::testing::Collected;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let mut options = Options::default();
    // The length chooses, so that any log is a seed as it stands.
    match bytes.len() % 16 {
        0 => options.skip_other_lines = true,
        1 => options.format = Some(Format::Csv),
        2 => options.format = Some(Format::Registers),
        3 => options.input = Some(vec![b"look".to_vec(); 4]),
        4 => options.hex = vec!["*".to_owned()],
        5 => options.decimal_comma = true,
        6 => options.pattern = Some(r"(?<step>[0-9]+)[ ,:]+(?<A>[!-~]+)".to_owned()),
        _ => {}
    }
    import(bytes, options);
});

/// `Collected` panics at a step that is out of order, or a signal that was not declared.
fn import(bytes: &[u8], options: Options) {
    let stop = AtomicBool::new(false);
    let mut collected = Collected::default();
    let source = Box::new(Cursor::new(bytes.to_vec()));
    // Pictures are looked for beside the log, where there is nothing.
    let import = Import::from_reader(source, Path::new("no-such-folder/log"), options, &stop);
    if let Ok(imported) = import.and_then(|import| import.run(&mut collected)) {
        assert_eq!(imported.last_step, collected.step);
    }
}
