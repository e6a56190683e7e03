//! `tracedb verify`.

use std::num::NonZero;
use std::path::{Path, PathBuf};

use anyhow::{Context as _, Result, bail};
use indicatif::{ProgressBar, ProgressFinish, ProgressStyle};
use tracedb_evidence::{CaseVerdict, Conclusion, Plan, Shard, Status, Verdict, Verified, Verifier};
use tracedb_model::shell_word;
use tracedb_store::Store;

use super::recorder::SuiteRecorder;
use crate::cli::output::{counted, note, write_file};
use crate::cli::{Context, Exit, last_words};

/// What tells `git bisect run` that a commit cannot be judged.
const BISECT_SKIP: i32 = 125;

/// Record both sides of every case of a suite, and compare them
#[derive(clap::Args)]
#[command(after_help = "\
Exit codes: 0 every case passes, 1 some case fails, 2 trouble or a void result.
Examples:
  tracedb verify suite.toml --junit junit.xml
  tracedb verify suite.toml --shard 2/4 --db shard-2.db
  git bisect run tracedb verify suite.toml --bisect --case 'edges/*'")]
pub struct Verify {
    /// The sides, the cases and the rules
    #[arg(value_name = "SUITE.toml")]
    suite: PathBuf,
    /// Record every side, also those that have not changed
    #[arg(long)]
    fresh: bool,
    /// Record the remake N times, to tell one that is not deterministic from one that is wrong
    #[arg(long, value_name = "N", default_value_t = 1)]
    repeat: u32,
    /// Verify only part I of N; `merge` joins the stores
    #[arg(long, value_name = "I/N")]
    shard: Option<Shard>,
    /// Verify only these cases, by set, name or SET/NAME, and store no verdict; may be given again
    #[arg(long, value_name = "GLOB")]
    case: Vec<String>,
    /// How many cases run at once [default: one for each core]
    #[arg(long, value_name = "N")]
    jobs: Option<NonZero<u8>>,
    /// Exit with 125 on trouble, so that `git bisect run` skips the commit
    #[arg(long)]
    bisect: bool,
    /// Also write the verdict as JSON
    #[arg(long, value_name = "FILE")]
    json_file: Option<PathBuf>,
    /// Also write the verdict as Markdown
    #[arg(long, value_name = "FILE")]
    markdown: Option<PathBuf>,
    /// Also write the verdict as JUnit XML
    #[arg(long, value_name = "FILE")]
    junit: Option<PathBuf>,
}

type Format = fn(&Verdict) -> String;

impl Verify {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        match self.verify(cx) {
            Err(error) if self.bisect && !is_interrupted(cx) => {
                note(format_args!("tracedb: {error:#}"));
                std::process::exit(BISECT_SKIP)
            }
            exit => exit,
        }
    }

    fn verify(&self, cx: &Context) -> Result<Exit> {
        let plan = Plan::read(&self.suite)?;
        let reports = self.reports()?;
        let style =
            ProgressStyle::with_template("verifying {wide_bar} case {pos} of {len}, {eta} left");
        let bar = ProgressBar::new(0).with_style(style?).with_finish(ProgressFinish::AndClear);
        let verifier = Verifier {
            recorder: &SuiteRecorder::new(),
            load: tracedb::load_machine,
            fresh: self.fresh,
            repeat: self.repeat,
            shard: self.shard,
            only: &self.case,
            jobs: self.jobs.map(NonZero::from),
            interrupt: cx.interrupt(),
            on_case: &|cases| {
                bar.set_length(cases as u64);
                bar.inc(1);
            },
        };
        verifier.check(&plan)?;
        // Its name must hold in the suite's folder too, where the machines open their files.
        let store = &Store::open(std::path::absolute(cx.store_to_write()?.path())?)?;
        std::env::set_current_dir(plan.folder()).context(self.suite.display().to_string())?;
        let verified = verifier.verify(&plan, store);
        bar.finish_and_clear();
        let Verified { verdict, recorded, reused, .. } = verified?;

        note(format_args!("recorded {}; {reused} unchanged", counted(recorded as u64, "run")));
        cx.print(&verdict, &verdict)?;
        for (path, format) in reports {
            write_file(&path, format(&verdict))?;
        }
        if !cx.json {
            suggest_a_diff(&verdict, &self.suite);
            explain_a_crash(&verdict, store)?;
        }
        match verdict.result {
            Conclusion::Void => bail!("the result is void: {} changed", verdict.changed[0]),
            Conclusion::Trouble => {
                let first = verdict.cases.iter().find(|case| case.status == Status::Trouble);
                let first = first.expect("a case is in trouble");
                bail!(
                    "{} could not be judged; the first is {}: {}",
                    counted(verdict.totals.trouble, "case"),
                    first.case.id(),
                    first.reason.as_deref().unwrap_or_default()
                )
            }
            _ => Ok(Exit::fine_if(verdict.passed)),
        }
    }

    /// The files to write. Their folders are made now, so that a long run does not end in vain.
    fn reports(&self) -> Result<Vec<(PathBuf, Format)>> {
        let formats: [(_, Format); 3] = [
            (&self.json_file, Verdict::to_json),
            (&self.markdown, Verdict::to_markdown),
            (&self.junit, Verdict::to_junit),
        ];
        let asked = formats.into_iter().filter_map(|(path, format)| Some((path.as_ref()?, format)));
        let prepare = |(path, format): (&PathBuf, Format)| {
            let in_file = || path.display().to_string();
            let absolute = std::path::absolute(path).with_context(in_file)?;
            absolute.parent().map(std::fs::create_dir_all).transpose().with_context(in_file)?;
            Ok((absolute, format))
        };
        asked.map(prepare).collect()
    }
}

fn is_interrupted(cx: &Context) -> bool {
    cx.interrupt().load(std::sync::atomic::Ordering::Relaxed)
}

fn suggest_a_diff(verdict: &Verdict, suite: &Path) {
    // A case with no turn failed an assertion, which a diff does not show.
    let differs = |case: &&CaseVerdict| case.status == Status::Differs && case.turn.is_some();
    let mut failed = verdict.cases.iter().filter(differs);
    let runs = failed.find_map(|case| case.run("original").zip(case.run("remake")));
    if let Some((original, remake)) = runs.filter(|_| verdict.changed.is_empty()) {
        let has_rules = *verdict.diff_rules() != Default::default();
        let rules = has_rules.then(|| format!(" --rules {}", shell_word(&suite.to_string_lossy())));
        let (original, remake, rules) =
            (shell_word(original), shell_word(remake), rules.unwrap_or_default());
        note(format_args!("for a closer look: tracedb diff {original} {remake}{rules}"));
    }
}

fn explain_a_crash(verdict: &Verdict, store: &Store) -> Result<()> {
    let crashed = verdict.cases.iter().find(|case| case.status == Status::Crashed);
    for run in crashed.filter(|_| verdict.changed.is_empty()).iter().flat_map(|case| &case.runs) {
        let run = store.run(&run.name)?;
        if last_words::show(&run)? && run.info().turns == 0 {
            note("it ran in an empty folder: `--cwd .` among its words runs it in the suite's");
        }
    }
    Ok(())
}
