//! A summary of a whole run, read from the heads of its chunks.

use std::collections::BTreeMap;
use std::ops::Range;

use tracedb_model::{Result, SignalId};
use tracedb_store::{Chunk, Run};

/// A few blocks to each pixel of a wide screen.
pub const BLOCKS_MAX: usize = 4096;
/// Over all signals, at 32 bytes each. A run with many signals gets fewer and longer blocks.
const STRETCHES_MAX: usize = 1 << 19;
/// Shared among the kinds that have more than a few events, at 16 bytes each.
const BURSTS_MAX: u64 = 1 << 19;
const FEW_EVENTS: u64 = 1 << 10;

/// What a signal does over some steps. NaN stands for what is no number.
#[derive(Clone, Copy, Debug)]
pub struct Swing {
    pub before: f64,
    /// The least and the greatest of the numbers that it changes to.
    pub low: f64,
    pub high: f64,
}

impl Swing {
    pub fn of_chunk(chunk: &Chunk, signal: SignalId) -> Result<Self> {
        let (low, high) = chunk.extremes(signal)?.unwrap_or((f64::NAN, f64::NAN));
        Ok(Self { before: chunk.before(signal).as_float().unwrap_or(f64::NAN), low, high })
    }

    pub fn widen(&mut self, low: f64, high: f64) {
        (self.low, self.high) = (self.low.min(low), self.high.max(high));
    }
}

/// A signal in a block in which it changes.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub block: usize,
    pub swing: Swing,
}

/// Events that lie close together.
#[derive(Clone, Copy, Debug)]
struct Burst {
    first_step: u64,
    /// The events up to its end, with those of earlier bursts.
    count_through: u64,
}

pub struct Outline {
    /// The first and the last step of each block, which is `block_chunks` chunks in a row.
    pub blocks: Vec<(u64, u64)>,
    pub change_counts: Vec<u64>,
    /// No burst is longer.
    pub burst_steps: u64,
    block_chunks: usize,
    chunk_count: usize,
    by_signal: Vec<Vec<Stretch>>,
    by_kind: BTreeMap<String, Vec<Burst>>,
}

impl Outline {
    pub fn read(run: &Run, blocks_max: usize) -> Result<Self> {
        let (signals, kinds) = (run.catalog()?.signals().len(), run.event_counts());
        let blocks = (STRETCHES_MAX / signals.max(1)).clamp(1, blocks_max);
        let busy_kinds = kinds.values().filter(|&&count| count > FEW_EVENTS).count();
        let bursts = (BURSTS_MAX / busy_kinds.max(1) as u64).max(1);
        let mut outline = Self {
            blocks: Vec::new(),
            change_counts: vec![0; signals],
            burst_steps: run.info().steps / bursts + 1,
            block_chunks: run.chunk_count().div_ceil(blocks).max(1),
            chunk_count: run.chunk_count(),
            by_signal: vec![Vec::new(); signals],
            by_kind: BTreeMap::new(),
        };
        for index in 0..run.chunk_count() {
            outline.add_chunk(index, &run.chunk(index)?)?;
        }
        for kind in kinds.into_keys() {
            outline.by_kind.insert(kind.to_owned(), bursts_of(run, kind, outline.burst_steps)?);
        }
        Ok(outline)
    }

    fn add_chunk(&mut self, index: usize, chunk: &Chunk) -> Result<()> {
        let (block, span) = (index / self.block_chunks, chunk.span());
        match self.blocks.get_mut(block) {
            Some((_, last_step)) => *last_step = span.last_step,
            None => self.blocks.push((span.first_step, span.last_step)),
        }
        for signal in chunk.changing() {
            self.change_counts[signal.index()] += chunk.change_count(signal)? as u64;
            let swing = Swing::of_chunk(chunk, signal)?;
            let stretches = &mut self.by_signal[signal.index()];
            match stretches.last_mut().filter(|last| last.block == block) {
                Some(last) => last.swing.widen(swing.low, swing.high),
                None => stretches.push(Stretch { block, swing }),
            }
        }
        Ok(())
    }

    pub fn stretches(&self, signal: SignalId) -> &[Stretch] {
        self.by_signal.get(signal.index()).map_or(&[], Vec::as_slice)
    }

    pub fn chunks(&self, stretch: &Stretch) -> Range<usize> {
        let first = stretch.block * self.block_chunks;
        first..self.chunk_count.min(first + self.block_chunks)
    }

    /// The chunks of each block in which the signal changes.
    pub fn changing_chunks(&self, signal: SignalId) -> impl DoubleEndedIterator<Item = usize> {
        self.stretches(signal).iter().flat_map(|stretch| self.chunks(stretch))
    }

    /// The events in the bursts that start before `step`.
    pub fn events_before(&self, kind: &str, step: u64) -> u64 {
        let bursts = self.by_kind.get(kind).map_or(&[][..], Vec::as_slice);
        let started = bursts.partition_point(|burst| burst.first_step < step);
        started.checked_sub(1).map_or(0, |last| bursts[last].count_through)
    }
}

fn bursts_of(run: &Run, kind: &str, burst_steps: u64) -> Result<Vec<Burst>> {
    let (mut events, mut bursts, mut count_through) = (run.events(kind), Vec::new(), 0);
    while count_through < events.len() {
        let first_step = events.step(count_through)?;
        let next = events.count_before(first_step.saturating_add(burst_steps))?;
        count_through = next.max(count_through + 1);
        bursts.push(Burst { first_step, count_through });
    }
    Ok(bursts)
}
