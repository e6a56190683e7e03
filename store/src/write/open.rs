//! The chunk of signals that is being filled.

use tracedb_model::speed::prefetch;
use tracedb_model::{Change, SignalId, Tag};

use crate::codec::column::Column;
use crate::codec::lane::Lane;

/// A trace comes from another thread, so its changes are fetched this far ahead.
const CHANGES_AHEAD: usize = 64;

#[derive(Default)]
pub struct OpenChunk {
    pub first_step: u64,
    /// The value of each signal before the first step.
    pub before: Column,
    /// For each signal, whether it went through the last chunk without a change.
    pub is_resting: Vec<bool>,
    pub lanes: Vec<Lane>,
    /// The texts of all lanes.
    pub texts: Vec<String>,
    pub changes: usize,
    /// The memory that `texts` take.
    pub text_bytes: usize,
    /// The length of the texts of `before`.
    pub before_text_bytes: usize,
}

impl OpenChunk {
    pub fn new(first_step: u64, before: Column) -> Self {
        let lane = |(&tag, &bits)| Lane::new(first_step, (tag, bits));
        Self {
            first_step,
            is_resting: vec![false; before.tags.len()],
            lanes: before.tags.iter().zip(&before.bits).map(lane).collect(),
            before_text_bytes: before.texts.iter().map(String::len).sum(),
            before,
            ..Self::default()
        }
    }

    pub fn add_signal(&mut self) {
        self.before.tags.push(Tag::Unknown);
        self.before.bits.push(0);
        self.is_resting.push(false);
        self.lanes.push(Lane::new(self.first_step, (Tag::Unknown, 0)));
    }

    /// Takes changes whose steps rise from `first` to at most `last`, and stops with false at one
    /// whose step does not. `ids` has our id for each of the source's.
    pub fn extend(
        &mut self,
        changes: &[Change],
        [mut first, last]: [u64; 2],
        ids: &[SignalId],
        texts: &[String],
    ) -> bool {
        let mut rest = changes;
        loop {
            let (taken, repeats) = set_quickly(&mut self.lanes, rest, [first, last], ids);
            self.changes += taken - repeats;
            first = rest[..taken].last().map_or(first, |change| change.step);
            let Some((change, later)) = rest[taken..].split_first() else { return true };
            if !(first..=last).contains(&change.step) {
                return false;
            }
            self.set(ids[change.signal.index()].index(), change, texts);
            first = change.step;
            rest = later;
        }
    }

    /// Keeps the last value of a step, and only if it is a change.
    #[inline(never)]
    fn set(&mut self, id: usize, change: &Change, texts: &[String]) {
        let lane = &mut self.lanes[id];
        let before = (self.before.tags[id], self.before.bits[id]);
        self.changes -= usize::from(lane.take_back(change.step, before));
        let ((held_tag, held_bits), held_texts) = match lane.last() {
            Some(last) => ((last.tag, last.bits), &self.texts),
            None => (before, &self.before.texts),
        };
        let is_same = held_tag == change.tag
            && match change.tag {
                Tag::Text => held_texts[held_bits as usize] == texts[change.bits as usize],
                _ => held_bits == change.bits,
            };
        if is_same {
            return;
        }
        let mut bits = change.bits;
        if change.tag == Tag::Text {
            let text = &texts[bits as usize];
            bits = self.texts.len() as u64;
            self.texts.push(text.clone());
            self.text_bytes += text.len() + size_of::<String>();
        }
        lane.push(change.step, (change.tag, bits));
        self.changes += 1;
    }

    /// Becomes the chunk that follows, from `first_step` on.
    pub fn start_next(&mut self, first_step: u64) {
        let before = &mut self.before;
        let mut older_texts = std::mem::take(&mut before.texts);
        for (id, lane) in self.lanes.iter_mut().enumerate() {
            let mut texts = &mut older_texts;
            if let Some(last) = lane.last() {
                before.tags[id] = last.tag;
                before.bits[id] = last.bits;
                texts = &mut self.texts;
            }
            if before.tags[id] == Tag::Text {
                before.texts.push(std::mem::take(&mut texts[before.bits[id] as usize]));
                before.bits[id] = before.texts.len() as u64 - 1;
            }
            self.is_resting[id] = lane.is_empty();
            lane.start_chunk(first_step);
        }
        self.before_text_bytes = before.texts.iter().map(String::len).sum();
        self.first_step = first_step;
        self.texts.clear();
        self.changes = 0;
        self.text_bytes = 0;
    }
}

