//! What a live machine is run until, and the search for the first step at which that holds.

use tracedb_model::{SignalId, Step, Trace, Value};
use tracedb_query::diff::Condition;

/// What to run until. It is first tested after one step.
#[derive(Clone, Debug)]
pub enum Until {
    Holds(Condition),
    /// A symbol or an expression has another value than at the start.
    Changes(String),
    /// An event of this kind happens.
    Event(String),
}

impl Until {
    /// The symbols and expressions that it depends on.
    pub(super) fn subjects(&self) -> Vec<&str> {
        match self {
            Self::Holds(condition) => condition.signals().collect(),
            Self::Changes(name) => vec![name],
            Self::Event(_) => Vec::new(),
        }
    }
}

/// Reads a machine's traces for the first step after `start` at which an [`Until`] holds.
pub(super) struct UntilFinder<'a> {
    until: &'a Until,
    start: Step,
    /// The signal of each subject.
    signals: Vec<Option<SignalId>>,
    values_at_start: Vec<Value>,
    values: Vec<Value>,
    /// The step since which `values` hold.
    since: Step,
}

impl<'a> UntilFinder<'a> {
    /// `signals` and `values` are those of [`Until::subjects`] at `start`.
    pub(super) fn new(
        until: &'a Until,
        start: Step,
        signals: Vec<Option<SignalId>>,
        values: Vec<Value>,
    ) -> Self {
        Self { until, start, signals, values_at_start: values.clone(), values, since: start }
    }

    /// Reads the next trace, which goes up to step `reached`.
    pub(super) fn find(&mut self, trace: &Trace, reached: Step) -> Option<Step> {
        if let Until::Event(kind) = self.until {
            let of_kind = trace.events.iter().filter(|it| trace.kind_of(it) == kind.as_bytes());
            return of_kind.map(|event| Step(event.step)).find(|&step| step > self.start);
        }
        for change in &trace.changes {
            if !self.signals.contains(&Some(change.signal)) {
                continue;
            }
            let changed_at = Step(change.step);
            if changed_at > self.since {
                if let Some(step) = self.holds_before(changed_at) {
                    return Some(step);
                }
                self.since = changed_at;
            }
            for (value, signal) in self.values.iter_mut().zip(&self.signals) {
                if *signal == Some(change.signal) {
                    *value = trace.value_of(change);
                }
            }
        }
        self.holds_before(reached + 1)
    }

    /// The first step before `end` at which the present values count, if they fit.
    fn holds_before(&self, end: Step) -> Option<Step> {
        let holds = match self.until {
            Until::Holds(condition) => condition.holds(&self.values),
            Until::Changes(_) | Until::Event(_) => self.values != self.values_at_start,
        };
        let step = self.since.max(self.start + 1);
        (holds && step < end).then_some(step)
    }
}
