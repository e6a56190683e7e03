//! Chooses what to play, and learns from what has worked.

use std::ops::RangeInclusive;

use fastrand::Rng;
use rustc_hash::{FxHashMap, FxHashSet};
use tracedb_model::Held;

use crate::rig::Rig;
use crate::script::held_of;
use crate::{Form, Script};

pub(crate) const NOTHING: &[u8] = b"-";
const LINES_MAX: usize = 1 << 13;
const TOLD_BYTES_MAX: usize = 1 << 11;

pub(crate) fn pick<'a, T>(rng: &mut Rng, items: &'a [T]) -> Option<&'a T> {
    // By `u32`, so that a seed gives the same on every host.
    (!items.is_empty()).then(|| &items[rng.u32(..items.len() as u32) as usize])
}

/// A number from a range, of which each doubling is as likely as the next.
pub(crate) fn spread(rng: &mut Rng, range: RangeInclusive<u32>) -> u32 {
    let (least, most) = range.into_inner();
    let low = least << rng.u32(..(most / least).ilog2().max(1));
    rng.u32(low..=2 * low).min(most)
}

/// One action over some beats.
pub(crate) struct Move {
    line: Vec<u8>,
    beats: u32,
    /// The keys are let go for every other stretch of so many ticks.
    tap_beats: Option<u32>,
}

impl Move {
    pub fn lines(&self) -> impl Iterator<Item = &[u8]> {
        let is_up = |beat: u32| self.tap_beats.is_some_and(|each| beat / each % 2 == 1);
        (0..self.beats).map(move |beat| if is_up(beat) { NOTHING } else { &self.line })
    }
}

/// Some lines, each once.
#[derive(Default)]
struct Lines {
    list: Vec<Vec<u8>>,
    known: FxHashSet<Vec<u8>>,
}

impl Lines {
    fn add(&mut self, line: &[u8]) {
        if self.list.len() < LINES_MAX && !self.known.contains(line) {
            self.known.insert(line.to_vec());
            self.list.push(line.to_vec());
        }
    }

    fn pick(&self, rng: &mut Rng) -> Option<&[u8]> {
        pick(rng, &self.list).map(Vec::as_slice)
    }
}

/// What has been learned of one place.
#[derive(Default)]
struct Lore {
    exits: Lines,
    /// The lines that have reached new code or made progress here.
    deeds: Lines,
    /// What the program has said here, which names the things that are around.
    told: Vec<u8>,
}

/// The last beat before a state that is kept.
pub(crate) struct Lesson {
    line: Vec<u8>,
    from: Option<u32>,
    to: Option<u32>,
    is_progress: bool,
    reply: Vec<u8>,
}

impl Lesson {
    pub fn of(rig: &Rig, line: &[u8]) -> Self {
        Self {
            line: line.to_vec(),
            from: rig.before.place(),
            to: rig.view.place(),
            is_progress: rig.view.progress() > rig.before.progress(),
            reply: rig.reply.clone(),
        }
    }
}

#[derive(Default)]
pub(crate) struct Repertoire {
    /// The user has said what may be played.
    pub is_fixed: bool,
    /// Keys that may do something.
    pub keys: Vec<String>,
    /// Those that are known to.
    pub telling_keys: Vec<String>,
    /// The screen's size, for a game that has been played with the mouse.
    screen: Option<[u16; 2]>,
    /// Those that the user gave or played, and commands that have reached new code.
    lines: Lines,
    /// The commands that have made progress.
    gains: Lines,
    places: FxHashMap<u32, Lore>,
}

impl Repertoire {
    pub fn fixed(form: Form, keys: &[String]) -> Self {
        let mut repertoire = Self { is_fixed: true, ..Self::default() };
        match form {
            Form::Lines => keys.iter().for_each(|line| repertoire.lines.add(line.as_bytes())),
            Form::Movie => repertoire.keys = keys.iter().map(|key| key.to_lowercase()).collect(),
        }
        repertoire
    }

    /// Takes in what a user has played, on a rig that stands at its end.
    pub fn adopt(&mut self, script: &Script, rig: &Rig) {
        if self.is_fixed {
            return;
        }
        script.lines().for_each(|line| self.lines.add(line));
        if rig.form == Form::Lines {
            return;
        }
        for held in self.lines.list.iter().map(|line| held_of(line)) {
            if held.mouse.is_some() && self.screen.is_none() {
                let frame = rig.machine.frame();
                self.screen = frame.map(|it| [it.width, it.height].map(|size| size.max(1) as u16));
            }
            for key in held.keys {
                if !self.telling_keys.contains(&key) {
                    self.telling_keys.push(key);
                }
            }
        }
    }

