//! ZSCII and Z-encoded strings (section 3 of the Standard).

use crate::fault::{Fault, Faulty};
use crate::story::{header, word_at};

pub const NEWLINE: u8 = 13;
const FIRST_EXTRA: u8 = 155;
const LAST_EXTRA: u8 = 251;
const EXTRAS: &str = "äöüÄÖÜß»«ëïÿËÏáéíóúýÁÉÍÓÚÝàèìòùÀÈÌÒÙâêîôûÂÊÎÔÛåÅøØãñõÃÑÕæÆçÇþðÞÐ£œŒ¡¿";
const LETTERS: usize = 26;
/// The first two places of the last row stand for an escape and a newline.
const ALPHABETS: &[u8; 3 * LETTERS] =
    b"abcdefghijklmnopqrstuvwxyzABCDEFGHIJKLMNOPQRSTUVWXYZ \r0123456789.,!?_#'\"/\\-:()";
/// Version 1 has a Z-character for the newline, and so room for one more sign.
const FIRST_SIGNS: &[u8; LETTERS] = b" 0123456789.,!?_#'\"/\\<-:()";
const FIRST_LETTER: u8 = 6;
/// In versions 1 and 2, this and the next lock an alphabet, and the two before shift to one.
const FIRST_LOCK: u8 = 4;
const PADDING: u8 = 5;
const LAST_WORD_BIT: u16 = 0x8000;
/// The Standard forbids nested abbreviations, but Frotz expands them.
const NESTING_MAX: u8 = 4;
const STRING_WORDS_MAX: usize = 1 << 16;

/// A story's alphabets and its extra characters.
#[derive(Clone)]
pub struct Charset {
    alphabets: [u8; 3 * LETTERS],
    /// For each code, where `alphabets` first has it.
    places: [Option<u8>; 256],
    extras: Vec<char>,
    abbreviations: usize,
    version: u8,
    /// The bytes of a word in the dictionary.
    pub key_bytes: usize,
}

/// What the next Z-character means.
#[derive(Clone, Copy)]
enum Expecting {
    Letter { alphabet: u8 },
    Abbreviation { bank: u8 },
    HighBits,
    LowBits { high: u8 },
}

/// The address after the string at `address`.
pub fn string_end(memory: &[u8], address: usize) -> Option<usize> {
    let (words, _) = memory.get(address..)?.as_chunks::<2>();
    let last = words.iter().position(|&word| u16::from_be_bytes(word) & LAST_WORD_BIT != 0)?;
    Some(address + 2 * last + 2)
}

impl Charset {
    pub fn of_story(story: &[u8]) -> Self {
        let field = |address| word_at(story, address).map(usize::from).filter(|&word| word != 0);
        let later_field = |address| {
            if story.first().is_some_and(|&version| version >= 5) { field(address) } else { None }
        };
        let own_alphabets = later_field(header::ALPHABET).and_then(|at| story.get(at..));
        let mut alphabets = *own_alphabets.and_then(<[u8]>::first_chunk).unwrap_or(ALPHABETS);
        alphabets[2 * LETTERS..][..2].copy_from_slice(b" \r");
        let version = story[0];
        if version == 1 {
            alphabets[2 * LETTERS..].copy_from_slice(FIRST_SIGNS);
        }
        let own_extras = later_field(header::EXTENSION)
            .filter(|&extension| field(extension) >= Some(3))
            .and_then(|extension| field(extension + 6));
        let extras = match own_extras {
            Some(table) => (0..story.get(table).map_or(0, |&count| count.into()))
                .map(|index| word_at(story, table + 1 + 2 * index).map_or('?', from_unicode))
                .collect(),
            None => EXTRAS.chars().collect(),
        };
        let abbreviations = field(header::ABBREVIATIONS).unwrap_or(0);
        let mut places = [None; 256];
        for (at, &letter) in (0..).zip(&alphabets) {
            places[usize::from(letter)].get_or_insert(at);
        }
        Self {
            alphabets,
            places,
            extras,
            abbreviations,
            version,
            key_bytes: if version <= 3 { 4 } else { 6 },
        }
    }

    /// Appends the ZSCII of the string at `address`, and gives the count of words that it read.
    pub fn decode(&self, memory: &[u8], address: usize, zscii: &mut Vec<u8>) -> Faulty<usize> {
        self.decode_noting(memory, address, zscii, &mut |_| {})
    }

