//! A store and a bundle of format 1. Every later release opens them, and they are never made again.

use tracedb_store::Store;

use crate::support::{Sandbox, project};

fn copied(file: &str, name: &str) -> Sandbox {
    let sandbox = Sandbox::new();
    sandbox.write(name, std::fs::read(project(&format!("tests/data/format-1/{file}"))).unwrap());
    sandbox
}

#[test]
fn the_store_opens_whole_and_replays() {
    let sandbox = copied("store.tracedb", "trace.db");
    assert!(sandbox.ok(&["check"]).ends_with("ok: 8 runs"));
    let listed = sandbox.ok(&[
        "sql",
        "select name, steps, coalesce(digest, 'null') from runs",
        "--format",
        "csv",
    ]);
    let expected = std::fs::read_to_string(project("tests/data/format-1/runs.tsv")).unwrap();
    assert!(listed.lines().skip(1).eq(expected.replace('\t', ",").lines()), "{listed}");
    for run in ["story", "long-story", "fork", "littleman", "dos"] {
        sandbox.ok(&["replay", run]);
    }
    sandbox.ok(&["diff", "story", "process"]);
}

#[test]
fn the_store_gives_its_stored_and_its_replayed_values() {
    let sandbox = copied("store.tracedb", "trace.db");
    let values = [
        ("story", "score", "end", "50"),
        ("story", "lamp.parent", "turn:5", "5"),
        ("story", "pc", "634", "3256"),
        ("fork", "fuel", "turn:7", "9"),
        ("long-story", "u16[0x3e4]", "end", "0"),
        ("littleman", "output", "end", "600"),
        ("littleman", "pipe[1]", "5", r#"{"0":2}"#),
        ("dos", "score", "end", "200"),
        ("process", "score", "end", "50"),
        ("import", "saw", "500", "3"),
        ("import", "big", "end", "18446744073709551615"),
        ("import", "half", "end", "0.5"),
        ("import", "on", "end", "true"),
        ("import", "word", "end", "zß"),
        ("import", "gone", "9", "unknown"),
        ("incomplete", "x", "end", "2"),
    ];
    for (run, signal, at, value) in values {
        assert_eq!(sandbox.ok(&["get", run, signal, "--at", at]), value, "{run} {signal}");
    }
    assert_eq!(
        sandbox.exits(0, &["frame", "dos", "--at", "frame:1", "--raw"]).bytes.len(),
        320 * 200
    );
}

#[test]
fn the_bundle_passes_its_audit_and_is_queried() {
    let sandbox = copied("bundle.zip", "bundle.zip");
    sandbox.ok(&["audit", "bundle.zip", "--replay"]);
    assert_eq!(
        sandbox.ok(&["get", "last-light/route/win/remake", "score", "--db", "bundle.zip"]),
        "50"
    );
}

/// SQLite's `user_version`, from the file's header.
fn format_of(sandbox: &Sandbox) -> u8 {
    sandbox.read("trace.db")[63]
}

#[test]
fn reading_leaves_the_file_as_it_is_and_the_first_new_run_raises_its_format() {
    let sandbox = copied("store.tracedb", "trace.db");
    let before = sandbox.read("trace.db");
    sandbox.ok(&["check"]);
    sandbox.ok(&["replay", "dos"]);
    assert!(sandbox.read("trace.db") == before);
    assert_eq!(format_of(&sandbox), 1);
    sandbox.ok(&["fork", "dos", "--at", "end", "--name", "new"]);
    assert_eq!(format_of(&sandbox), 2);
    sandbox.ok(&["gc"]);
    assert!(sandbox.ok(&["check"]).ends_with("ok: 9 runs"));
    sandbox.ok(&["replay", "dos"]);
}

/// A DOS machine has so many pages that its states have another hash in format 2.
#[test]
fn old_and_new_snapshots_compare_by_their_states() {
    let sandbox = copied("store.tracedb", "trace.db");
    let open = |name: &str| Store::open(sandbox.path("trace.db")).unwrap().run(name).unwrap();
    let count = open("dos").snapshot_count();
    assert!(count >= 2, "{count}");
    let after_first = (open("dos").snapshot_mark(0).unwrap().0 + 1).to_string();
    sandbox.ok(&["fork", "dos", "--at", "0", "--name", "same"]);
    sandbox.ok(&["fork", "dos", "--at", &after_first, "--name", "mixed"]);
    let poke = "u8[0x90000]=1";
    sandbox.ok(&["fork", "dos", "--at", &after_first, "--set", poke, "--name", "poked"]);
    let [old, same, mixed, poked] = ["dos", "same", "mixed", "poked"].map(open);
    for index in 0..count {
        assert_ne!(old.snapshot_mark(index).unwrap(), same.snapshot_mark(index).unwrap());
        for (left, right) in [(&old, &same), (&old, &mixed), (&mixed, &same)] {
            assert!(left.has_same_state(index, right, index).unwrap());
            assert!(!left.has_same_state(index, right, (index + 1) % count).unwrap());
        }
        for left in [&old, &same, &mixed] {
            assert_eq!(left.has_same_state(index, &poked, index).unwrap(), index == 0);
        }
    }
    for run in ["same", "mixed", "poked"] {
        sandbox.ok(&["replay", run]);
    }
    assert!(!sandbox.ok(&["bisect", "dos", "same"]).contains("snapshots that differ"));
    assert!(sandbox.exits(1, &["bisect", "dos", "poked"]).stdout.contains("snapshots that differ"));
}

#[test]
fn an_old_run_does_not_know_its_written_files_and_a_run_made_from_it_does() {
    let sandbox = copied("store.tracedb", "trace.db");
    sandbox.ok(&["fork", "dos", "--at", "1000", "--name", "forked"]);
    sandbox.ok(&["deepen", "dos", "--watch", "u8[0x1ee0]", "--name", "deeper"]);
    let store = Store::open(sandbox.path("trace.db")).unwrap();
    assert_eq!(store.run("dos").unwrap().written_files(), None);
    for name in ["forked", "deeper"] {
        assert_eq!(store.run(name).unwrap().written_file("SCORE.DAT").unwrap(), [200, 0]);
    }
}
