//! Compares the memory of two machines. What no instruction writes shows in no replay.

use std::ops::Range;

use tracedb_model::{Machine, Result, Step, Value, counted};
use tracedb_store::Run;

use crate::Replayer;
use crate::lockstep::{Ignores, Mismatch, Parting, ignored_memory};

/// So many bytes that differ are listed.
const BYTES_LISTED_MAX: usize = 16;

/// The bytes that differ: how many, and the first few.
#[derive(Default)]
struct Bytes {
    count: u64,
    first: Vec<Mismatch>,
}

impl Replayer {
    /// The bytes that differ at step 0, or else at `last` if that is given.
    pub(super) fn memory_parting(
        &self,
        runs: [&Run; 2],
        last: Option<Step>,
        ignores: Ignores,
        notes: &mut Vec<String>,
    ) -> Result<Option<Parting>> {
        for step in [Step::ZERO].into_iter().chain(last) {
            let left = self.observed_from(runs[0], step)?;
            let right = self.observed_from(runs[1], step)?;
            let ignored = ignored_memory(runs[0], &left, ignores);
            let bytes = differing_bytes([&*left.machine, &*right.machine], &ignored, ignores);
            let Some(first) = bytes.first.first() else { continue };
            let when = if step == Step::ZERO {
                "from step 0"
            } else {
                "at the end, though no replayed step shows why"
            };
            notes.push(format!(
                "Their memory differs {when}: {}, the first at {}. --ignore memory sets that aside.",
                counted(bytes.count, "byte"),
                first.what
            ));
            return Ok(Some(Parting { step: step.0, mismatches: bytes.first }));
        }
        Ok(None)
    }
}

fn differing_bytes(machines: [&dyn Machine; 2], ignored: &[Range<u64>], ignores: Ignores) -> Bytes {
    let mut bytes = Bytes::default();
    let [left_regions, right_regions] = machines.map(|machine| machine.regions());
    for (left, right) in left_regions.iter().zip(&right_regions) {
        if left.bytes == right.bytes {
            continue;
        }
        for offset in 0..left.bytes.len().max(right.bytes.len()) {
            let values = [left, right].map(|region| region.bytes.get(offset).copied());
            let address = left.start.0 + offset as u64;
            if values[0] == values[1]
                || ignored.iter().any(|range| range.contains(&address))
                || ignores.other(&format!("memory[{address:#06x}]"))
            {
                continue;
            }
            bytes.count += 1;
            if bytes.first.len() < BYTES_LISTED_MAX {
                let [left, right] = values.map(|byte| byte.map_or(Value::Unknown, Value::from));
                bytes.first.push(Mismatch::new(&format!("u8[{address:#06x}]"), left, right));
            }
        }
    }
    bytes
}
