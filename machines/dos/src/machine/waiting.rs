//! Skips the passes of a loop that only asks the BIOS or DOS for the time, a key or the mouse.
//!
//! Such a service gives the same answer until a device or the script acts. So if one pass uses no
//! port and leaves the whole machine as it found it, all passes until then do, and only the count of
//! steps need move. Nothing that is observed may lie in the loop.

use tracedb_model::{Following, state_bytes};

use super::DosMachine;
use crate::cpu::{AX, Cpu, DX, Pose};

/// A loop is looked for after so many polls with nothing between, and again at each doubling.
const POLLS_MIN: u64 = 8;
/// To copy and compare so many bytes of state takes less time than a step of such a loop.
const BYTES_PER_STEP: u64 = 8;

/// Whether the service that is about to run only reports what the machine's state holds.
pub(super) fn is_poll(service: u16, cpu: &Cpu) -> bool {
    match (service, cpu.high(AX)) {
        (0x16, 0x01 | 0x02 | 0x11 | 0x12) | (0x1A, 0x00 | 0x02) | (0x21, 0x0B | 0x2C) => true,
        (0x21, 0x06) => cpu.low(DX) == 0xFF,
        (0x33, _) => cpu[AX] == 3,
        _ => false,
    }
}

/// What is known of the latest polls that had nothing between them.
#[derive(Default)]
pub(super) struct Polls {
    count: u64,
    /// The processor after one of them. The same again may be a pass of a loop.
    pose: Option<Pose>,
    /// The step at which the pass under test began, and the rest of the state then.
    pass: Option<(u64, [Vec<u8>; 2])>,
    /// A test costs as much as some hundred polls, so there is only one.
    is_tested: bool,
    /// No test begins before this step, by which the last has paid for itself. It outlasts the polls,
    /// since a program may poll a dozen times between other calls, over and over.
    next_test: u64,
}

impl DosMachine {
    /// After each slice of one call of `run`, which is to go no further than `until`.
    #[inline]
    pub(super) fn skip_waiting(&mut self, polls: &mut Polls, until: u64) {
        if std::mem::take(&mut self.has_polled) && self.pc.memory.writes.is_empty() {
            self.follow_poll(polls, until);
        } else if polls.count > 0 {
            *polls = Polls { next_test: polls.next_test, ..Polls::default() };
        }
    }

    fn follow_poll(&mut self, polls: &mut Polls, until: u64) {
        let now = self.pc.cpu.steps;
        polls.count += 1;
        let is_too_soon = polls.pass.is_none() && now < polls.next_test;
        if polls.is_tested || polls.count < POLLS_MIN || is_too_soon {
            return;
        }
        if !self.is_unobserved() {
            polls.is_tested = true;
            return;
        }
        let pose = Some(self.pc.cpu.pose());
        if pose != polls.pose {
            if polls.count.is_power_of_two() {
                polls.pose = pose;
                polls.pass = None;
            }
            return;
        }
        let state = self.state_beside_processor();
        let Some((start, before)) = polls.pass.take() else {
            let bytes: usize = state.iter().map(Vec::len).sum();
            polls.next_test = now + bytes as u64 / BYTES_PER_STEP;
            polls.pass = Some((now, state));
            return;
        };
        polls.is_tested = true;
        if state == before {
            let next_act = self.pc.devices.deadline.min(self.software.runner.horizon());
            let horizon = until.min(self.layout.settings.limit).min(next_act);
            // The step at the horizon is really taken, since the script is judged after it.
            let passes = horizon.saturating_sub(now + 1) / (now - start);
            // Coverage counts the first few passes of each branch, so as many are left to run.
            let counted = self.notes.reached.as_ref().map_or(0, |reached| reached.count_max);
            self.pc.cpu.repeat_pass(start, passes.saturating_sub(counted.into()));
        }
    }

    /// A breakpoint or a watched write within a pass would have ended a slice, and so the polls.
    fn is_unobserved(&self) -> bool {
        let here = self.pc.cpu.site().linear.into();
        // A 386 can read the count of steps.
        !self.pc.is_386()
            && !self.watcher.single_steps
            && self.notes.following == Following::default()
            && self.survey.is_none()
            && !self.breakpoints.contains(&here)
    }

    /// Of memory it has only the dirty pages, which are enough to compare between two snapshots.
    fn state_beside_processor(&self) -> [Vec<u8>; 2] {
        let (devices, memory) = (&self.pc.devices, &self.pc.memory);
        let core = (devices, &memory.planar, &self.software, self.added());
        [state_bytes::encode(&core), memory.dirty_contents()]
    }
}