    /// The same, and `note` is told the address of each word that the string depends on.
    pub fn decode_noting(
        &self,
        memory: &[u8],
        address: usize,
        zscii: &mut Vec<u8>,
        note: &mut impl FnMut(usize),
    ) -> Faulty<usize> {
        let mut words = 0;
        self.decode_nested(memory, address, zscii, 0, &mut words, note)?;
        Ok(words)
    }

    fn decode_nested(
        &self,
        memory: &[u8],
        mut address: usize,
        zscii: &mut Vec<u8>,
        nesting: u8,
        words: &mut usize,
        note: &mut impl FnMut(usize),
    ) -> Faulty {
        // Only versions 1 and 2 can lock another alphabet.
        let mut locked = 0;
        let mut expecting = Expecting::Letter { alphabet: locked };
        loop {
            let word = word_at(memory, address).ok_or(Fault::ReadBeyondStory)?;
            note(address);
            address += 2;
            *words += 1;
            if *words > STRING_WORDS_MAX || nesting > NESTING_MAX {
                return Err(Fault::EndlessString);
            }
            for code in [word >> 10, word >> 5, word].map(|bits| bits as u8 & 0x1F) {
                let plain = Expecting::Letter { alphabet: locked };
                expecting = match (expecting, code) {
                    (Expecting::Letter { alphabet: 2 }, FIRST_LETTER) => Expecting::HighBits,
                    (Expecting::Letter { alphabet }, FIRST_LETTER..) => {
                        let place = usize::from(code - FIRST_LETTER);
                        zscii.push(self.alphabets[usize::from(alphabet) * LETTERS + place]);
                        plain
                    }
                    (Expecting::Letter { .. }, 0) => {
                        zscii.push(b' ');
                        plain
                    }
                    (Expecting::Letter { .. }, 1) if self.version == 1 => {
                        zscii.push(NEWLINE);
                        plain
                    }
                    (Expecting::Letter { .. }, 2..) if self.version <= 2 => {
                        let alphabet = (locked + 1 + code % 2) % 3;
                        if code >= FIRST_LOCK {
                            locked = alphabet;
                        }
                        Expecting::Letter { alphabet }
                    }
                    (Expecting::Letter { .. }, 1..=3) => Expecting::Abbreviation { bank: code - 1 },
                    (Expecting::Letter { .. }, _) => Expecting::Letter { alphabet: code - 3 },
                    (Expecting::Abbreviation { bank }, _) => {
                        let entry = self.abbreviations + 2 * usize::from(32 * bank + code);
                        let half = word_at(memory, entry).ok_or(Fault::ReadBeyondStory)?;
                        note(entry);
                        let start = 2 * usize::from(half);
                        self.decode_nested(memory, start, zscii, nesting + 1, words, note)?;
                        plain
                    }
                    (Expecting::HighBits, _) => Expecting::LowBits { high: code },
                    (Expecting::LowBits { high }, _) => {
                        zscii.push(high << 5 | code);
                        plain
                    }
                };
            }
            if word & LAST_WORD_BIT != 0 {
                return Ok(());
            }
        }
    }

    /// The string at `address` for people: as much of it as can be read.
    pub fn string_at(&self, memory: &[u8], address: usize) -> String {
        let mut zscii = Vec::new();
        let is_whole = self.decode(memory, address, &mut zscii).is_ok();
        let text = zscii.into_iter().filter_map(|code| self.to_char(code));
        text.chain((!is_whole).then_some('…')).collect()
    }

