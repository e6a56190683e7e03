//! The tests and examples of the library at the release of commit d1822ae, as they stood.
//! They are never changed: if one stops building or passing, the API has broken.

mod live;
mod signatures;
mod support;

#[test]
fn the_example_of_the_crate() -> Result<(), Box<dyn std::error::Error>> {
    use tracedb::{Database, Position, Program};

    let folder = tempfile::tempdir()?;
    let db = Database::create(folder.path().join("parity.db"))?;
    let route = std::fs::read_to_string("examples/demo/route.txt")?;

    db.record("original", &Program::story("examples/demo/original.z3", 1)?, route.lines())?;
    // A remake of yours is `Program::command([env!("CARGO_BIN_EXE_remake")])`.
    db.record("remake", &Program::story("examples/demo/remake.z3", 1)?, route.lines())?;

    assert_eq!(db.get("original", "score", Position::End)?, 50.into());
    let verdict = db.diff("original", "remake")?;
    assert_eq!(verdict.first.map(|first| first.turn), Some(7));
    Ok(())
}
