//! A replay's trace, in the two forms that commands need.

use rustc_hash::FxHashMap;
use tracedb_model::{Result, Sink, Step, Trace, Value};

/// Passes on the true changes of a trace: the last value of a step, if it is a new one.
#[derive(Default)]
pub(crate) struct TrueChanges {
    pub names: Vec<String>,
    by_name: FxHashMap<String, usize>,
    /// Our index for each of the source's ids.
    indices: Vec<usize>,
    values: Vec<Value>,
    /// The newest values of the step that is still open.
    open: Vec<(usize, Value)>,
    open_at: Vec<usize>,
    open_step: Step,
}

/// Is given a step, a signal's index and name, and its new value.
pub(crate) type Visit<'a> = &'a mut dyn FnMut(Step, usize, &str, &Value) -> Result<()>;

impl TrueChanges {
    pub fn add(&mut self, trace: &Trace, visit: Visit) -> Result<()> {
        self.indices.truncate(trace.first_signal as usize);
        for signal in &trace.signals {
            let index = *self.by_name.entry(signal.name.clone()).or_insert(self.names.len());
            if index == self.names.len() {
                self.names.push(signal.name.clone());
                self.values.push(Value::Unknown);
                self.open_at.push(0);
            }
            self.indices.push(index);
        }
        for change in &trace.changes {
            if Step(change.step) != self.open_step {
                self.close_step(visit)?;
                self.open_step = Step(change.step);
            }
            let index = self.indices[change.signal.index()];
            let value = trace.value_of(change);
            match self.open.get_mut(self.open_at[index]).filter(|(held, _)| *held == index) {
                Some((_, held)) => *held = value,
                None => {
                    self.open_at[index] = self.open.len();
                    self.open.push((index, value));
                }
            }
        }
        Ok(())
    }

    /// To be called once no more can come for the last step.
    pub fn close_step(&mut self, visit: Visit) -> Result<()> {
        for (index, value) in self.open.drain(..) {
            if self.values[index] != value {
                visit(self.open_step, index, &self.names[index], &value)?;
                self.values[index] = value;
            }
        }
        Ok(())
    }
}

/// A sink that calls a function with each trace.
pub(crate) struct Listener<F>(pub F);

impl<F: FnMut(&Trace) -> Result<()>> Sink for Listener<F> {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        let heard = self.0(trace);
        trace.clear();
        heard
    }
}
