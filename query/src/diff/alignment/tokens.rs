//! Reads a run as a row of tokens: its distinct states, its inputs or its aligning events. Two runs
//! agree where the same few tokens follow each other at the same distances.

use std::collections::VecDeque;
use std::hash::{BuildHasher, Hash};

use rustc_hash::FxBuildHasher;
use tracedb_model::{Frame, Result, Value, kinds};

use super::clock::Clock;
use crate::diff::pairing::Pairing;
use crate::diff::{Align, Both};

const FIRST_BATCH: usize = 32;
const BATCH_MAX: usize = 4096;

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
        Align::Event(kind) => {
            let mark = clock.mark(tick)?;
            if kind == kinds::FRAME && !mark.payload.is_empty() {
                hash_of(Frame::from_bytes(&mark.payload)?.rgb())
            } else {
                hash_of((mark.fields_json, mark.payload))
            }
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
    /// How many changes of each signal to read next. Most searches end early.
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
                _ => self.read_mark(clock)?,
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
        let value = self.pairing.pairs()[pair].leniency.canonical(value, self.side);
        hash_of((pair, value.is_known(), value))
    }

    fn read_mark(&mut self, clock: &mut Clock) -> Result<()> {
        let tick = self.unread_tick;
        self.unread_tick += 1;
        let Some(pairs) = self.pairs else {
            self.tokens.push_back(Token { tick, hash: mark_hash(self.pairing, clock, tick)? });
            return Ok(());
        };
        let step = clock.chunk_step(tick)?;
        let mut state = 0_u64;
        for &pair in pairs {
            state = state.wrapping_add(self.value_hash(pair, clock.chunks.value_at(pair, step)?));
        }
        self.push_state(tick, state);
        Ok(())
    }

    fn push_state(&mut self, tick: u64, hash: u64) {
        if self.tokens.back().is_none_or(|last| last.hash != hash) {
            self.tokens.push_back(Token { tick, hash });
        }
    }

    fn read_steps(&mut self, clock: &Clock, pairs: &[usize]) -> Result<()> {
        let from = self.unread_tick;
        let chunk = clock.chunks.at(from)?;
        let mut end = clock.ticks.end.min(chunk.span.last_step + 1);
        let mut all_series = Vec::with_capacity(pairs.len());
        for &pair in pairs {
            let series = chunk.of_pair(pair)?;
            let passed = series.column.count_through(from);
            end = series.column.steps.get(passed + self.batch).map_or(end, |&step| step.min(end));
            all_series.push((pair, series, passed));
        }
        // What each change adds to the sum of the hashes of all values.
        let mut addends = vec![(from, 0)];
        for (pair, series, passed) in all_series {
            let mut hash = self.value_hash(pair, series.value(passed));
            addends[0].1 = hash.wrapping_add(addends[0].1);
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
