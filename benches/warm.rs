//! Asks one store many questions from one process, for the rows of `run.py` that say "warm".
//!
//!     warm get|why STORE RUN SIGNAL STEP…
//!
//! The first half of the steps warm the process up. It prints the mean seconds of the second half,
//! and all the answers, as JSON.

use std::time::Instant;

use anyhow::{Result, bail};
use tracedb::{Database, Value};

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [question, store, run, signal, steps @ ..] = &arguments[..] else {
        bail!("this is a part of benches/run.py, which is the benchmark");
    };
    let db = Database::open(store)?;
    let ask = |step: &String| -> Result<Value> {
        let step: u64 = step.parse()?;
        Ok(if question == "why" {
            db.why(run, signal, step)?.new
        } else {
            db.get(run, signal, step)?
        })
    };
    let (warming, timed) = steps.split_at(steps.len() / 2);
    let mut answers: Vec<Value> = warming.iter().map(ask).collect::<Result<_>>()?;
    let start = Instant::now();
    for step in timed {
        answers.push(ask(step)?);
    }
    let seconds = start.elapsed().as_secs_f64() / timed.len() as f64;
    println!("{}", serde_json::json!({ "seconds": seconds, "answers": answers }));
    Ok(())
}
