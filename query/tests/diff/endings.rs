//! Runs that end differently, and runs with nothing to compare.

use tracedb_model::Outcome;
use tracedb_query::diff::{Agreement, Category, Options};

use crate::support::{Draft, ignoring, only, pair, rules};

fn ending(family: &str, outcome: Option<Outcome>) -> Draft {
    Draft::of(family).say("Hi").with(|draft| draft.outcome = outcome)
}

#[test]
fn an_early_end_is_named_by_the_first_step_that_is_lacking() {
    let runs = pair(Draft::log(["x"], [[1], [2], [3], [4]]), Draft::log(["x"], [[1], [2]]));
    let verdict = runs.verdict();
    let first = verdict.first.unwrap();
    assert_eq!(
        (first.what.as_str(), first.left_step, first.right_step, verdict.compared.states),
        ("end", 2, 2, 2)
    );
    assert!(runs.diff(&ignoring(&["end"])).equal && !runs.diff(&only(&["x"])).equal);

    let long = Draft::of("toy").say("Hi").at(9).input("do 1").say("Ok").at(19).input("do 2").at(30);
    let first = pair(long, Draft::talk(["Hi", "Ok"])).first();
    assert_eq!(
        (first.category, first.turn, first.left_step, first.right_step),
        (Category::Missing, 2, 20, 2)
    );
}

#[test]
fn outcomes_differ_by_failure_or_within_a_family() {
    let normal = |status, message: &str| Some(Outcome::normal(status, message));
    let crash = || Some(Outcome::failure("crash", ""));
    let cases = [
        (("toy", normal("end-of-input", "")), ("process", normal("exit", "")), true),
        (("toy", Some(Outcome::failure("fault", ""))), ("process", crash()), false),
        (("process", crash()), ("process", crash()), false),
        (("toy", crash()), ("toy", crash()), true),
        (("toy", normal("exit", "code 1")), ("process", normal("exit", "exit code 0")), false),
        (
            ("toy", normal("exit", "code 0")),
            ("process", normal("exit", "exit code 0 in turn 1")),
            true,
        ),
        (("process", normal("end-of-input", "")), ("process", normal("exit", "at last")), true),
        (("toy", normal("end-of-input", "")), ("process", crash()), false),
        (("toy", normal("end-of-input", "")), ("toy", normal("quit", "")), false),
        (("toy", normal("exit", "code 0")), ("toy", normal("exit", "code 1")), false),
    ];
    for (left, right, is_equal) in cases {
        let verdict = pair(ending(left.0, left.1), ending(right.0, right.1)).verdict();
        assert_eq!(
            verdict.first.map(|first| first.category),
            (!is_equal).then_some(Category::Ending)
        );
    }
}

#[test]
fn an_incomplete_run_is_never_equal() {
    let runs = pair(ending("toy", None), ending("toy", None));
    for options in
        [Options::default(), ignoring(&["outcome"]), rules("[[accept]]\nwhat = '*'\nreason = 'x'")]
    {
        assert_eq!(runs.diff(&options).first.unwrap().left, "incomplete".into());
    }
}

#[test]
fn comparing_nothing_is_trouble() {
    let runs = pair(Draft::log(["a"], [[1]]), Draft::log(["b"], [[1], [2]]));
    assert!(runs.trouble(&Options::default()).contains("only `run2` has b"));
    let runs = pair(Draft::log(["score"], [[1]]), Draft::log(["score"], [[1]]));
    assert!(runs.trouble(&ignoring(&["*"])).contains("nothing to compare"));
    assert!(runs.trouble(&only(&["scor"])).contains("did you mean `score`"));
    assert!(
        runs.trouble(&Options { skip_left: 1, ..Options::default() }).contains("leaves nothing")
    );
    assert!(runs.trouble(&rules("[[drop]]\nwhen = 'score > 0'")).contains("nothing to compare"));
    let mute = |family| Draft::of(family).input("look");
    assert!(
        pair(mute("toy"), mute("process"))
            .trouble(&Options::default())
            .contains("nothing to compare")
    );
}

#[test]
fn each_category_has_a_verdict_of_its_own() {
    let run = |family, score: i64, reply| {
        Draft::of(family)
            .say("Hi")
            .set("score", 0)
            .input("a")
            .set("score", score)
            .input("b")
            .say(reply)
            .draw("f", 1)
    };
    let each = Options { each_category: true, ..Options::default() };
    let verdict = pair(run("toy", 1, "Yes"), run("process", 2, "No")).diff(&each);
    assert_eq!(
        verdict.agrees,
        Agreement { text: Some(false), state: Some(false), draws: Some(true) }
    );
    let firsts: Vec<_> =
        verdict.first_of_each.iter().map(|first| (first.category, first.turn)).collect();
    assert_eq!(firsts, [(Category::Signal, 1), (Category::Text, 2)]);
    assert_eq!(
        (verdict.compared.turns, verdict.compared.states, verdict.compared.draws),
        (2, 3, 1)
    );

    let verdict = pair(run("toy", 1, "Yes").input("c"), run("process", 1, "Yes")).diff(&each);
    assert_eq!(
        verdict.agrees,
        Agreement { text: Some(false), state: Some(false), draws: Some(true) }
    );
}

#[test]
fn a_program_that_gives_up_at_once_differs_at_its_first_turn() {
    for outcome in [Outcome::failure("crash", "exit code 3"), Outcome::normal("early-exit", "")] {
        let mute = Draft::of("process").with(|draft| draft.outcome = Some(outcome));
        let first = pair(Draft::of("toy").say("Hi").input("a").input("b"), mute).first();
        assert_eq!((first.category, first.turn), (Category::Missing, 1));
    }
}
