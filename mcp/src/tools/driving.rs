//! Tools that make a live machine run.

use schemars::JsonSchema;
use serde::Deserialize;
use serde_json::json;
use tracedb_model::{Error, ErrorKind, Result, kinds};
use tracedb_replayer::{Drive, Halt, Until};

use super::Drives;
use super::probing::{labels, screen, values};
use super::sessions::{Session, Sessions};
use crate::answer::{Answer, terse};
use crate::server::{Call, advise};

/// About a second of the slowest built-in machine.
const BUDGET_STEPS: u64 = 50_000_000;
const OUTPUT_BYTES_MAX: usize = 8 << 10;
const UNSENT_LISTED: usize = 5;

/// What the tools here have in common.
#[derive(Default)]
pub struct Going {
    lines: Vec<String>,
    until: Option<String>,
    idles: bool,
    max_steps: Option<u64>,
    read: Option<Vec<String>>,
    screen: Option<bool>,
}

/// A line that has line ends in it is several.
pub fn split_lines(lines: Vec<String>) -> Vec<Vec<u8>> {
    let parts = lines.iter().flat_map(|line| line.lines().chain(line.is_empty().then_some("")));
    parts.map(Vec::from).collect()
}

fn parse_until(text: &str) -> Result<Until> {
    let forms = "`until` takes \"score >= 10 and hp < 5\", \"score changes\" or \"event random\".";
    match (text.trim().strip_suffix(" changes"), text.trim().strip_prefix("event ")) {
        (Some(name), _) => Ok(Until::Changes(name.trim().to_owned())),
        (_, Some(kind)) => Ok(Until::Event(kind.trim().to_owned())),
        _ => text.parse().map(Until::Holds).map_err(advise(ErrorKind::Invalid, forms)),
    }
}

pub fn go(call: &Call, session: &mut Session, going: Going) -> Result<Answer> {
    let (read, shows_screen) = (going.read.unwrap_or_default(), going.screen == Some(true));
    // A wrong name is refused while the machine has not moved.
    values(&session.live, &read)?;
    let drive = Drive {
        lines: split_lines(going.lines),
        idles: going.idles || going.until.is_some(),
        until: going.until.as_deref().map(parse_until).transpose()?,
        budget: going.max_steps.unwrap_or(BUDGET_STEPS),
    };
    let driven = (session.live.drive(&drive, call.monitor())).map_err(|error| {
        Error::new(error.kind(), format!("{error}\nThe machine has not moved."))
    })?;
    let mut answer = session.standing();
    answer["steps_taken"] = driven.steps.into();
    answer["stopped"] = match driven.halt {
        Halt::Reached => "until",
        Halt::NeedsInput => "needs_input",
        Halt::Budget => "max_steps",
        Halt::Interrupted => "time_limit",
        Halt::Ended => "ended",
    }
    .into();
    if drive.until.is_some() {
        answer["until_met"] = (driven.halt == Halt::Reached).into();
    }
    if matches!(driven.halt, Halt::Reached | Halt::Budget) {
        let next = session.live.machine().explain("", session.live.symbols());
        answer["next_instruction"] = tracedb_replayer::Instruction::from(next).to_string().into();
    }
    let output = &driven.output[driven.output.len().saturating_sub(OUTPUT_BYTES_MAX)..];
    if !output.is_empty() {
        answer["output"] = String::from_utf8_lossy(output).into();
    }
    if let earlier @ 1.. = driven.output_bytes - output.len() as u64 {
        answer["left_out"] =
            format!("The first {earlier} bytes of output: `live_events` lists the kind output.")
                .into();
    }
    if !driven.unsent.is_empty() {
        let first =
            driven.unsent.iter().take(UNSENT_LISTED).map(|line| String::from_utf8_lossy(line));
        answer["lines_not_sent"] =
            json!({ "count": driven.unsent.len(), "first": first.collect::<Vec<_>>() });
    }
    let mut events = driven.events;
    events.retain(|kind, _| ![kinds::INPUT, kinds::OUTPUT].contains(&kind.as_str()));
    answer["new_events"] = json!(events);
    answer["values"] =
        values(&session.live, &read).unwrap_or_else(|error| error.to_string().into());
    answer["labels"] = labels(&session.live, &read);
    let mut answer = terse(answer);
    if !shows_screen {
        return Ok(answer.into());
    }
    screen(session, answer.clone()).or_else(|error| {
        answer["screen"] = error.to_string().into();
        Ok(answer.into())
    })
}

