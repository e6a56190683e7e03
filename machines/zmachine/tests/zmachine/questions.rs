//! Values, watches, pokes, explanations, scenes and coverage.

use tracedb_model::testing::Collected;
use tracedb_model::{
    Address, Depth, ErrorKind, Input, LoggedInput, Machine, Playback, RoutineCoverage, Step,
    Symbols, Trace, Value, Watch, kinds,
};

use crate::support::{Played, Story, demo_route, project_file};

const LAMP: &str = "object[11]";

fn demo_symbols(machine: &dyn Machine) -> Symbols {
    machine
        .read_symbols(&std::fs::read(project_file("examples/demo/symbols.toml")).unwrap())
        .unwrap()
}

/// A machine that will be given `lines`.
pub fn playback(story: &Story, lines: Vec<String>) -> Playback {
    let inputs = lines.into_iter().map(|line| Input::Line(line.into_bytes())).chain([Input::End]);
    Playback::new(story.load(), inputs.map(|input| Ok(LoggedInput { step: 0, input }))).unwrap()
}

#[test]
fn each_form_of_expression_has_its_value() {
    let played = Story::demo().play(&demo_route()[..7]);
    let globals = played.number("word[0x0C]");
    let cases: [(String, Value); 12] = [
        ("location".into(), 10.into()),
        (" Score ".into(), 5.into()),
        ("global[3]".into(), 23.into()),
        (format!("u8[{}]", globals + 7), 23.into()),
        (format!("u16le[{:#x}]", globals + 6), (23 << 8).into()),
        ("text6[0x12]".into(), "260101".into()),
        (format!("{LAMP}.parent"), 5.into()),
        (format!("{LAMP}.attributes"), 0x3000_0000.into()),
        (format!("{LAMP}.attribute[3]"), true.into()),
        ("object[13].property[5]".into(), 5.into()),
        ("object[13].property[5].bytes".into(), "0005".into()),
        ("stack.top".into(), Value::Unknown),
    ];
    for (expression, value) in cases {
        assert_eq!(played.machine.value(&expression).unwrap(), value, "{expression}");
    }
    assert_eq!(
        played.machine.extent("score"),
        Some(Address(globals as u64 + 2)..Address(globals as u64 + 4))
    );
    assert_eq!(played.machine.extent("pc"), None);
}

#[test]
fn what_the_story_lacks_is_not_found_and_says_why() {
    let machine = Story::demo().load();
    for (expression, cause) in [
        ("object[18].parent", "objects 1 to 17"),
        ("object[0].parent", "objects 1 to 17"),
        ("object[5].colour", "an object has"),
        ("object[5].property[32]", "an object has"),
        ("global[240]", "from 0 to 239"),
        ("word[0x13FF]", "ends at 0x13ff"),
        ("u8[18446744073709551615]", "ends at"),
        ("lamp", "no such signal"),
    ] {
        let error = machine.value(expression).unwrap_err();
        assert!(
            error.kind() == ErrorKind::NotFound && error.to_string().contains(cause),
            "{error}"
        );
    }
}

#[test]
fn a_watch_has_at_every_step_the_value_that_the_machine_has() {
    let expressions = [
        "i16[0x03e4]",
        "u32[0x03df]",
        "text20[0x05bf]",
        "object[11].attribute[3]",
        "object[11].property[5]",
        "local[1]",
        "stack.top",
        "pc",
    ];
    let watches =
        expressions.map(|text| Watch { name: format!("watched {text}"), expression: text.into() });
    let mut playback = playback(&Story::demo(), demo_route());
    playback.machine.observe(Depth::Inputs, &watches, &mut playback.trace).unwrap();
    let mut recorded = Collected::default();
    playback.run_to(Step::MAX, &mut recorded).unwrap();
    assert_eq!(recorded.changes.len(), watches.len());

    let mut plain = self::playback(&Story::demo(), demo_route());
    for step in 0..=recorded.step {
        plain.run_to(Step(step), &mut ()).unwrap();
        for Watch { name, expression } in &watches {
            assert_eq!(recorded.value_at(name, step), plain.machine.value(expression).unwrap());
        }
    }
    for (name, changes) in &recorded.changes {
        assert!(changes.len() > 1, "{name} never changes");
    }
}

#[test]
fn signals_carry_the_names_of_objects() {
    let mut trace = Trace::default();
    Story::demo().load().observe(Depth::Signals, &[], &mut trace).unwrap();
    let signal = trace.signals.iter().find(|signal| signal.name == "object[14].parent").unwrap();
    assert_eq!(
        (signal.note.as_deref(), signal.labels.as_deref()),
        (Some("can of oil"), Some("object"))
    );
    assert_eq!(trace.labels["object"][&12], "Cellar");
}

