//! What a state's line has besides the values that are stored of it.
//!
//! Each character of such a line that is not blank is in a value, or is a name or plain punctuation
//! that the lines before had in the same place, or is counted here. A layout fits only lines with
//! the same text between their values, so that text is looked at once, when the layout is made.

use std::hash::BuildHasher;

use rustc_hash::{FxBuildHasher, FxHashMap};
use tracedb_model::{LossCause, Step};

use super::kind::{Kind, has_dosbox_note};
use super::layout::{Layout, Slot};
use super::pieces::{Form, Piece};
use super::shape::Column;
use super::words::is_unknown;
use crate::cell;
use crate::losses::Losses;

const TALLIES_MAX: usize = 50;
const FURTHER: &str = "further marks";
/// No more places between two values are remembered. Text in any other is counted.
const PLACES_MAX: usize = 1 << 20;
/// What only sets names and values apart.
const SEPARATORS: &[u8] = b":=,;|/\"()[]{}$%#_'";
/// The longest alphabet of flags.
const LETTERS_MAX: usize = 9;

struct Tally {
    what: String,
    count: u64,
    first: Step,
    /// For flags, the first letter that each place had, or 0.
    letters: [u8; LETTERS_MAX],
}

/// A slot whose text may say more than its value does.
pub(super) struct Watch {
    slot: usize,
    tally: usize,
    is_flags: bool,
}

#[derive(Default)]
pub(super) struct Residue {
    tallies: Vec<Tally>,
    /// A hash of the first text in each place, by a hash of the place.
    first_texts: FxHashMap<u64, u64>,
    spare: Vec<u8>,
}

impl Residue {
    fn tally(&mut self, what: &str) -> usize {
        let find = |what: &str| self.tallies.iter().position(|tally| tally.what == what);
        let is_full = self.tallies.len() >= TALLIES_MAX;
        if let Some(index) = find(what).or_else(|| find(FURTHER).filter(|_| is_full)) {
            return index;
        }
        let what = if is_full { FURTHER } else { what }.to_owned();
        self.tallies.push(Tally { what, count: 0, first: Step::ZERO, letters: [0; LETTERS_MAX] });
        self.tallies.len() - 1
    }

    fn is_as_before(&mut self, place: u64, text: u64) -> bool {
        if self.first_texts.len() >= PLACES_MAX {
            return self.first_texts.get(&place) == Some(&text);
        }
        *self.first_texts.entry(place).or_insert(text) == text
    }

    /// The tallies of the text between a line's pieces. Registers that come and go share one
    /// sign, since `x7:0C` may be a read where `x7=0C` is a write.
    pub(super) fn marks(
        &mut self,
        part: usize,
        line: &[u8],
        pieces: &[Piece],
        comes_and_goes: &dyn Fn(&str) -> bool,
    ) -> Vec<usize> {
        let mut tallies = Vec::new();
        for index in 0..=pieces.len() {
            let (before, after) = (pieces[..index].last(), pieces.get(index));
            let gap = text_between(line, before, after);
            let [left, right] = [before, after].map(|it| it.map_or("", |it| it.label.as_str()));
            self.spare.clear();
            let filled = gap.iter().filter(|byte| !byte.is_ascii_whitespace());
            self.spare.extend(filled.map(u8::to_ascii_uppercase));
            let text = FxBuildHasher.hash_one(&self.spare);
            let mut is_usual = self.is_as_before(FxBuildHasher.hash_one((part, left, right)), text);
            if let Some(&sign @ (b':' | b'=')) = gap.trim_ascii_end().last()
                && after.is_some_and(Piece::is_named)
            {
                let owner = if comes_and_goes(right) { "" } else { right };
                is_usual &= self.is_as_before(FxBuildHasher.hash_one((owner, part)), sign.into());
            }
            if !is_usual {
                tallies.push(match right.trim_start_matches('#') {
                    "" => self.tally("the marks that end a line"),
                    name => self.tally(&format!("the marks before {name}")),
                });
            }
            for mark in odd_marks(gap) {
                tallies.push(self.tally(&format!("the mark {}", cell::quote(mark))));
            }
        }
        tallies.sort_unstable();
        tallies.dedup();
        tallies
    }

    pub(super) fn watches(&mut self, slots: &[Slot], columns: &[Column]) -> Vec<Watch> {
        let mut watches = Vec::new();
        for (slot, Slot { fields, .. }) in slots.iter().enumerate() {
            let Some(&(index, _)) = fields.first() else { continue };
            let (what, is_flags) = match columns[index].kind {
                Kind::DosboxAssembly => ("DOSBox's notes and bytes".to_owned(), false),
                Kind::Letters(spelling) if !spelling.is_binary => {
                    (format!("{}'s letters", columns[index].name), true)
                }
                _ => continue,
            };
            watches.push(Watch { slot, tally: self.tally(&what), is_flags });
        }
        watches
    }

    /// Counts what is left of the line that a layout has just read.
    #[inline]
    pub(super) fn count(&mut self, layout: &Layout, step: Step) {
        for &index in &layout.marks {
            self.tallies[index].add(step);
        }
        for watch in &layout.watches {
            let (text, tally) = (layout.text_in(watch.slot), &mut self.tallies[watch.tally]);
            let says_more = if watch.is_flags {
                tally.meets_other_letters(text)
            } else {
                has_dosbox_note(text)
            };
            if says_more {
                tally.add(step);
            }
        }
    }

    pub(super) fn enter(&self, losses: &mut Losses) {
        for Tally { what, count, first, .. } in &self.tallies {
            losses.add_many(what, LossCause::Dropped, *count, *first);
        }
    }
}

impl Tally {
    #[inline]
    fn add(&mut self, step: Step) {
        if self.count == 0 {
            self.first = step;
        }
        self.count += 1;
    }

    /// Whether a flag has another letter than it had, as in `nvUBdizc` after `nvMXdizc`.
    #[inline]
    fn meets_other_letters(&mut self, flags: &[u8]) -> bool {
        let mut differs = false;
        for (first, byte) in self.letters.iter_mut().zip(flags) {
            let letter = byte.to_ascii_uppercase();
            if letter != *first && letter.is_ascii_uppercase() && !is_unknown(flags) {
                differs |= *first != 0;
                *first = if *first == 0 { letter } else { *first };
            }
        }
        differs
    }
}

/// Without the `$`, `0x` or `h` of a number, which `%#x` does not give to 0.
fn text_between<'a>(line: &'a [u8], before: Option<&Piece>, after: Option<&Piece>) -> &'a [u8] {
    let start = before.map_or(0, |piece| piece.span.end);
    let end = after.map_or(line.len(), |piece| piece.span.start);
    let is_marked = |piece: Option<&Piece>| piece.is_some_and(|it| it.form == Form::MarkedHex);
    let mut gap = line.get(start..end).unwrap_or_default();
    if let ([b'h', rest @ ..], true) = (gap, is_marked(before)) {
        gap = rest;
    }
    match gap {
        [rest @ .., b'$'] | [rest @ .., b'0', b'x' | b'X'] if is_marked(after) => rest,
        _ => gap,
    }
}

/// Such as `->`, `+` or `*`. They may say something even if every line has them, since another log
/// may have others.
fn odd_marks(gap: &[u8]) -> impl Iterator<Item = &[u8]> {
    let runs = gap.split(|byte| !byte.is_ascii_punctuation() || SEPARATORS.contains(byte));
    runs.filter(|run| run.iter().any(|byte| !matches!(byte, b'.' | b'-')))
}
