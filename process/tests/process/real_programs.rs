//! dfrotz, and the event loops and buffers of real runtimes.

use std::path::PathBuf;
use std::process::Command;
use std::time::Duration;

use tracedb_process::Options;

use crate::{replies, run};

fn data(variable: &str, path: &str) -> PathBuf {
    PathBuf::from(std::env::var_os(variable).expect(variable)).join(path)
}

fn dfrotz() -> Options {
    let mut options = Options::new(["dfrotz", "-m", "-p", "-q", "-w", "80"]);
    options.command.push(data("TRACEDB_CORPUS", "zmachine/zork1.z3").into());
    options
}

#[test]
#[ignore = "needs dfrotz, shared, corpus/zmachine"]
fn dfrotz_prints_in_lock_step_what_it_prints_alone() {
    let route = data("TRACEDB_SHARED", "zmachine/zork1-350.txt");
    let text = std::fs::read_to_string(&route).unwrap();
    let options = dfrotz();
    let (collected, ending) = run(&options, &text.lines().collect::<Vec<_>>());
    let alone = Command::new("dfrotz")
        .args(&options.command[1..])
        .stdin(std::fs::File::open(route).unwrap())
        .output()
        .unwrap();
    assert!(collected.output() == alone.stdout);
    assert_eq!((ending.last_step, ending.outcome.status.as_str()), (373, "exit"));
    let replies = replies(&collected);
    assert!(
        replies[..373].iter().all(|reply| reply.ends_with('>') && reply.matches('>').count() == 1)
    );
}

#[test]
#[ignore = "needs dfrotz, corpus/zmachine"]
fn the_save_questions_of_dfrotz_are_turns() {
    let folder = tempfile::tempdir().unwrap();
    let mut options = dfrotz();
    options.folder = Some(folder.path().into());
    let replies = replies(&run(&options, &["save", "a.qzl", "save", "a.qzl", "y"]).0);
    assert!(replies[1].ends_with("Please enter a filename [zork1.qzl]: "), "{replies:?}");
    assert_eq!(replies[4], "Overwrite existing file? ");
    assert!(replies[5].contains("Ok."));
}

#[test]
#[ignore = "needs node"]
fn an_event_loop_is_fed_in_lock_step_and_its_timers_are_waited_for() {
    let script = "
        const lines = require('readline').createInterface({input: process.stdin});
        const say = text => process.stdout.write(text);
        const ask = () => { say('> '); setTimeout(() => { say('> '); lines.once('line', answer) }, 30) };
        const answer = line => setTimeout(() => { say(line + '\\n'); ask() }, Number(line));
        setTimeout(ask, 700)";
    let (collected, ending) = run(&Options::new(["node", "-e", script]), &["0", "800", "1"]);
    assert_eq!(replies(&collected), ["> > ", "0\n> > ", "800\n> > ", "1\n> > "]);
    assert_eq!(ending.outcome.status, "exit");
}

#[test]
#[ignore = "needs python3"]
fn a_terminal_makes_a_buffering_program_answer_in_turn() {
    let script = "import sys\nfor line in sys.stdin: print(line.strip().upper())";
    let mut options = Options::new(["python3", "-E", "-c", script]);
    options.pty = true;
    assert_eq!(replies(&run(&options, &["a", "b"]).0), ["A\n", "B\n"]);
}

#[test]
#[ignore = "needs python3"]
fn a_program_that_polls_is_followed_by_its_silence() {
    let script = "import os, time
os.set_blocking(0, False)
os.write(1, b'ready')
while True:
    try: line = os.read(0, 99)
    except BlockingIOError: time.sleep(0.01); continue
    if not line: break
    os.write(1, line.upper())";
    let mut options = Options::new(["python3", "-c", script]);
    options.quiet = Some(Duration::from_secs(2));
    assert_eq!(replies(&run(&options, &["a"]).0), ["ready", "A\n"]);
}
