//! The signals of the men.
//!
//! A man is `man[N]` for life. The official engine cannot tell N in a room with a `Y`, so the men
//! of such rooms, and only they, are stored a second time, as `room[R].man[K]`.

use std::num::NonZeroU32;

use tracedb_model::speed::prefetch;
use tracedb_model::{Change, Signal, SignalId, SignalType, Step, Tag, Trace, Value};

use super::{Field, Layout, ManView};

// A run holds a million signals, and each number and each place takes 7. What lies past these
// limits is not stored, and is still answered by a replay.
const NUMBERS_MAX: u64 = 70_000;
/// Shared equally among the rooms with a `Y`.
const PLACES_MAX: usize = 70_000;

/// The fields that are stored at the default depth. [`Field::Halted`] follows them at full depth.
const STORED: [Field; 6] =
    [Field::X, Field::Y, Field::Heading, Field::A, Field::B, Field::Backpack];

const ALL_FIELDS: u32 = (1 << STORED.len()) - 1;
/// How far ahead of their end the trace's changes are fetched.
const CHANGES_AHEAD: usize = 48;

type Values = [i64; STORED.len()];

/// The id of a name's first signal, plus one, so that an `Option` of it takes no more room.
#[derive(Clone, Copy, Debug)]
struct FirstSignal(NonZeroU32);

impl FirstSignal {
    #[inline(always)]
    fn of_field(self, field: u32) -> SignalId {
        SignalId(self.0.get() - 1 + field)
    }
}

/// One name for a man.
#[derive(Clone, Copy, Debug, Default)]
struct Name {
    /// None until its signals are declared.
    first_signal: Option<FirstSignal>,
    /// The id of the man who has it now.
    holder: Option<u32>,
}

impl Name {
    /// Gives it to the man `id`, and says whether it is new to him.
    #[inline(always)]
    fn give(&mut self, id: u32, declare: impl FnOnce() -> FirstSignal) -> bool {
        self.first_signal.get_or_insert_with(declare);
        self.holder.replace(id) != Some(id)
    }

    fn vacate(&mut self, tick: Step, is_full: bool, trace: &mut Trace) {
        if let (Some(_), Some(first)) = (self.holder.take(), self.first_signal) {
            for field in 0..STORED.len() as u32 + u32::from(is_full) {
                trace.set(tick, first.of_field(field), Value::Unknown);
            }
        }
    }
}

/// The names of a room with a `Y`.
#[derive(Clone, Debug, Default)]
struct Places {
    names: Vec<Name>,
    taken: usize,
}

/// What was last written of a man. It fills one line of the processor's cache.
#[derive(Clone, Copy, Debug, Default)]
#[repr(align(64))]
struct Written {
    values: Values,
    is_halted: bool,
    /// The first signal of each of his names.
    names: [Option<FirstSignal>; 2],
    /// For each of those, whether it holds another man's values, or none.
    is_stale: [bool; 2],
}

impl Written {
    /// Sets all fields under a stale name, and those that have a bit in `changed` under another.
    #[inline(never)]
    fn refresh(&mut self, tick: Step, changed: u32, trace: &mut Trace) {
        for (name, is_stale) in self.names.into_iter().zip(std::mem::take(&mut self.is_stale)) {
            if let Some(name) = name {
                set([name], tick, &self.values, if is_stale { ALL_FIELDS } else { changed }, trace);
            }
        }
    }
}

#[derive(Debug, Default)]
pub(crate) struct Men {
    is_full: bool,
    numbered: Vec<Name>,
    /// The numbers that men have now, in order.
    present_numbers: Vec<u64>,
    /// For each room; `None` if it has no `Y`.
    places: Vec<Option<Places>>,
    places_a_room: usize,
    written_by_id: Vec<Written>,
}

impl Men {
    pub fn new(layout: &Layout, is_full: bool) -> Self {
        let places: Vec<_> =
            layout.rooms.iter().map(|room| room.can_split.then(Places::default)).collect();
        let places_a_room = PLACES_MAX / places.iter().flatten().count().max(1);
        Self { is_full, places, places_a_room, ..Self::default() }
    }

    /// Writes every man, and vacates the names of those who are gone.
    pub fn write_all(
        &mut self,
        tick: Step,
        men: impl IntoIterator<Item = ManView>,
        trace: &mut Trace,
    ) {
        let before = self.present_numbers.clone();
        self.present_numbers.clear();
        let taken_before: Vec<_> =
            self.places.iter_mut().flatten().map(|room| std::mem::take(&mut room.taken)).collect();
        for man in men {
            self.add(&man, trace);
            self.write(tick, &man, trace);
        }
        let mut present = self.present_numbers.iter().peekable();
        for number in before {
            while present.next_if(|&&other| other < number).is_some() {}
            if present.peek() != Some(&&number) {
                self.numbered[number as usize].vacate(tick, self.is_full, trace);
            }
        }
        for (room, taken_before) in self.places.iter_mut().flatten().zip(taken_before) {
            for name in room.names.iter_mut().take(taken_before).skip(room.taken) {
                name.vacate(tick, self.is_full, trace);
            }
        }
    }

