//! No change to a source goes unmentioned: the runs differ, it is trouble, or the verdict names the
//! changed thing as left out. `query/tests/diff/silence.rs` does the same for what a run holds.

use fastrand::Rng;
use serde_json::{Map, Value as Json, json};

use crate::support::Sandbox;

const NAMES: [&str; 3] = ["A", "X", "PC"];

/// One line or row of a source. A source that has no clock ignores its step.
#[derive(Clone, Debug, PartialEq)]
struct Row {
    step: u64,
    values: [Option<u8>; 3],
    is_marked: bool,
}

#[derive(Clone, Copy, Debug, PartialEq)]
enum Format {
    Csv,
    LongTable,
    Pattern,
    Doctor,
    Tenet,
    Vcd,
    JsonLines,
    /// A program that emits with a clock of its own.
    ClockedProgram,
    Program,
}

use Format::*;

const FORMATS: [Format; 9] =
    [Csv, LongTable, Pattern, Doctor, Tenet, Vcd, JsonLines, ClockedProgram, Program];

impl Row {
    fn known(&self) -> impl Iterator<Item = (&'static str, u8)> {
        NAMES.into_iter().zip(self.values).filter_map(|(name, value)| Some((name, value?)))
    }

    fn joined(&self, separator: &str, show: impl Fn(&str, u8) -> String) -> String {
        self.known().map(|(name, value)| show(name, value)).collect::<Vec<_>>().join(separator)
    }

    fn write(&self, format: Format) -> String {
        let step = self.step;
        let cells = self.values.map(|value| value.map(|it| it.to_string()).unwrap_or_default());
        let cpu: Map<String, Json> =
            self.known().map(|(name, value)| (name.to_owned(), value.into())).collect();
        let line = match format {
            Csv => format!("{step},{}", cells.join(",")),
            LongTable => self.joined("\n", |name, value| format!("{step},{name},{value}")),
            Pattern => format!("[{step}] {}", cells.join("/")),
            Doctor => self.joined(" ", |name, value| format!("{name}:{value:02X}")),
            Tenet => self.joined(",", |name, value| format!("{name}={value:#x}")),
            Vcd => {
                format!("#{step} {}", self.joined(" ", |name, value| format!("b{value:b} {name}")))
            }
            JsonLines | ClockedProgram => json!({"step": step, "cpu": cpu}).to_string(),
            Program => json!({"cpu": cpu}).to_string(),
        };
        match format {
            JsonLines | ClockedProgram if self.is_marked => {
                format!("{line}\n{}\n", json!({"step": step, "event": "mark"}))
            }
            Program if self.is_marked => format!("{line}\n{}\n", json!({"event": "mark"})),
            _ => line + "\n",
        }
    }
}

/// Says whether the source was taken.
fn store(sandbox: &Sandbox, name: &str, format: Format, rows: &[Row]) -> bool {
    let header = match format {
        Csv => "step,A,X,PC\n",
        LongTable => "step,signal,value\n",
        Vcd => {
            "$var wire 8 A A $end $var wire 8 X X $end $var wire 8 PC PC $end $enddefinitions $end\n"
        }
        _ => "",
    };
    sandbox.write(
        "source",
        header.to_owned() + &rows.iter().map(|row| row.write(format)).collect::<String>(),
    );
    let import =
        |flags: &[&str]| sandbox.run(&[&["import", "source", "--name", name], flags].concat());
    let ran = match format {
        Csv | LongTable => import(&["--format", "csv"]),
        Pattern => import(&["--pattern", r"\[(?<step>\d+)\] (?<A>\d*)/(?<X>\d*)/(?<PC>\d*)"]),
        Doctor => import(&["--format", "doctor"]),
        Tenet => import(&["--format", "tenet"]),
        Vcd => import(&["--format", "vcd"]),
        JsonLines => import(&["--format", "jsonl"]),
        ClockedProgram | Program => sandbox.run(&[
            "record",
            "process",
            "--name",
            name,
            "--",
            "sh",
            "-c",
            "cat source >>$TRACEDB_EMIT",
        ]),
    };
    ran.code == Some(0)
}

