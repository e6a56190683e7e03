//! GTKWave's FST, through the `fst-reader` that `wellen` is built on. It gives the names as the
//! simulator wrote them, and one block of changes at a time.

use std::convert::Infallible;
use std::fs::File;
use std::io::{self, BufReader, Read, Seek, SeekFrom};

use fst_reader::{
    FstFilter, FstHierarchyEntry, FstReader, FstSignalValue, FstVarType, ReadSignalsError,
};
use tracedb_model::{LossCause, Recipe, Result, Step, Value};

use super::{Header, Holds, PAUSES, fst_sizes, lose_time_zero, timescale};
use crate::Options;
use crate::guard::{Budget, broken, guarded};
use crate::writer::Writer;

pub(super) const NAME: &str = "FST";
/// The offset of all times is the last 8 bytes of the header block.
const TIME_ZERO_AT: u64 = 322;

/// A file opens with a header block of 329 bytes, or is wrapped whole in gzip.
pub(crate) fn recognises(head: &[u8]) -> bool {
    head.starts_with(&[0, 0, 0, 0, 0, 0, 0, 1, 0x49])
        || head.starts_with(&[fst_sizes::WRAPPER, 0]) && head.get(17..19) == Some(&[0x1F, 0x8B])
}

pub(crate) fn read(file: File, options: &Options, writer: &mut Writer<'_>) -> Result<()> {
    let budget = Budget::of(&file, options)?;
    let (mut file, has_pauses) = fst_sizes::checked(file, budget)?;
    if has_pauses {
        writer.losses.add(PAUSES, LossCause::Unread, Step::ZERO);
    }
    let offset = time_zero(&mut file).map_err(|cause| broken(NAME, cause))?;
    lose_time_zero(&offset.to_string(), writer);
    let mut reader = guarded(NAME, || FstReader::open(BufReader::new(file)))?;
    let facts = reader.get_header();
    writer.notes.push((Recipe::TIMESCALE, timescale(facts.timescale_exponent.into())));

    let mut header = Header::default();
    let mut is_text = Vec::new();
    let mut added = Ok(());
    guarded(NAME, || {
        reader.read_hierarchy(|entry| {
            if added.is_ok() {
                added = add_entry(entry, &mut header, &mut is_text);
            }
        })
    })?;
    added?;
    let mut waves = header.declare(writer)?;

    let mut take = |time: u64, wire: usize, value: FstSignalValue<'_>| {
        let value = match value {
            FstSignalValue::Real(real) => Value::Float(real),
            FstSignalValue::String(text) if is_text.get(wire) == Some(&true) => {
                as_in_vcd(text).into()
            }
            FstSignalValue::String(bits) => waves.bits(wire, bits)?,
        };
        waves.move_to(time, writer)?;
        waves.change(wire, &value, time == facts.start_time, writer)?;
        writer.end_record(None)
    };
    // The header's own last time may be too early in a file that was cut.
    let all = FstFilter::filter_time(0, u64::MAX);
    let read = guarded(NAME, || {
        let read =
            reader.read_signals(&all, |time, wire, value| take(time, wire.get_index(), value));
        Ok::<_, Infallible>(read)
    });
    waves.end_time(writer);
    read?.map_err(|error| match error {
        ReadSignalsError::CallbackError(error) => error,
        ReadSignalsError::ReadError(cause) => broken(NAME, cause),
    })?;
    waves.move_to(facts.end_time.max(writer.trace.step.0), writer)
}

/// `fst-reader` does not give this. The file is left at its start.
fn time_zero(file: &mut File) -> io::Result<i64> {
    let mut bytes = [0; 8];
    file.seek(SeekFrom::Start(TIME_ZERO_AT))?;
    file.read_exact(&mut bytes)?;
    file.rewind()?;
    Ok(i64::from_be_bytes(bytes))
}

/// `is_text` says for each wire whether its values are text.
fn add_entry(entry: FstHierarchyEntry, header: &mut Header, is_text: &mut Vec<bool>) -> Result<()> {
    match entry {
        // vcd2fst names a scope that has no name after the word that follows.
        FstHierarchyEntry::Scope { name, .. } if name.trim() == "$end" => {
            header.enter(String::new())?
        }
        FstHierarchyEntry::Scope { name, .. } => header.enter(name)?,
        FstHierarchyEntry::UpScope => header.leave(),
        FstHierarchyEntry::Var { tpe, name, length, handle, .. } => {
            let holds = match tpe {
                FstVarType::Event => Holds::Trigger,
                FstVarType::GenericString | FstVarType::Port => Holds::Text,
                FstVarType::Integer
                | FstVarType::Int
                | FstVarType::ShortInt
                | FstVarType::LongInt
                | FstVarType::Byte => Holds::Signed(length as usize),
                _ if tpe.is_real() => Holds::Real,
                _ => Holds::Bits(length as usize),
            };
            let wire = handle.get_index();
            header.add(&name, wire, holds)?;
            is_text.resize(is_text.len().max(wire + 1), false);
            is_text[wire] |= holds == Holds::Text;
        }
        _ => {}
    }
    Ok(())
}

/// A VCD has no way to write a space or a byte outside ASCII, so GTKWave escapes them as C does.
fn as_in_vcd(text: &[u8]) -> String {
    let mut escaped = String::with_capacity(text.len());
    for &byte in text {
        match byte {
            b'\\' | b'\'' | b'"' | b'?' => escaped.extend(['\\', byte.into()]),
            7..=13 => escaped.extend(['\\', b"abtnvfr"[usize::from(byte - 7)].into()]),
            b'!'..=b'~' => escaped.push(byte.into()),
            _ => escaped += &format!("\\{byte:03o}"),
        }
    }
    escaped
}
