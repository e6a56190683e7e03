//! Plays a story for `explore`: says where the player stands, and makes up commands that fit there.

use fastrand::Rng;
use rustc_hash::FxHashSet;
use tracedb_model::play::{Player, Situation};

use super::spelling::Spellings;
use super::vocabulary::{NOUN, OBJECTS_AT_HAND_MAX, Vocabulary, look_up, pick};
use crate::cpu::Cpu;
use crate::instruction::FIRST_GLOBAL;
use crate::machine::ZMachine;
use crate::objects::Relation;
use crate::story::word_at;

/// In a story with so few objects all are at hand. Such a story may keep its player in no room.
const SMALL_STORY_OBJECTS: u16 = 32;
/// A point of the score is worth so many things that are carried.
const POINT_WORTH: i64 = 2;
const FLAG_FACT: u64 = 1 << 63;
/// The bit of the header's second byte that says that the status line shows a time and no score.
const SHOWS_TIME: u8 = 2;
const TOLD_WORDS_TRIED: usize = 8;

/// The words of a story, and how it starts.
pub struct Lexicon {
    words: Vocabulary,
    /// Every word that names an object.
    object_words: FxHashSet<Vec<u8>>,
    /// For each object from 0, its name if that is two words of the dictionary, as `red button` is.
    long_names: Vec<Option<String>>,
    /// Such as `all`.
    stand_ins: Vec<&'static str>,
    first_globals: Vec<u16>,
    /// Spare room for the objects at hand.
    at_hand: Vec<u16>,
}

impl Lexicon {
    /// None if the story has no word that can be typed.
    pub fn of_story(cpu: &Cpu) -> Option<Self> {
        let story = &cpu.story;
        let mut words = Vocabulary::of_story(cpu)?;
        let spellings = Spellings::of_story(cpu);
        let lists = [&mut words.all, &mut words.nouns, &mut words.verbs, &mut words.prepositions];
        for word in lists.into_iter().chain(&mut words.words_by_object).flatten() {
            spellings.mend(cpu, word);
        }
        let long_name = |object: u16| {
            let name = cpu.objects.name(story, object)?.to_ascii_lowercase();
            let (first, second) = name.split_once(' ')?;
            let is_known = |word: &str| {
                word.bytes().all(|it| it.is_ascii_lowercase()) && look_up(cpu, word).is_some()
            };
            (is_known(first) && is_known(second)).then_some(name)
        };
        let first_global = |index| word_at(&story.bytes, story.global_address(index)).unwrap_or(0);
        Some(Self {
            object_words: words
                .words_by_object
                .iter()
                .flatten()
                .map(|it| it.clone().into())
                .collect(),
            long_names: (0..=cpu.object_count()).map(long_name).collect(),
            stand_ins: ["all", "it", "me"]
                .into_iter()
                .filter(|it| look_up(cpu, it).is_some())
                .collect(),
            first_globals: (0..story.global_count()).map(first_global).collect(),
            at_hand: Vec::new(),
            words,
        })
    }

    /// Lists what is in the player's room, which the first global names.
    fn find_at_hand(&mut self, cpu: &Cpu) {
        let objects = &mut self.at_hand;
        objects.clear();
        if cpu.object_count() <= SMALL_STORY_OBJECTS {
            return objects.extend(1..=cpu.object_count());
        }
        objects.push(room(cpu));
        let mut next = 0;
        while let Some(&parent) = objects.get(next) {
            let room_left = OBJECTS_AT_HAND_MAX - objects.len();
            objects.extend(cpu.objects.children(&cpu.memory, parent).take(room_left));
            next += 1;
        }
    }

    fn noun<'a>(&'a self, cpu: &Cpu, told: &'a [u8], rng: &mut Rng) -> &'a [u8] {
        let near = match rng.u8(..100) {
            0..68 => self.name_at_hand(rng).map(str::as_bytes),
            68..86 => told_noun(cpu, told, rng),
            86..91 => pick(rng, &self.stand_ins).map(|word| word.as_bytes()),
            _ => None,
        };
        near.unwrap_or_else(|| word(&self.words.nouns, rng))
    }

    fn name_at_hand(&self, rng: &mut Rng) -> Option<&str> {
        let object = usize::from(*pick(rng, &self.at_hand)?);
        let long_name = self.long_names.get(object)?.as_ref().filter(|_| rng.u8(..3) == 0);
        long_name.or_else(|| pick(rng, &self.words.words_by_object[object])).map(String::as_str)
    }

    fn new_command<'a>(&'a self, cpu: &Cpu, told: &'a [u8], rng: &mut Rng) -> Vec<&'a [u8]> {
        let Vocabulary { all, verbs, prepositions, directions, .. } = &self.words;
        let noun = |rng: &mut Rng| self.noun(cpu, told, rng);
        match rng.u8(..100) {
            0..22 => vec![word(directions, rng)],
            22..28 => vec![word(verbs, rng)],
            28..66 => vec![word(verbs, rng), noun(rng)],
            66..77 => vec![word(verbs, rng), word(prepositions, rng), noun(rng)],
            77..96 => vec![word(verbs, rng), noun(rng), word(prepositions, rng), noun(rng)],
            96..98 => vec![word(verbs, rng), noun(rng), noun(rng)],
            _ => vec![word(all, rng), word(all, rng)],
        }
    }

