//! Words apart from their layout, and the passages in which two texts differ.

use std::ops::Range;

use schemars::JsonSchema;
use serde::Serialize;
use similar::{Algorithm, DiffTag, capture_diff_slices};

use super::differences::spell;
use super::{Both, LEFT, RIGHT, SIDES};

/// The search for common words takes up to the square of this. Longer texts go in parts.
const WORDS_AT_ONCE: usize = 2000;
/// Once this many words have differed, the rest of two texts is one passage.
const CHANGED_WORDS_MAX: usize = 50_000;
/// Text with no white space in it is split into words of this size.
const WORD_BYTES_MAX: usize = 256;
/// So few equal words between two changes are taken for chance, if both changes are longer.
const CHANCE_WORDS_MAX: usize = 3;

/// A part of a word diff. Each side's text is its own pieces and the common ones, joined.
#[derive(Clone, Debug, PartialEq, Eq, Serialize, JsonSchema)]
#[serde(rename_all = "lowercase", tag = "side", content = "text")]
pub enum Piece {
    Both(String),
    Left(String),
    Right(String),
}

/// What lies between a word and the one before.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
enum Gap {
    Nothing,
    Space,
    /// A line ends after a hyphen, where there may or may not have been a space.
    Wrap,
}

/// A word, or the part of one up to a hyphen.
#[derive(Clone, Copy, Debug)]
pub struct Word<'a> {
    pub bytes: &'a [u8],
    pub offset: usize,
    gap: Gap,
}

impl Word<'_> {
    fn is_spaced_like(&self, other: &Self) -> bool {
        self.gap == other.gap || self.gap == Gap::Wrap || other.gap == Gap::Wrap
    }

    fn equals(&self, other: &Self) -> bool {
        self.bytes == other.bytes && self.is_spaced_like(other)
    }
}

fn is_space(byte: u8) -> bool {
    byte.is_ascii_whitespace() || byte == 0x0B
}

fn is_inside_character(byte: u8) -> bool {
    byte & 0xC0 == 0x80
}

/// With `exact`, each stretch of white space is a word too.
pub fn words(text: &[u8], exact: bool) -> impl Iterator<Item = Word<'_>> {
    let mut at = 0;
    std::iter::from_fn(move || {
        let before = at;
        at += text[at..].iter().take_while(|&&byte| !exact && is_space(byte)).count();
        let (offset, first) = (at, *text.get(at)?);
        let gap = match &text[before..at] {
            _ if exact => Gap::Nothing,
            _ if before == 0 => Gap::Space,
            [] => Gap::Nothing,
            blank if text[before - 1] == b'-' && blank.contains(&b'\n') => Gap::Wrap,
            _ => Gap::Space,
        };
        at += 1;
        while let Some(&byte) = text.get(at)
            && is_space(byte) == is_space(first)
            && (exact || text[at - 1] != b'-' || byte == b'-')
            && (at - offset < WORD_BYTES_MAX
                || is_inside_character(byte) && at - offset < WORD_BYTES_MAX + 3)
        {
            at += 1;
        }
        Some(Word { bytes: &text[offset..at], offset, gap })
    })
}

pub fn have_same_words([left, right]: Both<&[u8]>, exact: bool) -> bool {
    if exact || left == right {
        return left == right;
    }
    let mut right = words(right, false);
    words(left, false).all(|word| right.next().is_some_and(|other| word.equals(&other)))
        && right.next().is_none()
}

/// The words of two texts from `lead` words before the first that differs. After `most` of them,
/// all the rest is one word.
pub fn words_from_difference(
    texts: Both<&[u8]>,
    exact: bool,
    lead: usize,
    most: usize,
) -> Both<Vec<Word<'_>>> {
    let pairs = words(texts[LEFT], exact).zip(words(texts[RIGHT], exact));
    let passed = pairs.take_while(|(left, right)| left.equals(right)).count().saturating_sub(lead);
    texts.map(|text| {
        let mut words: Vec<_> = words(text, exact).skip(passed).take(most + 1).collect();
        if let Some(rest) = words.get_mut(most) {
            rest.bytes = &text[rest.offset..];
        }
        words
    })
}

/// Words of each side that stand in place of each other.
pub type Change = Both<Range<usize>>;

/// All from the first word that differs to the last.
pub fn whole_change(words: Both<&[Word]>) -> Change {
    let are_equal = |(left, right): &(&Word, &Word)| left.equals(right);
    let start = words[LEFT].iter().zip(words[RIGHT]).take_while(are_equal).count();
    let [left, right] = words.map(|words| words[start..].iter().rev());
    let equal_end = left.zip(right).take_while(are_equal).count();
    words.map(|words| start..words.len() - equal_end)
}

/// The passages that differ, in order. The first starts at the first word that differs.
pub fn changes(words: Both<&[Word]>) -> Vec<Change> {
    let mut changes: Vec<Change> = Vec::new();
    let (mut at, mut changed) = ([0; 2], 0);
    loop {
        let pairs = words[LEFT][at[LEFT]..].iter().zip(&words[RIGHT][at[RIGHT]..]);
        let equal = pairs.take_while(|(left, right)| left.equals(right)).count();
        at = at.map(|at| at + equal);
        let parts = SIDES
            .map(|side| &words[side][at[side]..words[side].len().min(at[side] + WORDS_AT_ONCE)]);
        if parts.iter().all(|part| part.is_empty()) {
            return changes;
        }
        if changed > CHANGED_WORDS_MAX {
            add(&mut changes, SIDES.map(|side| at[side]..words[side].len()));
            return changes;
        }
        let is_last =
            SIDES.map(|side| at[side] + parts[side].len() == words[side].len()) == [true; 2];
        let mut found = changes_of_part(parts);
        // The cut between parts makes a change of its own, so the next part starts before it.
        let end = match found.len() {
            2.. if !is_last => found.pop().expect("there are two").map(|range| range.start),
            _ => parts.map(<[Word]>::len),
        };
        for change in found {
            changed += change[LEFT].len() + change[RIGHT].len();
            add(
                &mut changes,
                SIDES.map(|side| at[side] + change[side].start..at[side] + change[side].end),
            );
        }
        at = SIDES.map(|side| at[side] + end[side]);
    }
}

