//! What a DOS machine notes for coverage is what running it a step at a time shows.

use std::collections::BTreeSet;

use tracedb::Step;
use tracedb::dos::{DosMachine, Processor, Setup};
use tracedb::machine::{Decision, Input, Machine, Symbols, Trace};

use crate::support::project;

const STEPS: u64 = 60_000;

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

#[test]
fn the_instructions_and_branch_sides_are_those_that_ran() {
    for processor in [Processor::I80186, Processor::I386] {
        let mut slow = started(processor);
        let mut instructions = BTreeSet::new();
        let mut sides = Vec::new();
        for step in 1..=STEPS {
            let here = slow.next_address();
            let decision = slow.decision(&Symbols::default());
            run_to(&mut slow, step);
            let Some(here) = here.filter(|_| slow.ran_instruction()) else { continue };
            instructions.insert(here.0);
            if let Some(
                Decision::BranchesOnFlags { falls_to } | Decision::BranchesOn { falls_to, .. },
            ) = decision
            {
                let side = (here.0, slow.next_address() != Some(falls_to));
                sides.extend(Some(side).filter(|side| !sides.contains(side)));
            }
        }
        assert!(
            instructions.len() > 80 && sides.len() > 8,
            "{} {}",
            instructions.len(),
            sides.len()
        );

        let mut fast = started(processor);
        fast.start_reaching();
        let start = fast.snapshot();
        run_to(&mut fast, STEPS / 2);
        fast.restore(&start).unwrap();
        run_to(&mut fast, STEPS);
        fast.restore(&start).unwrap();
        let reached = fast.reached().unwrap();
        assert_eq!(
            BTreeSet::from_iter(reached.instructions().map(|(address, _)| address)),
            instructions
        );
        assert_eq!(
            Vec::from_iter(reached.sides().iter().map(|side| (side.address, side.is_taken))),
            sides
        );
    }
}
