//! Ticks and movies on machines, with the real-time game of `examples/rain`.

use serde_json::{Value, json};

use crate::mcp::client::Client;
use crate::support::{Sandbox, project};

const RECORD: &str = "record dos RAIN.COM --symbols rain.toml";
/// Holds right for a little over 100 ms of the machine's time, and then left.
const SCRIPT: &str = "wait 200ms\nhold right 110ms\nwait 100ms\nhold left 300ms\nwait 1s\nstop\n";

pub fn with_rain() -> Sandbox {
    let sandbox = Sandbox::new();
    for file in ["RAIN.COM", "rain.toml", "remake.c", "movies/rim.movie"] {
        let name = file.trim_start_matches("movies/");
        sandbox.write(name, std::fs::read(project(&format!("examples/rain/{file}"))).unwrap());
    }
    sandbox
}

fn ok(sandbox: &Sandbox, line: &str) -> String {
    sandbox.ok(&Vec::from_iter(line.split(' ')))
}

fn refuses(sandbox: &Sandbox, line: &str, cause: &str) {
    sandbox.refuses(&Vec::from_iter(line.split(' ')), cause);
}

fn json_of(sandbox: &Sandbox, line: &str) -> Value {
    serde_json::from_str(&ok(sandbox, &format!("--json {line}"))).unwrap()
}

fn value(sandbox: &Sandbox, run: &str, signal: &str, tick: u64) -> Value {
    json_of(sandbox, &format!("get {run} {signal} --at tick:{tick}"))["value"].take()
}

fn with_rim() -> Sandbox {
    let sandbox = with_rain();
    ok(&sandbox, &format!("{RECORD} --tick main_loop --input rim.movie --name rim"));
    sandbox
}

#[test]
fn a_tick_is_the_state_before_its_keys_act() {
    let sandbox = with_rim();
    let shown = json_of(&sandbox, "show rim");
    assert_eq!(shown["ticks"], 300);
    assert_eq!(shown["outcome"]["status"], "stopped");
    for (tick, bucket) in [(1, 140), (70, 140), (71, 144), (77, 168), (78, 168), (300, 168)] {
        assert_eq!(value(&sandbox, "rim", "bucket", tick), bucket, "{tick}");
    }
    let held = "select min(tick) first, max(tick) last from ticks where keys = 'right'";
    assert_eq!(sandbox.run(&["--json", "sql", held]).json(), json!([{ "first": 70, "last": 76 }]));
    ok(&sandbox, "replay rim");
}

#[test]
fn a_run_of_a_timed_script_becomes_a_movie_that_plays_the_same_game() {
    let sandbox = with_rain();
    sandbox.write("timed.txt", SCRIPT);
    ok(&sandbox, &format!("{RECORD} --input timed.txt --name timed"));
    refuses(&sandbox, "movie timed", "deepen");
    ok(&sandbox, "deepen timed --tick main_loop --name ticked");
    ok(&sandbox, "movie ticked -o timed.movie");
    let movie = String::from_utf8(sandbox.read("timed.movie")).unwrap();
    assert!(movie.contains(" right\n") && movie.contains(" left\n"), "{movie}");
    ok(&sandbox, &format!("{RECORD} --tick main_loop --input timed.movie --name played"));
    let ticks = json_of(&sandbox, "show ticked")["ticks"].as_u64().unwrap();
    assert_eq!(json_of(&sandbox, "show played")["ticks"], ticks);
    assert_ne!(value(&sandbox, "played", "bucket", ticks), 140);
    let buckets = |run: &str| {
        let each = "select value_at(run, 'bucket', step) from ticks where run =";
        sandbox.ok(&["sql", &format!("{each} '{run}'")])
    };
    assert_eq!(buckets("ticked"), buckets("played"));
}

#[test]
fn a_fork_goes_on_with_another_movie() {
    let sandbox = with_rim();
    sandbox.write("back.movie", "73 left\n76 -\n100 end\n");
    ok(&sandbox, "fork rim --at tick:73 --input back.movie --name back");
    for (tick, bucket) in [(73, 152), (74, 148), (100, 140)] {
        assert_eq!(value(&sandbox, "back", "bucket", tick), bucket, "{tick}");
    }
    ok(&sandbox, "replay back");
    ok(&sandbox, "fork rim --at tick:73 --set bucket=0 --name poked");
    assert_eq!(value(&sandbox, "poked", "bucket", 300), 16);
}

#[test]
fn sampled_watches_have_the_values_of_every_tick() {
    let sandbox = with_rim();
    ok(&sandbox, &format!("{RECORD} --tick main_loop --input rim.movie --sample --name sampled"));
    let state = |run: &str| {
        let each = "select value_at(run, 'seed', step), value_at(run, 'bucket', step) from ticks";
        sandbox.ok(&["sql", &format!("{each} where run = '{run}'")])
    };
    assert_eq!(state("sampled"), state("rim"));
    ok(&sandbox, "replay sampled");
}

#[test]
fn probe_suggests_an_address_that_is_reached_once_in_each_pass() {
    let sandbox = with_rain();
    let probed = json_of(&sandbox, "probe RAIN.COM --limit 3000000");
    let place = probed["main_loops"][0]["place"].as_str().unwrap();
    assert_eq!(place, "01DD:01DE");
}

