//! Times a live save and restore against 100,000 instructions of a program that keeps running.
//!
//!     cargo run --release -p tracedb-dos --example save_speed BENCH.COM

use std::time::{Duration, Instant};

use tracedb_dos::{Session, Setup};
use tracedb_model::{Error, Result};

const STEPS: u64 = 100_000;
const ROUNDS: usize = 1000;

fn median(mut times: Vec<Duration>) -> Duration {
    times.sort();
    times[times.len() / 2]
}

fn main() -> Result<()> {
    let program = std::env::args_os().nth(1).ok_or_else(|| Error::invalid("name a DOS program"))?;
    let mut session = Session::start(&Setup::open(program, None)?)?;
    let (mut running, mut saving) = (Vec::new(), Vec::new());
    for _ in 0..ROUNDS {
        // Both the save and the restore have a stretch's writes to deal with.
        let start = Instant::now();
        let saved = session.save();
        let was_saved = Instant::now();
        session.run(STEPS)?;
        let has_run = Instant::now();
        session.restore(&saved)?;
        saving.push(has_run.elapsed() + (was_saved - start));
        running.push(has_run - was_saved);
        session.run(STEPS)?;
    }
    let (running, saving) = (median(running), median(saving));
    let ratio = saving.as_secs_f64() / running.as_secs_f64();
    println!("{STEPS} steps: {running:.1?}; a save and a restore: {saving:.1?}; ratio {ratio:.3}");
    Ok(())
}
