//! Under any conditions and at every depth, `writes` and `steps` have the rows that a plain filter
//! leaves of what the full depth stored.

use std::ops::ControlFlow;

use fastrand::Rng;
use tracedb::{Database, Step, Value, request};
use tracedb_query::Query;
use tracedb_store::Store;

use super::{assemble, ok, with_story};
use crate::support::{Sandbox, corpus, project};

const LISTED_ROWS: usize = 400;

/// What a run of the full depth holds, read without SQL or a replay.
struct Truth {
    /// Step, address, old, new and `pc`.
    writes: Vec<Vec<u64>>,
    /// That of step N is at N - 1.
    pcs: Vec<u64>,
}

impl Truth {
    fn of(sandbox: &Sandbox, name: &str) -> Self {
        let run = Store::open(sandbox.path("trace.db")).unwrap().run(name).unwrap();
        let writes = run.writes(Step::ZERO..=Step::MAX).unwrap().flat_map(Result::unwrap);
        let mut pcs = Vec::new();
        let hold_until = |pcs: &mut Vec<u64>, step: Step| {
            pcs.resize(step.0 as usize, pcs.last().copied().unwrap_or(0))
        };
        let keep = &mut |step, pc: Value| {
            hold_until(&mut pcs, step);
            pcs.push(pc.as_int().unwrap() as u64);
            Ok(ControlFlow::Continue(()))
        };
        Query::default().history(&run, "pc", Step::ZERO..=Step::MAX, keep).unwrap();
        hold_until(&mut pcs, run.last_step());
        Self {
            writes: writes.map(|it| vec![it.step, it.address, it.old, it.new, it.pc]).collect(),
            pcs,
        }
    }
}

/// A condition in SQL, and as the ranges that it allows in one column.
struct Condition {
    sql: String,
    column: usize,
    allowed: Vec<[u64; 2]>,
}

impl Condition {
    fn about(name: &str, column: usize, near: [u64; 3], random: &mut Rng) -> Self {
        let [a, b, c] = near;
        let low = a.saturating_sub(random.u64(..3));
        let high = a + (1 << random.u32(..if name == "step" { 19 } else { 8 }));
        let (sql, allowed) = match random.u8(..9) {
            0 | 1 => (format!("{name} = {a}"), vec![[a, a]]),
            2 => (format!("{name} in ({b}, {a}, {c}, null)"), vec![[a, a], [b, b], [c, c]]),
            3 => (format!("{name} between {low} and {high}"), vec![[low, high]]),
            4 => (format!("{name} > {a} and {high} > {name}"), vec![[a + 1, high - 1]]),
            5 => (format!("{name} >= {low}.5 and {name} <= {high}.5"), vec![[low + 1, high]]),
            6 => (
                format!("({name} = {b} or {name} between {low} and {high})"),
                vec![[b, b], [low, high]],
            ),
            7 => (format!("{name} > -1 and {name} <= {a}"), vec![[0, a]]),
            _ => (format!("{name} >= (select {a})"), vec![[a, u64::MAX]]),
        };
        Self { sql, column, allowed }
    }

    fn holds(&self, row: &[u64]) -> bool {
        self.allowed.iter().any(|&[low, high]| low <= row[self.column] && row[self.column] <= high)
    }
}

fn numbers(db: &Database, query: &str) -> Vec<Vec<u64>> {
    let table =
        db.call(request::Sql::new(query)).unwrap_or_else(|error| panic!("{query}: {error}"));
    let number = |value: &Value| value.to_string().parse().unwrap();
    table.rows.iter().map(|row| row.iter().map(number).collect()).collect()
}

/// One of the two tables, as its columns and a way to its Nth row.
struct Table<'a> {
    name: &'a str,
    columns: &'a [&'a str],
    count: usize,
    row: &'a dyn Fn(usize) -> [u64; 5],
}

