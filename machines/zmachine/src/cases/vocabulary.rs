//! Makes up commands from a story's dictionary and the objects at hand.

use std::collections::BTreeSet;

use fastrand::Rng;

use crate::cpu::Cpu;
use crate::instruction::FIRST_GLOBAL;
use crate::read::Dictionary;
use crate::story::{header, word_at};

/// Parts of speech in the first byte of an entry's data, on which Infocom and Inform agree.
pub(super) const NOUN: u8 = 0x80;
const VERB: u8 = 0x40;
const PREPOSITION: u8 = 0x08;
const DIRECTIONS: [&str; 14] =
    ["n", "s", "e", "w", "ne", "nw", "se", "sw", "u", "d", "in", "out", "enter", "exit"];
/// Bounds the walk through a tree that may have cycles.
pub(super) const OBJECTS_AT_HAND_MAX: usize = 200;

/// A place in a command.
#[derive(Clone)]
enum Part {
    Word(String),
    Noun,
}

/// A command whose nouns are still to be chosen.
#[derive(Clone)]
pub struct Phrase(Vec<Part>);

pub struct Vocabulary {
    pub(super) all: Vec<String>,
    pub(super) nouns: Vec<String>,
    pub(super) verbs: Vec<String>,
    pub(super) prepositions: Vec<String>,
    pub(super) directions: Vec<String>,
    /// For each object from 0, the words that may name it.
    pub(super) words_by_object: Vec<Vec<String>>,
    /// Phrases that have reached new code, and so are likely to be good grammar.
    fruitful: Vec<Phrase>,
}

/// Leaves out punctuation, and debugging verbs such as `#random`.
fn is_plain(word: &str) -> bool {
    word.starts_with(|first: char| first.is_ascii_alphabetic())
        && word
            .chars()
            .all(|letter| letter.is_ascii_lowercase() || letter.is_ascii_digit() || letter == '-')
}

pub(super) fn dictionary(cpu: &Cpu) -> Option<Dictionary<'_>> {
    Dictionary::at(&cpu.story.bytes, cpu.story.field(header::DICTIONARY))
}

/// The parts of speech of a word that the story knows.
pub(super) fn look_up(cpu: &Cpu, word: &str) -> Option<u8> {
    let charset = &cpu.story.charset;
    let key_bytes = cpu.story.charset.key_bytes;
    let entry = dictionary(cpu)?.find(&charset.encode(word.as_bytes())[..key_bytes])?;
    cpu.story.bytes.get(entry + key_bytes).copied()
}

/// The nouns in a text that the story knows.
pub fn nouns_in(cpu: &Cpu, text: &str) -> Vec<String> {
    let text = text.to_ascii_lowercase();
    let words = text.split(|letter: char| !letter.is_ascii_alphabetic() && letter != '-');
    let is_noun = |word: &&str| {
        (3..20).contains(&word.len())
            && is_plain(word)
            && look_up(cpu, word).is_some_and(|parts| parts & NOUN != 0)
    };
    words.filter(is_noun).map(str::to_owned).collect()
}

/// The words of the object's short name, or else the dictionary words in its properties.
fn words_of_object(cpu: &Cpu, object: u16, entries: &BTreeSet<usize>) -> Vec<String> {
    let story = &cpu.story;
    let table = &cpu.objects;
    let in_name = nouns_in(cpu, &table.name(story, object).unwrap_or_default());
    if !in_name.is_empty() {
        return in_name;
    }
    let properties = (1..=table.property_max)
        .filter_map(|number| table.property(&story.bytes, object, number).ok()?);
    properties
        .flat_map(|property| (property.address..property.address + property.length - 1).step_by(2))
        .filter_map(|address| word_at(&story.bytes, address).map(usize::from))
        .filter(|entry| entries.contains(entry))
        .map(|entry| story.charset.string_at(&story.bytes, entry))
        .collect()
}

pub(super) fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> Option<&'a T> {
    // By `u32`, so that a seed gives the same cases on every host.
    (!items.is_empty()).then(|| &items[rng.u32(..items.len() as u32) as usize])
}