#[test]
fn a_draw_names_its_range_value_and_routine() {
    let played = Story::demo().play(&["wait"]);
    let symbols = demo_symbols(&*played.machine);
    let (weather, _) = symbols.routines().find(|(_, name)| *name == "Weather").unwrap();
    assert_eq!(
        played.fields(kinds::RANDOM),
        [format!(r#"{{"range":6,"value":5,"caller":{weather}}}"#)]
    );
}

#[test]
fn a_poke_shows_at_once_and_the_story_goes_on_with_it() {
    let (mut machine, mut trace) = (Story::demo().load(), Trace::default());
    machine.observe(Depth::Signals, &[], &mut trace).unwrap();
    trace.changes.clear();
    let mut poke = |signal: &str, value: Value| {
        machine.give(&Input::Poke { signal: signal.into(), value }, &mut trace)
    };
    poke("score", (-7).into()).unwrap();
    assert!(poke("score", 70_000.into()).unwrap_err().to_string().contains("does not fit"));
    assert!(poke("u8[0x1000]", 1.into()).unwrap_err().to_string().contains("only memory up to"));
    assert!(poke("pc", 1.into()).is_err());
    let values: Vec<_> = trace.changes.iter().map(|change| trace.value_of(change)).collect();
    assert!(values.contains(&(-7).into()) && values.contains(&65_529.into()), "{values:?}");
    assert!(Played::on(machine, Depth::Inputs, &["score"]).text().contains("You have -7 of 50"));
}

#[test]
fn a_step_is_explained_with_names_and_values() {
    let recorded = Story::demo().play(&demo_route()).recorded;
    let explain_first_change = |signal: &str| {
        let mut playback = playback(&Story::demo(), demo_route());
        playback.run_to(Step(recorded.changes[signal][1].0 - 1), &mut ()).unwrap();
        let explanation = playback.machine.explain(signal, &demo_symbols(&*playback.machine));
        format!("{}: {}", explanation.routine.unwrap(), explanation.instruction)
    };
    assert_eq!(explain_first_change("global[3]"), "BurnLamp: sub fuel(24) 1 -> fuel");
    assert_eq!(explain_first_change("moves"), "Main: inc moves");
    assert_eq!(
        explain_first_change("object[11].parent"),
        r#"Take: insert_obj local[0](11:"lamp") 5:"you""#
    );
}

#[test]
fn the_scene_has_the_status_line_and_the_tree() {
    let scene = Story::demo().play(&demo_route()[..5]).machine.scene();
    assert_eq!(
        (&scene["kind"], &scene["status"]["text"]),
        (&"zmachine".into(), &"Cottage  Score: 5  Moves: 5".into())
    );
    let lamp = serde_json::json!(
        { "number": 11, "name": "lamp", "parent": 5, "sibling": 0, "child": 0, "attributes": [2] }
    );
    assert_eq!(scene["objects"][10], lamp);
}

#[test]
fn coverage_is_what_a_full_run_shows() {
    let mut machine = Story::demo().load();
    machine.start_coverage().unwrap();
    let played = Played::on(machine, Depth::Full, &demo_route());
    let (coverage, symbols) = (played.machine.coverage(), demo_symbols(&*played.machine));
    let values = |signal: &str| -> Vec<Value> {
        played.recorded.changes[signal].iter().map(|(_, value)| value.clone()).collect()
    };
    let (routines, pcs) = (values("routine"), values("pc"));
    for routine in &coverage.routines {
        assert_eq!(routine.reached, routines.contains(&routine.address.into()));
        for branch in &routine.branches {
            let has_run = pcs.contains(&branch.address.into());
            assert_eq!(has_run, branch.taken || branch.fell_through);
        }
    }
    // The rat shows on some turns only, and the route never goes where there is no exit.
    let first_branch = |name: &str| {
        let is_named =
            |routine: &&RoutineCoverage| symbols.routine_at(routine.address) == Some(name);
        let branch = &coverage.routines.iter().find(is_named).unwrap().branches[0];
        (branch.taken, branch.fell_through)
    };
    assert_eq!((first_branch("Rat"), first_branch("Go")), ((true, true), (true, false)));
    let unreached = coverage.routines.iter().filter(|routine| !routine.reached);
    let unreached: Vec<_> =
        unreached.map(|routine| symbols.routine_at(routine.address).unwrap()).collect();
    assert_eq!(unreached, ["Drop", "Douse", "Symb__Tab"]);
}
