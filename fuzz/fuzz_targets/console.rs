//! Other emulators' movies, and symbol files for each console.

#![no_main]

use std::io::{Cursor, Write};
use std::sync::LazyLock;

use tracedb_fuzz::{first_line, use_symbols};
use tracedb_model::{JsonMap, MachineKind, Movie, image};
use zip::write::SimpleFileOptions;
use zip::{CompressionMethod, ZipWriter};

static KIND: LazyLock<MachineKind> = LazyLock::new(tracedb_console::kind);

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    match bytes.strip_prefix(b"ZIP\0") {
        Some(members) => read_movie(&zipped(members).unwrap_or_default()),
        None => {
            read_movie(bytes);
            read_symbols(bytes);
            image::place_of(&first_line(bytes));
        }
    }
});

/// Names and contents take turns, with a zero byte between them. In a real ZIP, any change to a
/// member would end at its checksum.
fn zipped(members: &[u8]) -> Option<Vec<u8>> {
    let options = SimpleFileOptions::DEFAULT.compression_method(CompressionMethod::Stored);
    let mut zip = ZipWriter::new(Cursor::new(Vec::new()));
    let mut parts = members.split(|&byte| byte == 0);
    while let Some(name) = parts.next() {
        zip.start_file(String::from_utf8_lossy(name), options).ok()?;
        zip.write_all(parts.next().unwrap_or_default()).ok()?;
    }
    Some(zip.finish().ok()?.into_inner())
}

fn read_movie(file: &[u8]) {
    let read = KIND.movie_formats.unwrap().read;
    if let Ok(foreign) = read(file, None) {
        Movie::read(foreign.movie.to_string().as_bytes()).unwrap();
        // The file stands in for a ROM too.
        drop(read(file, Some(file)));
    }
}

fn read_symbols(file: &[u8]) {
    for system in ["nes", "gb", "snes", "gba", "other"] {
        let mut settings = JsonMap::new();
        settings.insert("system".to_owned(), system.into());
        if let Ok(symbols) = KIND.symbol_reader.unwrap()(&settings, file) {
            use_symbols(&symbols);
        }
    }
}
