//! What stands in for COMMAND.COM: it starts the commands of the settings, and then the program.

use tracedb_model::{Error, Result};

use super::arena::{Block, MEMORY_END};
use super::handles::{OpenFile, READ_WRITE, Target};
use super::names::resolve;
use super::process::{EXIT_VECTOR, Launch, TAIL_BYTES_MAX};
use super::{FIRST_BLOCK, Kernel, LISTS, SHELL, STDIN_FILE, psp};
use crate::cpu::vector;
use crate::memory::Far;

impl Kernel<'_> {
    /// Lays out DOS, and starts the first program.
    pub(crate) fn boot(&mut self) -> Result<()> {
        let settings = self.settings;
        let longest = settings.before.iter().chain([&settings.arguments]).map(String::len).max();
        if let Some(length) = longest.filter(|&length| length >= TAIL_BYTES_MAX) {
            let most = TAIL_BYTES_MAX - 1;
            return Err(Error::limit(format!(
                "the arguments have {length} bytes, and DOS takes {most}"
            )));
        }
        self.put_block(Block {
            segment: FIRST_BLOCK,
            paragraphs: MEMORY_END - FIRST_BLOCK,
            owner: 0,
            is_last: true,
        });
        self.pc.memory.write16(Far::new(LISTS.segment, LISTS.offset - 2), FIRST_BLOCK - 1);
        self.make_psp(SHELL, MEMORY_END);
        let stdin = if self.folder.known.contains_key(STDIN_FILE) {
            Target::Stdin
        } else {
            Target::Console
        };
        let targets = [stdin, Target::Console, Target::ErrorConsole, Target::Null, Target::Null];
        for (number, target) in (0..).zip(targets) {
            self.dos.open_files.insert(number, OpenFile::new(target, READ_WRITE));
            self.pc.memory.write8(Far::new(SHELL, psp::HANDLES + u16::from(number)), number);
        }
        self.require_directory(&settings.directory).map_err(|_| {
            Error::not_found(format!("the root has no folder {}", settings.directory))
        })?;
        self.dos.directory.clone_from(&settings.directory);
        self.start_next()
    }

    pub(super) fn start_next(&mut self) -> Result<()> {
        let settings = self.settings;
        let variables =
            settings.environment.iter().map(|(name, value)| format!("{name}={value}\0"));
        let environment = variables.collect::<String>().into_bytes();
        let launch = match settings.before.get(self.dos.started) {
            Some(command) => self.command(command.as_bytes(), environment).ok_or_else(|| {
                Error::not_found(format!("drive C has no program for `{command}`"))
            })?,
            None => self.main_program(environment)?,
        };
        self.dos.started += 1;
        let start = self.load(&launch, self.pc.memory.far(vector(EXIT_VECTOR)));
        self.enter(&start.map_err(|_| {
            Error::limit(format!("{} does not fit in the free memory", launch.path))
        })?);
        Ok(())
    }

    /// Its environment goes just below its PSP, so that nothing moves the program's addresses.
    fn main_program(&mut self, environment: Vec<u8>) -> Result<Launch> {
        let settings = self.settings;
        let tail = if settings.arguments.is_empty() {
            Vec::new()
        } else {
            format!(" {}", settings.arguments).into_bytes()
        };
        let launch = Launch { path: settings.program.clone(), environment, tail, fcbs: None };
        let below =
            u16::try_from(launch.environment_block().len().div_ceil(16) + 1).unwrap_or(u16::MAX);
        let segment = settings.psp.saturating_sub(below);
        self.reserve_below(segment).map_err(|lowest| {
let psp = settings.psp;
let lowest = lowest.saturating_add(below);
            Error::limit(format!("the program's PSP cannot be at {psp:04X}: there is room from {lowest:04X} to {MEMORY_END:04X}"))
        })?;
        self.pc.memory.write16(Far::new(SHELL, psp::ENVIRONMENT), segment);
        Ok(launch)
    }

    /// Finds the program of a command line, whose name may lack its extension.
    pub(super) fn command(&mut self, line: &[u8], environment: Vec<u8>) -> Option<Launch> {
        let line = line.trim_ascii_start();
        let (name, tail) = line
            .split_at(line.iter().position(|byte| b" \t/".contains(byte)).unwrap_or(line.len()));
        let path = ["", ".COM", ".EXE"].into_iter().find_map(|extension| {
            let path = resolve(&self.dos.directory, &[name, extension.as_bytes()].concat()).ok()?;
            (path.contains('.') && self.facts(&path).is_some()).then_some(path)
        })?;
        Some(Launch { path, environment, tail: tail.to_vec(), fcbs: None })
    }
}