fn check_table(db: &Database, table: &Table, runs: &[&str], rounds: usize, random: &mut Rng) {
    let Table { name, columns, count, row } = *table;
    let mut rounds_with_rows = 0;
    for _ in 0..rounds {
        // The last rows are apt to be of code and data that few intervals have.
        let mut pick = || row(count - 1 - random.usize(..count) / [1, 5000][random.usize(..2)]);
        let near = [pick(), pick(), pick()];
        let mut conditions = Vec::new();
        for (column, name) in
            columns.iter().enumerate().filter(|(_, it)| !["old", "new"].contains(it))
        {
            if random.u8(..3) > 0 {
                conditions.push(Condition::about(
                    name,
                    column,
                    near.map(|row| row[column]),
                    random,
                ));
            }
        }
        let clause: String = conditions.iter().map(|it| format!(" and {}", it.sql)).collect();
        let mut expected =
            (0..count).map(row).filter(|row| conditions.iter().all(|it| it.holds(row)));
        let first: Vec<_> =
            expected.by_ref().take(LISTED_ROWS).map(|row| row[..columns.len()].to_vec()).collect();
        let total = first.len() + expected.count();
        let backwards =
            (0..count).rev().map(row).filter(|row| conditions.iter().all(|it| it.holds(row)));
        let last: Vec<_> =
            backwards.take(LISTED_ROWS).map(|row| row[..columns.len()].to_vec()).collect();
        rounds_with_rows += usize::from(total > 0);
        for run in runs {
            let from = format!("from {name} where run = '{run}'{clause}");
            assert_eq!(numbers(db, &format!("select count(*) {from}")), [[total as u64]], "{from}");
            // The scans of an OR come one after the other, and a sort may mix the rows of a step.
            if total > LISTED_ROWS && clause.contains(" or ") {
                continue;
            }
            let mut rows =
                numbers(db, &format!("select {} {from} limit {LISTED_ROWS}", columns.join(", ")));
            let mut first = first.clone();
            if clause.contains(" or ") {
                rows.sort();
                first.sort();
            }
            assert!(rows == first, "{from}");
            if !clause.contains(" or ") {
                let ordered = format!("{from} order by step desc limit {LISTED_ROWS}");
                let rows = numbers(db, &format!("select {} {ordered}", columns.join(", ")));
                assert!(rows == last, "{ordered}");
            }
        }
    }
    assert!(2 * rounds_with_rows > rounds, "{name}: {rounds_with_rows}");
}

/// `full` is the run that stored it all. It is asked too.
fn check(sandbox: &Sandbox, full: &str, others: &[&str], rounds: usize) {
    let Truth { writes, pcs } = Truth::of(sandbox, full);
    let db = Database::open(sandbox.path("trace.db")).unwrap();
    let runs = [others, &[full]].concat();
    let random = &mut Rng::with_seed(pcs.len() as u64);
    for run in others {
        let all = numbers(
            &db,
            &format!("select step, address, old, new, pc from writes where run = '{run}'"),
        );
        let differs = all.iter().zip(&writes).find(|(replayed, stored)| replayed != stored);
        assert_eq!((differs, all.len()), (None, writes.len()), "{run}");
        let sums = format!(
            "select count(*), sum(pc % 1000003 * (step % 1009)) from steps where run = '{run}'"
        );
        let sum = (1..).zip(&pcs).map(|(step, pc)| pc % 1_000_003 * (step % 1009)).sum();
        assert_eq!(numbers(&db, &sums), [[pcs.len() as u64, sum]], "{run}");
    }
    let row = &|index: usize| writes[index][..].try_into().unwrap();
    let columns = &["step", "address", "old", "new", "pc"];
    check_table(
        &db,
        &Table { name: "writes", columns, count: writes.len(), row },
        &runs,
        rounds,
        random,
    );
    let row = &|index: usize| [index as u64 + 1, pcs[index], 0, 0, 0];
    let steps = Table { name: "steps", columns: &["step", "pc"], count: pcs.len(), row };
    check_table(&db, &steps, others, rounds / 2, random);
}

