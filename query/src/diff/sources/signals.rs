//! Compares signals by their changes, never step by step.

use std::rc::Rc;

use tracedb_model::{Result, Tag, Value};
use tracedb_store::Column;

use super::{Body, Found, Source, show};
use crate::diff::align::{Aligner, Moment, Stretch, Window};
use crate::diff::chunks::{Decoded, Series};
use crate::diff::leniency::Likeness;
use crate::diff::plan::{Pair, Plan};
use crate::diff::rules::RuleId;
use crate::diff::{Both, Category, Compared, Difference, LEFT, RIGHT, SIDES, try_both};

/// Places over which a pair has two constant values that differ.
#[derive(Clone, Copy, Debug)]
pub struct Spell {
    pub place: u64,
    pub end: u64,
    pub pair: u32,
    /// How many changes of each side's chunk have passed.
    changes: Both<u32>,
}

pub struct Signals<'a> {
    plan: &'a Plan<'a>,
    chunks: Option<Both<Rc<Decoded>>>,
    /// Those of the window, in order.
    pub spells: Vec<Spell>,
    given: usize,
    /// How many places of the window each rule excused.
    excused: Vec<(RuleId, u64)>,
    /// The end and the values of each pair's last spell. It is empty until there is one.
    last_spells: Vec<Option<(u64, Both<Value>)>>,
}

impl<'a> Signals<'a> {
    pub fn new(plan: &'a Plan<'a>) -> Self {
        let (spells, excused, last_spells) = Default::default();
        Self { plan, chunks: None, spells, given: 0, excused, last_spells }
    }

    /// Finds the window's spells. It may be called again for a window that was cut short.
    pub fn open(&mut self, window: &Window, aligner: &Aligner) -> Result<()> {
        self.spells.clear();
        self.excused.clear();
        (self.given, self.chunks) = (0, None);
        let Some(first) = window.stretches.first().filter(|_| !self.plan.pairs.is_empty()) else {
            return Ok(());
        };
        let chunks = try_both(|side| aligner.clocks[side].chunks.at(first.steps[side]))?;
        let [left, right] = [chunks[LEFT].span, chunks[RIGHT].span];
        let is_in_step = |stretch: &Stretch| stretch.steps[LEFT] == stretch.steps[RIGHT];
        if self.plan.trusts_hashes
            && left.content.is_some()
            && left == right
            && window.stretches.iter().all(is_in_step)
        {
            return Ok(());
        }
        for (index, pair) in self.plan.pairs.iter().enumerate() {
            let series = try_both(|side| chunks[side].series(pair.ids[side]))?;
            self.compare(index, &series, window);
        }
        self.spells.sort_by_key(|spell| spell.place);
        self.chunks = Some(chunks);
        Ok(())
    }

    /// Whether a pair differs at the place before the window.
    pub fn differed_before(&self, pair: usize, place: u64) -> bool {
        matches!(self.last_spells.get(pair), Some(Some((end, _))) if *end == place)
    }

    fn compare(&mut self, index: usize, series: &Both<Series>, window: &Window) {
        let pair = &self.plan.pairs[index];
        let mut lanes = SIDES.map(|side| Lane::new(series[side].column, side, &window.stretches));
        let keeps_equals = pair.leniency.keeps_equals();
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
                match pair.leniency.compare(&values[LEFT], &values[RIGHT]) {
                    Likeness::Equal => {}
                    Likeness::ExcusedBy(rule) => match self.excused.last_mut() {
                        Some((last, count)) if *last == rule => *count += end - place,
                        _ => self.excused.push((rule, end - place)),
                    },
                    Likeness::Different if is_label_of_other(self.plan, pair, &values) => {}
                    Likeness::Different => {
                        let changes = changes.map(|count| count as u32);
                        self.spells.push(Spell { place, end, pair: index as u32, changes });
                    }
                }
            }
            place = end;
            lanes.iter_mut().for_each(|lane| lane.pass(place));
        }
    }
}

/// A remake may say "Kitchen" where the original has the number of an object with that name.
fn is_label_of_other(plan: &Plan, pair: &Pair, values: &Both<Value>) -> bool {
    SIDES.into_iter().any(|side| match &values[1 - side] {
        Value::Text(text) => plan.catalogs[side].label(pair.ids[side], &values[side]) == Some(text),
        _ => false,
    })
}

impl<'a> Source<'a> for Signals<'a> {
    fn next(&mut self, window: &Window, _: &mut Aligner<'a>) -> Result<Option<Found>> {
        self.excused.drain(..).for_each(|(rule, count)| self.plan.matches.add(rule, count));
        let (Some(spell), Some(chunks)) = (self.spells.get(self.given), &self.chunks) else {
            return Ok(None);
        };
        self.given += 1;
        let pair = spell.pair as usize;
        let ids = self.plan.pairs[pair].ids;
        let values = try_both(|side| {
            Ok(chunks[side].series(ids[side])?.value(spell.changes[side] as usize))
        })?;
        self.last_spells.resize(self.plan.pairs.len(), None);
        let earlier = self.last_spells[pair].replace((spell.end, values.clone()));
        Ok(Some(Found {
            at: window.moment(spell.place),
            is_early: false,
            last: window.moment(spell.end - 1),
            is_new: !earlier.is_some_and(|(end, held)| end == spell.place && held == values),
            accepted_by: None,
            body: Body::Signal { pair, values },
        }))
    }

    fn count(
        &mut self,
        stop: Option<Moment>,
        aligner: &mut Aligner<'a>,
        to: &mut Compared,
    ) -> Result<()> {
        to.signals = self.plan.pairs.len() as u64;
        if to.signals > 0 {
            to.states = aligner.next.place.min(stop.map_or(u64::MAX, |stop| stop.place + 1));
        }
        Ok(())
    }
}

/// A difference of signals, with no position yet.
pub fn describe(plan: &Plan, pair: usize, values: &Both<Value>) -> Difference {
    let ids = plan.pairs[pair].ids;
    let [left, right] = SIDES.map(|side| show_signal(plan, ids, side, &values[side]));
    let note =
        SIDES.into_iter().find_map(|side| plan.catalogs[side].signal(ids[side]).note.as_ref());
    let other_names = plan.with_names(ids, |names| {
        let mut others: Vec<&str> = names.iter().copied().chain(note.map(String::as_str)).collect();
        others.dedup();
        others.retain(|name| !name.is_empty());
        // An object's name adds nothing to a symbol that starts with it.
        others.dedup_by(|note, alias| {
            alias.strip_prefix(*note).is_some_and(|rest| rest.starts_with('.'))
        });
        others.get(1..).unwrap_or_default().join(", ")
    });
    let name = plan.pair_name(pair);
    let title =
        if other_names.is_empty() { name.to_owned() } else { format!("{name} ({other_names})") };
    Difference::new(Category::Signal, name, values.clone()).saying(format!(
        "{title}: {left} in {}, {right} in {}",
        plan.name(LEFT),
        plan.name(RIGHT)
    ))
}

/// A value as its own run shows it or, if that is bare, as the other would.
fn show_signal(
    plan: &Plan,
    ids: Both<tracedb_model::SignalId>,
    side: usize,
    value: &Value,
) -> String {
    let described = [side, 1 - side].map(|side| plan.catalogs[side].describe(ids[side], value));
    let bare = value.to_string();
    described.into_iter().find(|described| *described != bare).unwrap_or_else(|| show(value))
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
