//! A machine that goes to any step of a run, and tells what it does from there.

use tracedb_model::{
    Address, Depth, Error, ErrorKind, Following, Machine, Playback, Result, Sink, Step, Trace,
    Transfer,
};
use tracedb_store::{Run, RunStatus};

use crate::Replayer;
use crate::seek::{interval, interval_of};

/// To pass over more steps than this, it is worth not following them.
const NEAR_STEPS: u64 = 1 << 12;
/// Stands in [`Trace::pcs`] for a machine that has no `pc`.
pub(crate) const NO_PC: u64 = u64::MAX;

/// Is given what some steps did, and says whether it has room for more.
pub(crate) type Take<'a> = &'a mut dyn FnMut(&Trace) -> bool;

#[derive(Default)]
pub(crate) struct Follower {
    playback: Option<Playback>,
    following: Following,
    /// Whether it has failed or been run past the last step, and so can go nowhere.
    is_spent: bool,
    /// It may run up to here without a seek, which checks a machine that has changed since the run.
    trusted_until: Step,
}

struct Taker<'a> {
    take: Take<'a>,
    has_room: bool,
}

impl Sink for Taker<'_> {
    fn write(&mut self, trace: &mut Trace) -> Result<()> {
        self.has_room &= (self.take)(trace);
        trace.clear();
        if self.has_room { Ok(()) } else { Err(Error::interrupted()) }
    }
}

pub(crate) fn pc_of(machine: &dyn Machine) -> Option<u64> {
    machine.value("pc").ok()?.as_int()?.try_into().ok()
}

fn is_current(run: &Run, playback: &Playback) -> bool {
    playback.machine.profile().version == run.info().profile.version
}

fn apply(playback: &mut Playback, following: &Following) -> Result<()> {
    match playback.machine.inspector() {
        Some(inspector) => inspector.follow(following),
        None => {
            let depth = if following.writes.is_empty() { Depth::Inputs } else { Depth::Full };
            playback.machine.observe(depth, &[], &mut playback.trace)?;
        }
    }
    playback.trace.clear();
    Ok(())
}

impl Follower {
    /// Takes a machine that follows nothing.
    pub(crate) fn of(playback: Playback) -> Self {
        Self { playback: Some(playback), ..Self::default() }
    }

    /// Only after [`Follower::stand_before`].
    pub(crate) fn playback(&mut self) -> &mut Playback {
        self.playback.as_mut().expect("it stands at a step")
    }

    /// Makes `step` the next that it tells of. For step 0 that is its pokes.
    pub(crate) fn stand_before(
        &mut self,
        replayer: &Replayer,
        run: &Run,
        step: u64,
        following: &Following,
    ) -> Result<()> {
        let mut spare = self.playback.take().filter(|_| !self.is_spent);
        self.is_spent = false;
        let Some(target) = Step(step).previous() else {
            let playback = replayer.restore(run, None, None)?;
            if !is_current(run, &playback) {
                replayer.require_agreement(run, 0)?;
            }
            self.trust(run, &playback)?;
            return self.take_up(playback, following);
        };
        let is_near = |playback: &mut Playback| {
            let here = playback.machine.step();
            here <= target && target - here <= NEAR_STEPS && target < self.trusted_until
        };
        if let Some(mut playback) = spare.take_if(is_near) {
            playback.run_to(target, &mut ())?;
            require_step(run, &playback, target)?;
            if self.following == *following {
                self.playback = Some(playback);
                return Ok(());
            }
            return self.take_up(playback, following);
        }
        let snapshot =
            run.snapshot_before(target)?.map(|index| run.snapshot_mark(index)).transpose()?;
        if let Some(playback) = &mut spare
            && target - snapshot.map_or(Step::ZERO, |(step, _)| step.min(target)) > NEAR_STEPS
        {
            apply(playback, &Following::default())?;
        }
        let playback = replayer.seek_with(run, target, spare)?;
        self.trust(run, &playback)?;
        self.take_up(playback, following)
    }

