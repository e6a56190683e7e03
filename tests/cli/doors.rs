//! One request gets one answer, through the library, `--json`, MCP and HTTP.

use serde::Serialize;
use serde::de::DeserializeOwned;
use serde_json::{Value, json};
use tracedb::{Database, Operation, request};

use crate::mcp::client::Client;
use crate::support::{Sandbox, project};
use crate::view::Served;

/// What a door gives in a shape of its own, under the same name: in words, as a list, or in part.
const RESHAPED: [&str; 7] =
    ["/outcome", "/ranges", "/apart", "/parting", "/uncompared", "show b/symbols", "show b/events"];

/// A request, in the words of each door that has it.
struct Row {
    /// The request's JSON, which is also the tool's arguments.
    request: Value,
    library: fn(&Database, Value) -> Value,
    command: &'static str,
    tool: Option<Abridged>,
    route: Option<Abridged>,
}

/// A door that cuts an answer to size: its tool or route, and where in its reply the answer lies.
struct Abridged(&'static str, &'static str);

fn call<R: Operation<Answer: Serialize> + DeserializeOwned>(
    db: &Database,
    request: Value,
) -> Value {
    let request: R = serde_json::from_value(request).unwrap();
    json!(db.call(request).unwrap())
}

fn row<R: Operation<Answer: Serialize> + DeserializeOwned>(
    command: &'static str,
    request: Value,
) -> Row {
    Row { request, library: call::<R>, command, tool: None, route: None }
}

impl Row {
    fn tool(self, name: &'static str, pointer: &'static str) -> Self {
        Self { tool: Some(Abridged(name, pointer)), ..self }
    }

    fn route(self, path: &'static str, pointer: &'static str) -> Self {
        Self { route: Some(Abridged(path, pointer)), ..self }
    }
}

fn rows() -> Vec<Row> {
    let fuel = json!({ "run": "b", "signal": "fuel", "at": "turn:7" });
    let pair = json!({ "left": "a", "right": "b" });
    let record = json!({ "name": "new", "replace": true, "machine": "dos", "program": "RAIN.COM",
        "symbols": "rain.toml", "tick": "main_loop", "input_file": "rim.movie" });
    let fork =
        json!({ "run": "a", "at": "turn:3", "name": "new", "replace": true, "set": { "fuel": 9 } });
    vec![
        row::<request::Runs>("runs", json!({})).tool("runs", "/runs").route("runs", "/runs"),
        row::<request::Show>("show b", json!({ "run": "b" })).tool("show", "").route("run?run=b", ""),
        row::<request::Signals>("signals b --changed", json!({ "run": "b", "changing": true }))
            .tool("signals", "/signals"),
        row::<request::Get>("get b fuel --at turn:7", fuel.clone()).tool("get", ""),
        row::<request::History>("history b fuel", json!({ "run": "b", "signal": "fuel" }))
            .tool("history", "/changes"),
        row::<request::Why>("why b fuel --at turn:7", fuel)
            .tool("why", "")
            .route("why?run=b&signal=fuel&at=turn:7", "/0"),
        row::<request::Why>(
            "why b location --at turn:4 --chain",
            json!({ "run": "b", "signal": "location", "at": "turn:4", "chain": true }),
        )
        .tool("why", ""),
        row::<request::Trace>("trace b --from 620 --to 640", json!({ "run": "b", "from": 620, "to": 640 }))
            .tool("trace", "/steps"),
        row::<request::Transcript>("transcript b", json!({ "run": "b" })).tool("transcript", "/turns"),
        row::<request::Diff>("diff a b", pair.clone())
            .tool("diff", ""),
        row::<request::Diff>("diff a b --all", json!({ "left": "a", "right": "b", "all": true }))
            .route("diff?left=a&right=b", ""),
        row::<request::Bisect>("bisect a b", pair).tool("bisect", ""),
        row::<request::Search>(
            "search rain tick:70=140 tick:71=144",
            json!({ "run": "rain", "clues": ["tick:70=140", "tick:71=144"] }),
        )
        .tool("search", ""),
        row::<request::Dump>("dump rain --at tick:9 -o ram", json!({ "run": "rain", "at": "tick:9" }))
            .tool("dump", ""),
        row::<request::Movie>("movie rain", json!({ "run": "rain" })).tool("movie", ""),
        row::<request::Replay>("replay a", json!({ "run": "a" })),
        row::<request::Check>("check", json!({})),
        row::<request::Record>(
            "record dos RAIN.COM --symbols rain.toml --tick main_loop --input rim.movie --name new --replace",
            record,
        )
        .tool("record", ""),
        row::<request::Fork>("fork a --at turn:3 --set fuel=9 --name new --replace", fork).tool("fork", ""),
    ]
}

/// Counts the values that both have, and panics unless each is the same. A door may spell a number.
fn count_agreeing(whole: &Value, abridged: &Value, path: &str) -> usize {
    match (whole, abridged) {
        _ if RESHAPED.iter().any(|end| path.ends_with(end)) => 0,
        (Value::Object(whole), Value::Object(abridged)) => {
            let shared = abridged.iter().filter_map(|(key, it)| Some((key, whole.get(key)?, it)));
            shared.map(|(key, all, part)| count_agreeing(all, part, &format!("{path}/{key}"))).sum()
        }
        (Value::Array(whole), Value::Array(abridged)) => {
            assert_eq!(whole.len(), abridged.len(), "{path}");
            whole.iter().zip(abridged).map(|(all, part)| count_agreeing(all, part, path)).sum()
        }
        // The viewer gives an instruction's parts together.
        (Value::String(_), Value::Object(parts)) if path.ends_with("/instruction") => {
            count_agreeing(whole, &parts["instruction"], path)
        }
        (Value::Number(number), Value::String(text)) => {
            assert_eq!(number.to_string(), *text, "{path}");
            1
        }
        _ => {
            assert_eq!(whole, abridged, "{path}");
            1
        }
    }
}

