//! An ELF file: a program, a shared library or an object file.

use std::cell::OnceCell;
use std::io::Read;
use std::path::{Path, PathBuf};
use std::sync::Arc;

use gimli::RunTimeEndian;
use object::{
    Architecture, CompressionFormat, Object, ObjectSection, ObjectSegment, ObjectSymbol,
    RelocationKind, RelocationTarget, SymbolKind,
};
use tracedb_model::{Error, Result};

use crate::unwind::UnwindTables;
use crate::{DebugInfo, Reader, damaged, debug_file};

const DEBUG_INFO: &str = ".debug_info";
/// The most that a compressed section may grow to.
const SECTION_BYTES_MAX: u64 = 4 << 30;

/// A name that the linker knew.
#[derive(Clone, Debug)]
pub struct ElfSymbol {
    pub name: String,
    pub address: u64,
    pub bytes: u64,
    pub is_function: bool,
    /// Whether other files of the program can see it.
    pub is_exported: bool,
}

pub struct Image {
    path: PathBuf,
    bytes: Arc<[u8]>,
    /// By address.
    symbols: Vec<ElfSymbol>,
    imports: Vec<String>,
    first_address: u64,
    is_stripped: bool,
    is_x86_64: bool,
    debug: OnceCell<Result<Option<DebugInfo>>>,
    unwind_tables: OnceCell<Option<UnwindTables>>,
}

impl Image {
    /// `path` names the file in messages, and a separate debug file is looked for beside it.
    pub fn parse(path: &Path, bytes: impl Into<Arc<[u8]>>) -> Result<Self> {
        let bytes = bytes.into();
        let file = parse_elf(&bytes).map_err(|error| error.at(path.display()))?;
        let imports = file.dynamic_symbols().filter(ObjectSymbol::is_undefined);
        let loaded = file.segments().map(|segment| segment.address());
        Ok(Self {
            path: path.to_owned(),
            symbols: read_symbols(&file),
            imports: imports.filter_map(|symbol| Some(symbol.name().ok()?.to_owned())).collect(),
            first_address: loaded.min().unwrap_or_default(),
            is_stripped: file.symbol_table().is_none(),
            is_x86_64: file.architecture() == Architecture::X86_64,
            debug: OnceCell::new(),
            unwind_tables: OnceCell::new(),
            bytes: bytes.clone(),
        })
    }

    /// The lowest address that is loaded.
    pub fn first_address(&self) -> u64 {
        self.first_address
    }

    pub fn is_x86_64(&self) -> bool {
        self.is_x86_64
    }

    /// Whether it needs this function from a library.
    pub fn imports(&self, function: &str) -> bool {
        self.imports.iter().any(|name| name == function)
    }

    pub fn symbols(&self) -> &[ElfSymbol] {
        &self.symbols
    }

    /// The function whose code holds `address`.
    pub fn function_at(&self, address: u64) -> Option<&ElfSymbol> {
        let before = &self.symbols[..self.symbols.partition_point(|it| it.address <= address)];
        let nearest = before.iter().rfind(|symbol| symbol.is_function && symbol.bytes > 0)?;
        (address - nearest.address < nearest.bytes).then_some(nearest)
    }

    /// The file's DWARF, or that of its separate debug file. It is read when first asked for.
    pub fn debug(&self) -> Result<Option<&DebugInfo>> {
        match self.debug.get_or_init(|| self.read_debug()) {
            Ok(debug) => Ok(debug.as_ref()),
            Err(error) => Err(error.clone().at(self.path.display())),
        }
    }

    /// As [`Image::debug`], with an error that says why there is none.
    pub fn require_debug(&self) -> Result<&DebugInfo> {
        if let Some(debug) = self.debug()? {
            return Ok(debug);
        }
        let path = self.path.display();
        Err(Error::not_found(match debug_file::linked_name(&parse_elf(&self.bytes)?) {
            Some(name) => format!(
                "{path} is stripped, and its debug information is in `{name}`, which is not beside \
                 it or is of another build"
            ),
            None if self.is_stripped => format!(
                "{path} is stripped, so it has no debug information: build it with -g, and do not \
                 strip it"
            ),
            None => format!("{path} has no debug information: build it with -g"),
        }))
    }

    fn read_debug(&self) -> Result<Option<DebugInfo>> {
        let file = parse_elf(&self.bytes)?;
        if has_dwarf(&file) {
            return read_dwarf(&file, &self.bytes).map(Some);
        }
        let Some(bytes) = debug_file::read(&self.path, &file) else { return Ok(None) };
        let bytes = Arc::from(bytes);
        let file = parse_elf(&bytes)?;
        if has_dwarf(&file) { read_dwarf(&file, &bytes).map(Some) } else { Ok(None) }
    }

