//! Numbers and other values, from the text that a log has for them.

use tracedb_model::{Error, Result, Value, printable};

use crate::limits;

/// A decimal integer. One beyond 64 bits stays text, since a float would round it.
pub(crate) fn integer(text: &str) -> Option<Value> {
    if let Ok(int) = text.parse::<i64>() {
        return Some(int.into());
    }
    let digits = text.strip_prefix(['-', '+']).unwrap_or(text);
    let is_integer = !digits.is_empty() && digits.bytes().all(|byte| byte.is_ascii_digit());
    is_integer.then(|| text.parse::<u64>().map_or_else(|_| text.into(), Value::from))
}

/// A value that gives a step. Spreadsheets and JavaScript write whole numbers as `12.0` or `1e3`.
pub(crate) fn step(value: &Value) -> Result<u64> {
    let whole = match value {
        Value::Int(int) => u64::try_from(*int).ok(),
        Value::Float(float) if float.fract() == 0.0 && (0.0..=9e15).contains(float) => {
            Some(*float as u64)
        }
        Value::Text(text) => text.parse().ok(),
        _ => None,
    };
    whole.filter(|&step| step <= limits::LAST_STEP).ok_or_else(|| {
        let found = if value.is_known() { quote(value.to_string()) } else { "nothing".to_owned() };
        Error::invalid(format!(
            "expected a step, a whole number from 0 to {}, found {found}",
            limits::LAST_STEP
        ))
    })
}

pub(crate) fn falling_step(from: u64, to: u64) -> Error {
    Error::invalid(format!("the step falls from {from} to {to}; steps must be in order"))
}

/// The start of a user's text, fit for a message.
pub(crate) fn quote(text: impl AsRef<[u8]>) -> String {
    const SHOWN_BYTES: usize = 100;
    let text = text.as_ref();
    let start = String::from_utf8_lossy(&text[..text.len().min(SHOWN_BYTES)]);
    let dots = if text.len() > SHOWN_BYTES { "…" } else { "" };
    format!("`{}{dots}`", printable(&start))
}
