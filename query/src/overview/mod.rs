//! What fits a screen: a signal's least and greatest value, and the number of events, per pixel.
//!
//! A run is read once into an `outline` of bounded size. From then on the cost of a request is
//! bounded too, however long the run is. `window` says which steps each pixel covers.

mod outline;
mod plot;
#[cfg(test)]
mod tests;
mod window;

use tracedb_model::{Result, SignalId, Step};
use tracedb_store::Run;

use self::outline::Outline;
pub use self::plot::Pixel;
pub use self::window::{Axis, Window};
use crate::{Query, Subject};

/// A summary of one run for plots and timelines, of at most some tens of megabytes.
pub struct Overview {
    run: Run,
    outline: Outline,
}

impl Overview {
    /// Reads the head of each chunk of signals, and the steps of the events.
    pub fn read(run: &Run) -> Result<Self> {
        Ok(Self { run: run.clone(), outline: Outline::read(run, outline::BLOCKS_MAX)? })
    }

    /// About how much memory it holds.
    pub fn bytes(&self) -> usize {
        self.outline.bytes()
    }

    /// A signal in each pixel of the window. What is not stored is replayed, up to a limit.
    ///
    /// No value is ever left out. Where very many chunks are in view, one may also show up to 1/160
    /// of the window from its place.
    pub fn plot(&self, query: &Query, name: &str, window: &Window) -> Result<Vec<Pixel>> {
        match Subject::find(&self.run, name)?.stored {
            _ if window.is_empty() => Ok(Vec::new()),
            Some(id) => plot::stored(&self.run, id, &self.outline, window),
            None => plot::replayed(query, &self.run, name, window),
        }
    }

    /// How many events of a kind lie in each pixel. One may be counted a pixel early.
    pub fn density(&self, kind: &str, window: &Window) -> Result<Vec<u64>> {
        let mut count_exactly = self.run.events(kind).into_counter();
        let is_coarse = window.narrowest() >= self.outline.bin_steps;
        let mut count_before = |step| match self.outline.events_before(kind, step) {
            Some(count) if is_coarse => Ok(count),
            _ => count_exactly(Step(step)),
        };
        let mut before = count_before(window.first_step())?;
        let count = |&end: &u64| {
            let through = count_before(end + 1)?;
            Ok(through.saturating_sub(std::mem::replace(&mut before, through)))
        };
        window.ends().iter().map(count).collect()
    }

    /// How often a stored signal changes. Its first known value counts as one.
    pub fn change_count(&self, signal: SignalId) -> u64 {
        self.outline.change_counts.get(signal.index()).copied().unwrap_or(0)
    }

    /// The step of a stored signal's first change after `step`.
    pub fn change_after(&self, signal: SignalId, step: Step) -> Result<Option<Step>> {
        let here = self.run.chunk_at(step)?;
        let chunks = self.outline.changing_chunks(signal).filter(|&chunk| chunk >= here);
        self.first_found(signal, chunks, |steps| steps.iter().copied().find(|&at| at > step.0))
    }

    /// The step of a stored signal's last change before `step`.
    pub fn change_before(&self, signal: SignalId, step: Step) -> Result<Option<Step>> {
        let here = self.run.chunk_at(step)?;
        let chunks = self.outline.changing_chunks(signal).rev().filter(|&chunk| chunk <= here);
        self.first_found(signal, chunks, |steps| steps.iter().copied().rfind(|&at| at < step.0))
    }

    fn first_found(
        &self,
        signal: SignalId,
        mut chunks: impl Iterator<Item = usize>,
        find: impl Fn(&[u64]) -> Option<u64>,
    ) -> Result<Option<Step>> {
        let look = |chunk| Ok(find(&self.run.chunk(chunk)?.changes(signal)?.steps).map(Step));
        chunks.find_map(|chunk| look(chunk).transpose()).transpose()
    }
}
