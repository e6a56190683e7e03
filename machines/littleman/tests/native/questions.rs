//! Names, expressions, explanations and pictures.

use std::collections::BTreeSet;

use tracedb_littleman::Engine;
use tracedb_model::{Depth, ErrorKind, Explanation, Symbols, Value};

use crate::common::{Job, native, probe, random, run_to};

const RELAY: &str = "\
+-----+    +------+  +-+
|@7MsH|>-->|@rMbsH|>>|O|
+-----+    +------+  +-+
";

fn at(job: &Job, tick: u64) -> Box<dyn Engine> {
    let mut engine = job.start(&native);
    run_to(&mut *engine, tick);
    engine
}

/// What `tick` does to `expression`.
fn explain(job: &Job, expression: &str, tick: u64) -> Explanation {
    at(job, tick - 1).explain(expression, &Symbols::default())
}

fn origin(explanation: Explanation) -> (String, u64) {
    explanation.origin.map(|origin| (origin.signal, origin.step.0)).unwrap()
}

#[test]
fn a_value_is_followed_back_through_pipes_and_registers() {
    let job = Job::new(RELAY, "");
    assert_eq!(origin(explain(&job, "output", 11)), ("man[1].a".to_owned(), 10));
    assert_eq!(origin(explain(&job, "man[1].backpack", 9)), ("man[1].a".to_owned(), 8));
    let receive = explain(&job, "man[1].a", 7);
    assert_eq!((&*receive.place, &*receive.instruction), ("[13,1]", "r takes 7 from pipe[0]"));
    assert_eq!(receive.origin.unwrap().how, "sent by man[0] at [4,1] into pipe[0] at tick 4");
    let literal = explain(&job, "man[0].a", 2);
    assert_eq!((&*literal.place, &*literal.instruction, literal.origin), ("[2,1]", "7", None));
}

#[test]
fn pipes_are_asked_by_slot() {
    let engine = at(&Job::new(RELAY, ""), 6);
    let values = ["pipe[0]", "Pipe[0].Count", "pipe[0].slot[2]", "pipe[0].slot[1]", "pipe[1]"];
    let expected = [r#"{"2":7}"#.into(), 1.into(), 7.into(), Value::Unknown, "{}".into()];
    assert_eq!(values.map(|name| engine.value(name).unwrap()), expected);
    for name in
        ["pipe[2]", "pipe[0].slot[4]", "man[2].a", "man[0].c", "display[0].cursor", "man[", ""]
    {
        assert_eq!(engine.value(name).unwrap_err().kind(), ErrorKind::NotFound, "{name}");
    }
}

#[test]
fn a_man_keeps_his_name_while_his_id_and_his_place_pass_on() {
    let job = probe("Y-ids-are-reused");
    let (run, _) = job.record(&native, Depth::Signals);
    let mut names_and_ids = BTreeSet::new();
    for tick in 0..=run.step {
        let engine = at(&job, tick);
        for (place, man) in engine.view().men().into_iter().enumerate() {
            let number = man.number.unwrap();
            names_and_ids.insert((number, man.id));
            for name in [format!("man[{number}].x"), format!("room[0].man[{place}].x")] {
                assert_eq!(run.value_at(&name, tick), Value::from(man.pos.x), "{name} at {tick}");
            }
        }
    }
    let ids: BTreeSet<_> = names_and_ids.iter().map(|&(_, id)| id).collect();
    assert!(ids.len() < names_and_ids.len());
    assert_eq!(run.value_at("man[0].x", run.step), Value::Unknown);
}

#[test]
fn a_room_without_y_stores_its_man_once() {
    let (run, _) = Job::new(RELAY, "").record(&native, Depth::Signals);
    let names: Vec<_> = run.changes.keys().filter(|name| !name.starts_with("man[1]")).collect();
    let man = ["a", "b", "backpack", "heading", "x", "y"].map(|field| format!("man[0].{field}"));
    assert_eq!(names[2..8], man.each_ref());
    assert_eq!(names.len(), 11);
}

#[test]
fn a_pixel_is_traced_to_the_man_who_sent_it() {
    let job = probe("display-one-frame");
    let (run, _) = job.record(&native, Depth::Full);
    let (tick, row) = run.changes["display[0].back[0]"][1].clone();
    assert_eq!(row, Value::from("10"));
    let (signal, sent_at) = origin(explain(&job, "display[0].back[0][0]", tick));
    assert_eq!(run.value_at(&signal, sent_at), Value::from(1));

    let engine = at(&job, u64::MAX);
    assert_eq!(engine.value("display[0].front").unwrap(), Value::from("12\n00"));
    assert_eq!(engine.frame().unwrap().rgb()[..6], [0xaa, 0, 0, 0, 0xaa, 0]);
    assert_eq!(engine.scene()["displays"][0]["front"], serde_json::json!(["12", "00"]));
}

#[test]
fn positions_are_those_of_the_uncropped_text() {
    let scene = at(&Job::new("\n\n   +--+\n   |@H|\n   +--+\n", ""), 1).scene();
    assert_eq!(scene["origin"], serde_json::json!([3, 2]));
    assert_eq!(scene["rows"], serde_json::json!(["+--+", "|@H|", "+--+"]));
    assert_eq!(scene["men"][0]["pos"], serde_json::json!([5, 3]));
}

#[test]
fn every_origin_held_the_value_that_it_explains() {
    let mut origins = 0;
    for job in (0..100).map(|seed| random::job(seed, 40)) {
        let (run, _) = job.record(&native, Depth::Signals);
        for (name, changes) in run.changes.iter().filter(|(name, _)| *name != "outputs") {
            for (tick, value) in changes.iter().filter(|(tick, _)| *tick > 0).take(4) {
                if let Some(origin) = explain(&job, name, *tick).origin {
                    assert_eq!(
                        run.value_at(&origin.signal, origin.step.0),
                        *value,
                        "{name} at {tick}"
                    );
                    origins += 1;
                }
            }
        }
    }
    assert!(origins > 200, "{origins}");
}
