//! Reads a run as a row of tokens: its distinct states, its inputs or its aligning events. Two runs
//! agree where the same few tokens follow each other at the same distances.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use tracedb_model::{Frame, Result, Value, kinds};

use super::chunks::Decoded;
use super::clock::Clock;
use super::lulls::HashedLull;
use crate::diff::pairing::Pairing;
use crate::diff::{Align, Both};

const FIRST_BATCH: usize = 32;
const BATCH_MAX: usize = 4096;
/// Where many signals change seldom, a batch ends once this many times its size have changed.
const SIGNALS_PER_CHANGE: usize = 8;
/// Several searches may read one aligning event, so the hashes of so many are kept.
const MARK_HASHES_MAX: usize = 1 << 17;

#[derive(Clone, Copy, Debug)]
pub struct Token {
    pub tick: u64,
    pub hash: u64,
}

/// Some tokens in a row.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Gram {
    /// Of the tokens and their distances.
    pub hash: u64,
    /// The ticks of the first two.
    pub ticks: Both<u64>,
}

/// Turns are told apart by their inputs, and frames by their pictures if there are no signals.
pub fn are_states(pairing: &Pairing) -> bool {
    let has_inputs = pairing.runs.iter().all(|run| run.info().turns > 0);
    !(pairing.pairs().is_empty() || pairing.unit == Align::Turn && has_inputs)
}

fn hash_of(value: impl Hash) -> u64 {
    // States are sums of hashes, which needs more mixing than a table's hash has.
    let hash = FxBuildHasher.hash_one(value);
    let hash = (hash ^ hash >> 30).wrapping_mul(0xBF58_476D_1CE4_E5B9);
    (hash ^ hash >> 27).wrapping_mul(0x94D0_49BB_1331_11EB)
}

/// The token of a turn's input, or of an aligning event.
pub fn mark_hash(pairing: &Pairing, clock: &mut Clock, tick: u64) -> Result<u64> {
    Ok(match &pairing.unit {
        Align::Step => 0,
        Align::Turn => hash_of(clock.input(tick)?.as_ref().map(|input| input.payload.trim_ascii())),
        Align::Event(_) if clock.is_after_marks(tick) => 0,
        Align::Event(_) if let Some(&hash) = clock.mark_hashes.get(&tick) => hash,
        Align::Event(kind) => {
            let mark = clock.mark(tick)?;
            let hash = if kind == kinds::FRAME && !mark.payload.is_empty() {
                hash_of(Frame::from_bytes(&mark.payload)?.rgb())
            } else {
                hash_of((mark.fields_json, mark.payload))
            };
            if clock.mark_hashes.len() == MARK_HASHES_MAX {
                clock.mark_hashes.clear();
            }
            clock.mark_hashes.insert(tick, hash);
            hash
        }
    })
}

/// Reads one side's tokens.
pub struct Reader<'a> {
    pairing: &'a Pairing<'a>,
    side: usize,
    /// The pairs that make up a state. Without them the tokens are marks.
    pairs: Option<&'a [usize]>,
    unread_tick: u64,
    /// How many changes of each signal, or how many marks, to read next. Most searches end early.
    batch: usize,
    tokens: VecDeque<Token>,
    has_ended: bool,
}

impl<'a> Reader<'a> {
    pub fn new(
        pairing: &'a Pairing<'a>,
        side: usize,
        pairs: Option<&'a [usize]>,
        tick: u64,
    ) -> Self {
        Self {
            pairing,
            side,
            pairs,
            unread_tick: tick,
            batch: FIRST_BATCH,
            tokens: VecDeque::new(),
            has_ended: false,
        }
    }

    /// More than `length` tokens from the next on, unless the run ends. The run's end is a token,
    /// so that a slip shortly before it is found too.
    pub fn peek(&mut self, clock: &mut Clock, length: usize) -> Result<&VecDeque<Token>> {
        while self.tokens.len() <= length && !self.has_ended {
            match self.pairs {
                _ if self.unread_tick >= clock.ticks.end => {
                    self.tokens.push_back(Token { tick: clock.ticks.end, hash: 0 });
                    self.has_ended = true;
                }
                Some(pairs) if self.pairing.unit == Align::Step => self.read_steps(clock, pairs)?,
                Some(pairs) => self.read_marked_states(clock, pairs)?,
                None => self.read_mark(clock)?,
            }
        }
        Ok(&self.tokens)
    }

    pub fn pass_one(&mut self) {
        self.tokens.pop_front();
    }

