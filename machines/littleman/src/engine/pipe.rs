//! A pipe as a queue of arrival times.
//!
//! Values advance one slot a tick and queue up behind the last slot, so the slot of each follows
//! from when it was sent and from how many are ahead of it.

use std::collections::VecDeque;

use crate::load::Program;
use crate::shared::PipeEnd;

/// A value on its way.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Parcel {
    pub value: i64,
    /// The tick at which it reaches the last slot, if nothing is in its way.
    arrival: u64,
    sender_number: u64,
    sender_node: u32,
}

impl Parcel {
    const FROM_INPUT: u64 = u64::MAX;

    /// The number of the man who sent it and the node where he stood; `None` for input.
    pub(super) fn sender(self) -> Option<(u64, u32)> {
        (self.sender_number != Self::FROM_INPUT).then_some((self.sender_number, self.sender_node))
    }
}

#[derive(Clone, Debug)]
pub(super) struct Pipe {
    /// The oldest is first.
    parcels: VecDeque<Parcel>,
    last_slot: u64,
    last_send: u64,
    last_take: u64,
    /// The tick in which the value that was last taken had reached the last slot.
    taken_arrival: u64,
    /// The room whose men read it; `None` if it feeds the output or a display.
    pub reading_room: Option<u32>,
    pub is_input: bool,
    /// Men who wait for it to hold a value.
    pub readers: Vec<u32>,
    /// Men who wait for it to be less than full.
    pub writers: Vec<u32>,
}

impl Pipe {
    pub fn new(program: &Program, index: u32) -> Self {
        let path = &program.layout.pipes[index as usize];
        Self {
            parcels: VecDeque::new(),
            last_slot: path.cells.len() as u64 - 1,
            // Nothing is sent or taken in tick 0.
            last_send: 0,
            last_take: 0,
            taken_arrival: 0,
            reading_room: match path.to {
                PipeEnd::Room(room) if program.output_pipe != Some(index) => Some(room),
                PipeEnd::Room(_) | PipeEnd::Display(_) => None,
            },
            is_input: program.input_pipe == Some(index),
            readers: Vec::new(),
            writers: Vec::new(),
        }
    }

    pub fn forget_waiters(&mut self) {
        self.readers.clear();
        self.writers.clear();
    }

    #[inline]
    pub fn len(&self) -> usize {
        self.parcels.len()
    }

    #[inline]
    pub fn is_full(&self) -> bool {
        self.len() as u64 > self.last_slot
    }

    /// Whether the first slot is free. The queue closes up only in the tick after a take.
    #[inline]
    pub fn can_send(&self, tick: u64) -> bool {
        self.len() as u64 + u64::from(self.last_take == tick) <= self.last_slot
            && self.last_send != tick
    }

    /// Returns the tick of arrival.
    #[inline]
    pub fn send(&mut self, tick: u64, value: i64, sender: Option<(u64, u32)>) -> u64 {
        let (sender_number, sender_node) = sender.unwrap_or((Parcel::FROM_INPUT, 0));
        let arrival = tick + self.last_slot;
        self.last_send = tick;
        self.parcels.push_back(Parcel { value, arrival, sender_number, sender_node });
        arrival
    }

    /// The first tick in which the oldest value can be taken.
    #[inline]
    pub fn ready_at(&self) -> Option<u64> {
        Some(self.parcels.front()?.arrival.max(self.last_take + 1))
    }

    #[inline]
    pub fn take(&mut self, tick: u64) -> Option<Parcel> {
        self.taken_arrival = self.ready_at().filter(|&ready| ready <= tick)?;
        self.last_take = tick;
        self.parcels.pop_front()
    }

    pub fn sent_at(&self, parcel: Parcel) -> u64 {
        parcel.arrival - self.last_slot
    }

    pub fn was_sent_to(&self, tick: u64) -> bool {
        self.last_send == tick
    }

    pub fn was_taken_from(&self, tick: u64) -> bool {
        tick > 0 && self.last_take == tick
    }

    /// For a restore.
    pub fn set_taken_from(&mut self, tick: u64) {
        self.last_take = tick;
    }

    /// Each value and its slot at the end of `tick`, the oldest first.
    pub fn slots(&self, tick: u64) -> impl DoubleEndedIterator<Item = (u64, Parcel)> {
        let front = self.last_slot - u64::from(self.was_taken_from(tick));
        self.parcels.iter().enumerate().map(move |(ahead, &parcel)| {
            ((tick - self.sent_at(parcel)).min(front - ahead as u64), parcel)
        })
    }

    /// Whether any value moved on by a slot at the start of `tick`, which is now over.
    pub fn advanced_in(&self, tick: u64) -> bool {
        let closed_up = self.was_taken_from(tick - 1);
        let moved = |(slot, parcel): (u64, Parcel)| {
            let age = tick - self.sent_at(parcel);
            age > 0 && (closed_up || slot == age)
        };
        // Only the newest value can be of this tick, and if an older one moved, the next did.
        self.was_taken_from(tick) && self.taken_arrival == tick
            || self.slots(tick).rev().take(2).any(moved)
    }
}