/// Give a live machine lines of input, and run it until it has used them up. The answer has what it
/// printed and why it stopped. After an error the machine has not moved. The lines of each machine:
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Send {
    /// The lines, in order. They take the place of any earlier input that is still unused.
    lines: Vec<String>,
    /// Stop at the first step at which this holds, before or after the last line; see `live_run`.
    until: Option<String>,
    /// The most steps to take. Default 50,000,000.
    max_steps: Option<u64>,
    /// Symbols or expressions to read afterwards.
    read: Option<Vec<String>>,
    /// Add an image of the screen afterwards.
    screen: Option<bool>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Send {
    fn answer(self, call: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let Self { lines, until, max_steps, read, screen, live } = self;
        go(call, sessions.get(live)?, Going { lines, until, idles: false, max_steps, read, screen })
    }
}

/// Run a live machine with no new input, until a condition holds or `max_steps` have passed. It
/// stops at the exact step, and also where the program ends or a story asks for a command. A DOS
/// program that waits for a key runs on: to stop there, send the line "wait key".
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Run {
    /// First tested after one step. Comparisons of symbols or expressions with values, joined by
    /// and/or, such as "pc == 0x1F20" or "u8[0x23AE] & 4 != 0 and score > 5"; or "NAME changes"; or
    /// "event KIND", such as "event call" or "event random".
    until: Option<String>,
    /// The most steps to take; 1 single-steps. Default 50,000,000.
    max_steps: Option<u64>,
    /// Symbols or expressions to read afterwards.
    read: Option<Vec<String>>,
    /// Add an image of the screen afterwards.
    screen: Option<bool>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Run {
    fn answer(self, call: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let (Self { until, max_steps, read, screen, live }, lines) = (self, Vec::new());
        go(call, sessions.get(live)?, Going { lines, until, idles: true, max_steps, read, screen })
    }
}

#[derive(Clone, Copy, Deserialize, JsonSchema)]
#[serde(rename_all = "lowercase")]
enum Button {
    Left,
    Right,
    Middle,
}

/// Move the mouse of a live machine to a pixel of its screen, and click there.
#[derive(Deserialize, JsonSchema)]
#[serde(deny_unknown_fields)]
pub struct Click {
    /// Pixels from the left, in the image of `live_screen`.
    x: u16,
    /// Pixels from the top.
    y: u16,
    /// Default "left".
    button: Option<Button>,
    /// Go on after the click until this holds; see `live_run`.
    until: Option<String>,
    /// Symbols or expressions to read afterwards.
    read: Option<Vec<String>>,
    /// Add an image of the screen afterwards.
    screen: Option<bool>,
    /// The live machine. Default: the one used last.
    live: Option<String>,
}

impl Drives for Click {
    fn answer(self, call: &Call, sessions: &mut Sessions) -> Result<Answer> {
        let Self { x, y, button, until, read, screen, live } = self;
        let session = sessions.get(live)?;
        let no_mouse =
            || Error::invalid(format!("{} has no mouse: use `live_send`", session.kind.name));
        let button = ["left", "right", "middle"][button.unwrap_or(Button::Left) as usize];
        let lines = vec![session.kind.click.ok_or_else(no_mouse)?(crate::Click { x, y, button })];
        go(call, session, Going { lines, until, read, screen, ..Going::default() })
    }
}
