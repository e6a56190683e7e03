//! Quotes text as the official engine's messages do, which is Go's `%q`.

use std::fmt::Write;

pub(crate) fn quote_text(text: &str) -> String {
    quote(text.chars(), '"')
}

/// A cell is a byte, which Go shows as the character of that number.
pub(crate) fn quote_glyph(glyph: u8) -> String {
    quote([char::from(glyph)].into_iter(), '\'')
}

fn quote(chars: impl Iterator<Item = char>, mark: char) -> String {
    let mut quoted = String::from(mark);
    for c in chars {
        let code = u32::from(c);
        // Writing to a `String` cannot fail.
        let _ = match c {
            _ if c == mark || c == '\\' => write!(quoted, "\\{c}"),
            '\x07'..='\x0d' => write!(quoted, "\\{}", char::from(b"abtnvfr"[code as usize - 7])),
            ' '..='~' => write!(quoted, "{c}"),
            '\0'..='\x7f' => write!(quoted, "\\x{code:02x}"),
            _ if c.escape_debug().len() == 1 => write!(quoted, "{c}"),
            '\0'..='\u{ffff}' => write!(quoted, "\\u{code:04x}"),
            _ => write!(quoted, "\\U{code:08x}"),
        };
    }
    quoted.push(mark);
    quoted
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn quoting_matches_the_official_engine() {
        assert_eq!(quote_text("é\x01\"\u{200b}"), r#""é\x01\"\u200b""#);
        assert_eq!(quote_text("4\u{feff}"), r#""4\ufeff""#);
        assert_eq!([b'\t', b'\'', 0xc3].map(quote_glyph), [r"'\t'", r"'\''", "'Ã'"]);
    }
}
