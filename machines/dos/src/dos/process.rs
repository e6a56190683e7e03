//! Starting and ending programs.

use tracedb_model::{Error, Outcome, Result};

use super::arena::{Block, MEMORY_END};
use super::executable::Executable;
use super::fcb::parse_name;
use super::handles::{CLOSED, OpenFile, READ_WRITE, Target};
use super::names::{latin1, resolve, split, to_bytes};
use super::{DosError, DosResult, Kernel, LISTS, SHELL, STDIN_FILE, psp};
use crate::cpu::{AX, BP, BX, CF, CX, DI, DS, DX, ES, Flags, IF, Register, SI, SP, SS, vector};
use crate::memory::Far;
use crate::pc::Pc;
use crate::settings::Settings;

const HANDLES: u16 = 20;
const PSP_PARAGRAPHS: u16 = 0x10;
const TAIL_BYTES_MAX: usize = 126;
const ENVIRONMENT_BYTES_MAX: u16 = 0x8000;
const PROGRAM_BYTES_MAX: usize = 1 << 20;
/// Where a program goes when it ends; Ctrl-C and critical errors have the next two vectors.
const EXIT_VECTOR: u8 = 0x22;
/// What EXEC keeps on the parent's stack.
const SAVED: [Register; 9] = [AX, BX, CX, DX, SI, DI, BP, DS, ES];

/// What a parent hands to a program.
struct Launch {
    path: String,
    /// Each variable with its zero byte.
    environment: Vec<u8>,
    tail: Vec<u8>,
    /// If none, they are parsed from the tail.
    fcbs: Option<[Vec<u8>; 2]>,
}

impl Launch {
    fn environment_block(&self) -> Vec<u8> {
        let ends: &[u8] = if self.environment.is_empty() { b"\0\0\x01\0" } else { b"\0\x01\0" };
        [&self.environment, ends, b"C:\\", &to_bytes(&self.path), b"\0"].concat()
    }
}

/// A loaded program's first instruction and stack.
struct Start {
    entry: Far,
    stack: Far,
}

