//! Judges cases again from stored runs, for an audit or for shards that have come together.

use std::collections::BTreeMap;

use tracedb_model::{Error, ErrorKind, Result};
use tracedb_query::diff::Edition;
use tracedb_store::{Run, Store};

use crate::basis::{Case, Sources};
use crate::judge::{Judge, Provide, Wanted};
use crate::ledger::Findings;
use crate::parallel;
use crate::survey::{Names, Survey, Surveyor};
use crate::verdict::{CaseVerdict, Status};

pub fn stored_run(store: &Store, wanted: &Wanted) -> Result<Run> {
    let name = &wanted.name;
    store.find_run(name)?.ok_or_else(|| Error::not_found(format!("run `{name}` is missing")))
}

/// What the sides report in these cases. A run that cannot be had or read is passed over, and is
/// its case's trouble later.
pub fn survey(sources: &Sources, cases: &[&Case], provide: Provide) -> Result<Surveyor> {
    let surveyor = Surveyor::default();
    let no_watches = Names::new();
    parallel::map(cases, None, |case| {
        let Ok(set) = sources.suite.set(&case.set) else { return Ok(()) };
        for side in set.sides() {
            let wanted = Wanted::plain(sources, case, side, &no_watches);
            match provide(&wanted).and_then(|run| surveyor.add(side, &run)) {
                Err(error) if error.kind() == ErrorKind::Interrupted => return Err(error),
                _ => {}
            }
        }
        Ok(())
    })?;
    Ok(surveyor)
}

/// The findings that the runs give. Coverage stays as claimed, since it needs the program.
pub fn rejudge(
    sources: &Sources,
    claimed: &Findings,
    cases: &[&Case],
    (survey, edition): (&Survey, Edition),
    provide: Provide,
) -> Result<Findings> {
    let claims = by_id(&claimed.cases);
    let judge = Judge::new(sources, survey, edition, claimed.repeat);
    let cases = parallel::map(cases, None, |case| {
        let mut verdict = judge.judge(case, provide)?;
        // Why a side could not be recorded is not in the runs, and claims nothing for the remake.
        if let Some(claim) = claims.get(&case.id())
            && claim.status == Status::Trouble
            && verdict.status == Status::Trouble
        {
            verdict.reason.clone_from(&claim.reason);
        }
        Ok(verdict)
    })?;
    Ok(Findings {
        shard: None,
        repeat: claimed.repeat,
        changed: claimed.changed.clone(),
        cases,
        usage: judge.into_usage(),
        reach: claimed.reach.clone(),
        survey: None,
    })
}

pub fn by_id(cases: &[CaseVerdict]) -> BTreeMap<String, &CaseVerdict> {
    cases.iter().map(|case| (case.case.id(), case)).collect()
}
