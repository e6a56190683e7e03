//! Checks the processor against the SingleStepTests vectors, which were captured from real chips.

use std::collections::BTreeMap;
use std::fs::File;
use std::io::{BufRead, BufReader};
use std::path::Path;

use serde::Deserialize;

use super::{CodeCache, Cpu, Ports, Processor, REGISTERS, SP, SS};
use crate::memory::{ADDRESS_SPACE, Memory};

#[derive(Deserialize)]
struct Case {
    op: String,
    mask: u16,
    idx: u32,
    name: String,
    initial: State,
    #[serde(rename = "final")]
    last: State,
    exception: Option<Exception>,
}

#[derive(Deserialize)]
struct State {
    regs: BTreeMap<String, u16>,
    ram: Vec<(u32, u8)>,
}

#[derive(Deserialize)]
struct Exception {
    number: u8,
}

struct NoDevices;

impl Ports for NoDevices {
    fn read(&mut self, _: &mut Memory, _: u16, _: u64) -> u8 {
        0xFF
    }

    fn write(&mut self, _: &mut Memory, _: u16, _: u8, _: u64) {}

    fn needs_attention(&self) -> bool {
        false
    }

    fn requests_interrupt(&self) -> bool {
        false
    }
}

/// Returns what differs from the chip.
fn run(
    case: &Case,
    processor: Processor,
    memory: &mut Memory,
    cache: &mut CodeCache,
) -> Vec<String> {
    let is_286 = processor != Processor::I8086;
    let mut cpu = Cpu::new(processor);
    for (name, register) in REGISTERS {
        cpu[register] = case.initial.regs[&name.to_lowercase()];
    }
    cpu.ip = case.initial.regs["ip"].into();
    cpu.flags = case.initial.regs["flags"].into();
    for &(address, byte) in &case.initial.ram {
        memory.store(address % ADDRESS_SPACE, &[byte]);
    }
    let first_sp = cpu[SP];
    let first_cs = cpu.place().segment;
    cpu.run(memory, cache, &mut NoDevices, 1, &mut ());
    // The 80286's cases end with a HLT, and it clears the top four flags.
    cpu.jump(cpu.place().plus((is_286 && !cpu.is_halted).into()));
    let mask = case.mask & if is_286 { 0x0FFF } else { 0xFFFF };

    let divides = ["F6.6", "F6.7", "F7.6", "F7.7", "D4"].contains(&case.op.as_str());
    let failed_to_divide = divides && (cpu[SP], cpu.place().segment) != (first_sp, first_cs);
    let stack = |depth: u16| cpu.far(SS, SP).plus(depth).linear();
    let mut masks = BTreeMap::new();
    if case.op == "9C" || case.exception.is_some() || failed_to_divide {
        let depth = if case.op == "9C" { 0 } else { 4 };
        masks.extend([(stack(depth), mask as u8), (stack(depth + 1), (mask >> 8) as u8)]);
    }
    // An 80286 returns to the division, and earlier chips to the instruction after it.
    if is_286 && failed_to_divide {
        masks.extend([(stack(0), 0), (stack(1), 0)]);
    }

    let mut wrong = Vec::new();
    let registers = REGISTERS.map(|(name, register)| (name.to_lowercase(), cpu[register], 0xFFFF));
    let others =
        [("ip".to_owned(), cpu.ip as u16, 0xFFFF), ("flags".to_owned(), cpu.flags.into(), mask)];
    for (name, ours, mask) in registers.into_iter().chain(others) {
        let theirs = *case.last.regs.get(&name).unwrap_or(&case.initial.regs[&name]);
        if (ours ^ theirs) & mask != 0 {
            wrong.push(format!("{name} {ours:04X}, not {theirs:04X}"));
        }
    }
    for &(address, theirs) in &case.last.ram {
        let address = address % ADDRESS_SPACE;
        let ours = memory.bytes()[address as usize];
        if (ours ^ theirs) & masks.get(&address).unwrap_or(&0xFF) != 0 {
            wrong.push(format!("[{address:05X}] {ours:02X}, not {theirs:02X}"));
        }
    }
    wrong
}

/// Returns how many cases passed, and how many of each kind were left out.
fn check(
    file: &str,
    processor: Processor,
    leave_out: fn(&Case) -> Option<&'static str>,
) -> (usize, Vec<(&'static str, usize)>) {
    let shared = std::env::var_os("TRACEDB_SHARED").expect("TRACEDB_SHARED");
    let file = File::open(Path::new(&shared).join("dos/cpu").join(file)).unwrap();
    let mut memory = Memory::new(1 << 20, false);
    let mut cache = CodeCache::new(|_, _| false);
    memory.set_rom_start(ADDRESS_SPACE);
    memory.wraps_words = processor == Processor::I8086;
    let mut passed = 0;
    let mut left_out = BTreeMap::new();
    let mut failures = BTreeMap::new();
    for line in BufReader::new(flate2::read::GzDecoder::new(file)).lines() {
        let case: Case = serde_json::from_str(&line.unwrap()).unwrap();
        if let Some(kind) = leave_out(&case) {
            *left_out.entry(kind).or_default() += 1;
            continue;
        }
        let wrong = run(&case, processor, &mut memory, &mut cache);
        if wrong.is_empty() {
            passed += 1;
        } else {
            let first = format!("#{} `{}`: {}", case.idx, case.name, wrong.join("; "));
            failures.entry(case.op).or_insert((0, first)).0 += 1;
        }
    }
    assert!(failures.is_empty(), "{failures:#?}");
    (passed, left_out.into_iter().collect())
}

#[test]
#[ignore = "needs shared"]
fn the_8086_does_what_the_chip_does() {
    assert_eq!(check("8086.jsonl.gz", Processor::I8086, |_| None), (82_400, Vec::new()));
}

#[test]
#[ignore = "needs shared"]
fn the_80186_does_what_an_80286_does_where_the_two_agree() {
    const OVERRUN: &str = "exception 13, which an 80186 lacks";
    const PUSH_SP: &str = "PUSH SP, where an 80286 stores the old value";
    let counts = check("80286.jsonl.gz", Processor::I80186, |case| match &case.exception {
        Some(Exception { number: 13 }) if case.op != "CD" => Some(OVERRUN),
        _ if case.name.ends_with("push sp") => Some(PUSH_SP),
        _ => None,
    });
    assert_eq!(counts, (24_897, vec![(PUSH_SP, 200), (OVERRUN, 153)]));
}
