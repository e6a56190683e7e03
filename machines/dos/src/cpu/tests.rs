//! The quick ways of both processors against the plain one, on seeded programs.
//!
//! The programs are loops of common instructions, since noise seldom runs the same code twice. They
//! call routines, patch their own code, change what an address leads to, reach the video card, fault
//! and are interrupted.

use std::collections::BTreeSet;

use fastrand::Rng;

use super::i386::BlockCache;
use super::{BX, CodeCache, Cpu, ES, Instruction, Passage, Ports, Processor, Role, SP, Witness};
use crate::memory::{Far, Memory, VIDEO_WINDOW, Written};

const CODE: u32 = 0x1000;
const ROUTINE: u32 = 0x1800;
const FAULT_HANDLER: u32 = 0x1EF0;
const HANDLER: u32 = 0x1F00;
/// Two routines that take turns at one offset: by their segments, or in 32-bit code by paging.
const TWINS: [u32; 2] = [0x2_0000, 0x2_1000];
const TWIN_POINTER: u32 = 0x1F80;
const PAGE_TABLE: u32 = 0x9000;
const DATA: u32 = 0x4000;
const STEPS: u64 = 6000;
const TIMER: u8 = 8;

/// A write to any port chooses planes.
struct Card;

impl Ports for Card {
    fn read(&mut self, _: &mut Memory, _: u16, now: u64) -> u8 {
        now as u8
    }

    fn write(&mut self, memory: &mut Memory, _: u16, byte: u8, _: u64) {
        memory.planar.plane_mask = [1, 2, 4, 8, 3][usize::from(byte) % 5];
    }

    fn needs_attention(&self) -> bool {
        false
    }

    fn requests_interrupt(&self) -> bool {
        false
    }
}

/// What has run in the present epoch, and the logged writes.
#[derive(Default)]
struct Notes {
    epoch: u16,
    /// Each instruction, and whether it is a branch that was taken.
    ran: BTreeSet<(u32, bool)>,
    /// The instructions that were shown before they had run, so that their way was not known.
    unsettled: BTreeSet<u32>,
    writes: Vec<String>,
}

impl Notes {
    /// `ran`, with only the ways that `other` knows too.
    fn ran_beside(&self, other: &Self) -> BTreeSet<(u32, bool)> {
        let is_known = |ip: u32| !self.unsettled.contains(&ip) && !other.unsettled.contains(&ip);
        self.ran.iter().map(|&(ip, is_taken)| (ip, is_taken && is_known(ip))).collect()
    }

    fn take_writes(&mut self, memory: &mut Memory, step: u64, ip: u32) {
        let mut note = |step: u64, ip: u32, writes: &[Written]| {
            self.writes.extend(writes.iter().map(|write| format!("{step} {ip:X} {write:X?}")));
        };
        memory.take_dated(|_, date, writes| note(date.step, date.ip, writes));
        note(step, ip, &std::mem::take(&mut memory.logged));
    }
}

impl Witness for Notes {
    fn epoch(&self) -> u16 {
        self.epoch
    }

    fn see<Op>(&mut self, _: &Cpu, memory: &mut Memory, passage: Passage<'_, Op>)
    where
        for<'a> &'a Op: Into<Instruction>,
    {
        let (last, others) = passage.ops.split_last().unwrap();
        let last: Instruction = last.into();
        self.ran.extend(others.iter().map(|op| (Into::<Instruction>::into(op).ip, false)));
        self.ran.insert((last.ip, last.role == Role::Branch && passage.has_jumped));
        if !passage.is_settled {
            self.unsettled.insert(last.ip);
        }
        passage.ending.set(self.epoch);
        self.take_writes(memory, passage.step, last.ip);
    }
}

struct Writer {
    random: Rng,
    is_8086: bool,
    is_32_bit: bool,
    start: u32,
    bytes: Vec<u8>,
}

impl Writer {
    fn here(&self) -> u32 {
        self.start + self.bytes.len() as u32
    }

    fn put(&mut self, bytes: &[u8]) {
        self.bytes.extend(bytes);
    }

    fn put_any(&mut self, choices: &[u8]) {
        let byte = choices[self.random.usize(..choices.len())];
        self.bytes.push(byte);
    }

    fn number(&mut self, value: u32) {
        self.put(&value.to_le_bytes()[..if self.is_32_bit { 4 } else { 2 }]);
    }

    /// Not SP, nor BX, which points at data.
    fn register(&mut self) -> u8 {
        [0, 1, 2, 5, 6, 7][self.random.usize(..6)]
    }

