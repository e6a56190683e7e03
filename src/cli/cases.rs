//! `tracedb cases`: generates input files that reach a story's code.

use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, ensure};
use serde::Serialize;
use tracedb_model::Coverage;
use tracedb_recorder::Lines;
use tracedb_zmachine::{CaseGenerator, Settings};

use super::output::{counted, write_file};
use super::record::zmachine::story_recipe;
use super::{Context, Exit};

/// The search gives up after this many cases in a row that reach nothing new.
const BARREN_CASES_MAX: u32 = 100;

/// Generate test cases for a story from its own dictionary and objects
///
/// A case follows part of the route, then plays generated commands. It is kept if it reaches a
/// routine or a branch that the route and the earlier cases did not.
#[derive(clap::Args)]
#[command(after_help = "\
Example:
  tracedb cases zork1.z3 --route route.txt --seed 7 --count 200 -o cases")]
pub struct Args {
    /// The story file
    story: PathBuf,
    /// Chooses the commands; the same seed gives the same cases
    #[arg(long, value_name = "N", default_value_t = 1)]
    seed: u64,
    /// A walk through the story, one command to a line; each case starts somewhere along it
    #[arg(long, visible_alias = "input", value_name = "FILE")]
    route: Option<PathBuf>,
    /// The most cases to write
    #[arg(long, value_name = "N", default_value_t = 100,
        value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    count: u32,
    /// The generated commands in each case
    #[arg(long, value_name = "N", default_value_t = 100,
        value_parser = clap::value_parser!(u32).range(1..=1_000_000))]
    turns: u32,
    /// Also keep cases that reach nothing new, so that there are exactly --count
    #[arg(long)]
    keep_all: bool,
    /// The seed that the cases will be played with: `record zmachine --seed`, `dfrotz -s`
    #[arg(long, value_name = "N", default_value_t = Settings::default().seed)]
    story_seed: u32,
    /// The folder to write the cases to, as seedN-0001.txt and so on
    #[arg(short, long, value_name = "DIR", default_value = "cases")]
    out: PathBuf,
}

#[derive(Serialize)]
struct Share {
    reached: usize,
    total: usize,
}

impl Share {
    fn of(items: impl Iterator<Item = bool> + Clone) -> Self {
        Self {
            reached: items.clone().filter(|&is_reached| is_reached).count(),
            total: items.count(),
        }
    }
}

/// Each branch counts twice, once for each way that it can go.
#[derive(Serialize)]
struct Reach {
    routines: Share,
    branch_ways: Share,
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

#[derive(Serialize)]
struct Report {
    files: Vec<PathBuf>,
    turns: u64,
    before: Reach,
    after: Reach,
}

fn read_route(path: &Path) -> Result<Vec<String>> {
    let text = |line: Vec<u8>| String::from_utf8_lossy(&line).into_owned();
    Lines::open(path)?.map(|line| Ok(text(line?))).collect()
}

impl Args {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        let settings = Settings { seed: self.story_seed, ..Settings::default() };
        let recipe = story_recipe(&self.story, &settings)?;
        let route = self.route.as_deref().map(read_route).transpose()?.unwrap_or_default();
        let mut generator = CaseGenerator::new(&recipe, &route, self.seed)
            .with_context(|| self.story.display().to_string())?;
        let first = self.path_of(1);
        ensure!(!first.exists(), "{} exists: choose another --out or --seed", first.display());
        std::fs::create_dir_all(&self.out).with_context(|| self.out.display().to_string())?;

        let before = Reach::of(&generator.coverage());
        let (mut files, mut turns, mut barren) = (Vec::new(), 0, 0);
        while files.len() < self.count as usize && barren < BARREN_CASES_MAX {
            let case = generator.generate(self.turns as usize);
            if case.lines.is_empty() || case.news == 0 && !self.keep_all {
                barren += 1;
                continue;
            }
            let path = self.path_of(files.len() + 1);
            write_file(&path, case.lines.join("\n") + "\n")?;
            files.push(path);
            (turns, barren) = (turns + case.lines.len() as u64, 0);
        }
        let report = Report { files, turns, before, after: Reach::of(&generator.coverage()) };
        cx.print(&report, self.describe(&report))?;
        Ok(Exit::Fine)
    }

    fn path_of(&self, number: usize) -> PathBuf {
        self.out.join(format!("seed{}-{number:04}.txt", self.seed))
    }

    fn describe(&self, Report { files, turns, before, after }: &Report) -> String {
        let start = if self.route.is_some() { "the route" } else { "the opening" };
        let share = |what: &str, before: &Share, after: &Share| {
            let Share { reached, total } = after;
            format!("{what} reached: {reached} of {total} ({} by {start} alone)\n", before.reached)
        };
        let (cases, turns) = (counted(files.len() as u64, "case"), counted(*turns, "turn"));
        let mut text = format!("wrote {cases} of {turns} in all to {}\n", self.out.display());
        text += &share("routines", &before.routines, &after.routines);
        text += &share("ways of branches", &before.branch_ways, &after.branch_ways);
        if files.len() < self.count as usize {
            text += &format!(
                "{BARREN_CASES_MAX} more cases in a row reached nothing new; see --keep-all\n"
            );
        }
        text
    }
}
