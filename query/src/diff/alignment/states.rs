//! Compares the signals of a window by their changes, never step by step.

use std::rc::Rc;

use tracedb_model::{Result, Tag, Value};
use tracedb_store::Column;

use super::chunks::{Decoded, Series};
use super::clock::Clocks;
use super::lulls::SharedLull;
use super::window::{Stretch, Window};
use crate::diff::leniency::Likeness;
use crate::diff::pairing::Pairing;
use crate::diff::pairing::signals::Pair;
use crate::diff::rules::RuleId;
use crate::diff::{Both, LEFT, RIGHT, SIDES, try_both};

/// Places over which a pair has two constant values that differ.
#[derive(Clone, Copy, Debug)]
pub struct Disagreement {
    pub place: u64,
    pub end: u64,
    pub pair: u32,
    /// How many changes of each side's chunk have passed.
    changes: Both<u32>,
}

/// How the states of a window compare.
#[derive(Default)]
pub struct Scan<'a> {
    chunks: Option<Both<Rc<Decoded<'a>>>>,
    /// By their first places.
    pub disagreements: Vec<Disagreement>,
    /// How many places each rule excused.
    pub excused: Vec<(RuleId, u64)>,
    /// A pair, a side, and for how many places that side's number met a label that others have too.
    pub shared_labels: Vec<(usize, usize, u64)>,
}

impl<'a> Scan<'a> {
    /// `lulls` has an entry for each pair, which this keeps up to date, or else none at all.
    pub(super) fn new(
        pairing: &Pairing,
        window: &Window,
        clocks: &Clocks<'a>,
        lulls: &mut [SharedLull],
    ) -> Result<Self> {
        let mut scan = Self::default();
        if window.stretches.is_empty() || pairing.pairs().is_empty() {
            return Ok(scan);
        }
        let chunks = try_both(|side| clocks[side].chunks.at(window.stretches[0].steps[side]))?;
        let [left, right] = [chunks[LEFT].span, chunks[RIGHT].span];
        let is_in_step = |stretch: &Stretch| stretch.steps[LEFT] == stretch.steps[RIGHT];
        if pairing.signals.trusts_hashes
            && left.content.is_some()
            && left == right
            && window.stretches.iter().all(is_in_step)
        {
            return Ok(scan);
        }
        for index in 0..pairing.pairs().len() {
            if lulls.get(index).is_some_and(|lull| lull.covers(window)) {
                continue;
            }
            let series = try_both(|side| chunks[side].of_pair(index))?;
            scan.compare(pairing, index, &series, window);
            if let Some(lull) = lulls.get_mut(index)
                && pairing.pairs()[index].leniency().keeps_equals()
            {
                let first = window.stretches[0].steps;
                let [(ours, our_steps), (theirs, their_steps)] =
                    SIDES.map(|side| series[side].lull_at(first[side], &chunks[side].span));
                if ours == theirs {
                    let steps = [our_steps, their_steps];
                    *lull = SharedLull { steps, is_known: ours.is_known() };
                }
            }
        }
        scan.disagreements.sort_by_key(|disagreement| disagreement.place);
        scan.chunks = Some(chunks);
        Ok(scan)
    }

    /// The two values of one of its disagreements.
    pub fn values(&self, disagreement: &Disagreement) -> Result<Both<Value>> {
        let chunks = self.chunks.as_ref().expect("a scan with a disagreement has its chunks");
        try_both(|side| {
            let series = chunks[side].of_pair(disagreement.pair as usize)?;
            Ok(series.value(disagreement.changes[side] as usize))
        })
    }

    fn compare(&mut self, pairing: &Pairing, index: usize, series: &Both<Series>, window: &Window) {
        let pair = &pairing.pairs()[index];
        let mut lanes = SIDES.map(|side| Lane::new(&series[side].column, side, &window.stretches));
        let keeps_equals = pair.leniency().keeps_equals();
        let starts_alike =
            || series[LEFT].value(lanes[LEFT].passed) == series[RIGHT].value(lanes[RIGHT].passed);
        if keeps_equals && have_same_changes(&lanes) && starts_alike() {
            return;
        }
        let mut place = window.stretches[0].start.place;
        while place < window.end.place {
            let end = lanes[LEFT].next_place.min(lanes[RIGHT].next_place).min(window.end.place);
            if !(keeps_equals && have_same_number(&lanes)) {
                let changes = [lanes[LEFT].passed, lanes[RIGHT].passed];
                let values = SIDES.map(|side| series[side].value(changes[side]));
                match likeness(pairing, pair, &values) {
                    Likeness::Equal => {
                        if let Some(side) = side_with_shared_label(pairing, pair, &values) {
                            self.shared_labels.push((index, side, end - place));
                        }
                    }
                    Likeness::ExcusedBy(rule) => match self.excused.last_mut() {
                        Some((last, count)) if *last == rule => *count += end - place,
                        _ => self.excused.push((rule, end - place)),
                    },
                    Likeness::Different => {
                        let changes = changes.map(|count| count as u32);
                        self.disagreements.push(Disagreement {
                            place,
                            end,
                            pair: index as u32,
                            changes,
                        });
                    }
                }
            }
            place = end;
            lanes.iter_mut().for_each(|lane| lane.pass(place));
        }
    }
}

/// Whether either run has a value for a pair at some moment of a window.
pub fn is_known_in(window: &Window, clocks: &Clocks, pair: usize) -> Result<bool> {
    let Some(first) = window.stretches.first() else { return Ok(false) };
    for side in SIDES {
        let series = clocks[side].chunks.at(first.steps[side])?.of_pair(pair)?;
        let mut lane = Lane::new(&series.column, side, &window.stretches);
        loop {
            if series.value(lane.passed).is_known() {
                return Ok(true);
            }
            if lane.next_place >= window.end.place {
                break;
            }
            lane.pass(lane.next_place);
        }
    }
    Ok(false)
}

