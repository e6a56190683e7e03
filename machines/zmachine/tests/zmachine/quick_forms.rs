//! Chains of quick forms, and the other short cuts, must not show. A machine that has to watch a
//! local takes none.

use fastrand::Rng;
use tracedb_model::play::Passage;
use tracedb_model::{Depth, Following, Input, Machine, Step, Stop, Trace, Value, Watch};
use tracedb_zmachine::Settings;

use crate::fast_paths::Operand::{Constant, Variable};
use crate::fast_paths::variable_form;
use crate::random_programs::{self, PROPERTIES, TABLE};
use crate::support::{CODE, GLOBALS, Story, demo_route};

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

/// A quick run and a plain one watch these. The random programs leave both at zero.
const ZEROS: [&str; 2] = ["u8[0x3f]", "local[14]"];

/// Starts to record, and gives a trace that holds nothing yet.
fn observe(machine: &mut dyn Machine, watched: &str, zero: &str) -> Trace {
    let watches = [("watched", watched), ("zero", zero)].map(|(name, expression)| Watch {
        name: name.to_owned(),
        expression: expression.to_owned(),
    });
    let mut trace = Trace::default();
    machine.observe(Depth::Signals, &watches, &mut trace).unwrap();
    trace.clear();
    trace
}

/// Compares a story's run with its plain run at random stops, at which what is noted may change,
/// and a poke or a restore may come. Gives the steps.
fn compare(story: &Story, random: &mut Rng, name: &str) -> u64 {
    let watched = match random.u8(..4) {
        0 => format!("word[{}]", GLOBALS + random.u16(..4)),
        1 => format!("u8[{}]", GLOBALS + random.u16(..4)),
        _ => format!("u8[{}]", TABLE + random.u16(..16)),
    };
    let mut runs = ZEROS.map(|zero| {
        let mut machine = story.load();
        let trace = observe(&mut *machine, &watched, zero);
        (machine, trace, zero)
    });
    let mut earlier = runs[0].0.snapshot();
    loop {
        let steps = 1 + (random.u64(..3000) >> random.u32(..6));
        let writes = if random.u8(..8) == 0 { vec![0..=u64::MAX] } else { Vec::new() };
        let following =
            Following { writes, calls: random.u8(..8) == 0, steps: random.u8(..8) == 0 };
        let starts_coverage = random.u8(..25) == 0;
        let restores = random.u8(..16) == 0;
        let poke = (random.u8(..16) == 0).then(|| Input::Poke {
            signal: format!("u8[{}]", PROPERTIES + random.u16(..7)),
            value: Value::Int(random.i128(0..4)),
        });
        let [quick, plain] = runs.each_mut().map(|(machine, trace, zero)| {
            if restores {
                machine.restore(&earlier).unwrap();
                *trace = observe(&mut **machine, &watched, zero);
            }
            if let Some(poke) = &poke {
                machine.give(poke, trace).unwrap();
            }
            machine.inspector().unwrap().follow(&following);
            if starts_coverage {
                machine.start_coverage().unwrap();
            }
            let until = machine.step() + steps;
            let seen = seen_until(&mut **machine, trace, until);
            (seen, machine.snapshot())
        });
        let step = runs[0].0.step();
        assert!(quick == plain, "{name}, step {step}");
        let ((stop, _), snapshot) = quick;
        if stop != Stop::Paused {
            return step.0;
        }
        if random.bool() {
            earlier = snapshot;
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
fn loops_that_copy_bytes_are_the_same_wherever_their_tables_lie() {
    for seed in 0..400 {
        let random = &mut Rng::with_seed(seed);
        // Around the watched table, the end of dynamic memory, and the end of all addresses.
        let [from, to] = [(); 2].map(|()| match random.u8(..8) {
            0 => random.u16(0xFFE0..),
            _ => random.u16(0x300..CODE - 0x10),
        });
        let [first, limit] = [(); 2].map(|()| random.i16(-8..60) as u16);
        let counting = if random.bool() { 0xC4 } else { 0xC5 };
        // store local[0] first; loadb from local[0] -> sp; storeb to local[0] sp; dec_chk or
        // inc_chk local[0] limit, or else to the loadb; jump to the start.
        let code = [
            variable_form(0xCD, &[Constant(1), Constant(first)]),
            variable_form(0xD0, &[Constant(from), Variable(1)]),
            vec![0],
            variable_form(0xE2, &[Constant(to), Variable(1), Variable(0)]),
            variable_form(counting, &[Constant(1), Constant(limit)]),
            vec![0x3F, 0xEE, 0x8C, 0xFF, 0xE5],
        ];
        let settings = Settings { turn_limit: 1000, ..Settings::default() };
        let mut story = Story::assembled(5, &code.concat()).with(settings);
        story.bytes.resize(1 << 17, 7);
        story.bytes[0x300..0x3F0].fill_with(|| random.u8(..3));
        compare(&story, random, &format!("seed {seed}"));
    }
}

#[test]
fn typed_lines_are_read_the_same_with_known_words_and_without() {
    let route = demo_route();
    let mut words: Vec<_> = route.iter().flat_map(|line| line.split(' ')).collect();
    words.extend(["?", ",", "\0", "\t", "É", "~", "sixteenlettersaa", "seventeenlettersa"]);
    let random = &mut Rng::with_seed(1);
    let mut lines = Vec::new();
    for _ in 0..300 {
        let mut line = String::new();
        for _ in 0..random.u8(..4) {
            let word = words[random.usize(..words.len())];
            line += &if random.bool() { word.to_uppercase() } else { word.to_owned() };
            line += ["", " ", " ", "  "][random.usize(..4)];
        }
        lines.push(line);
    }
    let [quick, plain] = ZEROS.map(|zero| {
        let mut machine = Story::demo().load();
        let mut trace = observe(&mut *machine, "location", zero);
        let mut snapshots = Vec::new();
        for line in &lines {
            while machine.run(Step::MAX, &mut trace).unwrap() == Stop::Paused {
                trace.clear();
            }
            snapshots.push(machine.snapshot());
            machine.give(&Input::Line(line.as_str().into()), &mut trace).unwrap();
        }
        snapshots
    });
    assert!(quick == plain);
}

#[test]
fn a_long_reply_is_sent_at_the_same_steps() {
    // print_char 'a'; print "abc"; jump to the start.
    let code = [0xE5, 0x7F, b'a', 0xB2, 0x98, 0xE8, 0x8C, 0xFF, 0xF9];
    for seed in 0..4 {
        let settings = Settings { turn_limit: 80_000 + seed, ..Settings::default() };
        let story = Story::assembled(5, &code).with(settings);
        compare(&story, &mut Rng::with_seed(seed), &format!("seed {seed}"));
    }
}

#[test]
fn a_restore_brings_back_the_place_of_a_property() {
    const FIRST_OBJECTS_TABLE: usize = 0x2AA;
    // get_prop 1 3 -> global[0]; jump to the start.
    let mut story = Story::assembled(5, &[0x11, 1, 3, 16, 0x8C, 0xFF, 0xFB]);
    story.bytes[FIRST_OBJECTS_TABLE..][..2].copy_from_slice(&PROPERTIES.to_be_bytes());
    // No name, and property 3 with the value 7.
    story.bytes[PROPERTIES.into()..][..3].copy_from_slice(&[0, 3, 7]);
    let mut machine = story.load();
    let start = machine.snapshot();
    let trace = &mut Trace::default();
    let renumber = Input::Poke { signal: format!("u8[{}]", PROPERTIES + 1), value: Value::Int(2) };
    machine.give(&renumber, trace).unwrap();
    machine.run(Step(500), trace).unwrap();
    assert_eq!(machine.value("global[0]").unwrap(), Value::Int(0));

    machine.restore(&start).unwrap();
    machine.observe(Depth::Signals, &[], trace).unwrap();
    trace.clear();
    machine.run(Step(500), trace).unwrap();
    let changes: Vec<_> = trace.changes.iter().map(|change| (change.step, change.bits)).collect();
    assert_eq!(changes, [(1, 7)]);
}

#[test]
fn a_rare_instruction_in_dynamic_memory_is_decoded_each_time() {
    const ROUTINE: u16 = 0x300;
    let call = variable_form(0xF9, &[Constant(ROUTINE / 4)]);
    let change = variable_form(0xE2, &[Constant(ROUTINE), Constant(4), Constant(b'b'.into())]);
    let mut story = Story::assembled(5, &[&call[..], &change, &call, &[0xBA]].concat());
    // print_unicode 'a'; rtrue.
    story.bytes[ROUTINE.into()..][..6].copy_from_slice(&[0, 0xBE, 0x0B, 0x7F, b'a', 0xB0]);
    assert_eq!(story.play(&[""; 0]).text(), "ab");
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
