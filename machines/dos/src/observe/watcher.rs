//! Turns the machine's changes into signals, looking no more often than it must.

use std::ops::Range;

use tracedb_model::{Depth, SignalId, Step, Trace, Value};

use super::expression::{Dependence, Expression};
use super::processor::Processor;
use super::registers::{FLAGS, FLOAT_NAMES, Part, main_names};
use crate::memory::{Memory, VIDEO_WINDOW, Written};
use crate::pc::Pc;
use crate::spaces::moves;
use crate::x87::X87;

struct Watched {
    id: SignalId,
    expression: Expression,
    last: Value,
}

impl Watched {
    fn look(&mut self, pc: &Pc, trace: &mut Trace) {
        let value = self.expression.value(pc);
        if value != self.last {
            self.last.clone_from(&value);
            trace.set(Step(pc.cpu.steps), self.id, value);
        }
    }
}

#[derive(Default)]
pub(crate) struct Watcher {
    /// Whether events other than input and output are recorded.
    pub(crate) wants_events: bool,
    processor: Option<Processor>,
    /// The registers of the x87 at the full depth, and what it held when they were last looked at.
    coprocessor: Option<(X87, Vec<Watched>)>,
    /// Sorted by their first address.
    in_memory: Vec<(Range<u64>, Watched)>,
    /// Where those lie now, sorted, each with its index there.
    by_place: Vec<(Range<u32>, usize)>,
    widest: u32,
    /// The page tables' entries that decide where any watched address lies, sorted.
    entries: Vec<u32>,
    /// Those that are looked at whenever the processor stops.
    others: Vec<Watched>,
    /// What the script, a live session and values behind pointers depend on.
    guests: [Vec<Dependence>; 3],
    marked: Vec<Range<u32>>,
    /// Whether the processor must stop after every instruction.
    pub(crate) single_steps: bool,
    /// Whether it must stop after a write to a port.
    pub(crate) sees_video: bool,
}

impl Watcher {
    pub(crate) const SCRIPT: usize = 0;
    pub(crate) const LIVE: usize = 1;
    pub(crate) const POINTERS: usize = 2;

    /// Whether a write to watched memory is to end a call of `run`.
    pub(crate) fn pauses_on_writes(&self) -> bool {
        !self.guests[Self::POINTERS].is_empty()
    }

    pub(crate) fn observe(
        &mut self,
        pc: &mut Pc,
        depth: Depth,
        watches: Vec<(&str, Expression)>,
        trace: &mut Trace,
    ) {
        let mut declare = |name: &str, expression: Expression| {
            let (id, last) = (trace.declare(expression.signal(name)), expression.value(pc));
            trace.set(Step(pc.cpu.steps), id, last.clone());
            Watched { id, expression, last }
        };
        let is_386 = pc.is_386();
        let mut own = Vec::new();
        self.processor = None;
        self.coprocessor = None;
        if depth == Depth::Full {
            let mut declare_all = |names: &[&'static str]| -> Vec<Watched> {
                own.extend_from_slice(names);
                let part = |name| Some(Expression::Processor(Part::named(name, is_386)?));
                names.iter().filter_map(|name| Some(declare(name, part(name)?))).collect()
            };
            let registers = declare_all(&main_names(is_386));
            declare_all(&["pc"]);
            declare_all(&FLAGS.map(|(name, _)| name));
            let ip = &registers[registers.len() - 1];
            self.processor = Some(Processor::new(registers[0].id, ip.id, &pc.cpu));
            if is_386 {
                self.coprocessor = Some((pc.cpu.system.x87.clone(), declare_all(&FLOAT_NAMES)));
            }
        }
        self.in_memory = Vec::new();
        self.others = Vec::new();
        for (name, expression) in watches.into_iter().filter(|(name, _)| !own.contains(name)) {
            match expression.dependence() {
                Dependence::Memory(range) => {
                    self.in_memory.push((range, declare(name, expression)))
                }
                _ => self.others.push(declare(name, expression)),
            }
        }
        self.in_memory.sort_by_key(|(range, _)| range.start);
        self.wants_events = depth >= Depth::Signals;
        self.mark(pc);
    }

    /// Makes the processor stop whenever what a guest depends on may have changed.
    pub(crate) fn serve(&mut self, guest: usize, dependences: Vec<Dependence>, pc: &mut Pc) {
        if self.guests[guest] != dependences {
            self.guests[guest] = dependences;
            self.mark(pc);
        }
    }

