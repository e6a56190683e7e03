//! Which routines and branches of a program its runs reached.

use std::collections::BTreeSet;
use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_evidence::{CaseVerdict, CoverageReport, Implemented, Status, coverage, stored_suites};
use tracedb_model::{Error, Result, some_of};
use tracedb_query::diff::{Options, diff};
use tracedb_store::{Run, Store};
use wildmatch::WildMatch;

use crate::compare::read_rules;
use crate::{Control, Engine, Operation};

const ORIGINAL: &str = "original";

/// Say which routines and branches of a program its runs reached, and list the rest.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[serde(default, deny_unknown_fields)]
#[non_exhaustive]
pub struct Coverage {
    /// Runs of the original; * stands for any text [default: the originals of every suite].
    #[arg(value_name = "RUN")]
    pub runs: Vec<String>,
    /// The routines that the remake implements: a name or an address on each line.
    #[arg(long, value_name = "FILE")]
    pub implemented: Option<PathBuf>,
    /// The remake's run to compare with; one for each RUN, in the same order.
    #[arg(long = "remake", value_name = "RUN", requires = "implemented")]
    pub remakes: Vec<String>,
    /// The rules for comparing with the remake's runs.
    #[arg(long, value_name = "FILE", requires = "remakes")]
    pub rules: Option<PathBuf>,
    /// Also write what a DOS program ran as a drcov file, for the plug-ins of Ghidra and IDA.
    #[arg(long, value_name = "FILE")]
    pub drcov: Option<PathBuf>,
}

impl Operation for Coverage {
    type Answer = CoverageReport;

    fn run(self, engine: &Engine, control: &Control) -> Result<CoverageReport> {
        let replayer = engine.replayer_for("coverage")?;
        let mut implemented = None;
        if let Some(path) = &self.implemented {
            let list = Implemented::read(&engine.files.read(path)?);
            implemented = Some(list.map_err(|error| error.at(path.display()))?);
        }
        let runs = if self.remakes.is_empty() {
            self.matched_by_suites(engine, control)?
        } else {
            self.matched_by_diff(engine, control)?
        };
        let report = coverage(&runs, replayer, implemented.as_ref())?;
        if let Some(path) = &self.drcov {
            engine.write_file(path, report.to_drcov()?)?;
        }
        Ok(report)
    }
}

/// Whether the runs that a case was judged on are still in the store.
fn is_current(store: &Store, case: &CaseVerdict) -> Result<bool> {
    for run in &case.runs {
        let stored = store.find_run(&run.name)?;
        if stored.is_none_or(|stored| stored.info().digest.as_ref() != Some(&run.digest)) {
            return Ok(false);
        }
    }
    Ok(true)
}

impl Coverage {
    /// Each run, and whether a suite found its case exact.
    fn matched_by_suites(&self, engine: &Engine, control: &Control) -> Result<Vec<(Run, bool)>> {
        let store = engine.store()?;
        let suites = stored_suites(store)?;
        let mut names = self.named_runs(store)?;
        let mut matched_digests = BTreeSet::new();
        let mut stale = Vec::new();
        for case in suites.iter().flat_map(|suite| &suite.cases) {
            let originals = || case.runs.iter().filter(|run| run.side == ORIGINAL);
            if self.runs.is_empty() {
                names.extend(originals().map(|run| run.name.clone()));
            }
            if !is_current(store, case)? {
                stale.push(case.case.id());
            } else if case.status == Status::Exact {
                matched_digests.extend(originals().map(|run| run.digest.as_str()));
            }
        }
        if !stale.is_empty() && self.implemented.is_some() {
            let cases = some_of(stale);
            control.note(format_args!(
                "the runs of {cases} changed after their verdict: verify again"
            ));
        }
        if names.is_empty() {
            return Err(Error::invalid("name a run: the store has no suite with an original"));
        }
        let with_match = |name: &String| {
            let run = engine.run(name)?;
            let digest = run.info().digest.as_deref();
            let is_matched = digest.is_some_and(|digest| matched_digests.contains(digest));
            Ok((run, is_matched))
        };
        names.iter().map(with_match).collect()
    }

    /// A pattern that fits nothing stays as a name, which then gets the usual error.
    fn named_runs(&self, store: &Store) -> Result<BTreeSet<String>> {
        let known = store.run_names()?;
        let mut names = BTreeSet::new();
        for pattern in &self.runs {
            let glob = WildMatch::new(pattern);
            let fitting: Vec<_> = known.iter().filter(|name| glob.matches(name)).cloned().collect();
            if fitting.is_empty() || known.contains(pattern) {
                names.insert(pattern.clone());
            } else {
                names.extend(fitting);
            }
        }
        Ok(names)
    }

    /// Each run, and whether its remake equals it with no difference accepted.
    fn matched_by_diff(&self, engine: &Engine, control: &Control) -> Result<Vec<(Run, bool)>> {
        if self.runs.len() != self.remakes.len() {
            return Err(Error::invalid("give one --remake for each RUN"));
        }
        let rules = read_rules(engine, self.rules.as_deref())?;
        let options = Options { rules, ..Options::default() };
        let with_match = |(name, remake): (&String, &String)| {
            let original = engine.run(name)?;
            let verdict = diff(&original, &engine.run(remake)?, &options)?;
            let is_exact = verdict.equal && verdict.accepted == 0;
            if !is_exact {
                control
                    .note(format_args!("`{remake}` differs from `{name}`, so it verifies nothing"));
            }
            Ok((original, is_exact))
        };
        self.runs.iter().zip(&self.remakes).map(with_match).collect()
    }
}