    /// The next `length` tokens. This passes the first of them.
    pub fn next_gram(&mut self, clock: &mut Clock, length: usize) -> Result<Option<Gram>> {
        // A last state alone, however late each run came to it, does not put two runs in step.
        let fewest = if self.pairing.unit == Align::Step { 3 } else { 2 };
        let tokens = self.peek(clock, length)?;
        if tokens.len() < fewest {
            return Ok(None);
        }
        let ticks = [tokens[0].tick, tokens[1].tick];
        let add =
            |hash, token: &Token| hash_of((hash, token.hash, token.tick.saturating_sub(ticks[1])));
        let hash = tokens.iter().take(length).fold(0, add);
        self.pass_one();
        Ok(Some(Gram { hash, ticks }))
    }

    fn value_hash(&self, pair: usize, value: Value) -> u64 {
        let value = self.pairing.pairs()[pair].leniency().canonical(value, self.side);
        hash_of((pair, value.is_known(), value))
    }

    /// The hash of a pair's value at a step of `chunk`, and how long it lasts.
    #[inline]
    fn lull_at(
        &self,
        clock: &mut Clock,
        chunk: &Decoded,
        pair: usize,
        step: u64,
    ) -> Result<HashedLull> {
        if clock.pair_hashes.is_empty() {
            clock.pair_hashes = vec![HashedLull::default(); self.pairing.pairs().len()];
        }
        let lull = &mut clock.pair_hashes[pair];
        if !lull.steps.contains(&step) {
            let (value, steps) = chunk.of_pair(pair)?.lull_at(step, &chunk.span);
            *lull = HashedLull { steps, hash: self.value_hash(pair, value) };
        }
        Ok(lull.clone())
    }

    fn read_mark(&mut self, clock: &mut Clock) -> Result<()> {
        let tick = self.unread_tick;
        self.unread_tick += 1;
        self.tokens.push_back(Token { tick, hash: mark_hash(self.pairing, clock, tick)? });
        Ok(())
    }

    /// The states at the next marks of one chunk. A signal costs only where it has changed.
    fn read_marked_states(&mut self, clock: &mut Clock, pairs: &[usize]) -> Result<()> {
        let from = self.unread_tick;
        let mut steps = vec![clock.chunk_step(from)?];
        let chunk = clock.chunks.at(steps[0])?;
        for tick in (from + 1..clock.ticks.end).take(self.batch) {
            let step = clock.chunk_step(tick)?;
            if !(steps[steps.len() - 1]..=chunk.span.last_step).contains(&step) {
                break;
            }
            steps.push(step);
        }
        // What each mark adds to the sum of the hashes of all values.
        let mut addends = vec![0_u64; steps.len()];
        for &pair in pairs {
            let lull = self.lull_at(clock, &chunk, pair, steps[0])?;
            if lull.steps.contains(&steps[steps.len() - 1]) {
                addends[0] = addends[0].wrapping_add(lull.hash);
                continue;
            }
            let series = chunk.of_pair(pair)?;
            let mut earlier = 0;
            let mut mark = 0;
            while let Some(&step) = steps.get(mark) {
                let passed = series.column.count_through(step);
                let hash = self.value_hash(pair, series.value(passed));
                addends[mark] = addends[mark].wrapping_add(hash.wrapping_sub(earlier));
                earlier = hash;
                let Some(&next_change) = series.column.steps.get(passed) else { break };
                mark = steps.partition_point(|&step| step < next_change);
            }
        }
        let mut state = 0_u64;
        for (tick, addend) in (from..).zip(addends) {
            state = state.wrapping_add(addend);
            self.push_state(tick, state);
        }
        self.unread_tick = from + steps.len() as u64;
        self.batch = BATCH_MAX.min(self.batch * 2);
        Ok(())
    }

    fn push_state(&mut self, tick: u64, hash: u64) {
        if self.tokens.back().is_none_or(|last| last.hash != hash) {
            self.tokens.push_back(Token { tick, hash });
        }
    }

