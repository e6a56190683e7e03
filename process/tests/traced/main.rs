//! Traces programs that the tests compile.
#![cfg(all(target_os = "linux", target_arch = "x86_64"))]

mod against_gdb;
mod bad_input;
mod doom;
mod hooks;
mod places;
mod symbols;
mod systems;
mod writes;

use std::path::PathBuf;
use std::process::Command;
use std::sync::atomic::AtomicBool;

use tempfile::TempDir;
use tracedb_model::testing::Collected;
use tracedb_model::{Result, Value};
use tracedb_process::{Ending, Native, Options, record};

/// A folder in which `./game` is built.
struct Project(TempDir);

impl Project {
    fn new(files: &[(&str, &str)], build: &str) -> Self {
        let project = Self(tempfile::tempdir().unwrap());
        for (name, text) in files {
            std::fs::write(project.path(name), text).unwrap();
        }
        project.shell(build);
        project
    }

    /// From one file of C, with these flags.
    fn of_c(source: &str, flags: &str) -> Self {
        Self::new(&[("game.c", source)], &format!("gcc -g {flags} game.c -o game"))
    }

    fn path(&self, name: &str) -> PathBuf {
        self.0.path().join(name)
    }

    /// Gives its standard output.
    fn shell(&self, script: &str) -> String {
        let ran = Command::new("sh").args(["-ec", script]).current_dir(&self.0).output().unwrap();
        assert!(ran.status.success(), "{}", String::from_utf8_lossy(&ran.stderr));
        String::from_utf8(ran.stdout).unwrap()
    }

    fn options(&self, tick: &str, watches: &[&str]) -> Options {
        let mut native = Native::new(tick);
        watches.iter().for_each(|watch| native.watch(watch));
        let mut options = Options::new([self.path("game")]);
        options.folder = Some(self.path(""));
        options.native = Some(native);
        options
    }

    fn options_with_symbols(&self, tick: &str, symbols: &str) -> Options {
        let mut options = self.options(tick, &[]);
        options.native.as_mut().unwrap().read_symbols(symbols.as_bytes()).unwrap();
        options
    }
}

fn try_trace(options: &Options) -> (Collected, Result<Ending>) {
    let mut collected = Collected::default();
    let ending = record(options, None, &mut collected, &AtomicBool::new(false));
    (collected, ending)
}

fn trace(options: &Options) -> (Collected, Ending) {
    let (collected, ending) = try_trace(options);
    (collected, ending.unwrap())
}

/// A signal's value at each tick.
fn values(collected: &Collected, signal: &str) -> Vec<Value> {
    assert!(collected.changes.contains_key(signal), "{signal} in {:?}", collected.changes.keys());
    collected.events_of("tick").map(|tick| collected.value_at(signal, tick.step)).collect()
}

/// The same, as one text.
fn history(collected: &Collected, signal: &str) -> String {
    values(collected, signal).iter().map(Value::to_string).collect::<Vec<_>>().join(" ")
}
