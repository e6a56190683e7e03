//! Uses each function of `Database` and `Program`, with the types that the release gave them.

use std::collections::BTreeMap;

use tracedb::{
    Bisection, Cause, Compared, Database, Depth, Difference, ErrorKind, Outcome, Position, Program,
    Result, RunInfo, RunStatus, Value, Verdict,
};

#[test]
fn each_call_has_its_types_and_its_answer() -> Result<()> {
    let folder = tempfile::tempdir().unwrap();
    let path = folder.path().join("parity.db");
    let db: Database = Database::create(&path)?;
    let route = std::fs::read_to_string("examples/demo/route.txt").unwrap();
    for name in ["original", "remake"] {
        let story = Program::story(format!("examples/demo/{name}.z3"), 1_u32)?;
        let story = story.depth(Depth::Signals).symbols("examples/demo/symbols.toml")?;
        let RunInfo { steps, turns, status, digest, outcome, tags, .. } =
            db.record(name, &story, route.lines())?;
        let _: (u64, Option<String>, BTreeMap<String, String>) = (steps, digest, tags);
        let Outcome { status: _, message: _, failed } = outcome.unwrap();
        assert!(turns == 20_u64 && status == RunStatus::Complete && !failed);
    }

    let db = Database::open(&path)?;
    let fuel: Value = db.get("remake", "fuel", Position::Turn(7_u64))?;
    assert_eq!(fuel, db.get("remake", "fuel", 635_u64)?);
    let history: Vec<(u64, Value)> = db.history("remake", "fuel")?;
    assert!(history.contains(&(635, 21.into())));
    let printed: Vec<u8> = db.transcript("original")?;
    assert!(String::from_utf8_lossy(&printed).contains("Taken."));
    let rows: Vec<Vec<Value>> = db.sql("select count(*) from runs")?;
    assert_eq!(rows, [[2.into()]]);

    let Verdict { equal, first, compared, accepted, .. } = db.diff("original", "remake")?;
    let Difference { left_step, right_step, turn, what, right, .. } = first.unwrap();
    let Compared { steps, turns, signals, draws, .. } = compared;
    let _: [u64; 6] = [left_step, accepted, steps, turns, signals, draws];
    assert!(
        !equal && right_step == 635_u64 && turn == 7_u64 && what == "global[3]" && right == fuel
    );
    let rules = "[[ignore]]\nwhat = 'fuel'\nreason = 'it is private'";
    assert_ne!(db.diff_with("original", "remake", rules)?.first.unwrap().what, what);
    let Bisection { equal, first, .. } = db.bisect("original", "remake")?;
    assert!(!equal && first.is_some());
    let Cause { step, turn, old, instruction, .. } = db.why("remake", "fuel", 635_u64)?;
    assert_eq!((step, turn, old), (635_u64, 7_u64, 24.into()));
    let pc: Option<u64> = instruction.unwrap().pc;
    assert_eq!(pc, Some(0xCB8));

    let doubler = Program::littleman("examples/double.man", 1000_u64)?;
    db.record("doubler", &doubler, ["4"])?;
    let echo = Program::command(["cat"]).preamble(Vec::<String>::new());
    db.record("echo", &echo, Vec::<String>::new())?;
    let imported: RunInfo = db.import("log", "examples/logs/reference.log")?;
    db.remove(&imported.name)?;
    let runs: Vec<RunInfo> = db.runs()?;
    assert_eq!(runs.len(), 4);
    assert_eq!(db.get("log", "A", Position::End).unwrap_err().kind(), ErrorKind::NotFound);
    Ok(())
}
