//! A machine that tells nothing of single steps still has its writes and steps in SQL.

use tracedb_model::{Depth, Result};
use tracedb_query::sql::{Limits, Sql};

use crate::toy::{Bench, Settings, TURN_STEPS, at_depth, lines, truth};

fn rows(bench: &Bench, query: &str) -> Result<Vec<String>> {
    let mut rows = Vec::new();
    Sql::new(&bench.store, &bench.query, Limits::default())?.for_each_row(query, &mut |row| {
        rows.push(row.iter().map(ToString::to_string).collect::<Vec<_>>().join(" "));
        Ok(true)
    })?;
    Ok(rows)
}

#[test]
fn any_machine_has_writes_and_steps_at_every_depth() {
    let bench = Bench::new();
    let lines = lines(40);
    let truth = truth(&lines);
    let mut random = fastrand::Rng::with_seed(1);
    for depth in [Depth::Inputs, Depth::Signals, Depth::Full] {
        let run = bench.record(at_depth(&depth.to_string(), depth), Settings::default(), &lines);
        assert!(run.snapshot_count() > 5);
        for _ in 0..10 {
            let first = random.u64(..truth.step);
            let last = first + random.u64(..truth.step);
            let least = random.u64(..30);
            let within = format!("run = '{depth}' and step between {first} and {last}");

            let writes = truth
                .writes
                .iter()
                .filter(|it| (first..=last).contains(&it.step) && it.address >= least);
            let expected: Vec<_> =
                writes.map(|it| format!("{} {} {}", it.step, it.address, it.new)).collect();
            let query = format!(
                "select step, address, new from writes where {within} and address >= {least}"
            );
            assert_eq!(rows(&bench, &query).unwrap(), expected, "{query}");

            let steps =
                (first.max(1)..=last.min(truth.step)).map(|step| (step, (step - 1) % TURN_STEPS));
            let text =
                |(step, pc)| format!("{step} {pc} {}", if pc == 0 { "read" } else { "stir" });
            let expected: Vec<_> = steps.filter(|&(_, pc)| pc <= least).map(text).collect();
            let query =
                format!("select step, pc, instruction from steps where {within} and pc <= {least}");
            assert_eq!(rows(&bench, &query).unwrap(), expected, "{query}");
        }
    }
    let refusal = rows(&bench, "select * from calls").unwrap_err().to_string();
    assert!(refusal.contains("return_addresses"), "{refusal}");
}
