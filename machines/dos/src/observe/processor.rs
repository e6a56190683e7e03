//! The signals of the full depth: the registers, IP, pc and the flags, and every write to memory.
//!
//! [`Processor::look`] records one step. A [`Stretch`] records the same for many steps in a row, in
//! less time: it only copies the registers at each, and compares them afterwards.

use tracedb_model::speed::{prefetch, with_wide_vectors};
use tracedb_model::{Change, MemoryWrite, SignalId, Step, Tag, Trace};

use super::registers::FLAGS;
use crate::cpu::Cpu;
use crate::memory::Written;

/// The signals after a step: the registers, IP, pc, and each bit of the flags.
type Row = [u32; SIGNALS];
/// A set of signals has a bit for each place in a row.
const SIGNALS: usize = u32::BITS as usize;
const REGISTERS: usize = 14;
const IP: usize = REGISTERS;
const PC: usize = IP + 1;
const FIRST_FLAG: usize = PC + 1;
/// The last bit of the flags never changes, so its place holds them all.
const FLAG_WORD: usize = SIGNALS - 1;
/// These change at nearly every step, so they are set without being compared.
const ALWAYS_SET: u32 = 1 << IP | 1 << PC;

/// This many rows stay in the host's first cache.
const ROWS: usize = 128;
/// Few instructions change more registers and flags than this.
const USUAL_CHANGES: usize = 4;
/// Most steps make up to this many changes, which lie in two lines of the host's cache.
const CHANGES_PER_STEP: usize = 5;
/// How far ahead of their end the trace's changes and writes are fetched.
const CHANGES_AHEAD: usize = 64;
const WRITES_AHEAD: usize = 8;

pub(crate) struct Processor {
    /// For each place in a row.
    ids: [SignalId; SIGNALS],
    /// The first is what the trace has. The steps of a stretch follow it.
    rows: Box<[Row; ROWS]>,
    /// Room for the changes of a stretch.
    changes: Vec<Change>,
}

impl Processor {
    /// The registers have ids from `first` on. Those of pc and the flags follow that of `ip`.
    pub(super) fn new(SignalId(first): SignalId, SignalId(ip): SignalId, cpu: &Cpu) -> Self {
        let mut ids = std::array::from_fn(|place| SignalId(first + place as u32));
        ids[IP] = SignalId(ip);
        ids[PC] = SignalId(ip + 1);
        for (id, (_, flag)) in (ip + 2..).zip(FLAGS) {
            ids[FIRST_FLAG + flag.trailing_zeros() as usize] = SignalId(id);
        }
        let mut rows = Box::new([Row::default(); _]);
        fill(&mut rows[0], cpu, 0);
        let blank = Change { step: 0, bits: 0, signal: SignalId(0), tag: Tag::Int };
        Self { ids, rows, changes: vec![blank; ROWS * SIGNALS] }
    }

    /// Records the registers that have changed, and the writes of the instruction at `writer`. The
    /// next instruction is at `next`.
    #[inline]
    pub(crate) fn look(
        &mut self,
        cpu: &Cpu,
        writes: &[Written],
        [writer, next]: [u64; 2],
        trace: &mut Trace,
    ) {
        let step = Step(cpu.steps);
        let [last, row, ..] = &mut *self.rows;
        fill(row, cpu, 0);
        trace.set_int(step, self.ids[IP], cpu.ip.into());
        trace.set_int(step, self.ids[PC], next as i64);
        let mut changed = changed_signals(last, row);
        while changed != 0 {
            let place = changed.trailing_zeros() as usize;
            trace.set_int(step, self.ids[place], value_at(row, place).into());
            changed &= changed - 1;
        }
        *last = *row;
        add_writes(cpu.steps, writes, writer, trace);
    }

    /// For the steps that follow the one at which `cpu` stands.
    pub(crate) fn stretch<'a>(&'a mut self, cpu: &Cpu, trace: &'a mut Trace) -> Stretch<'a> {
        Stretch { processor: self, trace, first_step: cpu.steps + 1, steps: 0 }
    }

    /// Records the changes of the first `steps` of a stretch.
    #[inline(never)]
    fn record_rows(&mut self, first_step: u64, steps: usize, trace: &mut Trace) {
        let count = with_wide_vectors(
            #[inline(always)]
            || self.list_changes(first_step, steps),
        );
        trace.changes.extend_from_slice(&self.changes[..count]);
        self.rows[0] = self.rows[steps];
    }

