//! What a live machine has been given, and what it has done.

use std::collections::{BTreeMap, VecDeque};
use std::sync::Arc;

use tracedb_model::{Event, LoggedInput, Outcome, Step, Trace, Turn, kinds};

/// A session holds so many of the latest events of each kind. A run that is kept has them all.
const HELD_EVENTS_MAX: usize = 10_000;
const HELD_BYTES_MAX: usize = 4 << 20;
/// One request gives back so much of the end of its output.
const OUTPUT_BYTES_MAX: usize = 1 << 20;

#[derive(Clone, Default)]
pub struct Past {
    pub inputs: Vec<LoggedInput>,
    pub events: BTreeMap<String, Heard>,
    pub turn: u64,
    pub output_bytes: u64,
    /// Whether the machine has used up what it was given.
    pub is_asking: bool,
    pub ending: Option<Outcome>,
}

/// The events of one kind.
#[derive(Clone, Default)]
pub struct Heard {
    pub count: u64,
    latest: VecDeque<Arc<Event>>,
    bytes: usize,
}

fn weight(event: &Event) -> usize {
    event.fields_json.len() + event.payload.len()
}

impl Heard {
    pub fn latest(&self) -> impl Iterator<Item = &Event> {
        self.latest.iter().map(Arc::as_ref)
    }

    fn push(&mut self, event: Event) {
        self.count += 1;
        self.bytes += weight(&event);
        self.latest.push_back(Arc::new(event));
        while self.latest.len() > HELD_EVENTS_MAX || self.bytes > HELD_BYTES_MAX {
            self.bytes -= self.latest.pop_front().map_or(0, |event| weight(&event));
        }
    }
}

impl Past {
    /// Empties a trace, and adds what the program wrote to `output`.
    pub fn take_in(&mut self, trace: &mut Trace, output: &mut Vec<u8>) {
        for event in &trace.events {
            let (kind, payload) =
                (String::from_utf8_lossy(trace.kind_of(event)), trace.payload_of(event));
            self.turn += u64::from(kind == kinds::INPUT);
            let heard = Event {
                step: Step(event.step),
                turn: Turn(self.turn),
                fields_json: String::from_utf8_lossy(trace.fields_of(event)).into_owned(),
                payload: if kind == kinds::FRAME { Vec::new() } else { payload.to_vec() },
                ..Event::default()
            };
            if kind == kinds::OUTPUT {
                self.output_bytes += payload.len() as u64;
                output.extend_from_slice(payload);
            }
            match self.events.get_mut(&*kind) {
                Some(of_kind) => of_kind.push(heard),
                None => self.events.entry(kind.into_owned()).or_default().push(heard),
            }
        }
        if output.len() > 2 * OUTPUT_BYTES_MAX {
            output.drain(..output.len() - OUTPUT_BYTES_MAX);
        }
        trace.clear();
    }
}
