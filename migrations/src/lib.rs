//! The schema of a store, as the numbered SQL files in `sql/`. A released file is never edited.

use rusqlite::Connection;
use rusqlite_migration::{M, Migrations};

/// SQLite's `application_id` of a store: "TRDB".
pub const APPLICATION_ID: u32 = 0x5452_4442;

const STEPS: &[M<'static>] = &[M::up(include_str!("../sql/0001_runs_and_blobs.sql"))];

/// The newest format, which is SQLite's `user_version`.
pub const FORMAT: u32 = STEPS.len() as u32;

/// Brings an empty database or an older store up to [`FORMAT`], in one transaction.
pub fn migrate(connection: &mut Connection) -> Result<(), rusqlite_migration::Error> {
    Migrations::from_slice(STEPS).to_latest(connection)
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn an_empty_database_becomes_the_newest_format() {
        let mut connection = Connection::open_in_memory().unwrap();
        migrate(&mut connection).unwrap();
        let pragma = |name| connection.pragma_query_value(None, name, |row| row.get::<_, u32>(0));
        assert_eq!(pragma("application_id").unwrap(), APPLICATION_ID);
        assert_eq!(pragma("user_version").unwrap(), FORMAT);
    }
}
