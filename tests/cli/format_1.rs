//! A store and a bundle of format 1. Every later release opens them, and they are never made again.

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
