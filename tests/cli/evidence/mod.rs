//! `verify`, `coverage`, `seal` and `audit`.

mod bad_suites;
mod bundles;
mod coverage;
mod dos_coverage;
mod extent;
mod forgeries;
mod older;
mod real_programs;
mod reuse;
mod sides;
mod verdicts;

use std::collections::BTreeMap;
use std::fs;
use std::io::{Cursor, Read};

use serde_json::Value;

use crate::support::{Sandbox, project};

/// The remake burns the lamp at the wrong rate, which only the cases of `lamp` show.
const DEMO_SUITE: &str = r#"[original]
record = ["zmachine", "original.z3", "--symbols", "symbols.toml"]
[remake]
record = ["zmachine", "remake.z3", "--symbols", "symbols.toml"]
[sets]
walks = "cases/walks/*.txt"
lamp = "cases/lamp/*.txt"
[freeze]
files = ["remake.z3", "notes.txt"]
"#;

/// Keeps a score and reports it. Its argument is a bug: a command that it gets wrong.
const GAME: &str = r#"score=0
while echo "{\"score\": $score}" >>"$TRACEDB_EMIT"; printf '> '; read -r line; do
    case $line/$1 in
        hang/hang) sleep 60 ;;
        die/die) echo "$0 failed" >&2; exit 3 ;;
        garble/garble) echo '{"score": ' >>"$TRACEDB_EMIT" ;;
        roll/roll) echo "You roll $$." ;;
        jump/jump) echo "Whee." ;;
        nap/nap) sleep 0.3; echo "You nap." ;;
        take/*) score=$((score + 5)); echo Taken. ;;
        *) echo "You $line." ;;
    esac
done"#;

fn words(line: &str) -> Vec<&str> {
    line.split(' ').collect()
}

fn text(sandbox: &Sandbox, name: &str) -> String {
    String::from_utf8(sandbox.read(name)).unwrap()
}

fn append(sandbox: &Sandbox, name: &str, more: &str) {
    sandbox.write(name, [&sandbox.read(name)[..], more.as_bytes()].concat());
}

fn demo() -> Sandbox {
    let sandbox = Sandbox::new();
    for name in ["original.z3", "remake.z3", "symbols.toml"] {
        sandbox.write(name, fs::read(project(&format!("examples/demo/{name}"))).unwrap());
    }
    sandbox.write("suite.toml", DEMO_SUITE);
    sandbox.write("notes.txt", "frozen");
    sandbox.write("cases/walks/yard.txt", "north\nwait\nsouth\n");
    sandbox.write("cases/walks/cottage.txt", "north\nwest\ntake lamp\nscore\n");
    sandbox.write("cases/lamp/lit.txt", "north\nwest\ntake lamp\nlight lamp\n");
    sandbox.write(
        "cases/lamp/out.txt",
        format!("north\nwest\ntake lamp\nlight lamp\n{}", "wait\n".repeat(9)),
    );
    sandbox
}

/// A suite of two shell scripts, with a case for each of these commands.
fn shell_suite(bug: &str, commands: &[&str]) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write("game.sh", GAME);
    let suite = format!(
        r#"original.record = ["process", "--", "sh", "game.sh"]
remake.record = ["process", "--timeout", "2s", "--", "sh", "game.sh", "{bug}"]
sets.all = "cases/*.txt"
freeze.files = "game.sh"
"#
    );
    sandbox.write("suite.toml", suite);
    for command in commands {
        sandbox.write(&format!("cases/{command}.txt"), format!("take\n{command}\ntake\n"));
    }
    sandbox
}

#[track_caller]
fn verify(sandbox: &Sandbox, code: i32, flags: &[&str]) -> Value {
    sandbox.exits(code, &[&["verify", "suite.toml", "--json"], flags].concat()).json()
}

/// Each case as `NAME STATUS`.
fn statuses(verdict: &Value) -> Vec<String> {
    let line = |case: &Value| format!("{} {}", case["name"], case["status"]).replace('"', "");
    verdict["cases"].as_array().unwrap().iter().map(line).collect()
}

#[track_caller]
fn assert_has(text: impl ToString, part: &str) {
    assert!(text.to_string().contains(part), "no {part:?} in: {}", text.to_string());
}

type Files = BTreeMap<String, Vec<u8>>;

fn unzip(sandbox: &Sandbox, name: &str) -> Files {
    let mut zip = zip::ZipArchive::new(Cursor::new(sandbox.read(name))).unwrap();
    let count = zip.len();
    let read = |index| {
        let (mut entry, mut bytes) = (zip.by_index(index).unwrap(), Vec::new());
        entry.read_to_end(&mut bytes).unwrap();
        (entry.name().unwrap().into_owned(), bytes)
    };
    (0..count).map(read).collect()
}