    /// Puts those changes at the start of `changes`, and counts them.
    ///
    /// The host cannot foresee how many signals a step changes. So the usual number is always
    /// written, and those that are too many are overwritten by the next step's.
    #[inline(always)]
    fn list_changes(&mut self, first_step: u64, steps: usize) -> usize {
        let ids = self.ids;
        let rows = &mut *self.rows;
        let changes = &mut self.changes[..];
        let mut count = 0;
        for (step, index) in (first_step..).zip(1..ROWS.min(steps + 1)) {
            let mut changed = changed_signals(&rows[index - 1], &rows[index]);
            let row = &mut rows[index];
            spread_flags(row);
            let set = |change: &mut Change, place: usize| {
                change.step = step;
                change.bits = row[place].into();
                change.signal = ids[place];
            };
            let (always, others) = changes[count..][..SIGNALS].split_at_mut(2);
            set(&mut always[0], IP);
            set(&mut always[1], PC);
            let other_count = changed.count_ones() as usize;
            let mut take_lowest = |change: &mut Change| {
                // With no bit left this sets place 0, in a change that is not counted.
                set(change, changed.trailing_zeros() as usize % SIGNALS);
                changed &= changed.wrapping_sub(1);
            };
            others[..USUAL_CHANGES].iter_mut().for_each(&mut take_lowest);
            if other_count > USUAL_CHANGES {
                others[USUAL_CHANGES..other_count].iter_mut().for_each(take_lowest);
            }
            count += always.len() + other_count;
        }
        count
    }
}

/// Steps in a row of an 8086. The trace has all of them only after [`Stretch::flush`].
pub(crate) struct Stretch<'a> {
    processor: &'a mut Processor,
    trace: &'a mut Trace,
    /// The first of the steps that wait in the processor's rows, and how many they are.
    first_step: u64,
    steps: usize,
}

impl Stretch<'_> {
    /// As [`Processor::look`], for the next step. Says whether the trace has room for more.
    #[inline(always)]
    pub(crate) fn look(&mut self, cpu: &Cpu, writes: &[Written], writer: u32, next: u32) -> bool {
        debug_assert_eq!(cpu.steps, self.first_step + self.steps as u64);
        // This is about where a later step's changes will go, once the waiting ones are flushed.
        let coming = self.trace.changes.len() + CHANGES_AHEAD + CHANGES_PER_STEP * self.steps;
        prefetch(&self.trace.changes, coming);
        prefetch(&self.trace.changes, coming + 2);
        self.steps += 1;
        fill(&mut self.processor.rows[self.steps % ROWS], cpu, next);
        if self.steps == ROWS - 1 {
            self.flush();
        } else if writes.is_empty() {
            return true;
        }
        add_writes(cpu.steps, writes, writer.into(), self.trace);
        !self.trace.is_full()
    }

    #[inline(always)]
    pub(crate) fn flush(&mut self) {
        self.processor.record_rows(self.first_step, self.steps, self.trace);
        self.first_step += self.steps as u64;
        self.steps = 0;
    }
}

/// The places of the single flags are left to [`spread_flags`].
#[inline(always)]
fn fill(row: &mut Row, cpu: &Cpu, pc: u32) {
    row[..REGISTERS].copy_from_slice(&cpu.registers[..REGISTERS]);
    row[IP] = cpu.ip;
    row[PC] = pc;
    row[FLAG_WORD] = u16::from(cpu.flags).into();
}

/// The value of a signal, in a row that [`fill`] has made.
#[inline(always)]
fn value_at(row: &Row, place: usize) -> u32 {
    let of_flag = row[FLAG_WORD] >> (place % FIRST_FLAG) & 1;
    std::hint::select_unpredictable(place < FIRST_FLAG, row[place], of_flag)
}

/// Gives each flag its own place, so that any signal can be read without [`value_at`].
#[inline(always)]
fn spread_flags(row: &mut Row) {
    let flags = row[FLAG_WORD];
    for (bit, value) in row[FIRST_FLAG..].iter_mut().enumerate() {
        *value = u32::from(flags & 1 << bit != 0);
    }
    row[FLAG_WORD] = flags;
}

