//! Tools that compare two stored runs.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_engine::answer::{Difference, Group};
use tracedb_engine::request::{Bisect, Diff, DiffPicture, Explain};
use tracedb_model::{ErrorKind, Result};

use crate::answer::{Answer, Page, picked, terse};
use crate::call::{Call, advise};
use crate::tool::{Effect::ReadsStore, Tool};

const GROUPS_LISTED: usize = 20;
const UNCOMPARED_LISTED: usize = 20;

const DIFF: &str = "Compare two runs, and say where they first differ: in input, random draws, \
    signals, text, events, frames or outcome. Runs of one kind of machine are lined up by step, and \
    others by turn; set `align` to turn or frame where the two take other numbers of steps for the \
    same thing. If two frames differ first, the image shows both and the pixels that differ. Follow \
    with `why`.";
const BISECT: &str = "Find the first instruction after which two runs of one kind of machine \
    differ, in any register or memory, however little they stored. It gives each side's \
    instruction there.";
const EXPLAIN: &str = "Say where two runs first differ, and for each side which instruction wrote the \
    value, after which branches and on which values; or that it did not write. The line of a native \
    program needs its command, which only `tracedb explain` on the command line takes.";

pub fn tools() -> Vec<Tool> {
    vec![
        Tool::with_own("diff", ReadsStore, DIFF, diff),
        Tool::new("explain", ReadsStore, EXPLAIN, explain),
        Tool::new("bisect", ReadsStore, BISECT, bisect),
    ]
}

#[derive(Deserialize, JsonSchema)]
struct GroupPaging {
    /// With `all`: how many groups to pass over.
    offset: Option<u64>,
}

fn brief(difference: &Difference) -> Json {
    let names =
        ["left_step", "right_step", "turn", "tick", "input", "what", "left", "right", "summary"];
    picked(difference, &names)
}

fn brief_group(group: &Group) -> Json {
    json!({
        "count": group.count,
        "first": brief(&group.first),
        "lasts_to_end": group.extent.lasts_to_end,
    })
}

fn diff(request: Diff, paging: GroupPaging, call: &Call) -> Result<Answer> {
    let verdict = call.ask(request.clone())?;
    let mut answer = picked(&verdict, &["equal", "align", "compared"]);
    // The rest is what rules and the alignment leave out, and what only a machine has.
    let unexpected = verdict.uncompared.iter().filter(|entry| entry.unexpected);
    answer["uncompared"] = json!(unexpected.take(UNCOMPARED_LISTED).collect::<Vec<_>>());
    answer["first"] = json!(verdict.first.as_ref().map(brief));
    if request.all && !verdict.equal {
        answer["total_groups"] = verdict.groups.len().into();
        answer["notes"] = json!(verdict.notes);
        let mut page = Page::new(paging.offset, Some(GROUPS_LISTED));
        page.fill(&verdict.groups, brief_group);
        answer = page.by_offset(answer, "groups");
    } else {
        answer["report"] = verdict.to_string().into();
    }
    let frames_differ_first = verdict.first.is_some_and(|first| first.frames.is_some());
    // The verdict matters more than its picture, so trouble with that is no error.
    if frames_differ_first
        && let Ok(Some(picture)) = call.ask(DiffPicture(request))
        && let Ok(illustrated) = Answer::from(answer.clone()).with_screen(&picture.screen)
    {
        return Ok(illustrated);
    }
    Ok(answer.into())
}

fn explain(request: Explain, call: &Call) -> Result<Answer> {
    let explained = call.ask(request)?;
    let mut answer = picked(&explained, &["equal", "left", "right"]);
    answer["first"] = json!(explained.first.as_ref().map(brief));
    answer["report"] = explained.to_string().into();
    Ok(answer.into())
}

fn bisect(request: Bisect, call: &Call) -> Result<Answer> {
    let too_long = "Try `diff`, or leave out `thorough`.";
    let found = call.ask(request).map_err(advise(ErrorKind::Interrupted, too_long))?;
    let mut answer = picked(&found, &["equal", "first", "compared", "method"]);
    answer["first"] = terse(answer["first"].take());
    answer["report"] = found.to_string().into();
    Ok(answer.into())
}
