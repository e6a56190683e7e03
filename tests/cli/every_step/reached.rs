//! What a DOS machine notes for coverage is what running it a step at a time shows.

use std::collections::BTreeSet;

use tracedb::dos::{DosMachine, Processor, Setup};
use tracedb::machine::{Decision, Input, Machine, Symbols, Trace};
use tracedb::{Address, Step};

use crate::support::project;

const STEPS: u64 = 60_000;
const FIRST_ROM: u64 = 0xC_0000;

fn started(processor: Processor) -> DosMachine {
    let mut setup = Setup::open(project("examples/rain/RAIN.COM"), None).unwrap();
    setup.settings.processor = processor;
    let mut machine = setup.start().unwrap();
    machine.give(&Input::End, &mut Trace::default()).unwrap();
    machine
}

fn run_to(machine: &mut DosMachine, step: u64) {
    machine.run(Step(step), &mut Trace::default()).unwrap();
    assert_eq!(machine.step(), Step(step));
}

/// Each branch's address, with whether it was taken.
fn sides_of(machine: &DosMachine) -> BTreeSet<(u64, bool)> {
    let mut sides = BTreeSet::new();
    for branch in machine.coverage().routines.into_iter().flat_map(|routine| routine.branches) {
        sides.extend(branch.taken.then_some((branch.address, true)));
        sides.extend(branch.fell_through.then_some((branch.address, false)));
    }
    sides
}

#[test]
fn the_instructions_and_branch_sides_are_those_that_ran() {
    for processor in [Processor::I80186, Processor::I386] {
        let mut slow = started(processor);
        let mut instructions = BTreeSet::new();
        let mut sides = BTreeSet::new();
        for step in 1..=STEPS {
            let here = slow.next_address();
            let decision = slow.decision(&Symbols::default());
            run_to(&mut slow, step);
            let is_own = |here: &Address| here.0 < FIRST_ROM && slow.ran_instruction();
            let Some(here) = here.filter(is_own) else { continue };
            instructions.insert(here.0);
            if let Some(
                Decision::BranchesOnFlags { falls_to } | Decision::BranchesOn { falls_to, .. },
            ) = decision
            {
                sides.insert((here.0, slow.next_address() != Some(falls_to)));
            }
        }
        assert!(
            instructions.len() > 80 && sides.len() > 8,
            "{} {}",
            instructions.len(),
            sides.len()
        );

        let mut fast = started(processor);
        fast.start_coverage().unwrap();
        let start = fast.snapshot();
        run_to(&mut fast, STEPS / 2);
        fast.restore(&start).unwrap();
        run_to(&mut fast, STEPS);
        fast.restore(&start).unwrap();
        let mut known = fast.code_map(&Symbols::default()).unwrap().instructions;
        known.retain(|_, instruction| instruction.has_run);
        assert_eq!(BTreeSet::from_iter(known.into_keys()), instructions);
        assert_eq!(sides_of(&fast), sides);
    }
}

#[test]
fn a_trap_after_a_branch_is_not_its_jump() {
    let program: [&[u8]; 4] = [
        b"\xB8\x01\x25\xBA\x18\x01\xCD\x21", // The last byte becomes the trap's handler.
        b"\x9C\x58\x80\xCC\x01\x50\x9D",     // The trap flag is set.
        b"\x31\xC0\x75\x01\x90",             // A branch falls through.
        b"\xB4\x4C\xCD\x21\xCF",
    ];
    for processor in [Processor::I80186, Processor::I386] {
        let mut setup = Setup::from_bytes("TRAP.COM", &*program.concat()).unwrap();
        setup.settings.processor = processor;
        let mut machine = setup.start().unwrap();
        machine.give(&Input::End, &mut Trace::default()).unwrap();
        machine.start_coverage().unwrap();
        machine.run(Step(1000), &mut Trace::default()).unwrap();
        let ways: Vec<_> = sides_of(&machine).into_iter().map(|(_, is_taken)| is_taken).collect();
        assert_eq!(ways, [false]);
    }
}