    fn absolute(&mut self, field: u8, address: u32) {
        self.put(&[field << 3 | if self.is_32_bit { 5 } else { 6 }]);
        self.number(address);
    }

    /// XOR BYTE [address], bits
    fn flip(&mut self, address: u32, bits: u8) {
        self.put(&[0x80]);
        self.absolute(6, address);
        self.put(&[bits]);
    }

    fn operand(&mut self, field: u8) {
        let register = self.register();
        let near = self.random.u8(..16);
        let far = [DATA, DATA + 0xFFC, VIDEO_WINDOW + 0xFFFC, 0xF_0000, 0xF_FFFC, 0x1F_FF00];
        let far = far[self.random.usize(..far.len())] + self.random.u32(..4);
        match self.random.u8(..8) {
            0 => self.absolute(field, far),
            1 => self.put(&[0x40 | field << 3 | if self.is_32_bit { 3 } else { 7 }, near]),
            // ES leads to the video card.
            2 => {
                let opcode = self.bytes.pop().unwrap();
                self.put(&[0x26, opcode]);
                self.absolute(field, near.into());
            }
            3 if !self.is_32_bit => self.put(&[0x40 | field << 3 | near & 7, near]),
            _ => self.put(&[0xC0 | field << 3 | register]),
        }
    }

    fn simple(&mut self) {
        let register = self.register();
        let kind = self.random.u8(..8);
        let any = self.random.u32(..);
        let byte = any as u8;
        match self.random.u8(..14) {
            0..=2 => {
                self.put(&[kind << 3 | byte & 3]);
                self.operand(register);
            }
            3 => {
                self.put(&[0x83]);
                self.operand(kind);
                self.put(&[byte]);
            }
            4 | 5 => {
                self.put_any(&[0x84, 0x85, 0x87, 0x88, 0x89, 0x8A, 0x8B]);
                self.operand(register);
            }
            6 => self.put(&[0x40 | byte & 8 | register]),
            7 => self.put(&[0xD0 | byte & 3, 0xC0 | kind << 3 | register]),
            8 if !self.is_8086 => self.put(&[0xC1, 0xC0 | kind << 3 | register, byte % 40]),
            9 => {
                self.put_any(&[0xF6, 0xF7]);
                self.operand(2 + kind % 4);
            }
            10 => {
                self.put_any(&[0xFE, 0xFF]);
                self.operand(kind & 1);
            }
            11 if self.is_32_bit => {
                self.put(&[0x0F, 0xA4 | byte & 8, 0xC0 | kind << 3 | register, byte % 40]);
            }
            11 => self.put_any(&[0xA4, 0xA5, 0xAA, 0xAB, 0xAC, 0xAD, 0xFC, 0xFD]),
            12 => {
                self.put(&[0xB8 | register]);
                self.number(any);
            }
            _ => self.put_any(&[0x90, 0x91, 0x98, 0x99, 0x9F, 0xEC, 0xEE, 0xF5]),
        }
    }

