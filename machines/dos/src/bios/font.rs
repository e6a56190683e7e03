//! Code page 437, and its glyphs.
//!
//! `font.bin` holds 256 glyphs of 8 rows and then 256 of 16, a byte for each row. They are made
//! from the public-domain "misc-fixed" fonts of X11: 6x10 widened, and 8x13 bold.

const GLYPHS: &[u8; 256 * 24] = include_bytes!("font.bin");

const CONTROL_SIGNS: &str = " ☺☻♥♦♣♠•◘○◙♂♀♪♫☼►◄↕‼¶§▬↨↑↓→←∟↔▲▼";
const HIGH_SIGNS: &str = "⌂ÇüéâäàåçêëèïîìÄÅÉæÆôöòûùÿÖÜ¢£¥₧ƒáíóúñÑªº¿⌐¬½¼¡«»░▒▓│┤╡╢╖╕╣║╗╝╜╛┐\
    └┴┬├─┼╞╟╚╔╩╦╠═╬╧╨╤╥╙╘╒╓╫╪┘┌█▄▌▐▀αßΓπΣσµτΦΘΩδ∞φε∩≡±≥≤⌠⌡÷≈°∙·√ⁿ²■ ";

/// The rows of a character that is 8, 14 or 16 high.
pub(crate) fn glyph(character: u8, height: usize) -> &'static [u8] {
    let character = usize::from(character);
    match height {
        8 => &GLYPHS[8 * character..][..8],
        _ => &GLYPHS[8 * 256 + 16 * character + (16 - height) / 2..][..height],
    }
}

pub(crate) fn to_unicode(character: u8) -> char {
    let sign = match character {
        ..b' ' => CONTROL_SIGNS.chars().nth(character.into()),
        0x7F.. => HIGH_SIGNS.chars().nth(usize::from(character - 0x7F)),
        _ => None,
    };
    sign.unwrap_or(character.into())
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_ends_of_each_table_are_in_place() {
        let signs = [0, 1, 0x1F, b'A', 0x7F, 0x80, 0xB0, 0xC0, 0xDB, 0xFE].map(super::to_unicode);
        assert_eq!(String::from_iter(signs), " ☺▼A⌂Ç░└█■");
    }
}
