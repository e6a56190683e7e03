//! What the three tables do beside giving their rows: they skip, stop, refuse and name.

use std::sync::{Arc, Mutex};

use tracedb::{Control, Database, ErrorKind, Update, request};

use super::{csv, json, ok, with_story};
use crate::support::{Sandbox, corpus};

const RECORD: &str = "record zmachine original.z3 --symbols symbols.toml";

fn with_long_story() -> Sandbox {
    let sandbox = with_story();
    ok(&sandbox, &format!("{RECORD} --input long.txt --name long"));
    sandbox
}

/// Each step that a query reports on its way. One that is passed over reports only its interval's last.
fn progress(db: &Database, query: &str) -> Vec<u64> {
    let steps = Arc::new(Mutex::new(Vec::new()));
    let told = Arc::clone(&steps);
    let control = Control::default().on_update(move |update| {
        if let Update::Progress(progress) = update {
            told.lock().unwrap().push(progress.done);
        }
    });
    db.call_with(request::Sql::new(query), &control).unwrap();
    steps.lock().unwrap().clone()
}

#[test]
fn conditions_and_limits_spare_the_replay() {
    const INTERVAL: u64 = 1 << 18;
    let sandbox = with_long_story();
    let db = Database::open(sandbox.path("trace.db")).unwrap();
    let last_step = json(&sandbox, "show long")["steps"].as_u64().unwrap();
    assert!(last_step > 2 * INTERVAL, "{last_step}");
    // A scan's first piece is short, so it shows which interval was the first to be replayed.
    let first_replayed =
        |query: &str| progress(&db, query).into_iter().find(|step| step % INTERVAL != 0);
    let in_last = Some(last_step / INTERVAL * INTERVAL + 256);
    let fuel = "select * from writes where run = 'long' and address = address_of('long', 'fuel')";
    assert_eq!(first_replayed(fuel), in_last);
    // Code is noted in lines of 32 bytes, so this is the line that was the last to be new.
    let newest = "select min(pc) from steps group by pc / 32 order by min(step) desc limit 1";
    let pc = &csv(&sandbox, newest)[0];
    let at_pc = format!("select * from steps where run = 'long' and pc = {pc}");
    assert_eq!(first_replayed(&at_pc), in_last);
    assert_eq!(first_replayed("select step from calls where routine = 'Take'"), in_last);
    assert_eq!(progress(&db, "select * from steps where run = 'long' limit 10"), [256]);
    assert_eq!(
        progress(
            &db,
            "select * from steps where run = 'long' and step > 300000 order by step limit 10"
        ),
        [300_256]
    );
    let latest =
        progress(&db, "select * from steps where run = 'long' order by step desc limit 10");
    assert!(!latest.is_empty() && latest.iter().all(|step| last_step - step < 2000), "{latest:?}");
    let whole = progress(&db, "select count(*) from writes");
    assert!(whole.is_sorted() && whole.last() == Some(&last_step), "{whole:?}");

    let control = Control::default();
    let cancelling = control.clone();
    let control = control.on_update(move |update| {
        if matches!(update, Update::Progress(progress) if progress.done > INTERVAL) {
            cancelling.cancel();
        }
    });
    let cancelled = db.call_with(request::Sql::new("select count(*) from steps"), &control);
    assert_eq!(cancelled.unwrap_err().kind(), ErrorKind::Interrupted);
}

#[test]
fn what_cannot_be_replayed_is_an_error_and_no_empty_table() {
    let sandbox = with_story();
    ok(&sandbox, &format!("{RECORD} --input route.txt --name plain"));
    ok(&sandbox, "deepen plain --name deep");
    for table in ["writes", "steps", "calls"] {
        sandbox.refuses(
            &["sql", "--no-replay", &format!("select count(*) from {table}")],
            "--no-replay",
        );
    }
    sandbox
        .refuses(&["sql", "--no-replay", "select * from steps where run = 'deep'"], "--no-replay");
    for stored in ["* from writes", "step, pc from steps"] {
        let query =
            format!("select {stored} where run = 'deep' and step between 1 and 1900 and pc > 3000");
        let replayed = sandbox.ok(&["sql", &query.replace("deep", "plain"), "--format", "csv"]);
        assert!(replayed.lines().count() > 20);
        assert_eq!(
            sandbox.ok(&["sql", "--no-replay", &query, "--format", "csv"]),
            replayed.replace("plain", "deep")
        );
    }
    sandbox.refuses(&["trace", "plain", "--no-replay"], "--no-replay");
    sandbox.refuses(&["why", "plain", "score", "--chain", "--no-replay"], "--no-replay");

    sandbox.write("log.jsonl", "{\"pc\": 1}\n{\"pc\": 2}\n");
    ok(&sandbox, "import log.jsonl --name log");
    let none =
        sandbox.exits(0, &["sql", "select * from steps where run = 'log'", "--format", "csv"]);
    assert!(none.stdout.lines().count() == 1 && none.stderr.contains("has no steps"), "{none:?}");
    sandbox.refuses(&["trace", "log"], "has no instructions");
}