/// Changes one thing, and says which signal it concerns. No value is as it was in the row before.
fn change(rows: &mut Vec<Row>, way: usize, random: &mut Rng) -> &'static str {
    let at = random.usize(1..rows.len());
    let signal = random.usize(..NAMES.len());
    match way {
        0 => rows[at].values[signal] = Some(200),
        1 => rows[at].values[signal] = None,
        2 => drop(rows.remove(at)),
        _ => {
            let mut twin = Row { is_marked: false, ..rows[at].clone() };
            twin.values[signal] = Some(200);
            rows.insert(at + usize::from(way == 4), twin);
        }
    }
    NAMES[signal]
}

#[test]
fn no_change_to_a_source_goes_unmentioned() {
    let random = &mut Rng::with_seed(13);
    for round in 0..tracedb_fuzzing::quick_or_long(1, 10) {
        for format in FORMATS {
            let sandbox = Sandbox::new();
            let row = |step: u64| Row {
                step: step * 2,
                values: [0, 10, 20].map(|base| Some(base + step as u8)),
                is_marked: step.is_multiple_of(2),
            };
            let rows: Vec<Row> = (0..random.u64(4..8)).map(row).collect();
            assert!(store(&sandbox, "a", format, &rows) && store(&sandbox, "b", format, &rows));
            let has_marks = matches!(format, JsonLines | ClockedProgram | Program);
            let units = &["step", "turn", "mark"][..if has_marks { 3 } else { 2 }];
            for unit in units {
                sandbox.ok(&["diff", "a", "b", "--align", unit]);
            }
            for way in 0..5 {
                let mut changed = rows.clone();
                let signal = change(&mut changed, way, random);
                let name = way.to_string();
                if !store(&sandbox, &name, format, &changed) {
                    continue;
                }
                for unit in units {
                    let ran = sandbox.run(&["diff", "a", &name, "--align", unit, "--json"]);
                    if ran.code != Some(0) {
                        assert!(matches!(ran.code, Some(1 | 2)), "{ran:?}");
                        continue;
                    }
                    // Only an alignment that passes over steps may leave a change to them.
                    let names = [
                        signal,
                        &format!("cpu.{signal}"),
                        "cpu",
                        "rows",
                        if *unit == "step" { "" } else { "steps" },
                    ];
                    let verdict = ran.json();
                    let mut entries = verdict["uncompared"].as_array().unwrap().iter();
                    let is_named =
                        entries.any(|entry| names.contains(&entry["what"].as_str().unwrap()));
                    assert!(
                        is_named,
                        "round {round}, {format:?}, way {way}, by {unit}: {changed:?}\n{verdict}"
                    );
                }
            }
        }
    }
}

/// Writes its last nine bytes to SCORE.DAT, and exits with the code in its 27th.
const SAVE: &[u8] =
    b"\xB4\x3C\x31\xC9\xBA\x1E\x01\xCD\x21\x89\xC3\xB4\x40\xB9\x09\x00\xBA\x28\x01\xCD\x21\
    \xB4\x3E\xCD\x21\xB8\x00\x4C\xCD\x21SCORE.DAT\0SCORE=100";

#[test]
fn no_change_to_what_a_program_leaves_behind_goes_unmentioned() {
    let sandbox = Sandbox::new();
    let record = |name: &str, program: &[u8], depth: &str| {
        let path = format!("{name}/SAVE.COM");
        sandbox.write(&path, program);
        sandbox.ok(&["record", "dos", &path, "--name", name, "--depth", depth]);
    };
    for depth in ["inputs", "signals"] {
        record(depth, SAVE, depth);
        for (at, what) in [(26, "outcome"), (SAVE.len() - 1, "files[SCORE.DAT]")] {
            let mut program = SAVE.to_vec();
            program[at] ^= 1;
            let name = format!("{depth}-{at}");
            record(&name, &program, depth);
            for unit in ["step", "turn"] {
                let verdict =
                    sandbox.exits(1, &["diff", depth, &name, "--align", unit, "--json"]).json();
                assert_eq!(verdict["first"]["what"], what);
                sandbox.ok(&["diff", depth, depth, "--align", unit]);
            }
            sandbox.exits(1, &["bisect", depth, &name]);
        }
    }

    // No instruction reads a further byte, so only a comparison of memory sees it.
    record("longer", &[SAVE, b"\x07"].concat(), "signals");
    sandbox.ok(&["diff", "signals", "longer"]);
    let first = sandbox.exits(1, &["bisect", "signals", "longer", "--json"]).json()["first"].take();
    assert_eq!([&first["left_step"], &first["left"], &first["right"]], [0, 0, 7]);
    sandbox.ok(&["bisect", "signals", "longer", "--thorough", "--ignore", "memory"]);
}
