//! The schema of a store, as the numbered SQL files in `sql/`. A released file is never edited.

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

/// SQLite's `application_id` of a store: "TRDB".
pub const APPLICATION_ID: u32 = 0x5452_4442;

const STEPS: &[M<'static>] = &[
    M::up(include_str!("../sql/0001_runs_and_blobs.sql")),
    M::up(include_str!("../sql/0002_page_trees_and_written_files.sql")),
];

/// The newest format, which is SQLite's `user_version`.
pub const FORMAT: u32 = STEPS.len() as u32;

/// The oldest format that has today's tables. Such a store is read as it is, so it may be read-only,
/// and is migrated only when a run is written to it.
pub const READ_AS_IS_FORMAT: u32 = 1;

/// Brings an empty database or an older store up to [`FORMAT`], in one transaction.
pub fn migrate(connection: &mut Connection) -> Result<(), rusqlite_migration::Error> {
    Migrations::from_slice(STEPS).to_latest(connection)
}

#[cfg(test)]
mod tests {
    use rusqlite::types::Value;

    use super::*;

    #[test]
    fn an_empty_database_becomes_the_newest_format() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection).unwrap();
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        assert_eq!(pragma("application_id").unwrap(), APPLICATION_ID);
        assert_eq!(pragma("user_version").unwrap(), FORMAT);
    }

    /// The released store of format 1, taken through today's steps and then through `later` ones.
    fn migrate_format_1(later: &[&'static str]) -> (bool, u32, [Vec<Vec<Value>>; 2]) {
        let folder = tempfile::tempdir().unwrap();
        let path = folder.path().join("store.db");
        let released = concat!(env!("CARGO_MANIFEST_DIR"), "/../tests/data/format-1/store.tracedb");
        std::fs::copy(released, &path).unwrap();
        let rows = |connection: &Connection| {
            let query = "SELECT name, checksum, manifest FROM runs
                         UNION ALL SELECT hash, links, data FROM blobs";
            let mut statement = connection.prepare(query).unwrap();
            let rows = statement.query_map([], |row| (0..3).map(|at| row.get(at)).collect());
            rows.unwrap().collect::<Result<_, _>>().unwrap()
        };
        let mut connection = Connection::open(&path).unwrap();
        let before = rows(&connection);
        let steps = STEPS.iter().cloned().chain(later.iter().map(|step| M::up(step)));
        let succeeded = Migrations::new(steps.collect()).to_latest(&mut connection).is_ok();
        drop(connection);
        let connection = Connection::open(&path).unwrap();
        let format = connection.pragma_query_value(None, "user_version", |row| row.get(0));
        (succeeded, format.unwrap(), [before, rows(&connection)])
    }

    #[test]
    fn a_released_store_goes_through_a_later_step_whole() {
        let (succeeded, format, [before, after]) =
            migrate_format_1(&["ALTER TABLE runs ADD COLUMN note TEXT"]);
        assert_eq!((succeeded, format), (true, FORMAT + 1));
        assert!(before.len() > 8 && before == after);
    }

    #[test]
    fn a_step_that_fails_undoes_those_before_it() {
        let (succeeded, format, [before, after]) =
            migrate_format_1(&["DELETE FROM blobs", "DELETE FROM runs; SELECT * FROM missing"]);
        assert_eq!((succeeded, format), (false, 1));
        assert!(before.len() > 8 && before == after);
    }
}
