//! Gameboy Doctor's `A:01 … PC:0100 PCMEM:00,C3,13,02`, and the spaced dialect
//! `A: 01 … PC: 00:0100 (00 C3 13 02)`.

use tracedb_model::{Result, Value};

use super::fields::{Cursor, Dialect, Field, Kind};
use crate::cell;

const STANDARD_NAMES: [&str; 11] = ["A", "F", "B", "C", "D", "E", "H", "L", "SP", "PC", "PCMEM"];
const PCMEM_CHARACTERS: usize = "00,C3,13,02".len();

pub(crate) struct Doctor;

/// Other CPUs' logs of `NAME:HEX` fields are read alike, so only `PC` is asked for.
pub(crate) fn recognises(line: &[u8]) -> bool {
    let has_pc =
        |fields: Vec<Field>| fields.len() > 2 && fields.iter().any(|field| field.name == "PC");
    line.starts_with(b"A:") || Doctor.fields(line).is_ok_and(has_pc)
}

impl Dialect for Doctor {
    fn fields(&mut self, line: &[u8]) -> Result<Vec<Field>> {
        let mut cursor = Cursor { line, at: 0 };
        let mut fields = Vec::with_capacity(STANDARD_NAMES.len());
        while cursor.has_more() {
            let rest = cursor.rest();
            let field = if cursor.take(b'(') {
                let span = cursor.take_while(|byte| byte != b')');
                if !cursor.take(b')') {
                    return Err(cell::expected("`)` after the bytes at PC", rest));
                }
                Field::new("PCMEM", span, Kind::Bytes(b' '))
            } else {
                named_field(cursor.name(fields.len())?, &mut cursor)
            };
            if field.name == "PCMEM" && field.span.len() != PCMEM_CHARACTERS {
                return Err(cell::expected("the four bytes at PC", rest));
            }
            fields.push(field);
        }
        Ok(fields)
    }

    fn dropped(&self, line: &[u8], fields: &[(Field, Value)]) -> Option<&'static str> {
        let (pc, _) = fields.iter().find(|(field, _)| field.name == "PC")?;
        let before = line[..pc.span.start].strip_suffix(b":")?;
        let label_end = before.iter().rposition(|byte| matches!(byte, b':' | b' '))?;
        let bank = cell::hex(&before[label_end + 1..])?;
        (bank != 0).then_some("PC.bank")
    }
}

fn named_field(name: String, cursor: &mut Cursor<'_>) -> Field {
    let mut span = cursor.hex_value();
    let text = &cursor.line[span.clone()];
    if let ("PC", Some(colon)) = (name.as_str(), memchr::memchr(b':', text))
        && cell::hex(&text[..colon]).is_some()
    {
        // The bank. Doctor's own lines have none.
        span.start += colon + 1;
    }
    let kind = if text.contains(&b',') { Kind::Bytes(b',') } else { Kind::Hex };
    let is_optional = !STANDARD_NAMES.contains(&name.as_str());
    Field { name: name.into(), span, kind, is_optional }
}
