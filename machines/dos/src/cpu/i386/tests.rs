//! The processor against test386, a ROM that checks it stage by stage, and against itself.

use std::path::Path;
use std::process::Command;

use tracedb_model::state_bytes;

use super::BlockCache;
use crate::cpu::{CS, Cpu, Exit, Ports, Processor};
use crate::memory::{ADDRESS_SPACE, Far, Memory};

const STAGE_PORT: u16 = 0x190;
const TEXT_PORT: u16 = 0xE9;

#[derive(Default)]
struct Listener {
    stages: Vec<u8>,
    text: Vec<u8>,
}

impl Ports for Listener {
    fn read(&mut self, _: &mut Memory, _: u16, _: u64) -> u8 {
        0xFF
    }

    fn write(&mut self, _: &mut Memory, port: u16, byte: u8, _: u64) {
        match port {
            STAGE_PORT => self.stages.push(byte),
            TEXT_PORT => self.text.push(byte),
            _ => {}
        }
    }

    fn needs_attention(&self) -> bool {
        false
    }

    fn requests_interrupt(&self) -> bool {
        false
    }
}

/// With the stages of task switches, and with the text of stage EEh sent to a port.
fn assemble_test386(source: &Path) -> Vec<u8> {
    let folder = tempfile::tempdir().unwrap();
    let settings = std::fs::read_to_string(source.join("configuration.asm")).unwrap();
    let settings = settings
        .replace("\nROM128 equ 0", "\nROM128 equ 1")
        .replace("\nOUT_PORT equ 0", &format!("\nOUT_PORT equ {TEXT_PORT}"));
    std::fs::write(folder.path().join("configuration.asm"), settings).unwrap();
    let mut nasm = Command::new("nasm");
    nasm.current_dir(&folder).args(["-w-all", "-fbin", "-orom", "-i"]).arg(source.join(""));
    assert!(nasm.arg(source.join("test386.asm")).status().unwrap().success());
    std::fs::read(folder.path().join("rom")).unwrap()
}

#[test]
#[ignore = "needs corpus/dos32/test386, nasm"]
fn test386_reaches_its_last_stage_and_prints_the_reference() {
    let folder = Path::new(&std::env::var_os("TRACEDB_CORPUS").unwrap()).join("dos32/test386");
    let rom = assemble_test386(&folder.join("src"));
    assert_eq!(rom.len(), 128 << 10);
    let mut memory = Memory::new(2 << 20, false);
    let rom_start = ADDRESS_SPACE - rom.len() as u32;
    memory.set_rom_start(rom_start);
    memory.store(rom_start, &rom);
    memory.set_a20(true);
    let mut cpu = Cpu::new(Processor::I386);
    cpu.jump(Far::new(0xF000, 0xFFF0));
    let mut cache = BlockCache::new(|_, _| false);
    let mut listener = Listener::default();
    let most_steps = 200_000_000;
    while !cpu.is_halted && cpu.steps < most_steps {
        let (exit, last) = cpu.run_386(&mut memory, &mut cache, &mut listener, most_steps, &mut ());
        assert!(!matches!(exit, Exit::Shutdown(_)), "{exit:?} at {last}, {:02X?}", listener.stages);
    }
    assert!(listener.stages.contains(&0x22), "{:02X?} at {}", listener.stages, cpu.site());
    assert_eq!(listener.stages.last(), Some(&0xFF), "{:02X?} at {}", listener.stages, cpu.site());
    let reference = std::fs::read_to_string(folder.join("test386-EE-reference.txt")).unwrap();
    let text = String::from_utf8(listener.text).unwrap();
    for (ours, theirs) in text.lines().zip(reference.lines()) {
        assert_eq!(ours, theirs);
    }
    assert_eq!(text.lines().count(), reference.lines().count());
}