    fn piece(&mut self) {
        let register = self.register();
        let byte = self.random.u8(..);
        let after_store = self.here() + if self.is_32_bit { 6 } else { 4 };
        match self.random.u8(..16) {
            // A conditional jump or a loop, over one instruction.
            0 | 1 => {
                self.put_any(&[0x70 | byte & 15, 0x70 | byte >> 4, 0xE2]);
                self.put(&[0]);
                let start = self.bytes.len();
                self.simple();
                self.bytes[start - 1] = (self.bytes.len() - start) as u8;
            }
            2 => {
                self.put(&[0x50 | byte & 7]);
                self.simple();
                self.put(&[0x58 | register]);
            }
            3 if !self.is_8086 => {
                self.put(&[0x60]);
                self.simple();
                self.put(&[0x61]);
            }
            4 => {
                self.put(&[0xE8]);
                self.number(ROUTINE - (after_store - 1));
            }
            // It patches the immediate of the next instruction.
            5 if byte < 128 => {
                self.put(&[0x89]);
                self.absolute(register, after_store + 2);
                self.put(&[0x81, 0xC0 | byte & 0x38 | register]);
                self.number(0);
            }
            // It turns the routine's first instruction from INC AX into RET, or back.
            5 => self.flip(ROUTINE, 0x40 ^ 0xC3),
            // It turns the next instruction from ADD AL,41h into SUB AL,41h or INC AX; INC CX, or back.
            6 if byte < 128 => {
                self.flip(after_store + 1, 0x04 ^ if byte < 64 { 0x2C } else { 0x40 });
                self.put(&[0x04, 0x41]);
            }
            // ADD [ES:10000h],EAX lies past the limit.
            6 if self.is_32_bit => self.put(&[0x26, 0x01, 0x05, 0, 0, 1, 0]),
            // It calls the other twin.
            7 if byte < 128 && self.is_32_bit => {
                self.flip(PAGE_TABLE + 4 * (TWINS[0] >> 12) + 1, 0x10);
                self.put(&[0xE8]);
                self.number(TWINS[0] - (self.here() + 4));
            }
            7 if byte < 128 => {
                self.flip(TWIN_POINTER + 3, 1);
                self.put(&[0xFF]);
                self.absolute(3, TWIN_POINTER);
            }
            _ => self.simple(),
        }
    }
}

fn load_program(seed: u64, is_8086: bool, is_32_bit: bool, memory: &mut Memory) {
    let writer = |start| Writer {
        random: Rng::with_seed(seed << 16 | u64::from(start)),
        is_8086,
        is_32_bit,
        start,
        bytes: vec![],
    };
    let mut main = writer(CODE);
    (0..10 + seed % 70).for_each(|_| main.piece());
    main.put(&[0xE9]);
    main.number(CODE.wrapping_sub(main.here() + if is_32_bit { 4 } else { 2 }));
    memory.store(CODE, &main.bytes);
    let mut routine = writer(ROUTINE);
    routine.put(&[0x40]);
    (0..4).for_each(|_| routine.simple());
    routine.put(&[0xC3]);
    memory.store(ROUTINE, &routine.bytes);
    for start in TWINS {
        let mut twin = writer(start);
        (0..3).for_each(|_| twin.simple());
        twin.put(&[if is_32_bit { 0xC3 } else { 0xCB }]);
        memory.store(start, &twin.bytes);
    }
    memory.store(TWIN_POINTER, &(TWINS[0] << 12).to_le_bytes());
}

/// Starts 32-bit code with flat segments, but for ES. Paging maps all to itself.
fn enter_protected_mode(is_paged: bool, memory: &mut Memory) {
    const START: &str = "0F0116007F 0F011E067F 66B800800000 0F22D8 66B8010000XX 0F22C0
        66EA007D00000800";
    const ENTERED: &str = "66B81000 8ED8 8ED0 66B81800 8EC0 6800100000 C3";
    let bytes = |text: &str| hex::decode(text.replace([' ', '\n'], "")).unwrap();
    memory.store(0x7C00, &bytes(&START.replace("XX", if is_paged { "80" } else { "00" })));
    memory.store(0x7D00, &bytes(ENTERED));
    memory.store(0x7800, &bytes("001F 0800 008E 0000").repeat(32));
    // A protection fault adds its flags to EBP, and goes on after the instruction's seven bytes.
    memory.store(0x7800 + 8 * 13, &bytes("F01E 0800 008E 0000"));
    memory.store(FAULT_HANDLER, &bytes("83C404 83042407 036C2408 CF"));
    memory.store(0x7F00, &bytes("1F00107F0000 FF0000780000"));
    memory.store(0x7F18, &bytes("FFFF0000009ACF00 FFFF00000092CF00 FFFF00000A924000"));
    memory.store(0x8000, &(PAGE_TABLE | 7).to_le_bytes());
    for page in 0..1024_u32 {
        memory.store(PAGE_TABLE + 4 * page, &(page << 12 | 7).to_le_bytes());
    }
}

struct Machine {
    cpu: Cpu,
    memory: Memory,
    narrow: CodeCache,
    wide: BlockCache,
    notes: Notes,
}

impl Machine {
    fn new(seed: u64, processor: Processor, is_32_bit: bool) -> Self {
        let mut memory = Memory::new(2 << 20, false);
        memory.wraps_words = processor == Processor::I8086;
        memory.set_a20(!seed.is_multiple_of(3));
        memory.map_planes(true);
        memory.planar.registers[8] = 0xFF;
        memory.planar.plane_mask = 1;
        memory.store(0, &HANDLER.to_le_bytes().repeat(256));
        // INC BP; IRET
        memory.store(HANDLER, &[0x45, 0xCF]);
        memory.watch(DATA + 2..DATA + 3, true);
        if seed.is_multiple_of(5) {
            memory.log(&(0..=u64::MAX), true);
        }
        load_program(seed, processor == Processor::I8086, is_32_bit, &mut memory);
        let mut cpu = Cpu::new(processor);
        cpu.jump(Far::new(0, CODE as u16));
        cpu[BX] = DATA as u16;
        cpu[SP] = 0x7000;
        cpu[ES] = (VIDEO_WINDOW >> 4) as u16;
        if is_32_bit {
            enter_protected_mode(seed.is_multiple_of(4), &mut memory);
            cpu.ip = 0x7C00;
        }
        memory.logged.clear();
        Self {
            cpu,
            memory,
            narrow: CodeCache::new(|_, _| false),
            wide: BlockCache::new(|_, _| false),
            notes: Notes { epoch: 1, ..Notes::default() },
        }
    }

