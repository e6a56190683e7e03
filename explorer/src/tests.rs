//! A search through a machine that has nothing but the public `coverage` to guide it.

use std::num::NonZero;
use std::sync::Arc;
use std::sync::atomic::AtomicBool;

use tracedb_model::{
    Branch, Coverage, Depth, Error, Explanation, Input, Machine, Outcome, Profile, Recipe, Result,
    RoutineCoverage, Snapshot, Step, Stop, Symbols, Trace, Value, Watch, state_bytes,
};

use crate::{Course, Explorer, Form, Halt, Script};

/// Chance alone would take 4^12 tries.
const COMBINATION: &[u8] = b"cabdbbdacadb";

/// It opens at the combination, goes back to its start at a wrong letter, breaks at `x`, and
/// hangs at `z`.
#[derive(Default)]
struct Lock {
    step: u64,
    matched: usize,
    letter: Option<u8>,
    ways: [[bool; 2]; COMBINATION.len()],
}

impl Machine for Lock {
    fn profile(&self) -> Profile {
        Profile::new("lock", 1)
    }

    fn recipe(&self) -> Recipe {
        Recipe::default()
    }

    fn step(&self) -> Step {
        Step(self.step)
    }

    fn observe(&mut self, _: Depth, _: &[Watch], _: &mut Trace) -> Result<()> {
        Ok(())
    }

    fn run(&mut self, until: Step, _: &mut Trace) -> Result<Stop> {
        if self.letter == Some(b'z') {
            self.step = until.0;
            return Ok(Stop::Paused);
        }
        let Some(letter) = self.letter.take() else { return Ok(Stop::NeedsInput) };
        self.step += 1;
        let is_right = letter == COMBINATION[self.matched];
        self.ways[self.matched][usize::from(is_right)] = true;
        self.matched = if is_right { self.matched + 1 } else { 0 };
        Ok(match letter {
            b'x' => Stop::Ended(Outcome::failure("crash", "")),
            _ if self.matched == COMBINATION.len() => Stop::Ended(Outcome::normal("exit", "")),
            _ => Stop::NeedsInput,
        })
    }

    fn give(&mut self, input: &Input, _: &mut Trace) -> Result<()> {
        let Input::Line(line) = input else { return Ok(()) };
        self.letter = line.first().copied();
        Ok(())
    }

    fn snapshot(&mut self) -> Snapshot {
        Snapshot { core: state_bytes::encode(&(self.step, self.matched)), ..Snapshot::default() }
    }

    fn restore(&mut self, snapshot: &Snapshot) -> Result<()> {
        (self.step, self.matched) = state_bytes::decode(&snapshot.core)?;
        self.letter = None;
        Ok(())
    }

    fn value(&self, expression: &str) -> Result<Value> {
        Err(Error::not_found(expression))
    }

    fn expression_forms(&self) -> Vec<String> {
        Vec::new()
    }

    fn explain(&self, _: &str, _: &Symbols) -> Explanation {
        Explanation::default()
    }

    fn start_coverage(&mut self) -> Result<()> {
        self.ways = Default::default();
        Ok(())
    }

    fn coverage(&self) -> Coverage {
        let branch = |(address, [fell_through, taken]): (_, [bool; 2])| Branch {
            address,
            taken,
            fell_through,
        };
        let branches = (0..).zip(self.ways).map(branch).collect();
        Coverage { routines: vec![RoutineCoverage { address: 0, reached: true, branches }] }
    }
}

fn course() -> Course<'static> {
    Course {
        load: Arc::new(|| Ok(Box::new(Lock::default()))),
        form: Form::Lines,
        preamble: Vec::new(),
        watches: Vec::new(),
        keys: ["a", "b", "c", "d", "x"].map(String::from).into(),
        restores_exactly: true,
        patience: 100,
        seed: 1,
        jobs: NonZero::new(2).unwrap(),
    }
}

#[test]
fn an_input_is_followed_as_far_as_its_hang() {
    let halt = Halt { interrupt: &AtomicBool::new(false), deadline: None };
    let mut explorer = Explorer::new(course(), halt).unwrap();
    explorer.follow(&Script::of_lines(["c", "a", "z", "b"]), halt).unwrap();
    assert_eq!(explorer.finish().unwrap().1, [Script::of_lines(["c", "a"])]);
}

#[test]
fn a_lock_is_picked_letter_by_letter_and_no_input_breaks_it() {
    let halt = Halt { interrupt: &AtomicBool::new(false), deadline: None };
    let mut explorer = Explorer::new(course(), halt).unwrap();
    explorer.follow(&Script::default(), halt).unwrap();
    explorer.search(Some(200_000), halt, &|_| {}).unwrap();
    let (reached, scripts) = explorer.finish().unwrap();
    assert_eq!(reached.ways, Some(2 * COMBINATION.len()));
    assert!(reached.failed > 0);

    let mut lock = Lock::default();
    for script in &scripts {
        lock.matched = 0;
        for line in script.lines() {
            assert_ne!(line, b"x");
            lock.letter = Some(line[0]);
            lock.run(Step::MAX, &mut Trace::default()).unwrap();
        }
    }
    assert_eq!(lock.ways, [[true; 2]; COMBINATION.len()]);
}
