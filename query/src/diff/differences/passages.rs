//! Splits two replies that differ into passages, each with a key that names its cause.

use std::ops::Range;

use rustc_hash::FxHashSet;
use sha2::{Digest, Sha256};

use super::brief;
use crate::diff::difference::Passage;
use crate::diff::words::{
    Change, Word, changes, join, pieces, whole_change, words, words_from_difference,
};
use crate::diff::{Both, Category, Difference, Edition, LEFT, RIGHT, SIDES, SideName};

/// A difference holds this many words of its passage, and all of a reply that has no more.
const KEPT_WORDS: usize = 400;
/// Of a longer reply it holds this many on either side of the passage.
const KEPT_WORDS_AROUND: usize = 40;
const SPLIT_WORDS_MAX: usize = 200_000;
const CONTEXT_WORDS: usize = 6;
/// Replies with a smaller share of their words in common tell of different things.
const RELATED_SHARE_MIN: f64 = 0.34;

/// A row that one reply has, whose contents change from turn to turn and are all one cause.
pub fn status_row(replies: Both<&[u8]>, side: usize, row: Range<usize>) -> Difference {
    let words = replies.map(|reply| words(reply, false).collect::<Vec<_>>());
    let count_before = |offset| words[side].partition_point(|word| word.offset < offset);
    let mut change = [0..0, 0..0];
    change[side] = count_before(row.start)..count_before(row.end);
    let words = words.each_ref().map(Vec::as_slice);
    let difference = describe(words, &change, change[LEFT].clone(), false, Edition::First);
    let side = SideName::of(side);
    let label = "a status row";
    let key = format!("text:output status row on the {side}");
    let as_row = |passage| Passage { label, is_cut: [false; 2], group_key: key.clone(), ..passage };
    let passage = difference.passage.clone().map(as_row);
    Difference { key, summary: format!("{label} on the {side}"), passage, ..difference }
}

/// Each difference, with the offset of its first word in each reply that has one.
pub fn differences(
    replies: Both<&[u8]>,
    exact: bool,
    edition: Edition,
) -> Vec<(Difference, Both<Option<usize>>)> {
    let words = words_from_difference(replies, exact, KEPT_WORDS, SPLIT_WORDS_MAX);
    let words = words.each_ref().map(Vec::as_slice);
    let whole = whole_change(words);
    if whole.iter().all(Range::is_empty) {
        return Vec::new();
    }
    let is_unrelated = whole[LEFT].start < KEPT_WORDS && common_share(words) < RELATED_SHARE_MIN;
    let is_reordered =
        || words[LEFT].len() <= KEPT_WORDS && sorted(words[LEFT]) == sorted(words[RIGHT]);
    let changes = if is_unrelated || is_reordered() { vec![whole] } else { changes(words) };
    let difference = |index: usize| {
        let change = &changes[index];
        let from = index.checked_sub(1).map_or(0, |earlier| changes[earlier][LEFT].end);
        let to = changes.get(index + 1).map_or(words[LEFT].len(), |later| later[LEFT].start);
        let offsets = SIDES.map(|side| words[side].get(change[side].start).map(|word| word.offset));
        (describe(words, change, from..to, is_unrelated, edition), offsets)
    };
    (0..changes.len()).map(difference).collect()
}

fn sorted<'a>(words: &[Word<'a>]) -> Vec<&'a [u8]> {
    let mut sorted: Vec<_> = words.iter().map(|word| word.bytes).collect();
    sorted.sort_unstable();
    sorted
}

/// The share of the shorter reply's pairs of words that the longer has, apart from case and
/// punctuation. Single words would be shared by chance.
fn common_share(words: Both<&[Word]>) -> f64 {
    let letters = |word: &Word| {
        let letters =
            word.bytes.iter().filter(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric());
        letters.map(u8::to_ascii_lowercase).collect::<Vec<_>>()
    };
    let mut replies = words
        .map(|words| words.iter().map(letters).filter(|word| !word.is_empty()).collect::<Vec<_>>());
    replies.sort_by_key(Vec::len);
    let [shorter, longer] = &replies;
    let Some(length) = std::num::NonZero::new(shorter.len().min(2)) else {
        return f64::from(longer.is_empty());
    };
    let known: FxHashSet<_> = longer.windows(length.get()).collect();
    let pairs = shorter.windows(length.get());
    pairs.clone().filter(|pair| known.contains(pair)).count() as f64 / pairs.len() as f64
}

