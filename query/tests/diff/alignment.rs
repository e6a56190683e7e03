//! Which moment is compared with which, and lining runs up again.

use serde_json::json;
use tracedb_model::{Meaning, Signal, SignalType, Symbol, Value, Watch};
use tracedb_query::diff::{Category, Edition, Options};

use crate::support::{Draft, aligned, all, counts, ignoring, pair};

/// States that do not repeat.
fn states(numbers: impl IntoIterator<Item = i64>) -> Draft {
    Draft::log(["pc", "a"], numbers.into_iter().map(|number| [number, number * number % 251]))
}

#[test]
fn different_machines_are_compared_at_the_end_of_each_turn() {
    let original = Draft::of("toy")
        .set("score", 0)
        .at(10)
        .input("a")
        .set("score", 99)
        .at(15)
        .set("score", 5)
        .at(20)
        .input("b")
        .at(30);
    let remake = Draft::of("process")
        .set("score", 0)
        .input("a")
        .set("score", 5.0)
        .input("b")
        .set("score", 6);
    let first = pair(original, remake).first();
    assert_eq!(
        (first.turn, first.left_step, first.right_step, first.left, first.right),
        (2, 30, 2, 5.into(), 6.into())
    );
}

#[test]
fn a_last_value_that_one_run_reaches_sooner_is_a_difference_and_no_slip() {
    let falling = |at, end| Draft::of("toy").set("hp", 15).at(at).set("hp", 14).at(end);
    let verdict = pair(falling(1000, 1400), falling(700, 90_000)).all();
    assert_eq!(verdict.groups[0].first.what, "hp");
}

