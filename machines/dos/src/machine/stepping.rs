//! The main loop. It runs the processor in slices, and sees to all else between them.
//!
//! A slice ends wherever anything may happen, and also wherever the caller asks. Nothing here may
//! depend on which of the two it was, or a run would depend on how it is cut into calls.

use tracedb_model::{Outcome, Recipe, Step, Stop, Trace, kinds};

use super::waiting::is_poll;
use super::{Awaited, DosMachine, Software};
use crate::bios::rom::{FONT_SERVICE, RESET_SERVICE, SERVICE_BYTES, XMS_SERVICE};
use crate::bios::{dosv, keyboard, reboot};
use crate::cpu::{CS, Exit, IF, Ports, Site, vector};
use crate::devices::{Entry, Missing, TIMER_HERTZ};
use crate::dos::Kernel;
use crate::dos::executable::protected_mode_format;
use crate::dos::extended::serve_memory_call;
use crate::memory::Far;
use crate::notes::Noting;
use crate::observe::basic;
use crate::pc::{Pc, Reply};
use crate::script::Standing;
use crate::spaces::is_in_rom;

/// What an event counts for against the limit on work, in bytes moved.
const EVENT_WORK: u64 = 512;
const TIMER_INTERRUPT: u8 = 8;
const SYSTEM_SERVICE: u16 = 0x15;
const INT_OPCODE: u8 = 0xCD;

/// What the processor did in a slice.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Slice {
    /// Whether it ran its first instruction to the end, and did not idle, fault or take an interrupt.
    pub(crate) has_executed: bool,
    /// The instruction of its last step.
    pub(crate) last: Site,
    /// Whether addresses lead elsewhere than before.
    pub(crate) has_moved: bool,
}

impl DosMachine {
    /// Ends the run if it cannot go on.
    #[inline]
    pub(crate) fn reason_to_stop(&mut self, until: u64, trace: &mut Trace) -> Option<Stop> {
        let (now, runner) = (self.pc.cpu.steps, &self.software.runner);
        let outcome = if let Some(outcome) = self.outcome() {
            return Some(Stop::Ended(outcome.clone()));
        } else if now >= until || trace.is_full() {
            return Some(Stop::Paused);
        } else if let Some(complaint) = runner.overdue(&self.pc) {
            Outcome::failure(Self::SCRIPT_FAILED, complaint)
        } else if now >= self.layout.settings.limit {
            Outcome::failure("limit", format!("the limit of {now} steps is used up"))
        } else if runner.wants_line() {
            return Some(Stop::NeedsInput);
        } else if self.pc.cpu.is_halted {
            self.deadlock()?
        } else {
            return None;
        };
        self.pc.end(outcome);
        self.finish(trace);
        self.outcome().cloned().map(Stop::Ended)
    }

    /// Why a halted processor will never get on, if that is so.
    fn deadlock(&self) -> Option<Outcome> {
        let (pc, Software { runner, awaited, .. }) = (&self.pc, &self.software);
        if !pc.cpu.flags.controls(IF) && awaited.is_none() {
            return Some(Outcome::failure(
                "halt",
                format!(
                    "the processor halted with interrupts off, before {}",
                    pc.describe(pc.cpu.site())
                ),
            ));
        }
        let may_get_key = pc.devices.has_keys_on_the_way()
            || pc.devices.has_key_held()
            || keyboard::has_key(&pc.memory);
        (runner.has_ended && *awaited == Some(Awaited::Key) && !may_get_key)
            .then(|| Outcome::normal("end-of-input", "the program waits for a key"))
    }