/// Records at each depth, and forks each with a poke at a snapshot's step and one at step 0.
fn check_recordings(sandbox: &Sandbox, record: &str, poke: &str) {
    for depth in ["inputs", "signals", "full"] {
        ok(sandbox, &format!("{record} --depth {depth} --name {depth}"));
    }
    check(sandbox, "full", &["inputs", "signals"], 14);
    for depth in ["signals", "full"] {
        ok(sandbox, &format!("fork {depth} --at 0 --set {poke}=2 --name early-{depth}"));
        ok(sandbox, &format!("fork early-{depth} --at 262144 --set {poke}=3 --name late-{depth}"));
        ok(sandbox, &format!("fork late-{depth} --at 400000 --set {poke}=3 --name fork-{depth}"));
    }
    check(sandbox, "fork-full", &["fork-signals"], 8);
    let db = Database::open(sandbox.path("trace.db")).unwrap();
    let pokes = format!(
        "select step from writes where run = 'fork-signals' and step in (0, 262144, 400000)
         and address = address_of('fork-signals', '{poke}')"
    );
    assert_eq!(numbers(&db, &pokes), [[0], [262_144], [400_000]]);
}

#[test]
fn a_story_has_the_same_rows_at_every_depth() {
    let record = "record zmachine original.z3 --symbols symbols.toml --input long.txt";
    check_recordings(&with_story(), record, "fuel");
}

#[test]
fn a_game_with_ticks_has_the_same_rows_at_every_depth() {
    let sandbox = with_story();
    sandbox.write("short.movie", "2 right\n9 left\n20 end\n");
    let record = "record dos RAIN.COM --symbols rain.toml --tick main_loop --input short.movie";
    check_recordings(&sandbox, record, "lives");
}

#[test]
fn a_script_with_pokes_has_the_same_rows_on_each_processor() {
    let sandbox = with_story();
    // A 386 has a snapshot only after four million steps.
    let steps = if std::env::var_os("TRACEDB_LONG").is_some() { 4_500_000 } else { 200_000 };
    let wait = format!("wait {steps} steps");
    let script = format!(
        "{wait}\npress right\nwait 60000 steps\npoke lives 2\nwait until bucket != 0\npoke IP 0x1DE\n{wait}\nstop\n"
    );
    sandbox.write("play.script", script);
    for cpu in ["80186", "386"] {
        for depth in ["signals", "full"] {
            let flags = format!("--cpu {cpu} --depth {depth} --name {depth}-{cpu}");
            ok(
                &sandbox,
                &format!("record dos RAIN.COM --symbols rain.toml --input play.script {flags}"),
            );
        }
        check(&sandbox, &format!("full-{cpu}"), &[&format!("signals-{cpu}")], 10);
    }
}

#[test]
fn runs_of_the_first_release_have_their_rows_too() {
    let sandbox = Sandbox::new();
    sandbox.write("trace.db", std::fs::read(project("tests/data/format-1/store.tracedb")).unwrap());
    for run in ["long-story", "dos"] {
        ok(&sandbox, &format!("deepen {run} --depth full --name deep-{run}"));
        check(&sandbox, &format!("deep-{run}"), &[run], 6);
    }
}

#[test]
#[ignore = "needs nasm"]
fn a_program_behind_page_tables_has_the_same_rows_at_every_depth() {
    for form in ["-DPAGED", "-DCOFF"] {
        let sandbox = Sandbox::new();
        assemble(&sandbox, "machines/dos/tests/dos/extended.asm", &[form], "GAME.EXE");
        for depth in ["inputs", "full"] {
            ok(&sandbox, &format!("record dos GAME.EXE --depth {depth} --name {depth}"));
        }
        check(&sandbox, "full", &["inputs"], 20);
    }
}

#[test]
#[ignore = "needs corpus/dos"]
fn a_compiler_has_the_same_rows_at_every_depth() {
    for cpu in ["80186", "386"] {
        let sandbox = Sandbox::new();
        sandbox.write("A.C", "main() { int i; for (i = 0; i < 9; i++) puts(\"hi\"); }\r\n");
        for entry in std::fs::read_dir(corpus("dos/msc51")).unwrap().map(Result::unwrap) {
            if entry.path().is_file() {
                sandbox.write(
                    entry.file_name().to_str().unwrap(),
                    std::fs::read(entry.path()).unwrap(),
                );
            }
        }
        for depth in ["inputs", "full"] {
            ok(
                &sandbox,
                &format!("record dos CL.EXE --cpu {cpu} --depth {depth} --name {depth} -- /c A.C"),
            );
        }
        check(&sandbox, "full", &["inputs"], 10);
    }
}
