//! What the fuzz tests of all crates share: seeds that are watched for a hang, and mutations.
//! A test program that uses this crate is also aborted once Rust has allocated 2 GiB in it.
//!
//! Read [`seeds`], then [`mutated`]. [`assert_shape`] pins a type whose bytes are stored.

mod shape;

use std::alloc::System;
use std::io::Write;
use std::sync::mpsc::{RecvTimeoutError, channel};
use std::time::Duration;

use cap::Cap;
use fastrand::Rng;
pub use shape::assert_shape;

/// For all tests of a program together, which run side by side.
const BYTES_MAX: usize = 2 << 30;
/// A case takes milliseconds. The rest is for a busy machine.
const CASE_TIME_MAX: Duration = Duration::from_secs(60);

#[global_allocator]
static ALLOCATOR: Cap<System> = Cap::new(System, BYTES_MAX);

/// The size of a test: `long` if `TRACEDB_LONG` is set.
pub fn quick_or_long<T>(quick: T, long: T) -> T {
    if std::env::var_os("TRACEDB_LONG").is_some() { long } else { quick }
}

/// Seeds from 0. If the work on one takes too long, the program ends and names it.
pub fn seeds(count: u64) -> impl Iterator<Item = u64> {
    let test = std::thread::current().name().unwrap_or_default().to_owned();
    watched(count, CASE_TIME_MAX, move |seed| {
        // The test harness would keep what `eprintln!` prints.
        drop(writeln!(std::io::stderr(), "{test} hangs at seed {seed}"));
        std::process::exit(1);
    })
}

/// As [`seeds`]: `quick` of them, or 30 times as many in the long form.
pub fn rounds(quick: u64) -> impl Iterator<Item = u64> {
    seeds(quick_or_long(quick, 30 * quick))
}

fn watched(
    count: u64,
    patience: Duration,
    on_hang: impl FnOnce(u64) + Send + 'static,
) -> impl Iterator<Item = u64> {
    let (begun, news) = channel();
    std::thread::spawn(move || {
        let mut seed = 0;
        loop {
            match news.recv_timeout(patience) {
                Ok(next) => seed = next,
                Err(RecvTimeoutError::Timeout) => return on_hang(seed),
                Err(RecvTimeoutError::Disconnected) => return,
            }
        }
    });
    (0..count).inspect(move |&seed| _ = begun.send(seed))
}

/// A copy of a text or a binary file with a few bytes changed, dropped or repeated, or its end cut.
pub fn mutated(original: &[u8], random: &mut Rng) -> Vec<u8> {
    let mut bytes = original.to_vec();
    for _ in 0..[1, 1, 2, 3][random.usize(..4)] {
        // A header decides how all the rest is read.
        let within = if random.u8(..4) == 0 { bytes.len().min(64) } else { bytes.len() };
        let (at, other) = (random.usize(..within), random.usize(..bytes.len()));
        match random.u8(..12) {
            0 => bytes.truncate(at + 1),
            1 => drop(bytes.drain(at + 1..bytes.len().min(at + 9))),
            2 => drop(bytes.splice(at..at, bytes[other..bytes.len().min(other + 30)].to_vec())),
            3..5 => bytes[at] = bytes[other],
            5..7 => bytes[at] = *random.choice(b"\0\x7F\xFF").expect("three bytes"),
            7..9 => bytes[at] = *random.choice(b"\n \"',.:=*[]{}9-\\").expect("some bytes"),
            _ => bytes[at] = random.u8(..),
        }
    }
    bytes
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_seed_that_is_never_finished_is_named() {
        let (tell, told) = channel();
        let mut seeds = watched(9, Duration::from_secs(1), move |seed| tell.send(seed).unwrap());
        assert_eq!(seeds.nth(3), Some(3));
        assert_eq!(told.recv(), Ok(3));
    }

    #[test]
    fn memory_past_the_cap_is_refused() {
        let mut bytes = Vec::<u8>::new();
        assert!(bytes.try_reserve(BYTES_MAX + 1).is_err());
        assert!(bytes.try_reserve(BYTES_MAX / 8).is_ok());
    }
}
