//! Puts what a tracer reports into the trace.

use std::collections::{BTreeSet, HashMap};
use std::sync::mpsc::Receiver;

use tracedb_ingest::EmitLine;
use tracedb_model::{Labels, LossCause, Result, Signal, SignalId, Step, Value, kinds, some_of};

use super::Journal;
use crate::native::{Finding, Report};
use crate::ticks::{KEYS, Ticks};

/// After this many reports, the program's pipes get a turn.
const REPORTS_AT_A_TIME: usize = 256;

/// The recorder's end of a tracer.
pub(crate) struct Reports {
    receiver: Receiver<Report>,
    /// None until the program's names are found. A run that never gets so far is not stored.
    ids: Option<Vec<SignalId>>,
    /// A program that loads a library anew declares its signals again.
    declared: HashMap<String, SignalId>,
    pub finding: Option<Finding>,
    pub is_released: bool,
}

impl Reports {
    pub(crate) fn new(receiver: Receiver<Report>) -> Self {
        Self { receiver, ids: None, declared: HashMap::new(), finding: None, is_released: false }
    }

    pub(crate) fn is_ready(&self) -> bool {
        self.ids.is_some()
    }
}

impl Journal<'_> {
    /// Takes some reports, and says whether more may be waiting.
    pub(super) fn follow_reports(&mut self) -> Result<bool> {
        for _ in 0..REPORTS_AT_A_TIME {
            let Some(reports) = &mut self.reports else { return Ok(false) };
            let Ok(report) = reports.receiver.try_recv() else { return Ok(false) };
            match report {
                Report::Found(finding) => reports.finding = Some(*finding),
                Report::Released => reports.is_released = true,
                Report::Ready { signals, labels } => self.declare(signals, labels),
                Report::LeftOut(parts) => self.leave_out(&parts),
                Report::Tick { changes, emitted_bytes } => {
                    while self.follow_emitted(emitted_bytes)? {}
                    self.add_tick(changes);
                }
                Report::Event { kind, fields } => {
                    let step = self.move_to_open_step();
                    self.trace.event(step, kind, &[], |written| {
                        for (name, value) in &fields {
                            written.put(name, value);
                        }
                    });
                }
                Report::Warning(warning) => self.warn(&warning),
                Report::Failed(error) => return Err(error),
            }
            if self.trace.is_full() {
                self.hand_over()?;
            }
        }
        Ok(true)
    }

    fn declare(&mut self, signals: Vec<Signal>, labels: Labels) {
        let Some(reports) = &mut self.reports else { return };
        let id_of = |signal: Signal| {
            let known = reports.declared.entry(signal.name.clone());
            *known.or_insert_with(|| self.trace.declare(signal))
        };
        reports.ids = Some(signals.into_iter().map(id_of).collect());
        self.trace.labels.extend(labels);
    }

    fn leave_out(&mut self, parts: &BTreeSet<String>) {
        for part in parts {
            self.emit_reader.losses().add(part, LossCause::Dropped, Step::ZERO);
        }
        self.warn(&format!(
            "some values within {} cannot be read, and are not stored",
            some_of(parts)
        ));
    }

    fn add_tick(&mut self, changes: Vec<(usize, Value)>) {
        let step = self.move_to_open_step();
        let ids = self.reports.as_ref().and_then(|reports| reports.ids.as_ref());
        let (Some(ids), Some(ticks)) = (ids, &mut self.ticks) else { return };
        for (signal, value) in changes {
            self.trace.set(step, ids[signal], value);
        }
        self.trace.event(step, kinds::TICK, &[], |fields| {
            if let Some(keys) = ticks.next_keys() {
                fields.put(KEYS, keys);
            }
        });
        ticks.close(step);
    }

    /// After the last tick that is its step, and there is no further one.
    fn move_to_open_step(&mut self) -> Step {
        if !self.has_last_tick() {
            self.trace.step = self.ticks.as_ref().map_or(self.trace.step, Ticks::open_step);
        }
        self.trace.step
    }

    /// A traced program may emit lines too, but its ticks and steps are the tracer's.
    pub(super) fn add_to_traced_tick(&mut self, mut line: EmitLine) -> Result<()> {
        if line.is_event(kinds::TICK) || line.step().is_some() {
            self.warn("--tick counts the ticks and the steps, so those that the program emits are left out");
        }
        if line.is_event(kinds::TICK) {
            return Ok(());
        }
        line.set_step(None);
        let step = self.move_to_open_step();
        self.emit_reader.add(line, step, &mut self.trace)
    }
}
