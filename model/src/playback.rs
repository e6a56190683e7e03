//! Drives a machine from an input log.

use crate::{Error, Input, LoggedInput, Machine, Outcome, Result, Sink, Stop, Trace};

/// A machine and the rest of its input log.
pub struct Playback {
    pub machine: Box<dyn Machine>,
    pub trace: Trace,
    inputs: Box<dyn Iterator<Item = Result<LoggedInput>> + Send>,
    next_input: Option<LoggedInput>,
}

impl Playback {
    pub fn new(
        machine: Box<dyn Machine>,
        inputs: impl Iterator<Item = Result<LoggedInput>> + Send + 'static,
    ) -> Result<Self> {
        let mut inputs = Box::new(inputs);
        let next_input = inputs.next().transpose()?;
        Ok(Self { machine, trace: Trace::default(), inputs, next_input })
    }

    /// Runs to step `until`, with that step's pokes, or to the ending if that comes first.
    pub fn run_to(&mut self, until: u64, sink: &mut dyn Sink) -> Result<Option<Outcome>> {
        loop {
            let step = self.machine.step();
            let is_due = |next: &LoggedInput| next.step <= step && !next.input.is_asked_for();
            while self.next_input.as_ref().is_some_and(is_due) {
                self.give_next()?;
            }
            if step >= until {
                return self.flush(sink).map(|()| None);
            }
            let pause = self.next_input.as_ref().filter(|next| !next.input.is_asked_for());
            let pause = pause.map_or(until, |next| next.step.min(until));
            match self.machine.run(pause, &mut self.trace)? {
                Stop::Ended(outcome) => return self.flush(sink).map(|()| Some(outcome)),
                Stop::NeedsInput if self.machine.step() < pause => self.answer()?,
                Stop::NeedsInput | Stop::Paused => {}
            }
            if self.trace.is_full() {
                self.flush(sink)?;
            }
        }
    }

    fn answer(&mut self) -> Result<()> {
        if !self.next_input.as_ref().is_some_and(|next| next.input.is_asked_for()) {
            let step = self.machine.step();
            let cause = format!("at step {step} the machine asks for input that the log lacks");
            return Err(Error::invalid(cause));
        }
        self.give_next()
    }

    fn give_next(&mut self) -> Result<()> {
        let following = self.inputs.next().transpose()?;
        let input = std::mem::replace(&mut self.next_input, following);
        let input = input.map_or(Input::End, |logged| logged.input);
        self.machine.give(&input, &mut self.trace)?;
        self.trace.log(self.machine.step(), input);
        Ok(())
    }

    fn flush(&mut self, sink: &mut dyn Sink) -> Result<()> {
        self.trace.step = self.machine.step();
        sink.write(&mut self.trace)
    }
}

/// Throws away what it is given.
impl Sink for () {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        trace.clear();
        Ok(())
    }
}
