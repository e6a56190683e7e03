//! Records a machine with a large memory, for the rows of `run.py` about snapshots.
//!
//!     snapshots STORE COUNT
//!
//! The machine has 64 MiB, all in use, and changes 100 kB of them between two snapshots. This
//! prints mean seconds as JSON.

use std::hint::black_box;
use std::time::{Duration, Instant};

use anyhow::{Result, bail, ensure};
use tracedb_model::{
    Depth, Error, Explanation, Input, Machine, Outcome, PagedMemory, Playback, Profile, Recipe,
    Snapshot, Step, Stop, Symbols, Trace, Value, Watch, state_bytes,
};
use tracedb_recorder::{Monitor, Recording, next_snapshot_step};
use tracedb_replayer::Replayer;
use tracedb_store::{NewRun, Run, Store};

const MEMORY_BYTES: usize = 64 << 20;
/// Before each snapshot it writes this many stretches, each anywhere, which makes 100 kB.
const STRETCHES: usize = 10;
const STRETCH_BYTES: usize = 10_000;
const TIMED_ROUNDS: u32 = 20;

struct Large {
    recipe: Recipe,
    last_step: u64,
    step: u64,
    memory: PagedMemory,
}

impl Large {
    fn load(recipe: &Recipe) -> tracedb_model::Result<Box<dyn Machine>> {
        let mut memory = PagedMemory::new(MEMORY_BYTES);
        fill(&mut memory[..], &mut fastrand::Rng::with_seed(0));
        let last_step = recipe.settings["steps"].as_u64().unwrap_or(0);
        Ok(Box::new(Self { recipe: recipe.clone(), last_step, step: 0, memory }))
    }
}

/// Makes every page unlike any other, and about as easy to compress as a game's memory.
fn fill(bytes: &mut [u8], random: &mut fastrand::Rng) {
    for record in bytes.chunks_mut(16) {
        record.fill(random.u8(..));
    }
}

impl Machine for Large {
    fn profile(&self) -> Profile {
        Profile { snapshot_steps: 1, ..Profile::new("large", 1) }
    }

    fn recipe(&self) -> Recipe {
        self.recipe.clone()
    }

    fn step(&self) -> Step {
        Step(self.step)
    }

    fn observe(&mut self, _: Depth, _: &[Watch], _: &mut Trace) -> tracedb_model::Result<()> {
        Ok(())
    }

    fn run(&mut self, until: Step, _: &mut Trace) -> tracedb_model::Result<Stop> {
        while self.step() < until {
            if self.step == self.last_step {
                return Ok(Stop::Ended(Outcome::normal("exit", "")));
            }
            self.step += 1;
            // Snapshots thin out as a run goes on, and the writes keep pace with them.
            if next_snapshot_step(Step(self.step - 1), 1) != self.step() {
                continue;
            }
            let mut random = fastrand::Rng::with_seed(self.step);
            for _ in 0..STRETCHES {
                let start = random.usize(..MEMORY_BYTES - STRETCH_BYTES);
                fill(&mut self.memory[start..start + STRETCH_BYTES], &mut random);
            }
        }
        Ok(Stop::Paused)
    }

    fn give(&mut self, _: &Input, _: &mut Trace) -> tracedb_model::Result<()> {
        Err(Error::invalid("it takes no input"))
    }

    fn snapshot(&mut self) -> Snapshot {
        self.memory.snapshot(state_bytes::encode(&self.step))
    }

    fn restore(&mut self, snapshot: &Snapshot) -> tracedb_model::Result<()> {
        self.step = state_bytes::decode(&snapshot.core)?;
        self.memory.restore(snapshot)
    }

    fn value(&self, expression: &str) -> tracedb_model::Result<Value> {
        Err(Error::not_found(expression))
    }

    fn expression_forms(&self) -> Vec<String> {
        Vec::new()
    }

    fn explain(&self, _: &str, _: &Symbols) -> Explanation {
        Explanation::default()
    }

    fn scene(&self) -> serde_json::Value {
        serde_json::json!({ "kind": "large" })
    }
}

fn mean_seconds(mut work: impl FnMut() -> Result<Duration>) -> Result<f64> {
    // The first round pays for what is done only once.
    work()?;
    let total: Duration = (0..TIMED_ROUNDS).map(|_| work()).sum::<Result<_>>()?;
    Ok((total / TIMED_ROUNDS).as_secs_f64())
}

/// Into memory that is already mapped, which is the quickest that a copy can be.
fn full_copy_seconds() -> Result<f64> {
    let original = vec![1; MEMORY_BYTES];
    let mut copy = vec![2_u8; MEMORY_BYTES];
    mean_seconds(|| {
        let start = Instant::now();
        black_box(&mut copy).copy_from_slice(black_box(&original));
        Ok(start.elapsed())
    })
}

/// What the machine waits for. The store's share is on another thread.
fn snapshot_seconds(recipe: &Recipe) -> Result<f64> {
    let mut machine = Large::load(recipe)?;
    let mut last = Snapshot::default();
    mean_seconds(|| {
        machine.run(next_snapshot_step(machine.step(), 1), &mut Trace::default())?;
        let start = Instant::now();
        last = black_box(machine.snapshot());
        Ok(start.elapsed())
    })
}

/// Goes back a snapshot at a time, so that each seek has to restore one.
fn seek_seconds(run: &Run, mut index: usize) -> Result<f64> {
    let replayer = Replayer::new(Large::load);
    mean_seconds(|| {
        let (step, _) = run.snapshot_mark(index)?;
        index -= 1;
        let start = Instant::now();
        replayer.inspect(run, step, |_| Ok(()))?;
        Ok(start.elapsed())
    })
}

fn main() -> Result<()> {
    let arguments: Vec<String> = std::env::args().skip(1).collect();
    let [store, count] = &arguments[..] else {
        bail!("this is a part of benches/run.py, which is the benchmark");
    };
    let count: usize = count.parse()?;
    ensure!(count >= 100, "it takes 100 snapshots or more");
    let last_step = (0..count).fold(Step::ZERO, |step, _| next_snapshot_step(step, 1));
    let mut recipe = Recipe::new("large", &serde_json::json!({ "steps": last_step }));
    recipe.files.insert(Recipe::PROGRAM.to_owned(), b"large".as_slice().into());
    let full_copy = full_copy_seconds()?;
    let snapshot = snapshot_seconds(&recipe)?;

    let store = Store::create(store)?;
    let playback = Playback::new(Large::load(&recipe)?, std::iter::empty())?;
    let start = Instant::now();
    Recording::start(&store, NewRun::named("large"), playback, Monitor::default())?.finish()?;
    let recorded = start.elapsed().as_secs_f64() / count as f64;

    let run = store.run("large")?;
    ensure!(run.snapshot_count() == count, "the run has {} snapshots", run.snapshot_count());
    let seconds = serde_json::json!({
        "full_copy": full_copy,
        "snapshot": snapshot,
        "recorded": recorded,
        "early_seek": seek_seconds(&run, 50)?,
        "late_seek": seek_seconds(&run, count - 1)?,
    });
    println!("{seconds}");
    Ok(())
}
