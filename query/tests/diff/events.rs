//! Draws, other events, values that are output, and writes to memory.

use serde_json::json;
use tracedb_model::{Meaning, MemoryWrite, Symbol, Value};
use tracedb_query::diff::{Category, Options};

use crate::support::{Draft, counts, ignoring, matches, only, pair};

/// A program that draws the next number of one sequence for each caller in each turn.
fn drawing(family: &str, turns: &[&[&str]]) -> Draft {
    let mut numbers = (1..).map(|count: i64| count * 37 % 101);
    turns.iter().fold(Draft::of(family).say("Hi"), |draft, callers| {
        callers
            .iter()
            .fold(draft.input("wait"), |draft, &caller| draft.draw(caller, numbers.next().unwrap()))
    })
}

#[test]
fn one_draw_too_many_is_found_in_its_turn_and_its_effects_are_one_group() {
    let left = drawing("toy", &[&["troll"], &["troll", "lamp"], &["troll"], &["thief"]]);
    let right =
        drawing("process", &[&["troll"], &["troll", "thief", "lamp"], &["troll"], &["thief"]]);
    let runs = pair(left, right);
    let first = runs.first();
    assert_eq!((first.turn, first.category, &first.left), (2, Category::Draw, &Value::Unknown));
    assert!(first.summary.starts_with("run2 drew once more in thief"), "{}", first.summary);
    assert_eq!(
        counts(&runs.all()),
        [("draw:random only right in thief", 1), ("draw:random.value", 3)]
    );
    assert_eq!(counts(&runs.diff(&Options { all: true, ..ignoring(&["random.value"]) })).len(), 1);
}

#[test]
fn a_field_that_one_side_lacks_is_listed_and_draws_without_a_value_do_not_agree() {
    let with = |fields| Draft::of("process").say("Hi").input("wait").event("random", fields);
    let original = || with(json!({"range": 6, "value": 4, "caller": "thief"}));
    let verdict = pair(original(), with(json!({"range": 6, "result": 5}))).all();
    assert_eq!(verdict.left.only_fields, ["random.caller", "random.value"]);
    assert_eq!(verdict.right.only_fields, ["random.result"]);
    assert_eq!((verdict.equal, verdict.agrees.draws), (true, None));
    assert!(verdict.to_string().contains("Fields that only run2 has: random.result."), "{verdict}");

    let renaming =
        crate::support::rules("rename = [{left = 'random.value', right = 'random.result'}]");
    let runs = pair(original(), with(json!({"range": 6, "result": 4})));
    let verdict = runs.diff(&Options { all: true, ..renaming });
    assert_eq!((verdict.right.only_fields.len(), verdict.agrees.draws), (0, Some(true)));
}

#[test]
fn a_draw_that_comes_a_turn_early_differs_though_the_order_is_the_same() {
    let first =
        pair(drawing("toy", &[&["a"], &["a"]]), drawing("process", &[&["a", "a"], &[]])).first();
    assert_eq!((first.turn, first.key.as_str()), (1, "draw:random only right in a"));
}

#[test]
fn an_address_is_compared_with_a_name_through_symbols() {
    let original = |has_symbols: bool| {
        let mut draft = Draft::of("toy").input("wait").draw(0x8481, 7);
        let symbol = Symbol {
            name: "I-THIEF".into(),
            meaning: Meaning::Routine { address: 0x8481 },
            watch: false,
        };
        has_symbols.then(|| draft.new.symbols.insert(symbol));
        draft
    };
    let remake = |caller: &str| Draft::of("process").input("wait").draw(caller, 7);
    let verdict = pair(original(true), remake("i_thief")).verdict();
    assert!(verdict.equal && verdict.notes.is_empty(), "{verdict}");
    let first = pair(original(true), remake("troll")).first();
    assert_eq!((first.what.as_str(), &first.left), ("random.caller", &0x8481.into()));
    assert!(first.summary.contains("I-THIEF in run1, troll in run2"), "{}", first.summary);
    let verdict = pair(original(false), remake("troll")).verdict();
    assert!(verdict.equal && verdict.notes[0].contains("were not compared"), "{verdict}");
}

#[test]
fn only_the_fields_that_both_have_are_compared() {
    let run = |fields| Draft::of("import").event("hit", fields);
    assert!(pair(run(json!({"a": 1, "b": 2})), run(json!({"c": 3, "a": 1.0}))).verdict().equal);
    let runs = pair(run(json!({"a": 1, "b": 2})), run(json!({"b": 3, "a": 1})));
    let first = runs.first();
    assert_eq!((first.what.as_str(), first.left, first.right), ("hit.b", 2.into(), 3.into()));
    assert!(runs.diff(&only(&["hit.a"])).equal && !runs.diff(&only(&["hit"])).equal);
    let verdict = runs.diff(&ignoring(&["hit.b", "hit.z"]));
    assert_eq!((verdict.equal, matches(&verdict)), (true, vec![1, 0]));
}

#[test]
fn runs_that_align_by_step_have_their_events_at_the_same_steps() {
    let run = |step| Draft::of("import").at(step).event("hit", json!({"a": 1})).at(20);
    let runs = pair(run(12), run(10));
    let first = runs.first();
    assert_eq!(
        (first.what.as_str(), first.left_step, first.left, first.right),
        ("hit.step", 10, 12.into(), 10.into())
    );
    assert!(runs.diff(&ignoring(&["hit.step"])).equal);
}

