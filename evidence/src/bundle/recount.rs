//! Judges a sealed suite again from its runs, and says where its claims do not follow.

use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use tracedb_model::{Error, Result, printable};
use tracedb_query::diff::Edition;
use tracedb_store::Store;

use super::fitting::check_fit;
use crate::basis::Case;
use crate::judge::Wanted;
use crate::ledger::{Entry, Findings};
use crate::rejudge::{by_id, rejudge, stored_run, survey};
use crate::survey::Survey;
use crate::verdict::{CaseVerdict, Verdict};

/// The findings that the runs give under an edition of the rules.
pub fn recount(
    store: &Store,
    entry: &Entry,
    edition: Edition,
    interrupt: &AtomicBool,
) -> Result<Findings> {
    let sources = &entry.sources;
    let any_run = |wanted: &Wanted| {
        if interrupt.load(Ordering::Relaxed) {
            return Err(Error::interrupted());
        }
        stored_run(store, wanted)
    };
    let fitting_run = |wanted: &Wanted| {
        let run = any_run(wanted)?;
        check_fit(&run, sources, wanted, entry.edition)?;
        Ok(run)
    };
    let cases: Vec<&Case> = sources.cases().collect();
    let survey = match edition {
        Edition::First => Survey::default(),
        Edition::Second => survey(sources, &cases, &any_run)?.finish(),
    };
    rejudge(sources, &entry.findings, &cases, (&survey, edition), &fitting_run)
}

/// Takes over the claim's words for what was found, since another version of tracedb chose them.
/// Gives the cases whose reasons were worded otherwise.
pub fn keep_wording(counted: &mut Findings, claimed: &Findings) -> Vec<String> {
    counted.usage.keep_wording_of(&claimed.usage);
    let claims = by_id(&claimed.cases);
    let mut reworded = Vec::new();
    for case in &mut counted.cases {
        if let Some(claim) = claims.get(&case.case.id())
            && claim.status == case.status
            && claim.reason != case.reason
        {
            case.reason.clone_from(&claim.reason);
            reworded.push(case.case.id());
        }
    }
    reworded
}

/// What today's rules find in a suite that was judged by those of format 1.
pub fn notes_on_first_edition(
    store: &Store,
    entry: &Entry,
    interrupt: &AtomicBool,
) -> Result<Vec<String>> {
    let today = recount(store, entry, Edition::Second, interrupt)?;
    let headline = Verdict::new(&entry.sources, &today, Edition::Second)?.headline();
    let suite = printable(&entry.sources.basis.name);
    let mut notes = vec![format!(
        "suite `{suite}` was judged by the older rules of format 1, which miss some differences; \
         by today's its runs give {headline}"
    )];
    let claims = by_id(&entry.findings.cases);
    for case in &today.cases {
        let id = case.case.id();
        if claims.get(&id).is_some_and(|claim| claim.status != case.status) {
            let status = case.status.name();
            notes.push(format!("by today's rules, case {id} is `{status}`{}", because(case)));
        }
    }
    Ok(notes)
}

fn because(case: &CaseVerdict) -> String {
    case.reason.as_ref().map(|reason| format!(": {reason}")).unwrap_or_default()
}

/// The cases that a `verdict.json` claims.
pub fn claimed_cases(file: &[u8]) -> Option<Vec<CaseVerdict>> {
    #[derive(Deserialize)]
    struct Claims {
        cases: Vec<CaseVerdict>,
    }

    serde_json::from_slice(file).ok().map(|Claims { cases }| cases)
}

/// A line for each case whose claim is not what its runs give.
pub fn wrong_claims(claimed: &[CaseVerdict], counted: &[CaseVerdict]) -> Vec<String> {
    let mut claims = by_id(claimed);
    let mut flaws = Vec::new();
    for case in counted {
        let id = case.case.id();
        let reason = because(case);
        match claims.remove(&id) {
            None => flaws.push(format!("case {id} of the suite has no verdict")),
            Some(claim) if claim.status != case.status => flaws.push(format!(
                "case {id} is claimed as `{}`, but its runs give `{}`{reason}",
                claim.status.name(),
                case.status.name()
            )),
            Some(claim) if claim.runs != case.runs => {
                flaws.push(format!("case {id} names other runs or digests than the store has"));
            }
            Some(claim) if claim != case => {
                flaws.push(format!("case {id} has other counts or findings than its runs give"));
            }
            Some(_) => {}
        }
    }
    flaws.extend(claims.into_keys().map(|id| format!("case {id} is no case of the suite")));
    flaws
}