#[test]
fn a_signal_may_go_by_a_symbol_and_a_value_by_its_label() {
    let mut original = Draft::of("toy");
    original.declare(Signal::new("object[7].parent", SignalType::Unsigned).labels("object"));
    original.trace.labels.insert("object".into(), [(1, "Hall".into()), (2, "Attic".into())].into());
    let meaning = Meaning::Expression("object[7]".into());
    original.new.symbols.insert(Symbol { name: "lamp".into(), meaning, watch: false });
    let original = original.set("object[7].parent", 1).input("a").set("object[7].parent", 2);
    let runs = pair(original, Draft::of("process").set("lamp.parent", "Hall").input("a"));
    let first = runs.first();
    assert_eq!(
        (first.turn, first.summary.as_str()),
        (1, r#"lamp.parent (object[7].parent): 2 (Attic) in run1, "Hall" in run2"#)
    );
    assert!(ignoring(&["lamp"]).ignores("object[7].parent", runs.left.symbols().unwrap()));
    assert!(!ignoring(&["lamp"]).ignores("object[8].parent", runs.left.symbols().unwrap()));
}

#[test]
fn not_yet_known_is_not_zero() {
    let first =
        pair(Draft::of("import").set("x", 0).at(5), Draft::of("import").at(5).set("x", 0)).first();
    assert_eq!((first.left_step, first.left, first.right), (0, 0.into(), Value::Unknown));
}

#[test]
fn steps_may_be_times_with_huge_gaps() {
    let far = 1 << 60;
    let run = |last: i64| Draft::of("import").set("x", 0).at(far).set("x", last).at(2 * far);
    let runs = pair(run(1), run(2));
    assert_eq!(runs.all().apart.unwrap().moments, far + 1);
    let json = serde_json::to_value(runs.verdict()).unwrap();
    assert_eq!(json["first"]["left_step"], json!(far.to_string()));
    assert_eq!(json["compared"]["states"], json!((far + 1).to_string()));
}

#[test]
fn runs_align_on_any_kind_of_event() {
    let run = |pace: u64, last: i64| {
        let tick = |draft: Draft, (at, x): (u64, i64)| {
            draft
                .at(at * pace - 1)
                .set("x", pace)
                .at(at * pace)
                .set("x", x)
                .event("vsync", json!({}))
        };
        (1..).zip([1, 2, last]).fold(Draft::of("import"), tick).at(100 * pace)
    };
    assert!(pair(run(10, 3), run(7, 3)).diff(&aligned("vsync")).equal);
    let runs = pair(run(10, 3), run(7, 4));
    let first = runs.diff(&aligned("vsync")).first.unwrap();
    assert_eq!((first.left_step, first.right_step), (30, 21));
    assert!(runs.trouble(&aligned("vsnyc")).contains("did you mean `vsync`"));
}

#[test]
fn the_offset_is_found_on_either_side_and_hides_nothing() {
    let find = Options { find_offset: true, ..Options::default() };
    let verdict = pair(states(0..3000), states(2000..3000)).diff(&find);
    assert_eq!((verdict.equal, verdict.left.skipped, verdict.right.skipped), (true, 2000, 0));
    let verdict = pair(states([-1].into_iter().chain(6..50)), states(0..50)).diff(&find);
    assert_eq!((verdict.right.skipped, verdict.first.unwrap().right_step), (5, 5));
    assert!(pair(states(0..50), states(100..150)).trouble(&find).contains("found no offset"));
    assert!(pair(states(0..50), states(3..50)).verdict().notes[0].contains("--skip-left 3"));
}

#[test]
fn extra_and_missing_steps_are_passed_and_a_later_difference_is_still_found() {
    let left = states(0..1000);
    let right = states(
        (0..100)
            .chain([-1, -2])
            .chain(100..400)
            .chain(403..700)
            .chain([-5])
            .chain(701..997)
            .chain(998..1000),
    );
    let runs = pair(left, right);
    let found: Vec<_> = runs
        .differences(&all())
        .into_iter()
        .map(|it| (it.what, it.left_step, it.right_step))
        .collect();
    let expected = [
        ("extra", 100, 100),
        ("extra", 400, 402),
        ("pc", 700, 699),
        ("a", 700, 699),
        ("extra", 997, 996),
    ];
    assert_eq!(found, expected.map(|(what, left, right)| (what.to_owned(), left, right)));
    assert_eq!(runs.all().first, runs.verdict().first);
}

#[test]
fn a_count_of_cycles_does_not_keep_runs_from_lining_up_again() {
    let run = |counters: Vec<i64>| {
        Draft::log(
            ["pc", "a", "b", "cycles"],
            (0..).zip(counters).map(|(at, pc)| [pc, pc % 7, 0, at]),
        )
    };
    let verdict =
        pair(run((0..300).collect()), run((0..100).chain([-1, -2, -3]).chain(100..300).collect()))
            .all();
    assert_eq!(counts(&verdict), [("missing:extra on the right", 1), ("signal:cycles", 200)]);
}

#[test]
fn a_delay_in_a_sparse_trace_is_one_difference() {
    let run = |delay: u64| {
        (1..40).fold(Draft::of("import").set("x", 0), |draft, at| {
            draft.at(at * 1_000_000 + if at > 10 { delay } else { 0 }).set("x", at)
        })
    };
    let found = pair(run(0), run(500)).differences(&all());
    assert_eq!(
        found.iter().map(|it| (it.category, it.left_step, &it.right)).collect::<Vec<_>>(),
        [(Category::Missing, 11_000_000, &500.into())]
    );
}

#[test]
fn an_extra_turn_is_passed() {
    let run = |inputs: &[&str]| {
        inputs
            .iter()
            .fold(Draft::talk(["Hi"]), |draft, input| draft.input(input).say(input.to_uppercase()))
    };
    let verdict =
        pair(run(&["#random 5", "a", "b", "c", "d", "e"]), run(&["a", "b", "c", "d", "x"])).all();
    let groups: Vec<_> = verdict
        .groups
        .iter()
        .map(|group| (group.first.category, group.first.turn, group.first.right_turn))
        .collect();
    assert_eq!(
        groups,
        [(Category::Missing, 1, 1), (Category::Input, 6, 5), (Category::Text, 6, 5)]
    );
}

#[test]
fn a_skipped_first_command_is_not_set_against_the_other_opening() {
    let play = |draft: Draft| {
        ["a", "b", "c", "d"]
            .iter()
            .fold(draft, |draft, input| draft.input(input).say(input).draw("f", 1))
    };
    let runs = pair(
        play(Draft::talk(["Hi"]).input("#random 5").say("Ok").draw("seed", 0)),
        play(Draft::talk(["Hi"])),
    );
    for options in [
        Options { skip_left: 1, ..Options::default() },
        Options { find_offset: true, ..Options::default() },
    ] {
        let verdict = runs.diff(&options);
        assert!(verdict.equal, "{verdict}");
        assert_eq!(
            (verdict.compared.turns, verdict.compared.outputs, verdict.compared.draws),
            (4, 4, 4)
        );
    }
}

#[test]
fn dropped_steps_inside_a_difference_that_heals_are_no_slip() {
    let left = states((0..50).chain([-1, -2]).chain(50..200));
    let right = states((0..47).chain(1047..1053).chain(53..200));
    let options = Options { drop_left: vec!["pc < 0".parse().unwrap()], ..all() };
    let verdict = pair(left, right).diff(&options);
    assert_eq!((counts(&verdict)[0], verdict.rules[0].matches), (("signal:pc", 6), 2), "{verdict}");
    assert!(verdict.groups.iter().all(|group| group.first.category == Category::Signal));
}

#[test]
fn a_watched_symbol_and_what_it_stands_for_are_one_thing() {
    let run = |fuel: i64| {
        let mut draft = Draft::of("toy").set("global[3]", fuel).set("fuel", fuel).set("x", 0);
        draft.new.watches.push(Watch { name: "fuel".into(), expression: "global[3]".into() });
        draft
    };
    let runs = pair(run(1), run(2));
    assert_eq!(runs.verdict().also, []);
    assert!(runs.diff(&ignoring(&["global[3]"])).equal);
}

#[test]
fn a_short_excerpt_that_ends_in_a_mismatch_is_found_if_it_occurs_once() {
    let find = Options { find_offset: true, ..Options::default() };
    for length in 2..8 {
        let excerpt = || states((500..500 + length).chain([-1]));
        let first = pair(states(0..1000), excerpt()).diff(&find).first.unwrap();
        assert_eq!((first.left_step, first.right_step), (500 + length as u64, length as u64));
        assert_eq!(pair(excerpt(), states(0..1000)).diff(&find).right.skipped, 500);
        let twice = pair(states((0..600).chain(400..600)), excerpt()).trouble(&find);
        assert!(twice.contains("step 500 of `run1` as well as step 700"), "{twice}");
    }
}

#[test]
fn what_follows_the_last_aligning_event_is_compared() {
    let start = || {
        Draft::of("import")
            .set("x", 0)
            .at(5)
            .event("vsync", json!({}))
            .event("save", json!({"slot": 1}))
    };
    let by_vsync = aligned("vsync");
    let equal = pair(start().at(7), start().at(9)).diff(&by_vsync);
    assert_eq!((equal.equal, equal.compared.states), (true, 1));
    let tails = [
        start().at(7).set("x", 1),
        start().event("save", json!({"slot": 2})),
        start().input("more"),
    ];
    for (tail, what) in tails.into_iter().zip(["x", "save", "input"]) {
        let runs = pair(start().input("go"), tail.input("go"));
        assert_eq!(runs.diff(&by_vsync).first.unwrap().what, what);
    }
    let runs = pair(start(), start().at(7).set("x", 1));
    assert!(runs.diff(&Options { ignore: vec!["end".into()], ..by_vsync.clone() }).equal);
    assert!(runs.diff(&Options { edition: Edition::First, ..by_vsync }).equal);
}

#[test]
fn a_value_with_two_names_is_reported_once() {
    let run = |score: i64| {
        let mut draft = Draft::of("toy").set("score", score);
        draft.declare(Signal::new("global[1]", SignalType::Unsigned).note("score"));
        draft.set("global[1]", score)
    };
    let runs = pair(run(1), run(2));
    for verdict in [runs.verdict(), runs.all()] {
        let report = verdict.to_string();
        assert!(report.contains("score: 1 in run1") && !report.contains("global"), "{report}");
    }
    assert_eq!(runs.all().groups.len(), 2);
    assert!(runs.diff(&ignoring(&["score"])).to_string().contains("global[1] (score)"));
}

#[test]
fn a_difference_is_found_among_more_signals_than_are_kept_decoded() {
    const SIGNALS: u64 = 40_000;
    let log = |wrong: Option<u64>| {
        (0..SIGNALS).fold(Draft::of("import"), |draft, step| {
            draft.at(step).set(&format!("s{step}"), u8::from(Some(step) == wrong))
        })
    };
    let verdict = pair(log(None), log(Some(SIGNALS - 9))).all();
    assert_eq!(counts(&verdict), [("signal:s39991", 1)]);
}

#[test]
fn between_many_slips_each_quiet_signal_is_still_compared() {
    const SIGNALS: i64 = 200;
    for seed in 0..10 {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut wrong = Vec::from_iter((0..5).map(|_| random.i64(0..SIGNALS)));
        wrong.sort();
        wrong.dedup();
        let [left, right] = [false, true].map(|is_right| {
            let mut draft = Draft::of("import");
            // The others are unknown until their one change.
            for signal in (0..SIGNALS).step_by(2) {
                draft = draft.set(&format!("s{signal}"), 0);
            }
            let mut step = 0;
            for time in 0..SIGNALS * 20 {
                if is_right && time % 100 == 99 {
                    draft = draft.at(step).set("pc", -time);
                    step += 1;
                }
                draft = draft.at(step).set("pc", time);
                step += 1;
                let signal = time / 20;
                let is_wrong = is_right && wrong.contains(&signal);
                // A wrong one either takes another value, or misses its change.
                if time % 20 == 10 && !(is_wrong && signal % 4 == 0) {
                    draft = draft.set(&format!("s{signal}"), 1 + i64::from(is_wrong));
                }
            }
            draft
        });
        let verdict = pair(left, right).all();
        let keys = verdict.groups.iter().filter_map(|group| group.key.strip_prefix("signal:s"));
        let mut found = Vec::from_iter(keys.map(|number| number.parse::<i64>().unwrap()));
        found.sort();
        assert_eq!(found, wrong, "seed {seed}");
        assert_eq!(verdict.compared.signals, SIGNALS as u64 + 1, "seed {seed}");
    }
}
