//! Generates input files that reach a story's code.

use std::io::{BufReader, Cursor};
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::{Deserialize, Serialize};
use tracedb_engine::{Control, Engine, Operation};
use tracedb_model::{Coverage, Error, Host, Recipe, Result, text_reader};
use tracedb_recorder::Lines;
use tracedb_zmachine::{CaseGenerator, NAME, Settings};

/// The search gives up after this many cases in a row that reach nothing new.
pub const BARREN_CASES_MAX: u32 = 100;

/// Generate test cases for a story from its own dictionary and objects.
///
/// A case follows part of the route, then plays generated commands. It is kept if it reaches a
/// routine or a branch that the route and the earlier cases did not.
#[derive(Clone, Debug, clap::Args, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Cases {
    /// The story file.
    pub story: PathBuf,
    /// Chooses the commands; the same seed gives the same cases.
    #[arg(long, value_name = "N", default_value_t = Self::default().seed)]
    pub seed: u64,
    /// A walk through the story, one command to a line; each case starts somewhere along it.
    #[arg(long, visible_alias = "input", value_name = "FILE")]
    pub route: Option<PathBuf>,
    /// The most cases to write.
    #[arg(long, value_name = "N", default_value_t = Self::default().count)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub count: u32,
    /// The generated commands in each case.
    #[arg(long, value_name = "N", default_value_t = Self::default().turns)]
    #[arg(value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    pub turns: u32,
    /// Also keep cases that reach nothing new, so that there are exactly as many as asked for.
    #[arg(long)]
    pub keep_all: bool,
    /// The seed that the cases will be played with: `record zmachine --seed`, `dfrotz -s`.
    #[arg(long, value_name = "N", default_value_t = Self::default().story_seed)]
    pub story_seed: u32,
    /// The folder to write the cases to, as seedN-0001.txt and so on.
    #[arg(short, long, value_name = "DIR", default_value_os_t = Self::default().out)]
    pub out: PathBuf,
}

impl Default for Cases {
    fn default() -> Self {
        Self {
            story: PathBuf::new(),
            seed: 1,
            route: None,
            count: 100,
            turns: 100,
            keep_all: false,
            story_seed: Settings::default().seed,
            out: "cases".into(),
        }
    }
}

/// How many of some things were reached.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Share {
    pub reached: usize,
    pub total: usize,
}

impl Share {
    fn of(items: impl Iterator<Item = bool> + Clone) -> Self {
        Self {
            reached: items.clone().filter(|&is_reached| is_reached).count(),
            total: items.count(),
        }
    }
}

/// How much of a story's code was reached.
#[derive(Clone, Copy, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Reach {
    pub routines: Share,
    /// Each branch counts twice, once for each way that it can go.
    pub branch_ways: Share,
}

impl Reach {
    fn of(coverage: &Coverage) -> Self {
        let branches = coverage.routines.iter().flat_map(|routine| &routine.branches);
        Self {
            routines: Share::of(coverage.routines.iter().map(|routine| routine.reached)),
            branch_ways: Share::of(branches.flat_map(|branch| [branch.taken, branch.fell_through])),
        }
    }
}

/// The cases that were written.
#[derive(Clone, Debug, Serialize, JsonSchema)]
#[non_exhaustive]
pub struct Generated {
    pub files: Vec<PathBuf>,
    pub turns: u64,
    /// What the route, or the opening, reaches alone.
    pub before: Reach,
    pub after: Reach,
}

impl Cases {
    pub fn new(story: impl Into<PathBuf>) -> Self {
        Self { story: story.into(), ..Self::default() }
    }

    fn generator(&self, host: &dyn Host) -> Result<CaseGenerator> {
        let settings = Settings { seed: self.story_seed, ..Settings::default() };
        let recipe =
            Recipe::new(NAME, &settings).with_program(&self.story, host.read(&self.story)?);
        let mut route = Vec::new();
        if let Some(path) = &self.route {
            let text = BufReader::new(text_reader(Cursor::new(host.read(path)?)));
            for line in Lines::new(text, path.to_string_lossy()) {
                route.push(String::from_utf8_lossy(&line?).into_owned());
            }
        }
        CaseGenerator::new(&recipe, &route, self.seed)
            .map_err(|error| error.at(self.story.display()))
    }

    fn path_of(&self, number: usize) -> PathBuf {
        self.out.join(format!("seed{}-{number:04}.txt", self.seed))
    }
}

impl Operation for Cases {
    type Answer = Generated;

    fn run(self, engine: &Engine, control: &Control) -> Result<Generated> {
        let host = engine.host(control);
        let mut generator = self.generator(&host)?;
        let first = self.path_of(1);
        if host.writable(&first)?.exists() {
            let first = first.display();
            return Err(Error::invalid(format!("{first} exists: choose another --out or --seed")));
        }
        std::fs::create_dir_all(host.writable(&self.out)?)
            .map_err(|cause| Error::io(self.out.display(), cause))?;

        let before = Reach::of(&generator.coverage());
        let mut files = Vec::new();
        let mut turns = 0;
        let mut barren_in_a_row = 0;
        while files.len() < self.count as usize && barren_in_a_row < BARREN_CASES_MAX {
            control.check()?;
            let case = generator.generate(self.turns as usize);
            if case.lines.is_empty() || case.news == 0 && !self.keep_all {
                barren_in_a_row += 1;
                continue;
            }
            let path = self.path_of(files.len() + 1);
            engine.write_file(&path, case.lines.join("\n") + "\n")?;
            files.push(path);
            turns += case.lines.len() as u64;
            barren_in_a_row = 0;
        }
        Ok(Generated { files, turns, before, after: Reach::of(&generator.coverage()) })
    }
}
