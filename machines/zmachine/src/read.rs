//! Typed input, and the dictionary (sections 10 and 13 of the Standard).

use std::cmp::Ordering;

use rustc_hash::FxHashMap;
use tracedb_model::{Step, kinds};

use crate::cpu::Cpu;
use crate::fault::{Fault, Faulty};
use crate::state::Given;
use crate::story::{header, word_at};

/// A dictionary in an image of memory.
pub struct Dictionary<'a> {
    memory: &'a [u8],
    pub separators: &'a [u8],
    first_entry: usize,
    pub entry_bytes: usize,
    count: usize,
    is_sorted: bool,
}

impl<'a> Dictionary<'a> {
    pub fn at(memory: &'a [u8], address: usize) -> Option<Self> {
        let sizes = address + 1 + usize::from(*memory.get(address)?);
        let count = word_at(memory, sizes + 1)? as i16;
        Some(Self {
            memory,
            separators: &memory[address + 1..sizes],
            first_entry: sizes + 3,
            entry_bytes: memory[sizes].into(),
            count: count.unsigned_abs().into(),
            is_sorted: count >= 0,
        })
    }

    /// The address of each entry.
    pub fn entries(&self) -> impl Iterator<Item = usize> + use<> {
        let first = self.first_entry;
        let size = self.entry_bytes;
        (0..self.count).map(move |index| first + index * size)
    }

    /// The address of the entry that starts with `key`.
    pub fn find(&self, key: &[u8]) -> Option<usize> {
        let key_at = |address: usize| self.memory.get(address..address + key.len());
        if !self.is_sorted {
            return self.entries().find(|&address| key_at(address) == Some(key));
        }
        // Some dictionaries list a word twice, and this order of probes finds the one Frotz finds.
        let mut low = 0;
        let mut high = self.count;
        while low < high {
            let middle = (low + high - 1) / 2;
            let address = self.first_entry + middle * self.entry_bytes;
            // A key is too short to pay for a call of `memcmp`.
            match key_at(address)?.iter().cmp(key) {
                Ordering::Equal => return Some(address),
                Ordering::Less => low = middle + 1,
                Ordering::Greater => high = middle,
            }
        }
        None
    }

    /// The start and the letters of each word of `text`. A separator is a word of its own.
    fn split<'t>(&self, text: &'t [u8]) -> impl Iterator<Item = (usize, &'t [u8])> {
        // There are too few separators to pay for the call that `contains` makes.
        let is_letter = |code: &u8| *code != b' ' && self.separators.iter().all(|it| it != code);
        let pieces = text.chunk_by(move |left, right| is_letter(left) && is_letter(right));
        let placed = pieces.scan(0, |end, piece| {
            *end += piece.len();
            Some((*end - piece.len(), piece))
        });
        placed.filter(|(_, piece)| *piece != b" ")
    }
}

/// What typed words have been found to be, in a dictionary that cannot change.
#[derive(Default)]
pub struct KnownWords {
    dictionary: usize,
    /// By a word's letters, none of which is 0, as one number.
    entries: FxHashMap<u128, u16>,
}

impl KnownWords {
    const WORDS_MAX: usize = 1 << 12;

    fn get(&mut self, dictionary: usize, word: &[u8], find: impl FnOnce() -> u16) -> u16 {
        if word.len() > size_of::<u128>() {
            return find();
        }
        if self.dictionary != dictionary || self.entries.len() >= Self::WORDS_MAX {
            *self = Self { dictionary, ..Self::default() };
        }
        let letters = word.iter().fold(0, |all, &letter| all << 8 | u128::from(letter));
        *self.entries.entry(letters).or_insert_with(find)
    }
}

impl Cpu {
    /// Takes the line that was given, which starts a turn.
    pub fn take_line(&mut self) -> String {
        let Some(Given::Line { text, is_preamble }) = self.state.given.take() else {
            unreachable!("a step that takes a line waits for one");
        };
        if is_preamble {
            self.trace.event(Step(self.step), kinds::PREAMBLE, &text, |_| {});
        } else {
            self.trace.input(Step(self.step - 1), Step(self.step), &text);
        }
        self.state.is_waiting = false;
        self.state.turn_deadline = self.step.saturating_add(self.settings.turn_limit);
        self.state.turn_output_bytes = 0;
        String::from_utf8(text)
            .unwrap_or_else(|broken| String::from_utf8_lossy(broken.as_bytes()).into_owned())
    }

    /// Adds what was typed to the buffer at `text`.
    pub fn store_typed(&mut self, text: usize, mut zscii: Vec<u8>) -> Faulty {
        let is_counted = self.story.version >= 5;
        let kept = if is_counted { self.byte(text + 1)? } else { 0 };
        let room = usize::from(self.byte(text)?.saturating_sub(if is_counted { kept } else { 1 }));
        if zscii.len() > room {
            zscii.truncate(room);
            self.warn(
                self.pc,
                &format!("the line is cut to the {room} characters that the story takes"),
            );
        }
        if is_counted {
            self.write_bytes(text + 2 + usize::from(kept), &zscii)?;
            self.write_byte(text + 1, kept + zscii.len() as u8)?;
        } else {
            self.write_bytes(text + 1, &zscii)?;
            self.write_byte(text + 1 + zscii.len(), 0)?;
        }
        Ok(())
    }

    /// Looks up the words at `text` in `dictionary`, or in the story's own if that is 0.
    pub fn tokenise(
        &mut self,
        text: usize,
        parse: usize,
        dictionary: usize,
        skips_unknown: bool,
    ) -> Faulty {
        let (start, length) = match self.story.version {
            ..=4 => (1, u8::MAX),
            _ => (2, self.byte(text + 1)?),
        };
        let typed = self.memory.get(text + start..).ok_or(Fault::ReadBeyondStory)?;
        let typed = &typed[..typed.iter().take(length.into()).take_while(|&&key| key != 0).count()];
        let address =
            if dictionary == 0 { self.story.field(header::DICTIONARY) } else { dictionary };
        let dictionary = Dictionary::at(&self.memory, address).ok_or(Fault::ReadBeyondStory)?;
        let charset = &self.story.charset;
        let is_lasting = address >= self.story.dynamic_bytes && self.takes_short_cuts();
        let room = self.byte(parse)?.into();
        let mut words = Vec::new();
        for (at, word) in dictionary.split(typed).take(room) {
            let find =
                || dictionary.find(&charset.encode(word)[..charset.key_bytes]).unwrap_or(0) as u16;
            let entry = if is_lasting { self.known_words.get(address, word, find) } else { find() };
            words.push((entry, [word.len() as u8, (start + at) as u8]));
        }
        let probes = if dictionary.is_sorted { 16 } else { dictionary.count };
        self.charge(typed.len() + words.len() * probes);
        self.write_byte(parse + 1, words.len() as u8)?;
        for (address, (entry, place)) in (parse + 2..).step_by(4).zip(words) {
            if entry != 0 || !skips_unknown {
                self.write_word(address, entry)?;
                self.write_bytes(address + 2, &place)?;
            }
        }
        Ok(())
    }

    pub fn encode_text(&mut self, start: usize, length: usize, to: usize) -> Faulty {
        let word = self.memory.get(start..start + length).ok_or(Fault::ReadBeyondStory)?;
        self.write_bytes(to, &self.story.charset.encode(word))
    }
}
