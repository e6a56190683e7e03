//! CPU logs, in which every line has the same fields, and nearly always in the same columns.
//!
//! A dialect finds the fields of a line. The next line is then compared with that one, and if it
//! differs only inside fields, only those are decoded. Any other line goes to the dialect again.

use std::borrow::Cow;
use std::collections::HashSet;
use std::ops::Range;

use tracedb_model::{Error, LossCause, Result, Signal, SignalId, SignalType, Step, Trace, Value};

use super::{LineLog, Refusal};
use crate::lines::Line;
use crate::writer::Writer;
use crate::{cell, limits};

/// In the set of a column's fields, the mark of a column that belongs to none.
const BETWEEN_FIELDS: u64 = 1 << 63;

/// How the text of a field gives its value. Each refuses any text that would move other fields.
#[derive(Clone, Copy)]
pub(crate) enum Kind {
    Hex,
    /// The low 16 bits of a hexadecimal number.
    LowWord,
    /// 1 for any number but 0.
    Flag,
    /// A decimal number, which may have spaces before it.
    Decimal,
    /// Up to eight pairs of hexadecimal digits with this byte between them, as one number.
    Bytes(u8),
    /// Empty text is unknown.
    Text(fn(&[u8]) -> Option<String>),
}

/// Where a line has a value.
pub(crate) struct Field {
    pub name: Cow<'static, str>,
    pub span: Range<usize>,
    pub kind: Kind,
    /// Whether later lines may lack it, though the one before has it.
    pub is_optional: bool,
}

impl Field {
    pub(crate) fn new(name: &'static str, span: Range<usize>, kind: Kind) -> Self {
        Self { name: name.into(), span, kind, is_optional: false }
    }

    fn signal(&self) -> Signal {
        let signal = |ty| Signal::new(self.name.clone(), ty);
        let digits = self.span.len().min(u8::MAX.into()) as u8;
        match self.kind {
            Kind::Hex => signal(SignalType::Unsigned).hex(digits),
            Kind::LowWord => signal(SignalType::Unsigned).hex(4),
            Kind::Bytes(_) => signal(SignalType::Unsigned).hex(digits - digits / 3),
            Kind::Flag => signal(SignalType::Unsigned),
            Kind::Decimal => signal(SignalType::Signed),
            Kind::Text(_) => signal(SignalType::Text),
        }
    }
}

impl Kind {
    #[inline]
    fn unsigned(self, text: &[u8]) -> Option<u64> {
        match self {
            Self::Hex => cell::hex(text),
            Self::LowWord => cell::hex(text).map(|number| number & 0xFFFF),
            Self::Flag if text.iter().all(u8::is_ascii_digit) => {
                cell::hex(text).map(|number| u64::from(number != 0))
            }
            Self::Bytes(separator) if text.len() % 3 == 2 && text.len() < 3 * 8 => {
                let (leading, last) = text.as_chunks::<3>();
                let number = leading.iter().try_fold(0, |number, &[high, low, after]| {
                    if after != separator {
                        return None;
                    }
                    Some(number << 8 | cell::hex(&[high, low])?)
                });
                Some(number? << 8 | cell::hex(last)?)
            }
            _ => None,
        }
    }

    fn value(self, text: &[u8]) -> Option<Value> {
        match self {
            Self::Text(read) => {
                read(text).map(|text| if text.is_empty() { Value::Unknown } else { text.into() })
            }
            Self::Decimal => {
                let digits = std::str::from_utf8(text).ok()?.trim_start_matches(' ');
                digits.parse::<i64>().ok().map(Value::from)
            }
            _ => self.unsigned(text).map(Value::from),
        }
    }

    fn description(self) -> &'static str {
        match self {
            Self::Hex | Self::LowWord => "a hexadecimal number",
            Self::Decimal | Self::Flag => "a decimal number",
            Self::Bytes(_) => "up to eight hexadecimal bytes",
            Self::Text(_) => "text",
        }
    }
}

/// One family of logs.
pub(crate) trait Dialect {
    /// Finds the fields of a line. Their values are checked afterwards.
    fn fields(&mut self, line: &[u8]) -> Result<Vec<Field>>;

    /// What a line with these fields says, and no field holds.
    fn dropped(&self, _line: &[u8], _fields: &[(Field, Value)]) -> Option<&'static str> {
        None
    }
}

pub(crate) struct FieldLog {
    dialect: Box<dyn Dialect>,
    /// The line before, and its fields.
    line: Vec<u8>,
    fields: Vec<(Field, SignalId)>,
    /// For each column of that line, a bit for each field that covers it.
    columns: Vec<u64>,
    /// Whether the last field has been seen to shrink, so that a short one is no sign of a cut.
    has_ragged_end: bool,
}

impl FieldLog {
    pub(crate) fn new(dialect: impl Dialect + 'static) -> Self {
        Self {
            dialect: Box::new(dialect),
            line: Vec::new(),
            fields: Vec::new(),
            columns: Vec::new(),
            has_ragged_end: false,
        }
    }