/// Code that makes a flat GDT and page tables, and goes on in 32-bit code with paging on.
const INTO_PAGED_MODE: &str = "
    B80008 8EC0 31FF 66B807900000 66AB
    B80009 8EC0 31FF 66B807000000 B90002 66AB 660500100000 E2F6
    66B800800000 0F22D8 0F0116007F 0F011E067F 66B801000080 0F22C0 66EA001000000800";
const ENTERED: &str = "66B81000 8ED8 8EC0 8ED0 BC00700000";

/// A machine whose RAM is random, but for what leads to 32-bit code at 1000h. Each exception goes on
/// at an offset that it counts up, so that a run gets far.
fn random_machine(random: &mut fastrand::Rng, is_protected: bool) -> (Cpu, Memory) {
    const ON_EXCEPTION: &str = "66B81000 8ED8 8EC0 8ED0 BC00700000 830500750000 07 FF2500750000";
    const ON_REAL_EXCEPTION: &str = "2E8306007507 2EFF260075";
    let bytes = |text: &str| hex::decode(text.replace([' ', '\n'], "")).unwrap();
    let mut memory = Memory::new(2 << 20, false);
    let mut noise = vec![0; 0x7000];
    random.fill(&mut noise);
    memory.store(0, &noise);
    memory.store(0x7500, &0x1100_u32.to_le_bytes());
    memory.store(0x7600, &bytes(ON_EXCEPTION));
    memory.store(0x7700, &bytes(ON_REAL_EXCEPTION));
    memory.store(0, &bytes("00770000").repeat(256));
    memory.store(0x7800, &bytes("0076 0800 008E 0000").repeat(32));
    memory.store(0x7C00, &bytes(INTO_PAGED_MODE));
    memory.store(0x7F00, &bytes("1700107F0000 FF0000780000"));
    memory.store(0x7F18, &bytes("FFFF0000009ACF00 FFFF00000092CF00"));
    memory.store(0x1000, &bytes(ENTERED));
    let mut cpu = Cpu::new(Processor::I386);
    cpu.jump(Far::new(0, if is_protected { 0x7C00 } else { 0x1100 }));
    cpu.registers[..8].fill_with(|| random.u32(..0x7000));
    cpu.repeats_left = 1 << 18;
    (cpu, memory)
}

/// Blocks, quick forms, guards and cached translations must not show: random code, which changes itself and its
/// page tables, ends as it does when each instruction is decoded and translated afresh.
#[test]
fn random_code_runs_alike_in_blocks_and_one_fresh_step_at_a_time() {
    const STEPS: u64 = 3000;
    let mut protected_steps = 0;
    for seed in 0..60 {
        let run = |is_fresh: bool| {
            let (mut cpu, mut memory) =
                random_machine(&mut fastrand::Rng::with_seed(seed), seed % 3 > 0);
            let mut cache = BlockCache::new(|_, _| false);
            while cpu.steps < STEPS && !cpu.is_halted {
                let until = if is_fresh { cpu.steps + 1 } else { STEPS };
                if is_fresh {
                    cache.forget_all(&mut memory);
                    // Then no read is a plain one, and this forgets all translations too.
                    memory.log_reads(true);
                }
                let (exit, _) =
                    cpu.run_386(&mut memory, &mut cache, &mut Listener::default(), until, &mut ());
                if matches!(exit, Exit::Shutdown(_) | Exit::OutOfRepeats) {
                    break;
                }
            }
            (cpu, memory)
        };
        let [(quick, quick_memory), (plain, plain_memory)] = [false, true].map(run);
        let state = |cpu: &Cpu| {
            (cpu.steps, cpu.registers, cpu.ip, cpu.eflags(), state_bytes::encode(&cpu.system))
        };
        assert_eq!(state(&quick), state(&plain), "seed {seed}");
        assert!(quick_memory.bytes() == plain_memory.bytes(), "seed {seed}");
        if quick.system.is_paging() && quick[CS] == 8 {
            protected_steps += quick.steps;
        }
    }
    assert!(protected_steps > 20 * STEPS, "{protected_steps}");
}
