//! Z-machine stories, saved games, symbol files, expressions and the lines of a route.

#![no_main]

use tracedb_fuzz::{first_line, read_names};
use tracedb_model::testing::play;
use tracedb_model::{Depth, Machine, Recipe, Symbols};
use tracedb_zmachine::{FIRST_SAVE, NAME, Settings, kind, load};

const DEMO: &[u8] = include_bytes!("../../examples/demo/original.z3");
const LINES: [&str; 6] = ["take lamp", "save", "", "restore", "", "restart"];
const TURN_STEPS: u64 = 1000;

thread_local! {
    static MACHINE: Box<dyn Machine> = kind().load_in(&recipe(DEMO), None).unwrap();
}

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    run(&recipe(bytes), &LINES);
    match bytes {
        [b'F', b'O', b'R', b'M', ..] => {
            let mut restoring = recipe(DEMO);
            restoring.files.insert(FIRST_SAVE.to_owned(), bytes.into());
            run(&restoring, &LINES);
        }
        [b'>', line @ ..] => run(&recipe(DEMO), &[&first_line(line)]),
        _ => MACHINE.with(|machine| read_names(&**machine, &Symbols::default(), bytes)),
    }
});

fn recipe(story: &[u8]) -> Recipe {
    let mut recipe = Recipe::new(NAME, &Settings { turn_limit: TURN_STEPS, ..Settings::default() });
    recipe.files.insert(Recipe::PROGRAM.to_owned(), story.into());
    recipe
}

fn run(recipe: &Recipe, lines: &[&str]) {
    let Ok(mut machine) = load(recipe) else { return };
    play(&mut *machine, Depth::Inputs, lines).unwrap();
    machine.explain("pc", &Symbols::default());
    machine.scene();
    let snapshot = machine.snapshot();
    machine.restore(&snapshot).unwrap();
}
