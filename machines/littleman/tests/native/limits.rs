//! Programs at the stated limits, and past them.

use tracedb_littleman::{Settings, Status};
use tracedb_model::{Depth, ErrorKind, Sink, Step, Stop, Trace, Value};

use crate::common::{Job, native, run_to};

fn walled(rows: &[String]) -> String {
    let width = rows.iter().map(String::len).max().unwrap();
    let side = format!("+{}+\n", "-".repeat(width));
    let pad = |row: &String| format!("|{row}{}|\n", " ".repeat(width - row.len()));
    format!("{side}{}{side}", rows.iter().map(pad).collect::<String>())
}

/// Leaves 256 men in each of `rows`, all waiting on an empty pipe.
fn crowd(rows: usize) -> Job {
    let band = [
        format!("   {}", "r ".repeat(255)),
        format!("vY>{}r", "Y>".repeat(255)),
        format!(">v {}", ">^".repeat(255)),
    ];
    let mut lines = vec!["@v".to_owned()];
    lines.extend(band.iter().cycle().take(3 * rows).cloned());
    lines.push(" H".to_owned());
    Job {
        limit: Some(100_000),
        ..Job::new(&format!("+-+\n| |\n+-+\n v\n v\n{}", walled(&lines)), "")
    }
}

#[test]
fn the_most_men_are_recorded_within_a_million_signals() {
    let (mut engine, mut trace) = (crowd(256).start(&native), Trace::default());
    engine.observe(Depth::Signals, &[], &mut trace).unwrap();
    while engine.run(Step::MAX, &mut trace).unwrap() == Stop::Paused {
        ().write(&mut trace).unwrap();
    }
    assert_eq!(engine.verdict().unwrap().status, Status::Timeout);
    assert_eq!(engine.value("men").unwrap(), Value::from(65_536));
    let signals = trace.first_signal as usize + trace.signals.len();
    assert!((12 * 65_536..1_000_000).contains(&signals), "{signals}");
    let snapshot = engine.snapshot();
    assert!(snapshot.core.len() < 5000);
    engine.restore(&snapshot).unwrap();
    assert!(engine.snapshot() == snapshot);
}

#[test]
fn one_man_more_is_fatal() {
    let mut engine = crowd(257).start(&native);
    run_to(&mut *engine, u64::MAX);
    assert_eq!(
        (engine.verdict().unwrap().to_string(), engine.step()),
        ("split-limit at [466,773]".to_owned(), Step(2205))
    );
}

#[test]
fn a_grid_of_four_megabytes_is_walked_from_end_to_end() {
    let row = |y| if y % 2 == 0 { format!(">{:1998}v", "") } else { format!("v{:1998}<", "") };
    let mut rows: Vec<_> = (0..2000).map(row).collect();
    rows[0].replace_range(..1, "@");
    rows[1999].replace_range(..1, "H");
    let mut engine = Job::new(&walled(&rows), "").start(&native);
    run_to(&mut *engine, u64::MAX);
    assert_eq!((engine.verdict().unwrap().status, engine.step()), (Status::Done, Step(4_000_000)));
}

#[test]
fn a_hundred_thousand_rooms_load_and_an_overlap_among_them_is_found() {
    let mut rows = ["+--+", "|@H|", "+--+"].map(|part| part.repeat(100_000)).join("\n");
    let mut engine = Job::new(&rows, "").start(&native);
    run_to(&mut *engine, u64::MAX);
    assert_eq!((engine.verdict().unwrap().status, engine.step()), (Status::Done, Step(2)));

    rows += "\n+---+\n|+-+|\n|| ||\n|+-+|\n+---+";
    let verdict = Job::new(&rows, "").start(&native).verdict().unwrap();
    assert_eq!(verdict.to_string(), "two rooms overlap at [1,4]");
}

#[test]
fn a_deadlock_reaches_any_limit_at_once() {
    let job = Job { limit: Some(1 << 50), ..Job::new("+-+  +--+\n|I|>>|@r|\n+-+  +--+", "") };
    let mut engine = job.start(&native);
    run_to(&mut *engine, u64::MAX);
    assert_eq!((engine.verdict().unwrap().status, engine.step()), (Status::Timeout, Step(1 << 50)));
}

#[test]
fn the_state_does_not_grow_with_ticks() {
    let spawner = "+------+  +-+\n|   H  |>>|O|\n|>@sY  |  +-+\n|^  <  |\n+------+";
    let mut engine = Job::new(spawner, "").start(&native);
    run_to(&mut *engine, 2_000_000);
    assert_eq!(engine.value("outputs").unwrap(), Value::from(250_000));
    assert!(engine.snapshot().core.len() < 100);
}

#[test]
fn a_grid_past_the_limit_is_refused() {
    let program = "x".repeat(10_000) + &"\nx".repeat(10_000);
    let error =
        tracedb_littleman::load(&Settings::default().recipe(program.as_bytes())).err().unwrap();
    assert_eq!(error.kind(), ErrorKind::Limit);
    assert_eq!(error.to_string(), "the program is 10000x10001; the limit is 33554432 cells");
}
