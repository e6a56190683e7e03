//! Tools that compare two stored runs.

use std::path::PathBuf;

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::{Value as Json, json};
use tracedb_model::{Error, ErrorKind, Frame, Result, kinds};
use tracedb_query::diff::{self, Difference, Group, Options, Rules};
use tracedb_store::Run;

use super::Reads;
use crate::answer::{Answer, Page, terse};
use crate::server::{Call, advise};

const GROUPS_LISTED: usize = 20;

/// Compare two runs, and say where they first differ: in input, random draws, signals, text, events,
/// frames or outcome. Runs of one kind of machine are lined up by step, and others by turn. If two
/// frames differ first, the image shows both and the pixels that differ. Follow with `why`.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Diff {
    /// A run, usually the original.
    left: String,
    /// Another run, usually the remake.
    right: String,
    /// "step", "turn", "frame" or any kind of event. Use "turn" or "frame" where the two take other
    /// numbers of steps for the same thing.
    align: Option<String>,
    /// Compare only these signals, kinds of event or KIND.FIELD; * stands for any text, and "text"
    /// is the replies.
    only: Option<Vec<String>>,
    /// Leave these out. "input" looks past different inputs to their effects; "end" and "outcome"
    /// are how the runs end.
    ignore: Option<Vec<String>>,
    /// A TOML file of rules.
    rules: Option<PathBuf>,
    /// Pass over the left's first steps, turns or aligning events.
    skip_left: Option<u64>,
    /// Pass over the right's.
    skip_right: Option<u64>,
    /// Compare text byte for byte, with its layout.
    exact: Option<bool>,
    /// Compare pixels only by palette "index", or only by "colour". Default: by both.
    frames: Option<String>,
    /// Go on to the end, and list all differences grouped by cause.
    all: Option<bool>,
    /// With `all`: how many groups to pass over.
    offset: Option<u64>,
}

fn options(
    call: &Call,
    rules: Option<PathBuf>,
    [only, ignore]: [Option<Vec<String>>; 2],
) -> Result<Options> {
    let read = |path: PathBuf| {
        Rules::from_toml(&call.host.folders.read(&path)?).map_err(|error| error.at(path.display()))
    };
    Ok(Options {
        rules: rules.map(read).transpose()?.unwrap_or_default(),
        only: only.unwrap_or_default(),
        ignore: ignore.unwrap_or_default(),
        ..Options::default()
    })
}

/// The members of an object that have these names.
fn picked(object: &Json, names: &[&str]) -> Json {
    names.iter().filter_map(|&name| Some((name, object.get(name)?.clone()))).collect()
}

fn brief(difference: &Difference) -> Json {
    let names = ["left_step", "right_step", "turn", "input", "what", "left", "right", "summary"];
    picked(&json!(difference), &names)
}

impl Reads for Diff {
    fn answer(self, call: &Call) -> Result<Answer> {
        let options = Options {
            align: self.align.map(|align| align.parse()).transpose()?,
            skip_left: self.skip_left.unwrap_or(0),
            skip_right: self.skip_right.unwrap_or(0),
            exact: self.exact == Some(true),
            frames: self.frames.map(|mode| mode.parse()).transpose()?,
            all: self.all == Some(true),
            ..options(call, self.rules, [self.only, self.ignore])?
        };
        let runs = [call.run(&self.left)?, call.run(&self.right)?];
        let verdict = diff::diff(&runs[0], &runs[1], &options)?;
        let mut answer = json!({
            "equal": verdict.equal,
            "first": verdict.first.as_ref().map(brief),
            "align": verdict.align,
            "compared": verdict.compared,
        });
        if options.all && !verdict.equal {
            let describe = |group: &Group| {
                let lasts = group.extent.lasts_to_end;
                Ok(
                    json!({ "count": group.count, "first": brief(&group.first), "lasts_to_end": lasts }),
                )
            };
            answer["total_groups"] = verdict.groups.len().into();
            answer["notes"] = json!(verdict.notes);
            let page =
                Page::new(self.offset, Some(GROUPS_LISTED)).fill(&verdict.groups, describe)?;
            answer = page.by_offset(answer, "groups");
        } else {
            answer["report"] = verdict.to_string().into();
        }
        let Some(pair) = verdict.first.and_then(|first| first.frames) else {
            return Ok(answer.into());
        };
        let read = |run: &Run, at| Frame::from_bytes(&run.events(kinds::FRAME).get(at)?.payload);
        let (left, right) = (read(&runs[0], pair.left_index)?, read(&runs[1], pair.right_index)?);
        let picture = diff::diff_frames(&left, &right, &options).picture(&left, &right);
        // The verdict matters more than its picture.
        Answer::from(answer.clone())
            .with_screen(&picture, None)
            .or_else(|_: Error| Ok(answer.into()))
    }
}

/// Find the first instruction after which two runs of one kind of machine differ, in any register
/// or memory, however little they stored. It gives each side's instruction there.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Bisect {
    /// A run, usually the original.
    left: String,
    /// Another run, usually the remake.
    right: String,
    /// Replay every step, and so also find a difference that healed. Slower.
    thorough: Option<bool>,
    /// Compare only these signals or kinds of event; * stands for any text.
    only: Option<Vec<String>>,
    /// Leave these out.
    ignore: Option<Vec<String>>,
    /// A TOML file of rules.
    rules: Option<PathBuf>,
}

impl Reads for Bisect {
    fn answer(self, call: &Call) -> Result<Answer> {
        if !call.host.query.replays() {
            return Err(Error::invalid("this server was started with --no-replay: use `diff`"));
        }
        let options = options(call, self.rules, [self.only, self.ignore])?;
        let (left, right) = (call.run(&self.left)?, call.run(&self.right)?);
        let found = (call.host.replayer)
            .bisect([&left, &right], &options, self.thorough == Some(true), call.monitor())
            .map_err(advise(ErrorKind::Interrupted, "Try `diff`, or leave out `thorough`."))?;
        let mut answer = picked(&json!(found), &["equal", "first", "compared", "method"]);
        answer["first"] = terse(answer["first"].take());
        answer["report"] = found.to_string().into();
        Ok(answer.into())
    }
}
