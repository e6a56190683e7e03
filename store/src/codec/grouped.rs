//! For the registers of a processor: steps are sorted by the instruction that made them.
//!
//! One instruction changes the same registers each time, and by much the same amounts. So once the
//! steps are grouped by the program counter before them, the marks are long runs, and each value
//! differs from the one before it by a number that repeats.

use rustc_hash::FxHashMap;
use tracedb_model::Result;

use super::column::Column;
use super::dense::{Marked, Scale, for_each_mark, narrow, widen};
use super::lane::Lane;
use super::wire::{Put, Reader, malformed, unzigzag, zigzag};

/// Enough for the loops that a chunk spends its time in.
const RECENT_VALUES: usize = 1 << 13;

/// The program counter at each step of a chunk, as a place in a list of its values.
pub struct Key {
    values: Vec<u64>,
    ids: Vec<u16>,
}

impl Key {
    /// `before` is the value ahead of the first change. None if there are too many values.
    #[inline(never)]
    pub fn new(lane: &Lane, before: u64, steps: usize) -> Option<Self> {
        let first = lane.placed().next().filter(|&(place, _)| place == 0);
        let mut values = vec![first.map_or(before, |(_, bits)| bits)];
        let mut known = FxHashMap::from_iter([(values[0], 0)]);
        // The id of the last value with the same low bits, which mostly saves a look-up.
        let mut recent = [0_u16; RECENT_VALUES];
        let mut ids = vec![0; steps];
        let mut id = 0;
        let mut filled = 0;
        for (place, bits) in lane.placed() {
            if place > filled {
                ids[filled..place].fill(id);
            }
            let guess = &mut recent[bits as usize % RECENT_VALUES];
            if values[usize::from(*guess)] != bits {
                let found = *known.entry(bits).or_insert(values.len());
                if found == values.len() {
                    values.push(bits);
                }
                *guess = u16::try_from(found).ok()?;
            }
            id = *guess;
            ids[place] = id;
            filled = place + 1;
        }
        ids[filled..].fill(id);
        Some(Self { values, ids })
    }

    pub fn encode(&self) -> Vec<u8> {
        let mut out = Vec::with_capacity(self.ids.len() * 2 + self.values.len() * 2);
        out.number(self.values.len() as u64);
        let mut previous = 0;
        for &bits in &self.values {
            out.number(zigzag(bits.wrapping_sub(std::mem::replace(&mut previous, bits))));
        }
        // Ids count up along code that runs for the first time, so their differences repeat.
        out.extend_from_slice(&self.ids[0].to_le_bytes());
        let pairs = self.ids[1..].iter().zip(&self.ids);
        out.extend(pairs.flat_map(|(id, &previous)| id.wrapping_sub(previous).to_le_bytes()));
        out
    }

    /// The values, and each step's id as a difference.
    fn split(bytes: &[u8], steps: usize) -> Result<(Vec<u64>, &[[u8; 2]])> {
        let mut reader = Reader(bytes);
        let mut values = vec![0_u64; reader.count()?];
        let mut previous = 0_u64;
        for bits in &mut values {
            previous = previous.wrapping_add(unzigzag(reader.number()?));
            *bits = previous;
        }
        Ok((values, reader.bytes(steps * 2)?.as_chunks().0))
    }

    pub fn decode(bytes: &[u8], steps: usize) -> Result<Self> {
        let (values, differences) = Self::split(bytes, steps)?;
        let mut id = 0_u16;
        let next_id = |&difference: &[u8; 2]| {
            id = id.wrapping_add(u16::from_le_bytes(difference));
            id
        };
        let ids: Vec<u16> = differences.iter().map(next_id).collect();
        let greatest = ids.iter().fold(0, |greatest, &id| id.max(greatest));
        if usize::from(greatest) < values.len() {
            Ok(Self { values, ids })
        } else {
            Err(malformed())
        }
    }

    /// The value at one place, from the key's own bytes.
    pub fn value_at(bytes: &[u8], steps: usize, place: usize) -> Result<u64> {
        let (values, differences) = Self::split(bytes, steps)?;
        let id = differences[..=place]
            .iter()
            .copied()
            .map(u16::from_le_bytes)
            .fold(0, u16::wrapping_add);
        values.get(usize::from(id)).copied().ok_or_else(malformed)
    }

    /// `before` is the value ahead of the chunk, if that is an integer.
    pub fn column(&self, mut before: Option<u64>, first_step: u64) -> Column {
        let (mut steps, mut bits) =
            (Vec::with_capacity(self.ids.len()), Vec::with_capacity(self.ids.len()));
        for place in 0..self.ids.len() {
            let value = self.values[usize::from(self.ids[place])];
            if before.replace(value) != Some(value) {
                steps.push(first_step + place as u64);
                bits.push(value);
            }
        }
        Column::of_integers(steps, bits)
    }

    /// The group of each step but the first, which has rank 0.
    fn groups(&self) -> &[u16] {
        &self.ids[..self.ids.len() - 1]
    }

    /// Each step's place once the steps are sorted, stably, by group.
    pub fn ranks(&self) -> Vec<u32> {
        let mut next = vec![0_u32; self.values.len()];
        self.groups().iter().for_each(|&group| next[usize::from(group)] += 1);
        next.iter_mut().fold(1, |start, count| start + std::mem::replace(count, start));
        let rank = |&group: &u16| {
            let next = &mut next[usize::from(group)];
            std::mem::replace(next, *next + 1)
        };
        let mut ranks = Vec::with_capacity(self.ids.len());
        ranks.push(0);
        ranks.extend(self.groups().iter().map(rank));
        ranks
    }
}

