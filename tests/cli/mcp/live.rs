//! Live machines, and the runs that are kept of them.

use serde_json::{Value, json};

use super::{Client, cli, with_stories};
use crate::support::{Sandbox, project};

const DOUBLER: &str = "\
+-+  +-------+  +-+
|I|>>|>@rM+sv|>>|O|
+-+  |^     <|  +-+
     +-------+
";

/// Keeps the machine, and checks that the run replays and ends with the values that it has now.
#[track_caller]
fn keep(sandbox: &Sandbox, client: &mut Client, name: &str, signals: &[&str]) -> Value {
    let (now, kept) = (
        client.ok("live_read", json!({ "signals": signals })),
        client.ok("live_keep", json!({ "name": name })),
    );
    assert_eq!((&kept["steps"], &kept["turns"]), (&now["step"], &now["turn"]), "{name}");
    sandbox.ok(&["replay", name]);
    for signal in signals {
        assert_eq!(
            cli(sandbox, &["get", name, signal])["value"],
            now["values"][signal],
            "{signal}"
        );
    }
    kept
}

fn route() -> Vec<String> {
    let route = std::fs::read_to_string(project("examples/demo/route.txt")).unwrap();
    route.lines().map(str::to_owned).collect()
}

#[test]
fn a_story_that_is_played_live_is_the_recorded_one() {
    let sandbox = Sandbox::new();
    let mut client = with_stories(&sandbox, &[]);
    let story =
        json!({ "machine": "zmachine", "program": "original.z3", "symbols": "symbols.toml" });
    let mut text = client.ok("live_open", story)["output"].as_str().unwrap().to_owned();
    for line in route() {
        client.ok("live_save", json!({ "name": "here" }));
        client.ok("live_send", json!({ "lines": ["drop lamp", "south"] }));
        client.ok("live_restore", json!({ "name": "here" }));
        text += client.ok("live_send", json!({ "lines": [line] }))["output"].as_str().unwrap();
    }
    assert_eq!(text, sandbox.exits(0, &["transcript", "original", "--raw"]).stdout);
    let draws = client.ok("live_events", json!({ "kind": "random", "offset": 0, "limit": 1000 }));
    let query = "SELECT step, turn, data->>'value' AS value FROM events
        WHERE run = 'original' AND kind = 'random'";
    let brief =
        |it: &Value| json!({ "step": it["step"], "turn": it["turn"], "value": it["value"] });
    let listed: Value = draws["events"].as_array().unwrap().iter().map(brief).collect();
    assert!(draws["total"].as_u64().unwrap() > 5);
    assert_eq!(listed, cli(&sandbox, &["sql", query]));
    assert_eq!(
        keep(&sandbox, &mut client, "live", &["fuel"])["digest"],
        sandbox.digest("original")
    );
    client.refuses("live_send", json!({ "lines": ["look"] }), "restore a save");
}

#[test]
fn a_condition_stops_at_its_first_step() {
    let sandbox = Sandbox::new();
    let mut client = with_stories(&sandbox, &[]);
    client.ok("live_open", json!({ "run": "original", "at": "turn:0" }));
    let cases = [
        ("fuel changes", "changes WHERE signal = 'fuel' AND step > 0"),
        ("moves >= 3 and location != 0", "changes WHERE signal = 'moves' AND value >= 3"),
        ("lamp.lit == true", "history('original', 'lamp.lit') WHERE value"),
        ("event random", "events WHERE kind = 'random'"),
    ];
    for (until, rows) in cases {
        client.ok("live_restore", json!({ "name": "start" }));
        let ran = client.ok("live_send", json!({ "lines": route(), "until": until }));
        let query = format!("SELECT min(step) AS step FROM {rows} AND run = 'original'");
        assert_eq!(ran["step"], cli(&sandbox, &["sql", &query])[0]["step"], "{until}");
        let unsent = ran["lines_not_sent"]["count"].as_u64().unwrap();
        assert_eq!((&ran["stopped"], &ran["turn"]), (&json!("until"), &json!(20 - unsent)));
        keep(&sandbox, &mut client, until, &["pc", "fuel"]);
    }
    assert_eq!(client.ok("live_run", json!({ "until": "moves >= 0" }))["steps_taken"], 1);
    let ran = client.ok("live_run", json!({ "until": "score > 999", "max_steps": 3 }));
    assert_eq!((&ran["stopped"], &ran["steps_taken"]), (&json!("max_steps"), &json!(3)));
    let ran = client.ok("live_run", json!({ "until": "score > 999" }));
    assert_eq!((&ran["stopped"], &ran["until_met"]), (&json!("needs_input"), &json!(false)));
    client.refuses("live_run", json!({ "until": "soon" }), "\"score changes\"");
    client.refuses("live_run", json!({ "until": "fule < 1" }), "did you mean `fuel`");
    client.refuses("live_click", json!({ "x": 1, "y": 1 }), "no mouse");
}

