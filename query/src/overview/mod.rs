//! What fits a screen: a signal's least and greatest value, and the number of events, per pixel.
//!
//! A run is read once into an `outline` of bounded size. From then on a request costs about the
//! same however long the run is. `window` says which steps each pixel covers.

mod outline;
mod plot;
#[cfg(test)]
mod tests;
mod window;

use std::sync::{Arc, Mutex};

use tracedb_model::{Result, SignalId};
use tracedb_store::Run;

use self::outline::Outline;
pub use self::plot::Pixel;
pub use self::window::{Axis, Window};
use crate::{Query, Subject};

const OUTLINES_MAX: usize = 4;

/// Is filled by the first request that needs it, while the others wait.
type Slot = Arc<Mutex<Option<Arc<Outline>>>>;

/// Summarises runs for plots and timelines. It keeps the outlines of the last few.
#[derive(Default)]
pub struct Overview {
    outlines: Mutex<Vec<(String, Slot)>>,
}

impl Overview {
    /// A signal in each pixel of the window. What is not stored is replayed, up to a limit.
    ///
    /// No value is ever left out. Where very many chunks are in view, one may show up to 1/160 of
    /// the window from its place.
    pub fn plot(
        &self,
        query: &Query,
        run: &Run,
        name: &str,
        window: &Window,
    ) -> Result<Vec<Pixel>> {
        match Subject::find(run, name)?.stored {
            _ if window.is_empty() => Ok(Vec::new()),
            Some(id) => plot::stored(run, id, &*self.outline(run)?, window),
            None => plot::replayed(query, run, name, window),
        }
    }

    /// How many events of a kind lie in each pixel. One may be counted a pixel early.
    pub fn density(&self, run: &Run, kind: &str, window: &Window) -> Result<Vec<u64>> {
        let (outline, mut events) = (self.outline(run)?, run.events(kind));
        let is_coarse = window.narrowest() >= outline.burst_steps;
        let mut count_before = |step| match is_coarse {
            true => Ok(outline.events_before(kind, step)),
            false => events.count_before(step),
        };
        let mut before = count_before(window.first_step())?;
        let count = |&end: &u64| {
            let through = count_before(end + 1)?;
            Ok(through.saturating_sub(std::mem::replace(&mut before, through)))
        };
        window.ends().iter().map(count).collect()
    }

    /// How often each stored signal changes, by its id. Its first known value counts as one.
    pub fn change_counts(&self, run: &Run) -> Result<Vec<u64>> {
        Ok(self.outline(run)?.change_counts.clone())
    }

    /// The step of a stored signal's first change after `step`, or its last one before it.
    pub fn neighbouring_change(
        &self,
        run: &Run,
        signal: SignalId,
        step: u64,
        is_forward: bool,
    ) -> Result<Option<u64>> {
        let (outline, here) = (self.outline(run)?, run.chunk_at(step)?);
        let stretches = outline.stretches(signal).iter();
        let mut chunks: Vec<usize> = stretches
            .flat_map(|stretch| outline.chunks(stretch))
            .filter(|&chunk| if is_forward { chunk >= here } else { chunk <= here })
            .collect();
        if !is_forward {
            chunks.reverse();
        }
        for chunk in chunks {
            let mut steps = run.chunk(chunk)?.changes(signal)?.steps.into_iter();
            let found = match is_forward {
                true => steps.find(|&at| at > step),
                false => steps.rfind(|&at| at < step),
            };
            if found.is_some() {
                return Ok(found);
            }
        }
        Ok(None)
    }

    fn outline(&self, run: &Run) -> Result<Arc<Outline>> {
        // A digest alone would not do: it leaves out the chunks' bounds, and a growing run has none.
        let info = run.info();
        let key = format!("{:?} {} {} {}", info.digest, info.steps, run.chunk_count(), info.name);
        let slot = {
            let mut outlines = self.outlines.lock().expect("no panic holds the outlines");
            let known = outlines.iter().position(|(other, _)| *other == key);
            let entry = known.map_or_else(|| (key, Slot::default()), |at| outlines.remove(at));
            outlines.truncate(OUTLINES_MAX - 1);
            outlines.insert(0, entry);
            Arc::clone(&outlines[0].1)
        };
        let mut slot = slot.lock().expect("no panic holds an outline");
        match &*slot {
            Some(outline) => Ok(Arc::clone(outline)),
            None => Ok(Arc::clone(slot.insert(Arc::new(Outline::read(run, outline::BLOCKS_MAX)?)))),
        }
    }
}