fn changes_of_part(words: Both<&[Word]>) -> Vec<Change> {
    let [left, right] = words.map(|words| words.iter().map(|word| word.bytes).collect::<Vec<_>>());
    let (mut changes, mut at) = (Vec::new(), [0; 2]);
    for operation in capture_diff_slices(Algorithm::Myers, &left, &right) {
        let (tag, old, new) = operation.as_tag_tuple();
        let end = [at[LEFT] + old.len(), at[RIGHT] + new.len()];
        if tag != DiffTag::Equal {
            changes.push(SIDES.map(|side| at[side]..end[side]));
        }
        for (left, right) in (at[LEFT]..end[LEFT]).zip(at[RIGHT]..end[RIGHT]) {
            if tag == DiffTag::Equal && !words[LEFT][left].is_spaced_like(&words[RIGHT][right]) {
                changes.push([left..left + 1, right..right + 1]);
            }
        }
        at = end;
    }
    changes
}

/// Adds a change, joined to those before it that only chance keeps apart from it.
fn add(changes: &mut Vec<Change>, mut change: Change) {
    let size = |change: &Change| change[LEFT].len().max(change[RIGHT].len());
    while let Some(last) = changes.pop_if(|last| {
        let between = change[LEFT].start - last[LEFT].end;
        between <= CHANCE_WORDS_MAX.min(size(last)).min(size(&change))
    }) {
        change = SIDES.map(|side| last[side].start..change[side].end);
    }
    changes.push(change);
}

/// Words as one line. `after_others` keeps the space before the first.
pub fn join(words: &[Word], after_others: bool) -> String {
    let mut bytes = Vec::new();
    for (index, word) in words.iter().enumerate() {
        if word.gap == Gap::Space && (after_others || index > 0) {
            bytes.push(b' ');
        }
        bytes.extend_from_slice(&word.bytes[..word.bytes.len().min(2 * WORD_BYTES_MAX)]);
    }
    spell(&bytes)
}

/// The word diff of the left's words in `within`, which takes in all of `changes`.
pub fn pieces(words: Both<&[Word]>, changes: &[Change], within: Range<usize>) -> Vec<Piece> {
    let (mut pieces, mut at) = (Vec::new(), within.start);
    for change in changes {
        let is_inside = change[LEFT].start > within.start;
        let [left, right] = SIDES.map(|side| join(&words[side][change[side].clone()], is_inside));
        pieces.push(Piece::Both(join(&words[LEFT][at..change[LEFT].start], at > within.start)));
        pieces.extend([Piece::Left(left), Piece::Right(right)]);
        at = change[LEFT].end;
    }
    pieces.push(Piece::Both(join(&words[LEFT][at..within.end], !changes.is_empty())));
    pieces.retain(|(Piece::Both(text) | Piece::Left(text) | Piece::Right(text))| !text.is_empty());
    pieces
}

/// A word diff of two texts, apart from white space and wraps after a hyphen.
pub fn diff_words(left: &str, right: &str) -> Vec<Piece> {
    let words = [left, right].map(|text| words(text.as_bytes(), false).collect::<Vec<_>>());
    let words = words.each_ref().map(Vec::as_slice);
    pieces(words, &changes(words), 0..words[LEFT].len())
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn layout_is_not_wording() {
        let same = |left: &str, right: &str| {
            let is_same = have_same_words([left.as_bytes(), right.as_bytes()], false);
            let is_common = |piece: &Piece| matches!(piece, Piece::Both(_));
            assert_eq!(diff_words(left, right).iter().all(is_common), is_same, "{left:?}");
            is_same
        };
        assert!(same(" a\r\n b\t", "a b"));
        assert!(same("jewel-\nencrusted", "jewel-encrusted") && same("up-\nand", "up- and"));
        assert!(!same("jewel- encrusted", "jewel-encrusted"));
        assert!(!same("no table", "notable") && !same("a-\nb", "ab") && !same("a", "a b"));
    }

    #[test]
    fn a_word_that_two_rewordings_share_by_chance_does_not_split_them() {
        assert_eq!(
            diff_words("It is a big red egg today", "It was a small egg today"),
            [
                Piece::Both("It".into()),
                Piece::Left(" is a big red".into()),
                Piece::Right(" was a small".into()),
                Piece::Both(" egg today".into())
            ]
        );
    }

    #[test]
    fn long_texts_are_compared_in_parts() {
        let text = |lacking: &[u32]| {
            (0..9000).filter(|n| !lacking.contains(n)).map(|n| format!("{n} ")).collect::<String>()
        };
        let mut pieces = diff_words(&text(&[5000]), &text(&[10, 8000]));
        pieces.retain(|piece| !matches!(piece, Piece::Both(_)));
        let expected =
            [Piece::Left(" 10".into()), Piece::Right(" 5000".into()), Piece::Left(" 8000".into())];
        assert_eq!(pieces, expected);
    }
}
