//! The files that a running program is made of, and the names in them.

use std::cell::OnceCell;
use std::ops::Range;
use std::path::{Path, PathBuf};

use tracedb_dwarf::{DebugInfo, Image, Name, SourceFrame};
use tracedb_model::{Error, Result, near_names};

use super::ptrace::ThreadId;

const SYSTEM_FOLDERS: [&str; 4] = ["/lib", "/lib64", "/usr/lib", "/usr/lib64"];
/// What `/proc` adds to the path of a file that is gone.
const DELETED: &str = " (deleted)";

/// The program's own file, or a shared library.
pub(super) struct Module {
    pub path: PathBuf,
    /// What can be opened, even if `path` has been replaced since.
    source: PathBuf,
    pub addresses: Range<u64>,
    is_program: bool,
    image: OnceCell<Result<Image>>,
}

impl Module {
    /// The file is read when it is first asked for.
    pub(super) fn image(&self) -> Result<&Image> {
        let read = || {
            let bytes = std::fs::read(&self.source);
            Image::parse(&self.path, bytes.map_err(|cause| Error::io(self.path.display(), cause))?)
        };
        self.image.get_or_init(read).as_ref().map_err(Error::clone)
    }

    /// What is added to an address in the file to give the one in memory.
    pub(super) fn bias(&self) -> u64 {
        let first_page = self.image().map_or(0, |image| image.first_address() & !0xFFF);
        self.addresses.start.wrapping_sub(first_page)
    }

    pub(super) fn is_of_system(&self) -> bool {
        !self.is_program && SYSTEM_FOLDERS.iter().any(|folder| self.path.starts_with(folder))
    }

    /// Its debug information, unless it is a library of the system: that is large, and seldom meant.
    pub(super) fn own_debug(&self) -> Result<Option<&DebugInfo>> {
        if self.is_of_system() {
            return Ok(None);
        }
        match self.image() {
            Ok(image) => image.debug(),
            Err(error) if self.is_program => Err(error),
            // Such as code that the program has generated.
            Err(_) => Ok(None),
        }
    }

    /// The addresses in memory that the linker knew by this name.
    pub(super) fn symbols_named(&self, name: &str, is_function: bool) -> Vec<u64> {
        let symbols = self.image().map(Image::symbols).unwrap_or_default().iter();
        let named = symbols.filter(|it| it.name == name && it.is_function == is_function);
        let mut addresses: Vec<_> = named.map(|it| it.address.wrapping_add(self.bias())).collect();
        addresses.dedup();
        addresses
    }

    pub(super) fn exported_variable(&self, name: &str) -> Option<u64> {
        let symbols = self.image().ok()?.symbols();
        let symbol = symbols.iter().find(|symbol| symbol.is_exported && symbol.name == name)?;
        Some(symbol.address.wrapping_add(self.bias()))
    }

    /// The function that holds an address, and then those that it was inlined into.
    pub(super) fn frames(&self, address: u64) -> Vec<SourceFrame> {
        let address = address.wrapping_sub(self.bias());
        let debug = self.own_debug().ok().flatten();
        let mut frames = debug.and_then(|debug| debug.frames(address).ok()).unwrap_or_default();
        if frames.is_empty() {
            frames.push(SourceFrame::default());
        }
        if let Some(outermost) = frames.last_mut().filter(|frame| frame.plain_name.is_none()) {
            let symbol = self.image().ok().and_then(|image| image.function_at(address));
            outermost.plain_name = symbol.map(|symbol| symbol.name.clone());
            outermost.scoped_name = outermost.plain_name.clone();
        }
        frames
    }
}

/// The program's own file comes first.
#[derive(Default)]
pub(super) struct Modules(Vec<Module>);

