//! Value change dumps (IEEE 1364), with the types and the nine-valued bits that SystemVerilog and
//! VHDL simulators add. The `vcd` crate refuses those, so it serves the tests as a second reader.

use std::collections::HashMap;

use tracedb_model::{
    Error, ErrorKind, LossCause, Recipe, Result, Signal, SignalId, SignalType, Value,
};

use crate::lines::{Lines, at_line};
use crate::writer::Writer;
use crate::{cell, limits};

/// The most words that are kept of a command. A longer one is a comment.
const COMMAND_WORDS: usize = 16;

/// A `$var` of the header.
struct Variable {
    name: String,
    /// Such as `[31:0]`. It joins the name only where two variables would share one.
    range: String,
    code: Vec<u8>,
    bits: usize,
    ty: SignalType,
    /// It has no value, and each change says that it fired.
    is_trigger: bool,
}

/// The signals that share a code.
#[derive(Default)]
struct Wire {
    signals: Vec<SignalId>,
    bits: usize,
    is_trigger: bool,
}

#[derive(Default)]
struct Reader {
    /// The words so far of a command that waits for its `$end`.
    command: Vec<String>,
    scopes: Vec<String>,
    variables: Vec<Variable>,
    is_in_body: bool,
    wires: rustc_hash::FxHashMap<Vec<u8>, Wire>,
    /// A vector, real or string value that waits for its code.
    value: Vec<u8>,
}

pub(crate) fn read(mut lines: Lines<'_>, writer: &mut Writer<'_>) -> Result<()> {
    let mut reader = Reader::default();
    let mut last_line = 0;
    while let Some(line) = lines.next()? {
        last_line = line.number;
        let mut words = line.text.split(u8::is_ascii_whitespace).filter(|word| !word.is_empty());
        let read = words.try_for_each(|word| reader.word(word, line.number, writer));
        match read
            .and_then(|()| if reader.is_idle(line.text) { writer.pass_line() } else { Ok(()) })
        {
            Err(error)
                if error.kind() == ErrorKind::Invalid && !line.is_ended && reader.is_in_body =>
            {
                writer.warn_of_cut_line(line.number);
                return Ok(());
            }
            read => read.map_err(|error| at_line(error, line.number))?,
        }
    }
    if !reader.is_in_body {
        let problem = "the file ends inside its header, before `$enddefinitions`";
        return Err(at_line(Error::invalid(problem), last_line));
    }
    if !reader.value.is_empty() || !reader.command.is_empty() {
        writer.warn_of_cut_line(last_line);
    }
    Ok(())
}

impl Reader {
    fn is_idle(&self, line: &[u8]) -> bool {
        !self.command.is_empty() || line.trim_ascii().is_empty()
    }

    fn word(&mut self, word: &[u8], line: u64, writer: &mut Writer<'_>) -> Result<()> {
        if !self.command.is_empty() {
            if word == b"$end" {
                let command = std::mem::take(&mut self.command);
                return self
                    .end_command(&command.iter().map(String::as_str).collect::<Vec<_>>(), writer);
            } else if self.command.len() < COMMAND_WORDS {
                let kept = &word[..word.len().min(limits::NAME_BYTES + 1)];
                self.command.push(String::from_utf8_lossy(kept).into_owned());
            }
            return Ok(());
        }
        if let Some(&kind) = self.value.first() {
            let changed = self.change(kind, &self.value[1..], word, writer);
            self.value.clear();
            return changed.and_then(|()| writer.end_record(Some(line)));
        }
        // Migen writes no `$enddefinitions`.
        if !self.is_in_body && !self.variables.is_empty() && matches!(word, b"$dumpvars" | b"#0") {
            self.declare(writer)?;
        }
        match word {
            b"$dumpvars" | b"$dumpall" | b"$dumpon" | b"$dumpoff" | b"$end" if self.is_in_body => {}
            [b'$', ..] if word != b"$end" => {
                self.command.push(String::from_utf8_lossy(word).into_owned())
            }
            _ if !self.is_in_body => return Err(cell::expected("a command such as `$var`", word)),
            [b'#', time @ ..] => {
                let step = cell::step(&cell::guess(cell::utf8(time)?))?;
                if step < writer.trace.step {
                    let from = writer.trace.step;
                    return Err(Error::invalid(format!("the time falls from {from} to {step}")));
                }
                writer.trace.step = step;
                writer.end_record(Some(line))?;
            }
            [b'b' | b'B' | b'r' | b'R' | b's' | b'S', ..] => self.value.extend_from_slice(word),
            [bit, code @ ..] if is_bit(*bit) && !code.is_empty() => {
                self.change(b'b', &[*bit], code, writer)?;
                writer.end_record(Some(line))?;
            }
            // Some tools put a space between a bit and its code.
            [bit] if is_bit(*bit) => self.value.extend([b'b', *bit]),
            _ => return Err(cell::expected("a time such as `#10` or a change such as `1!`", word)),
        }
        Ok(())
    }

    fn end_command(&mut self, words: &[&str], writer: &mut Writer<'_>) -> Result<()> {
        match words {
            ["$scope" | "$upscope" | "$var" | "$enddefinitions", ..] if self.is_in_body => {
                return Err(Error::invalid(format!(
                    "`{}` comes after `$enddefinitions`",
                    words[0]
                )));
            }
            ["$timescale", scale @ ..] => writer.notes.push((Recipe::TIMESCALE, scale.concat())),
            ["$scope", ..] if self.scopes.len() == limits::NAME_BYTES => {
                return Err(Error::limit(format!(
                    "scopes nest more than {} deep",
                    limits::NAME_BYTES
                )));
            }
            ["$scope", rest @ ..] => self.scopes.push(rest.get(1..).unwrap_or_default().join(" ")),
            ["$upscope", ..] => drop(self.scopes.pop()),
            ["$var", ty, bits, code, name @ ..] if !name.is_empty() => {
                self.variable(ty, bits, code, name)?
            }
            ["$var", ..] => {
                return Err(cell::expected(
                    "`$var TYPE WIDTH CODE NAME`",
                    words.join(" ").as_bytes(),
                ));
            }
            ["$enddefinitions", ..] => self.declare(writer)?,
            _ => {}
        }
        Ok(())
    }

