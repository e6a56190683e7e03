//! Loops that wait are skipped, and nothing may show it.

use tracedb_dos::Setup;
use tracedb_model::play::Passage;
use tracedb_model::testing::Collected;
use tracedb_model::{Depth, Machine, Playback, Step, Watch};

use crate::support::{com, finish, record};

/// Each waits, counts in SI what it waited for, and starts again.
const LOOPS: [&str; 12] = [
    // For the BIOS's tick.
    "B400 CD1A 39DA 74F8 89D3 46 EBF3",
    // For a key, with a call around the poll.
    "E80900 74FB B400 CD16 46 EBF4 B401 CD16 C3",
    // For either of DOS's time and the mouse.
    "B80300 CD33 85DB 7508 B42C CD21 39FA 74EF 89D7 46 EBEA",
    // With a count of passes in a register, and with one in memory.
    "45 B400 CD1A 39DA 74F7 89D3 46 EBF2",
    "FF060002 B400 CD1A 39DA 74F4 89D3 46 EBEF",
    // With a count of the passes in which the timer's port gave a high bit.
    "E440 D0E0 83D600 31C0 CD1A EBF3",
    // With a byte that changes and changes back.
    "F6160002 B400 CD1A F6160002 EBF2",
    // With output.
    "B22E B406 CD21 B400 CD1A EBF4",
    // With a count of passes in one of its own instructions.
    "FE060501 B000 B400 CD1A EBF4",
    // With an instruction that turns from INC SI into DEC SI and back.
    "8036050108 46 B400 CD1A EBF4",
    // With 40 polls in a pass.
    "BD2800 B400 CD1A 4D 75F9 EBF4",
    // After seven polls elsewhere, so that it is skipped before its branch has been counted out.
    "BD0700 B400 CD1A 4D 75F9 89D3 B400 CD1A 39DA 74F8 EBEA",
];
const ACTS: &str = "wait 20ms\ntap a\nwait 30ms\nclick 9 9\nwait 1s";
const WAITS: &str =
    "wait still for 60ms\nwait until u8[0040:006C] changes\nwait key\ntap a\nwait mouse";
/// Most of the loops come here in each pass.
const HOOK: &str = "[[routine]]\nname = 'pass'\naddress = 'psp:0104'\nhook = true";

/// Panics unless all that can be seen at each stop is the same after one call of `run` as after calls
/// that are too short for a skip.
fn assert_alike(setup: &Setup, script: &str, watch: &str, has_coverage: bool, stops: &[u64]) {
    let inputs = record(setup, script).0.inputs;
    let watches = [Watch { name: "seen".into(), expression: watch.into() }];
    let [skipped, stepped] = [1 << 20, 13].map(|stride: u64| {
        let log = inputs.clone().into_iter().map(Ok);
        let mut playback = Playback::new(Box::new(setup.start().unwrap()), log).unwrap();
        playback.machine.observe(Depth::Signals, &watches, &mut playback.trace).unwrap();
        if has_coverage {
            playback.machine.start_coverage().unwrap();
            playback.machine.take_passage(&mut Passage::default());
        }
        let mut run = Collected::default();
        let mut states = Vec::new();
        for &stop in stops {
            while playback.machine.step() < Step(stop) {
                let until = Step(stop.min(playback.machine.step().0 + stride));
                assert_eq!(playback.run_to(until, &mut run).unwrap(), None);
            }
            let mut passage = Passage::default();
            playback.machine.take_passage(&mut passage);
            states.push((playback.machine.snapshot(), playback.machine.footprint(), passage.ways));
        }
        (states, run.changes, run.events)
    });
    assert!(skipped.0 == stepped.0, "the states differ with {watch}");
    assert_eq!(skipped.1, stepped.1);
    assert_eq!(skipped.2, stepped.2);
}

#[test]
fn a_wait_ends_alike_whether_it_is_skipped_or_run_in_calls_too_short_for_that() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut stops = || Vec::from_iter((1..8).map(|part: u64| part * 9000 + random.u64(..9000)));
    for code in LOOPS {
        println!("{code}");
        let mut setup = com(code);
        setup.settings.speed = 200_000.try_into().unwrap();
        setup.settings.limit = 80_000;
        assert_alike(&setup, ACTS, "u8[psp:0200]", false, &stops());
        assert_alike(&setup, ACTS, "u8[psp:0300]", true, &stops());
        assert_alike(&setup, WAITS, "u8[psp:0300]", false, &stops());
        let symbols = setup.start().unwrap().read_symbols(HOOK.as_bytes()).unwrap();
        setup.add_hooks(&symbols);
        assert_alike(&setup, ACTS, "u8[psp:0300]", false, &stops());
    }
}

/// To run its hundred billion steps would take a quarter of an hour.
#[test]
fn a_long_wait_for_the_clock_is_skipped_and_misses_no_tick() {
    let mut setup = com(&format!("31F6 {}", LOOPS[0]));
    setup.settings.speed = 1_000_000_000.try_into().unwrap();
    setup.settings.limit = 100_000_000_000;
    let mut machine = setup.start().unwrap();
    assert_eq!(finish(&mut machine).status, "limit");
    // The timer divides 1,193,182 Hz by 65,536.
    assert_eq!(machine.value("SI").unwrap().as_int(), Some(1820));
}
