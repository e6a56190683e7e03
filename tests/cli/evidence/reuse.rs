//! What is recorded again, and what is not.

use std::process::{Command, Stdio};
use std::time::{Duration, Instant};

use super::*;

#[track_caller]
fn assert_work(sandbox: &Sandbox, flags: &[&str], work: &str) {
    assert_has(sandbox.run(&[&["verify", "suite.toml"], flags].concat()).stderr, work);
}

#[test]
fn a_machine_is_recorded_again_only_for_its_own_files_words_and_case() {
    let sandbox = demo();
    assert_work(&sandbox, &[], "recorded 8 runs; 0 unchanged");
    append(&sandbox, "notes.txt", "more");
    append(&sandbox, "suite.toml", "[[rules.ignore]]\nwhat = 'moves'\nreason = 'none'\n");
    assert_work(&sandbox, &[], "recorded 0 runs; 8 unchanged");
    append(&sandbox, "cases/walks/yard.txt", "look\n");
    assert_work(&sandbox, &[], "recorded 2 runs; 6 unchanged");
    sandbox.write("remake.z3", sandbox.read("original.z3"));
    assert_work(&sandbox, &[], "recorded 4 runs; 4 unchanged");
    verify(&sandbox, 0, &[]);
    sandbox.write(
        "suite.toml",
        DEMO_SUITE.replace("\"remake.z3\", \"--", "\"remake.z3\", \"--seed=2\", \"--"),
    );
    assert_work(&sandbox, &[], "recorded 4 runs; 4 unchanged");
    assert_work(&sandbox, &["--fresh"], "recorded 8 runs; 0 unchanged");
}

#[test]
fn an_outside_program_is_unchanged_only_by_its_frozen_files() {
    let sandbox = shell_suite("die", &["look", "die"]);
    let suite = text(&sandbox, "suite.toml");
    sandbox.write("lib/deep/part.sh", "");
    sandbox.write("suite.toml", suite.replace("files = \"game.sh\"", "files = \"lib\""));
    assert_work(&sandbox, &[], "recorded 4 runs; 0 unchanged");
    // The one that crashed gets another chance.
    assert_work(&sandbox, &[], "recorded 1 run; 3 unchanged");
    append(&sandbox, "lib/deep/part.sh", "#");
    assert_work(&sandbox, &[], "recorded 4 runs; 0 unchanged");
    sandbox.write("suite.toml", suite.replace("freeze.files = \"game.sh\"", ""));
    (0..2).for_each(|_| assert_work(&sandbox, &[], "recorded 4 runs; 0 unchanged"));
}

#[test]
fn an_interrupted_suite_resumes() {
    for signal in ["-INT", "-KILL"] {
        let sandbox = shell_suite("", &["a", "b", "stall", "z"]);
        let stall =
            r#"stall/*) while [ -e "${0%/*}/gate" ]; do touch "${0%/*}/here"; sleep 0.02; done ;;"#;
        sandbox.write("game.sh", GAME.replace("hang/hang) sleep 60 ;;", stall));
        sandbox.write("gate", "");
        let mut command = sandbox.command(&words("verify suite.toml --jobs 1"));
        let mut child = command.stderr(Stdio::null()).spawn().unwrap();
        let start = Instant::now();
        while !sandbox.path("here").exists() {
            assert!(start.elapsed() < Duration::from_secs(30), "it never reached the gate");
            std::thread::sleep(Duration::from_millis(10));
        }
        let kill = format!("kill {signal} {}", child.id());
        assert!(Command::new("sh").args(["-c", &kill]).status().unwrap().success());
        assert_eq!(child.wait().unwrap().code(), (signal == "-INT").then_some(130));
        sandbox.refuses(&words("seal -o e.zip"), "has runs and no verdict");

        fs::remove_file(sandbox.path("gate")).unwrap();
        assert_work(&sandbox, &[], "recorded 4 runs; 4 unchanged");
        assert_eq!(sandbox.ok(&["check"]), "ok: 9 runs");
    }
}

#[test]
fn merged_shards_give_the_verdict_and_the_bundle_of_one_machine() {
    let with_coverage = || {
        let sandbox = demo();
        append(
            &sandbox,
            "suite.toml",
            "[coverage]\n[[rules.ignore]]\nwhat = 'moves'\nreason = 'r'",
        );
        sandbox
    };
    // The nap makes the store commit in the middle of a run.
    let of_programs = || shell_suite("nap", &["a", "b", "c", "nap"]);
    for (make, code) in [(&with_coverage as &dyn Fn() -> Sandbox, 1), (&of_programs, 0)] {
        let (single, joined) = (make(), make());
        let verdict = verify(&single, code, &["--jobs", "1"]);
        single.ok(&words("seal -o e.zip"));
        for shard in ["3/3", "1/3", "2/3"] {
            joined.refuses(
                &words("seal -o e.zip"),
                if shard == "3/3" { "no store" } else { "lack a verdict" },
            );
            let machine = make();
            let part = machine.run(&["verify", "suite.toml", "--shard", shard, "--json"]).json();
            assert_eq!(statuses(&part).len(), if shard == "1/3" { 2 } else { 1 });
            joined.ok(&["merge", machine.path("trace.db").to_str().unwrap()]);
        }
        joined.ok(&words("seal -o e.zip"));
        assert!(joined.read("e.zip") == single.read("e.zip"), "the bundles differ");
        assert_eq!(joined.exits(0, &words("audit e.zip --json")).json()["suites"][0], verdict);
        assert_work(&joined, &[], "recorded 0 runs; 8 unchanged");
        joined.ok(&words("seal -o e.zip"));
        assert!(joined.read("e.zip") == single.read("e.zip"), "the bundles differ");
    }
}

#[test]
fn shards_of_different_files_do_not_join() {
    let sandbox = demo();
    sandbox.run(&words("verify suite.toml --shard 1/2"));
    append(&sandbox, "notes.txt", "more");
    sandbox.run(&words("verify suite.toml --shard 2/2"));
    sandbox.refuses(&words("seal -o e.zip"), "2 cases lack a verdict");
    assert_eq!(verify(&sandbox, 0, &["--shard", "9/9"])["unverified"], 4);
    sandbox.refuses(&words("verify suite.toml --shard 0/2"), "from 1 to N");
}