#[test]
fn the_tables_join_and_agree_with_why_and_trace() {
    let sandbox = with_story();
    ok(&sandbox, &format!("{RECORD} --input route.txt --name a"));
    let why = json(&sandbox, "why a fuel --at turn:7");
    let query = format!(
        "select w.old, w.new, routine_of('a', w.pc), s.routine, s.instruction from writes w join steps s using (run, step)
         where run = 'a' and address = address_of('a', 'fuel') and step = {}",
        why["step"]
    );
    let expected = format!("24,23,BurnLamp,BurnLamp,{}", why["instruction"].as_str().unwrap());
    assert_eq!(csv(&sandbox, &query), [expected]);
    let same_pcs = "select count(*) from writes w join steps s on s.run = 'a' and s.step = w.step and s.pc = w.pc";
    assert_eq!(csv(&sandbox, same_pcs), csv(&sandbox, "select count(*) from writes"));

    let traced = json(&sandbox, "trace a");
    let steps =
        sandbox.exits(0, &["sql", "--json", "select step, pc, instruction from steps"]).json();
    assert_eq!(traced.as_array().unwrap().len(), steps.as_array().unwrap().len());
    for (traced, step) in traced.as_array().unwrap().iter().zip(steps.as_array().unwrap()) {
        assert!(
            ["step", "pc", "instruction"].iter().all(|key| traced[key] == step[key]),
            "{traced} {step}"
        );
    }
    let changes = &traced[why["step"].as_u64().unwrap() as usize - 1]["changes"];
    assert_eq!(*changes, serde_json::json!([{ "signal": "fuel", "old": 24, "new": 23 }]));
    let in_routine = "select step, instruction from steps where routine = 'BurnLamp'";
    let by_scan = csv(&sandbox, &in_routine.replace("routine", "+routine"));
    assert!(by_scan.len() > 20);
    assert_eq!(csv(&sandbox, in_routine), by_scan);
}

#[test]
#[ignore = "needs corpus/dos32/djgpp"]
fn the_places_of_a_program_are_found_after_its_extender_has_dropped_it() {
    let sandbox = Sandbox::new();
    for folder in ["BIN", "LIB"] {
        for entry in std::fs::read_dir(corpus(&format!("dos32/djgpp/{folder}"))).unwrap() {
            let path = entry.unwrap().path();
            let name = path.file_name().unwrap().to_str().unwrap();
            sandbox.write(name, std::fs::read(&path).unwrap());
        }
    }
    let source = ".globl _main, _total\n_main: pushl $16\ncall _malloc\npopl %eax\nmovl $77, _total\n\
                  xorl %eax, %eax\nret\n.data\n_total: .long 0\n";
    sandbox.write("A.S", source);
    sandbox.write("GO.BAT", "AS -o A.O A.S\r\nLD -o A.EXE CRT0.O A.O -L. -lc -lgcc\r\n");
    ok(&sandbox, "record dos GO.BAT --cpu 386 --name build --files-out out");
    sandbox.write("A.EXE", sandbox.read("out/A.EXE"));
    ok(&sandbox, "record dos A.EXE --symbols A.EXE --name a");
    let writers = "select routine_of(run, pc) from writes
                   where run = 'a' and address = address_of('a', 'total[0]') and new = 77";
    assert_eq!(csv(&sandbox, writers), ["main"]);
}

#[test]
fn a_trace_of_dos_names_registers_and_symbols_and_passes_over_idling() {
    let sandbox = with_story();
    ok(
        &sandbox,
        "record dos RAIN.COM --symbols rain.toml --tick main_loop --input rim.movie --name rain",
    );
    let why = json(&sandbox, "why rain bucket --at tick:71");
    let step = why["step"].as_u64().unwrap();
    let text = ok(&sandbox, &format!("trace rain --from {} --to {}", step - 9, step + 9));
    assert!(
        text.contains("move_bucket") && text.contains("bucket=144") && text.contains("SP=0x"),
        "{text}"
    );
    assert_eq!(why["stack"][0]["routine"], "main_loop");
    let next = ok(&sandbox, &format!("get rain code[pc] --at {}", step - 1));
    assert!(next.starts_with(&format!(
        "{}  {}",
        why["place"].as_str().unwrap(),
        why["instruction"].as_str().unwrap()
    )));
    assert_eq!(ok(&sandbox, &format!("get rain code[CS:IP] --at {}", step - 1)), next);

    // MOV SI,1234h; MOV BL,7; STI; HLT; DEC BL; RET
    sandbox.write("IDLE.COM", [0xBE, 0x34, 0x12, 0xB3, 7, 0xFB, 0xF4, 0xFE, 0xCB, 0xC3]);
    ok(&sandbox, "record dos IDLE.COM --name idle");
    let text = ok(&sandbox, "trace idle");
    assert!(text.lines().count() < 40 && text.matches("halted").count() == 1, "{text}");
    let found = json(&sandbox, "search idle 2=7 end=6 --type u8");
    assert_eq!(
        found["registers"],
        serde_json::json!([
            { "expression": "BX", "values": [7, 6] }, { "expression": "BL", "values": [7, 6] },
        ])
    );
}
