//! Keeps the shortest input for each difference that seems to have a cause of its own.

use tracedb_explorer::{Finding, Form, Script};
use tracedb_model::Value;
use tracedb_query::diff::{Category, Difference};

/// One bug may show in many ways, and must not crowd out the others.
const CATCHES_PER_KEY_MAX: usize = 3;
const CATCHES_MAX: usize = 32;

/// An input that shows a difference.
pub struct Catch {
    /// As it was judged.
    pub whole: Script,
    /// As far as the difference.
    pub script: Script,
    pub first: Difference,
    /// The turn or the tick of the difference, if that is known.
    beat: Option<u32>,
}

impl Catch {
    pub fn new(whole: Script, first: Difference, form: Form) -> Self {
        let beat = match form {
            // Any part of the input may have gone into a file.
            _ if first.category == Category::File => None,
            Form::Lines => Some(first.turn.max(first.right_turn)),
            Form::Movie => first.tick,
        };
        let beat = beat.and_then(|beat| u32::try_from(beat).ok());
        // That one side has ended shows only with one more tick.
        let further = u32::from(form == Form::Movie);
        let script = whole.up_to(beat.map_or(u32::MAX, |beat| beat.saturating_add(further)));
        Self { whole, script, first, beat }
    }
}

/// By how much the remake's number is off.
fn error_of(difference: &Difference) -> Option<i128> {
    let is_signal = difference.category == Category::Signal;
    Some(difference.right.as_int()? - difference.left.as_int()?).filter(|_| is_signal)
}

fn verb_of(difference: &Difference) -> Option<&str> {
    difference.input.as_deref()?.split(' ').next()
}

/// Whether a smaller input still shows the difference. Two bugs may well spoil one score, and
/// seldom by the same amount.
pub fn is_same(first: &Difference, second: &Difference) -> bool {
    first.group_key() == second.group_key() && error_of(first) == error_of(second)
}

/// The key of a text says much about its cause. Of any other difference, the command does too.
pub fn is_alike(first: &Difference, second: &Difference) -> bool {
    let has_same_values = first.left == second.left && !matches!(first.left, Value::Unknown);
    is_same(first, second)
        && (first.category == Category::Text
            || has_same_values
            || verb_of(first) == verb_of(second))
}

#[derive(Default)]
pub struct Bag {
    /// Those that the suite shows already.
    known: Vec<Difference>,
    catches: Vec<Catch>,
}

impl Bag {
    pub fn know(&mut self, difference: &Difference) {
        self.known.push(difference.clone());
    }

    pub fn add(&mut self, catch: Catch) -> Finding {
        let finding = catch.beat.map_or(Finding::Unknown, Finding::DiffersAt);
        if self.known.iter().any(|known| is_same(known, &catch.first)) {
            return finding;
        }
        let has_key = |it: &&Catch| it.first.group_key() == catch.first.group_key();
        let has_room = self.catches.iter().filter(has_key).count() < CATCHES_PER_KEY_MAX
            && self.catches.len() < CATCHES_MAX;
        match self.catches.iter_mut().find(|it| is_alike(&it.first, &catch.first)) {
            Some(like) if catch.script.beats() < like.script.beats() => *like = catch,
            None if has_room => self.catches.push(catch),
            _ => {}
        }
        finding
    }

    pub fn len(&self) -> usize {
        self.catches.len()
    }

    /// The shortest first.
    pub fn into_catches(mut self) -> Vec<Catch> {
        self.catches.sort_by_key(|catch| catch.script.beats());
        self.catches
    }
}
