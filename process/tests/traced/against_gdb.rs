//! Every watched value, at every tick, is the one that gdb prints.

use std::process::Command;

use tracedb_model::Value;

use crate::{Project, history, trace, values};

const TICKS: usize = 8;

struct Case<'a> {
    /// As gdb names it. tracedb must find it by the last part alone.
    tick: &'a str,
    watches: &'a str,
    signal_count: usize,
    /// gdb's expression for a signal, in C++. None if gdb has none.
    spell: fn(&str) -> Option<String>,
}

fn agree(project: &Project, case: &Case) -> tracedb_model::testing::Collected {
    let watches: Vec<_> = case.watches.split_whitespace().collect();
    let (collected, _) = trace(&project.options(case.tick.rsplit("::").next().unwrap(), &watches));
    assert_eq!(collected.changes.len(), case.signal_count, "{:?}", collected.changes.keys());
    let mut gdb = Command::new("gdb");
    gdb.args(["-nx", "-batch", "-ex", &format!("break {}", case.tick), "-ex", "run"]);
    gdb.args(["-ex", "set language c++"]);
    let mut ours = Vec::new();
    for tick in 0..TICKS {
        for signal in collected.changes.keys() {
            let Some(expression) = (case.spell)(signal) else { continue };
            let all = values(&collected, signal);
            assert_eq!(all.len(), TICKS);
            let print = match all.last().unwrap() {
                Value::Float(_) => format!("output (double){expression}"),
                Value::Text(_) => format!("printf \"%s\", {expression}"),
                _ => format!("output {expression} + 0"),
            };
            gdb.args(["-ex", "echo \\n@", "-ex", &print, "-ex", "echo \\n"]);
            ours.push((signal, tick, all[tick].clone()));
        }
        gdb.args(["-ex", "continue"]);
    }
    let ran = gdb.arg(project.path("game")).output().unwrap();
    let printed = String::from_utf8(ran.stdout).unwrap();
    let answers: Vec<_> = printed.lines().filter_map(|line| line.strip_prefix('@')).collect();
    let complaints = String::from_utf8_lossy(&ran.stderr);
    assert_eq!(answers.len(), ours.len(), "{complaints}");
    for ((signal, tick, value), answer) in ours.into_iter().zip(answers) {
        let theirs = match value {
            // Where gdb cannot reach the memory, it prints nothing here.
            _ if answer.is_empty() => Value::Unknown,
            Value::Float(_) => Value::Float(answer.parse().unwrap()),
            _ => Value::parse(answer),
        };
        assert_eq!(value, theirs, "{signal} at tick {}\n{complaints}", tick + 1);
    }
    collected
}

#[test]
#[ignore = "needs gcc, gdb"]
fn in_c() {
    let case = Case {
        tick: "tick",
        watches: "small byte letter half large huge flag single precise extended atomic fixed hidden \
                  tick::calls grid grid[chosen][1] things hero hero->next->at.y wild->at.x \
                  party[1]->low tight heap[2] title",
        signal_count: 69,
        spell: |signal| Some(signal.to_owned()),
    };
    for flags in ["-O0", "-O2", "-O0 -gdwarf-4 -no-pie", "-O2 -gdwarf-4 -gz", "-O2 -static"] {
        let collected = agree(&Project::of_c(include_str!("programs/types.c"), flags), &case);
        assert_eq!(history(&collected, "hero.at.y"), "unknown 1 2 unknown 6 9 12 16");
    }
}

#[test]
#[ignore = "needs g++, gdb"]
fn in_cpp() {
    let case = Case {
        tick: "game::World::tick",
        watches: "boss game::alias Monster::count pair scores frames pet name shared unnamed",
        signal_count: 24,
        spell: |signal| {
            Some(match signal {
                "frames" => "game::frames._M_i".to_owned(),
                "name" => "game::name._M_dataplus._M_p".to_owned(),
                "unnamed" => "'game::(anonymous namespace)::unnamed'".to_owned(),
                _ => format!("game::{}", signal.trim_start_matches("game::"))
                    .replace("game::pet", "(*(game::Monster **)&game::pet)")
                    .replace("scores", "scores._M_elems"),
            })
        },
    };
    for flags in ["-O0", "-O2", "-gdwarf-4 -fdebug-types-section"] {
        let build = format!("g++ -std=c++17 -g {flags} game.cpp -o game");
        agree(&Project::new(&[("game.cpp", include_str!("programs/types.cpp"))], &build), &case);
    }
}

#[test]
#[ignore = "needs gdb"]
fn in_rust() {
    let case = Case {
        tick: "game::tick",
        watches: "BALL SHAPE BOXED BOXED.Some.0.0 RAW.x TITLE FRAMES LETTER level::HUGE",
        signal_count: 21,
        spell: |signal| {
            let (root, rest) = signal.split_at(signal.find('.').unwrap_or(signal.len()));
            match root {
                "BALL" | "RAW" => Some(format!("'game::{root}'{rest}").replace("pair.", "pair.__")),
                "FRAMES" => Some("*(unsigned *)&'game::FRAMES'".to_owned()),
                "LETTER" => Some("'game::level::LETTER'".to_owned()),
                "level::HUGE" => Some("'game::level::HUGE'".to_owned()),
                _ => None,
            }
        },
    };
    for flags in ["", "-O"] {
        let build = format!("rustc --edition 2021 -g {flags} game.rs -o game");
        let project = Project::new(&[("game.rs", include_str!("programs/types.rs"))], &build);
        let collected = agree(&project, &case);
        // gdb's C++ has no words for these, so they are taken from the source.
        assert_eq!(history(&collected, "SHAPE"), "0 2 1 2 1 2 1 2");
        assert!(history(&collected, "SHAPE.Line.0").starts_with("unknown unknown -2 unknown -4"));
        assert!(history(&collected, "SHAPE.Square.side").starts_with("unknown 1.5 unknown"));
        assert_eq!(history(&collected, "BOXED.Some.0.0"), "unknown 1 2 unknown 4 5 6 7");
        assert!(history(&collected, "TITLE").starts_with("one three two"));
    }
}
