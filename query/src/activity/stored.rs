//! The writes and steps that a run has stored.

use std::ops::{ControlFlow, RangeInclusive};

use tracedb_model::{MemoryWrite, Result, Step};
use tracedb_store::Run;

use super::{Activity, Batch, Executed, Need, Pulse, Scanner, Wanted};
use crate::Query;

const BATCH_STEPS: u64 = 1 << 16;

type Chunks = Box<dyn Iterator<Item = Result<Vec<MemoryWrite>>> + Send>;

pub(crate) struct Stored {
    run: Run,
    wanted: Wanted,
    /// The first step that has not been looked at. None after the last.
    from: Option<u64>,
    chunks: Chunks,
}

impl Stored {
    pub(crate) fn new(run: Run) -> Self {
        let wanted = Wanted::all(Activity::Writes, Need::Count);
        Self { run, wanted, from: None, chunks: Box::new(std::iter::empty()) }
    }

    fn next_stretch(&self, pulse: Pulse) -> Result<Option<RangeInclusive<u64>>> {
        self.from.map_or(Ok(None), |from| self.wanted.next_stretch(&self.run, from, pulse))
    }

    fn next_writes(&mut self, pulse: Pulse) -> Result<Option<Batch>> {
        loop {
            if let Some(mut writes) = self.chunks.next().transpose()? {
                writes.last().map_or(Ok(()), |last| pulse(Step(last.step)))?;
                let wanted = &self.wanted;
                writes.retain(|write| wanted.steps.contains(write.step) && wanted.has_write(write));
                return Ok(Some(Batch::Writes(writes)));
            }
            let Some(stretch) = self.next_stretch(pulse)? else { return Ok(None) };
            let mut last = *stretch.end();
            self.from = last.checked_add(1);
            // Stretches that touch are read as one, since a chunk may reach over several.
            while let Some(next) =
                self.next_stretch(pulse)?.filter(|next| *next.start() == last + 1)
            {
                last = *next.end();
                self.from = last.checked_add(1);
            }
            self.chunks = Box::new(self.run.writes(Step(*stretch.start())..=Step(last))?);
        }
    }

    /// A step runs the instruction at the `pc` of the step before.
    fn next_steps(&mut self, pulse: Pulse) -> Result<Option<Batch>> {
        let Some(stretch) = self.next_stretch(pulse)? else { return Ok(None) };
        let first = *stretch.start();
        let last = first.saturating_add(BATCH_STEPS).min(*stretch.end());
        self.from = last.checked_add(1);
        pulse(Step(last))?;

        let query = Query::default();
        let mut pc = query.value(&self.run, "pc", &Step(first - 1).into())?;
        let mut changes = Vec::new();
        query.history(&self.run, "pc", Step(first)..=Step(last), &mut |step, value| {
            changes.push((step.0, value));
            Ok(ControlFlow::Continue(()))
        })?;
        let mut changes = changes.into_iter().peekable();
        let mut steps = Vec::new();
        for step in first..=last {
            if let Some((_, value)) = changes.next_if(|(changed_at, _)| *changed_at < step) {
                pc = value;
            }
            let pc = pc.as_int().and_then(|pc| u64::try_from(pc).ok());
            if self.wanted.steps.contains(step) && pc.is_none_or(|pc| self.wanted.pcs.contains(pc))
            {
                steps.push(Executed { step, pc, instruction: Box::default() });
            }
        }
        Ok(Some(Batch::Steps(steps)))
    }
}

impl Scanner for Stored {
    fn start(&mut self, wanted: Wanted) {
        self.wanted = wanted;
        self.from = Some(0);
        self.chunks = Box::new(std::iter::empty());
    }

    fn next(&mut self, pulse: Pulse) -> Result<Option<Batch>> {
        match self.wanted.activity {
            Activity::Writes => self.next_writes(pulse),
            Activity::Steps => self.next_steps(pulse),
            Activity::Calls => Ok(None),
        }
    }
}