/// Gives `visit` each two values that a pair has in a window, and how many places they last for.
pub fn for_each_state(
    window: &Window,
    clocks: &Clocks,
    pair: usize,
    mut visit: impl FnMut(&Both<Value>, u64),
) -> Result<()> {
    let Some(first) = window.stretches.first() else { return Ok(()) };
    let series = try_both(|side| clocks[side].chunks.at(first.steps[side])?.of_pair(pair))?;
    let mut lanes = SIDES.map(|side| Lane::new(&series[side].column, side, &window.stretches));
    let mut place = first.start.place;
    while place < window.end.place {
        let end = lanes[LEFT].next_place.min(lanes[RIGHT].next_place).min(window.end.place);
        visit(&SIDES.map(|side| series[side].value(lanes[side].passed)), end - place);
        place = end;
        lanes.iter_mut().for_each(|lane| lane.pass(place));
    }
    Ok(())
}

/// Of two values that are equal, the side whose number is only one of those with the other's text.
#[inline]
fn side_with_shared_label(pairing: &Pairing, pair: &Pair, values: &Both<Value>) -> Option<usize> {
    let (side, label) = match values {
        [Value::Int(_), Value::Text(label)] => (LEFT, label),
        [Value::Text(label), Value::Int(_)] => (RIGHT, label),
        _ => return None,
    };
    let is_shared = pairing.rosters[side].is_shared_label(pair.ids[side], label);
    (is_shared && !pairing.is_first_edition()).then_some(side)
}

#[inline]
pub fn likeness(pairing: &Pairing, pair: &Pair, values: &Both<Value>) -> Likeness {
    match pair.leniency().compare(values.each_ref(), pairing.options.edition) {
        Likeness::Different if is_label_of_other(pairing, pair, values) => Likeness::Equal,
        likeness => likeness,
    }
}

/// A remake may say "Kitchen" where the original has the number of an object with that name.
fn is_label_of_other(pairing: &Pairing, pair: &Pair, values: &Both<Value>) -> bool {
    SIDES.into_iter().any(|side| match &values[1 - side] {
        Value::Text(text) => {
            pairing.rosters[side].label(pair.ids[side], &values[side]) == Some(text)
        }
        _ => false,
    })
}

/// One side's changes of one signal, read against the places of a window.
struct Lane<'a> {
    column: &'a Column,
    side: usize,
    /// From the one that holds the next change.
    stretches: &'a [Stretch],
    passed: usize,
    /// The first place that shows the next change.
    next_place: u64,
}

impl<'a> Lane<'a> {
    fn new(column: &'a Column, side: usize, stretches: &'a [Stretch]) -> Self {
        let passed = column.count_through(stretches[0].steps[side]);
        let mut lane = Self { column, side, stretches, passed, next_place: 0 };
        lane.find_next_place();
        lane
    }

    #[inline]
    fn find_next_place(&mut self) {
        let Some(&step) = self.column.steps.get(self.passed) else {
            self.next_place = u64::MAX;
            return;
        };
        let ends_before = |stretch: &Stretch| stretch.steps[self.side] + stretch.length <= step;
        if self.stretches.first().is_some_and(ends_before) {
            self.stretches = &self.stretches[self.stretches.partition_point(ends_before)..];
        }
        self.next_place = self.stretches.first().map_or(u64::MAX, |stretch| {
            stretch.start.place + step.saturating_sub(stretch.steps[self.side])
        });
    }

    #[inline]
    fn pass(&mut self, place: u64) {
        while self.next_place <= place {
            self.passed += 1;
            self.find_next_place();
        }
    }
}

#[inline]
fn have_same_number([left, right]: &Both<Lane>) -> bool {
    let packed = |lane: &Lane| {
        let last = lane.passed.checked_sub(1)?;
        Some((lane.column.tags[last], lane.column.bits[last])).filter(|(tag, _)| *tag != Tag::Text)
    };
    packed(left).is_some_and(|left| Some(left) == packed(right))
}

/// The common case, by comparisons of whole slices. `false` says nothing.
fn have_same_changes(lanes: &Both<Lane>) -> bool {
    let [left, right] = lanes;
    let ([stretch], [_]) = (left.stretches, right.stretches) else {
        return left.next_place == u64::MAX && right.next_place == u64::MAX;
    };
    let [ours, theirs] = lanes.each_ref().map(|lane| {
        lane.passed..lane.column.count_through(stretch.steps[lane.side] + stretch.length - 1)
    });
    if ours.len() != theirs.len() {
        return false;
    }
    let shift = stretch.steps[RIGHT].wrapping_sub(stretch.steps[LEFT]);
    let (left, right) = (left.column, right.column);
    let steps = left.steps[ours.clone()].iter().zip(&right.steps[theirs.clone()]);
    let tags = left.tags[ours.clone()].iter().zip(&right.tags[theirs.clone()]);
    steps.fold(0, |odd, (left, right)| odd | (left.wrapping_add(shift) ^ right)) == 0
        && tags.fold(0, |odd, (&left, &right)| odd | (left as u8 ^ right as u8)) == 0
        && if left.texts.is_empty() {
            left.bits[ours] == right.bits[theirs]
        } else {
            ours.zip(theirs).all(|(ours, theirs)| match left.tags[ours] {
                Tag::Text => {
                    left.texts[left.bits[ours] as usize] == right.texts[right.bits[theirs] as usize]
                }
                _ => left.bits[ours] == right.bits[theirs],
            })
        }
}
