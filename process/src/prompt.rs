//! Whether output ends in a prompt.

use std::str::FromStr;

use regex::bytes::Regex;
use tracedb_model::{Error, Result};

/// A prompt is looked for in this much of the end of a reply.
const TAIL_BYTES: usize = 1024;
const ESCAPE: u8 = 0x1B;

/// A regular expression for the end of a reply. `^` is the start of any line.
#[derive(Clone, Debug)]
pub struct Prompt {
    pattern: String,
    at_end: Regex,
}

impl FromStr for Prompt {
    type Err = Error;

    fn from_str(pattern: &str) -> Result<Self> {
        let compile = |pattern: &str| {
            Regex::new(pattern).map_err(|cause| Error::invalid(format!("the prompt: {cause}")))
        };
        // Alone first, so that an error shows the user's own text.
        compile(pattern)?;
        let at_end = compile(&format!(r"(?m:{pattern})[ \t\r\n]*\z"))?;
        Ok(Self { pattern: pattern.to_owned(), at_end })
    }
}

impl Prompt {
    /// What `diff` takes off the end of each reply. Questions such as `Overwrite? ` end a reply
    /// too, but they are wording.
    pub(super) fn pattern_for_diff(prompt: Option<&Self>) -> String {
        prompt.map_or_else(
            || tracedb_ingest::USUAL_PROMPT.to_owned(),
            |prompt| prompt.pattern.clone(),
        )
    }

    /// Whether `output` ends in the user's prompt or, with none, in what looks like one.
    pub(super) fn ends(prompt: Option<&Self>, output: &[u8]) -> bool {
        let tail = &output[output.len().saturating_sub(TAIL_BYTES)..];
        let is_match = |text: &[u8]| match prompt {
            Some(prompt) => {
                prompt.at_end.is_match(text) || prompt.at_end.is_match(text.trim_ascii_end())
            }
            None => looks_like_prompt(text),
        };
        !tail.is_empty()
            && (is_match(tail) || tail.contains(&ESCAPE) && is_match(&without_ansi(tail)))
    }
}

/// An unfinished line that ends in a mark, or a `>` on a line of its own.
fn looks_like_prompt(text: &[u8]) -> bool {
    let last = text.iter().rfind(|&&byte| byte != b' ');
    let trimmed = text.trim_ascii_end();
    last.is_some_and(|last| b">:?]$#".contains(last))
        || trimmed == b">"
        || trimmed.ends_with(b"\n>")
}

fn without_ansi(text: &[u8]) -> Vec<u8> {
    let mut plain = Vec::with_capacity(text.len());
    let mut bytes = text.iter().copied().peekable();
    while let Some(byte) = bytes.next() {
        if byte == ESCAPE && bytes.next_if_eq(&b'[').is_some() {
            bytes.find(|byte| (b'@'..=b'~').contains(byte));
        } else {
            plain.push(byte);
        }
    }
    plain
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn the_default_knows_prompts_and_questions_from_sentences() {
        for text in [">", "a\n> > ", "filename [a.qzl]: ", "Overwrite? ", "a\n>\n", "> \x1b[3G"] {
            assert!(Prompt::ends(None, text.as_bytes()), "{text:?}");
        }
        for text in ["", "Taken.", "It contains:\n", "What?\n", "<b>\n", "\x1b[?25h"] {
            assert!(!Prompt::ends(None, text.as_bytes()), "{text:?}");
        }
    }

    #[test]
    fn a_pattern_must_match_at_the_end() {
        let ends = |pattern: &str, text: &str| {
            Prompt::ends(Some(&pattern.parse().unwrap()), text.as_bytes())
        };
        assert!(ends(">$", "a\n> "));
        assert!(ends("^> $", "a\n\x1b[1m> \x1b[0m"));
        assert!(ends("Next|More", "a\nNext\n"));
        assert!(!ends("Next|More", "Next to you"));
        assert!(!ends("^>", "a > "));
        assert!("(".parse::<Prompt>().is_err());
    }
}