    /// Takes at least one step, and none past `until`. The caller clears the memory's writes.
    #[inline]
    pub(crate) fn advance(&mut self, until: u64, trace: &mut Trace) -> Slice {
        let now = self.pc.cpu.steps;
        let mut horizon = until.min(self.layout.settings.limit);
        let has_ticks = self.tick_address.is_some();
        let stood_at = self.notes.is_attentive.then(|| self.pc.next_address());
        let mut act = |machine: &mut Self| {
            machine.software.runner.act(&mut machine.pc, &mut machine.software.bios, trace)
        };
        let has_acted = if has_ticks { self.noting_mouse(act) } else { act(self) };
        if has_acted {
            self.arm_script();
        }
        if now >= self.pc.devices.deadline {
            if let Some(code) = self.pc.devices.catch_up(Some(&mut self.pc.memory), now)
                && has_ticks
            {
                self.note_scan_code(code);
            }
            horizon = now + 1;
        }
        horizon =
            horizon.min(self.pc.devices.deadline).min(self.software.runner.horizon()).max(now + 1);
        if self.notes.is_attentive {
            self.notes.begin_slice(&mut self.pc.cpu);
        }
        let is_interrupted =
            self.pc.devices.requests_interrupt() && self.pc.cpu.accepts_interrupts();
        let executes = !is_interrupted && !self.pc.cpu.is_halted;
        self.ran_instruction = executes;
        let last = if !executes {
            let last = self.pc.cpu.site();
            self.interrupt_or_idle(is_interrupted, horizon);
            last
        } else {
            if let Some(survey) = &mut self.survey {
                survey.note_instruction(&self.pc);
                horizon = now + 1;
            }
            self.execute(horizon, trace)
        };
        let writer = self.pc.address_of(last);
        let has_moved =
            self.follow_view(last.segment) || self.watcher.has_lost_places(&self.pc.memory);
        if has_moved {
            self.watcher.follow_moves(&mut self.pc, trace);
        }
        self.notes.ran.add(writer);
        self.notes.ran.add(self.pc.next_address());
        if let Some(stood_at) = stood_at {
            self.notes.end_slice(&mut self.pc, writer, trace);
            // The script may have set IP, but a step's `pc` is the one that the step before left.
            if let Some(only) = trace.pcs.last_mut().filter(|_| has_acted) {
                *only = stood_at;
            }
        }
        let has_executed = self.ran_instruction || executes && self.pc.cpu.steps > now + 1;
        let slice = Slice { has_executed, last, has_moved };

        self.watcher.look(&self.pc, writer, trace);
        let wants_events = self.watcher.wants_events;
        if !self.pc.devices.journal.entries.is_empty() {
            self.record_journal(slice.last, trace);
            if let Some(survey) = &mut self.survey {
                survey.note_journal(&self.pc);
            }
            let entries = self.pc.devices.journal.entries.iter();
            let is_event = |entry: &&Entry| {
                matches!(entry, Entry::Event(..) | Entry::Speaker { .. } | Entry::Opl { .. })
            };
            self.charge(EVENT_WORK * entries.filter(is_event).count() as u64);
        }
        if !self.hooks.is_empty() {
            let last = self.ran_instruction.then_some(slice.last);
            let calls = &mut self.software.calls;
            self.hooks.leave(calls, &self.pc, last, wants_events.then_some(trace));
        }
        if self.software.runner.has_line() {
            self.judge_script(wants_events.then_some(trace));
        }
        self.pc.devices.journal.entries.clear();
        if self.outcome().is_some() {
            self.finish(trace);
        }
        slice
    }

    fn judge_script(&mut self, trace: Option<&mut Trace>) {
        let cpu = &self.pc.cpu;
        let here = cpu.site().linear;
        let standing = Standing {
            awaits_key: self.software.awaited == Some(Awaited::Key) && cpu.is_halted,
            has_arrived: self.version == 1 || !cpu.is_halted && !self.waited_at.contains_key(&here),
        };
        let runner = &mut self.software.runner;
        let awaited_address = runner.awaited_address();
        if runner.judge(&mut self.pc, standing, trace) {
            if self.version > 1 {
                self.waited_at.extend(awaited_address.map(|_| (here, false)));
            }
            self.arm_script();
        }
    }

    /// Taking an interrupt is a step, and so is each instruction's worth of time spent halted.
    fn interrupt_or_idle(&mut self, is_interrupted: bool, horizon: u64) {
        let (pc, awaited) = (&mut self.pc, &mut self.software.awaited);
        let next = pc.cpu.steps + 1;
        if is_interrupted && let Some(number) = pc.devices.pic.acknowledge() {
            pc.cpu.steps = next;
            *awaited = None;
            self.notes.interrupt = Some((next, number));
            let interrupted = pc.cpu.site();
            if let Some(is_interrupted) = self.waited_at.get_mut(&interrupted.linear) {
                *is_interrupted = true;
            }
            if !pc.is_386() {
                pc.cpu.interrupt(&mut pc.memory, number);
            } else if let Some(exit) = pc.cpu.take_interrupt(&mut pc.memory, number) {
                self.handle_exception(exit, interrupted);
            }
            if let Some(survey) = &mut self.survey
                && number == TIMER_INTERRUPT
            {
                survey.note_timer_interrupt(next);
            }
        } else if let Some(Awaited::Step(step)) =
            awaited.take_if(|awaited| matches!(awaited, Awaited::Step(step) if *step <= horizon))
        {
            pc.cpu.steps = step.max(next);
            pc.cpu.is_halted = false;
        } else {
            // A request may wait only for the shadow of an STI to pass.
            let is_shadowed = pc.devices.requests_interrupt() && pc.cpu.flags.controls(IF);
            pc.cpu.steps = if is_shadowed { next } else { horizon };
        }
    }

