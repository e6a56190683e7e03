//! Makes the interpreter a [`Machine`]. A step is an instruction, and a turn is a frame.

use std::ops::Range;

use serde::{Deserialize, Serialize};
use tracedb::machine::{
    ByteOrder, Explanation, Footprint, Frame, Input, Machine, MemoryType, MemoryWrite, Pixels,
    Profile, Recipe, Region, Signal, SignalId, SignalType, Snapshot, Stop, Symbols, Trace, Watch,
    parse_number, split_subscript, state_bytes,
};
use tracedb::{Address, Depth, Error, Outcome, Result, Step, Value};

use crate::Settings;
use crate::cpu::{Cpu, HEIGHT, PROGRAM_START, SCREEN_START, WIDTH};

const STEPS_PER_FRAME: u64 = 30;

/// What a snapshot needs beside the interpreter's registers and memory.
#[derive(Default, Serialize, Deserialize)]
struct Progress {
    step: u64,
    /// The line for the next frame, and its keys.
    line: Option<(Vec<u8>, u16)>,
    is_input_over: bool,
    fault: Option<String>,
}

struct Chip8 {
    cpu: Cpu,
    progress: Progress,
    recipe: Recipe,
    depth: Depth,
    observed: Vec<(SignalId, String)>,
}

pub fn load(recipe: &Recipe) -> Result<Box<dyn Machine>> {
    let settings: Settings = recipe.settings()?;
    let program = recipe.file(Recipe::PROGRAM)?;
    if program.len() > SCREEN_START - PROGRAM_START {
        return Err(Error::invalid("a CHIP-8 program has at most 3,584 bytes"));
    }
    Ok(Box::new(Chip8 {
        cpu: Cpu::new(program, settings.seed, settings.shifts_in_place),
        progress: Progress::default(),
        recipe: recipe.clone(),
        depth: Depth::Inputs,
        observed: Vec::new(),
    }))
}

fn keys_of(line: &[u8]) -> Result<u16> {
    let mut keys = 0;
    for key in String::from_utf8_lossy(line).chars().filter(|key| !" \t-".contains(*key)) {
        let wrong = || Error::invalid(format!("`{key}` is no key: use 0 to F, or - for none"));
        keys |= 1 << key.to_digit(16).ok_or_else(wrong)?;
    }
    Ok(keys)
}

/// The number of a register such as `VA`.
fn register(name: &str) -> Option<usize> {
    let digit = name.strip_prefix(['V', 'v']).filter(|digit| digit.len() == 1)?;
    usize::from_str_radix(digit, 16).ok()
}

impl Chip8 {
    /// The type and the bytes of an expression such as `u16[0x300]`.
    fn place(&self, expression: &str) -> Option<(MemoryType, Range<usize>)> {
        let (name, address, "") = split_subscript(expression)? else { return None };
        let ty = MemoryType::parse(name, ByteOrder::Big)?;
        let start = usize::from(u16::try_from(parse_number(address)?).ok()?);
        (start + ty.size() <= self.cpu.memory.len()).then(|| (ty, start..start + ty.size()))
    }

    fn take_step(&mut self, trace: &mut Trace) {
        let pc = self.cpu.registers.pc;
        self.progress.step += 1;
        self.progress.fault = self.cpu.execute().err();
        self.report_writes(pc, trace);
        // `diff` compares only the screens that are stored.
        if self.depth >= Depth::Signals
            && self.progress.step.is_multiple_of(STEPS_PER_FRAME)
            && let Some(frame) = self.frame()
        {
            trace.frame(self.step(), &frame);
        }
    }

    fn report_writes(&mut self, pc: u16, trace: &mut Trace) {
        let writes = self.cpu.writes.drain(..);
        if self.depth == Depth::Full {
            trace.writes.extend(writes.map(|(at, old, new)| MemoryWrite {
                step: self.progress.step,
                address: at as u64,
                old: old.into(),
                new: new.into(),
                pc: pc.into(),
                bytes: 1,
            }));
        }
    }

    /// The store keeps only what has changed, so all can be set at every step.
    fn report(&self, trace: &mut Trace) -> Result<()> {
        for (id, expression) in &self.observed {
            trace.set(self.step(), *id, self.value(expression)?);
        }
        Ok(())
    }
}

impl Machine for Chip8 {
    fn profile(&self) -> Profile {
        Profile::new("chip8", 1)
    }

    fn recipe(&self) -> Recipe {
        self.recipe.clone()
    }

    fn step(&self) -> Step {
        Step(self.progress.step)
    }

    fn observe(&mut self, depth: Depth, watches: &[Watch], trace: &mut Trace) -> Result<()> {
        let mut names = Vec::new();
        if depth >= Depth::Signals {
            names.extend((0..16).map(|number| format!("V{number:X}")));
        }
        if depth == Depth::Full {
            names.extend(["I", "pc", "delay", "sound"].map(String::from));
        }
        let own = names.into_iter().map(|name| Watch { expression: name.clone(), name });
        self.depth = depth;
        self.observed.clear();
        for Watch { name, expression } in own.chain(watches.iter().cloned()) {
            let ty = self.place(&expression).map_or(SignalType::Unsigned, |it| it.0.signal_type());
            self.observed.push((trace.declare(Signal::new(name, ty)), expression));
        }
        self.report(trace)
    }