    /// The form of `word` in a dictionary, in the first `key_bytes` bytes.
    pub fn encode(&self, word: &[u8]) -> [u8; 6] {
        let mut codes = [PADDING; 12];
        let mut filled = 0;
        let mut locked = 0;
        for (at, &letter) in word.iter().enumerate() {
            if filled >= self.key_bytes / 2 * 3 {
                break;
            }
            let (alphabet, spelling): (u8, &[u8]) = match self.place(letter) {
                _ if letter == b' ' => (locked, &[0]),
                Some((alphabet, code)) => (alphabet, &[code]),
                None => (2, &[FIRST_LETTER, letter >> 5, letter & 0x1F]),
            };
            if alphabet != locked {
                let next = word.get(at + 1).and_then(|&next| self.place(next));
                let is_run = next.is_some_and(|(next, _)| next == alphabet);
                codes[filled] = self.shift(&mut locked, alphabet, is_run);
                filled += 1;
            }
            codes[filled..][..spelling.len()].copy_from_slice(spelling);
            filled += spelling.len();
        }
        let mut key = [0; 6];
        for (bytes, codes) in key.chunks_mut(2).zip(codes.chunks(3)) {
            let word = codes.iter().fold(0_u16, |word, &code| word << 5 | u16::from(code));
            bytes.copy_from_slice(&word.to_be_bytes());
        }
        key[self.key_bytes - 2] |= (LAST_WORD_BIT >> 8) as u8;
        key
    }

    /// A letter's alphabet, and its Z-character there.
    fn place(&self, letter: u8) -> Option<(u8, u8)> {
        let at = usize::from(self.places[usize::from(letter)]?);
        Some(((at / LETTERS) as u8, (at % LETTERS) as u8 + FIRST_LETTER))
    }

    /// The Z-character that leads to `alphabet`. The first dictionaries lock it for a run of two
    /// letters (section 3.7.1).
    fn shift(&self, locked: &mut u8, alphabet: u8, is_run: bool) -> u8 {
        let steps = (alphabet + 3 - *locked) % 3;
        match self.version {
            3.. => 3 + steps,
            _ if is_run => {
                *locked = alphabet;
                FIRST_LOCK - 1 + steps
            }
            _ => 1 + steps,
        }
    }

    /// What a code prints, if anything.
    #[inline]
    pub fn to_char(&self, code: u8) -> Option<char> {
        match code {
            b' '..=b'~' => Some(code.into()),
            NEWLINE => Some('\n'),
            // The tab and the sentence space of version 6.
            9 | 11 => Some(' '),
            FIRST_EXTRA..=LAST_EXTRA => {
                Some(self.extras.get(usize::from(code - FIRST_EXTRA)).copied().unwrap_or('?'))
            }
            _ => None,
        }
    }

    /// The code of a character, or of a question mark where the story has none.
    pub fn to_zscii(&self, character: char) -> u8 {
        if character.is_ascii() && character != '\0' {
            return character as u8;
        }
        let mut codes = (FIRST_EXTRA..=LAST_EXTRA).zip(&self.extras);
        codes.find(|(_, extra)| **extra == character).map_or(b'?', |(code, _)| code)
    }
}

/// A story may not send control codes to the terminal.
pub fn from_unicode(code: u16) -> char {
    char::from_u32(code.into()).filter(|character| !character.is_control()).unwrap_or('?')
}

#[cfg(test)]
mod tests {
    use super::*;

    fn charset(version: u8) -> Charset {
        Charset::of_story(&[version])
    }

    #[test]
    fn the_standards_example_word_encodes_as_it_says() {
        assert_eq!(charset(5).encode(b"i"), [0x38, 0xA5, 0x14, 0xA5, 0x94, 0xA5]);
    }

    #[test]
    fn the_first_dictionaries_lock_an_alphabet_for_two_digits() {
        // p, d, p; then the lock 5, and the digits 1 and 0.
        let words = [21 << 10 | 9 << 5 | 21, LAST_WORD_BIT | 5 << 10 | 9 << 5 | 8];
        assert_eq!(charset(2).encode(b"pdp10")[..4], *words.map(u16::to_be_bytes).as_flattened());
    }

    #[test]
    fn a_word_comes_back_cut_to_the_dictionarys_resolution() {
        for (version, word, kept) in [
            (3, "lantern", "lanter"),
            (5, "#random", "#random"),
            (5, "a$b", "a$b"),
            (3, "abcd$", "abcd"),
            (1, "a<b", "a<b"),
            (2, "12ab", "12ab"),
            (2, "a$", "a$"),
        ] {
            let charset = charset(version);
            assert_eq!(charset.string_at(&charset.encode(word.as_bytes()), 0), kept);
        }
    }

    #[test]
    fn an_abbreviation_of_itself_is_a_fault() {
        let memory = [0x00, 0x01, 0x84, 0x05];
        assert_eq!(charset(3).decode(&memory, 2, &mut Vec::new()), Err(Fault::EndlessString));
    }
}
