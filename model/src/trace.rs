//! The buffer that every source fills and the store empties.

use std::ops::Range;

use crate::speed::prefetch;
use crate::{
    Fields, Frame, Input, Labels, LoggedInput, Result, Signal, SignalId, Step, Tag, Transfer,
    Value, kinds,
};

/// Small enough to stay in the processor's cache on the way to the encoder.
const FULL_RECORDS: usize = 1 << 14;
const FULL_BYTES: usize = 1 << 18;
/// How far ahead of their end the events and their bytes are fetched.
const EVENTS_AHEAD: usize = 8;
const BYTES_AHEAD: usize = 384;

/// A signal takes a value, in the form of [`Value::pack`].
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub struct Change {
    pub step: u64,
    pub bits: u64,
    pub signal: SignalId,
    pub tag: Tag,
}

/// One write to memory, whether or not it changed it.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq)]
pub struct MemoryWrite {
    pub step: u64,
    pub address: u64,
    pub old: u64,
    pub new: u64,
    /// The address of the instruction that wrote.
    pub pc: u64,
    /// From 1 to 8.
    pub bytes: u8,
}

/// An event whose fields and payload lie in the buffer of its [`Trace`].
#[derive(Clone, Debug)]
pub struct TraceEvent {
    pub step: u64,
    kind: Range<u32>,
    fields: Range<u32>,
    payload: Range<u32>,
}

/// Takes what a source has put in a [`Trace`].
pub trait Sink {
    /// Empties `trace`, which the source then goes on filling.
    fn write(&mut self, trace: &mut Trace) -> Result<()>;
}

/// What happened over some steps.
///
/// Within each list steps never fall, and nothing is earlier than the last `step` that a sink has
/// seen. Setting a signal to the value that it has, or twice in a step, is harmless: the store
/// keeps the last value of a step, and only if it is a change.
#[derive(Debug, Default)]
pub struct Trace {
    /// The step that the source has reached. Whoever drives the source keeps it up to date.
    pub step: Step,
    /// The id of `signals[0]`.
    pub first_signal: u32,
    /// Signals declared since the trace was last emptied. A name may be declared again.
    pub signals: Vec<Signal>,
    pub labels: Labels,
    pub changes: Vec<Change>,
    pub texts: Vec<String>,
    pub events: Vec<TraceEvent>,
    pub writes: Vec<MemoryWrite>,
    /// For each `input` event, the step at which the turn before it ended.
    pub turn_ends: Vec<u64>,
    /// What the driver gave the source.
    pub inputs: Vec<LoggedInput>,
    /// Pairs of a step and its line in an imported file.
    pub source_lines: Vec<(u64, u64)>,
    /// The `pc` of each step, and the calls and returns, while a replay follows those. No run stores them.
    #[doc(hidden)]
    pub pcs: Vec<u64>,
    #[doc(hidden)]
    pub transfers: Vec<Transfer>,
    bytes: Vec<u8>,
    text_bytes: usize,
}

impl Trace {
    pub fn declare(&mut self, signal: Signal) -> SignalId {
        self.signals.push(signal);
        SignalId(self.first_signal + self.signals.len() as u32 - 1)
    }

    #[inline]
    pub fn set_int(&mut self, step: Step, signal: SignalId, int: i64) {
        self.changes.push(Change { step: step.0, bits: int as u64, signal, tag: Tag::Int });
    }

    #[inline]
    pub fn set_unsigned(&mut self, step: Step, signal: SignalId, bits: u64) {
        let tag = if bits > i64::MAX as u64 { Tag::Large } else { Tag::Int };
        self.changes.push(Change { step: step.0, bits, signal, tag });
    }

    pub fn set(&mut self, step: Step, signal: SignalId, value: Value) {
        let (tag, mut bits) = value.pack();
        if let Value::Text(text) = value {
            bits = self.texts.len() as u64;
            self.text_bytes += text.len();
            self.texts.push(text);
        }
        self.changes.push(Change { step: step.0, bits, signal, tag });
    }