    /// The fast path. `None` leaves the line to [`Self::add_whole`].
    #[inline]
    fn add_changes(&mut self, line: &[u8], step: Step, trace: &mut Trace) -> Option<()> {
        if line.len() != self.columns.len() || line.len() < 8 {
            return None;
        }
        let word = |text: &[u8], at: usize| {
            u64::from_le_bytes(text[at..at + 8].try_into().expect("eight bytes"))
        };
        let mut changed = 0;
        for index in 0..line.len().div_ceil(8) {
            let at = (8 * index).min(line.len() - 8);
            let mut difference = word(line, at) ^ word(&self.line, at);
            while difference != 0 {
                let byte = difference.trailing_zeros() / 8;
                changed |= self.columns[at + byte as usize];
                difference &= !(0xFF << (8 * byte));
            }
        }
        if changed & BETWEEN_FIELDS != 0 {
            return None;
        }
        while changed != 0 {
            let (field, id) = &self.fields[changed.trailing_zeros() as usize];
            let text = &line[field.span.clone()];
            match field.kind.unsigned(text) {
                Some(number) => trace.set_unsigned(step, *id, number),
                None => trace.set(step, *id, field.kind.value(text)?),
            }
            changed &= changed - 1;
        }
        self.line.copy_from_slice(line);
        Some(())
    }

    fn parse(&mut self, line: Line<'_>) -> Result<Vec<(Field, Value)>> {
        let fields = self.dialect.fields(line.text)?;
        let mut names = HashSet::with_capacity(fields.len());
        if let Some(twice) = fields.iter().find(|field| !names.insert(&field.name)) {
            return Err(Error::invalid(format!("`{}` is on the line twice", twice.name)));
        }
        // The end of a line that was cut can look whole, but not beside the line before it.
        let is_needed = |field: &Field| !field.is_optional || !line.is_ended;
        let mut before = self.fields.iter().map(|(field, _)| field);
        if let Some(gone) = before.find(|field| is_needed(field) && !names.contains(&field.name)) {
            return Err(cell::expected(
                &format!("`{}` as on the line before", gone.name),
                line.text,
            ));
        }
        if let (Some(last), Some((before, _))) = (fields.last(), self.fields.last())
            && last.span.len() < before.span.len()
            && !matches!(last.kind, Kind::Flag)
        {
            if !line.is_ended && !self.has_ragged_end {
                return Err(cell::expected(&format!("all digits of `{}`", last.name), line.text));
            }
            self.has_ragged_end = true;
        }
        let decode = |field: Field| {
            let text = &line.text[field.span.clone()];
            let wanted = || format!("{} for `{}`", field.kind.description(), field.name);
            let value = field.kind.value(text).ok_or_else(|| cell::expected(&wanted(), text))?;
            Ok((field, value))
        };
        fields.into_iter().map(decode).collect()
    }

    fn add_whole(
        &mut self,
        line: Line<'_>,
        step: Step,
        writer: &mut Writer<'_>,
    ) -> Result<(), Refusal> {
        let parsed = self.parse(line).map_err(Refusal::Foreign)?;
        writer.trace.step = step;
        if let Some(what) = self.dialect.dropped(line.text, &parsed) {
            writer.losses.add(what, LossCause::Dropped, step);
        }
        for (_, id) in self.fields.drain(..).filter(|(field, _)| field.is_optional) {
            writer.trace.set(step, id, Value::Unknown);
        }
        for (field, value) in parsed {
            let id = match writer.names.find(&field.name) {
                Some(id) => id,
                None => writer.names.declare(&mut writer.trace, field.signal())?,
            };
            writer.trace.set(step, id, value);
            self.fields.push((field, id));
        }
        line.text.clone_into(&mut self.line);
        self.columns.clear();
        if self.fields.len() < 64 && self.line.len() < 1 << 16 {
            self.columns.resize(self.line.len(), BETWEEN_FIELDS);
            for (index, (field, _)) in self.fields.iter().enumerate() {
                for column in &mut self.columns[field.span.clone()] {
                    *column = *column & !BETWEEN_FIELDS | 1 << index;
                }
            }
        }
        Ok(())
    }
}

impl LineLog for FieldLog {
    fn add(&mut self, line: Line<'_>, writer: &mut Writer<'_>) -> Result<(), Refusal> {
        let step = Step(writer.records);
        let change_count = writer.trace.changes.len();
        if self.add_changes(line.text, step, &mut writer.trace).is_some() {
            writer.trace.step = step;
            return Ok(());
        }
        writer.trace.changes.truncate(change_count);
        self.add_whole(line, step, writer)
    }
}

/// Walks along a line.
pub(crate) struct Cursor<'a> {
    pub line: &'a [u8],
    pub at: usize,
}