    /// Gives a man who is the last in creation order his names.
    #[inline(always)]
    pub fn add(&mut self, man: &ManView, trace: &mut Trace) {
        let is_full = self.is_full;
        let written = grown(&mut self.written_by_id, man.id as usize);
        written.names = [None; 2];
        if let Some(number) = man.number.filter(|&number| number < NUMBERS_MAX) {
            let name = grown(&mut self.numbered, number as usize);
            written.is_stale[0] |=
                name.give(man.id, || declare(&format!("man[{number}]"), is_full, trace));
            written.names[0] = name.first_signal;
            self.present_numbers.push(number);
        }
        if let Some(room) = &mut self.places[man.room as usize] {
            let place = room.taken;
            room.taken += 1;
            if place < self.places_a_room {
                let name = grown(&mut room.names, place);
                let words = || format!("room[{}].man[{place}]", man.room);
                written.is_stale[1] |= name.give(man.id, || declare(&words(), is_full, trace));
                written.names[1] = name.first_signal;
            }
        }
    }

    /// Writes one man. Nobody may have left since the last [`Men::write_all`].
    #[inline(always)]
    pub fn write(&mut self, tick: Step, man: &ManView, trace: &mut Trace) {
        let written = &mut self.written_by_id[man.id as usize];
        let is_stale = written.is_stale != [false; 2];
        let values =
            [man.pos.x.into(), man.pos.y.into(), man.heading as i64, man.a, man.b, man.backpack];
        let mut changed = 0;
        for (index, (old, new)) in written.values.iter_mut().zip(values).enumerate() {
            changed |= u32::from(std::mem::replace(old, new) != new) << index;
        }
        match written.names {
            _ if is_stale => written.refresh(tick, changed, trace),
            [Some(one), Some(other)] => set([one, other], tick, &written.values, changed, trace),
            [Some(one), None] | [None, Some(one)] => {
                set([one], tick, &written.values, changed, trace)
            }
            [None, None] => {}
        }
        if self.is_full && (is_stale || written.is_halted != man.halted) {
            written.is_halted = man.halted;
            for first in written.names.into_iter().flatten() {
                trace.set(tick, first.of_field(STORED.len() as u32), man.halted.into());
            }
        }
    }
}

/// Sets the fields that have a bit in `changed`, under each name.
///
/// A move changes one field or two, and the processor cannot foresee which. So two are written,
/// and the second is dropped again if it is none.
#[inline(always)]
fn set<const NAMES: usize>(
    names: [FirstSignal; NAMES],
    Step(step): Step,
    values: &Values,
    mut changed: u32,
    trace: &mut Trace,
) {
    let lowest = |changed: u32| {
        let field = (changed | 1 << (STORED.len() - 1)).trailing_zeros();
        let bits = values[field as usize] as u64;
        names.map(|first| Change { step, bits, signal: first.of_field(field), tag: Tag::Int })
    };
    while changed != 0 {
        let others = changed & (changed - 1);
        let end = trace.changes.len() + NAMES * (1 + usize::from(others != 0));
        prefetch(&trace.changes, end + CHANGES_AHEAD);
        prefetch(&trace.changes, end + CHANGES_AHEAD + NAMES);
        trace.changes.extend(lowest(changed));
        trace.changes.extend(lowest(others));
        trace.changes.truncate(end);
        changed = others & others.wrapping_sub(1);
    }
}

#[cold]
fn declare(name: &str, is_full: bool, trace: &mut Trace) -> FirstSignal {
    let signal = |field: Field, ty| Signal::new([name, ".", field.name()].concat(), ty);
    let ids = STORED.map(|field| match field {
        Field::Heading => trace.declare(signal(field, SignalType::Signed).labels("heading")),
        _ => trace.declare(signal(field, SignalType::Signed)),
    });
    if is_full {
        trace.declare(signal(Field::Halted, SignalType::Bool));
    }
    FirstSignal(NonZeroU32::MIN.saturating_add(ids[0].0))
}

/// The item at `index`, which the list grows to hold.
#[inline(always)]
fn grown<T: Clone + Default>(list: &mut Vec<T>, index: usize) -> &mut T {
    if index >= list.len() {
        list.resize(index + 1, T::default());
    }
    &mut list[index]
}