    fn variable(&mut self, ty: &str, bits: &str, code: &str, name: &[&str]) -> Result<()> {
        let bits = bits.parse().map_err(|_| cell::expected("a width", bits.as_bytes()))?;
        if bits > limits::VECTOR_BITS {
            return Err(Error::limit(format!("a vector has at most {} bits", limits::VECTOR_BITS)));
        }
        if self.variables.len() == limits::SIGNALS {
            return Err(Error::limit(format!("a run holds at most {} signals", limits::SIGNALS)));
        }
        let scopes = self.scopes.iter().filter(|scope| !scope.is_empty());
        let mut full_name: String = scopes.flat_map(|scope| [scope, "."]).collect();
        let own_start = full_name.len();
        full_name += &name.concat();
        crate::names::check_name(&full_name)?;
        let range_start = full_name.rfind('[').filter(|&start| {
            start > own_start && full_name.ends_with(']') && full_name[start..].contains(':')
        });
        let range = full_name.split_off(range_start.unwrap_or(full_name.len()));
        let is_trigger = ty == "event";
        let ty = match ty {
            "real" | "realtime" | "shortreal" | "real_parameter" => SignalType::Float,
            _ if ty == "string" || bits > 64 => SignalType::Text,
            _ => SignalType::Unsigned,
        };
        self.variables.push(Variable {
            name: full_name,
            range,
            code: code.into(),
            bits,
            ty,
            is_trigger,
        });
        Ok(())
    }

    fn declare(&mut self, writer: &mut Writer<'_>) -> Result<()> {
        let variables = std::mem::take(&mut self.variables);
        let mut codes_by_name: HashMap<&str, HashMap<&[u8], bool>> = HashMap::new();
        for variable in &variables {
            codes_by_name.entry(&variable.name).or_default().insert(&variable.code, false);
        }
        let mut counts: HashMap<String, usize> = HashMap::new();
        for Variable { name, range, code, bits, ty, is_trigger } in &variables {
            let codes = codes_by_name.entry(name).or_default();
            if codes.insert(code, true) == Some(true) {
                continue;
            }
            let mut name =
                if codes.len() > 1 { [name.as_str(), range].concat() } else { name.clone() };
            if writer.names.find(&name).is_some() {
                let count = counts.entry(name.clone()).or_insert(1);
                *count += 1;
                name = format!("{name}#{count}");
            }
            let is_number = *ty == SignalType::Unsigned && *bits > 3;
            let signal =
                Signal::new(name, *ty).hex(if is_number { bits.div_ceil(4) as u8 } else { 0 });
            let wire = self.wires.entry(code.clone()).or_default();
            wire.signals.push(writer.names.declare(&mut writer.trace, signal)?);
            wire.bits = wire.bits.max(*bits);
            wire.is_trigger |= is_trigger;
        }
        self.is_in_body = true;
        Ok(())
    }

    fn change(&self, kind: u8, text: &[u8], code: &[u8], writer: &mut Writer<'_>) -> Result<()> {
        let wire = self.wires.get(code);
        let wire = wire.ok_or_else(|| cell::expected("a code that the header declares", code))?;
        let value = match kind.to_ascii_lowercase() {
            b'b' => vector(text, wire.bits).ok_or_else(|| cell::expected("bits", text))?,
            b'r' => {
                Value::Float(cell::utf8(text)?.parse().map_err(|_| cell::expected("a real", text))?)
            }
            _ => String::from_utf8_lossy(text).into_owned().into(),
        };
        for &signal in &wire.signals {
            if wire.is_trigger && writer.trace.step.0 > 0 {
                writer.losses.add(writer.names.name(signal), LossCause::Dropped, writer.trace.step);
            }
            writer.change(signal, value.clone());
            writer.hand_over_if_full()?;
        }
        Ok(())
    }
}

fn is_bit(byte: u8) -> bool {
    matches!(
        byte.to_ascii_lowercase(),
        b'0' | b'1' | b'x' | b'z' | b'u' | b'w' | b'l' | b'h' | b'-'
    )
}

/// A number if it fits one, and else the bits as text, extended to the vector's width.
fn vector(bits: &[u8], width: usize) -> Option<Value> {
    // PyMTL writes `b0b101`.
    let bits = bits.strip_prefix(b"0b").unwrap_or(bits);
    if width.max(bits.len()) <= 64 && bits.iter().all(|bit| matches!(bit, b'0' | b'1')) {
        let number = bits.iter().fold(0, |number, bit| number << 1 | u64::from(bit & 1));
        return (!bits.is_empty() || width == 0).then(|| number.into());
    }
    if !bits.iter().all(|&bit| is_bit(bit)) {
        return None;
    }
    let first = bits.first()?;
    let filler = if *first == b'1' { b'0' } else { *first };
    let filled =
        std::iter::repeat_n(filler, width.saturating_sub(bits.len())).chain(bits.iter().copied());
    Some(Value::Text(filled.map(|bit| char::from(bit.to_ascii_lowercase())).collect()))
}