    /// Returns the place of the last instruction.
    #[inline]
    fn execute(&mut self, horizon: u64, trace: &mut Trace) -> Site {
        let wants_events = self.watcher.wants_events;
        let here = self.pc.cpu.site();
        self.software.awaited = None;
        let first_step = self.pc.cpu.steps + 1;
        let was_waited_at = self.waited_at.contains_key(&here.linear);
        if !self.waited_at.is_empty() {
            // Without an interrupt, only a poke can have led elsewhere.
            self.waited_at
                .retain(|&linear, is_interrupted| linear != here.linear && *is_interrupted);
        }
        if self.pc.cpu[CS] == 0 && here.offset == 0 && !self.pc.cpu.system.is_protected() {
            self.leave_null_handler();
            return here;
        }
        if !self.hooks.is_empty() {
            let calls = &mut self.software.calls;
            if let Some(caller) = self.hooks.enter(calls, &self.pc, wants_events.then_some(trace)) {
                self.add_breakpoint(caller);
            }
        }
        if wants_events {
            basic::note_draw(&self.pc, trace);
        }
        let (exit, last) = self.run_processor(horizon, trace);
        match exit {
            Exit::Paused => {}
            Exit::Service(number) => self.serve(number),
            Exit::Coprocessor => self.pc.lacks(Missing::Coprocessor),
            Exit::OutOfRepeats => self.end_overworked(),
            _ => self.handle_exception(exit, last),
        }
        // To start the instruction again is no new arrival.
        if was_waited_at && !self.ran_instruction && self.pc.cpu.steps == first_step {
            self.waited_at.insert(here.linear, true);
        }
        last
    }

    #[inline]
    fn run_processor(&mut self, horizon: u64, trace: &mut Trace) -> (Exit, Site) {
        let until = if self.watcher.single_steps { self.pc.cpu.steps + 1 } else { horizon };
        if let Some(wide) = &mut self.wide {
            return wide.run(&mut self.pc, until, self.watcher.sees_video, &mut self.notes, trace);
        }
        let Pc { cpu, memory, devices, images, .. } = &mut self.pc;
        let cache = &mut self.cache;
        let notes = &mut self.notes;
        let processor = self.watcher.processor_alone();
        let (exit, last) = match processor
            .filter(|_| !notes.is_attentive && !cpu.takes_one_step(devices))
        {
            Some(processor) => {
                let mut stretch = processor.stretch(cpu, trace);
                let ending = cpu.run_seen(memory, cache, devices, horizon, |cpu, memory, place| {
                    let writer = place.linear();
                    notes.ran.add(writer.into());
                    let has_room = stretch.look(cpu, &memory.writes, writer, cpu.place().linear());
                    memory.writes.clear();
                    has_room
                });
                stretch.flush();
                ending
            }
            None => cpu.run(
                memory,
                cache,
                devices,
                until,
                &mut Noting { notes, images, trace, is_386: false },
            ),
        };
        (exit, last.into())
    }

    /// Some vectors are empty, as on a real PC. An INT through one returns at once.
    #[cold]
    fn leave_null_handler(&mut self) {
        let pc = &mut self.pc;
        let [opcode, number] = pc.memory.word(pc.caller().plus(2_u16.wrapping_neg())).to_le_bytes();
        pc.cpu.steps += 1;
        if opcode == INT_OPCODE && pc.memory.far(vector(number)) == Far::default() {
            pc.lacks(Missing::Interrupt(number));
            pc.cpu.return_from_interrupt(&mut pc.memory);
        } else {
            pc.end(Outcome::failure("crash", "the program jumped to 0000:0000"));
        }
    }