    /// The same sort of command, mostly about other things.
    fn like_command<'a>(
        &'a self,
        cpu: &Cpu,
        like: &'a [u8],
        told: &'a [u8],
        rng: &mut Rng,
    ) -> Vec<&'a [u8]> {
        let mut words = like.split(|&byte| byte == b' ').peekable();
        let mut command = Vec::from_iter(words.next());
        while let Some(word) = words.next() {
            let is_long_name = |next: &&[u8]| {
                let is_it = |name: &String| {
                    let rest =
                        name.as_bytes().strip_prefix(word).and_then(|it| it.strip_prefix(b" "));
                    rest == Some(*next)
                };
                self.object_words.contains(*next) && self.long_names.iter().flatten().any(is_it)
            };
            let second = words.next_if(is_long_name);
            if (second.is_some() || self.object_words.contains(word)) && rng.u8(..5) != 0 {
                command.push(self.noun(cpu, told, rng));
            } else {
                command.push(word);
                command.extend(second);
            }
        }
        command
    }
}

fn room(cpu: &Cpu) -> u16 {
    cpu.variables[usize::from(FIRST_GLOBAL)]
}

fn word<'a>(words: &'a [String], rng: &mut Rng) -> &'a [u8] {
    pick(rng, words).map_or(&[], String::as_bytes)
}

/// A noun of the dictionary from some place in a text. Scenery is often in no room's list.
fn told_noun<'a>(cpu: &Cpu, told: &'a [u8], rng: &mut Rng) -> Option<&'a [u8]> {
    let rest = told.get(rng.u32(..=told.len() as u32) as usize..)?;
    let is_noun = |word: &&[u8]| {
        let is_plain = word.len() > 2 && word.iter().all(u8::is_ascii_lowercase);
        let text = str::from_utf8(word).ok().filter(|_| is_plain);
        text.and_then(|text| look_up(cpu, text)).is_some_and(|parts| parts & NOUN != 0)
    };
    // The first is likely the end of a word.
    rest.split(|byte| !byte.is_ascii_alphabetic()).skip(1).take(TOLD_WORDS_TRIED).find(is_noun)
}

impl Player for ZMachine {
    /// The facts are where each object at hand is and what attributes it has, and the global flags
    /// that have changed.
    fn describe(&mut self, situation: &mut Situation) {
        let (cpu, Some(lexicon)) = (&self.cpu, &mut self.lexicon) else { return };
        lexicon.find_at_hand(cpu);
        let globals = &cpu.variables[usize::from(FIRST_GLOBAL)..];
        let has_score = cpu.story.is_early() && cpu.memory[1] & SHOWS_TIME == 0;
        situation.place = room(cpu).into();
        situation.progress = if has_score { POINT_WORTH * i64::from(globals[1] as i16) } else { 0 };
        situation.facts.clear();
        let table = cpu.objects;
        for &object in &lexicon.at_hand {
            let parent_in = |memory| table.link(memory, object, Relation::Parent).unwrap_or(0);
            let parent = parent_in(&cpu.memory);
            let is_carried = parent != parent_in(&cpu.story.bytes) && parent != room(cpu);
            situation.progress += i64::from(is_carried);
            let entry = table.entry(object).ok().and_then(|entry| cpu.memory.get(entry..));
            let attributes = entry.unwrap_or_default().iter().take(table.attribute_bytes);
            let attributes = attributes.fold(0, |bits, &byte| bits << 8 | u64::from(byte));
            let whereabouts = u64::from(object) << 16 | u64::from(parent);
            situation.facts.push((whereabouts << 31) ^ attributes);
        }
        for (index, (&now, &first)) in (0..).zip(globals.iter().zip(&lexicon.first_globals)) {
            if now != first && now <= 1 && first <= 1 {
                situation.facts.push(FLAG_FACT | index);
            }
        }
    }

    fn suggest(&mut self, seed: u64, like: Option<&[u8]>, told: &[u8]) -> Vec<u8> {
        let (cpu, Some(lexicon)) = (&self.cpu, &mut self.lexicon) else { return Vec::new() };
        lexicon.find_at_hand(cpu);
        let Lexicon { at_hand, words, .. } = &mut **lexicon;
        let has_name = |&object: &u16| {
            words.words_by_object.get(usize::from(object)).is_some_and(|words| !words.is_empty())
        };
        at_hand.retain(has_name);
        let rng = &mut Rng::with_seed(seed);
        let command = match like {
            Some(like) => lexicon.like_command(cpu, like, told, rng),
            None => lexicon.new_command(cpu, told, rng),
        };
        command.join(&b' ')
    }
}
