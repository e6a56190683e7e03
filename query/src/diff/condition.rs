//! A test on a run's signals, such as `PC < 0x100`.

use std::cmp::Ordering;
use std::fmt;
use std::str::FromStr;

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, Result, Value};

/// Each operator, and whether it holds for less, equal and greater. The longer come first.
const OPERATORS: [(&str, [bool; 3]); 7] = [
    ("<=", [true, true, false]),
    (">=", [false, true, true]),
    ("==", [false, true, false]),
    ("!=", [true, false, true]),
    ("<", [true, false, false]),
    (">", [false, false, true]),
    ("=", [false, true, false]),
];

/// Comparisons of the form `SIGNAL [& BITS] OPERATOR VALUE`, joined by `and` and `or`.
#[derive(Clone, Debug, PartialEq, Serialize, Deserialize)]
#[serde(try_from = "String", into = "String")]
pub struct Condition {
    text: String,
    tests: Vec<Test>,
}

#[derive(Clone, Debug, PartialEq)]
struct Test {
    follows_or: bool,
    signal: String,
    bits: Option<i128>,
    holds_for: [bool; 3],
    value: Value,
}

impl Condition {
    /// The signal of each comparison.
    pub fn signals(&self) -> impl Iterator<Item = &str> {
        self.tests.iter().map(|test| test.signal.as_str())
    }

    /// `values` has one value for each of [`Condition::signals`].
    pub fn holds(&self, values: &[Value]) -> bool {
        let mut all_hold = true;
        for (test, value) in self.tests.iter().zip(values) {
            if test.follows_or && std::mem::replace(&mut all_hold, true) {
                return true;
            }
            all_hold &= test.holds(value);
        }
        all_hold
    }
}

impl Test {
    fn holds(&self, value: &Value) -> bool {
        let order = match (value, &self.value) {
            (Value::Unknown, _) => return false,
            (Value::Int(int), Value::Int(wanted)) => {
                Some((int & self.bits.unwrap_or(-1)).cmp(wanted))
            }
            (Value::Text(text), wanted) => Some(text.cmp(&wanted.to_string())),
            (value, wanted) => (value.as_float().zip(wanted.as_float()))
                .and_then(|(value, wanted)| value.partial_cmp(&wanted)),
        };
        let [less, equal, greater] = self.holds_for;
        match order {
            Some(Ordering::Less) => less,
            Some(Ordering::Equal) => equal,
            Some(Ordering::Greater) => greater,
            None => less && greater,
        }
    }

    /// Reads one comparison, and returns the text after it.
    fn parse(text: &str, follows_or: bool) -> Result<(Self, &str), String> {
        let at = text.find(['<', '>', '=', '!']).unwrap_or(text.len());
        let (subject, rest) = text.split_at(at);
        let (rest, holds_for) = (OPERATORS.iter())
            .find_map(|&(operator, holds_for)| Some((rest.strip_prefix(operator)?, holds_for)))
            .ok_or("it needs one of < <= == != >= >")?;
        let (signal, bits) = match subject.split_once('&') {
            Some((signal, bits)) => {
                (signal, Some(bare_value(bits.trim())?.as_int().ok_or("`&` needs an integer")?))
            }
            None => (subject, None),
        };
        let rest = rest.trim_start();
        let (value, rest) = match rest.chars().next() {
            Some(quote @ ('"' | '\'')) => {
                let (text, rest) = rest[1..].split_once(quote).ok_or("a quote is not closed")?;
                (text.into(), rest)
            }
            _ => {
                let (word, rest) = rest.split_at(rest.find([' ', '&', '|']).unwrap_or(rest.len()));
                (bare_value(word)?, rest)
            }
        };
        match signal.trim() {
            "" => Err("a signal's name is missing".to_owned()),
            signal => {
                Ok((Self { follows_or, signal: signal.to_owned(), bits, holds_for, value }, rest))
            }
        }
    }
}

fn bare_value(word: &str) -> Result<Value, String> {
    let is_hex = !word.is_empty() && word.bytes().all(|byte| byte.is_ascii_hexdigit());
    match Value::parse(word) {
        _ if is_hex
            && word.len() > 1
            && (word.starts_with('0') || word.parse::<u64>().is_err()) =>
        {
            Err(format!("write 0x{word} for a hexadecimal number, or quote a text"))
        }
        _ if word.is_empty() => Err("a value is missing".to_owned()),
        Value::Text(_) if word.contains(':') => Err(format!(
            "write `{word}` as one number, 16 times the segment plus the offset, or quote a text"
        )),
        Value::Text(_) => Err(format!("`{word}` is no number; a text needs quotes")),
        value => Ok(value),
    }
}

impl FromStr for Condition {
    type Err = Error;

    fn from_str(text: &str) -> Result<Self> {
        let wrong = |cause: String| {
            Error::invalid(format!("`{text}` is no condition such as `PC < 0x100`: {cause}"))
        };
        let (mut tests, mut rest, mut follows_or) = (Vec::new(), text, false);
        loop {
            let (test, after) = Test::parse(rest, follows_or).map_err(wrong)?;
            tests.push(test);
            let after = after.trim();
            if after.is_empty() {
                return Ok(Self { text: text.trim().to_owned(), tests });
            }
            let joins = [("&&", false), ("and ", false), ("||", true), ("or ", true)];
            let join = joins.into_iter().find_map(|(word, is_or)| {
                let (start, rest) = after.split_at_checked(word.len())?;
                start.eq_ignore_ascii_case(word).then_some((rest, is_or))
            });
            (rest, follows_or) =
                join.ok_or_else(|| wrong(format!("`{after}` does not start with `and` or `or`")))?;
        }
    }
}

impl fmt::Display for Condition {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        f.write_str(&self.text)
    }
}

impl TryFrom<String> for Condition {
    type Error = Error;

    fn try_from(text: String) -> Result<Self> {
        text.parse()
    }
}

impl From<Condition> for String {
    fn from(condition: Condition) -> Self {
        condition.text
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    fn holds(text: &str, values: &[Value]) -> bool {
        text.parse::<Condition>().unwrap().holds(values)
    }

    #[test]
    fn and_binds_tighter_than_or() {
        let text = "a == 1 or b<0x10 && c = 'x y'";
        assert!(holds(text, &[1.into(), 99.into(), "".into()]));
        assert!(holds(text, &[0.into(), 15.into(), "x y".into()]));
        assert!(!holds(text, &[0.into(), 16.into(), "x y".into()]));
        assert!(holds("F & 0x80 != 0", &[0xB0.into()]));
        assert!(!holds("F != 0", &[Value::Unknown]));
    }

    #[test]
    fn a_number_that_may_be_hexadecimal_is_refused() {
        for text in ["PC < 0100", "CS == F000"] {
            assert!(text.parse::<Condition>().unwrap_err().to_string().contains("write 0x"));
        }
        for text in ["", "PC", "PC <", "< 1", "a == 1 b == 2", "a == 'x", "a & x == 1"] {
            assert!(text.parse::<Condition>().is_err(), "{text}");
        }
    }
}