    fn run(&mut self, until: Step, trace: &mut Trace) -> Result<Stop> {
        while self.progress.fault.is_none() && self.step() < until && !trace.is_full() {
            if self.progress.step.is_multiple_of(STEPS_PER_FRAME) {
                let Some((line, keys)) = self.progress.line.take() else {
                    let end = Stop::Ended(Outcome::normal("end-of-input", ""));
                    return Ok(if self.progress.is_input_over { end } else { Stop::NeedsInput });
                };
                trace.input(self.step(), self.step().next(), &line);
                let registers = &mut self.cpu.registers;
                registers.keys = keys;
                registers.delay = registers.delay.saturating_sub(1);
                registers.sound = registers.sound.saturating_sub(1);
            }
            self.take_step(trace);
            self.report(trace)?;
        }
        Ok(match &self.progress.fault {
            Some(fault) => Stop::Ended(Outcome::failure("crash", fault)),
            None => Stop::Paused,
        })
    }

    fn give(&mut self, input: &Input, trace: &mut Trace) -> Result<()> {
        match input {
            Input::Line(line) => self.progress.line = Some((line.clone(), keys_of(line)?)),
            Input::Preamble(_) => return Err(Error::invalid("a CHIP-8 takes no preamble")),
            Input::End => self.progress.is_input_over = true,
            Input::Poke { signal, value } => {
                if let Some(number) = register(signal) {
                    let byte = value.as_int().and_then(|int| u8::try_from(int).ok());
                    let wrong = || Error::invalid("a register holds 0 to 255");
                    self.cpu.registers.v[number] = byte.ok_or_else(wrong)?;
                } else {
                    let wrong = || Error::invalid("only V0 to VF and memory can be set");
                    let (ty, bytes) = self.place(signal).ok_or_else(wrong)?;
                    for (at, byte) in bytes.zip(ty.encode(value)?) {
                        self.cpu.write(at, byte);
                    }
                    self.report_writes(self.cpu.registers.pc, trace);
                }
                self.report(trace)?;
            }
            Input::Reopen | Input::Stop => {}
        }
        Ok(())
    }

    fn snapshot(&mut self) -> Snapshot {
        let core = state_bytes::encode(&(&self.cpu.registers, &self.progress));
        self.cpu.memory.snapshot(core)
    }

    /// The memory notes every write, even of the value that is there.
    fn footprint(&mut self) -> Footprint {
        Footprint { rewritten: Some(Vec::new()), ran: None }
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        (self.cpu.registers, self.progress) = state_bytes::decode(&snapshot.core)?;
        self.cpu.memory.restore(snapshot)?;
        self.observe(Depth::Inputs, &[], &mut Trace::default())
    }

    fn value(&self, expression: &str) -> Result<Value> {
        let registers = &self.cpu.registers;
        if let Some((ty, bytes)) = self.place(expression) {
            return Ok(ty.decode(&self.cpu.memory[bytes]));
        }
        Ok(match (register(expression), expression) {
            (Some(number), _) => registers.v[number].into(),
            (_, "I") => registers.i.into(),
            (_, "pc") => registers.pc.into(),
            (_, "delay") => registers.delay.into(),
            (_, "sound") => registers.sound.into(),
            _ => return Err(Error::not_found(format!("a CHIP-8 has no `{expression}`"))),
        })
    }

    fn expression_forms(&self) -> Vec<String> {
        ["V0", "I", "pc", "delay", "sound", "u8[ADDRESS]"].map(String::from).into()
    }

    fn extent(&self, expression: &str) -> Option<Range<Address>> {
        let (_, bytes) = self.place(expression)?;
        Some(Address(bytes.start as u64)..Address(bytes.end as u64))
    }

    fn registers(&self) -> Vec<String> {
        (0..16).map(|number| format!("V{number:X}")).chain(["I".to_owned()]).collect()
    }

    fn return_addresses(&self) -> Option<Vec<Address>> {
        Some(self.cpu.registers.stack.iter().map(|&back| Address(back.into())).collect())
    }

    fn explain(&self, _expression: &str, symbols: &Symbols) -> Explanation {
        let pc = u64::from(self.cpu.registers.pc);
        Explanation {
            pc: Some(Address(pc)),
            place: format!("{pc:#05x}"),
            instruction: format!("{:04X}", self.cpu.opcode()),
            routine: symbols.routine_before(pc).map(|(_, name)| name.to_owned()),
            origin: None,
        }
    }

    fn byte_order(&self) -> ByteOrder {
        ByteOrder::Big
    }

    fn regions(&self) -> Vec<Region<'_>> {
        let (ram, screen) = self.cpu.memory.split_at(SCREEN_START);
        vec![
            Region { name: "ram", start: Address(0), bytes: ram },
            Region { name: "screen", start: Address(SCREEN_START as u64), bytes: screen },
        ]
    }

    fn frame(&self) -> Option<Frame> {
        let indices = self.cpu.memory[SCREEN_START..].to_vec();
        let pixels = Pixels::Indexed { indices, palette: vec![[0; 3], [255; 3]] };
        Some(Frame { width: WIDTH as u32, height: HEIGHT as u32, pixels, text: None })
    }
}
