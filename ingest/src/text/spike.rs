//! The log of Spike, the RISC-V simulator: `-l` writes each instruction on a line, and
//! `--log-commits` what it wrote on another. Like Tenet's traces, it has only what changed.

use tracedb_model::{LossCause, Result, Signal, SignalId, SignalType, Step, Value};

use super::{LineLog, Refusal, Taken};
use crate::cell;
use crate::lines::Line;
use crate::writer::Writer;

#[derive(Default)]
pub(crate) struct Spike {
    /// The core and the address of an instruction whose commit may be the next line.
    uncommitted: Option<(u64, u64)>,
    /// The opcode of that instruction.
    opcode: String,
    has_assembly: bool,
}

enum Entry<'a> {
    /// An exception, its value, or the symbol that the next instruction is at.
    Note(&'a str),
    Instruction {
        place: Place<'a>,
        assembly: &'a str,
    },
    Commit {
        place: Place<'a>,
        privilege: u64,
        effects: Vec<Effect<'a>>,
    },
}

struct Place<'a> {
    pc: u64,
    opcode: &'a str,
}

enum Effect<'a> {
    Register(&'a str, Value),
    Read(u64),
    /// Only the number of digits in the value says how many bytes were stored.
    Write {
        address: u64,
        value: Value,
        size: usize,
    },
}

pub(crate) fn recognises(line: &[u8]) -> bool {
    parse(line).is_ok_and(|(_, entry)| !matches!(entry, Entry::Note(_)))
}

fn number(word: &str) -> Option<u64> {
    cell::hex(word.strip_prefix("0x")?.as_bytes())
}

/// The first word, and the rest without the spaces before it.
fn word(text: &str) -> (&str, &str) {
    let (first, rest) = text.split_once(' ').unwrap_or((text, ""));
    (first, rest.trim_ascii_start())
}

/// The number of the core, and what it did.
fn parse(line: &[u8]) -> Result<(u64, Entry<'_>)> {
    let parts = || {
        let (core, rest) = cell::utf8(line).ok()?.strip_prefix("core")?.split_once(':')?;
        Some((core.trim_ascii().parse().ok()?, entry(rest.trim_ascii_start())?))
    };
    parts().ok_or_else(|| cell::expected("a line such as `core 0: 0x80000000 (0x00000013)`", line))
}

fn entry(text: &str) -> Option<Entry<'_>> {
    let (first, after_first) = word(text);
    if !first.starts_with(|first: char| first.is_ascii_digit()) {
        return Some(Entry::Note(text));
    }
    let privilege = first.parse().ok();
    let (pc, rest) = word(if privilege.is_some() { after_first } else { text });
    let (opcode, rest) = word(rest);
    let opcode = opcode.strip_prefix("(0x")?.strip_suffix(')')?;
    cell::hex(opcode.as_bytes())?;
    let place = Place { pc: number(pc)?, opcode };
    Some(match privilege {
        Some(privilege) => Entry::Commit { place, privilege, effects: effects(rest)? },
        None => Entry::Instruction { place, assembly: rest },
    })
}

fn effects(text: &str) -> Option<Vec<Effect<'_>>> {
    let value = |word: &str| cell::wide_hex(word.as_bytes()).ok();
    let mut effects = Vec::new();
    let mut rest = text;
    while !rest.is_empty() {
        // Older versions write `x 5`, so a name is all that comes before its value.
        let (name, values) = rest.split_at(rest.find(" 0x")?);
        let (first, after_first) = word(values.trim_ascii_start());
        rest = after_first;
        effects.push(match name.trim_ascii() {
            "mem" if rest.starts_with("0x") => {
                let (written, after_written) = word(rest);
                rest = after_written;
                let size = written.strip_prefix("0x")?.len().div_ceil(2);
                Effect::Write { address: number(first)?, value: value(written)?, size }
            }
            "mem" => Effect::Read(number(first)?),
            name => Effect::Register(name, value(first)?),
        });
    }
    Some(effects)
}

fn signal_for(
    writer: &mut Writer<'_>,
    name: &str,
    hex_digits: u8,
    value: &Value,
) -> Result<SignalId> {
    match writer.names.find(name) {
        Some(signal) => Ok(signal),
        None => {
            let is_text = matches!(value, Value::Text(_));
            let ty = if is_text { SignalType::Text } else { SignalType::Unsigned };
            writer.names.declare(&mut writer.trace, Signal::new(name, ty).hex(hex_digits))
        }
    }
}

fn set(writer: &mut Writer<'_>, name: &str, hex_digits: u8, value: Value) -> Result<()> {
    let signal = signal_for(writer, name, hex_digits, &value)?;
    writer.trace.set(writer.trace.step, signal, value);
    Ok(())
}

fn begin_step(core: u64, place: &Place<'_>, writer: &mut Writer<'_>) -> Result<()> {
    writer.trace.step = Step(writer.records);
    set(writer, "CORE", 0, core.into())?;
    set(writer, "PC", 8, place.pc.into())?;
    set(writer, "OPCODE", 8, cell::wide_hex(place.opcode.as_bytes())?)
}

fn write_effect(core: u64, effect: Effect<'_>, writer: &mut Writer<'_>) -> Result<()> {
    let step = writer.trace.step;
    match effect {
        Effect::Register(name, value) => {
            let mut name = name.replace(' ', "").to_uppercase();
            if core > 0 {
                name = format!("CORE{core}.{name}");
            }
            let signal = signal_for(writer, &name, 8, &value)?;
            writer.write_register(signal, value);
        }
        Effect::Read(address) => writer.trace.event(step, "read", &[], |fields| {
            fields.put("address", address);
        }),
        Effect::Write { address, value, size } => {
            writer.trace.event(step, "write", &[], |fields| {
                fields.put("address", address).put("size", size).put("value", &value);
            })
        }
    }
    Ok(())
}

impl LineLog for Spike {
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<Taken, Refusal> {
        let (core, entry) = parse(line.text).map_err(Refusal::Foreign)?;
        match entry {
            // A symbol is a name for the next address, and nothing that the program did.
            Entry::Note(text) if text.starts_with(">>>>") => {
                writer.losses.add("the names of symbols", LossCause::Dropped, writer.trace.step);
                Ok(Taken::Nothing)
            }
            Entry::Note(text) => {
                writer.trace.event(writer.trace.step, "note", &[], |fields| {
                    fields.put("core", core).put("text", text);
                });
                Ok(Taken::Nothing)
            }
            Entry::Instruction { place, assembly } => {
                begin_step(core, &place, writer)?;
                set(writer, "ASM", 0, assembly.into())?;
                self.uncommitted = Some((core, place.pc));
                place.opcode.clone_into(&mut self.opcode);
                self.has_assembly = true;
                Ok(Taken::Record)
            }
            Entry::Commit { place, privilege, effects } => {
                let is_new = self.uncommitted.take() != Some((core, place.pc));
                if is_new {
                    begin_step(core, &place, writer)?;
                    if self.has_assembly {
                        set(writer, "ASM", 0, Value::Unknown)?;
                    }
                } else if cell::hex(place.opcode.as_bytes()) != cell::hex(self.opcode.as_bytes()) {
                    writer.losses.add("a commit's opcode", LossCause::Dropped, writer.trace.step);
                }
                set(writer, "PRIVILEGE", 0, privilege.into())?;
                effects.into_iter().try_for_each(|effect| write_effect(core, effect, writer))?;
                Ok(if is_new { Taken::Record } else { Taken::Nothing })
            }
        }
    }
}