#[test]
fn a_story_has_ticks_too() {
    let sandbox = Sandbox::new();
    sandbox.ok(&["demo"]);
    ok(&sandbox, "deepen demo-original --tick BurnLamp --name ticked");
    let fuel = |tick| value(&sandbox, "ticked", "fuel", tick).as_i64().unwrap();
    assert!(json_of(&sandbox, "show ticked")["ticks"].as_u64().unwrap() > 3);
    assert!(fuel(1) > json_of(&sandbox, "get ticked fuel")["value"].as_i64().unwrap());
}

#[test]
fn wrong_ticks_and_movies_name_their_cause() {
    let sandbox = with_rain();
    sandbox.write("bad.movie", "# keys\r\n3 left\r\n5 lefft\r\n");
    sandbox.write("back.movie", "5 left\n3 right\n");
    for (flags, cause) in [
        ("--input rim.movie", "needs --tick"),
        ("--ticks 5", "needs --tick"),
        ("--tick main_lop", "main_loop"),
        ("--tick main_loop --input bad.movie", "line 3"),
        ("--tick main_loop --input back.movie", "line 2"),
        ("--tick psp:0400 --limit 100000", "no tick came"),
    ] {
        refuses(&sandbox, &format!("{RECORD} --name wrong --replace {flags}"), cause);
    }
}

#[test]
fn a_live_machine_follows_a_movie_and_runs_on_with_its_last_keys() {
    let sandbox = with_rain();
    let mut client = Client::start(&sandbox, &["."]);
    let open = json!({ "machine": "dos", "program": "RAIN.COM", "symbols": "rain.toml", "tick": "main_loop" });
    client.ok("live_open", open);
    let sent =
        client.ok("live_send", json!({ "lines": ["3 right", "5 left"], "read": ["bucket"] }));
    assert_eq!((&sent["tick"], &sent["values"]["bucket"]), (&json!(5), &json!(148)), "{sent}");
    let ran = client.ok("live_run", json!({ "until": "bucket == 100" }));
    assert_eq!(ran["tick"], 16, "{ran}");
    client.ok("live_keep", json!({ "name": "kept" }));
    assert_eq!(value(&sandbox, "kept", "bucket", 16), 104);
    ok(&sandbox, "replay kept");
}

/// Has the run `strict`, of a RAIN.COM whose bucket is a pixel narrower.
fn with_patched_game() -> Sandbox {
    const CMP_AX_40: [u8; 3] = [0x83, 0xF8, 40];
    let sandbox = with_rim();
    let mut game = sandbox.read("RAIN.COM");
    let at = game.windows(3).position(|bytes| bytes == CMP_AX_40).unwrap();
    game[at + 2] = 39;
    sandbox.write("STRICT.COM", game);
    let strict = RECORD.replace("RAIN", "STRICT");
    ok(&sandbox, &format!("{strict} --tick main_loop --input rim.movie --name strict"));
    sandbox
}

#[test]
fn explain_gives_each_sides_write_and_the_branch_that_decided_it() {
    let sandbox = with_patched_game();
    let explained = sandbox.exits(1, &["--json", "explain", "rim", "strict"]).json();
    assert_eq!(explained["first"]["tick"], 93);
    let first = json!({ "what": explained["first"]["what"], "left": explained["left"], "right": explained["right"] });
    let signals = [&first, &explained["also"][0]];
    let of = |what: &str| *signals.iter().find(|signal| signal["what"] == what).unwrap();
    let [scored, not_scored] = ["left", "right"].map(|side| &of("score")[side]);
    assert_eq!((&scored["wrote"], &scored["new"]), (&json!(true), &json!(20)));
    assert_eq!((&not_scored["wrote"], &not_scored["new"]), (&json!(false), &json!(10)));
    // The next drop misses the bucket in the same pass.
    for (side, taken, offset) in [(scored, false, 40), (&of("lives")["right"], true, 64)] {
        let branch = side["branches"].as_array().unwrap().last().unwrap();
        assert_eq!(branch["values"], json!([["AX", offset]]), "{branch}");
        assert_eq!((&branch["taken"], &branch["routine"]), (&json!(taken), &json!("move_drop")));
    }
    assert_eq!(json_of(&sandbox, "explain rim rim")["equal"], true);
}

#[test]
fn shrink_cuts_a_movie_at_the_difference_and_drops_the_keys_that_do_not_matter() {
    let sandbox = with_patched_game();
    sandbox.write("long.movie", "3 space\n9 -\n70 right\n77 -\n80 a\n200 left\n300 end\n");
    for (name, game) in [("one", "RAIN"), ("two", "STRICT")] {
        let record = RECORD.replace("RAIN", game);
        ok(&sandbox, &format!("{record} --tick main_loop --input long.movie --name {name}"));
    }
    ok(&sandbox, "shrink one two");
    assert_eq!(sandbox.read("shrunk.movie"), b"70 right\n77 -\n93 end\n");
}

#[test]
fn shrink_stops_a_script_at_the_difference() {
    let sandbox = with_patched_game();
    let script = "frame\nwait until score == 10\npoke bucket 168\nwait 1s\nframe\nwait 1s\nstop\n";
    sandbox.write("timed.txt", script);
    for (name, game) in [("one", "RAIN"), ("two", "STRICT")] {
        let record = RECORD.replace("RAIN", game);
        ok(&sandbox, &format!("{record} --input timed.txt --name {name}"));
    }
    assert_eq!(json_of(&sandbox, "shrink one two")["minimal"], true);
    let shrunk = String::from_utf8(sandbox.read("shrunk.txt")).unwrap();
    assert!(shrunk.ends_with("wait 1s\nstop\n") && !shrunk.contains("frame"), "{shrunk}");
    assert_eq!(json_of(&sandbox, "shrink one two --time-limit 0")["minimal"], false);
}