/// `equal_around` takes in the change, and the left's words on either side that both replies have.
fn describe(
    words: Both<&[Word]>,
    change: &Change,
    equal_around: Range<usize>,
    is_unrelated: bool,
    edition: Edition,
) -> Difference {
    let kept: Change =
        change.clone().map(|range| range.start..range.end.min(range.start + KEPT_WORDS));
    let mut ranges = [0..0, 0..0];
    let values = SIDES.map(|side| {
        let words = words[side];
        let Range { start, end } = kept[side];
        let around = if words.len() <= KEPT_WORDS { KEPT_WORDS } else { KEPT_WORDS_AROUND };
        let from = start.saturating_sub(around);
        let passage_end = join(&words[from..end], false).len();
        ranges[side] = passage_end - join(&words[start..end], false).len()..passage_end;
        join(&words[from..words.len().min(end + around)], false).into()
    });
    let passages = SIDES.map(|side| join(&words[side][kept[side].clone()], false));
    let (cause, label, change_text) =
        cause(&passages, SIDES.map(|side| &words[side][change[side].clone()]));
    let Range { start, end } = kept[LEFT];
    let to = if kept == *change { equal_around.end.min(end + CONTEXT_WORDS) } else { end };
    let within = equal_around.start.max(start.saturating_sub(CONTEXT_WORDS))..to;
    let is_cut = [within.start > 0, within.end < words[LEFT].len() || kept != *change];
    let label = if is_unrelated { "another reply" } else { label };
    let summary = format!("{label}: {change_text}");
    let difference = Difference::new(Category::Text, "output", values).saying(summary);
    let group_key = format!("{} {cause}", difference.key);
    let whole = SIDES.map(|side| join(&words[side][change[side].clone()], false));
    let is_first_edition = edition == Edition::First;
    let is_accepted_with_group = is_first_edition || may_stand_for_group(&whole);
    let key = if is_first_edition {
        group_key.clone()
    } else {
        let word_before = join(&words[LEFT][start.saturating_sub(1)..start], false);
        format!("{} {}", difference.key, own_cause(&whole, &word_before))
    };
    Difference {
        key,
        words: Some(pieces(words, &[kept], within).into()),
        passage: Some(Passage {
            ranges,
            label,
            is_cut,
            is_unrelated,
            group_key,
            is_accepted_with_group,
        }),
        ..difference
    }
}

/// What tells one change from every other. A number means nothing without the word before it.
fn own_cause(passages: &Both<String>, word_before: &str) -> String {
    let [left, right] = passages.each_ref().map(|text| {
        let start = brief(text);
        if start == *text { start } else { start + &hex::encode(&Sha256::digest(text)[..8]) }
    });
    if numbers(&passages[LEFT]) == numbers(&passages[RIGHT])
        || passages.iter().any(String::is_empty)
    {
        format!("{right:?} for {left:?}")
    } else {
        format!("{right:?} for {left:?} after {:?}", brief(word_before.trim()))
    }
}

/// A group's key says neither which numbers changed, nor how a long passage goes on.
fn may_stand_for_group(passages: &Both<String>) -> bool {
    let keeps_numbers = passages.iter().any(String::is_empty)
        || numbers(&passages[LEFT]) == numbers(&passages[RIGHT]);
    keeps_numbers && passages.iter().all(|text| brief(text) == *text)
}

/// The numbers in a text, with their signs and separators.
fn numbers(text: &str) -> Vec<&str> {
    let is_separator = |c: char| ".,:/-".contains(c);
    let runs = text.split(|c: char| !c.is_ascii_digit() && !is_separator(c));
    runs.map(|run| run.trim_end_matches(is_separator)).filter(|run| !run.is_empty()).collect()
}

/// What all occurrences of one cause have in common, what sort of change it is, and the change.
fn cause(passages: &Both<String>, words: Both<&[Word]>) -> (String, &'static str, String) {
    let keep =
        |wanted: fn(char) -> bool| passages.each_ref().map(|text| text.replace(|c| !wanted(c), ""));
    let are_equal = |[left, right]: Both<String>| left == right;
    let quoted =
        |texts: &Both<String>| format!("{:?} for {:?}", brief(&texts[RIGHT]), brief(&texts[LEFT]));
    let (cause, label) = if are_equal(keep(|c| !c.is_whitespace())) {
        ("spacing".to_owned(), "spacing")
    } else if are_equal(keep(char::is_alphanumeric)) {
        let marks = keep(|c| !c.is_alphanumeric() && !c.is_whitespace());
        (format!("punctuation {}", quoted(&marks)), "punctuation")
    } else if are_equal(passages.each_ref().map(|text| text.to_lowercase())) {
        ("letter case".to_owned(), "letter case")
    } else if sorted(words[LEFT]) == sorted(words[RIGHT]) {
        (format!("order of {:?}", brief(&passages[LEFT])), "the same words in another order")
    } else {
        let masked = passages.each_ref().map(|text| mask_numbers(text));
        let label = match words.map(<[Word]>::is_empty) {
            [true, _] => "added text",
            [_, true] => "missing text",
            _ if masked[LEFT] == masked[RIGHT] => "numbers",
            _ => "wording",
        };
        (quoted(&masked), label)
    };
    (cause, label, quoted(passages))
}

/// Each number as `#`, so that a message with a count in it is one cause.
fn mask_numbers(text: &str) -> String {
    let mut masked: Vec<char> =
        text.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    masked.dedup_by(|next, last| *next == '#' && *last == '#');
    masked.into_iter().collect()
}