impl Modules {
    /// Looks again at what is loaded, and gives the addresses of what has gone.
    pub(super) fn refresh(&mut self, thread: ThreadId) -> Result<Vec<Range<u64>>> {
        let failed = |cause| Error::io(format!("/proc/{thread}"), cause);
        let program_link = PathBuf::from(format!("/proc/{thread}/exe"));
        let program = std::fs::read_link(&program_link).map_err(failed)?;
        let maps = std::fs::read(format!("/proc/{thread}/maps")).map_err(failed)?;
        let mut before = std::mem::take(&mut self.0);
        for (path, addresses) in loaded_files(&String::from_utf8_lossy(&maps)) {
            let is_program = Path::new(path) == program;
            let path = PathBuf::from(path.trim_end_matches(DELETED));
            let is_same =
                |it: &mut Module| it.path == path && it.addresses.start == addresses.start;
            let known = before.extract_if(.., is_same).next();
            let image = known.map(|known| known.image).unwrap_or_default();
            let source = if is_program { program_link.clone() } else { path.clone() };
            self.0.push(Module { path, source, addresses, is_program, image });
        }
        self.0.sort_by_key(|module| (!module.is_program, module.is_of_system()));
        Ok(before.into_iter().map(|gone| gone.addresses).collect())
    }

    pub(super) fn iter(&self) -> impl Iterator<Item = &Module> {
        self.0.iter()
    }

    pub(super) fn program(&self) -> Result<&Module> {
        let program = self.0.first().filter(|module| module.is_program);
        program.ok_or_else(|| Error::not_found("the program's file is not among those loaded"))
    }

    pub(super) fn at(&self, address: u64) -> Option<&Module> {
        self.0.iter().find(|module| module.addresses.contains(&address))
    }

    /// The first answer that the debug information of any of the program's own files gives.
    pub(super) fn find<'a, T>(
        &'a self,
        mut ask: impl FnMut(&'a Module, &'a DebugInfo) -> Result<Option<T>>,
    ) -> Result<Option<T>> {
        for module in &self.0 {
            if let Some(debug) = module.own_debug()?
                && let Some(answer) = ask(module, debug)?
            {
                return Ok(Some(answer));
            }
        }
        Ok(None)
    }

    /// Says why a name was not found. `names` gives those of its kind.
    pub(super) fn unknown<'a, I: Iterator<Item = &'a str>>(
        &'a self,
        kind: &str,
        name: &Name,
        names: impl Fn(&'a DebugInfo) -> I,
    ) -> Error {
        let debugs = self.0.iter().filter_map(|module| module.own_debug().ok().flatten());
        let mut known: Vec<_> = debugs.flat_map(names).collect();
        known.sort_unstable();
        let near = near_names(name.plain(), known);
        let program = self.program().and_then(Module::image);
        match program.and_then(Image::require_debug) {
            Err(cause) if near.is_empty() => cause.at(format!("the {kind} `{name}` is not found")),
            _ => Error::not_found(format!("the program has no {kind} `{name}`{near}")),
        }
    }
}

/// The path and the addresses of each file that has code in memory, from the text of `/proc/N/maps`.
fn loaded_files(maps: &str) -> Vec<(&str, Range<u64>)> {
    struct Mapped<'a> {
        path: &'a str,
        addresses: Range<u64>,
        has_code: bool,
    }
    let mut files: Vec<Mapped> = Vec::new();
    for line in maps.lines() {
        let words: Vec<_> = line.splitn(6, ' ').collect();
        let [span, rights, offset, _, _, path] = words[..] else { continue };
        let hex = |digits| u64::from_str_radix(digits, 16).unwrap_or_default();
        let (start, end) = span.split_once('-').unwrap_or_default();
        let path = path.trim_start();
        let has_code = rights.contains('x');
        match files.last_mut() {
            // Some linkers have the first page of a small file loaded more than once.
            Some(file)
                if file.path == path && (hex(offset) > 0 || file.addresses.end == hex(start)) =>
            {
                file.addresses.end = hex(end);
                file.has_code |= has_code;
            }
            _ if path.starts_with('/') && hex(offset) == 0 => {
                files.push(Mapped { path, addresses: hex(start)..hex(end), has_code });
            }
            _ => {}
        }
    }
    files.into_iter().filter(|file| file.has_code).map(|file| (file.path, file.addresses)).collect()
}