    fn trust(&mut self, run: &Run, playback: &Playback) -> Result<()> {
        self.trusted_until = match is_current(run, playback) {
            true => Step::MAX,
            false => interval(run, interval_of(run, playback.machine.step().next())?)?.1,
        };
        Ok(())
    }

    fn take_up(&mut self, mut playback: Playback, following: &Following) -> Result<()> {
        apply(&mut playback, following)?;
        self.following.clone_from(following);
        self.playback = Some(playback);
        Ok(())
    }

    /// Runs up to `until`, and says whether all of that step has been taken. If not, `take` had no
    /// room, and another call goes on.
    pub(crate) fn run_to(&mut self, run: &Run, until: Step, take: Take) -> Result<bool> {
        let Following { steps, calls, .. } = self.following;
        let playback = self.playback.as_mut().expect("it stands at a step");
        let is_inspected = playback.machine.inspector().is_some();
        let mut taker = Taker { take, has_room: true };
        let ran = if is_inspected {
            playback.run_to(until, &mut taker).map(drop)
        } else if steps || calls {
            run_singly(run, playback, until, calls, &mut taker)
        } else {
            // Such a machine may add writes to its last step as it ends.
            self.is_spent = until == run.last_step() && run.info().status == RunStatus::Complete;
            playback.run_to(until + u64::from(self.is_spent), &mut taker).map(drop)
        };
        let is_whole = match ran {
            Err(error) if error.kind() == ErrorKind::Interrupted && !taker.has_room => Ok(false),
            ran => ran.and_then(|()| require_step(run, playback, until)).map(|()| true),
        };
        self.is_spent |= is_whole.is_err();
        is_whole
    }

    /// Leaves its machine to the next question.
    pub(crate) fn park(&mut self, replayer: &Replayer, run: &Run) {
        if let Some(mut playback) = self.playback.take().filter(|_| !self.is_spent)
            && apply(&mut playback, &Following::default()).is_ok()
        {
            replayer.park(run, playback);
        }
    }
}

pub(crate) fn require_step(run: &Run, playback: &Playback, step: Step) -> Result<()> {
    if playback.machine.step() == step {
        return Ok(());
    }
    let name = run.name();
    Err(Error::invalid(format!(
        "the replay of `{name}` ends before step {step}: see `tracedb replay`"
    )))
}

/// Finds the steps or the calls of a machine that does not tell of them.
fn run_singly(
    run: &Run,
    playback: &mut Playback,
    until: Step,
    wants_calls: bool,
    taker: &mut Taker,
) -> Result<()> {
    let stack_of = |machine: &dyn Machine| match machine.return_addresses() {
        _ if !wants_calls => Ok(Vec::new()),
        // Where there is no `pc`, there are no routines either.
        None if pc_of(machine).is_some() => Err(Error::invalid(format!(
            "the machine of `{}` does not tell of its calls: it needs the method `return_addresses`",
            run.name()
        ))),
        stack => Ok(stack.unwrap_or_default()),
    };
    let top_at = |depth: usize| u64::MAX - depth as u64;
    let mut seen = Trace::default();
    let mut before = stack_of(&*playback.machine)?;
    let mut pc = pc_of(&*playback.machine).unwrap_or(NO_PC);
    for step in playback.machine.step().0 + 1..=until.0 {
        playback.run_to(Step(step), &mut ())?;
        require_step(run, playback, Step(step))?;
        let from = std::mem::replace(&mut pc, pc_of(&*playback.machine).unwrap_or(NO_PC));
        seen.pcs.push(from);
        let after = stack_of(&*playback.machine)?;
        let kept = before.iter().zip(&after).take_while(|(old, new)| old == new).count();
        // Of the calls that a step leaves, only one can be the one that it returns from.
        if let Some(depth) = before[kept..].iter().position(|&back| back == Address(pc)) {
            seen.transfers.push(Transfer::Return { step, to: pc, tops: [top_at(kept + depth); 2] });
        }
        if let Some(back) = after[kept..].last() {
            let top = top_at(after.len() - 1);
            seen.transfers.push(Transfer::Call { step, from, routine: pc, back: back.0, top });
        }
        before = after;
    }
    taker.write(&mut seen)
}
