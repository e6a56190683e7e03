//! Reads a symbol file, with the object files and maps that it includes.
//!
//! A machine reads a file from its bytes alone. So what the included files hold is appended to the
//! text, as the table `included`, which leaves the numbers of the user's lines as they were.

mod executable;
mod object_file;
mod widths;

use std::collections::BTreeMap;
use std::path::{Path, PathBuf};

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, JsonMap, Machine, Meaning, Result, Source, Symbols, text_of};
use tracedb_query::HeldMemory;
use tracedb_store::Run;

use self::object_file::Types;
pub(crate) use self::widths::Guesses;
use crate::Engine;

const ELF_MAGIC: &[u8] = b"\x7fELF";

/// The keys of a symbol file that bear on what it includes.
#[derive(Default, Deserialize)]
#[serde(default)]
struct Head {
    include: Vec<PathBuf>,
    pointer: Option<String>,
}

#[derive(Default, Serialize)]
struct Included {
    #[serde(flatten)]
    types: Types,
    variables: BTreeMap<String, u64>,
    routines: BTreeMap<String, u64>,
}

/// Reads one file in any of a machine's formats.
type Reader<'a> = &'a dyn Fn(&[u8]) -> Result<Symbols>;

pub(crate) fn read_symbols(engine: &Engine, machine: &dyn Machine, path: &Path) -> Result<Symbols> {
    read_symbols_noting(engine, machine, path, &mut Guesses::default())
}

/// As [`read_symbols`], and brings `guesses` up to date.
pub(crate) fn read_symbols_noting(
    engine: &Engine,
    machine: &dyn Machine,
    path: &Path,
    guesses: &mut Guesses,
) -> Result<Symbols> {
    read_with(engine, &|file| machine.read_symbols(file), path, guesses)
}

/// A run that holds its memory needs no machine for this.
pub(crate) fn read_symbols_for_run(
    engine: &Engine,
    run: &Run,
    path: &Path,
    guesses: &mut Guesses,
) -> Result<Symbols> {
    let machines = engine.machines();
    let (reader, settings) = if run.info().profile.source() == Source::Machine {
        let kind = machines.behind(&run.info().machine).ok();
        (kind.and_then(|kind| kind.symbol_reader), run.settings()?)
    } else {
        (machines.iter().find_map(|kind| kind.symbol_reader), JsonMap::new())
    };
    match reader {
        Some(reader) if HeldMemory::of(run)?.is_some() => {
            read_with(engine, &|file| reader(&settings, file), path, guesses)
        }
        _ => read_symbols_noting(engine, &*engine.replayer().load(run)?, path, guesses),
    }
}

fn read_with(
    engine: &Engine,
    reader: Reader,
    path: &Path,
    guesses: &mut Guesses,
) -> Result<Symbols> {
    let file = engine.files.read(path)?;
    read(engine, reader, path, &file, guesses).map_err(|error| error.at(path.display()))
}

fn read(
    engine: &Engine,
    reader: Reader,
    path: &Path,
    file: &[u8],
    guesses: &mut Guesses,
) -> Result<Symbols> {
    if file.starts_with(ELF_MAGIC) {
        if executable::is_executable(file) {
            let (text, sizeless) = executable::as_symbol_file(path, file)?;
            let symbols = reader(text.as_bytes())?;
            guesses.add(&symbols, |name| sizeless.contains(name));
            return Ok(symbols);
        }
        return Err(Error::invalid(
            "an object file has only types to give: name it in the `include` of a symbol file",
        ));
    }
    // A file that is no TOML is the machine's to read, or to refuse.
    let text = text_of(file).unwrap_or_default();
    let head: Head = toml::from_str(&text).unwrap_or_default();
    if head.include.is_empty() {
        return read_plain(reader, file, guesses);
    }

    let mut included = Included::default();
    let mut symbols = Symbols::default();
    for name in &head.include {
        let other = path.parent().unwrap_or(Path::new("")).join(name);
        let bytes = engine.files.read(&other)?;
        if bytes.starts_with(ELF_MAGIC) {
            if executable::is_executable(&bytes) {
                executable::add_addresses(&other, &bytes, &mut included)?;
            }
            included.types.add_object_file(
                &other,
                bytes,
                head.pointer.as_deref() == Some("far"),
            )?;
        } else {
            let listed = read_plain(reader, &bytes, guesses);
            symbols.extend(listed.map_err(|error| error.at(other.display()))?);
        }
    }
    for symbol in symbols.data() {
        if let Meaning::Memory { address, .. } = symbol.meaning {
            included.variables.insert(symbol.name.clone(), address);
        }
    }
    included.routines.extend(symbols.routines().map(|(address, name)| (name.to_owned(), address)));
    let table =
        toml::to_string(&BTreeMap::from([("included", included)])).map_err(Error::invalid)?;
    let own = reader(format!("{text}\n{table}").as_bytes())?;
    guesses.add(&own, |_| false);
    symbols.extend(own);
    Ok(symbols)
}

/// Reads a file that includes no other.
fn read_plain(reader: Reader, file: &[u8], guesses: &mut Guesses) -> Result<Symbols> {
    let symbols = reader(file)?;
    let is_toml = text_of(file).is_ok_and(|text| toml::from_str::<toml::Table>(&text).is_ok());
    guesses.add(&symbols, |_| !is_toml);
    Ok(symbols)
}