impl Kernel<'_> {
    /// Lays out DOS, and starts the first program.
    pub(crate) fn boot(&mut self, settings: &Settings) -> Result<()> {
        let variables =
            settings.environment.iter().map(|(name, value)| format!("{name}={value}\0"));
        let environment = variables.collect::<String>().into_bytes();
        let tail = match settings.arguments.as_str() {
            "" => Vec::new(),
            arguments => format!(" {arguments}").into_bytes(),
        };
        if tail.len() > TAIL_BYTES_MAX {
            let (length, most) = (tail.len() - 1, TAIL_BYTES_MAX - 1);
            return Err(Error::limit(format!(
                "the arguments have {length} bytes, and DOS takes {most}"
            )));
        }
        let launch = Launch { path: settings.program.clone(), environment, tail, fcbs: None };

        // The environment goes just below the program, so that its size moves nothing.
        let below = launch.environment_block().len().div_ceil(16) + 1;
        let first_block = usize::from(settings.psp).checked_sub(below);
        let first_block = first_block.filter(|&first| first > usize::from(SHELL + PSP_PARAGRAPHS));
        let Some(first_block) = first_block.filter(|_| settings.psp < MEMORY_END) else {
            let cause = format!(
                "there is no room for the environment below the PSP at {:04X}",
                settings.psp
            );
            return Err(Error::limit(cause));
        };
        let segment = first_block as u16;
        self.dos.first_block = segment;
        self.put_block(Block {
            segment,
            paragraphs: MEMORY_END - segment,
            owner: 0,
            is_last: true,
        });
        self.pc.memory.write16(Far::new(LISTS.segment, LISTS.offset - 2), segment - 1);
        self.start_shell(segment);
        self.require_directory(&settings.directory).map_err(|_| {
            Error::not_found(format!("the root has no folder {}", settings.directory))
        })?;
        self.dos.directory.clone_from(&settings.directory);

        let start = self.load(&launch, self.pc.memory.far(vector(EXIT_VECTOR)));
        self.enter(
            &start.map_err(|_| Error::limit("the program does not fit in 640 KB of memory"))?,
        );
        Ok(())
    }

    /// The parent of the first program, which holds the standard handles.
    fn start_shell(&mut self, environment: u16) {
        let stdin = if self.folder.known.contains_key(STDIN_FILE) {
            Target::Stdin
        } else {
            Target::Console
        };
        let targets = [stdin, Target::Console, Target::ErrorConsole, Target::Null, Target::Null];
        self.make_psp(SHELL, MEMORY_END);
        self.pc.memory.write16(Far::new(SHELL, psp::ENVIRONMENT), environment);
        for (number, target) in (0..).zip(targets) {
            self.dos.open_files.insert(number, OpenFile::new(target, READ_WRITE));
            self.pc.memory.write8(Far::new(SHELL, psp::HANDLES + u16::from(number)), number);
        }
    }

    /// A child of the present process, with its handles.
    pub(super) fn make_psp(&mut self, segment: u16, memory_end: u16) {
        let handles: Vec<u8> = (0..HANDLES).map(|handle| self.inherit(handle)).collect();
        let (memory, at) = (&mut self.pc.memory, |offset| Far::new(segment, offset));
        let vectors = memory.read_all(vector(EXIT_VECTOR), 12);
        let environment = memory.word(Far::new(self.dos.process, psp::ENVIRONMENT));
        memory.write_all(at(0), &[0; 256]);
        // INT 20h; then a far call whose offset tells CP/M programs the size of the segment.
        memory.write_all(at(0), &[0xCD, 0x20, 0, 0, 0, 0x9A, 0xF0, 0xFE, 0x1D, 0xF0]);
        memory.write16(at(psp::MEMORY_END), memory_end);
        memory.write_all(at(psp::VECTORS), &vectors);
        memory.write16(at(psp::PARENT), self.dos.process);
        memory.write_all(at(psp::HANDLES), &handles);
        memory.write16(at(psp::ENVIRONMENT), environment);
        memory.write16(at(psp::HANDLE_COUNT), HANDLES);
        memory.write_far(at(psp::HANDLE_TABLE), at(psp::HANDLES));
        memory.write32(at(0x38), u32::MAX);
        memory.write_all(at(0x40), &self.dos.version);
        // INT 21h; RETF
        memory.write_all(at(0x50), &[0xCD, 0x21, 0xCB]);
        memory.write8(at(psp::TAIL + 1), b'\r');
    }

    fn read_program(&mut self, path: &str, action: &str) -> DosResult<Vec<u8>> {
        let file = self.require(path).and_then(|_| self.read_file(path, 0, PROGRAM_BYTES_MAX));
        self.log_file(action, path, file)
    }

    /// Loads a program as the present process.
    fn load(&mut self, launch: &Launch, exit_to: Far) -> DosResult<Start> {
        let file = self.read_program(&launch.path, "run")?;
        let program = Executable::parse(&file).map_err(|_| DosError::InvalidFormat)?;
        let block = launch.environment_block();
        let environment = self.allocate(block.len().div_ceil(16) as u16)?;
        let (least, most) =
            program.header.map_or((PSP_PARAGRAPHS, u16::MAX), |header| header.extra);
        let (own, largest) = (program.paragraphs + u32::from(PSP_PARAGRAPHS), self.largest_free()?);
        if own + u32::from(least) > largest.into() {
            return self.free(environment).and(Err(DosError::NoMemory));
        }
        let most = if most == 0 { u16::MAX } else { most.max(least) };
        let paragraphs = (own + u32::from(most)).min(largest.into()) as u16;
        let segment = self.allocate(paragraphs)?;
        self.set_owner(environment, segment)?;
        self.set_owner(segment, segment)?;
        self.pc.memory.write_far(vector(EXIT_VECTOR), exit_to);
        self.make_psp(segment, segment + paragraphs);
        self.hand_over(launch, segment, environment);
        (self.dos.process, self.dos.transfer_area) = (segment, Far::new(segment, psp::TAIL));

        let loads_high = program.header.is_some_and(|header| header.extra == (0, 0));
        let image = segment
            + if loads_high { paragraphs - program.paragraphs as u16 } else { PSP_PARAGRAPHS };
        program.load(&mut self.pc.memory, image, image);
        let moved = |at: Far| Far::new(image.wrapping_add(at.segment), at.offset);
        Ok(match program.header {
            Some(header) => Start { entry: moved(header.entry), stack: moved(header.stack) },
            None => {
                // A RET leads to the INT 20h at offset 0.
                let stack = Far::new(segment, (paragraphs.min(0x1000) << 4).wrapping_sub(2));
                self.pc.memory.write16(stack, 0);
                Start { entry: Far::new(segment, 0x100), stack }
            }
        })
    }

    fn hand_over(&mut self, launch: &Launch, segment: u16, environment: u16) {
        let (memory, at) = (&mut self.pc.memory, |offset| Far::new(segment, offset));
        let mut name = to_bytes(split(&launch.path).1.split('.').next().unwrap_or_default());
        name.resize(8, 0);
        memory.write_all(Far::new(segment - 1, 8), &name);
        memory.write_all(Far::new(environment, 0), &launch.environment_block());
        memory.write16(at(psp::ENVIRONMENT), environment);
        memory.write_all(
            at(psp::TAIL),
            &[&[launch.tail.len() as u8], &launch.tail[..], b"\r"].concat(),
        );
        let mut words =
            launch.tail.split(|byte| b" \t,;=".contains(byte)).filter(|word| !word.is_empty());
        let parsed = [(); 2].map(|()| {
            let mut name = [0; 12];
            parse_name(words.next().unwrap_or_default(), 0, &mut name);
            name.to_vec()
        });
        for (offset, fcb) in psp::FCBS.into_iter().zip(launch.fcbs.as_ref().unwrap_or(&parsed)) {
            memory.write_all(at(offset), fcb);
        }
    }

    /// The registers are those that MS-DOS happens to leave, as some programs count on.
    fn enter(&mut self, Start { entry, stack }: &Start) {
        let (cpu, process) = (&mut self.pc.cpu, self.dos.process);
        for (register, value) in SAVED.into_iter().zip([
            0,
            0,
            0xFF,
            process,
            entry.offset,
            stack.offset,
            0x091C,
            process,
            process,
        ]) {
            cpu[register] = value;
        }
        cpu.set_far(SS, SP, *stack);
        cpu.jump(*entry);
        cpu.flags = Flags::from(IF);
    }

    /// AH=4Bh. Returns whether the caller goes on.
    pub(super) fn execute(&mut self) -> DosResult<bool> {
        let (path, block) = (self.path_at(self.pc.cpu.far(DS, DX))?, self.pc.cpu.far(ES, BX));
        let function = self.pc.cpu.low(AX);
        if function == 0x03 {
            let file = self.read_program(&path, "overlay")?;
            let Far { offset: segment, segment: relocation } = self.pc.memory.far(block);
            let overlay = Executable::parse(&file).map_err(|_| DosError::InvalidFormat)?;
            overlay.load(&mut self.pc.memory, segment, relocation);
            return Ok(true);
        } else if function > 0x01 {
            return Err(DosError::NoSubfunction);
        }
        let (launch, parent) = (self.launch_from(path, block)?, self.dos.process);
        let start = self.load(&launch, self.pc.caller())?;
        let Pc { cpu, memory, .. } = &mut *self.pc;
        let frame = cpu[SP];
        SAVED.into_iter().for_each(|register| cpu.push(memory, cpu[register]));
        memory.write_far(Far::new(parent, psp::STACK), cpu.far(SS, SP));
        cpu[SP] = frame;
        if function == 0x00 {
            self.enter(&start);
        } else {
            // A debugger finds the program's AX on its stack.
            let stack = start.stack.plus(2_u16.wrapping_neg());
            memory.write16(stack, 0);
            memory.write_far(block.plus(0x0E), stack);
            memory.write_far(block.plus(0x12), start.entry);
        }
        Ok(function != 0x00)
    }

    fn launch_from(&mut self, path: String, block: Far) -> DosResult<Launch> {
        let memory = &mut self.pc.memory;
        let inherited = memory.word(Far::new(self.dos.process, psp::ENVIRONMENT));
        let variables =
            Far::new(Some(memory.word(block)).filter(|&own| own != 0).unwrap_or(inherited), 0);
        let mut length = 0;
        while memory.byte(variables.plus(length)) != 0 {
            length += memory.text(variables.plus(length), 0, ENVIRONMENT_BYTES_MAX - length).len()
                as u16
                + 1;
            if length >= ENVIRONMENT_BYTES_MAX {
                return Err(DosError::InvalidEnvironment);
            }
        }
        let tail = memory.far(block.plus(2));
        let launch = Launch {
            path,
            environment: memory.read_all(variables, length.into()),
            tail: memory.read_all(tail.plus(1), usize::from(memory.byte(tail)).min(TAIL_BYTES_MAX)),
            fcbs: Some([6, 10].map(|offset| memory.read_all(memory.far(block.plus(offset)), 16))),
        };
        if split(&launch.path).1 == "COMMAND.COM" && self.facts(&launch.path).is_none() {
            return Ok(self.shell_command(&launch).unwrap_or(launch));
        }
        Ok(launch)
    }

    /// There is no shell, but `COMMAND /C PROGRAM ARGUMENTS` can do without one.
    fn shell_command(&mut self, launch: &Launch) -> Option<Launch> {
        let [b'/', b'C' | b'c', command @ ..] = launch.tail.trim_ascii_start() else { return None };
        let command = command.trim_ascii_start();
        let (name, tail) = command.split_at(
            command.iter().position(|byte| b" \t/".contains(byte)).unwrap_or(command.len()),
        );
        let path = ["", ".COM", ".EXE"].into_iter().find_map(|extension| {
            let path = resolve(&self.dos.directory, &to_bytes(&(latin1(name) + extension))).ok()?;
            (path.contains('.') && self.facts(&path).is_some()).then_some(path)
        })?;
        Some(Launch {
            path,
            environment: launch.environment.clone(),
            tail: tail.to_vec(),
            fcbs: None,
        })
    }

    /// Ends the present process, which may keep its first paragraphs.
    pub(super) fn terminate(&mut self, code: u8, resident_paragraphs: Option<u16>) {
        let process = self.dos.process;
        let parent = self.pc.memory.word(Far::new(process, psp::PARENT));
        self.dos.exit_status =
            u16::from_be_bytes([if resident_paragraphs.is_some() { 3 } else { 0 }, code]);
        if parent == SHELL || process == SHELL {
            let status = if resident_paragraphs.is_some() { "resident" } else { "exit" };
            return self.pc.end(Outcome::normal(status, format!("code {code}")));
        }
        let released = match resident_paragraphs {
            Some(paragraphs) => self.resize(process, paragraphs.max(6)).map(drop),
            // A debugger may be its own parent, to catch its own exit.
            None if parent == process => Ok(()),
            None => {
                for handle in 0..u16::from(CLOSED) {
                    self.close(handle).ok();
                }
                self.free_all_of(process)
            }
        };
        if released == Err(DosError::ArenaDestroyed) {
            return self
                .pc
                .end(Outcome::failure("crash", "a program destroyed the chain of memory blocks"));
        }
        (self.dos.process, self.dos.transfer_area) = (parent, Far::new(parent, psp::TAIL));
        let Pc { cpu, memory, .. } = &mut *self.pc;
        let vectors = memory.read_all(Far::new(process, psp::VECTORS), 12);
        memory.write_all(vector(EXIT_VECTOR), &vectors);
        cpu.set_far(SS, SP, memory.far(Far::new(parent, psp::STACK)));
        SAVED.into_iter().rev().for_each(|register| cpu[register] = cpu.pop(memory));
        cpu.return_from_interrupt(memory);
        cpu.jump(memory.far(vector(EXIT_VECTOR)));
        cpu.flags = Flags::from(u16::from(cpu.flags) & 0x0CD5 & !CF | IF);
    }
}