    pub(crate) fn unwind_tables(&self) -> Option<&UnwindTables> {
        let read = || UnwindTables::read(&parse_elf(&self.bytes).ok()?, &self.bytes);
        self.unwind_tables.get_or_init(read).as_ref()
    }
}

pub(crate) fn parse_elf(bytes: &[u8]) -> Result<object::File<'_>> {
    object::File::parse(bytes)
        .map_err(|cause| Error::invalid(format!("it is no ELF file: {cause}")))
}

fn has_dwarf(file: &object::File) -> bool {
    file.section_by_name(DEBUG_INFO).is_some_and(|section| section.file_range().is_some())
}

fn read_symbols(file: &object::File) -> Vec<ElfSymbol> {
    let own = file.symbols().map(|symbol| (symbol, false));
    let exported = file.dynamic_symbols().map(|symbol| (symbol, true));
    let mut symbols = Vec::new();
    for (symbol, is_exported) in own.chain(exported) {
        let is_function = symbol.kind() == SymbolKind::Text;
        if let Ok(name) = symbol.name()
            && symbol.is_definition()
            && (is_function || symbol.kind() == SymbolKind::Data)
        {
            symbols.push(ElfSymbol {
                name: name.to_owned(),
                address: symbol.address(),
                bytes: symbol.size(),
                is_function,
                is_exported,
            });
        }
    }
    symbols.sort_by_key(|symbol| symbol.address);
    symbols
}

fn read_dwarf(file: &object::File, bytes: &Arc<[u8]>) -> Result<DebugInfo> {
    let dwarf = gimli::Dwarf::load(|section| read_section(file, bytes, section.name()))?;
    DebugInfo::new(dwarf, read_symbols(file))
}

/// A section's contents, which are empty if there is none. `bytes` is the whole file.
pub(crate) fn read_section(file: &object::File, bytes: &Arc<[u8]>, name: &str) -> Result<Reader> {
    let endian = if file.is_little_endian() { RunTimeEndian::Little } else { RunTimeEndian::Big };
    let whole = Reader::new(bytes.clone(), endian);
    let Some(section) = file.section_by_name(name) else { return Ok(whole.range(0..0)) };
    let stored = section.compressed_data().map_err(damaged)?;
    let mut contents = match stored.format {
        CompressionFormat::None if section.relocations().next().is_none() => {
            let Some((start, _)) = section.file_range().filter(|_| !stored.data.is_empty()) else {
                return Ok(whole.range(0..0));
            };
            return Ok(whole.range(start as usize..start as usize + stored.data.len()));
        }
        CompressionFormat::None => stored.data.to_vec(),
        CompressionFormat::Zlib => inflate(flate2::read::ZlibDecoder::new(stored.data))?,
        CompressionFormat::Zstandard => inflate(zstd::Decoder::new(stored.data).map_err(damaged)?)?,
        _ => return Err(damaged(format!("{name} is compressed in an unknown way"))),
    };
    if file.kind() == object::ObjectKind::Relocatable {
        relocate(file, &section, &mut contents)?;
    }
    Ok(Reader::new(contents.into(), endian))
}

fn inflate(decoder: impl Read) -> Result<Vec<u8>> {
    let mut contents = Vec::new();
    decoder.take(SECTION_BYTES_MAX).read_to_end(&mut contents).map_err(damaged)?;
    Ok(contents)
}

/// In an object file, one section's references to another are still to be filled in.
fn relocate(file: &object::File, section: &object::Section, contents: &mut [u8]) -> Result<()> {
    for (offset, relocation) in section.relocations() {
        let RelocationTarget::Symbol(index) = relocation.target() else { continue };
        let length = usize::from(relocation.size() / 8);
        if relocation.kind() != RelocationKind::Absolute || length > 8 {
            continue;
        }
        let place = contents.get_mut(offset as usize..).and_then(|rest| rest.get_mut(..length));
        let place = place.ok_or_else(|| damaged("a relocation lies outside its section"))?;
        if !file.is_little_endian() {
            place.reverse();
        }
        let mut written = [0; 8];
        if relocation.has_implicit_addend() {
            written[..length].copy_from_slice(place);
        }
        let target = file.symbol_by_index(index).map_err(damaged)?.address();
        let addend = u64::from_le_bytes(written).wrapping_add_signed(relocation.addend());
        place.copy_from_slice(&target.wrapping_add(addend).to_le_bytes()[..length]);
        if !file.is_little_endian() {
            place.reverse();
        }
    }
    Ok(())
}
