//! Finds the whole words that a dictionary has cut short. A story takes `examin`, and its remake
//! need not.

use rustc_hash::FxHashMap;

use super::vocabulary::dictionary;
use crate::cpu::Cpu;
use crate::text::string_end;

const HEADER_BYTES: usize = 64;
/// Verbs that stories know and seldom print.
const USUAL_WORDS: &str = "examine inventory extinguish diagnose describe superbrief verbose \
    version restart restore unscript northeast northwest southeast southwest through";
/// A word with one of these is more likely a form of what was meant.
const ENDINGS: [&str; 4] = ["ed", "ing", "s", "ly"];

/// The shortest word of the story's own text for each key of its dictionary.
pub struct Spellings {
    by_key: FxHashMap<[u8; 6], String>,
}

impl Spellings {
    pub fn of_story(cpu: &Cpu) -> Self {
        let story = &cpu.story;
        let mut spellings = Self { by_key: FxHashMap::default() };
        spellings.add_words(cpu, USUAL_WORDS);
        let Some(dictionary) = dictionary(cpu) else { return spellings };
        let first = dictionary.entries().next().unwrap_or(0);
        let end = first + dictionary.entries().count() * dictionary.entry_bytes;
        let before = story.bytes.get(HEADER_BYTES..first).map(|_| HEADER_BYTES..first);
        // Text within code starts at any address. What is no text gives no long words.
        for part in before.into_iter().chain(std::iter::once(end..story.bytes.len())) {
            for mut address in [part.start, part.start + 1] {
                while let Some(next) = string_end(&story.bytes[..part.end], address) {
                    spellings.add_words(cpu, &story.charset.string_at(&story.bytes, address));
                    address = next;
                }
            }
        }
        spellings
    }

    fn add_words(&mut self, cpu: &Cpu, text: &str) {
        let charset = &cpu.story.charset;
        let letters_kept = charset.key_bytes / 2 * 3;
        let text = text.to_ascii_lowercase();
        for word in text.split(|letter: char| !letter.is_ascii_lowercase()) {
            let is_form = word.len() > letters_kept && ENDINGS.iter().any(|it| word.ends_with(it));
            if word.len() >= letters_kept && !is_form {
                let known = self.by_key.entry(charset.encode(word.as_bytes())).or_default();
                if known.is_empty() || word.len() < known.len() {
                    word.clone_into(known);
                }
            }
        }
    }

    /// Makes a word of the dictionary whole, if it is cut short and the story's text has it.
    pub fn mend(&self, cpu: &Cpu, word: &mut String) {
        let whole = self.by_key.get(&cpu.story.charset.encode(word.as_bytes()));
        if let Some(whole) = whole.filter(|whole| whole.starts_with(&**word)) {
            word.clone_from(whole);
        }
    }
}
