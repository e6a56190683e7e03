//! What dfrotz printed, cut into turns at its prompts and joined with the input that it was given.

use regex::bytes::Regex;
use tracedb_model::{Error, Input, Result};

use crate::lines::{Lines, at_line};
use crate::writer::Writer;
use crate::{Options, limits};

/// A game's prompt, on its own or after a question, and the two questions of dfrotz itself.
/// Input is not echoed, so a reply goes on right after its prompt, and `^` matches there too.
const DFROTZ_PROMPTS: &str =
    r"^ *>|[:?)] ?>|Please enter a filename \[[^\]]*\]: |Overwrite existing file\? ";

pub(crate) struct Transcript {
    pub echoes_input: bool,
    prompts: Regex,
    own_prompt: Option<String>,
    inputs: Vec<Vec<u8>>,
}

impl Transcript {
    pub(crate) fn new(options: &Options, head: &[u8]) -> Result<Self> {
        let inputs = options.input.clone().ok_or_else(|| {
            Error::invalid("a transcript needs --input, the file of the commands that made it")
        })?;
        let prompts = Regex::new(options.prompt.as_deref().unwrap_or(DFROTZ_PROMPTS))
            .map_err(|cause| Error::invalid(format!("the prompt: {cause}")))?;
        if prompts.is_match(b"") {
            return Err(Error::invalid("the prompt must not match empty text"));
        }
        // A copy of a terminal has the input after each prompt.
        let mut lines = head.split(|&byte| byte == b'\n');
        let first_reply =
            lines.find_map(|line| Some(line[prompts.find(line)?.end()..].trim_ascii()));
        let first_input =
            inputs.first().map(|line| line.trim_ascii()).filter(|line| !line.is_empty());
        let echoes_input = first_input.is_some() && first_input == first_reply;
        Ok(Self { echoes_input, prompts, own_prompt: options.prompt.clone(), inputs })
    }

    pub(crate) fn prompt_for_diff(&self) -> String {
        self.own_prompt.clone().unwrap_or_else(|| crate::USUAL_PROMPT.to_owned())
    }

    pub(crate) fn read(self, mut lines: Lines<'_>, writer: &mut Writer<'_>) -> Result<()> {
        let mut inputs = self.inputs.iter();
        let mut reply = Vec::new();
        let mut reply_line = 1;
        let mut is_out_of_input = false;
        while let Some(line) = lines.next()? {
            let mut rest = line.text;
            while let Some(prompt) = self.prompts.find(rest).filter(|found| !found.is_empty()) {
                if is_out_of_input {
                    let count = self.inputs.len();
                    let problem = format!(
                        "here is a prompt, but all {count} lines of input are used up; check --input and --prompt"
                    );
                    return Err(at_line(Error::invalid(problem), line.number));
                }
                reply.extend_from_slice(&rest[..prompt.end()]);
                rest = &rest[prompt.end()..];
                end_reply(&mut reply, reply_line, writer)?;
                reply_line = line.number;
                let asked_at = writer.trace.step;
                match inputs.next() {
                    Some(input) => {
                        writer.trace.log(asked_at, Input::Line(input.clone()));
                        writer.trace.step += 1;
                        writer.trace.input(asked_at, asked_at + 1, input);
                    }
                    None => is_out_of_input = true,
                }
            }
            reply.extend_from_slice(rest);
            reply.extend(line.is_ended.then_some(b'\n'));
            if reply.len() > limits::LINE_BYTES {
                let problem = format!("a reply is longer than {} MiB", limits::LINE_BYTES >> 20);
                return Err(at_line(Error::limit(problem), line.number));
            }
        }
        if writer.records == 0 && !self.inputs.is_empty() {
            return Err(Error::invalid("it holds no prompt; describe the prompt with --prompt"));
        }
        // Blank lines after the last prompt are an editor's.
        if !is_out_of_input || !reply.trim_ascii().is_empty() {
            end_reply(&mut reply, reply_line, writer)?;
        }
        match inputs.filter(|line| !line.trim_ascii().is_empty()).count() {
            0 => {}
            left => writer.warn(format!(
                "lines of input that no prompt asks for: {left}; the game ended early, or else turns are out of step and --prompt is needed"
            )),
        }
        Ok(())
    }
}

fn end_reply(reply: &mut Vec<u8>, first_line: u64, writer: &mut Writer<'_>) -> Result<()> {
    if !reply.is_empty() {
        writer.trace.output(writer.trace.step, reply);
        reply.clear();
    }
    writer.end_record(Some(first_line))
}