    /// Adds an event of any kind but `input`, which [`Trace::input`] adds.
    #[inline(always)]
    pub fn event(
        &mut self,
        step: Step,
        kind: &str,
        payload: &[u8],
        fill: impl FnOnce(&mut Fields<'_>),
    ) {
        prefetch(&self.events, self.events.len() + EVENTS_AHEAD);
        prefetch(&self.bytes, self.bytes.len() + BYTES_AHEAD);
        let kind = self.append(|bytes| bytes.extend_from_slice(kind.as_bytes()));
        let fields = self.append(|bytes| Fields::write(bytes, fill));
        let payload = self.append(|bytes| bytes.extend_from_slice(payload));
        self.events.push(TraceEvent { step: step.0, kind, fields, payload });
    }

    /// The program takes `text` at `step`. It asked at `asked_at`, where the turn before ends.
    pub fn input(&mut self, asked_at: Step, step: Step, text: &[u8]) {
        self.turn_ends.push(asked_at.0);
        self.event(step, kinds::INPUT, text, |_| {});
    }

    pub fn output(&mut self, step: Step, bytes: &[u8]) {
        self.event(step, kinds::OUTPUT, bytes, |_| {});
    }

    pub fn frame(&mut self, step: Step, frame: &Frame) {
        self.event(step, kinds::FRAME, &frame.to_bytes(), |fields| {
            fields.put("width", frame.width).put("height", frame.height);
        });
    }

    /// Adds to the input log.
    pub fn log(&mut self, step: Step, input: Input) {
        self.inputs.push(LoggedInput { step: step.0, input });
    }

    /// Says which line of an imported file holds `step`. Later steps follow one to a line, until
    /// the next call.
    pub fn source_line(&mut self, step: Step, line: u64) {
        self.source_lines.push((step.0, line));
    }

    /// Whether the source should hand the trace to its sink soon.
    #[inline]
    pub fn is_full(&self) -> bool {
        let records = self.changes.len() + self.events.len() + self.writes.len();
        records + self.inputs.len() + self.source_lines.len() >= FULL_RECORDS
            || self.bytes.len() + self.text_bytes >= FULL_BYTES
    }

    /// Forgets the contents. The step stays, and so do the ids of declared signals.
    pub fn clear(&mut self) {
        self.first_signal += self.signals.len() as u32;
        self.signals.clear();
        self.labels.clear();
        self.changes.clear();
        self.texts.clear();
        self.events.clear();
        self.writes.clear();
        self.turn_ends.clear();
        self.inputs.clear();
        self.source_lines.clear();
        self.pcs.clear();
        self.transfers.clear();
        self.bytes.clear();
        self.text_bytes = 0;
    }

    /// Moves the contents out, and goes on in the allocations of `spare`.
    pub fn take_into(&mut self, mut spare: Self) -> Self {
        spare.clear();
        spare.step = self.step;
        spare.first_signal = self.first_signal + self.signals.len() as u32;
        std::mem::replace(self, spare)
    }

    pub fn value_of(&self, change: &Change) -> Value {
        Value::unpack(change.tag, change.bits, &self.texts)
    }

    /// The name of the event's kind, as UTF-8.
    #[inline]
    pub fn kind_of(&self, event: &TraceEvent) -> &[u8] {
        self.slice(&event.kind)
    }

    /// The event's fields as a JSON object, or nothing.
    #[inline]
    pub fn fields_of(&self, event: &TraceEvent) -> &[u8] {
        self.slice(&event.fields)
    }

    #[inline]
    pub fn payload_of(&self, event: &TraceEvent) -> &[u8] {
        self.slice(&event.payload)
    }

    #[inline]
    fn slice(&self, range: &Range<u32>) -> &[u8] {
        &self.bytes[range.start as usize..range.end as usize]
    }

    #[inline(always)]
    fn append(&mut self, write: impl FnOnce(&mut Vec<u8>)) -> Range<u32> {
        let start = self.bytes.len() as u32;
        write(&mut self.bytes);
        start..self.bytes.len() as u32
    }
}
