//! The names of keys.

use tracedb_model::{Error, Result, near_names};

use crate::bios::keyboard::{ALT, CONTROL, LAYOUT, LEFT_SHIFT, RIGHT_SHIFT};

#[rustfmt::skip]
const NAMED: [(&str, u8); 33] = [
    ("esc", 0x01), ("escape", 0x01), ("backspace", 0x0E), ("tab", 0x0F), ("enter", 0x1C),
    ("return", 0x1C), ("space", 0x39), ("ctrl", CONTROL), ("control", CONTROL), ("alt", ALT),
    ("shift", LEFT_SHIFT), ("rshift", RIGHT_SHIFT), ("capslock", 0x3A), ("numlock", 0x45),
    ("scrolllock", 0x46), ("home", 0x47), ("up", 0x48), ("pageup", 0x49), ("pgup", 0x49),
    ("left", 0x4B), ("centre", 0x4C), ("right", 0x4D), ("end", 0x4F), ("down", 0x50),
    ("pagedown", 0x51), ("pgdn", 0x51), ("insert", 0x52), ("delete", 0x53), ("del", 0x53),
    ("plus", 0x4E), ("minus", 0x4A), ("f11", 0x57), ("f12", 0x58),
];
/// The mouse's buttons, in the driver's order.
pub(crate) const BUTTON_KEYS: [&str; 3] = ["mouse-left", "mouse-right", "mouse-middle"];
const BEFORE_F1: u8 = 0x3A;

/// The keys to hold down for a character, in order.
pub(super) fn for_character(character: char) -> Result<Vec<u8>> {
    let byte = u8::try_from(if character == '\n' { '\r' } else { character })
        .ok()
        .filter(|&byte| byte != 0);
    // The main keys come first in the layout, and the keypad's are not wanted.
    let find = |layer: usize| {
        LAYOUT[layer][..0x3A].iter().position(|&key| Some(key) == byte).map(|code| code as u8)
    };
    match (find(0), find(1)) {
        (_, Some(code)) if character == '*' => Ok(vec![LEFT_SHIFT, code]),
        (Some(code), _) => Ok(vec![code]),
        (None, Some(code)) => Ok(vec![LEFT_SHIFT, code]),
        _ => Err(Error::invalid(format!("a US keyboard has no key for {character:?}"))),
    }
}

/// The keys of a word such as `Enter`, `a`, `ctrl+c` or `0x1C`. A letter's case does not matter.
pub(super) fn for_chord(word: &str) -> Result<Vec<u8>> {
    let word = word.to_ascii_lowercase();
    let names: Vec<&str> = if word == "+" { vec!["+"] } else { word.split('+').collect() };
    Ok(names.into_iter().map(for_name).collect::<Result<Vec<_>>>()?.concat())
}

/// A name for the key with this scan code, which a movie can have.
pub(crate) fn name_of(code: u8) -> String {
    if let Some((name, _)) = NAMED.iter().find(|&&(_, known)| known == code) {
        return (*name).to_owned();
    }
    if (BEFORE_F1 + 1..=BEFORE_F1 + 10).contains(&code) {
        return format!("f{}", code - BEFORE_F1);
    }
    let character = char::from(LAYOUT[0].get(usize::from(code)).copied().unwrap_or(0));
    // In a movie, `-` is no key at all.
    let is_plain = character.is_ascii_graphic() && character != '-';
    if is_plain && for_character(character).is_ok_and(|codes| codes == [code]) {
        return character.to_string();
    }
    format!("{code:#04x}")
}

pub(crate) fn for_name(name: &str) -> Result<Vec<u8>> {
    if let Ok(character) = name.parse() {
        return for_character(character);
    }
    let named = NAMED.iter().find(|(known, _)| *known == name).map(|&(_, code)| code);
    let function = || {
        name.strip_prefix('f')?
            .parse()
            .ok()
            .filter(|n| (1..=10).contains(n))
            .map(|n: u8| BEFORE_F1 + n)
    };
    let code = || {
        u8::from_str_radix(name.strip_prefix("0x")?, 16)
            .ok()
            .filter(|code| (1..0x80).contains(code))
    };
    named.or_else(function).or_else(code).map(|code| vec![code]).ok_or_else(|| {
        Error::invalid(format!(
            "there is no key `{name}`{}",
            near_names(name, NAMED.map(|(name, _)| name))
        ))
    })
}

#[cfg(test)]
mod tests {
    use tracedb_model::Held;

    use super::*;

    #[test]
    fn every_scan_code_has_a_name_that_a_movie_reads_back() {
        for code in 1..0x80 {
            let held: Held = name_of(code).parse().unwrap();
            assert_eq!(for_name(&held.keys[0]).unwrap(), [code], "{held}");
        }
    }
}
