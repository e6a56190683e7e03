//! `tracedb demo`: a story of ours, a remake of it with one bug, and the way to that bug.

use anyhow::{Context as _, Result};
use serde_json::json;
use tracedb_model::{Input, InputSource, Position, Recipe, shell_word};
use tracedb_query::diff::{Category, Options, diff};
use tracedb_recorder::Monitor;
use tracedb_store::{NewRun, Run};

use super::record::record_machine;
use super::{Context, Exit};

const ORIGINAL: &[u8] = include_bytes!("../../examples/demo/original.z3");
const REMAKE: &[u8] = include_bytes!("../../examples/demo/remake.z3");
const ROUTE: &str = include_str!("../../examples/demo/route.txt");
const SYMBOLS: &[u8] = include_bytes!("../../examples/demo/symbols.toml");
const DEMO_TAG: &str = "demo";

const NEXT: [(&str, &str); 6] = [
    ("transcript demo-remake", "read what happened"),
    ("history demo-remake fuel", "every change of a value"),
    ("get demo-original lamp.parent --at turn:6", "any value at any moment"),
    ("diff demo-original demo-remake --all", "every difference, by cause"),
    ("sql \"select * from events where kind = 'random'\"", "all of it in SQL"),
    ("view demo-original demo-remake", "both runs side by side in a browser"),
];

/// Record a small story and a remake with one bug, and find the bug
#[derive(clap::Args)]
#[command(
    after_help = "It adds the runs demo-original and demo-remake to the store.\n\nExample:\n  tracedb demo --db demo.db"
)]
pub struct Args {}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let runs = [&record(cx, "demo-original", ORIGINAL)?, &record(cx, "demo-remake", REMAKE)?];
        cx.store()?.sync()?;
        let verdict =
            diff(runs[0], runs[1], &Options { each_category: true, ..Options::default() })?;
        let first = verdict.first.as_ref().context("the demo's runs should differ")?;
        let seen = verdict.first_of_each.iter().find(|found| found.category == Category::Text);
        let seen = seen.context("the demo's replies should differ")?;
        let signal = runs[1].symbols()?.name_of(&first.what).unwrap_or(first.what.clone());
        let cause = cx.replayer.why(&cx.query, runs[1], &signal, &Position::Turn(first.turn))?;
        let bisection = cx.replayer.bisect(runs, &Options::default(), false, Monitor::default())?;

        let tracedb = own_command(cx);
        let width = NEXT.iter().map(|(command, _)| command.len()).max().unwrap_or(0);
        let next = NEXT
            .map(|(command, purpose)| format!("  {tracedb} {command:width$}  # {purpose}"))
            .join("\n");
        let text = format!(
            "Recorded \"The Last Light\" and a remake of it on the same {turns} commands, into {db}.\n\
             A player sees nothing wrong until turn {seen_turn}:\n  {seen}\n\
             The stored state shows where they really part.\n\n\
             $ tracedb diff demo-original demo-remake\n{verdict}\n\n\
             $ tracedb why demo-remake {signal} --at turn:{turn}\n{cause}\n\
             $ tracedb bisect demo-original demo-remake\n{bisection}\n\
             Try next:\n{next}",
            turns = runs[0].info().turns,
            db = cx.db().display(),
            seen_turn = seen.turn,
            seen = seen.summary,
            verdict = diff(runs[0], runs[1], &Options::default())?,
            turn = first.turn,
        );
        let result = json!({ "runs": runs.map(Run::name), "diff": verdict, "why": cause, "bisect": bisection });
        cx.print(&result, text).map(|()| Exit::Fine)
    }
}

fn record(cx: &Context, name: &str, story: &[u8]) -> Result<Run> {
    let mut recipe = Recipe::new(tracedb_zmachine::NAME, &tracedb_zmachine::Settings::default());
    recipe.files.insert(Recipe::PROGRAM.to_owned(), story.into());
    let machine = tracedb::load_machine(&recipe)?;
    let symbols = machine.read_symbols(SYMBOLS)?;
    // A run of the user's own that happens to have this name stays.
    let earlier = cx.store_to_write()?.find_run(name)?;
    let new = NewRun {
        replace: earlier.is_some_and(|run| run.info().tags.contains_key(DEMO_TAG)),
        tags: [(DEMO_TAG.to_owned(), "yes".to_owned())].into(),
        watches: symbols.watches(),
        symbols,
        ..NewRun::named(name)
    };
    let inputs = Box::new(ROUTE.lines().map(|line| Ok(Input::Line(line.into()))));
    record_machine(cx, new, machine, InputSource { inputs, interactive: false })?;
    cx.run(name)
}

/// The words that start tracedb again on this store: under `cargo run` it is not on the path.
fn own_command(cx: &Context) -> String {
    let program = shell_word(&std::env::args_os().next().unwrap_or_default().to_string_lossy());
    let default_db = std::env::var_os("TRACEDB").unwrap_or("trace.db".into());
    match cx.db() == default_db {
        true => program,
        false => format!("{program} --db {}", shell_word(&cx.db().to_string_lossy())),
    }
}