/// The set of the registers and flags that differ.
#[inline(always)]
fn changed_signals(old: &Row, new: &Row) -> u32 {
    let flags = (old[FLAG_WORD] ^ new[FLAG_WORD]) << FIRST_FLAG;
    differing_words(old, new) & !ALWAYS_SET | flags
}

/// A bit for each word before the flags that differs.
#[cfg(target_arch = "x86_64")]
#[inline(always)]
fn differing_words(old: &Row, new: &Row) -> u32 {
    use std::arch::x86_64::{
        _mm_cmpeq_epi32, _mm_loadu_si128, _mm_movemask_epi8, _mm_packs_epi16, _mm_packs_epi32,
    };
    // SAFETY: every x86-64 has these instructions, and each load is of four words of a row.
    unsafe {
        let load = |row: &Row, first: usize| _mm_loadu_si128(row[first..first + 4].as_ptr().cast());
        let equal = |first| _mm_cmpeq_epi32(load(old, first), load(new, first));
        let low = _mm_packs_epi32(equal(0), equal(4));
        let high = _mm_packs_epi32(equal(8), equal(12));
        _mm_movemask_epi8(_mm_packs_epi16(low, high)) as u32 ^ 0xFFFF
    }
}

#[cfg(not(target_arch = "x86_64"))]
#[inline(always)]
fn differing_words(old: &Row, new: &Row) -> u32 {
    (0..FIRST_FLAG).fold(0, |set, word| set | u32::from(old[word] != new[word]) << word)
}

#[inline(always)]
fn add_writes(step: u64, writes: &[Written], pc: u64, trace: &mut Trace) {
    for &Written { address, bytes, old, new } in writes {
        prefetch(&trace.writes, trace.writes.len() + WRITES_AHEAD);
        trace.writes.push(MemoryWrite { step, address: address.into(), old, new, pc, bytes });
    }
}

#[cfg(test)]
mod tests {
    use super::*;
    use crate::cpu::{self, Flags};

    /// Each step changes anything from no register and flag to all of them.
    fn disturb(cpu: &mut Cpu, random: &mut fastrand::Rng) {
        let rarity = random.u8(1..10);
        for register in &mut cpu.registers[..REGISTERS] {
            if random.u8(..rarity) == 0 {
                *register ^= 1 << random.u32(..32);
            }
        }
        let flipped = (0..rarity).fold(u16::MAX, |bits, _| bits & random.u16(..));
        cpu.flags = Flags::from(u16::from(cpu.flags) ^ flipped);
        cpu.ip = random.u32(..3);
        cpu.steps += 1;
    }

    /// By id: the registers, IP, pc and the flags.
    fn values(cpu: &Cpu, pc: u32) -> Vec<u32> {
        let flags = FLAGS.map(|(_, flag)| u32::from(u16::from(cpu.flags) & flag != 0));
        [&cpu.registers[..REGISTERS], &[cpu.ip, pc], &flags].concat()
    }

    #[test]
    fn stretches_and_single_looks_set_what_a_plain_comparison_does() {
        let ip = REGISTERS as u32;
        for seed in 0..100 {
            let mut random = fastrand::Rng::with_seed(seed);
            let mut cpu = Cpu::new(cpu::Processor::I386);
            let mut processor = Processor::new(SignalId(0), SignalId(ip), &cpu);
            let mut trace = Trace::default();
            let mut plain = Trace::default();
            let mut step = |cpu: &mut Cpu| {
                let before = values(cpu, 0);
                disturb(cpu, &mut random);
                let pc = random.u32(..);
                for (id, (old, new)) in (0..).zip(before.into_iter().zip(values(cpu, pc))) {
                    if old != new || id == ip || id == ip + 1 {
                        plain.set_int(Step(cpu.steps), SignalId(id), new.into());
                    }
                }
                pc
            };
            for steps in [0, 1, ROWS - 1, ROWS, 3 * seed as usize] {
                let mut stretch = processor.stretch(&cpu, &mut trace);
                for _ in 0..steps {
                    let pc = step(&mut cpu);
                    stretch.look(&cpu, &[], 0, pc);
                }
                stretch.flush();
                let pc = step(&mut cpu);
                processor.look(&cpu, &[], [0, pc.into()], &mut trace);
            }
            assert!(trace.changes.is_sorted_by_key(|change| change.step), "seed {seed}");
            trace.changes.sort_by_key(|change| (change.step, change.signal));
            assert!(trace.changes == plain.changes, "seed {seed}");
        }
    }
}
