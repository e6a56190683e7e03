//! What `live` needs of that release's helpers.

use tracedb::dos::{Session, Setup};
use tracedb::machine::{Machine, Symbols};
use tracedb::{Database, Position};

pub fn assert_replays(session: &Session) {
    let folder = tempfile::tempdir().unwrap();
    let db = Database::create(folder.path().join("kept.db")).unwrap();
    assert_eq!(db.keep("kept", session).unwrap().steps, session.step());
    assert_eq!(db.get("kept", "AX", Position::End).unwrap(), session.value("AX").unwrap());
}

/// The example game, with its hooks set.
pub fn coins() -> (Setup, Symbols) {
    let mut setup = Setup::open("examples/dos/COINS.COM", None).unwrap();
    let file = include_bytes!("../../examples/dos/coins.toml");
    let symbols = setup.start().unwrap().read_symbols(file).unwrap();
    setup.add_hooks(&symbols);
    (setup, symbols)
}
