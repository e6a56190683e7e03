//! Tenet's traces: the registers that changed, and the memory that was read and written.

use tracedb_model::{Result, Signal, SignalType, Step, Value};

use super::{LineLog, Refusal, Taken};
use crate::lines::Line;
use crate::registers::is_counter;
use crate::writer::Writer;
use crate::{cell, limits};

pub(crate) struct Tenet;

enum Entry {
    Register {
        name: String,
        value: Value,
    },
    /// `kinds` are those of its events.
    Access {
        kinds: &'static [&'static str],
        address: u64,
        bytes: String,
    },
}

pub(crate) fn recognises(line: &[u8]) -> bool {
    let text = String::from_utf8_lossy(line).to_ascii_lowercase();
    // Tenet's numbers are all hexadecimal, so `pc=0x100, cycles=12` is a line of registers.
    let is_counted =
        |(name, value): (&str, &str)| is_counter(name.trim()) && !value.starts_with("0x");
    let mut entries = text.split(',').filter_map(|entry| entry.split_once('='));
    text.contains("=0x") && !entries.any(is_counted) && parse(line).is_ok()
}

fn parse(line: &[u8]) -> Result<Vec<Entry>> {
    let mut entries = Vec::new();
    for entry in cell::utf8(line)?.split_terminator(',') {
        let is_name = |name: &str| {
            !name.is_empty()
                && name.bytes().all(|byte| byte.is_ascii_alphanumeric() || byte == b'_')
        };
        let (name, value) = (entry.trim().split_once('=').filter(|(name, _)| is_name(name)))
            .ok_or_else(|| cell::expected("an entry such as `rip=0x401000`", entry.as_bytes()))?;
        if entries.len() == limits::COLUMNS {
            return Err(limits::too_many_columns());
        }
        let name = name.to_ascii_lowercase();
        entries.push(match name.as_str() {
            "mr" => access(&["read"], value)?,
            "mw" => access(&["write"], value)?,
            "mrw" => access(&["read", "write"], value)?,
            _ => Entry::Register { name, value: cell::wide_hex(value.as_bytes())? },
        });
    }
    Ok(entries)
}

fn access(kinds: &'static [&'static str], text: &str) -> Result<Entry> {
    let parts = text.split_once(':').and_then(|(address, bytes)| {
        let address = cell::hex(cell::without_hex_mark(address.as_bytes()))?;
        let is_whole = bytes.len() % 2 == 0 && bytes.bytes().all(|byte| byte.is_ascii_hexdigit());
        (is_whole && !bytes.is_empty()).then(|| (address, bytes.to_ascii_lowercase()))
    });
    let (address, bytes) = parts
        .ok_or_else(|| cell::expected("an access such as `0x13ff58:f213`", text.as_bytes()))?;
    Ok(Entry::Access { kinds, address, bytes })
}

impl LineLog for Tenet {
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<Taken, Refusal> {
        let entries = parse(line.text).map_err(Refusal::Foreign)?;
        let step = Step(writer.records);
        writer.trace.step = step;
        for entry in entries {
            match entry {
                Entry::Register { name, value } => {
                    let signal = Signal::new(name, SignalType::Unsigned).hex(8);
                    let id = writer.names.declare(&mut writer.trace, signal)?;
                    writer.change(id, value);
                }
                Entry::Access { kinds, address, bytes } => kinds.iter().for_each(|kind| {
                    writer.trace.event(step, kind, &[], |fields| {
                        fields.put("address", address).put("bytes", &bytes);
                    });
                }),
            }
        }
        Ok(Taken::Record)
    }
}
