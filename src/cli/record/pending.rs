//! A run that is begun only once its source has something to store, so that a file of the wrong
//! format or a missing program leaves nothing behind.

use anyhow::Result;
use tracedb_model::{Error, Outcome, Profile, Recipe, Sink, Trace};
use tracedb_store::{NewRun, RunInfo, RunWriter};

use crate::cli::Context;
use crate::cli::output::note;

pub struct PendingRun<'a> {
    cx: &'a Context,
    start: (NewRun, Profile, Recipe),
    writer: Option<RunWriter>,
    on_trace: &'a dyn Fn(&Trace),
}

impl<'a> PendingRun<'a> {
    /// Refuses a name that is taken, before any work is done.
    pub fn new(
        cx: &'a Context,
        start: (NewRun, Profile, Recipe),
        on_trace: &'a dyn Fn(&Trace),
    ) -> Result<Self> {
        if cx.db().exists() {
            cx.store_to_write()?.check_name(&start.0)?;
        }
        Ok(Self { cx, start, writer: None, on_trace })
    }

    /// Completes the run with its last recipe, its outcome and its warnings, or else leaves it
    /// incomplete and says so.
    pub fn end(self, ending: Result<(Recipe, Outcome, Vec<String>), Error>) -> Result<RunInfo> {
        let tell = |text: String| {
            if !self.cx.is_batch {
                note(text);
            }
        };
        match (ending, self.writer) {
            (Ok((recipe, outcome, warnings)), Some(mut writer)) => {
                warnings.iter().for_each(|warning| tell(format!("warning: {warning}")));
                writer.update_recipe(recipe)?;
                Ok(writer.finish(outcome)?)
            }
            (Ok(_), None) => unreachable!("a source writes its last step"),
            (Err(error), writer) => {
                super::note_kept(self.cx, writer.and_then(|writer| writer.abandon().ok()));
                Err(error.into())
            }
        }
    }
}

impl Sink for PendingRun<'_> {
    fn write(&mut self, trace: &mut Trace) -> tracedb_model::Result<()> {
        (self.on_trace)(trace);
        let writer = match &mut self.writer {
            Some(writer) => writer,
            None => {
                let store = self
                    .cx
                    .store_to_write()
                    .map_err(|error| Error::invalid(format!("{error:#}")))?;
                let (new, profile, recipe) = self.start.clone();
                self.writer.insert(store.begin(new, profile, recipe)?)
            }
        };
        writer.write(trace)
    }
}
