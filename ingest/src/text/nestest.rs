//! The 6502 log that comes with the nestest ROM, in its three dialects of timing.

use std::ops::Range;

use memchr::memmem;
use tracedb_model::Result;

use super::fields::{Cursor, Dialect, Field, Kind};
use crate::cell;

const REGISTERS: &[u8] = b" A:";
const PC_DIGITS: usize = 4;
/// A dot is padded to this width, and a count of cycles is not padded.
const DOT_CHARACTERS: usize = 3;

#[derive(Default)]
pub(crate) struct Nestest {
    /// What `CYC` is: the PPU's dot, or the CPU's running count. The first line decides.
    cyc_name: Option<&'static str>,
}

pub(crate) fn recognises(line: &[u8]) -> bool {
    registers_start(line).is_some() && memmem::find(line, b" X:").is_some()
}

fn registers_start(line: &[u8]) -> Option<usize> {
    let has_pc = line.get(PC_DIGITS) == Some(&b' ') && cell::hex(&line[..PC_DIGITS]).is_some();
    if !has_pc {
        return None;
    }
    memmem::find(line, REGISTERS)
}

impl Dialect for Nestest {
    fn fields(&mut self, line: &[u8]) -> Result<Vec<Field>> {
        let at = registers_start(line).ok_or_else(|| {
            cell::expected("a line such as `C000  4C F5 C5  JMP $C5F5  A:00 X:00 …`", line)
        })?;
        let mut fields = vec![Field::new("PC", 0..PC_DIGITS, Kind::Hex)];
        let code = PC_DIGITS..at;
        let bytes = |code: &[u8]| Some(split_code(code)?.0.to_uppercase());
        let assembly = |code: &[u8]| Some(split_code(code)?.1.to_owned());
        if !code.is_empty() {
            fields.push(Field::new("BYTES", code.clone(), Kind::Text(bytes)));
            fields.push(Field::new("ASM", code, Kind::Text(assembly)));
        }
        let mut cursor = Cursor { line, at };
        while cursor.has_more() {
            match cursor.name(fields.len())?.as_str() {
                "PPU" => {
                    fields.push(Field::new("SL", decimal(&mut cursor), Kind::Decimal));
                    if !cursor.take(b',') {
                        return Err(cell::expected("`PPU:line,dot`", line));
                    }
                    fields.push(Field::new("DOT", decimal(&mut cursor), Kind::Decimal));
                }
                "SL" => fields.push(Field::new("SL", decimal(&mut cursor), Kind::Decimal)),
                "CYC" => {
                    let span = decimal(&mut cursor);
                    let has = |name: &[u8]| memmem::find(line, name).is_some();
                    let is_dot = !has(b"PPU:") && (has(b"SL:") || span.len() == DOT_CHARACTERS);
                    let name = self.cyc_name.get_or_insert(if is_dot { "DOT" } else { "CYC" });
                    fields.push(Field::new(name, span, Kind::Decimal));
                }
                name => {
                    let is_optional = !["A", "X", "Y", "P", "SP"].contains(&name);
                    let name = name.to_owned().into();
                    let span = cursor.hex_value();
                    fields.push(Field { name, span, kind: Kind::Hex, is_optional });
                }
            }
        }
        Ok(fields)
    }
}

fn decimal(cursor: &mut Cursor<'_>) -> Range<usize> {
    let padding = cursor.take_while(|byte| byte == b' ');
    padding.start..cursor.take_while(|byte| !byte.is_ascii_whitespace() && byte != b',').end
}

/// The opcode bytes and the disassembly, from all that lies between PC and the registers.
fn split_code(code: &[u8]) -> Option<(&str, &str)> {
    let code = std::str::from_utf8(code).ok()?.strip_prefix(' ')?;
    if code.starts_with("A:") || code.contains(" A:") {
        return None;
    }
    let code = code.trim_ascii();
    let is_byte = |word: &&str| word.len() == 2 && cell::hex(word.as_bytes()).is_some();
    let count = code.split(' ').take(3).take_while(is_byte).count();
    let (bytes, assembly) = code.split_at((3 * count).saturating_sub(1));
    Some((bytes, assembly.trim_ascii()))
}