impl Vocabulary {
    /// Nothing, if the story has no word that can be typed.
    pub fn of_story(cpu: &Cpu) -> Option<Self> {
        let story = &cpu.story;
        let key_bytes = cpu.story.charset.key_bytes;
        let read = |entry: usize| {
            let word = story.charset.string_at(story.bytes.get(..entry + key_bytes)?, entry);
            Some((entry, word, *story.bytes.get(entry + key_bytes)?))
                .filter(|(_, word, _)| is_plain(word) && word.len() < 10)
        };
        let words: Vec<_> = dictionary(cpu)?.entries().filter_map(read).collect();
        let all: Vec<String> = words.iter().map(|(_, word, _)| word.clone()).collect();
        // A story with a parser of its own may mark no parts of speech.
        let or_all = |some: Vec<String>| if some.is_empty() { all.clone() } else { some };
        let marked = |part: u8| {
            or_all(
                words
                    .iter()
                    .filter(|(.., parts)| parts & part != 0)
                    .map(|(_, word, _)| word.clone())
                    .collect(),
            )
        };
        let entries = words.iter().map(|(entry, ..)| *entry).collect();
        let directions = DIRECTIONS.into_iter().filter(|word| look_up(cpu, word).is_some());
        (!all.is_empty()).then(|| Self {
            nouns: marked(NOUN),
            verbs: marked(VERB),
            prepositions: marked(PREPOSITION),
            directions: or_all(directions.map(str::to_owned).collect()),
            words_by_object: (0..=cpu.object_count())
                .map(|object| words_of_object(cpu, object, &entries))
                .collect(),
            fruitful: Vec::new(),
            all: all.clone(),
        })
    }

    /// Words for what is in the player's room, which the first global names.
    pub fn nouns_at_hand(&self, cpu: &Cpu) -> Vec<&str> {
        let mut objects = vec![cpu.variables[usize::from(FIRST_GLOBAL)]];
        let mut next = 0;
        while let Some(&parent) = objects.get(next) {
            let room_left = OBJECTS_AT_HAND_MAX - objects.len();
            objects.extend(cpu.objects.children(&cpu.memory, parent).take(room_left));
            next += 1;
        }
        let words =
            objects[1..].iter().filter_map(|&object| self.words_by_object.get(usize::from(object)));
        words.flatten().map(String::as_str).collect()
    }

    pub fn phrase(&self, rng: &mut Rng) -> Phrase {
        if rng.u8(..3) == 0
            && let Some(phrase) = pick(rng, &self.fruitful)
        {
            return phrase.clone();
        }
        let shape = rng.u8(..100);
        let mut word = |words: &[String]| Part::Word(pick(rng, words).cloned().unwrap_or_default());
        let verbs = &self.verbs;
        let prepositions = &self.prepositions;
        Phrase(match shape {
            0..25 => vec![word(&self.directions)],
            25..32 => vec![word(verbs)],
            32..70 => vec![word(verbs), Part::Noun],
            70..80 => vec![word(verbs), word(prepositions), Part::Noun],
            80..96 => vec![word(verbs), Part::Noun, word(prepositions), Part::Noun],
            96..98 => vec![word(verbs), Part::Noun, word(&self.all), Part::Noun],
            _ => vec![word(&self.all), word(&self.all)],
        })
    }

    /// The phrase with nouns in it, most of them from `near`.
    pub fn command(&self, phrase: &Phrase, near: &[&str], rng: &mut Rng) -> String {
        let words = phrase.0.iter().map(|part| match part {
            Part::Word(word) => word.as_str(),
            Part::Noun => match pick(rng, near) {
                Some(noun) if rng.u8(..8) != 0 => noun,
                _ => pick(rng, &self.nouns).map_or("", String::as_str),
            },
        });
        words.collect::<Vec<_>>().join(" ")
    }

    pub fn remember(&mut self, phrase: Phrase) {
        self.fruitful.push(phrase);
    }
}
