//! What a viewer asks of a comparison is what `diff --all` says.

use std::collections::BTreeSet;

use serde_json::json;
use tracedb_model::{Frame, Pixels, Position};
use tracedb_query::diff::{Comparison, Options, PairedBy, SideName};

use crate::support::{Draft, Pair, aligned, all, checked_diff, pair, rules};

fn compare(runs: &Pair, options: &Options) -> Comparison {
    Comparison::new(&runs.left, &runs.right, &Options { all: true, ..options.clone() }).unwrap()
}

fn whats(comparison: &Comparison, row: u64) -> Vec<String> {
    comparison.differences_at(row).unwrap().into_iter().map(|it| it.what).collect()
}

#[test]
fn every_tick_has_a_row_and_each_row_just_its_own_differences() {
    let random = &mut fastrand::Rng::with_seed(1);
    for _ in 0..30 {
        // Each state is a number, and what `a` is off by. Negative ones are dropped or extra.
        let mut runs: [Vec<(i64, i64)>; 2] = [vec![(-9, 0); random.usize(..3)], Vec::new()];
        let skip_left = runs[0].len() as u64;
        for number in 0..200 {
            match random.u8(..40) {
                0 if !(20..40).contains(&(number % 50)) => runs[0].push((-1, 0)),
                1..20 if number % 50 == 25 => runs[1].extend([(-2, 0), (-3, 0), (-4, 0)]),
                _ => {}
            }
            runs[0].push((number, 0));
            runs[1].push((number, [0, 1, 16][usize::from(number % 50 == 5) * random.usize(..3)]));
        }
        runs[1].extend((200..200 + random.i64(0..3)).map(|number| (number, 0)));
        let log = |side: usize, name| {
            Draft::log(["pc", name], runs[side].iter().map(|&(pc, off)| [pc, pc * 32 + off]))
        };
        let stored = pair(log(0, "a"), log(1, "b"));
        let options = Options {
            skip_left,
            drop_left: vec!["pc == -1".parse().unwrap()],
            ..rules("rename = [{left = 'a', right = 'b'}]\nmask = [{what = 'a', bits = 0xFFFFFE}]")
        };
        let straight = compare(&stored, &options);
        let swapped = Comparison::new(
            &stored.right,
            &stored.left,
            &Options { all: true, ..options.swapped() },
        )
        .unwrap();
        assert_eq!(
            (straight.pairs()[1].right.as_str(), straight.pairs()[1].by),
            ("b", PairedBy::Rename)
        );
        let alignment = straight.alignment();
        let mut seen = [BTreeSet::new(), BTreeSet::new()];
        for number in 0..alignment.row_count() {
            let row = alignment.row(number);
            let [left, right] = [0, 1].map(|side| runs[side][row.ticks[side] as usize]);
            for (side, name) in [SideName::Left, SideName::Right].into_iter().enumerate() {
                if row.has[side] {
                    assert!(seen[side].insert(row.ticks[side]));
                    assert_eq!(alignment.row_of(name, row.ticks[side]), number);
                }
            }
            assert_eq!(row.is_compared, row.has == [true; 2] && left.0 == right.0, "{row:?}");
            let expected: &[&str] = match right {
                (_, 16) if row.is_compared => &["a"],
                (200.., _) => &["end"],
                (..0, _) => &["extra"],
                _ => &[],
            };
            assert_eq!(whats(&straight, number), expected, "{row:?}");
            assert_eq!(whats(&swapped, number).len(), expected.len());
            if row.is_compared {
                let state = &straight.states_at(number).unwrap()[1];
                assert_eq!(
                    (state.agrees, state.excused_by.is_some()),
                    (right.1 < 16, right.1 == 1)
                );
                let position = alignment.other_position(SideName::Left, &row.ticks[0].into());
                assert_eq!(position.unwrap(), Position::Step(row.ticks[1]));
            }
        }
        for group in &straight.verdict().groups {
            assert!(whats(&straight, straight.row_of(&group.first)).contains(&group.first.what));
        }
        for range in &straight.verdict().apart.as_ref().unwrap().ranges {
            assert_eq!(whats(&straight, *straight.rows_of_range(range).start()), ["a"]);
        }
        assert_eq!(seen.map(|ticks| ticks.len()), [runs[0].len(), runs[1].len()]);
    }
}

#[test]
fn rows_far_apart_among_many_differences_have_theirs() {
    let run =
        |odd: i64| Draft::log(["x", "y"], (0..70_000).map(|at| [at * 2 + odd * (at % 3), odd]));
    let runs = pair(run(0), run(1));
    let comparison = compare(&runs, &Options { keeps_alignment: true, ..all() });
    for row in [69_999, 1, 65_536, 35_000, 0, 50_001] {
        let expected = if row % 3 == 0 { vec!["y"] } else { vec!["x", "y"] };
        let mut found = whats(&comparison, row);
        found.sort();
        assert_eq!(found, expected, "{row}");
    }
}

#[test]
fn of_several_frames_in_a_turn_the_one_that_differs_is_named() {
    let run = |family, second: u8| {
        [1, second, 3].into_iter().fold(Draft::of(family).input("go"), |draft, red| {
            let frame =
                Frame { width: 1, height: 1, pixels: Pixels::Rgb(vec![red, 0, 0]), text: None };
            draft.with(|draft| draft.trace.frame(draft.trace.step, &frame))
        })
    };
    let runs = pair(run("toy", 2), run("process", 9));
    for (unit, row) in [("turn", 1), ("frame", 1)] {
        let comparison = compare(&runs, &aligned(unit));
        let frames = comparison.differences_at(row).unwrap().remove(0).frames.unwrap();
        assert_eq!((frames.left_index, frames.right_index), (1, 1));
        assert_eq!(whats(&comparison, 0), [""; 0]);
    }
}

#[test]
fn swapped_options_give_the_mirrored_verdict() {
    let run = |room: i64, name: &str, text: &str, draws: usize| {
        let draft =
            Draft::talk(["Hi", text]).set("room", room).set(name, room).event("hit", json!({}));
        (0..draws).fold(draft, |draft, _| draft.draw("f", 1))
    };
    let runs = pair(run(1, "a", "A red door.", 1), run(2, "b", "A blue door. Bye", 2));
    let options = rules(
        r#"
        rename = [{left = 'a', right = 'b'}]
        map = [{what = 'room', values = { 1 = 2, 3 = 2 }}]
        strip = [{pattern = 'Bye', side = 'right'}]
        accept = [
            {key = 'text:output "blue" for "red"', reason = 'r'},
            {key = 'draw:random only right in f', reason = 'r'},
            {key = 'signal:a', left = 1, right = 2, turn = 1, reason = 'r'},
        ]"#,
    );
    let straight = runs.diff(&options);
    let swapped = checked_diff(&runs.right, &runs.left, &options.swapped()).unwrap();
    assert_eq!((straight.equal, straight.accepted), (true, 3), "{straight}");
    assert_eq!((swapped.equal, swapped.accepted), (true, 3), "{swapped}");
    assert_eq!(options.swapped().swapped().rules, options.rules);
}
