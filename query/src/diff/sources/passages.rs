//! Splits two replies that differ into passages, each with a key that names its cause.

use std::ops::Range;

use super::brief;
use crate::diff::difference::Passage;
use crate::diff::words::{Change, Word, changes, join, pieces, words};
use crate::diff::{Both, Category, Difference, LEFT, RIGHT, SIDES};

/// A difference holds this many words of its reply on either side of the passage, and of it.
const KEPT_WORDS: usize = 400;
const CONTEXT_WORDS: usize = 8;
/// Replies with a smaller share of their words in common tell of different things.
const RELATED_SHARE_MIN: f64 = 0.34;

/// Each difference, with the offset of its first word in each reply that has one.
pub fn differences(replies: Both<&[u8]>, exact: bool) -> Vec<(Difference, Both<Option<usize>>)> {
    let words = replies.map(|reply| words(reply, exact).collect::<Vec<_>>());
    let words = words.each_ref().map(Vec::as_slice);
    let mut changes = changes(words);
    let bags = words.map(bag);
    let is_unrelated = common_share(&bags) < RELATED_SHARE_MIN;
    let is_reordered = changes.len() > 1 && sorted(words[LEFT]) == sorted(words[RIGHT]);
    if let (true, Some(first), Some(last)) =
        (is_unrelated || is_reordered, changes.first(), changes.last())
    {
        changes = vec![SIDES.map(|side| first[side].start..last[side].end)];
    }
    let difference = |index: usize| {
        let change = &changes[index];
        let from = index.checked_sub(1).map_or(0, |earlier| changes[earlier][LEFT].end);
        let to = changes.get(index + 1).map_or(words[LEFT].len(), |later| later[LEFT].start);
        let offsets = SIDES.map(|side| words[side].get(change[side].start).map(|word| word.offset));
        (describe(words, change, from..to, is_unrelated), offsets)
    };
    (0..changes.len()).map(difference).collect()
}

fn sorted<'a>(words: &[Word<'a>]) -> Vec<&'a [u8]> {
    let mut sorted: Vec<_> = words.iter().map(|word| word.bytes).collect();
    sorted.sort_unstable();
    sorted
}

/// The words in order of their letters, apart from case and punctuation.
fn bag(words: &[Word]) -> Vec<Vec<u8>> {
    let letters = |word: &Word| {
        let letters =
            word.bytes.iter().filter(|byte| !byte.is_ascii() || byte.is_ascii_alphanumeric());
        letters.map(u8::to_ascii_lowercase).collect::<Vec<_>>()
    };
    let mut bag: Vec<_> = words.iter().map(letters).filter(|word| !word.is_empty()).collect();
    bag.sort_unstable();
    bag
}

/// The share of the shorter reply's letters that are in words of the longer.
fn common_share([left, right]: &Both<Vec<Vec<u8>>>) -> f64 {
    let (mut common, mut others) = (0, right.iter().peekable());
    for word in left {
        while others.next_if(|other| *other < word).is_some() {}
        common += others.next_if_eq(&word).map_or(0, Vec::len);
    }
    let sizes = [left, right].map(|bag| bag.iter().map(Vec::len).sum::<usize>());
    match sizes {
        [0, 0] => 1.0,
        [left, right] => common as f64 / left.min(right).max(1) as f64,
    }
}

/// `equal_around` takes in the change, and the left's words on either side that both replies have.
fn describe(
    words: Both<&[Word]>,
    change: &Change,
    equal_around: Range<usize>,
    is_unrelated: bool,
) -> Difference {
    let kept: Change =
        change.clone().map(|range| range.start..range.end.min(range.start + KEPT_WORDS));
    let mut ranges = [0..0, 0..0];
    let values = SIDES.map(|side| {
        let (words, Range { start, end }) = (words[side], kept[side].clone());
        let from = start.saturating_sub(KEPT_WORDS);
        let passage_end = join(&words[from..end], false).len();
        ranges[side] = passage_end - join(&words[start..end], false).len()..passage_end;
        join(&words[from..words.len().min(end + KEPT_WORDS)], false).into()
    });
    let passages = SIDES.map(|side| join(&words[side][kept[side].clone()], false));
    let (cause, summary) = cause(&passages, SIDES.map(|side| &words[side][change[side].clone()]));
    let Range { start, end } = kept[LEFT];
    let to = if kept == *change { equal_around.end.min(end + CONTEXT_WORDS) } else { end };
    let within = equal_around.start.max(start.saturating_sub(CONTEXT_WORDS))..to;
    Difference {
        words: Some(pieces(words, &[kept], within).into()),
        passage: Some(Passage { ranges, is_unrelated }),
        ..Difference::new(Category::Text, "output", values).because(&cause).saying(summary)
    }
}

/// What all occurrences of one cause have in common, and a line that names it.
fn cause(passages: &Both<String>, words: Both<&[Word]>) -> (String, String) {
    let keep =
        |wanted: fn(char) -> bool| passages.each_ref().map(|text| text.replace(|c| !wanted(c), ""));
    let are_equal = |[left, right]: Both<String>| left == right;
    let quoted =
        |texts: &Both<String>| format!("{:?} for {:?}", brief(&texts[RIGHT]), brief(&texts[LEFT]));
    let kind = if are_equal(keep(|c| !c.is_whitespace())) {
        "spacing".to_owned()
    } else if are_equal(keep(char::is_alphanumeric)) {
        format!("punctuation {}", quoted(&keep(|c| !c.is_alphanumeric() && !c.is_whitespace())))
    } else if are_equal(passages.each_ref().map(|text| text.to_lowercase())) {
        "letter case".to_owned()
    } else if sorted(words[LEFT]) == sorted(words[RIGHT]) {
        format!("order of {:?}", brief(&passages[LEFT]))
    } else {
        let without_numbers = passages.each_ref().map(|text| mask_numbers(text));
        return (quoted(&without_numbers), format!("text: {}", quoted(passages)));
    };
    let summary = format!("text: {kind}");
    (kind, summary)
}

/// Each number as `#`, so that a message with a count in it is one cause.
fn mask_numbers(text: &str) -> String {
    let mut masked: Vec<char> =
        text.chars().map(|c| if c.is_ascii_digit() { '#' } else { c }).collect();
    masked.dedup_by(|next, last| *next == '#' && *last == '#');
    masked.into_iter().collect()
}
