//! Replays a stretch of steps a piece at a time, and keeps the rows that are wanted.

use std::ops::RangeInclusive;
use std::sync::Arc;

use tracedb_model::{Following, Result, Step, Trace, Transfer};
use tracedb_query::activity::{Activity, Batch, Call, Executed, Need, Wanted};
use tracedb_store::Run;

use super::follower::{Follower, NO_PC, pc_of};
use crate::Replayer;

/// A piece ends once it has about this many rows.
pub(super) const PIECE_ROWS: usize = 1 << 14;
/// The first piece of a scan is short, so that `LIMIT` costs little. Each is twice the last.
pub(super) const FIRST_PIECE_STEPS: u64 = 1 << 8;

/// A piece takes a few milliseconds at most, and has about as many rows as it should.
fn piece_steps_max(activity: Activity, is_inspected: bool) -> u64 {
    match activity {
        Activity::Writes if is_inspected => 1 << 20,
        Activity::Calls if is_inspected => 1 << 17,
        _ => 1 << 14,
    }
}

/// The steps of one interval that are still to be read.
pub(super) struct Job {
    next: u64,
    last: u64,
    piece_steps: u64,
    /// The step that the machine was on its way to when a piece became full.
    heading_for: Option<u64>,
}

impl Job {
    pub(super) fn new(steps: &RangeInclusive<u64>, piece_steps: u64) -> Self {
        Self { next: *steps.start(), last: *steps.end(), piece_steps, heading_for: None }
    }
}

pub(super) enum Rows {
    Batch(Batch),
    /// All of them, for calls whose returns are wanted.
    Transfers(Vec<Transfer>),
}

pub(super) struct Piece {
    pub(super) rows: Rows,
    pub(super) steps: RangeInclusive<u64>,
    /// Whether it is its job's last.
    pub(super) is_last: bool,
}

pub(super) struct Reader {
    pub(super) replayer: Arc<Replayer>,
    pub(super) run: Run,
    follower: Follower,
    /// It comes behind, and stops before each step whose instruction is wanted.
    describer: Follower,
}

impl Drop for Reader {
    fn drop(&mut self) {
        self.follower.park(&self.replayer, &self.run);
    }
}

impl Reader {
    pub(super) fn new(replayer: Arc<Replayer>, run: Run, follower: Follower) -> Self {
        Self { replayer, run, follower, describer: Follower::default() }
    }

    /// The job must not have had its last piece.
    pub(super) fn read(&mut self, wanted: &Wanted, job: &mut Job) -> Result<Piece> {
        let describes = wanted.activity == Activity::Steps && wanted.need == Need::All;
        let describes_all = describes && wanted.pcs.is_all();
        let first = job.next;
        let until = match job.heading_for.take() {
            Some(until) => until,
            None => {
                let following =
                    if describes_all { Following::default() } else { following(wanted) };
                self.follower.stand_before(&self.replayer, &self.run, first, &following)?;
                let is_inspected = self.follower.playback().machine.inspector().is_some();
                let steps = job.piece_steps.min(piece_steps_max(wanted.activity, is_inspected));
                job.piece_steps = 2 * steps;
                let span_end =
                    wanted.steps.onward(first).first().map_or(job.last, |span| *span.end());
                first.saturating_add(steps - 1).min(span_end).min(job.last)
            }
        };
        let mut rows = no_rows(wanted);
        let mut is_whole = true;
        if describes_all {
            let steps = (first..=until)
                .map(|step| describe(&mut self.follower, &self.replayer, &self.run, step));
            rows = Rows::Batch(Batch::Steps(steps.collect::<Result<_>>()?));
        } else {
            let mut next_step = first;
            let take =
                &mut |trace: &Trace| add(&mut rows, wanted, trace, &mut next_step) < PIECE_ROWS;
            is_whole = self.follower.run_to(&self.run, Step(until), take)?;
        }
        if let Rows::Batch(Batch::Steps(steps)) = &mut rows
            && describes
            && !describes_all
        {
            for executed in steps {
                *executed =
                    describe(&mut self.describer, &self.replayer, &self.run, executed.step)?;
            }
        }
        if !is_whole {
            let reached = self.follower.playback().machine.step().0;
            job.heading_for = Some(until);
            job.next = reached + 1;
            return Ok(Piece { rows, steps: first..=reached, is_last: false });
        }
        let next =
            wanted.steps.onward(until + 1).first().map(|span| (until + 1).max(*span.start()));
        job.next = next.unwrap_or(u64::MAX);
        Ok(Piece { rows, steps: first..=until, is_last: job.next > job.last })
    }
}

