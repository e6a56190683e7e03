//! A bisection as people read it.

use std::fmt;

use tracedb_model::{Value, printable};

use super::{Bisection, Effort, FirstStep, Method};
use crate::lockstep::Mismatch;

const MISMATCHES_SHOWN_MAX: usize = 16;

impl Bisection {
    fn write_first(&self, first: &FirstStep, f: &mut impl fmt::Write) -> fmt::Result {
        let [left, right] = &self.names;
        writeln!(
            f,
            "`{left}` and `{right}` first differ at step {}, in turn {}",
            first.left_step, first.turn
        )?;
        let width = left.chars().count().max(right.chars().count());
        for (name, instruction) in
            [(left, &first.left_instruction), (right, &first.right_instruction)]
        {
            instruction
                .iter()
                .try_for_each(|instruction| writeln!(f, "  {name:width$}  {instruction}"))?;
        }
        let has_instruction = first.left_instruction.is_some() || first.right_instruction.is_some();
        writeln!(f, "{}", if has_instruction { "after which" } else { "where" })?;
        let mut once = first.differences.iter().filter(|mismatch| !mismatch.is_repeat);
        for mismatch in once.by_ref().take(MISMATCHES_SHOWN_MAX) {
            let Mismatch { what, symbol, left: ours, right: theirs, described, .. } = mismatch;
            let name = symbol.as_ref().map_or(what.clone(), |symbol| format!("{symbol} ({what})"));
            let show = |value: &Value| match value {
                Value::Int(int) if what == "pc" => format!("{int:#x}"),
                _ => value.to_string().replace('\n', "\\n"),
            };
            let [ours, theirs] = described.clone().unwrap_or_else(|| [ours, theirs].map(show));
            writeln!(f, "  {name} is {ours} in `{left}` and {theirs} in `{right}`")?;
        }
        match once.count() {
            0 => Ok(()),
            more => writeln!(f, "  and {more} more"),
        }
    }
}

impl fmt::Display for Bisection {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        use fmt::Write;
        let mut text = String::new();
        match (&self.stored, &self.first) {
            (Some(stored), _) if self.method == Method::Stored => writeln!(text, "{stored}")?,
            (_, Some(first)) => self.write_first(first, &mut text)?,
            (_, None) => {
                let [left, right] = &self.names;
                let Effort { replayed_steps, steps, .. } = self.compared;
                let mut rest = self.left_out.join(", and ");
                if !rest.is_empty() {
                    rest.insert_str(0, "; not compared: ");
                }
                writeln!(
                    text,
                    "`{left}` and `{right}` are equal, with {replayed_steps} of {steps} steps replayed{rest}"
                )?;
            }
        }
        if self.method != Method::Stored {
            let Effort { snapshots, replayed_intervals, replayed_steps, steps } = self.compared;
            let method = if self.method == Method::Thorough { "Thorough" } else { "Narrowed" };
            writeln!(
                text,
                "\n{method}: snapshots compared: {snapshots}; intervals replayed: {replayed_intervals}, with {replayed_steps} of {steps} steps."
            )?;
        }
        self.notes.iter().try_for_each(|note| writeln!(text, "{note}"))?;
        f.write_str(&printable(&text))
    }
}
