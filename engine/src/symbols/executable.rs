//! Puts the variables and functions of a linked ELF file into the words of a symbol file.

use std::collections::{BTreeMap, BTreeSet};
use std::path::Path;

use serde::Serialize;
use tracedb_dwarf::Image;
use tracedb_model::{Error, Result};

use super::object_file::{Types, is_plain};

/// Where an ELF file says what it is, and the little-endian word for a program with fixed addresses.
const TYPE_OFFSET: usize = 16;
const EXECUTABLE: &[u8] = &[2, 0];
const ELEMENTS_MAX: u64 = 1 << 16;

/// A `[[symbol]]` table.
#[derive(Serialize)]
pub(super) struct Variable {
    pub name: String,
    pub address: u64,
    #[serde(rename = "type")]
    pub ty: String,
    pub shape: Vec<u64>,
    pub pointer: Option<&'static str>,
}

#[derive(Serialize)]
struct File {
    symbol: Vec<Variable>,
    included: super::Included,
}

pub(super) fn is_executable(elf: &[u8]) -> bool {
    elf.get(TYPE_OFFSET..).is_some_and(|rest| rest.starts_with(EXECUTABLE))
}

/// The text of a symbol file. A variable that the DWARF does not describe gets a type by its size.
/// The names are of those that have no size either.
pub(super) fn as_symbol_file(path: &Path, elf: &[u8]) -> Result<(String, BTreeSet<String>)> {
    let image = Image::parse(path, elf)?;
    let mut included = super::Included::default();
    let mut variables = BTreeMap::new();
    let mut sizeless = BTreeSet::new();
    for symbol in image.symbols().iter().filter(|symbol| is_plain(&symbol.name)) {
        if symbol.is_function {
            included.routines.insert(symbol.name.clone(), symbol.address);
            continue;
        }
        if symbol.bytes == 0 {
            sizeless.insert(symbol.name.clone());
        }
        let (ty, shape) = match symbol.bytes {
            0 => ("u8".to_owned(), Vec::new()),
            bytes @ (1 | 2 | 4) => (format!("u{}", 8 * bytes), Vec::new()),
            bytes => ("u8".to_owned(), vec![bytes.min(ELEMENTS_MAX)]),
        };
        let name = symbol.name.clone();
        let variable = Variable { name, address: symbol.address, ty, shape, pointer: None };
        variables.insert(symbol.name.clone(), variable);
    }
    if let Some(debug) = image.debug()? {
        let (types, described) = Types::with_variables(debug)?;
        included.types = types;
        for variable in &described {
            sizeless.remove(&variable.name);
        }
        variables.extend(described.into_iter().map(|variable| (variable.name.clone(), variable)));
    }
    if variables.is_empty() && included.routines.is_empty() {
        return Err(Error::invalid("it names nothing: link it with -g, and do not strip it"));
    }
    let file = File { symbol: variables.into_values().collect(), included };
    Ok((toml::to_string(&file).map_err(Error::invalid)?, sizeless))
}

/// For a symbol file that includes the program: its symbols may then go by their names alone.
pub(super) fn add_addresses(path: &Path, elf: &[u8], included: &mut super::Included) -> Result<()> {
    for symbol in Image::parse(path, elf)?.symbols() {
        let named =
            if symbol.is_function { &mut included.routines } else { &mut included.variables };
        named.insert(symbol.name.clone(), symbol.address);
    }
    Ok(())
}