    #[cold]
    fn end_overworked(&mut self) {
        let most = super::WORK_PER_STEP;
        let cause = format!(
            "REP, services and events did more than {most} bytes' work for each step of the limit"
        );
        self.pc.end(Outcome::failure("limit", cause));
    }

    fn serve(&mut self, number: u16) {
        self.has_polled = is_poll(number, &self.pc.cpu);
        let (pc, Software { bios, dos, awaited, .. }) = (&mut self.pc, &mut self.software);
        pc.memory.moved_bytes = 0;
        match number {
            XMS_SERVICE if let Some(wide) = &mut self.wide => wide.extended.serve(pc),
            XMS_SERVICE => dos.xms.serve(pc),
            SYSTEM_SERVICE if pc.is_386() && serve_memory_call(pc) => {}
            FONT_SERVICE => dosv::read_glyph(pc, &self.fonts),
            RESET_SERVICE => reboot(pc),
            _ => {
                let mut kernel = Kernel {
                    pc,
                    bios,
                    dos,
                    folder: &mut self.folder,
                    settings: &self.layout.settings,
                };
                let reply = kernel.serve(number as u8);
                kernel.note_missing(number as u8, reply);
                *awaited = match reply {
                    Reply::AwaitsKey => Some(Awaited::Key),
                    Reply::AwaitsTime => bios.wakes_at().map(Awaited::Step),
                    _ => None,
                };
            }
        }
        if awaited.is_some() {
            pc.cpu.jump(pc.cpu.place().plus(SERVICE_BYTES.wrapping_neg()));
            pc.cpu.is_halted = true;
        }
        if self.wide.is_some() {
            self.follow_programs();
        }
        self.charge(self.pc.memory.moved_bytes);
    }

    fn charge(&mut self, work: u64) {
        let left = &mut self.pc.cpu.repeats_left;
        *left = left.saturating_sub_unsigned(work);
        if *left < 0 {
            self.end_overworked();
        }
    }

    fn record_journal(&self, last: Site, trace: &mut Trace) {
        let step = self.pc.cpu.steps;
        for entry in &self.pc.devices.journal.entries {
            match entry {
                Entry::Output(bytes) => trace.output(Step(step), bytes),
                _ if !self.watcher.wants_events => {}
                Entry::ErrorOutput(bytes) => trace.event(Step(step), kinds::STDERR, bytes, |_| {}),
                Entry::Event(kind, object) => trace.event(Step(step), kind, &[], |fields| {
                    for (name, value) in object.as_object().into_iter().flatten() {
                        fields.put(name, value);
                    }
                }),
                &Entry::Speaker { is_on, divisor } => {
                    trace.event(Step(step), "speaker", &[], |fields| {
                        let hertz = TIMER_HERTZ / u64::from(divisor);
                        fields.put("on", is_on).put("divisor", divisor).put("hertz", hertz);
                    })
                }
                Entry::Opl { register, value } => trace.event(Step(step), "opl", &[], |fields| {
                    fields.put("register", register).put("value", value);
                }),
                Entry::Missing(what) => trace.event(Step(step), "unimplemented", &[], |fields| {
                    let caller = match last {
                        _ if is_in_rom(last) => self.pc.caller().into(),
                        Site { segment: 0, offset: 0, .. } => self.pc.cpu.site(),
                        _ => last,
                    };
                    fields.put("what", what.to_string()).put("caller", self.pc.address_of(caller));
                }),
                Entry::PolledKeys | Entry::PolledMouse | Entry::Opened(_) | Entry::Exited(_) => {}
            }
        }
    }

    /// Adds to the last step what belongs to the ending.
    #[cold]
    fn finish(&mut self, trace: &mut Trace) {
        let format =
            self.folder.known.get(Recipe::PROGRAM).and_then(|file| protected_mode_format(file));
        if let (Some(format), Some(outcome)) = (format, &mut self.pc.devices.journal.outcome)
            && outcome.status == "exit"
            && self.wide.is_none()
        {
            let advice = if self.version == 1 { "" } else { ": give --cpu 386" };
            let cause = format!(
                "the file is a 32-bit {format} program, which needs a 386; its stub ended with {}{advice}",
                outcome.message
            );
            *outcome = Outcome::failure("unsupported", cause);
        }
        if self.watcher.wants_events {
            self.hooks.finish(&self.software.calls, Step(self.pc.cpu.steps), trace);
            trace.frame(Step(self.pc.cpu.steps), &self.pc.screen().frame());
        }
    }
}
