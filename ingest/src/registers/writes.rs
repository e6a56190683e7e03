//! What an instruction wrote, as in `R1 <- 0000BA5C`. Unlike a field of a state, such a register
//! keeps its value until it is written again.

use std::collections::HashMap;
use std::ops::Range;

use tracedb_model::{Error, Result, Value};

use super::bases::Digits;
use super::kind::Kind;
use super::pieces::Form;
use super::shape::{Shape, question_of_base};
use super::vocabulary;
use super::words::{
    NAME_BYTES_MAX, Words, is_decimal, is_hex, is_unknown, is_value_byte, upper_case,
};
use crate::text::Refusal;
use crate::writer::Writer;

const ARROW: &[u8] = b"<-";

fn is_name_byte(byte: u8) -> bool {
    byte.is_ascii_alphanumeric() || matches!(byte, b'_' | b'.' | b'\'')
}

/// Whether a line opens with a register or a place in memory, and an arrow to it. It is then no state.
#[inline]
pub(crate) fn is_effect(line: &[u8]) -> bool {
    let words = Words(line);
    let mut end = words.run(0, |byte| is_name_byte(byte) || b"$%*@".contains(&byte)).end;
    if matches!(words.byte(end), b'[' | b'(') && !words.byte(0).is_ascii_digit() {
        end = line.len().min(words.run(end, |byte| byte != b']' && byte != b')').end + 1);
    }
    let rest = line[words.past_spaces(end)..].strip_prefix(ARROW);
    end > 0 && rest.is_some_and(|rest| !rest.contains(&b'=') && !rest.contains(&b':'))
}

fn arrows(line: &[u8]) -> impl Iterator<Item = usize> {
    memchr::memchr_iter(ARROW[0], line).filter(|&at| line[at..].starts_with(ARROW))
}

pub(super) fn has_arrow(line: &[u8]) -> bool {
    arrows(line).next().is_some()
}

/// An arrow to a register.
struct Write {
    /// In upper case.
    name: String,
    /// From the name to the end of the value.
    span: Range<usize>,
    /// None if the value is no number, as in `R1 <- R2 + 4`.
    number: Option<(Range<usize>, Form)>,
}

#[derive(Default)]
pub(super) struct Writes {
    columns: HashMap<String, usize>,
    /// The first values of all registers together, but for those with `$` or `0x`.
    bare_digits: Digits,
    /// Whether the log writes `<-`, so that `R1<--5` has a negative number.
    has_short_arrows: bool,
    /// The fewest digits that a value has had.
    least_width: Option<usize>,
}

impl Writes {
    /// `lines` are those of the first lines that have an arrow.
    pub(super) fn learn(lines: &[&[u8]], shape: &mut Shape) -> Result<Self> {
        let is_short = |line: &&[u8]| arrows(line).any(|at| Words(line).byte(at + 2) != b'-');
        let mut writes = Self { has_short_arrows: lines.iter().any(is_short), ..Self::default() };
        let mut registers: Vec<(String, Digits)> = Vec::new();
        let mut places = HashMap::new();
        let mut bare_digits = Digits::default();
        for line in lines {
            for Write { name, number, .. } in writes.on(line) {
                let Some((digits, form)) = number else { continue };
                if form == Form::Number && shares_a_base(&name) {
                    bare_digits.add(&line[digits.clone()], false);
                }
                let place = *places.entry(name.clone()).or_insert(registers.len());
                if place == registers.len() {
                    registers.push((name, Digits::default()));
                }
                if form != Form::Unknown {
                    registers[place].1.add(&line[digits], form == Form::MarkedHex);
                }
            }
        }
        writes.bare_digits = bare_digits;
        let mut unsettled = Vec::new();
        for (name, digits) in registers {
            let index = writes.admit(name, &digits, shape)?;
            let column = &shape.columns[index];
            if column.kind == Kind::Unsettled && writes.bare_digits.is_ambiguous() {
                unsettled.push(column.name.clone());
            }
        }
        if unsettled.is_empty() { Ok(writes) } else { Err(question_of_base(&unsettled)) }
    }

    /// A register is written too seldom to show its base, so it goes by the others.
    fn admit(&mut self, name: String, own: &Digits, shape: &mut Shape) -> Result<usize> {
        let goes_by_others =
            shares_a_base(&name) && !own.shows_hex() && !self.bare_digits.is_empty();
        let digits = if goes_by_others { &self.bare_digits } else { own };
        let column = shape.admit_written(&name, digits)?;
        self.columns.insert(name, column);
        Ok(column)
    }

    fn on(&self, line: &[u8]) -> Vec<Write> {
        arrows(line).filter_map(|arrow| self.at(Words(line), arrow)).collect()
    }

