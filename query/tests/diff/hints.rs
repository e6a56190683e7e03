//! A first difference that is only noise comes with the rule that sets it aside.

use tracedb_model::{Signal, SignalType};

use crate::support::{Draft, pair, rules};

/// A value for each step.
type Values = fn(i64) -> i64;

/// A log of `n`, and of `y`, which goes wrong at step 15 if `is_buggy`.
fn log(n: impl Fn(i64) -> i64, is_buggy: bool) -> Draft {
    Draft::log(["n", "y"], (0..20).map(|at| [n(at), i64::from(is_buggy && at == 15)]))
}

#[test]
fn the_printed_rule_leads_to_the_real_difference() {
    let noises: [(Values, &str); 3] = [
        (|at| at * 3 - 7, "it is 7 less in run2"),
        (|at| (at * 3) ^ 4, "bit 2 (0x4)"),
        (|at| (at * 3) | 1 << 40, "bit 40"),
    ];
    for (noise, words) in noises {
        let runs = pair(log(|at| at * 3, false), log(noise, true));
        for verdict in [runs.verdict(), runs.all()] {
            let [hint] = &verdict.hints[..] else { panic!("{verdict}") };
            assert!(
                hint.text.contains(words) && verdict.to_string().contains(&hint.text),
                "{verdict}"
            );
            let first = runs.diff(&rules(&hint.rule)).first.unwrap();
            assert_eq!((first.what.as_str(), first.left_step), ("y", 15));
        }
    }
}

#[test]
fn a_bit_of_a_register_that_never_changes_is_noise_too() {
    let run = |flags: i64| {
        let mut draft = Draft::of("import");
        draft.declare(Signal::new("P", SignalType::Unsigned).hex(2));
        draft.set("P", flags).at(50)
    };
    assert_eq!(
        pair(run(0x24), run(0x04)).verdict().hints[0].rule,
        "[[mask]]\nwhat = \"P\"\nbits = 0xDF\n"
    );
}

#[test]
fn a_bug_gets_no_hint() {
    let bugs: [Values; 3] = [
        |at| at * 3 + if at >= 5 { 7 } else { 0 },
        |at| at * 4 + 1,
        |at| at * 3 + i64::from(at == 0),
    ];
    for bug in bugs {
        assert_eq!(pair(log(|at| at * 3, false), log(bug, false)).verdict().hints, []);
    }
    assert_eq!(pair(log(|_| 10, false), log(|_| 11, false)).verdict().hints, []);
}
