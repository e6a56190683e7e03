//! The CPU logs of DOSBox's debugger: `LOGC`, `LOGS`, `LOG` and `LOGL`.

use memchr::memmem;
use tracedb_model::Result;

use super::fields::{Cursor, Dialect, Field, Kind};
use crate::cell;

const REGISTERS: &[u8] = b" EAX:";
/// The disassembly is padded to this width, and never cut.
const ASSEMBLY_CHARACTERS: usize = 30;
const WIDE_REGISTERS: [&str; 8] = ["EAX", "EBX", "ECX", "EDX", "ESI", "EDI", "EBP", "ESP"];
const FLAGS: [&str; 9] = ["CF", "ZF", "SF", "OF", "AF", "PF", "IF", "TF", "VM"];

pub(crate) struct Dosbox;

pub(crate) fn recognises(line: &[u8]) -> bool {
    Dosbox.fields(line).is_ok()
}

impl Dialect for Dosbox {
    fn fields(&mut self, line: &[u8]) -> Result<Vec<Field>> {
        let foreign =
            || cell::expected("a line such as `01DD:00000100  cld  EAX:00000000 …`", line);
        let mut cursor = Cursor { line, at: 0 };
        let segment = cursor.take_while(|byte| byte.is_ascii_hexdigit());
        let has_colon = cursor.take(b':');
        let offset = cursor.take_while(|byte| byte.is_ascii_hexdigit());
        if segment.len() != 4 || !has_colon || offset.len() < 4 {
            return Err(foreign());
        }
        let mut fields = vec![
            Field::new("CS", segment, Kind::Hex),
            Field::new("IP", offset.clone(), Kind::LowWord),
            Field::new("EIP", offset.clone(), Kind::Hex),
        ];
        if cursor.rest().is_empty() {
            return Ok(fields);
        }
        cursor.at += memmem::find(cursor.rest(), REGISTERS).ok_or_else(foreign)?;
        fields.push(Field::new("ASM", offset.end..cursor.at, Kind::Text(assembly)));
        while cursor.has_more() {
            // `LOGS` writes the flags as `C0 Z1`.
            if let [letter, b'0'..=b'9', ..] = *cursor.rest()
                && let Some(name) = FLAGS.into_iter().find(|name| name.as_bytes()[0] == letter)
            {
                cursor.at += 1;
                let span = cursor.take_while(|byte| !byte.is_ascii_whitespace());
                fields.push(Field::new(name, span, Kind::Flag));
                continue;
            }
            let name = cursor.name(fields.len())?;
            let span = cursor.hex_value();
            if let Some(wide) = WIDE_REGISTERS.into_iter().find(|&wide| wide == name) {
                fields.push(Field::new(&wide[1..], span.clone(), Kind::LowWord));
            }
            let kind = if FLAGS.contains(&name.as_str()) { Kind::Flag } else { Kind::Hex };
            fields.push(Field { name: name.into(), span, kind, is_optional: false });
        }
        Ok(fields)
    }
}

/// The instruction, without the note and the bytes that only some dialects put after it.
fn assembly(code: &[u8]) -> Option<String> {
    if memmem::find(code, REGISTERS).is_some() {
        return None;
    }
    let code = code.strip_prefix(b" ")?.trim_ascii_start();
    let overflow = code.get(ASSEMBLY_CHARACTERS..).unwrap_or_default();
    let length = memmem::find(overflow, b"  ").map_or(code.len(), |gap| ASSEMBLY_CHARACTERS + gap);
    // Only the long dialects name a callback: `callback 0026  (DOS Int 21)`.
    let length = memmem::find(&code[..length], b"  (").unwrap_or(length);
    Some(String::from_utf8_lossy(code[..length].trim_ascii_end()).into_owned())
}
