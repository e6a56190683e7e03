//! SQL that asks again and again, in a join or through `value_at`, gives what one plain scan does.

use std::fmt::Write;

use serde_json::{Value, json};

use crate::support::Sandbox;

const STEPS: u64 = 70_000;

/// Two logs of more than one chunk, with signals of several densities, events, ticks and turns.
fn two_logs() -> Sandbox {
    let sandbox = Sandbox::new();
    for (seed, name) in [(1, "a"), (2, "b")] {
        let mut random = fastrand::Rng::with_seed(seed);
        let mut lines = String::new();
        for step in 0..STEPS {
            let mut add =
                |members: String| writeln!(lines, r#"{{"step": {step}, {members}}}"#).unwrap();
            add(format!(r#""pc": {}"#, random.u16(..)));
            match random.u8(..60) {
                0..6 => add(format!(r#""x": {}"#, random.u8(..4))),
                6 => add(format!(r#""007": "t{}", "7": 1.5"#, random.u8(..3))),
                7 => add(r#""x": null"#.to_owned()),
                8 => (0..2).for_each(|_| add(r#""event": "hit", "by": 1"#.to_owned())),
                9 => add(r#""event": "tick""#.to_owned()),
                10 if step > 0 => add(format!(r#""event": "input", "text": "go {step}""#)),
                11 => add(format!(
                    r#""event": "write", "address": 9, "bytes": "{:02X}""#,
                    random.u8(..)
                )),
                _ => {}
            }
        }
        sandbox.write("log.jsonl", lines);
        sandbox.ok(&["import", "log.jsonl", "--name", name]);
    }
    sandbox
}

fn rows(sandbox: &Sandbox, query: &str) -> Vec<Value> {
    sandbox.exits(0, &["sql", query, "--json"]).json().as_array().unwrap().clone()
}

/// A table `probe(n, at)`: steps that rise, fall, jump about, or lie outside the runs.
const PROBES: &str = "count(n) as (select 0 union all select n + 1 from count where n < 2000),
    probe(n, at) as materialized (select n, case
        when n < 700 then 65200 + n
        when n < 1000 then 1000 - n - 20
        when n < 1500 then n * 7919 % 70100
        else (n - 1500) * 131 end from count)";

#[test]
fn a_join_finds_what_one_with_a_copy_of_the_table_finds() {
    let sandbox = two_logs();
    let joins = [
        ("changes", "t.run = 'a' and t.signal = 'pc'", "t.step = at"),
        ("changes", "t.run = 'a'", "t.step = at"),
        ("changes", "t.signal = 'x'", "t.step = at"),
        ("changes", "t.run = 'b' and t.signal = 'x'", "t.step between at - 3 and at + 9"),
        (
            "changes",
            "t.run = 'a' and t.step > 100",
            "t.step = at and t.signal = iif(n % 2, 'x', 'pc')",
        ),
        ("changes", "t.run = 'a' and t.signal = '007'", "(t.step = at or t.step = at + 1)"),
        ("events", "t.run = 'a'", "t.step = at"),
        ("events", "t.kind = 'hit'", "t.turn = at"),
        ("events", "t.run = 'b'", "t.step = at and t.turn = at / 60"),
        ("turns", "t.run = 'a'", "t.turn = at"),
        ("turns", "t.run = 'a'", "t.step > at and t.step < at + 5"),
        ("ticks", "t.run = 'b'", "t.step = at"),
        ("ticks", "true", "t.tick = at"),
        ("history('a', 'x')", "true", "t.step = at"),
        ("signals", "t.run = 'a'", "t.signal = iif(n % 3, 'x', iif(n % 2, '007', 'none'))"),
        ("signals", "true", "t.signal = cast(n as integer)"),
    ];
    for (table, part, on) in joins {
        let mut joined = rows(
            &sandbox,
            &format!(
                "with {PROBES} select n, t.* from probe cross join {table} t where {part} and {on}"
            ),
        );
        // Only the rows near some probe are copied, since a join on a range tries every pair.
        let near = if on.contains("t.step = at") || !on.contains("step") {
            "true"
        } else {
            "t.step + 0 > 65000 or t.step + 0 < 400"
        };
        let plain_part = part.replace("t.run", "+t.run").replace("t.signal", "+t.signal");
        let mut plain = rows(&sandbox, &format!(
            "with {PROBES}, copy as materialized (select * from {table} t where {plain_part} and ({near}))
             select n, t.* from probe cross join copy t where {on}"
        ));
        if near != "true" {
            joined.retain(|row| !(400..=65_000).contains(&row["step"].as_u64().unwrap()));
        }
        joined.sort_by_cached_key(Value::to_string);
        plain.sort_by_cached_key(Value::to_string);
        assert!(!plain.is_empty() && joined == plain, "{table} where {part} and {on}");
    }
}

#[test]
fn a_subquery_finds_the_next_change() {
    let sandbox = two_logs();
    let of_x = "from changes where run = 'a' and signal = 'x'";
    let steps = rows(&sandbox, &format!("select step {of_x}"));
    let next = format!("select step {of_x} and step > at order by step limit 1");
    let found = rows(&sandbox, &format!("with {PROBES} select at, ({next}) as next from probe"));
    assert_eq!(found.len(), 2001);
    for row in found {
        let passed = steps.partition_point(|it| it["step"].as_i64() <= row["at"].as_i64());
        assert_eq!(row["next"].as_i64(), steps.get(passed).and_then(|it| it["step"].as_i64()));
    }
}

#[test]
fn conditions_on_names_leave_just_their_rows() {
    let sandbox = Sandbox::new();
    sandbox.write("log.csv", "x,y\n1,2\n");
    for name in ["a", "b"] {
        sandbox.ok(&["import", "log.csv", "--name", name]);
    }
    let count = |part: &str| rows(&sandbox, &format!("select 1 from {part}")).len();
    assert_eq!(count("changes where run = 'a' and signal = 'x'"), 1);
    assert_eq!(count("changes where run = 'a' and run = 'b'"), 0);
    assert_eq!(count("changes where signal = 'x' and signal = 'y'"), 0);
    assert_eq!(count("changes where run = 'A' or signal = 'X'"), 0);
    assert_eq!(count("signals where name = 'y' and run = 'b'"), 1);
    assert_eq!(count("runs where run = 'b'"), 1);
    sandbox.write("log.csv", "x,y\n1,3\n");
    sandbox.ok(&["import", "log.csv", "--name", "c"]);
    assert_eq!(count("runs one join runs other using (digest)"), 5);
}

#[test]
fn value_at_gives_the_last_change_in_any_order_of_steps() {
    let sandbox = two_logs();
    for signal in ["pc", "x", "007", "u8[9]"] {
        let changes = rows(&sandbox, &format!("select step, value from history('a', '{signal}')"));
        // A log's memory is read again from its start for each step backwards.
        let some = if signal == "u8[9]" { "n < 720 or n > 1500" } else { "true" };
        let found = rows(
            &sandbox,
            &format!(
                "with {PROBES} select at, value_at('a', '{signal}', at) as value from probe
             where at >= 0 and at < {STEPS} and ({some})"
            ),
        );
        assert!(found.len() > 1000 && changes.len() > 500, "{signal}");
        for row in found {
            let passed = changes.partition_point(|it| it["step"].as_u64() <= row["at"].as_u64());
            let plain =
                passed.checked_sub(1).map_or(json!(null), |last| changes[last]["value"].clone());
            assert_eq!(row["value"], plain, "{signal} at {}", row["at"]);
        }
    }
    sandbox.refuses(&["sql", &format!("select value_at('a', 'x', {STEPS})")], "past the end");
    sandbox.refuses(&["sql", "select value_at('a', 'x', -1)"], "no position");
}
