//! Loops that wait are skipped, and nothing may show it.

use tracedb_dos::Setup;
use tracedb_model::{Depth, Input, Machine, Snapshot, Step, Stop, Trace, Watch};

use crate::support::com;

/// Each waits, counts in SI what it waited for, and starts again.
const LOOPS: [&str; 8] = [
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
];
const SCRIPT: [&str; 5] = ["wait 20ms", "tap a", "wait 30ms", "click 9 9", "wait 1s"];

/// The snapshot at each stop, and how many changes and events there were until then. It runs at most
/// `stride` steps in a call.
fn observe(setup: &Setup, watch: &str, stops: &[u64], stride: u64) -> Vec<(Snapshot, usize)> {
    let mut machine = setup.start().unwrap();
    let mut trace = Trace::default();
    let watch = Watch { name: "seen".into(), expression: watch.into() };
    machine.observe(Depth::Signals, &[watch], &mut trace).unwrap();
    let mut lines = SCRIPT.iter().map(|&line| Input::Line(line.into()));
    let mut records = 0;
    let mut seen = Vec::new();
    for &stop in stops {
        while machine.step() < Step(stop) {
            let until = Step(stop.min(machine.step().0 + stride));
            match machine.run(until, &mut trace).unwrap() {
                Stop::NeedsInput => machine.give(&lines.next().unwrap(), &mut trace).unwrap(),
                stop => assert_eq!(stop, Stop::Paused),
            }
            records += trace.changes.len() + trace.events.len();
            trace.clear();
        }
        seen.push((machine.snapshot(), records));
    }
    seen
}

#[test]
fn a_wait_ends_alike_whether_it_is_skipped_or_run_in_calls_too_short_for_that() {
    let mut random = fastrand::Rng::with_seed(1);
    for code in LOOPS {
        for watch in ["u8[psp:0200]", "u8[psp:0300]"] {
            let mut setup = com(code);
            setup.settings.speed = 200_000.try_into().unwrap();
            let stops: Vec<u64> = (1..8).map(|part| part * 9000 + random.u64(..9000)).collect();
            let [skipped, run] = [1 << 20, 13].map(|stride| observe(&setup, watch, &stops, stride));
            assert!(skipped == run, "{code} with {watch}");
        }
    }
}