    /// Finds where all that is watched lies now, and has the memory note writes there.
    pub(crate) fn mark(&mut self, pc: &mut Pc) {
        let mut entries = Vec::new();
        let mut places_of = |addresses: &Range<u64>| {
            let (places, deciding) = pc.places_of(addresses);
            entries.extend(deciding);
            places
        };
        self.by_place.clear();
        for (index, (addresses, _)) in self.in_memory.iter().enumerate() {
            self.by_place.extend(places_of(addresses).into_iter().map(|places| (places, index)));
        }
        self.by_place.sort_by_key(|(places, _)| places.start);
        self.widest =
            self.by_place.iter().map(|(places, _)| places.len() as u32).max().unwrap_or(0);

        let mut ranges: Vec<_> = self.by_place.iter().map(|(places, _)| places.clone()).collect();
        self.single_steps = self.processor.is_some();
        self.sees_video = false;
        let others = self.others.iter().map(|watched| watched.expression.dependence());
        for dependence in others.chain(self.guests.concat()) {
            match dependence {
                Dependence::Memory(addresses) => ranges.extend(places_of(&addresses)),
                Dependence::Video => self.sees_video = true,
                Dependence::Anything => self.single_steps = true,
            }
        }
        entries.sort_unstable();
        entries.dedup();
        ranges.extend(entries.iter().map(|&entry| entry..entry + 4));
        self.entries = entries;
        let memory = &mut pc.memory;
        let end = memory.bytes().len() as u32;
        if self.sees_video {
            ranges.extend([VIDEO_WINDOW..VIDEO_WINDOW + 0x2_0000, memory.planes_start()..end]);
        }
        if self.processor.is_some() {
            ranges = Vec::from_iter(Some(0..end));
        }
        if ranges != self.marked {
            self.marked.drain(..).for_each(|range| memory.watch(range, false));
            ranges.iter().for_each(|range| memory.watch(range.clone(), true));
            self.marked = ranges;
        }
    }

    /// Whether a write has changed a page table that decides where something watched lies.
    #[inline]
    pub(crate) fn has_lost_places(&self, memory: &Memory) -> bool {
        let touches_entry = |write: &Written| {
            let first = self.entries.partition_point(|entry| entry + 4 <= write.address);
            self.entries
                .get(first)
                .is_some_and(|&entry| entry < write.address + u32::from(write.bytes))
        };
        !self.entries.is_empty() && memory.writes.iter().any(touches_entry)
    }

    /// After addresses have moved.
    pub(crate) fn follow_moves(&mut self, pc: &mut Pc, trace: &mut Trace) {
        self.mark(pc);
        for (addresses, watched) in &mut self.in_memory {
            if moves(addresses.start) {
                watched.look(pc, trace);
            }
        }
    }

    /// The signals of [`Depth::Full`], if nothing else needs the processor to stop.
    pub(crate) fn processor_alone(&mut self) -> Option<&mut Processor> {
        let is_alone = self.in_memory.is_empty()
            && self.others.is_empty()
            && self.guests.iter().all(Vec::is_empty);
        if is_alone { self.processor.as_mut() } else { None }
    }

    /// Records what has changed. The instruction at `writer` made any writes.
    #[inline]
    pub(crate) fn look(&mut self, pc: &Pc, writer: u64, trace: &mut Trace) {
        if let Some(processor) = &mut self.processor {
            processor.look(&pc.cpu, &pc.memory.writes, [writer, pc.next_address()], trace);
        }
        if let Some((seen, registers)) = &mut self.coprocessor
            && *seen != pc.cpu.system.x87
        {
            seen.clone_from(&pc.cpu.system.x87);
            registers.iter_mut().for_each(|watched| watched.look(pc, trace));
        }
        if !self.in_memory.is_empty() || !self.others.is_empty() {
            self.look_at_watches(pc, trace);
        }
    }

    fn look_at_watches(&mut self, pc: &Pc, trace: &mut Trace) {
        for write in pc.memory.writes.iter().filter(|write| write.old != write.new) {
            let first = self
                .by_place
                .partition_point(|(places, _)| places.start + self.widest <= write.address);
            let end = write.address + u32::from(write.bytes);
            for &(_, index) in self.by_place[first..].iter().take_while(|(it, _)| it.start < end) {
                self.in_memory[index].1.look(pc, trace);
            }
        }
        self.others.iter_mut().for_each(|watched| watched.look(pc, trace));
    }
}
