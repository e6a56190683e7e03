//! Releases input round by round, checks outputs and frames, and gives the verdict.

use serde::{Deserialize, Serialize};

use crate::quoting::quote_text;
use crate::shared::Layout;
use crate::verdict::Fault;
use crate::{Frames, Settings, Status, Verdict};

/// How far each list has come at the end of a round.
#[derive(Clone, Copy, Debug)]
struct RoundEnd {
    inputs: usize,
    outputs: usize,
    frames: usize,
}

/// The input and the expected results, parsed.
#[derive(Clone, Debug, Default)]
pub(crate) struct Script {
    pub inputs: Vec<i64>,
    pub outputs: Vec<i64>,
    pub frames: Vec<Vec<u8>>,
    frame_size: Option<(usize, usize)>,
    round_ends: Vec<RoundEnd>,
}

impl Script {
    /// Fails with the official engine's message, and finds faults in its order.
    pub fn parse(input: &str, settings: &Settings) -> Result<Self, String> {
        let expected = settings.expected.as_deref().filter(|text| !text.trim().is_empty());
        let input_rounds: Vec<_> = input.split('/').collect();
        let output_rounds: Vec<_> = expected.iter().flat_map(|text| text.split('/')).collect();
        let frame_rounds = settings.frames.as_ref().filter(|rounds| !rounds.is_empty());
        let round_count = input_rounds.len();
        if expected.is_some() && output_rounds.len() != round_count {
            return Err(format!(
                "input has {round_count} round(s) but expected output has {} — \"/\" must split \
                 both into the same number of rounds",
                output_rounds.len()
            ));
        }

        let mut script = Self::default();
        let mut frames = 0;
        for (round, input) in input_rounds.iter().enumerate() {
            parse_values(input, "input", &mut script.inputs)?;
            let outputs = output_rounds.get(round).unwrap_or(&"");
            parse_values(outputs, "expected output", &mut script.outputs)?;
            frames += frame_rounds.and_then(|rounds| rounds.get(round)).map_or(0, Vec::len);
            let inputs = script.inputs.len();
            let outputs = script.outputs.len();
            script.round_ends.push(RoundEnd { inputs, outputs, frames });
        }
        if let Some(rounds) = frame_rounds {
            if rounds.len() != round_count {
                return Err(format!(
                    "expected frames cover {} round(s) but input/expected have {round_count}",
                    rounds.len()
                ));
            }
            (script.frames, script.frame_size) = parse_frames(rounds)?;
        }
        Ok(script)
    }

    /// Expected frames need exactly one display, of their size.
    pub fn check_display(&self, layout: &Layout) -> Result<(), String> {
        let Some((width, height)) = self.frame_size else { return Ok(()) };
        match layout.displays[..] {
            [display] if display.interior_size() == (width, height) => Ok(()),
            [display] => {
                let (its_width, its_height) = display.interior_size();
                Err(format!(
                    "this problem's display is {width}x{height}, but your program's display is \
                     {its_width}x{its_height}"
                ))
            }
            _ => Err(format!(
                "this problem judges display output: the program must contain exactly one \
                 display (found {})",
                layout.displays.len()
            )),
        }
    }

    /// How many inputs may enter the program.
    pub fn released(&self, tally: &Tally) -> usize {
        let is_met = |end: &RoundEnd| {
            end.outputs as u64 <= tally.outputs && end.frames as u64 <= tally.frames_matched
        };
        let open_round = self.round_ends.partition_point(is_met);
        self.round_ends.get(open_round).map_or(self.inputs.len(), |end| end.inputs)
    }

    /// Whether the judge has seen enough. With nothing expected it never has.
    pub fn is_settled(&self, tally: &Tally) -> bool {
        let is_complete = tally.outputs >= self.outputs.len() as u64
            && tally.frames_matched >= self.frames.len() as u64;
        let expects_something = !self.outputs.is_empty() || !self.frames.is_empty();
        expects_something && (is_complete || tally.wrong_output.is_some() || tally.is_frame_wrong)
    }
}

fn parse_values(text: &str, what: &str, values: &mut Vec<i64>) -> Result<(), String> {
    for word in text.split_whitespace() {
        values.push(word.parse().map_err(|_| {
            let word = quote_text(word);
            format!("bad {what}: {word} is not an integer — input is whitespace-separated integers")
        })?);
    }
    Ok(())
}

type ParsedFrames = (Vec<Vec<u8>>, Option<(usize, usize)>);