    pub fn has_lines(&self) -> bool {
        !self.lines.list.is_empty()
    }

    pub fn learn(&mut self, lesson: &Lesson, has_new_code: bool) {
        let Some(to) = lesson.to.filter(|_| !self.is_fixed) else { return };
        let told = &mut self.places.entry(to).or_default().told;
        if (has_new_code || told.is_empty()) && told.len() < TOLD_BYTES_MAX {
            told.extend_from_slice(&lesson.reply);
        }
        let Some(from) = lesson.from else { return };
        let lore = self.places.entry(from).or_default();
        if from != to {
            lore.exits.add(&lesson.line);
        } else if lesson.is_progress {
            lore.deeds.add(&lesson.line);
            self.gains.add(&lesson.line);
        } else if has_new_code {
            lore.deeds.add(&lesson.line);
        }
        if has_new_code {
            self.lines.add(&lesson.line);
        }
    }

    /// What to play next, after a beat that had `last`.
    pub fn choose(&self, rig: &mut Rig, last: &[u8], rng: &mut Rng) -> Move {
        if rig.form == Form::Movie {
            let line = self.chord(last, rng);
            let tap_beats = (rng.u8(..6) == 0).then(|| spread(rng, 1..=4));
            return Move { line, beats: hold_beats(rng), tap_beats };
        }
        match self.command(rig, rng) {
            Some(line) => Move { line, beats: repeats(rng), tap_beats: None },
            None => {
                let line = self.lines.pick(rng).unwrap_or_default().to_vec();
                let beats = if rng.bool() { 1 } else { hold_beats(rng) };
                Move { line, beats, tap_beats: None }
            }
        }
    }

    /// None unless the machine can make up commands.
    fn command(&self, rig: &mut Rig, rng: &mut Rng) -> Option<Vec<u8>> {
        let lore = self.places.get(&rig.view.place().filter(|_| !self.is_fixed)?);
        let player = rig.machine.player()?;
        let roll = rng.u8(..100);
        let known = match roll {
            0..14 => lore.and_then(|lore| lore.exits.pick(rng)),
            14..24 => lore.and_then(|lore| lore.deeds.pick(rng)),
            _ => None,
        };
        let like = match roll {
            24..34 => self.gains.pick(rng),
            34..60 => self.lines.pick(rng),
            _ => None,
        };
        let told = lore.map_or(&[][..], |lore| &lore.told);
        Some(known.map_or_else(|| player.suggest(rng.u64(..), like, told), Vec::from))
    }

    fn chord(&self, last: &[u8], rng: &mut Rng) -> Vec<u8> {
        let mut held = Held::default();
        match rng.u8(..100) {
            0..14 => {}
            14..64 => self.toggle_key(&mut held, rng),
            64..82 => (0..2).for_each(|_| self.toggle_key(&mut held, rng)),
            82..85 => (0..3).for_each(|_| self.toggle_key(&mut held, rng)),
            // Such as a jump in the middle of a run.
            85..95 => {
                held = held_of(last);
                self.toggle_key(&mut held, rng);
            }
            _ => held = held_of(self.lines.pick(rng).unwrap_or(NOTHING)),
        }
        if let Some(size) = self.screen.filter(|_| rng.bool()) {
            held.mouse = Some(size.map(|size| rng.u16(..size)));
        }
        held.to_string().into_bytes()
    }

    fn toggle_key(&self, held: &mut Held, rng: &mut Rng) {
        let telling = pick(rng, &self.telling_keys).filter(|_| rng.u8(..12) != 0);
        let Some(key) = telling.or_else(|| pick(rng, &self.keys)) else { return };
        if held.has(key) {
            held.keys.retain(|other| other != key);
        } else {
            held.keys.push(key.clone());
        }
    }
}

/// Mostly a moment, and now and then long enough to meet a wall or fill a counter.
fn hold_beats(rng: &mut Rng) -> u32 {
    let range = if rng.u8(..48) == 0 { 64..=512 } else { 1..=64 };
    spread(rng, range)
}

/// Most commands are refused, so few are worth giving again.
fn repeats(rng: &mut Rng) -> u32 {
    match rng.u16(..4000) {
        0 => spread(rng, 32..=512),
        1..12 => spread(rng, 8..=32),
        12..160 => rng.u32(2..=5),
        _ => 1,
    }
}