fn following(wanted: &Wanted) -> Following {
    match wanted.activity {
        Activity::Writes => {
            Following { writes: wanted.addresses.ranges().to_vec(), ..Following::default() }
        }
        Activity::Steps => Following { steps: true, ..Following::default() },
        Activity::Calls => Following { calls: true, ..Following::default() },
    }
}

fn describe(
    follower: &mut Follower,
    replayer: &Replayer,
    run: &Run,
    step: u64,
) -> Result<Executed> {
    follower.stand_before(replayer, run, step, &Following::default())?;
    let playback = follower.playback();
    let symbols = run.symbols()?;
    let pc = pc_of(&*playback.machine);
    let foreseen = match playback.machine.inspector() {
        Some(inspector) => inspector.instruction(symbols),
        None => playback.machine.explain("", symbols).instruction,
    };
    playback.run_to(Step(step), &mut ())?;
    let interrupt = playback.machine.inspector().and_then(|it| it.taken_interrupt());
    Ok(Executed { step, pc, instruction: interrupt.unwrap_or(foreseen).into() })
}

fn no_rows(wanted: &Wanted) -> Rows {
    Rows::Batch(match (wanted.activity, wanted.need) {
        (_, Need::Count) => Batch::Count(0),
        (Activity::Writes, _) => Batch::Writes(Vec::new()),
        (Activity::Steps, _) => Batch::Steps(Vec::new()),
        (Activity::Calls, Need::Numbers) => Batch::Calls(Vec::new()),
        (Activity::Calls, Need::All) => return Rows::Transfers(Vec::new()),
    })
}

/// The call that a transfer is, if it is one and is wanted.
#[inline]
pub(super) fn wanted_call(wanted: &Wanted, transfer: &Transfer) -> Option<Call> {
    let &Transfer::Call { step, from, routine, .. } = transfer else { return None };
    let is_wanted = wanted.routines.contains(routine) && wanted.pcs.contains(from);
    is_wanted.then_some(Call { step, return_step: None, routine, from })
}

/// Adds what is wanted of a trace, and gives how many rows take up memory by now. `next_step` is
/// the step of the trace's first `pc`.
fn add(rows: &mut Rows, wanted: &Wanted, trace: &Trace, next_step: &mut u64) -> usize {
    let takes_all = wanted.takes_all_places();
    let writes = trace.writes.iter().filter(|write| takes_all || wanted.has_write(write));
    let calls = trace.transfers.iter().filter_map(|transfer| wanted_call(wanted, transfer));
    let steps =
        (*next_step..).zip(&trace.pcs).filter(|&(_, &pc)| takes_all || wanted.pcs.contains(pc));
    *next_step += trace.pcs.len() as u64;
    match rows {
        Rows::Batch(Batch::Count(count)) => {
            *count += match wanted.activity {
                Activity::Writes if takes_all => trace.writes.len(),
                Activity::Writes => writes.count(),
                Activity::Steps => steps.count(),
                Activity::Calls => calls.count(),
            };
            // A piece of a machine that writes whole screens must still end soon.
            return *count / 64;
        }
        Rows::Batch(Batch::Writes(all)) if takes_all => all.extend_from_slice(&trace.writes),
        Rows::Batch(Batch::Writes(all)) => all.extend(writes),
        Rows::Batch(Batch::Calls(all)) => all.extend(calls),
        Rows::Batch(Batch::Steps(all)) => all.extend(steps.map(|(step, &pc)| Executed {
            step,
            pc: Some(pc).filter(|&pc| pc != NO_PC),
            instruction: Box::default(),
        })),
        Rows::Transfers(all) => all.extend_from_slice(&trace.transfers),
    }
    match rows {
        Rows::Batch(batch) => batch.count(),
        Rows::Transfers(all) => all.len(),
    }
}
