//! Suites of real programs, against dfrotz and the official littleman engine.

use std::process::Command;

use serde_json::json;

use super::*;
use crate::support::corpus;

/// Generates cases along the start of the 350-point route, or for Zork II from its opening.
fn add_zork(sandbox: &Sandbox, story: &str, count: u32) {
    sandbox
        .write(&format!("{story}.z3"), fs::read(corpus(&format!("zmachine/{story}.z3"))).unwrap());
    let route = fs::read_to_string(project("tests/data/zmachine/zork1-350.txt")).unwrap();
    let (lines, turns) = if story == "zork1" { (60, 65) } else { (0, 93) };
    sandbox.write("route.txt", route.split_inclusive('\n').take(lines).collect::<String>());
    let flags = format!("--route route.txt --keep-all --count {count} --turns {turns}");
    sandbox.ok(&words(&format!("cases {story}.z3 -o {story} {flags}")));
}

#[test]
#[ignore = "needs python3"]
fn the_example_suite_passes_its_ci_job() {
    let sandbox = Sandbox::new();
    let binary = std::path::Path::new(env!("CARGO_BIN_EXE_tracedb"));
    let path = format!("{}:{}", binary.parent().unwrap().display(), std::env::var("PATH").unwrap());
    let mut job = Command::new(project("examples/suite/ci.sh"));
    let output = job.current_dir(sandbox.path("")).env("PATH", path).output().unwrap();
    assert!(output.status.success(), "{output:?}");
    assert_has(text(&sandbox, "results/report.md"), "PASSED: 5 cases, 5 exact");
    assert_has(
        String::from_utf8_lossy(&output.stdout),
        "a replay gives the stored trace of 5 runs",
    );
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn zork_verifies_against_dfrotz_and_seals_and_audits() {
    let sandbox = Sandbox::new();
    let is_long = tracedb_fuzzing::quick_or_long(false, true);
    let mut suite = String::from("freeze.files = '*.z3'\n");
    for (story, count) in
        [("zork1", if is_long { 401 } else { 21 }), ("zork2", if is_long { 400 } else { 20 })]
    {
        add_zork(&sandbox, story, count);
        suite += &format!(
            "[sets.{story}]\ncases = '{story}/*.txt'\nremake.record = ['zmachine', '{story}.z3']\n\
             original.record = ['process', '--', 'dfrotz', '-m', '-p', '-q', '-w', '80', '-s', '1', '{story}.z3']\n"
        );
    }
    sandbox.write("suite.toml", suite);
    let totals = &verify(&sandbox, 0, &[])["totals"];
    assert_eq!(totals["exact_text"]["equal"], if is_long { 801 } else { 41 });
    assert!(totals["turns"].as_u64().unwrap() > if is_long { 74_000 } else { 3500 }, "{totals}");
    sandbox.ok(&words("seal -o e.zip"));
    let audit =
        sandbox.exits(0, &words("audit e.zip --program zork1.z3 --program zork2.z3 --json")).json();
    assert_eq!([&audit["suites"][0]["totals"], &audit["replayed"]], [totals, &totals["cases"]]);
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn a_case_that_touches_object_0_matches_only_in_lenient_mode() {
    let sandbox = Sandbox::new();
    sandbox.write("zork1.z3", fs::read(corpus("zmachine/zork1.z3")).unwrap());
    sandbox.write(
        "cases/it.txt",
        fs::read(project("tests/data/zmachine/zork1-it-object0.txt")).unwrap(),
    );
    sandbox
        .write("cases/route.txt", fs::read(project("tests/data/zmachine/zork1-350.txt")).unwrap());
    let dfrotz = |level| {
        format!(
            "original.record = {}",
            json!(words(&format!("process -- dfrotz -m -p -q -w 80 -Z {level} zork1.z3")))
        )
    };
    let sides = format!("{}\nremake.record = ['zmachine', 'zork1.z3']", dfrotz(3));
    sandbox.write(
        "suite.toml",
        format!("{sides}\nsets.all = 'cases/*'\n[[lenient]]\nreason = 'object 0'\n{}", dfrotz(0)),
    );
    assert_eq!(statuses(&verify(&sandbox, 0, &[])), ["it excepted", "route exact"]);
}

#[test]
#[ignore = "needs corpus/zmachine, dfrotz"]
fn one_patched_byte_fails_the_right_cases_on_text_state_and_draws() {
    /// The range of a `random` instruction in the fight with the troll.
    const RANGE: usize = 66_320;
    let sandbox = Sandbox::new();
    add_zork(&sandbox, "zork1", 24);
    let mut story = sandbox.read("zork1.z3");
    assert_eq!(std::mem::replace(&mut story[RANGE], 3), 9);
    sandbox.write("patched.z3", story);
    let sides =
        "original.record = ['zmachine', 'zork1.z3']\nremake.record = ['zmachine', 'patched.z3']";
    sandbox.write("suite.toml", format!("{sides}\nsets.all = 'zork1/*'"));
    let verdict = verify(&sandbox, 1, &[]);

    for case in verdict["cases"].as_array().unwrap() {
        let transcripts = ["zork1.z3", "patched.z3"].map(|story| {
            let input = fs::File::open(sandbox.path(case["file"].as_str().unwrap())).unwrap();
            let mut dfrotz = Command::new("dfrotz");
            dfrotz.args(words("-m -p -q -w 80 -s 1")).arg(sandbox.path(story)).stdin(input);
            dfrotz.output().unwrap().stdout
        });
        let is_same = |query: &str| {
            let rows = |side: usize| {
                let run = case["runs"][side]["name"].as_str().unwrap();
                sandbox.ok(&["sql", &format!("{query} and run = '{run}'"), "--format", "csv"])
            };
            rows(0) == rows(1)
        };
        let expected = json!({
            "text": transcripts[0] == transcripts[1],
            "state": is_same("select signal, step, value from changes where true"),
            "draws": is_same("select data from events where kind = 'random'"),
        });
        assert_eq!(case["agrees"], expected, "{case}");
        assert_eq!(
            case["status"] == "exact",
            expected == json!({"text": true, "state": true, "draws": true})
        );
    }
    for part in ["exact_text", "equal_state", "equal_draws"] {
        let equal = verdict["totals"][part]["equal"].as_u64().unwrap();
        assert!((1..24).contains(&equal), "{part}: {equal}");
    }
}

#[cfg(feature = "wasm")]
#[test]
#[ignore = "needs corpus/littleman"]
fn littleman_verifies_against_the_official_engine() {
    let sandbox = Sandbox::new();
    let program = corpus("littleman/programs/best-submissions/triangle.man");
    let engine = corpus("littleman/build3/littleman.wasm");
    let native = ["littleman", &program, "--limit", "2000"];
    let official = [&native[..], &["--engine", &engine, "--batch", "10"]].concat();
    let (official, native) = (json!(official), json!(native));
    sandbox.write(
        "suite.toml",
        format!("original.record = {official}\nremake.record = {native}\nsets.all = 'cases/*'"),
    );
    for (name, input) in
        [("zero", "0"), ("four", "4\r\n"), ("large", "\u{feff}987\n"), ("negative", "-3")]
    {
        sandbox.write(&format!("cases/{name}.txt"), input);
    }
    let verdict = verify(&sandbox, 0, &[]);
    assert_eq!([&verdict["totals"]["exact"], &verdict["totals"]["equal_state"]["equal"]], [4, 4]);
    assert_eq!(sandbox.ok(&words("transcript suite/all/four/original --raw")), "10");
    sandbox.ok(&words("seal -o e.zip"));
    let audit = sandbox
        .exits(0, &["audit", "e.zip", "--program", &program, "--program", &engine, "--json"]);
    assert_eq!(audit.json()["replayed"], 8);
}

#[test]
fn a_suite_of_dos_scripts_verifies_and_replays() {
    let sandbox = Sandbox::new();
    let example = |name: &str| fs::read(project(&format!("examples/dos/{name}"))).unwrap();
    sandbox.write("s/game/COINS.COM", example("COINS.COM"));
    sandbox.write("s/coins.toml", example("coins.toml"));
    sandbox.write("s/play.script", [b"# A comment\n", &example("coins.script")[..]].concat());
    let side = "record = ['dos', 'game/COINS.COM', '--symbols', 'coins.toml']";
    sandbox.write(
        "s/s.toml",
        format!("original.{side}\nremake.{side}\nsets.all = '*.script'\nfreeze.files = 'game'"),
    );
    assert_has(sandbox.ok(&words("verify s/s.toml")), "PASSED: 1 case, 1 exact");
    assert_has(sandbox.exits(0, &words("verify s/s.toml")).stderr, "2 unchanged");
    sandbox.ok(&words("seal -o e.zip"));
    let audit = sandbox.exits(0, &words("audit e.zip --program s/game --json")).json();
    assert_eq!(audit["replayed"], 2);
}
