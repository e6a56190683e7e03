//! Programs that emit ticks, and movies.

use std::sync::atomic::AtomicBool;
use std::time::Duration;

use tracedb_model::testing::Collected;
use tracedb_model::{Input, Movie, Outcome, Result, Value};
use tracedb_process::{Ending, Options, record};

use crate::{events, run, shell};

const TICK: &str =
    r#"tick() { printf '{"keys": "%s"}\n{"event": "tick"}\n' "$keys" >>"$TRACEDB_EMIT"; }"#;
const MOVIE: &str = "2 Left+space\n4 - mouse=3,4\n";

fn game(script: &str, movie: &str) -> Options {
    let mut options = shell(&format!("{TICK}\n{script}"));
    options.movie = Some(Movie::read(movie.as_bytes()).unwrap());
    options
}

fn try_play(options: &Options) -> (Collected, Result<Ending>) {
    let mut collected = Collected::default();
    let ending = record(options, None, &mut collected, &AtomicBool::new(false));
    (collected, ending)
}

fn play(options: &Options) -> (Collected, Ending) {
    let (collected, ending) = try_play(options);
    (collected, ending.unwrap())
}

fn keys_seen(collected: &Collected) -> Vec<String> {
    (1..=collected.step).map(|step| collected.value_at("keys", step).to_string()).collect()
}

#[test]
fn each_tick_gets_its_line_whenever_the_program_reads_it() {
    let held = ["-", "left+space", "left+space", "- mouse=3,4", "- mouse=3,4"];
    let before = "while read -r keys; do tick; done; echo bye";
    let after = "keys=none; while tick; read -r keys; do :; done; echo bye";
    let all_first = "cat | tac | tac | while read -r keys; do tick; done; echo bye";
    for (script, seen) in [
        (before, held.to_vec()),
        (after, [&["none"], &held[..4]].concat()),
        (all_first, held.to_vec()),
    ] {
        for pty in [false, true] {
            let mut options = game(script, &format!("{MOVIE}5 end"));
            options.pty = pty;
            let (collected, ending) = play(&options);
            assert_eq!(keys_seen(&collected), seen, "{script}");
            assert_eq!(ending.outcome, Outcome::normal("stopped", ""));
            let ticks =
                (1..).zip(held).map(|(at, keys)| format!(r#"{at} tick {{"keys":"{keys}"}}"#));
            let expected: Vec<_> = ticks.chain(["5 output bye\n".to_owned()]).collect();
            assert_eq!(events(&collected), expected);
            assert!(collected.turn_ends.is_empty());
        }
    }
}

#[test]
fn the_end_of_a_movie_and_the_flag_make_the_same_run() {
    let script = "while read -r keys; do tick; done";
    let by_end = game(script, "2 a\n3 end");
    let mut by_flag = game(script, "1 -\n2 a\n3 a\n9 b\n20 end");
    by_flag.ticks = Some(3);
    assert_eq!(by_end.recipe(), by_flag.recipe());
    assert!(by_end.profile().aligns_by_tick);
    for options in [by_end, by_flag] {
        let logged: Vec<_> = play(&options).0.inputs.into_iter().map(|it| it.input).collect();
        assert_eq!(logged, [Input::Line("2 a".into())]);
    }
}

#[test]
fn the_last_keys_stay_held_for_longer_than_a_pipe_holds() {
    let keys = "k".repeat(1000);
    let script = "for n in $(seq 300); do read -r keys; tick; done; exit 3";
    let (collected, ending) = play(&game(script, &format!("1 {keys}")));
    assert_eq!(keys_seen(&collected), vec![keys; 300]);
    assert_eq!(ending.outcome, Outcome::failure("crash", "exit code 3 in tick 300"));
}

#[test]
fn a_program_that_never_reads_is_stopped_and_its_late_output_is_left_out() {
    let script = r#"for n in $(seq 50); do echo frame; tick; done
        echo nonsense >>"$TRACEDB_EMIT"; while :; do tick; done"#;
    let (collected, ending) = play(&game(script, &format!("1 {}\n40 end", "k".repeat(4000))));
    assert_eq!(ending.outcome.status, "stopped");
    assert_eq!(collected.events.len(), 40);
    assert_eq!(collected.step, 40);
    assert!(ending.warnings[0].contains("ran on past its last tick"));
}

#[test]
fn a_tick_closes_its_state_also_under_the_programs_own_clock() {
    let mut options = shell(
        r#"printf '%s\n' '{"step":0,"x":1}' '{"step":0,"event":"tick"}' '{"step":0,"x":2}' \
        '{"step":0,"event":"tick"}' '{"step":70,"x":3}' '{"step":70,"event":"tick"}' >>"$TRACEDB_EMIT""#,
    );
    options.ticks = Some(9);
    let (collected, ending) = play(&options);
    assert_eq!(events(&collected), ["0 tick ", "1 tick ", "70 tick "]);
    assert_eq!(collected.changes["x"], [(0, 1.into()), (1, 2.into()), (70, 3.into())]);
    assert_eq!(ending.outcome.status, "exit");
}

#[test]
fn ticks_and_turns_go_together() {
    let mut options =
        shell(&format!("{TICK}\nwhile printf '>'; read -r keys; do tick; tick; done"));
    options.ticks = Some(3);
    let (collected, ending) = run(&options, &["a", "b", "c"]);
    assert_eq!(keys_seen(&collected), ["a", "a", "b"]);
    assert_eq!(collected.turn_ends, [0, 2]);
    assert_eq!(ending.outcome.status, "stopped");
}

#[test]
fn events_that_are_merely_named_tick_keep_their_steps() {
    let options = shell(&format!("{TICK}\nkeys=a; tick; keys=b; tick"));
    let (collected, ending) = play(&options);
    assert_eq!(events(&collected), ["0 tick ", "0 tick "]);
    assert_eq!(collected.value_at("keys", 0), Value::from("b"));
    assert!(!options.profile().aligns_by_tick);
    assert_eq!(serde_json::to_string(&options.recipe().settings).unwrap(), r#"{"pty":false}"#);
    assert!(ending.warnings[0].contains("--ticks"));
}

#[test]
fn a_tick_that_never_comes_is_named() {
    let (collected, ending) = try_play(&game("echo hello", MOVIE));
    assert!(ending.unwrap_err().to_string().starts_with("no tick came"));
    assert_eq!(collected.output(), b"hello\n");

    let mut options = game("tick; sleep 60", MOVIE);
    options.timeout = Some(Duration::from_secs(2));
    assert_eq!(play(&options).1.outcome, Outcome::failure("timeout", "out of time in tick 1"));
}

#[test]
fn a_game_may_print_more_than_is_kept() {
    let mut options = game("while read -r keys; do echo 12345; tick; done", "30 end");
    options.max_reply_bytes = Some(8);
    let (collected, ending) = play(&options);
    assert_eq!(collected.output(), b"12345\n12");
    assert_eq!(collected.step, 30);
    assert!(ending.warnings[0].contains("--max-output"));
}