pub(crate) fn parse_frames(rounds: &Frames) -> Result<ParsedFrames, String> {
    let mut frames = Vec::new();
    let mut first_size = None;
    for rows in rounds.iter().flatten() {
        frames.push(parse_frame(rows).map_err(|cause| format!("bad expected frame: {cause}"))?);
        let width = rows[0].len();
        let height = rows.len();
        let (first_width, first_height) = *first_size.get_or_insert((width, height));
        if (first_width, first_height) != (width, height) {
            return Err(format!(
                "expected frames disagree on size ({first_width}x{first_height} vs \
                 {width}x{height})"
            ));
        }
    }
    Ok((frames, first_size))
}

fn parse_frame(rows: &[String]) -> Result<Vec<u8>, String> {
    let width = rows.first().ok_or("frame has no rows")?.len();
    if width == 0 {
        return Err("frame row 0 is empty".to_owned());
    }
    let mut pixels = Vec::new();
    for (y, row) in rows.iter().enumerate() {
        if row.len() != width {
            return Err(format!(
                "frame row {y} has {} pixels; row 0 has {width} — rows must be equal length",
                row.len()
            ));
        }
        for digit in row.bytes().map(char::from) {
            pixels.push(digit.to_digit(16).ok_or_else(|| {
                let digit = quote_text(&digit.to_string());
                format!("frame row {y} has {digit}; pixels are hex digits 0-f")
            })? as u8);
        }
    }
    Ok(pixels)
}

/// What the judge remembers. It does not grow with the output.
#[derive(Clone, Copy, Debug, Default, PartialEq, Eq, Serialize, Deserialize)]
pub struct Tally {
    pub outputs: u64,
    /// The index and the value of the first output that was wrong or surplus.
    pub wrong_output: Option<(u64, i64)>,
    pub frames_matched: u64,
    pub is_frame_wrong: bool,
}

impl Tally {
    pub fn count_output(&mut self, value: i64, expected: &[i64]) {
        if self.wrong_output.is_none() && expected.get(self.outputs as usize) != Some(&value) {
            self.wrong_output = Some((self.outputs, value));
        }
        self.outputs += 1;
    }

    pub(crate) fn count_frame(&mut self, pixels: &[u8], expected: &[Vec<u8>]) {
        match expected.get(self.frames_matched as usize) {
            _ if self.is_frame_wrong || expected.is_empty() => {}
            Some(wanted) if wanted == pixels => self.frames_matched += 1,
            Some(_) => self.is_frame_wrong = true,
            None => {}
        }
    }

    /// The verdict on a run that has halted, settled or reached its limit.
    pub fn verdict(
        &self,
        settings: &Settings,
        expected: &[i64],
        is_halted: bool,
        fault: Option<&Fault>,
    ) -> Verdict {
        let is_judged = settings.expected.is_some() || settings.frames.is_some();
        let frames = settings.frames.iter().flatten().map(Vec::len).sum::<usize>() as u64;
        let outputs = expected.len() as u64;
        let (status, reason, detail) = match (self.wrong_output, fault) {
            _ if self.is_frame_wrong => {
                let number = self.frames_matched + 1;
                (Status::Fail, "wrong-frame", format!("frame {number} of {frames} differs"))
            }
            (Some((index, value)), _) if is_judged => {
                let found = format!("output {} is {value}", index + 1);
                match expected.get(index as usize) {
                    Some(wanted) => {
                        (Status::Fail, "wrong-output", format!("{found}, not {wanted}"))
                    }
                    None => (Status::Fail, "extra-output", found),
                }
            }
            _ if is_judged && self.outputs == outputs && self.frames_matched >= frames => {
                (Status::Pass, "", String::new())
            }
            (_, Some(fault)) => {
                let detail = fault.value.map(|value| format!("the value is {value}"));
                (Status::Crash, fault.reason.as_str(), detail.unwrap_or_default())
            }
            _ if !is_halted => (Status::Timeout, "", String::new()),
            _ if !is_judged => (Status::Done, "", String::new()),
            _ if self.outputs < outputs => {
                (Status::Fail, "missing-output", format!("{} of {outputs} values", self.outputs))
            }
            _ => {
                let matched = self.frames_matched;
                (Status::Fail, "missing-frame", format!("{matched} of {frames} frames"))
            }
        };
        Verdict { detail, pos: fault.map(|fault| fault.pos), ..Verdict::new(status, reason) }
    }
}
