//! State and events that come through `$TRACEDB_EMIT`.

use std::sync::atomic::AtomicBool;

use tracedb_model::Value;
use tracedb_model::testing::Collected;
use tracedb_process::{Options, record};

use crate::{events, replies, run, shell, try_run};

/// Emits `opening`, and then each line that it is given.
fn emitter(opening: &str) -> Options {
    shell(&format!(
        r#"echo '{opening}' >>"$TRACEDB_EMIT"
        while printf '>'; read -r line; do echo "$line" >>"$TRACEDB_EMIT"; done"#
    ))
}

#[test]
fn without_a_clock_the_step_is_the_turn() {
    let lines =
        [r#"{"score": 5, "player": {"room": "Attic"}}"#, "", r#"{"event": "input", "key": 1}"#];
    let (collected, _) = run(&emitter(r#"{"score": 0}"#), &lines);
    assert_eq!(collected.changes["score"], [(0, 0.into()), (1, 5.into())]);
    assert_eq!(collected.changes["player.room"], [(1, "Attic".into())]);
    assert_eq!(events(&collected)[6..], [r#"3 emitted.input {"key":1}"#, "3 output >"]);
}

#[test]
fn with_a_clock_a_turn_ends_at_its_last_step() {
    for opening in ["", r#"{"step": 0}"#] {
        let lines = [r#"{"step": 0, "x": 1}"#, r#"{"step": 70, "x": 2}"#, "", r#"{"step": 90}"#];
        let (collected, ending) = run(&emitter(opening), &lines);
        assert_eq!(collected.changes["x"], [(0, 1.into()), (70, 2.into())]);
        assert_eq!((ending.last_step, &collected.turn_ends), (90, &vec![0, 0, 70, 70]));
        let steps: Vec<_> = collected.events_of("output").map(|event| event.step).collect();
        assert_eq!(steps, [0, 0, 70, 70, 90]);
    }
}

#[test]
fn a_wrong_line_is_named_and_what_came_before_is_kept() {
    let cases = [
        (r#"{"x": 1}"#, r#"{"x": "#, "broken JSON: EOF while parsing a value at column 5"),
        (r#"{"x": 1}"#, r#"{"step": 4}"#, "this line has a `step` and those before have none"),
        (r#"{"step": 5, "x": 1}"#, r#"{"step": 4}"#, "the step falls from 5 to 4"),
    ];
    for (first, second, problem) in cases {
        let (collected, ending) = try_run(&emitter(""), &[first, second, "never"]);
        let error = ending.unwrap_err().to_string();
        assert!(error.starts_with(&format!("$TRACEDB_EMIT, line 3: {problem}")), "{error}");
        assert_eq!(collected.value_at("x", 5), Value::from(1));
        assert_eq!(collected.events_of("input").count(), 2);
    }
    let error = try_run(&emitter(""), &["", "", r#"{"step": 1}"#]).1.unwrap_err();
    assert!(error.to_string().contains("by the end of turn 1"), "{error}");
}

#[test]
fn writing_the_file_afresh_is_noticed() {
    for first in ["", r#"rm "$TRACEDB_EMIT";"#] {
        let options = shell(&format!(
            r#"while printf '>'; read -r line; do {first} echo "$line" >"$TRACEDB_EMIT"; done"#
        ));
        let error = try_run(&options, &[r#"{"x": 1}"#, r#"{"x": 2}"#]).1.unwrap_err();
        assert!(error.to_string().contains("must open the file to append"), "{error}");
    }
}

#[test]
fn a_crash_may_cut_the_last_line_and_a_clean_exit_may_not() {
    let script = r#"printf '{"x": 1}\r\n{"x": ' >>"$TRACEDB_EMIT"; echo bye; exit"#;
    let (collected, ending) = run(&shell(&format!("{script} 1")), &[]);
    assert_eq!(ending.warnings, ["$TRACEDB_EMIT, line 2 is cut short, and was left out"]);
    assert_eq!(collected.value_at("x", 0), Value::from(1));
    let (collected, ending) = try_run(&shell(script), &[]);
    assert!(ending.unwrap_err().to_string().starts_with("$TRACEDB_EMIT, line 2: broken JSON"));
    assert_eq!(replies(&collected), ["bye\n"]);
}

#[test]
fn a_long_run_without_input_is_followed_as_it_goes() {
    let script = r#"i=0; while [ $i -lt 20000 ]; do
        echo "{\"step\": $i, \"x\": $((i * i))}"; i=$((i + 1)); done >"$TRACEDB_EMIT""#;
    let mut collected = Collected::default();
    let ending = record(&shell(script), None, &mut collected, &AtomicBool::new(false)).unwrap();
    assert_eq!(ending.last_step, 19_999);
    let squares: Vec<_> = (0..20_000_u64).map(|step| (step, Value::from(step * step))).collect();
    assert!(collected.changes["x"] == squares);
}
