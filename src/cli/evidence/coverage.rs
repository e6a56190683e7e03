//! `tracedb coverage`.

use std::collections::BTreeSet;
use std::path::PathBuf;

use anyhow::{Context as _, Result, ensure};
use tracedb_evidence::{Implemented, Status, coverage, stored_suites};
use tracedb_model::some_of;
use tracedb_query::diff::{Options, Rules, diff};
use tracedb_store::Run;
use wildmatch::WildMatch;

use crate::cli::output::{note, read_file};
use crate::cli::{Context, Exit};

/// Say which routines and branches of a program its runs reached, and list the rest
#[derive(clap::Args)]
#[command(after_help = "\
A routine is verified if the remake implements it and a matching run reached it. A run matches if
it is the original of a case that `verify` found exact, or if it equals its --remake.
Examples:
  tracedb coverage original
  tracedb coverage 'suite/*/original' --implemented routines.txt
  tracedb coverage original --remake mine --implemented routines.txt")]
pub struct Coverage {
    /// Runs of the original; * stands for any text [default: the originals of every suite]
    #[arg(value_name = "RUN")]
    runs: Vec<String>,
    /// The routines that the remake implements: a name or an address on each line
    #[arg(long, value_name = "FILE")]
    implemented: Option<PathBuf>,
    /// The remake's run to compare with; one for each RUN, in the same order
    #[arg(long, value_name = "RUN", requires = "implemented")]
    remake: Vec<String>,
    /// The rules for comparing with --remake
    #[arg(long, value_name = "FILE", requires = "remake")]
    rules: Option<PathBuf>,
}

impl Coverage {
    pub fn run(self, cx: &Context) -> Result<Exit> {
        ensure!(cx.query.replays(), "coverage comes from a replay, and --no-replay turns that off");
        let read = |path: &PathBuf| {
            Implemented::read(&read_file(path)?).with_context(|| path.display().to_string())
        };
        let implemented = self.implemented.as_ref().map(read).transpose()?;
        let runs = if self.remake.is_empty() { self.by_suites(cx)? } else { self.by_diff(cx)? };
        let report = coverage(&runs, tracedb::load_machine, implemented.as_ref())?;
        cx.print(&report, &report).map(|()| Exit::Fine)
    }

    /// Each run, and whether a suite found its case exact.
    fn by_suites(&self, cx: &Context) -> Result<Vec<(Run, bool)>> {
        let suites = stored_suites(cx.store()?)?;
        let (mut names, mut matched) = (BTreeSet::new(), BTreeSet::new());
        let mut stale = Vec::new();
        for case in suites.iter().flat_map(|suite| &suite.cases) {
            let mut is_current = true;
            for run in &case.runs {
                let stored = cx.store()?.find_run(&run.name)?;
                is_current &=
                    stored.is_some_and(|it| it.info().digest.as_ref() == Some(&run.digest));
            }
            stale.extend((!is_current).then(|| case.case.id()));
            let is_exact = is_current && case.status == Status::Exact;
            for run in case.runs.iter().filter(|run| run.side == "original") {
                names.extend(self.runs.is_empty().then(|| run.name.clone()));
                matched.extend(is_exact.then_some(run.digest.as_str()));
            }
        }
        if !stale.is_empty() && self.implemented.is_some() {
            let cases = some_of(stale);
            note(format_args!("the runs of {cases} changed after their verdict: verify again"));
        }
        let known = cx.store()?.run_names()?;
        for pattern in &self.runs {
            let glob = WildMatch::new(pattern);
            let fitting: Vec<_> = known.iter().filter(|name| glob.matches(name)).cloned().collect();
            let is_plain = fitting.is_empty() || known.contains(pattern);
            names.extend(if is_plain { vec![pattern.clone()] } else { fitting });
        }
        ensure!(!names.is_empty(), "name a run: the store has no suite with an original");
        let with_match = |name: &String| {
            let run = cx.run(name)?;
            let is_matched = run.info().digest.as_deref().is_some_and(|it| matched.contains(it));
            Ok((run, is_matched))
        };
        names.iter().map(with_match).collect()
    }

    /// Each run, and whether its remake equals it with no difference accepted.
    fn by_diff(&self, cx: &Context) -> Result<Vec<(Run, bool)>> {
        ensure!(self.runs.len() == self.remake.len(), "give one --remake for each RUN");
        let read = |path: &PathBuf| {
            Rules::from_toml(&read_file(path)?).with_context(|| path.display().to_string())
        };
        let rules = self.rules.as_ref().map(read).transpose()?.unwrap_or_default();
        let options = Options { rules, ..Options::default() };
        let with_match = |(original, remake): (&String, &String)| {
            let original = cx.run(original)?;
            let verdict = diff(&original, &cx.run(remake)?, &options)?;
            let is_exact = verdict.equal && verdict.accepted == 0;
            if !is_exact {
                note(format_args!(
                    "`{remake}` differs from `{}`, so it verifies nothing",
                    original.name()
                ));
            }
            Ok((original, is_exact))
        };
        self.runs.iter().zip(&self.remake).map(with_match).collect()
    }
}
