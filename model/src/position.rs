//! A moment of a run, as people name it.

use std::fmt;
use std::str::FromStr;

use crate::{Error, Result};

/// `1200`, `turn:12`, `frame:3` or any `EVENT:K`, or `end`.
#[derive(Clone, Debug, PartialEq, Eq)]
pub enum Position {
    Step(u64),
    /// The end of this turn, where the program next asks for input.
    Turn(u64),
    /// The step of the `number`th event of a kind, from 1.
    Event {
        kind: String,
        number: u64,
    },
    End,
}

impl FromStr for Position {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let number = |digits: &str| {
            digits.trim().replace(['_', ','], "").parse::<u64>().map_err(|_| {
                Error::invalid(format!(
                    "`{text}` is no position: use a step such as 1200, turn:12, frame:3 or end"
                ))
            })
        };
        match text.trim().rsplit_once(':') {
            None if text.trim().eq_ignore_ascii_case("end") => Ok(Self::End),
            None => number(text).map(Self::Step),
            Some((kind, digits)) if kind.eq_ignore_ascii_case("step") => {
                number(digits).map(Self::Step)
            }
            Some((kind, digits)) if kind.eq_ignore_ascii_case("turn") => {
                number(digits).map(Self::Turn)
            }
            Some((kind, digits)) => match number(digits)? {
                0 => Err(Error::invalid(format!("`{text}` is no position: events count from 1"))),
                number => Ok(Self::Event { kind: kind.to_owned(), number }),
            },
        }
    }
}

impl fmt::Display for Position {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match self {
            Self::Step(step) => write!(f, "{step}"),
            Self::Turn(turn) => write!(f, "turn:{turn}"),
            Self::Event { kind, number } => write!(f, "{kind}:{number}"),
            Self::End => f.write_str("end"),
        }
    }
}

impl From<u64> for Position {
    fn from(step: u64) -> Self {
        Self::Step(step)
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn positions_read_back_as_they_print() {
        for text in ["1200", "turn:0", "frame:3", "end"] {
            assert_eq!(text.parse::<Position>().unwrap().to_string(), text);
        }
        assert_eq!("Turn: 1,200".parse::<Position>().unwrap(), Position::Turn(1200));
        for text in ["", "-1", "frame:0", "turn:", "later"] {
            assert!(text.parse::<Position>().is_err(), "{text}");
        }
    }
}