#[test]
fn every_command_takes_a_run_that_was_stopped() {
    let sandbox = Sandbox::new();
    let mut client = with_stories(&sandbox, &[]);
    client.ok("live_open", json!({ "run": "original", "at": "turn:7" }));
    for (name, fuel) in [("little", "1"), ("much", "0x40")] {
        client.ok("live_restore", json!({ "name": "start" }));
        client.ok("live_poke", json!({ "signal": "fuel", "value": fuel }));
        client.ok("live_send", json!({ "lines": ["down\nlook"] }));
        let kept = keep(&sandbox, &mut client, name, &["fuel", "location"]);
        assert_eq!(
            (&kept["outcome"], &kept["fork_of"]["run"]),
            (&json!("stopped"), &json!("original"))
        );
    }
    let bisection = client.ok("bisect", json!({ "left": "little", "right": "much" }));
    assert_eq!(bisection["first"]["turn"], 7);
    assert_eq!(cli(&sandbox, &["why", "much", "fuel", "--at", "turn:7"])["poked"], true);
    sandbox.ok(&["deepen", "much", "--name", "deep"]);
    sandbox.ok(&["replay", "deep"]);
    sandbox.ok(&["bisect", "much", "deep", "--thorough"]);
    sandbox.ok(&["fork", "much", "--at", "turn:8", "--name", "same"]);
    assert_eq!(sandbox.digest("same"), sandbox.digest("much"));

    client.ok("live_open", json!({ "run": "much" }));
    client.ok("live_watch", json!({ "signal": "u8[0x10]", "name": "flags" }));
    let up = client.ok("live_send", json!({ "lines": ["up"], "read": ["location"] }));
    assert_eq!(up["labels"]["location"], "Cottage");
    assert_eq!(keep(&sandbox, &mut client, "further", &["flags", "fuel"])["turns"], 10);
    assert_eq!(client.ok("live_close", json!({}))["open"][0]["live"], "m1");
    client.refuses("live_read", json!({ "live": "m2" }), "use m1 (zmachine");
}

#[test]
fn littleman_takes_its_input_whole_and_other_input_later() {
    let sandbox = Sandbox::new();
    sandbox.write("double.man", DOUBLER);
    let mut client = Client::start(&sandbox, &[]);
    let program =
        json!({ "machine": "littleman", "program": "double.man", "settings": { "limit": 500 } });
    client.ok("live_open", program);
    let sent = client.ok("live_send", json!({ "lines": ["1 2 3 4 5 6 7 8"], "max_steps": 0 }));
    assert_eq!((&sent["step"], &sent["lines_not_sent"]), (&json!(0), &Value::Null));
    let ran = client.ok("live_run", json!({ "until": "event output" }));
    assert_eq!(ran["output"].as_str().unwrap().trim(), "2");
    keep(&sandbox, &mut client, "one", &["man[0].a"]);
    client.ok("live_poke", json!({ "signal": "man[0].b", "value": 7 }));
    let ran = client.ok("live_send", json!({ "lines": ["50"] }));
    assert_eq!(ran["output"].as_str().unwrap().split_whitespace().last(), Some("100"));
    assert_eq!(ran["stopped"], "ended");
    keep(&sandbox, &mut client, "other", &["man[0].a"]);
    client.refuses("live_search", json!({ "value": 1 }), "no memory");
}

