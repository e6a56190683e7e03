//! What a program is doing, from what each of its threads waits for.

use std::time::Duration;

/// What a program and its descendants are doing.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub(super) enum Activity {
    /// Blocked on its input, and nothing else can wake it.
    Reading,
    /// Asleep and watching its input among other things, as an event loop does.
    Listening { timer: Option<Duration> },
    /// Running, or waiting for something other than input.
    Working,
    /// The system does not tell.
    Unknown,
}

/// What one thread waits for.
#[derive(Debug, PartialEq, Eq)]
pub(super) enum Wait {
    Busy,
    /// A read of the program's input, with the text by which the system shows it.
    Input(String),
    Child,
    /// Another of the program's threads or processes.
    Peer,
    /// Something that may come from outside the program.
    Events {
        of_input: bool,
        timer: Option<Duration>,
    },
}

impl Wait {
    /// A sleep until some time of day, whose length cannot be seen.
    pub(super) const LONG_SLEEP: Self =
        Self::Events { of_input: false, timer: Some(Duration::from_secs(5)) };
}

impl Activity {
    /// Sums up threads that were all seen at one moment.
    pub(super) fn of(waits: &[Wait]) -> Self {
        let listens =
            |wait: &Wait| matches!(wait, Wait::Input(_) | Wait::Events { of_input: true, .. });
        if waits.contains(&Wait::Busy) || !waits.iter().any(listens) {
            return Self::Working;
        }
        let mut timers = waits.iter().filter_map(|wait| match wait {
            Wait::Events { timer, .. } => Some(*timer),
            _ => None,
        });
        match timers.next() {
            None => Self::Reading,
            Some(first) => Self::Listening { timer: timers.chain([first]).flatten().min() },
        }
    }
}
