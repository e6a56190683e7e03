//! The verdicts that `tracedb verify` left in the store.

use serde_json::{Value as Json, json};
use tracedb_evidence::{CaseVerdict, Verdict, stored_suites};
use tracedb_model::{Error, Result, near_names};

use super::{Parameters, has_words};
use crate::Viewer;
use crate::wording::shown;

const CASES_MAX: usize = 1000;

impl Viewer {
    pub(super) fn suite(&self, name: &str) -> Result<Verdict> {
        let mut suites = stored_suites(&self.store)?;
        let found = suites.iter().position(|suite| suite.suite == name).ok_or_else(|| {
            let near = near_names(name, suites.iter().map(|suite| suite.suite.as_str()));
            Error::not_found(format!("the store has no suite `{name}`{near}"))
        })?;
        Ok(suites.swap_remove(found))
    }

    /// Every suite in brief, or with `suite` that one, with the cases that fit `find`.
    pub(super) fn suites(&self, asked: &Parameters) -> Result<Json> {
        let Some(name) = asked.get("suite") else {
            return Ok(stored_suites(&self.store)?.iter().map(summary).collect());
        };
        let (suite, find) = (self.suite(name)?, asked.get("find").unwrap_or_default());
        let fits = |case: &&CaseVerdict| {
            let reason = case.reason.as_deref().unwrap_or_default();
            has_words(&format!("{} {} {reason}", case.case.id(), case.status.name()), find)
        };
        let mut cases: Vec<&CaseVerdict> = suite.cases.iter().filter(fits).collect();
        cases.sort_by_key(|case| (case.status.passes(), case.reason.is_none()));
        let row = |case: &&CaseVerdict| {
            json!({
                "id": case.case.id(),
                "status": case.status,
                "passes": case.status.passes(),
                "reason": case.reason.as_deref().map(shown),
                "turn": case.turn,
                "original": case.run("original"),
                "remake": case.run("remake"),
                "unlike_repeat": unlike_repeat(case),
            })
        };
        let mut json = summary(&suite);
        json["sets"] = json!(suite.sets);
        json["rules"] = json!(suite.rules);
        json["found"] = cases.len().into();
        json["cases"] = cases.iter().take(CASES_MAX).map(row).collect();
        Ok(json)
    }
}

fn summary(suite: &Verdict) -> Json {
    json!({
        "suite": suite.suite,
        "result": suite.result,
        "passed": suite.passed,
        "unverified": suite.unverified,
        "totals": suite.totals,
    })
}

/// A further recording of the remake that is not the same as its first.
fn unlike_repeat(case: &CaseVerdict) -> Option<&str> {
    let first = case.runs.iter().find(|run| run.side == "remake")?;
    let mut repeats = case.runs.iter().filter(|run| run.side.starts_with("remake-repeat"));
    repeats.find(|run| run.digest != first.digest).map(|run| run.name.as_str())
}
