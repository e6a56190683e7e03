//! Chains of quick forms must not show. A machine that has to watch a local has none.

use fastrand::Rng;
use tracedb_model::play::Passage;
use tracedb_model::{Depth, Following, Machine, Step, Stop, Trace, Watch};
use tracedb_zmachine::Settings;

use crate::random_programs::{self, TABLE};
use crate::support::{CODE, GLOBALS, Story};

/// Runs to a step, and gives all that can be seen of the way there.
fn seen_until(machine: &mut dyn Machine, trace: &mut Trace, until: Step) -> (Stop, String) {
    let stop = machine.run(until, trace).unwrap();
    let mut passage = Passage::default();
    machine.take_passage(&mut passage);
    let records = (&trace.changes, &trace.events, &trace.writes, &trace.transfers);
    let seen = format!("{:?}", (records, &trace.pcs, passage.ways, machine.footprint()));
    trace.clear();
    (stop, seen)
}

/// Compares a story's run with its plain run at random stops, at which what is noted may change.
/// Gives the steps.
fn compare(story: &Story, random: &mut Rng, name: &str) -> u64 {
    let watched = format!("u8[{}]", TABLE + random.u16(..16));
    // The programs leave both of these alone.
    let mut runs = ["u8[0x3f]", "local[14]"].map(|zero| {
        let watches = [("watched", watched.as_str()), ("zero", zero)].map(|(name, expression)| {
            Watch { name: name.to_owned(), expression: expression.to_owned() }
        });
        let mut machine = story.load();
        let mut trace = Trace::default();
        machine.observe(Depth::Signals, &watches, &mut trace).unwrap();
        trace.clear();
        (machine, trace)
    });
    loop {
        let until = runs[0].0.step() + 1 + (random.u64(..3000) >> random.u32(..6));
        let writes = if random.u8(..8) == 0 { vec![0..=u64::MAX] } else { Vec::new() };
        let following =
            Following { writes, calls: random.u8(..8) == 0, steps: random.u8(..8) == 0 };
        let starts_coverage = random.u8(..25) == 0;
        let [quick, plain] = runs.each_mut().map(|(machine, trace)| {
            machine.inspector().unwrap().follow(&following);
            if starts_coverage {
                machine.start_coverage().unwrap();
            }
            let seen = seen_until(&mut **machine, trace, until);
            (seen, machine.snapshot())
        });
        assert!(quick == plain, "{name}, step {until}");
        if let ((Stop::Ended(_), _), _) = quick {
            return runs[0].0.step().0;
        }
    }
}

#[test]
fn random_programs_are_the_same_at_any_stop() {
    let mut steps = 0;
    for seed in 0..300 {
        let random = &mut Rng::with_seed(seed);
        let story = random_programs::story(random);
        let story = story.with(Settings { turn_limit: 10_000, ..Settings::default() });
        steps += compare(&story, random, &format!("seed {seed}"));
    }
    assert!(steps > 1_500_000, "{steps} steps");
}

#[test]
fn a_global_beyond_dynamic_memory_is_not_written_even_with_its_own_value() {
    // store global[239] 0; quit.
    let mut story = Story::assembled(5, &[0x0D, 255, 0, 0xBA]);
    let last_global = GLOBALS + 2 * 239;
    story.bytes[14..16].copy_from_slice(&(last_global + 1).to_be_bytes());
    let message = story.play(&[""; 0]).outcome.message;
    assert_eq!(message, format!("a write outside dynamic memory at {CODE:#06x}"));
}

#[test]
fn a_long_run_of_quick_forms_needs_little_of_the_hosts_stack() {
    // push 1; store local[1] sp; inc local[0]; jump to the start.
    let code = [0xE8, 0x7F, 1, 0x2D, 2, 0, 0x95, 1, 0x8C, 0xFF, 0xF7];
    let settings = Settings { turn_limit: 500_000, ..Settings::default() };
    let story = Story::assembled(5, &code).with(settings);
    let thread = std::thread::Builder::new().stack_size(512 << 10);
    let run = thread.spawn(move || story.play(&[""; 0]).recorded.step).unwrap();
    assert_eq!(run.join().unwrap(), 500_000);
}