    fn read_steps(&mut self, clock: &mut Clock, pairs: &[usize]) -> Result<()> {
        let from = self.unread_tick;
        let chunk = clock.chunks.at(from)?;
        let mut end = clock.ticks.end.min(chunk.span.last_step + 1);
        let mut first_state = 0_u64;
        let mut changing = Vec::new();
        for &pair in pairs {
            let lull = self.lull_at(clock, &chunk, pair, from)?;
            first_state = first_state.wrapping_add(lull.hash);
            if lull.steps.end < end {
                changing.push((pair, lull.steps.end));
            }
        }
        let most = self.batch * SIGNALS_PER_CHANGE;
        if changing.len() > most {
            let (_, &mut (_, step), _) =
                changing.select_nth_unstable_by_key(most, |&(_, step)| step);
            end = end.min(step);
        }
        for &(pair, next_change) in &changing {
            if next_change < end {
                let column = chunk.of_pair(pair)?.column;
                let after_batch = column.steps.get(column.count_through(from) + self.batch);
                end = after_batch.map_or(end, |&step| step.min(end));
            }
        }
        // What each change adds to the sum of the hashes of all values.
        let mut addends = vec![(from, first_state)];
        for (pair, _) in changing.into_iter().filter(|&(_, next_change)| next_change < end) {
            let series = chunk.of_pair(pair)?;
            let passed = series.column.count_through(from);
            let mut hash = self.value_hash(pair, series.value(passed));
            for index in passed..series.column.count_through(end - 1) {
                let earlier = hash;
                hash = self.value_hash(pair, series.column.value(index));
                addends.push((series.column.steps[index], hash.wrapping_sub(earlier)));
            }
        }
        addends.sort_by_key(|&(step, _)| step);
        let mut state = 0_u64;
        for at_step in addends.chunk_by(|one, other| one.0 == other.0) {
            state = at_step.iter().fold(state, |state, &(_, addend)| state.wrapping_add(addend));
            self.push_state(at_step[0].0, state);
        }
        self.unread_tick = end;
        self.batch = BATCH_MAX.min(self.batch * 2);
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    use tracedb_model::{Outcome, Profile, Recipe, Signal, SignalType, Sink, Step, Trace};
    use tracedb_store::{NewRun, Run, Store};

    use super::*;
    use crate::diff::alignment::clock::Clocks;
    use crate::diff::tally::Tally;
    use crate::diff::{LEFT, Options};

    /// Signals that change at different rates, over more than one chunk, and marks at uneven steps.
    fn random_run(store: &Store) -> Run {
        let mut random = fastrand::Rng::with_seed(5);
        let mut trace = Trace::default();
        let periods = [1, 3, 40, 900, 30_000];
        let ids =
            periods.map(|it| trace.declare(Signal::new(format!("s{it}"), SignalType::Signed)));
        for step in (0..70_000).map(Step) {
            for index in 0..if step.0 > 69_900 { random.u8(..50) } else { 0 } {
                let late =
                    trace.declare(Signal::new(format!("late{step}.{index}"), SignalType::Signed));
                trace.set_int(step, late, 1);
            }
            for (id, period) in ids.into_iter().zip(periods) {
                if random.u32(..period) == 0 {
                    trace.set_int(step, id, random.i64(..4));
                }
            }
            for _ in 0..random.u8(..200).saturating_sub(197) {
                trace.event(step, "mark", b"", |_| {});
            }
            trace.step = step;
        }
        let recipe = Recipe::new("import", &serde_json::Map::new());
        let mut writer =
            store.begin(NewRun::named("a"), Profile::new("import", 1), recipe).unwrap();
        writer.write(&mut trace).unwrap();
        writer.finish(Outcome::normal("done", "")).unwrap();
        store.run("a").unwrap()
    }

    #[test]
    fn tokens_that_are_read_by_changes_are_those_of_each_whole_state() {
        let folder = tempfile::tempdir().unwrap();
        let run = random_run(&Store::create(folder.path().join("trace.db")).unwrap());
        assert!(run.chunk_count() > 1);
        for (align, from) in [(Align::Event("mark".to_owned()), 3), (Align::Step, 63_000)] {
            let options = Options { align: Some(align), ..Options::default() };
            let tally = Tally::new(&options);
            let pairing = Pairing::new([&run, &run], &options, &tally).unwrap();
            let mut clocks = Clocks::new(&pairing, &tally).unwrap();
            let clock = &mut clocks[LEFT];
            let late = Vec::from_iter(5..pairing.pairs().len());
            assert!(late.len() > FIRST_BATCH * SIGNALS_PER_CHANGE);
            let near_end = clock.ticks.end - 110;
            for (pairs, from) in
                [(&[0, 1, 2, 3, 4][..], from), (&[4, 2, 3], from), (&late, near_end)]
            {
                let mut reader = Reader::new(&pairing, LEFT, Some(pairs), from);
                let mut plain = Vec::new();
                for tick in from..clock.ticks.end {
                    let step = clock.chunk_step(tick).unwrap();
                    let hash =
                        |&it| reader.value_hash(it, clock.chunks.value_at(it, step).unwrap());
                    plain.push((tick, pairs.iter().map(hash).fold(0, u64::wrapping_add)));
                }
                plain.dedup_by_key(|&mut (_, state)| state);
                plain.push((clock.ticks.end, 0));
                let tokens = reader.peek(clock, usize::MAX).unwrap();
                assert!(plain.len() > 1);
                assert!(tokens.iter().map(|token| (token.tick, token.hash)).eq(plain));
            }
        }
    }
}
