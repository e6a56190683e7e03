//! Drives a machine from an input log, and then from lines that have no step yet.

use crate::{Error, Input, LoggedInput, Machine, Outcome, Result, Sink, Step, Stop, Trace};

/// Inputs that are read only when the machine asks. After the last comes [`Input::End`].
pub struct InputSource {
    pub inputs: Box<dyn Iterator<Item = Result<Input>> + Send>,
    /// A person types them, so the sink gets each reply before the next is waited for.
    pub interactive: bool,
}

impl InputSource {
    /// Inputs that are all known beforehand.
    pub fn list(inputs: impl IntoIterator<Item = Input>) -> Self {
        let inputs: Vec<Input> = inputs.into_iter().collect();
        Self { inputs: Box::new(inputs.into_iter().map(Ok)), interactive: false }
    }
}

/// A machine and the inputs that it has not had yet.
pub struct Playback {
    pub machine: Box<dyn Machine>,
    pub trace: Trace,
    /// Counts each input that is given.
    pub inputs_given: u64,
    /// What answers the machine where the log has no answer.
    pub source: Option<InputSource>,
    log: Box<dyn Iterator<Item = Result<LoggedInput>> + Send>,
    next_logged: Option<LoggedInput>,
    has_stopped: bool,
}

impl Playback {
    pub fn new(
        machine: Box<dyn Machine>,
        log: impl Iterator<Item = Result<LoggedInput>> + Send + 'static,
    ) -> Result<Self> {
        let mut playback = Self {
            machine,
            trace: Trace::default(),
            inputs_given: 0,
            source: None,
            log: Box::new(std::iter::empty()),
            next_logged: None,
            has_stopped: false,
        };
        playback.follow(log)?;
        Ok(playback)
    }

    /// Takes `log` in place of the rest of the log so far.
    pub fn follow(
        &mut self,
        log: impl Iterator<Item = Result<LoggedInput>> + Send + 'static,
    ) -> Result<()> {
        self.log = Box::new(log);
        self.has_stopped = false;
        self.next_logged = self.log.next().transpose()?;
        Ok(())
    }

    /// Runs to step `until`, with that step's pokes, or to the ending if that comes first.
    pub fn run_to(&mut self, until: Step, sink: &mut dyn Sink) -> Result<Option<Outcome>> {
        let ending = self.advance(until, sink);
        // What came before an error is kept too.
        let flushed = self.flush(sink);
        ending.and_then(|ending| flushed.map(|()| ending))
    }

    /// Gives an input now, and logs it.
    pub fn give(&mut self, input: Input) -> Result<()> {
        self.machine.give(&input, &mut self.trace)?;
        self.trace.log(self.machine.step(), input);
        self.inputs_given += 1;
        Ok(())
    }

    fn advance(&mut self, until: Step, sink: &mut dyn Sink) -> Result<Option<Outcome>> {
        loop {
            let step = self.machine.step();
            let is_due = |next: &LoggedInput| Step(next.step) <= step && !next.input.is_asked_for();
            while self.give_logged(|next| is_due(next) && next.input != Input::Stop)? {}
            if step >= until {
                return Ok(None);
            }
            if self.next_logged.as_ref().is_some_and(is_due) {
                return self.stop().map(Some);
            }
            let pause = self.next_logged.as_ref().filter(|next| !next.input.is_asked_for());
            let pause = pause.map_or(until, |next| Step(next.step).min(until));
            match self.machine.run(pause, &mut self.trace)? {
                Stop::Ended(outcome) => return Ok(Some(outcome)),
                Stop::NeedsInput if self.machine.step() < pause => self.answer(sink)?,
                Stop::NeedsInput | Stop::Paused => {}
            }
            if self.trace.is_full() {
                self.flush(sink)?;
            }
        }
    }

    /// Takes [`Input::Stop`] on leaving its step, so that a fork can still go on from there.
    fn stop(&mut self) -> Result<Outcome> {
        let step = self.machine.step();
        if let Stop::Ended(outcome) = self.machine.run(step, &mut self.trace)? {
            return Ok(outcome);
        }
        if !std::mem::replace(&mut self.has_stopped, true) {
            self.give(Input::Stop)?;
        }
        Ok(Outcome::normal("stopped", ""))
    }

    fn answer(&mut self, sink: &mut dyn Sink) -> Result<()> {
        if self.give_logged(|next| next.input.is_asked_for())? {
            return Ok(());
        }
        if self.source.as_ref().is_some_and(|source| source.interactive) {
            self.flush(sink)?;
        }
        let Some(source) = &mut self.source else {
            let step = self.machine.step();
            let cause = format!("at step {step} the machine asks for input that the log lacks");
            return Err(Error::invalid(cause));
        };
        let input = source.inputs.next().transpose()?;
        self.give(input.unwrap_or(Input::End))
    }

    /// Gives the log's next entry if it is due, and says whether it was.
    fn give_logged(&mut self, is_due: impl FnOnce(&mut LoggedInput) -> bool) -> Result<bool> {
        let Some(logged) = self.next_logged.take_if(is_due) else { return Ok(false) };
        self.next_logged = self.log.next().transpose()?;
        self.give(logged.input).map(|()| true)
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
