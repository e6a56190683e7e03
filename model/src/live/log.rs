//! A driver's inputs so far. Saved moments share the part that they have in common.

use std::sync::Arc;

use crate::LoggedInput;

/// The inputs between two saves.
#[derive(Debug)]
struct Part {
    inputs: Vec<LoggedInput>,
    before: Option<Arc<Part>>,
}

impl Drop for Part {
    // A long chain would overflow the stack if each part dropped the next.
    fn drop(&mut self) {
        let mut before = self.before.take();
        while let Some(mut part) = before.and_then(Arc::into_inner) {
            before = part.before.take();
        }
    }
}

#[derive(Clone, Debug)]
pub(super) struct InputLog {
    shared: Option<Arc<Part>>,
    latest: Vec<LoggedInput>,
}

impl From<Vec<LoggedInput>> for InputLog {
    fn from(inputs: Vec<LoggedInput>) -> Self {
        Self { shared: None, latest: inputs }
    }
}

impl InputLog {
    pub(super) fn push(&mut self, input: LoggedInput) {
        self.latest.push(input);
    }

    /// A copy that costs no more than a pointer.
    pub(super) fn share(&mut self) -> Self {
        if !self.latest.is_empty() {
            let inputs = std::mem::take(&mut self.latest);
            self.shared = Some(Arc::new(Part { inputs, before: self.shared.take() }));
        }
        self.clone()
    }

    pub(super) fn to_vec(&self) -> Vec<LoggedInput> {
        let newest_first: Vec<&Part> =
            std::iter::successors(self.shared.as_deref(), |part| part.before.as_deref()).collect();
        let shared = newest_first.into_iter().rev().flat_map(|part| &part.inputs);
        shared.chain(&self.latest).cloned().collect()
    }
}