#[test]
fn a_dos_game_is_clicked_hooked_poked_and_kept() {
    let sandbox = Sandbox::new();
    let mut client = Client::start(&sandbox, &[&project("examples/dos")]);
    client.ok("live_open", json!({ "machine": "dos", "program": "COINS.COM" }));
    assert_eq!(client.ok("live_run", json!({ "max_steps": 100_000 }))["step"], 100_000);
    let hook = json!({ "address": "01DD:0160", "name": "random", "arguments": ["u16"] });
    client.ok("live_hook", hook);
    client.refuses("live_hook", json!({ "address": "0x100", "arguments": ["long"] }), "write i16");
    client.ok("live_watch", json!({ "signal": "u16[01DD:0110]", "name": "score" }));
    let clicked = client.ok("live_click", json!({ "x": 180, "y": 100, "read": ["score"] }));
    assert_eq!(
        (&clicked["values"]["score"], &clicked["new_events"]["call"]),
        (&json!(100), &json!(2))
    );
    client.ok("live_hook", json!({ "address": "01DD:0110", "name": "data" }));
    let calls = client.ok("live_events", json!({ "kind": "call" }));
    assert_eq!(calls["hooks_not_fired"], json!(["data"]));
    let calls = &calls["events"];
    // The seed 1 becomes 25173 + 13849.
    assert_eq!(
        (&calls[0]["arguments"], &calls[0]["result"]),
        (&json!([40]), &json!((39022 * 40) >> 16))
    );

    let before = client.ok("live_read", json!({}));
    client.refuses("live_send", json!({ "lines": ["tap up", "jump"] }), "line 2");
    let in_vain = json!({ "lines": ["tap up", "wait file NONE within 1s"] });
    client.refuses("live_send", in_vain, "has not moved");
    assert_eq!(client.ok("live_read", json!({})), before);

    let moved = json!({ "lines": ["tap left left left"], "until": "u16[01DD:0112] == 20" });
    assert_eq!(client.ok("live_send", moved)["until_met"], true);
    client.ok("live_poke", json!({ "signal": "score", "value": 4200 }));
    client.ok("live_send", json!({ "lines": ["wait until score == 4200"] }));
    keep(&sandbox, &mut client, "midway", &["score", "pc", "u16[01DD:0112]"]);
    let screen = |at| sandbox.ok(&["frame", "midway", "--raw", "--at", at]);
    assert_eq!(screen("frame:1"), screen("end"));
    let ended = client.ok("live_send", json!({ "lines": ["tap esc"] }));
    assert_eq!((&ended["output"], &ended["stopped"]), (&json!("4200\r\n"), &json!("ended")));
    assert_eq!(keep(&sandbox, &mut client, "whole", &["score"])["events"]["call"], 2);

    client.ok("live_open", json!({ "run": "midway", "symbols": "coins.toml" }));
    let lines = json!({ "lines": ["poke player[0] 3", "tap left"], "read": ["player[0]"] });
    assert_eq!(client.ok("live_send", lines)["values"]["player[0]"], 2);
    keep(&sandbox, &mut client, "named", &["player[0]"]);
}

#[test]
fn a_recorded_dos_position_sees_new_files_only_in_a_root() {
    // Opens A.TXT, and exits with the carry flag.
    const OPENER: &[u8] = b"\xB8\x00\x3D\xBA\x0F\x01\xCD\x21\xB8\x00\x4C\x14\x00\xCD\x21A.TXT\0";
    let sandbox = Sandbox::new();
    sandbox.write("game/OPEN.COM", OPENER);
    let mut client = Client::start(&sandbox, &[]);
    client.ok("record", json!({ "name": "none", "machine": "dos", "program": "game/OPEN.COM" }));
    sandbox.write("game/A.TXT", "the run found this missing");
    sandbox.write("game/B.TXT", "the run never asked for this");
    let mut ending = |open: Value, initial: u8| {
        client.ok("live_open", open);
        client.ok("live_poke", json!({ "signal": "u8[psp:010F]", "value": initial }));
        client.ok("live_run", json!({}))["ended"].take()
    };
    let in_root = json!({ "run": "none", "at": 1, "root": "game" });
    assert_eq!(ending(json!({ "run": "none", "at": 1 }), b'B'), "exit (code 1)");
    assert_eq!(ending(in_root.clone(), b'A'), "exit (code 1)");
    assert_eq!(ending(in_root, b'B'), "exit (code 0)");
    keep(&sandbox, &mut client, "found", &["AX"]);
}

#[test]
fn random_sessions_replay() {
    let sandbox = Sandbox::new();
    sandbox.write("double.man", DOUBLER);
    let mut client = Client::start(&sandbox, &[&project("examples"), "."]);
    let machines = [
        ("zmachine", "demo/original.z3", ["north", "look"], "global[3]", 300),
        ("littleman", "double.man", ["1 2", "3 4 5"], "man[0].a", 20),
        ("dos", "dos/COINS.COM", ["tap right", "click 9 9"], "u16[01DD:0110]", 400_000),
    ];
    let mut random = fastrand::Rng::with_seed(3);
    for (machine, program, lines, signal, steps) in machines {
        client.ok("live_open", json!({ "machine": machine, "program": program }));
        client.ok("live_send", json!({ "lines": lines, "max_steps": 5 }));
        for round in 0..6 {
            client.ok("live_save", json!({ "name": "here" }));
            for _ in 0..6 {
                let steps = if random.u8(..4) == 0 { 0 } else { random.u64(..steps) };
                match random.u8(..7) {
                    0 => client.ok("live_restore", json!({ "name": "here" })),
                    1 | 2 => {
                        client.ok("live_poke", json!({ "signal": signal, "value": random.u8(..) }))
                    }
                    3 => client.ok("live_run", json!({ "max_steps": steps })),
                    _ => client.ok("live_send", json!({ "lines": lines, "max_steps": steps })),
                };
            }
            let name = format!("{machine}-{round}");
            let kept = keep(&sandbox, &mut client, &name, &[signal]);
            if round % 2 == 1 {
                let at = random.u64(1..=kept["steps"].as_u64().unwrap());
                client.ok("live_open", json!({ "run": name, "at": at }));
            }
        }
    }
}
