//! A session's inputs so far. Saved states share the part that they have in common.

use std::sync::Arc;

use tracedb_model::LoggedInput;

#[derive(Debug)]
struct Stretch {
    inputs: Vec<LoggedInput>,
    before: Option<Arc<Stretch>>,
}

impl Drop for Stretch {
    // A long chain would overflow the stack if each stretch dropped the next.
    fn drop(&mut self) {
        let mut before = self.before.take();
        while let Some(mut stretch) = before.and_then(Arc::into_inner) {
            before = stretch.before.take();
        }
    }
}

#[derive(Clone, Debug, Default)]
pub(super) struct Log {
    shared: Option<Arc<Stretch>>,
    latest: Vec<LoggedInput>,
}

impl Log {
    pub(super) fn push(&mut self, input: LoggedInput) {
        self.latest.push(input);
    }

    /// A copy that costs no more than a pointer.
    pub(super) fn share(&mut self) -> Self {
        if !self.latest.is_empty() {
            let (inputs, before) = (std::mem::take(&mut self.latest), self.shared.take());
            self.shared = Some(Arc::new(Stretch { inputs, before }));
        }
        self.clone()
    }

    pub(super) fn to_vec(&self) -> Vec<LoggedInput> {
        let stretches =
            std::iter::successors(self.shared.as_deref(), |stretch| stretch.before.as_deref());
        let stretches: Vec<_> = stretches.map(|stretch| &stretch.inputs).collect();
        stretches.into_iter().rev().flatten().chain(&self.latest).cloned().collect()
    }
}