    /// Gives what could be seen at each stop for a watched write.
    fn run_to(&mut self, end: u64, is_plain: bool) -> Vec<String> {
        let Self { cpu, memory, narrow, wide, notes } = self;
        let mut seen = Vec::new();
        while cpu.steps < end && !cpu.is_halted {
            let until = if is_plain { cpu.steps + 1 } else { end };
            if is_plain {
                narrow.forget_all(memory);
                wide.forget_all(memory);
                // Then no read is a plain one.
                memory.log_reads(true);
            }
            let last = match cpu.processor {
                Processor::I386 => cpu.run_386(memory, wide, &mut Card, until, notes).1,
                _ => cpu.run(memory, narrow, &mut Card, until, notes).1.into(),
            };
            notes.take_writes(memory, cpu.steps, last.offset);
            if !memory.writes.is_empty() || cpu.steps == end {
                let state = (cpu.steps, cpu.registers, cpu.ip, cpu.eflags());
                seen.push(format!("{last} {state:X?} {:X?}", memory.writes));
                memory.writes.clear();
            }
        }
        seen
    }

    fn interrupt(&mut self) {
        match self.cpu.processor {
            Processor::I386 => _ = self.cpu.take_interrupt(&mut self.memory, TIMER),
            _ => self.cpu.interrupt(&mut self.memory, TIMER),
        }
        self.memory.logged.clear();
        self.memory.writes.clear();
    }

    fn begin_epoch(&mut self) {
        self.notes = Notes { epoch: self.notes.epoch + 1, ..Notes::default() };
    }
}

/// Stops at random steps, where it may interrupt or take a snapshot.
fn assert_runs_alike(processor: Processor, is_32_bit: bool) {
    const SEEDS: u64 = 48;
    let mut sound_runs = 0;
    for seed in 0..SEEDS {
        let [mut quick, mut plain] = [(); 2].map(|()| Machine::new(seed, processor, is_32_bit));
        let mut random = Rng::with_seed(seed);
        let mut end = 20;
        while end < STEPS {
            end += random.u64(1..300);
            assert_eq!(quick.run_to(end, false), plain.run_to(end, true), "seed {seed}");
            let ran = quick.notes.ran_beside(&plain.notes);
            assert_eq!(ran, plain.notes.ran_beside(&quick.notes), "seed {seed} at {end}");
            assert_eq!(quick.notes.writes, plain.notes.writes, "seed {seed} at {end}");
            if random.u8(..3) == 0 {
                quick.interrupt();
                plain.interrupt();
            }
            if random.u8(..10) == 0 || end >= STEPS {
                assert!(quick.memory.snapshot() == plain.memory.snapshot(), "seed {seed} at {end}");
                quick.begin_epoch();
                plain.begin_epoch();
            }
        }
        assert!(quick.memory.bytes() == plain.memory.bytes(), "seed {seed}");
        let cpu = &quick.cpu;
        let here = cpu.site().linear;
        let is_in_twin = TWINS.iter().any(|&start| (start..start + 32).contains(&here));
        let is_in_program = is_in_twin || (CODE..=HANDLER + 1).contains(&here);
        sound_runs += u64::from(is_in_program && (0x6F00..=0x7000).contains(&cpu[SP]));
    }
    assert!(sound_runs > SEEDS / 4, "only {sound_runs} runs kept to their loops");
}

#[test]
fn an_8086_runs_loops_alike_in_chains_and_one_fresh_step_at_a_time() {
    assert_runs_alike(Processor::I8086, false);
}

#[test]
fn an_80186_runs_loops_alike_in_chains_and_one_fresh_step_at_a_time() {
    assert_runs_alike(Processor::I80186, false);
}

#[test]
fn a_386_runs_real_mode_loops_alike_in_chains_and_one_fresh_step_at_a_time() {
    assert_runs_alike(Processor::I386, false);
}

#[test]
fn a_386_runs_32_bit_loops_alike_in_chains_and_one_fresh_step_at_a_time() {
    assert_runs_alike(Processor::I386, true);
}