impl<'a> Cursor<'a> {
    pub(crate) fn rest(&self) -> &'a [u8] {
        &self.line[self.at..]
    }

    pub(crate) fn take_while(&mut self, wanted: impl Fn(u8) -> bool) -> Range<usize> {
        let start = self.at;
        self.at += self.rest().iter().take_while(|&&byte| wanted(byte)).count();
        start..self.at
    }

    pub(crate) fn take(&mut self, wanted: u8) -> bool {
        let is_next = self.rest().first() == Some(&wanted);
        self.at += usize::from(is_next);
        is_next
    }

    /// Passes over spaces, and says whether anything follows.
    pub(crate) fn has_more(&mut self) -> bool {
        self.take_while(|byte| byte.is_ascii_whitespace());
        self.at < self.line.len()
    }

    /// Takes `NAME:`, and gives the name in upper case. `field_count` is how many came before.
    pub(crate) fn name(&mut self, field_count: usize) -> Result<String> {
        if field_count >= limits::COLUMNS {
            return Err(limits::too_many_columns());
        }
        let rest = self.rest();
        let span = self.take_while(|byte| byte.is_ascii_alphanumeric() || b"_'.".contains(&byte));
        if span.is_empty() || !self.take(b':') {
            return Err(cell::expected("a field such as `A:01`", rest));
        }
        Ok(String::from_utf8_lossy(&self.line[span]).to_uppercase())
    }

    /// Takes the value after a name. Spaces, `0x` or `$` may come first.
    pub(crate) fn hex_value(&mut self) -> Range<usize> {
        self.has_more();
        self.at += self.rest().len() - cell::without_hex_mark(self.rest()).len();
        self.take_while(|byte| !byte.is_ascii_whitespace())
    }
}

#[cfg(test)]
mod tests {
    use std::sync::atomic::AtomicBool;

    use tracedb_model::testing::Collected;

    use super::super::{doctor::Doctor, dosbox::Dosbox, nestest::Nestest};
    use super::*;

    /// Which lines were taken, and what they gave.
    fn read(mut log: FieldLog, lines: &[Vec<u8>], is_plain: bool) -> (Vec<bool>, Collected) {
        let mut collected = Collected::default();
        let stop = AtomicBool::new(false);
        let mut writer = Writer::new(&mut collected, &stop);
        let mut taken = Vec::new();
        for text in lines {
            let line = Line { text: text.trim_ascii(), number: 1, is_ended: true };
            let added = if is_plain {
                log.add_whole(line, Step(writer.records), &mut writer)
            } else {
                log.add(line, &mut writer)
            };
            taken.push(added.is_ok() && writer.end_record(None).is_ok());
        }
        writer.hand_over().unwrap();
        (taken, collected)
    }

    #[test]
    fn the_fast_path_agrees_with_the_plain_one_on_mutated_lines() {
        type Sample = (fn() -> FieldLog, &'static str);
        let samples: [Sample; 6] = [
            (
                || FieldLog::new(Doctor),
                "A:01 F:B0 SP:FFFE PC:0100 PCMEM:00,C3,13,02 LY:0x90 W:01,02",
            ),
            (|| FieldLog::new(Doctor), "A: 01 F: B0 SP: FFFE PC: 00:0101 (C3 13 02 CE)"),
            (
                || FieldLog::new(Nestest::default()),
                "C5F7  86 00     STX $00 = 00   A:00 P:26 PPU:  0, 36 CYC:12",
            ),
            (
                || FieldLog::new(Nestest::default()),
                "C6BD  04 A9    *NOP $A9   A:AA SP:F9 CYC: 68 SL: -1",
            ),
            (|| FieldLog::new(Dosbox), "01DD:0101  xor  ax,ax   EAX:0000920E DS:01DD C0 Z0 I1"),
            (|| FieldLog::new(Dosbox), "01DD:00000100  cld   EAX:00000000 CF:0 ZF:64 FLG:00007202"),
        ];
        let mut random = fastrand::Rng::with_seed(1);
        for (new_log, sample) in samples {
            let mut taken_count = 0;
            for _ in 0..100 {
                let mut lines = vec![sample.as_bytes().to_vec()];
                for _ in 0..40 {
                    let mut line =
                        lines[if random.u8(..3) == 0 { 0 } else { lines.len() - 1 }].clone();
                    let at = random.usize(..line.len());
                    line[at] = *random.choice(b"0123456789ABCDEFaf0123456789 \t:,-+x$()").unwrap();
                    lines.push(line);
                }
                let fast = read(new_log(), &lines, false);
                let plain = read(new_log(), &lines, true);
                let text = String::from_utf8(lines.join(&b'\n')).unwrap();
                assert_eq!((&fast.0, fast.1.changes), (&plain.0, plain.1.changes), "{text}");
                taken_count += fast.0.iter().filter(|&&is_taken| is_taken).count();
            }
            assert!(taken_count > 300, "only {taken_count} lines like `{sample}` were valid");
        }
    }
}
