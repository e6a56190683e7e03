//! What repeats is one entry, and what is fatal stands out from what is cosmetic.

use crate::support::{Draft, counts, pair};

#[test]
fn a_cosmetic_difference_does_not_hide_the_fatal_one() {
    let room = |turn: u64| {
        format!("You walk on and on, and reach Room {}", char::from(b'a' + (turn % 26) as u8))
    };
    let remake = |turn| match turn {
        20 => "What?".to_owned(),
        198.. if turn % 5 != 0 => format!("It is pitch {}.", char::from(b'a' + (turn % 26) as u8)),
        _ if turn % 10 == 0 => room(turn) + ".",
        _ => room(turn),
    };
    let verdict = pair(Draft::talk((0..250).map(room)), Draft::talk((0..250).map(remake))).all();
    let parting = verdict.parting.as_ref().unwrap();
    assert_eq!((parting.first.turn, parting.unrelated_replies, parting.moments), (198, 42, 52));
    let [cosmetic, once, parted] = counts(&verdict)[..] else { panic!("{verdict}") };
    assert_eq!(
        [cosmetic, parted],
        [(r#"text:output punctuation "." for """#, 24), ("text:output unrelated", 42)]
    );
    assert_eq!(once.1, 1);
    assert!(verdict.to_string().contains("Their replies part for good at turn 198."), "{verdict}");
}

#[test]
fn passages_are_grouped_by_cause_whatever_surrounds_them() {
    let left = [
        "A dark hall with a door. Your sword glows.",
        "A wide cave full of bats. Your sword glows.",
        "You have 10 of the coins.",
        "You have 7 of the coins.",
        "A key is here. An old map lies there.",
    ];
    let right = [
        "A dark hall with a door. Your sword shines.",
        "A wide cave full of owls. Your sword shines.",
        "You have 11 of the coins.",
        "You have 6 of the coins.",
        "An old map lies there. A key is here.",
    ];
    let verdict = pair(Draft::talk(left), Draft::talk(right)).all();
    let sizes: Vec<_> = verdict
        .groups
        .iter()
        .map(|group| (group.first.summary.split(':').next().unwrap(), group.count))
        .collect();
    assert_eq!(
        sizes,
        [("wording", 2), ("wording", 1), ("numbers", 2), ("the same words in another order", 1)]
    );
    assert_eq!(verdict.parting, None);
}

#[test]
fn groups_say_where_the_runs_rejoin() {
    let run = |odd: &'static [std::ops::Range<i64>]| {
        Draft::log(
            ["x", "y"],
            (0..100).map(|at| [at, i64::from(odd.iter().any(|odd| odd.contains(&at)))]),
        )
    };
    let verdict = pair(run(&[]), run(&[10..20, 50..51])).all();
    let apart = verdict.apart.as_ref().unwrap();
    assert_eq!(
        apart.ranges.iter().map(|range| range.left).collect::<Vec<_>>(),
        [[10, 19], [50, 50]]
    );
    assert_eq!((apart.moments, apart.lasts_to_end, &verdict.parting), (11, false, &None));
    assert!(verdict.to_string().contains("rejoin for good after step 50"), "{verdict}");
    assert_eq!(pair(run(&[]), run(&[10..20, 90..100])).all().parting.unwrap().first.left_step, 90);
}

#[test]
fn countless_stretches_keep_their_count_and_their_reach() {
    let run = |odd: i64| Draft::log(["x"], (0..9000).map(|at| [odd * i64::from(at % 3 == 0)]));
    let extent = &pair(run(0), run(1)).all().groups[0].extent;
    assert_eq!((extent.moments, extent.stretches), (3000, 3000));
    assert!(extent.ranges.len() <= 256);
    assert_eq!((extent.ranges[1].left, extent.ranges.last().unwrap().left[1]), ([3, 3], 8997));
}