#[test]
fn a_kind_that_one_side_lacks_is_listed_unless_its_lack_tells() {
    let run = |family, draws: bool| {
        let draft = Draft::of(family).say("Hi");
        if draws { draft.draw("f", 1) } else { draft }
    };
    for (left, right) in [("toy", "process"), ("process", "process")] {
        let verdict = pair(run(left, true), run(right, false)).verdict();
        assert_eq!((verdict.equal, verdict.agrees.draws), (true, None));
        assert_eq!(verdict.left.only_events, ["random"]);
    }
    assert_eq!(pair(run("toy", true), run("toy", false)).first().category, Category::Draw);
    for family in ["toy", "process"] {
        assert_eq!(
            pair(Draft::of(family).set("x", 1), run(family, false).set("x", 1)).first().what,
            "output"
        );
    }
}

#[test]
fn many_equal_events_hide_no_late_difference() {
    let run = |odd: u64| {
        (0..20_000).fold(Draft::of("toy"), |draft, at| draft.at(at).draw("f", i64::from(at == odd)))
    };
    for odd in [8191, 8192, 19_999] {
        let verdict = pair(run(u64::MAX), run(odd)).verdict();
        assert_eq!((verdict.first.unwrap().left_step, verdict.compared.draws), (odd, odd + 1));
    }
}

/// Outputs each value at its step, and has its state looked at every ten steps if it is sampled.
fn outputting(values: &[(u64, i64)], is_sampled: bool) -> Draft {
    let mut draft = Draft::of("toy")
        .with(|draft| (draft.profile.outputs_values, draft.profile.sampled) = (true, is_sampled));
    for step in (0..=30).filter(|step| !is_sampled || step % 10 == 0) {
        draft = draft.at(step).set("count", step);
        let is_due =
            |at: u64| if is_sampled { at.next_multiple_of(10) == step } else { at == step };
        for (_, value) in values.iter().filter(|(at, _)| is_due(*at)) {
            draft = draft.event_with(
                "output",
                json!({"value": value}),
                format!("{value}\n").as_bytes(),
            );
        }
        draft = if is_sampled { draft.event("sample", json!({})) } else { draft };
    }
    draft
}

#[test]
fn output_values_are_compared_one_by_one_and_by_step_unless_sampled() {
    let values = [(3, 1), (4, 2), (17, 3)];
    let verdict = pair(outputting(&values, false), outputting(&values, true)).verdict();
    assert!(
        verdict.equal && verdict.sampled && verdict.notes[0].contains("may have been missed"),
        "{verdict}"
    );
    assert_eq!((verdict.compared.states, verdict.compared.outputs), (4, 3));
    let first =
        pair(outputting(&values, false), outputting(&[(3, 1), (4, 9), (17, 3)], true)).first();
    assert_eq!(
        (first.what.as_str(), first.left_step, first.left, first.right),
        ("output", 4, 2.into(), 9.into())
    );
    assert_eq!(
        pair(outputting(&values, false), outputting(&values[..2], true)).first().left_step,
        17
    );
    assert_eq!(
        pair(outputting(&values, false), outputting(&[(3, 1), (5, 2), (17, 3)], false))
            .first()
            .what,
        "output.step"
    );
}

#[test]
fn writes_are_compared_where_both_runs_have_them() {
    let run = |odd: u64| {
        let write = |step| MemoryWrite {
            step,
            address: 0x100 + step % 7,
            new: u64::from(step == odd),
            bytes: 1,
            ..MemoryWrite::default()
        };
        Draft::of("toy")
            .set("x", 1)
            .at(99)
            .with(|draft| draft.trace.writes.extend((0..100).map(write)))
    };
    let runs = pair(run(100).full(), run(51).full());
    let verdict = runs.verdict();
    let first = verdict.first.unwrap();
    assert_eq!(
        (first.what.as_str(), first.left_step, first.right),
        ("memory[0x0102]", 51, 1.into())
    );
    assert_eq!(verdict.compared.writes, 52);
    assert!(
        runs.diff(&ignoring(&["memory[0x0102]"])).equal && runs.diff(&ignoring(&["memory"])).equal
    );
    assert_eq!(pair(run(3).full(), run(3).full()).verdict().compared.writes, 100);
    assert!(pair(run(100).full(), Draft::of("toy").set("x", 1).at(99)).verdict().equal);
}

#[test]
fn among_many_fields_in_any_order_just_the_changed_one_differs() {
    for seed in 0..60 {
        let mut random = fastrand::Rng::with_seed(seed);
        let count = random.usize(2..60);
        let (changed, changed_side, change) = (random.usize(..count), random.usize(..2), seed % 3);
        let [left, right] = [0, 1].map(|side| {
            let mut draft = Draft::of("import");
            for step in 0..2 {
                let mut fields = Vec::new();
                for index in 0..count {
                    let letter = if side == 1 && index % 5 == 0 { "F" } else { "f" };
                    let value = match change {
                        _ if (step, side, index) != (1, changed_side, changed) => index,
                        0 => index,
                        1 => index + 1,
                        _ => continue,
                    };
                    fields.push((format!("{letter}{index}"), json!(value)));
                }
                fields.extend((0..count / 2).map(|index| (format!("own{side}_{index}"), json!(1))));
                random.shuffle(&mut fields);
                draft = draft.at(step).event("state", fields.into_iter().collect());
            }
            draft
        });
        let verdict = pair(left, right).verdict();
        let expected = (change != 0).then(|| (1, format!("state.f{changed}")));
        assert_eq!(verdict.first.map(|it| (it.left_step, it.what)), expected, "seed {seed}");
        if change == 0 {
            assert_eq!(verdict.right.only_fields.len(), count / 2, "seed {seed}");
        }
    }
}
