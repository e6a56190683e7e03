//! An unchanged Chocolate Doom gives the values that the DOS original has.

use std::path::PathBuf;

use tracedb_process::{Native, Options};

use crate::trace;

fn variable(name: &str) -> std::ffi::OsString {
    std::env::var_os(name).unwrap_or_else(|| panic!("{name} is not set"))
}

/// The signal of a column of the table.
fn signal(column: &str) -> String {
    match column {
        "health" | "killcount" => format!("players[0].{column}"),
        "x" | "y" | "z" | "angle" => format!("players[0].mo.{column}"),
        _ => column.to_owned(),
    }
}

/// `CHOCOLATE_DOOM` names a build with debug information, or several with `:` between them.
#[test]
#[ignore = "needs shared, corpus/dos32/doom, $CHOCOLATE_DOOM"]
fn every_row_of_both_demos() {
    let table = PathBuf::from(variable("TRACEDB_SHARED")).join("dos32/doom-ticks.tsv");
    let table = std::fs::read_to_string(table).unwrap();
    let rows: Vec<Vec<_>> = table.lines().map(|line| line.split('\t').collect()).collect();
    let signals: Vec<_> = rows[0][1..].iter().map(|column| signal(column)).collect();
    let home = tempfile::tempdir().unwrap();
    let wad = home.path().join("DOOM1.WAD");
    let archive = PathBuf::from(variable("TRACEDB_CORPUS")).join("dos32/doom/wad.zip");
    let mut archive = zip::ZipArchive::new(std::fs::File::open(archive).unwrap()).unwrap();
    let mut unpacked = std::fs::File::create(&wad).unwrap();
    std::io::copy(&mut archive.by_name("DOOM1.WAD").unwrap(), &mut unpacked).unwrap();

    for program in std::env::split_paths(&variable("CHOCOLATE_DOOM")) {
        for (demo, ticks) in [("demo1", 5026), ("demo2", 3836)] {
            let mut native = Native::new("P_Ticker");
            signals.iter().for_each(|signal| native.watch(signal));
            let mut options = Options::new([program.as_os_str(), "-iwad".as_ref(), wad.as_ref()]);
            options
                .command
                .extend(["-nosound", "-nogui", "-nodraw", "-timedemo", demo].map(Into::into));
            options.environment.push(("SDL_VIDEODRIVER".into(), "dummy".into()));
            options.environment.push(("XDG_DATA_HOME".into(), home.path().into()));
            options.native = Some(native);
            let (collected, _) = trace(&options);
            assert_eq!(collected.events_of("tick").count(), ticks);
            let own_rows: Vec<_> = rows.iter().filter(|row| row[0] == demo).collect();
            assert!(own_rows.len() > ticks / 100);
            for row in own_rows {
                let tick = row[1].parse::<u64>().unwrap() + 1;
                let value = |signal: &String| collected.value_at(signal, tick).to_string();
                assert_eq!(signals.iter().map(value).collect::<Vec<_>>(), row[1..], "{program:?}");
            }
        }
    }
}
