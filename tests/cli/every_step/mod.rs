//! The tables `writes`, `steps` and `calls`, `trace`, and the stack and chain of `why`.

mod calls;
mod chains;
mod conditions;
mod reached;
mod tables;

use std::process::Command;

use serde_json::Value;

use crate::support::{Sandbox, project};

/// Runs a command whose words have no spaces in them.
#[track_caller]
fn ok(sandbox: &Sandbox, line: &str) -> String {
    sandbox.ok(&Vec::from_iter(line.split(' ')))
}

#[track_caller]
fn json(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&ok(sandbox, &format!("--json {line}"))).unwrap()
}

/// A query's rows as CSV, without the header.
#[track_caller]
fn csv(sandbox: &Sandbox, query: &str) -> Vec<String> {
    sandbox.ok(&["sql", query, "--format", "csv"]).lines().skip(1).map(str::to_owned).collect()
}

/// The demo's files, and `long.txt`, a route that takes it through several intervals.
fn with_story() -> Sandbox {
    let sandbox = crate::ticks::with_rain();
    for file in ["original.z3", "route.txt", "symbols.toml"] {
        sandbox.write(file, std::fs::read(project(&format!("examples/demo/{file}"))).unwrap());
    }
    let route = String::from_utf8(sandbox.read("route.txt")).unwrap();
    sandbox.write("long.txt", "look\ninventory\nwait\n".repeat(4000) + &route);
    sandbox
}

fn assemble(sandbox: &Sandbox, source: &str, flags: &[&str], program: &str) {
    let mut nasm = Command::new("nasm");
    nasm.args(flags).arg(project(source)).arg("-o").arg(sandbox.path(program));
    assert!(nasm.status().unwrap().success());
}
