//! Rules, suites, a remake's symbol file, and the words of commands, such as positions.

#![no_main]

use tracedb_evidence::{Implemented, Shard, Suite};
use tracedb_fuzz::first_line;
use tracedb_model::{Position, Value};
use tracedb_process::Native;
use tracedb_query::diff::{Align, Condition, Rules};
use tracedb_replayer::Clue;

libfuzzer_sys::fuzz_target!(|bytes: &[u8]| {
    if let Ok(rules) = Rules::from_toml(bytes) {
        drop(rules.check());
        rules.list();
    }
    if let Ok(suite) = Suite::parse(bytes.into()) {
        suite.requirements();
        suite.exclusion("lamp", "lit");
    }
    drop(Implemented::read(bytes));
    drop(Native::default().read_symbols(bytes));

    let line = first_line(bytes);
    Value::parse(&line);
    drop(line.parse::<Align>());
    drop(line.parse::<Clue>());
    drop(line.parse::<Position>());
    drop(line.parse::<Shard>());
    if let Ok(condition) = line.parse::<Condition>() {
        condition.holds(&vec![Value::from(1); condition.signals().count()]);
    }
});
