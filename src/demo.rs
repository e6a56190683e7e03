//! A story of ours, a remake of it with one bug, and the way to that bug.

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_engine::answer::{Bisection, Category, Cause, Difference, Verdict};
use tracedb_engine::request::{Bisect, Diff, Record, Show, Signals, Why};
use tracedb_engine::{Control, Engine, Operation};
use tracedb_model::{Error, Position, Result};

const ORIGINAL: &str = "demo-original";
const REMAKE: &str = "demo-remake";
const DEMO_TAG: &str = "demo";
const FILES: [(&str, &[u8]); 4] = [
    ("original.z3", include_bytes!("../examples/demo/original.z3")),
    ("remake.z3", include_bytes!("../examples/demo/remake.z3")),
    ("route.txt", include_bytes!("../examples/demo/route.txt")),
    ("symbols.toml", include_bytes!("../examples/demo/symbols.toml")),
];

/// Record a small story and a remake with one bug, and find the bug.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
#[non_exhaustive]
pub struct Demo {}

/// The demo's runs, and what each question about them gave.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Demonstrated {
    pub runs: [String; 2],
    /// It goes on to the end, to find the first difference of each category.
    pub diff: Verdict,
    pub why: Cause,
    pub bisect: Bisection,
    /// The first difference that a player would see.
    #[serde(skip)]
    pub first_seen: Difference,
}

impl Operation for Demo {
    type Answer = Demonstrated;

    fn run(self, engine: &Engine, control: &Control) -> Result<Demonstrated> {
        let mut engine = engine.clone();
        for (name, contents) in FILES {
            engine = engine.with_file(name, contents);
        }
        record(&engine, control, ORIGINAL, "original.z3")?;
        record(&engine, control, REMAKE, "remake.z3")?;

        let mut request = Diff::new(ORIGINAL, REMAKE);
        request.each_category = true;
        let diff = engine.call(request, control)?;
        let first_seen = diff.first_of_each.iter().find(|found| found.category == Category::Text);
        let (Some(first), Some(first_seen)) = (&diff.first, first_seen.cloned()) else {
            return Err(Error::invalid("the demo's runs and their replies should differ"));
        };
        let signals = engine.call(Signals::new(REMAKE), control)?;
        let symbol = signals.into_iter().find(|it| it.name == first.what).and_then(|it| it.symbol);
        let signal = symbol.unwrap_or_else(|| first.what.clone());
        Ok(Demonstrated {
            runs: [ORIGINAL.to_owned(), REMAKE.to_owned()],
            why: engine.call(Why::new(REMAKE, signal, Position::Turn(first.turn)), control)?,
            bisect: engine.call(Bisect::new(ORIGINAL, REMAKE), control)?,
            first_seen,
            diff,
        })
    }
}

fn record(engine: &Engine, control: &Control, name: &str, story: &str) -> Result<()> {
    let mut request = Record::new(name, tracedb_zmachine::NAME, story);
    request.feeding.input_file = Some("route.txt".into());
    request.observing.symbols = vec!["symbols.toml".into()];
    request.naming.tags = vec![(DEMO_TAG.to_owned(), "yes".to_owned())];
    // A run of the user's own that happens to have this name stays.
    let earlier = engine.call(Show::new(name), control);
    request.naming.replace = earlier.is_ok_and(|run| run.summary.tags.contains_key(DEMO_TAG));
    engine.call(request, control).map(drop)
}
