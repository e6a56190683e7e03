//! littleman's programs, problems, expected frames, inputs, symbol files and expressions.

#![no_main]

use tracedb_fuzz::{first_line, read_names};
use tracedb_littleman::{Engine, Grid, Problem, Settings, Transform, open, read_frames};
use tracedb_model::testing::play;
use tracedb_model::{Depth, Symbols};

const DOUBLE: &[u8] = include_bytes!("../../examples/double.man");
const TICKS: u64 = 100;

thread_local! {
    static ENGINE: Box<dyn Engine> = open(&Settings::default().recipe(DOUBLE)).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    let plain = Settings { expected: None, frames: None, limit: TICKS };
    run(&plain, bytes, "1 2 / 3");
    if let Ok(grid) = Grid::read(bytes) {
        drop(Transform::Rot90.apply(&grid, false));
    }
    if let Ok(problem) = Problem::read(bytes) {
        run(&problem.cases[0].settings(TICKS), DOUBLE, &problem.cases[0].input);
    }
    let line = first_line(bytes);
    let frames = read_frames(bytes).ok();
    run(&Settings { expected: Some(line.clone()), frames, ..plain }, DOUBLE, &line);
    ENGINE.with(|engine| read_names(&**engine, &Symbols::default(), bytes));
});

fn run(settings: &Settings, program: &[u8], input: &str) {
    if let Ok(mut engine) = open(&settings.recipe(program)) {
        drop(play(&mut *engine, Depth::Inputs, &[input]));
    }
}
