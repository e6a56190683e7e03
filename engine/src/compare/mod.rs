//! Operations on two runs, and the choices of how to compare that they share.

pub mod diff;
pub mod explain;
pub mod shrink;

use std::ffi::OsString;
use std::path::{Path, PathBuf};

use schemars::JsonSchema;
use serde::Deserialize;
use tracedb_model::{Error, Result};
use tracedb_query::diff::{Align, Condition, FrameMode, Options, Rules};
use tracedb_store::Run;

use crate::{Engine, forms};

/// How two runs are compared.
#[derive(Clone, Debug, Default, clap::Args, Deserialize, JsonSchema)]
#[command(next_help_heading = "Comparing")]
#[serde(default)]
#[non_exhaustive]
pub struct Comparing {
    /// A TOML file of what may differ and why, and of how names and values correspond.
    #[arg(long, value_name = "FILE")]
    pub rules: Option<PathBuf>,
    /// Line the runs up by step, turn, frame or any kind of event [default: what suits them].
    #[arg(long, value_name = "UNIT")]
    #[schemars(with = "Option<String>")]
    pub align: Option<Align>,
    /// Compare only these signals, kinds of event or KIND.FIELD; * stands for any text, and `text`
    /// is the replies.
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub only: Vec<String>,
    /// Leave these out; `input` looks past different inputs to their effects, and `end` and
    /// `outcome` are how the runs end.
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub ignore: Vec<String>,
    /// Make it trouble if this names nothing that is compared.
    #[arg(long, value_name = "GLOB", value_delimiter = ',')]
    pub require: Vec<String>,
    /// Pass over the left's first N steps, turns or aligning events.
    #[arg(long, value_name = "N", default_value_t)]
    pub skip_left: u64,
    /// Pass over the right's first N.
    #[arg(long, value_name = "N", default_value_t)]
    pub skip_right: u64,
    /// Find how much to skip of a run that starts earlier than the other.
    #[arg(long)]
    pub find_offset: bool,
    /// Pass over the left's steps at which this holds, such as 'PC < 0x100'.
    #[arg(long, value_name = "CONDITION")]
    #[schemars(with = "Vec<String>")]
    pub drop_left: Vec<Condition>,
    /// Pass over the right's steps at which this holds.
    #[arg(long, value_name = "CONDITION")]
    #[schemars(with = "Vec<String>")]
    pub drop_right: Vec<Condition>,
    /// Take whatever matches out of both sides' replies; ^ and $ are the ends of a line.
    #[arg(long, value_name = "REGEX")]
    pub strip: Vec<String>,
    /// Compare text byte for byte, with its layout.
    #[arg(long)]
    pub exact: bool,
    /// Compare pixels by index, colour or both [default: both].
    #[arg(long, value_name = "HOW")]
    #[serde(deserialize_with = "forms::parsed")]
    #[schemars(with = "Option<String>")]
    pub frames: Option<FrameMode>,
}

impl Comparing {
    /// Reads the rules file, if there is one.
    pub(crate) fn options(self, engine: &Engine) -> Result<Options> {
        let mut rules = read_rules(engine, self.rules.as_deref())?;
        for pattern in &self.strip {
            rules.add_strip(pattern).map_err(|error| error.at("--strip"))?;
        }
        Ok(Options {
            rules,
            align: self.align,
            only: self.only,
            ignore: self.ignore,
            require: self.require,
            skip_left: self.skip_left,
            skip_right: self.skip_right,
            find_offset: self.find_offset,
            drop_left: self.drop_left,
            drop_right: self.drop_right,
            exact: self.exact,
            frames: self.frames,
            ..Options::default()
        })
    }
}

pub(crate) fn read_rules(engine: &Engine, file: Option<&Path>) -> Result<Rules> {
    let Some(path) = file else { return Ok(Rules::default()) };
    Rules::from_toml(&engine.files.read(path)?).map_err(|error| error.at(path.display()))
}

/// The command of each side that is an outside program. Where both are, `--` parts the two.
fn commands_of<'a>(runs: [&Run; 2], words: &'a [OsString]) -> Result<[Option<&'a [OsString]>; 2]> {
    let is_outside = runs.map(|run| tracedb_process::made(run.info()));
    let wanted = is_outside.iter().filter(|&&is_outside| is_outside).count();
    if wanted == 0 && !words.is_empty() {
        return Err(Error::invalid("neither run is an outside program, so no command is needed"));
    }
    let mut commands = words.splitn(wanted, |word| word == "--").filter(|words| !words.is_empty());
    Ok(is_outside.map(|is_outside| if is_outside { commands.next() } else { None }))
}
