//! A started program, which only its tracer may wait for if it has one.

use std::io;
use std::os::unix::process::ExitStatusExt;
use std::process::{Child, Command, ExitStatus};

use nix::sys::signal::Signal;

use crate::native::{Traced, Tracing};
use crate::reply::Exit;

pub(super) enum Process {
    Plain(Child),
    Traced(Traced),
}

impl Process {
    pub(super) fn start(
        command: Command,
        spawn: impl FnOnce(Command) -> io::Result<Child> + Send + 'static,
        tracing: Option<Tracing>,
    ) -> io::Result<Self> {
        match tracing {
            Some(tracing) => Traced::start(command, spawn, tracing).map(Self::Traced),
            None => spawn(command).map(Self::Plain),
        }
    }

    pub(super) fn id(&self) -> u32 {
        match self {
            Self::Plain(child) => child.id(),
            Self::Traced(traced) => traced.id(),
        }
    }

    /// A traced program does not begin before this.
    pub(super) fn let_go(&mut self) {
        if let Self::Traced(traced) = self {
            traced.let_go();
        }
    }

    pub(super) fn exit(&mut self) -> io::Result<Option<Exit>> {
        match self {
            Self::Plain(child) => Ok(child.try_wait()?.map(Exit::from)),
            Self::Traced(traced) => Ok(traced.exit()),
        }
    }

    /// Returns once the program is gone.
    pub(super) fn kill(&mut self) {
        match self {
            // This fails only if there is nothing left to kill.
            Self::Plain(child) => drop(child.kill().and_then(|()| child.wait())),
            Self::Traced(traced) => traced.kill(),
        }
    }
}

impl From<ExitStatus> for Exit {
    fn from(status: ExitStatus) -> Self {
        let Some(number) = status.signal() else {
            return Self::Code(status.code().unwrap_or_default());
        };
        Self::Signal(
            Signal::try_from(number).map_or(format!("signal {number}"), |name| name.to_string()),
        )
    }
}
