//! Judges a sealed suite again from its runs, and says where its claims do not follow.

use std::collections::BTreeMap;
use std::io::Read;
use std::sync::Mutex;
use std::sync::atomic::{AtomicBool, Ordering};

use serde::Deserialize;
use tracedb_model::{Error, Input, Recipe, Result, text_reader};
use tracedb_store::{Run, Store};

use crate::basis::{Case, Sources};
use crate::judge::{UsageCounter, Wanted, judge};
use crate::ledger::{Entry, Findings};
use crate::parallel::{self, locked, unlocked};
use crate::verdict::{CaseVerdict, Status};

/// The findings that the runs give. Coverage is not among them: it needs the program.
/// `keeps_wording` is for findings that another version of tracedb has put into words.
pub fn recount(
    store: &Store,
    entry: &Entry,
    keeps_wording: bool,
    interrupt: &AtomicBool,
) -> Result<Findings> {
    let Entry { sources, findings: claimed } = entry;
    let claims = by_id(&claimed.cases);
    let counter = Mutex::new(UsageCounter::default());
    let recount = |case: &&Case| {
        if interrupt.load(Ordering::Relaxed) {
            return Err(Error::interrupted());
        }
        let provide = &mut |wanted: &Wanted| fitting_run(store, sources, wanted);
        let (mut verdict, comparison) = judge(sources, case, claimed.repeat, provide)?;
        if let Some(comparison) = comparison {
            locked(&counter).add(comparison);
        }
        // Why a side could not be recorded is not in the runs, and claims nothing for the remake.
        if let Some(claim) = claims.get(&case.id())
            && claim.status == verdict.status
            && (keeps_wording || claim.status == Status::Trouble)
        {
            verdict.reason.clone_from(&claim.reason);
        }
        Ok(verdict)
    };
    let cases = parallel::map(&Vec::from_iter(sources.cases()), None, recount)?;
    Ok(Findings {
        shard: None,
        repeat: claimed.repeat,
        changed: claimed.changed.clone(),
        cases,
        usage: unlocked(counter).usage,
        reach: claimed.reach.clone(),
    })
}

/// The run of that name, if it was given this case and is of the program that the side names.
fn fitting_run(store: &Store, sources: &Sources, wanted: &Wanted) -> Result<Run> {
    let name = wanted.name;
    let run = store.find_run(name)?;
    let run = run.ok_or_else(|| Error::not_found(format!("run `{name}` is missing")))?;
    let mut named =
        sources.basis.named.iter().filter(|(path, _)| wanted.side.may_name_program(path));
    if let Some(program) = run.files().get(Recipe::PROGRAM)
        && !named.any(|(_, hash)| *hash == program.sha256)
    {
        return Err(Error::damaged(format!("`{name}` is not of the program that the suite names")));
    }
    let mut case = Vec::new();
    let text = sources.text(&wanted.case.sha256)?;
    text_reader(&text[..]).read_to_end(&mut case).map_err(Error::damaged)?;
    let mut rest = Unread(&case);
    for logged in run.inputs(0) {
        let fits = match logged?.input {
            Input::Line(line) => rest.take(&line),
            Input::End => rest.is_empty(),
            Input::Preamble(_) => true,
            // A poke, say, makes it a run of something else.
            _ => false,
        };
        if !fits {
            return Err(Error::damaged(format!("`{name}` was not given this case as its input")));
        }
    }
    Ok(run)
}

/// The rest of a case. A machine may cut it into lines as it likes, may pass over `#` comments, and
/// may end before it has read all.
struct Unread<'a>(&'a [u8]);

impl Unread<'_> {
    /// Whether these are its next words.
    fn take(&mut self, line: &[u8]) -> bool {
        if line.trim_ascii_start().first().is_some_and(|&first| first != b'#') {
            self.skip_comments();
        }
        line.split(u8::is_ascii_whitespace).all(|word| {
            self.0.trim_ascii_start().strip_prefix(word).map(|rest| self.0 = rest).is_some()
        })
    }

    fn is_empty(&mut self) -> bool {
        self.skip_comments();
        self.0.trim_ascii_start().is_empty()
    }

    fn skip_comments(&mut self) {
        while let Some(comment) = self.0.trim_ascii_start().strip_prefix(b"#") {
            let length = comment.iter().take_while(|byte| !b"\r\n".contains(byte)).count();
            self.0 = &comment[length..];
        }
    }
}

fn by_id(cases: &[CaseVerdict]) -> BTreeMap<String, &CaseVerdict> {
    cases.iter().map(|case| (case.case.id(), case)).collect()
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
        let reason = case.reason.as_ref().map(|it| format!(": {it}")).unwrap_or_default();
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