/// `room` is memory to work in, which the next call can use again.
pub fn encode(lane: &Lane, scale: Scale, ranks: &[u32], room: &mut Vec<u8>) -> Vec<u8> {
    room.resize(room.len().max(ranks.len() * scale.width), 0);
    match scale.width {
        1 => encode_at::<1>(lane, scale, ranks, room.as_chunks_mut().0),
        2 => encode_at::<2>(lane, scale, ranks, room.as_chunks_mut().0),
        4 => encode_at::<4>(lane, scale, ranks, room.as_chunks_mut().0),
        _ => encode_at::<8>(lane, scale, ranks, room.as_chunks_mut().0),
    }
}

#[inline(never)]
fn encode_at<const WIDTH: usize>(
    lane: &Lane,
    scale: Scale,
    ranks: &[u32],
    by_rank: &mut [[u8; WIDTH]],
) -> Vec<u8> {
    let mut marks = vec![0_u64; ranks.len().div_ceil(64)];
    for (place, bits) in lane.placed() {
        let rank = ranks[place] as usize;
        marks[rank / 64] |= 1 << (rank % 64);
        by_rank[rank] = narrow(bits);
    }
    // Close the gaps. Marks come in long runs, so a whole word of them is common.
    let mut count = 0;
    for (index, &word) in marks.iter().enumerate() {
        let start = index * 64;
        if word == u64::MAX {
            by_rank.copy_within(start..start + 64, count);
            count += 64;
        } else {
            for_each_mark(&[word], |bit| {
                by_rank[count] = by_rank[start + bit];
                count += 1;
            });
        }
    }
    let values = &by_rank[..count];
    let difference = |value, previous| narrow::<WIDTH>(widen(value).wrapping_sub(widen(previous)));
    let mut out = Marked::start(scale, &marks, count);
    out.extend(difference(values[0], narrow::<WIDTH>(scale.least)));
    let pairs = values[1..].iter().zip(values);
    out.extend(pairs.flat_map(|(&value, &previous)| difference(value, previous)));
    out
}

/// `places` gives the place of each rank.
pub fn decode(marked: &Marked, first_step: u64, count: usize, places: &[u32]) -> Column {
    let mut values = Vec::with_capacity(count);
    marked.fold(0..count, 0_u64, |sum, difference| {
        let sum = sum.wrapping_add(difference);
        values.push(marked.scale.wrap(sum).wrapping_add(marked.scale.least));
        sum
    });
    let (mut marks, mut index_at, mut index) =
        (vec![0_u64; marked.marks.len()], vec![0_u32; places.len()], 0);
    for_each_mark(&marked.marks, |rank| {
        let place = places[rank] as usize;
        marks[place / 64] |= 1 << (place % 64);
        index_at[place] = index;
        index += 1;
    });
    let (mut steps, mut bits) = (Vec::with_capacity(count), Vec::with_capacity(count));
    for_each_mark(&marks, |place| {
        steps.push(first_step + place as u64);
        bits.push(values[index_at[place] as usize]);
    });
    Column::of_integers(steps, bits)
}

/// The rank at which each group starts, and then the end. With these, a rank is found without
/// sorting the steps.
pub struct GroupStarts(Vec<u32>);

impl GroupStarts {
    pub fn of(key: &[u8], steps: usize) -> Result<Self> {
        let (values, differences) = Key::split(key, steps)?;
        let mut starts = tally(0, &differences[..steps - 1], values.len())?;
        starts.push(0);
        starts.iter_mut().fold(1, |start, count| start + std::mem::replace(count, start));
        Ok(Self(starts))
    }

    pub fn bytes(&self) -> usize {
        size_of_val(&self.0[..])
    }
}

/// How often each id occurs, from the one after `id` on.
fn tally(mut id: u16, differences: &[[u8; 2]], ids: usize) -> Result<Vec<u32>> {
    let mut counts = vec![0_u32; ids];
    for &difference in differences {
        id = id.wrapping_add(u16::from_le_bytes(difference));
        *counts.get_mut(usize::from(id)).ok_or_else(malformed)? += 1;
    }
    Ok(counts)
}

/// The value of the last change at or before `place`. `starts` are those of `key`.
pub fn value_through(
    marked: &Marked,
    (key, GroupStarts(starts)): (&[u8], &GroupStarts),
    steps: usize,
    place: usize,
) -> Result<Option<u64>> {
    let (values, differences) = Key::split(key, steps)?;
    let (before, after) = differences[..steps - 1].split_at(place);
    let mut group = before.iter().copied().map(u16::from_le_bytes).fold(0, u16::wrapping_add);
    // Each group's first rank past `place`, counted from the nearer end of the chunk.
    let mut next: Vec<u32> = if before.len() < after.len() {
        let earlier = tally(0, before, values.len())?;
        starts.iter().zip(earlier).map(|(start, earlier)| start + earlier).collect()
    } else {
        let later = tally(group, after, values.len())?;
        starts[1..].iter().zip(later).map(|(end, later)| end - later).collect()
    };
    let rank_going_back = |&difference: &[u8; 2]| {
        let rank = &mut next[usize::from(group)];
        group = group.wrapping_sub(u16::from_le_bytes(difference));
        *rank -= 1;
        *rank as usize
    };
    let rank =
        before.iter().rev().map(rank_going_back).chain([0]).find(|&rank| marked.is_marked(rank));
    let sum = rank.map(|rank| marked.fold(0..marked.count_before(rank + 1), 0, u64::wrapping_add));
    Ok(sum.map(|sum| marked.scale.wrap(sum).wrapping_add(marked.scale.least)))
}