/// Takes changes up to the first unusual one. Gives how many, and how many of those were repeats.
/// It calls nothing, so that all it needs stays in registers.
#[inline(never)]
fn set_quickly(
    lanes: &mut [Lane],
    changes: &[Change],
    [mut first, last]: [u64; 2],
    ids: &[SignalId],
) -> (usize, usize) {
    let mut repeats = 0;
    let mut rest = changes;
    while let [change, later @ ..] = rest
        && change.step >= first
        && change.step <= last
    {
        prefetch(rest, CHANGES_AHEAD);
        first = change.step;
        let lane = &mut lanes[ids[change.signal.index()].index()];
        match lane.set_quickly(change.step, change.tag, change.bits) {
            Some(true) => {}
            Some(false) => repeats += 1,
            None => break,
        }
        rest = later;
    }
    (changes.len() - rest.len(), repeats)
}

#[cfg(test)]
mod tests {
    use tracedb_model::{Step, Trace, Value};

    use super::*;

    const SIGNALS: usize = 3;

    /// Few values, so that they repeat, from each side of what a word holds.
    fn value(random: &mut fastrand::Rng) -> Value {
        let edge = [0, 1 << 39, -1 << 39, i64::MIN + 1][random.usize(..4)];
        match random.u8(..12) {
            0 => Value::Unknown,
            1 => ["", "text"][random.usize(..2)].into(),
            2 => f64::from_bits(random.u64(..2)).into(),
            3 => (1_u64 << 63).into(),
            4..7 => (edge - random.i64(0..2)).into(),
            _ => random.i64(-1..2).into(),
        }
    }

    /// What each signal has changed to since `first_step`, by a plain reading of what was set.
    fn plain_changes(sets: &[(u64, usize, Value)], first_step: u64) -> Vec<Vec<(u64, Value)>> {
        let mut changes = vec![Vec::<(u64, Value)>::new(); SIGNALS];
        for (step, id, value) in sets {
            changes[*id].pop_if(|(last_step, _)| last_step == step);
            if changes[*id].last().map_or(&Value::Unknown, |(_, held)| held) != value {
                changes[*id].push((*step, value.clone()));
            }
        }
        changes.iter_mut().for_each(|changes| changes.retain(|(step, _)| *step >= first_step));
        changes
    }

    #[test]
    fn lanes_hold_what_a_plain_list_does() {
        let ids: Vec<_> = (0..SIGNALS as u32).map(SignalId).collect();
        for seed in 0..200 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut open = OpenChunk::default();
            (0..SIGNALS).for_each(|_| open.add_signal());
            let mut sets = Vec::new();
            for _chunk in 0..4 {
                let mut trace = Trace::default();
                let mut step = open.first_step;
                for _ in 0..random.usize(..100) {
                    let far = (1 << 24) - random.u64(..3);
                    step += [0, 0, 0, 1, 1, 200, far][random.usize(..7)];
                    let id = random.usize(..SIGNALS);
                    let value = value(&mut random);
                    trace.set(Step(step), ids[id], value.clone());
                    sets.push((step, id, value));
                }
                assert!(open.extend(&trace.changes, [open.first_step, step], &ids, &trace.texts));

                let expected = plain_changes(&sets, open.first_step);
                for (lane, expected) in open.lanes.iter().zip(&expected) {
                    let steps = lane.placed().map(|(place, _)| open.first_step + place as u64);
                    let values =
                        lane.changes().map(|it| Value::unpack(it.tag, it.bits, &open.texts));
                    assert_eq!(steps.zip(values).collect::<Vec<_>>(), *expected, "seed {seed}");
                }
                assert_eq!(open.changes, expected.concat().len(), "seed {seed}");
                open.start_next(step + 1);
            }
        }
    }
}
