//! A summary of a whole run, read from the heads of its chunks.

use std::collections::BTreeMap;
use std::ops::Range;

use tracedb_model::{Result, SignalId, Step};
use tracedb_store::{Chunk, Run};

/// A few blocks to each pixel of a wide screen.
pub const BLOCKS_MAX: usize = 4096;
/// Over all signals, at 32 bytes each. A run with many signals gets fewer and longer blocks.
const STRETCHES_MAX: usize = 1 << 19;
/// Shared among the kinds that have more than a few events, at 8 bytes each.
const BINS_MAX: u64 = 1 << 19;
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
        self.low = self.low.min(low);
        self.high = self.high.max(high);
    }
}

/// A signal in a block in which it changes.
#[derive(Clone, Copy, Debug)]
pub struct Stretch {
    pub block: usize,
    pub swing: Swing,
}

pub struct Outline {
    /// The first and the last step of each block, which is `block_chunks` chunks in a row.
    pub blocks: Vec<(u64, u64)>,
    pub change_counts: Vec<u64>,
    /// Events are counted in bins of this many steps.
    pub bin_steps: u64,
    block_chunks: usize,
    chunk_count: usize,
    by_signal: Vec<Vec<Stretch>>,
    by_kind: BTreeMap<String, Vec<u64>>,
}

impl Outline {
    pub fn read(run: &Run, blocks_max: usize) -> Result<Self> {
        let signals = run.catalog()?.signals().len();
        let mut kinds = run.event_counts();
        let blocks = (STRETCHES_MAX / signals.max(1)).clamp(1, blocks_max);
        kinds.retain(|_, count| *count > FEW_EVENTS);
        let bins = (BINS_MAX / kinds.len().max(1) as u64).max(1);
        let mut outline = Self {
            blocks: Vec::new(),
            change_counts: vec![0; signals],
            bin_steps: run.info().steps / bins + 1,
            block_chunks: run.chunk_count().div_ceil(blocks).max(1),
            chunk_count: run.chunk_count(),
            by_signal: vec![Vec::new(); signals],
            by_kind: BTreeMap::new(),
        };
        for index in 0..run.chunk_count() {
            outline.add_chunk(index, &run.chunk(index)?)?;
        }
        for kind in kinds.into_keys() {
            let counts = counts_before_bins(run, kind, outline.bin_steps)?;
            outline.by_kind.insert(kind.to_owned(), counts);
        }
        Ok(outline)
    }

    fn add_chunk(&mut self, index: usize, chunk: &Chunk) -> Result<()> {
        let block = index / self.block_chunks;
        let span = chunk.span();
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

    pub fn bytes(&self) -> usize {
        let stretches: usize = self.by_signal.iter().map(Vec::capacity).sum();
        let bins: usize = self.by_kind.values().map(Vec::capacity).sum();
        stretches * size_of::<Stretch>() + bins * size_of::<u64>()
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

    /// The events in the bins that start before `step`. A kind with few events has no bins.
    pub fn events_before(&self, kind: &str, step: u64) -> Option<u64> {
        let counts = self.by_kind.get(kind)?;
        Some(counts[step.div_ceil(self.bin_steps).min(counts.len() as u64 - 1) as usize])
    }
}

/// How many events come before each bin, up to the one after the last event.
fn counts_before_bins(run: &Run, kind: &str, bin_steps: u64) -> Result<Vec<u64>> {
    let mut events = run.events(kind);
    let mut counts = Vec::new();
    let mut before = 0;
    while before < events.len() {
        let next_bin = events.step(before)?.min(run.last_step()).0 / bin_steps + 1;
        counts.resize(counts.len().max(next_bin as usize), before);
        before = events.count_before(Step(next_bin.saturating_mul(bin_steps)))?.max(before + 1);
    }
    counts.push(before);
    Ok(counts)
}