/// The store has the stories `a` and `b`, and the game `rain`.
fn with_runs() -> Sandbox {
    let sandbox = crate::ticks::with_rain();
    let [route, symbols] =
        ["route.txt", "symbols.toml"].map(|it| project(&format!("examples/demo/{it}")));
    for (name, story) in [("a", "original"), ("b", "remake")] {
        let story = project(&format!("examples/demo/{story}.z3"));
        sandbox.ok(&[
            "record",
            "zmachine",
            &story,
            "--input",
            &route,
            "--symbols",
            &symbols,
            "--name",
            name,
        ]);
    }
    let rain =
        "record dos RAIN.COM --symbols rain.toml --tick main_loop --input rim.movie --name rain";
    sandbox.ok(&Vec::from_iter(rain.split(' ')));
    sandbox
}

/// The library reads paths from this process's folder, which all tests share.
fn with_whole_paths(mut request: Value, sandbox: &Sandbox) -> Value {
    for key in ["program", "symbols", "input_file"] {
        if let Some(path) = request.get_mut(key) {
            *path = json!(sandbox.path(path.as_str().unwrap()));
        }
    }
    request
}

/// A command that writes its answer to a file also names that file.
fn without_file(mut answer: Value) -> Value {
    if let Some(fields) = answer.as_object_mut() {
        fields.retain(|key, _| !["file"].contains(&key.as_str()));
    }
    answer
}

#[test]
fn every_door_gives_the_same_answer() {
    let sandbox = with_runs();
    let db = Database::open(sandbox.path("trace.db")).unwrap();
    let mut client = Client::start(&sandbox, &["."]);
    let served = Served::start(&sandbox, &[]);
    for Row { request, library, command, tool, route } in rows() {
        let answer = without_file(library(&db, with_whole_paths(request.clone(), &sandbox)));
        let words: Vec<&str> = command.split(' ').collect();
        let printed = sandbox.run(&[&["--json"], &words[..]].concat()).json();
        assert_eq!(without_file(printed), answer, "{command}");
        let by_tool = tool.map(|Abridged(name, pointer)| (client.ok(name, request), pointer));
        let by_route = route.map(|Abridged(path, pointer)| (served.json(path), pointer));
        for (reply, pointer) in by_tool.into_iter().chain(by_route) {
            let part = reply.pointer(pointer).unwrap_or_else(|| panic!("{command}: {reply}"));
            assert!(count_agreeing(&answer, part, command) > 0, "{command}: {reply}");
        }
    }
}

#[test]
fn every_door_gives_the_same_table() {
    let sandbox = with_runs();
    let query = "select name, (select count(*) from calls where run = name) as calls from runs order by name";
    let db = Database::open(sandbox.path("trace.db")).unwrap();
    let table = json!(db.call(request::Sql::new(query)).unwrap());
    assert_eq!(table["columns"], json!(["name", "calls"]));
    let by_tool = Client::start(&sandbox, &[]).ok("sql", json!({ "query": query }));
    let by_route = Served::start(&sandbox, &[]).json(&format!("sql?query={query}"));
    for reply in [by_tool, by_route] {
        assert_eq!([&reply["columns"], &reply["rows"]], [&table["columns"], &table["rows"]]);
    }
    let rows = table["rows"].as_array().unwrap().iter();
    let named: Value = rows.map(|row| json!({ "name": row[0], "calls": row[1] })).collect();
    assert_eq!(sandbox.run(&["--json", "sql", query]).json(), named);
}

#[test]
fn a_program_that_runs_first_does_so_through_every_door() {
    let sandbox = crate::ticks::with_rain();
    // MOV DX,20h; MOV AX,3100h; INT 21h
    sandbox.write("DRIVER.COM", [0xBA, 0x20, 0, 0xB8, 0, 0x31, 0xCD, 0x21]);
    let record = "record dos RAIN.COM --before DRIVER.COM --limit 100000 --name cli";
    sandbox.run(&Vec::from_iter(record.split(' ')));
    let request = json!({ "machine": "dos", "program": "RAIN.COM", "name": "mcp",
        "settings": { "before": ["DRIVER.COM"], "limit": 100_000 } });
    let recorded = Client::start(&sandbox, &["."]).ok("record", request);
    assert_eq!(recorded["digest"], sandbox.digest("cli"));
    assert_eq!(recorded["steps"], 100_000);
}

#[test]
fn a_dump_has_the_bytes_that_expressions_read() {
    let sandbox = with_runs();
    let ram = sandbox.exits(0, &["dump", "rain", "--at", "tick:71"]).bytes;
    assert_eq!(ram[0x1DD0 + 0x114..][..2], 144_u16.to_le_bytes());
    assert_eq!(sandbox.exits(0, &["dump", "rain", "--at", "0", "planes"]).bytes.len(), 256 << 10);
    sandbox.refuses(&["dump", "rain", "--at", "0", "rom"], "ram");
}

#[test]
fn no_door_reaches_past_the_engine() {
    let files = std::fs::read_dir(project("src/cli")).unwrap().map(|entry| entry.unwrap().path());
    let manifests = ["mcp/Cargo.toml", "viewer/Cargo.toml"].map(|path| project(path).into());
    for path in files.chain(manifests) {
        let text = std::fs::read_to_string(&path).unwrap().replace('-', "_");
        for lower in ["store", "query", "recorder", "replayer"] {
            assert!(!text.contains(&format!("tracedb_{lower}")), "{}: {lower}", path.display());
        }
    }
}