    fn at(&self, words: Words<'_>, arrow: usize) -> Option<Write> {
        let before = words.0[..arrow].trim_ascii_end();
        let name_bytes = before.iter().rev().take(NAME_BYTES_MAX);
        let start = before.len() - name_bytes.take_while(|&&byte| is_name_byte(byte)).count();
        let name = upper_case(&before[start..]);
        let is_address = is_hex(name.as_bytes()) && !vocabulary::is_register(&name);
        let opens_word = before[..start].last().is_none_or(|byte| b" \t=|,;:$%".contains(byte));
        if !words.byte(start).is_ascii_alphabetic() || is_address || !opens_word {
            return None;
        }
        let mut at = arrow + ARROW.len();
        let has_sign = self.has_short_arrows && words.byte(at + 1).is_ascii_digit();
        at += usize::from(words.byte(at) == b'-' && !has_sign);
        let value = words.run(words.past_spaces(at), is_value_byte);
        let number = self.number(words, value.clone()).filter(|_| ends_value(words, value.end));
        Some(Write { name, span: start..value.end, number })
    }

    fn number(&self, words: Words<'_>, value: Range<usize>) -> Option<(Range<usize>, Form)> {
        let text = &words.0[value.clone()];
        if let Some(digits) = words.marked_digits(&value) {
            return Some((digits, Form::MarkedHex));
        }
        if is_unknown(text) {
            return Some((value, Form::Unknown));
        }
        // `D0` and `BC` are numbers only among others like them.
        let is_register = text.len() <= 3
            && !self.bare_digits.has_hex_of_width(text.len())
            && vocabulary::is_register(&upper_case(text));
        (is_decimal(text) || is_hex(text) && !is_register).then_some((value, Form::Number))
    }

    /// Whether a line has nothing but numbers that are written to registers.
    pub(super) fn fill(&self, line: &[u8]) -> bool {
        let words = Words(line);
        let mut at = 0;
        for write in self.on(line) {
            if write.number.is_none() || past_register_mark(words, at) != write.span.start {
                return false;
            }
            at = words.past_separators(write.span.end);
        }
        at == line.len()
    }

    /// Whether a last line with no end stops before its value has as many digits as the others.
    pub(super) fn is_cut(&self, line: &[u8]) -> bool {
        let last = self.on(line).pop().filter(|write| write.span.end == line.len());
        let width = last.map(|write| write.number.map_or(0, |(digits, _)| digits.len()));
        width.zip(self.least_width).is_some_and(|(width, least)| width < least)
    }

    /// Sets the registers that a line writes, at the step of the last state.
    pub(super) fn apply(
        &mut self,
        line: &[u8],
        shape: &mut Shape,
        writer: &mut Writer<'_>,
    ) -> Result<()> {
        for Write { name, number, .. } in self.on(line) {
            let known = self.columns.get(&name).copied();
            let Some((digits, form)) = number else {
                // Its old value would be a false one.
                let name = known.map(|index| &shape.columns[index].name);
                if let Some(signal) = name.and_then(|name| writer.names.find(name)) {
                    writer.change(signal, Value::Unknown);
                }
                continue;
            };
            let text = &line[digits];
            let index = match known {
                Some(index) => index,
                None => {
                    let mut digits = Digits::default();
                    if form != Form::Unknown {
                        digits.add(text, form == Form::MarkedHex);
                    }
                    self.admit(name, &digits, shape)?
                }
            };
            // To pass over the line would leave the register its old value.
            let fatal = |(Refusal::Foreign(error) | Refusal::Fatal(error))| -> Error { error };
            let value = shape.settle(index, text, form, &|_| false).map_err(fatal)?;
            let column = &shape.columns[index];
            let signal = match writer.names.find(&column.name) {
                Some(signal) => signal,
                None => {
                    let signal = column.kind.signal(&column.name, text.len());
                    writer.names.declare(&mut writer.trace, signal)?
                }
            };
            writer.write_register(signal, value);
            self.least_width = Some(self.least_width.map_or(text.len(), |it| it.min(text.len())));
        }
        Ok(())
    }
}

/// A program counter may be hexadecimal among decimal registers, and a counter the other way round.
fn shares_a_base(name: &str) -> bool {
    !vocabulary::is_place(name) && !vocabulary::is_counter(name)
}

fn past_register_mark(words: Words<'_>, at: usize) -> usize {
    at + usize::from(matches!(words.byte(at), b'$' | b'%'))
}

/// Tells `R1 <- 4 | …` from `R1 <- 4 + R2` and `R1 <- 4(R2)`.
fn ends_value(words: Words<'_>, end: usize) -> bool {
    let at = words.past_spaces(end);
    if at == words.0.len() || matches!(words.byte(at), b'|' | b';') {
        return true;
    }
    let next = words.past_spaces(at + usize::from(words.byte(at) == b','));
    let place = words.run(next, |byte| is_name_byte(byte) || b"$%[]".contains(&byte));
    words.pair(next).is_some() || words.0[words.past_spaces(place.end)..].starts_with(ARROW)
}
