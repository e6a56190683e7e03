//! `diff` finds exactly what a comparison of every value at every step finds.

use fastrand::Rng;
use serde_json::json;
use tracedb_model::{Signal, SignalType, Step, Value};
use tracedb_query::diff::{Align, Category, Options, Rules};

use crate::support::{Bench, Draft, checked_diff, differences};

const NAMES: [&str; 5] = ["pc", "flags", "wide", "float", "mixed"];
/// Chunks end at multiples of this.
const CHUNK_STEPS: usize = 1 << 16;

#[derive(Clone, Default)]
struct Moment {
    values: [Value; 5],
    ends_turn: bool,
    is_marked: bool,
    is_sampled: bool,
    draws: Vec<i64>,
}

/// The steps, what differs, and the two values.
type Row = ([u64; 2], String, [Value; 2]);

fn make_up(random: &mut Rng, length: usize) -> Vec<Moment> {
    let mut values: [Value; 5] = Default::default();
    let odds = [1, 3, 50, 7, 20].map(|odds| odds * random.u32(1..3));
    let step = |_| {
        for (index, value) in values
            .iter_mut()
            .enumerate()
            .filter(|(index, _)| *index == 0 || random.u32(..odds[*index]) == 0)
            .collect::<Vec<_>>()
        {
            *value = match (index, random.u8(..5)) {
                (0, _) => random.u8(..16).into(),
                (1, _) => random.u8(..).into(),
                (2, _) => random.u64(1 << 53..).into(),
                (3, 0) => f64::NAN.into(),
                (3, _) => random.f64().into(),
                (_, 0) => Value::Unknown,
                (_, 1) => random.bool().into(),
                (_, 2) => f64::from(random.u8(..3)).into(),
                (_, 3) => random.u8(..3).into(),
                _ => ["", "x", "0"][random.usize(..3)].into(),
            };
        }
        let [ends_turn, is_marked, is_sampled] = [5, 4, 3].map(|odds| random.u8(..odds) == 0);
        let draws = (0..random.u8(..40).saturating_sub(37)).map(|_| random.i64(0..3)).collect();
        Moment { values: values.clone(), ends_turn, is_marked, is_sampled, draws }
    };
    let mut steps: Vec<Moment> = (0..length).map(step).collect();
    (steps[0].ends_turn, steps[0].is_marked, steps[0].is_sampled) = (true, true, true);
    steps
}

/// Changes one step in one of the ways that a fast comparison could miss.
fn plant(random: &mut Rng, steps: &mut Vec<Moment>, at: usize, way: usize) {
    let flip =
        |value: &mut Value, bit: u32| *value = Value::Int(value.as_int().unwrap_or(0) ^ 1 << bit);
    match way {
        0 => flip(&mut steps[at].values[0], 0),
        1 => flip(&mut steps[at].values[1], random.u32(..8)),
        2 => flip(&mut steps[at].values[2], 0),
        3 => steps[at].values[3] = f64::from_bits(f64::NAN.to_bits() + 1).into(),
        4 => {
            steps[at].values[4] =
                [Value::Unknown, 0.into(), 0.0.into(), "0".into()][random.usize(..4)].clone()
        }
        5 => drop(steps.remove(at)),
        6 => steps.truncate(at),
        7 => steps[at].draws.push(1),
        _ => steps[at..].iter_mut().for_each(|step| flip(&mut step.values[1], 7)),
    }
}

fn draft(steps: &[Moment], is_sampled: bool, reverses_names: bool) -> Draft {
    let mut draft = Draft::of("toy").with(|draft| draft.profile.sampled = is_sampled);
    if reverses_names {
        NAMES
            .iter()
            .rev()
            .for_each(|name| _ = draft.declare(Signal::new(*name, SignalType::Mixed)));
    }
    let ids = NAMES.map(|name| draft.declare(Signal::new(name, SignalType::Mixed)));
    for (at, step) in (0..).zip(steps) {
        draft = if at > 0 && steps[at as usize - 1].ends_turn {
            draft.input("go")
        } else {
            draft.at(at)
        };
        if !is_sampled || step.is_sampled {
            ids.iter()
                .zip(&step.values)
                .for_each(|(&id, value)| draft.trace.set(Step(at), id, value.clone()));
        }
        draft = step.draws.iter().fold(draft, |draft, &value| draft.draw("f", value));
        for (kind, _) in [("mark", step.is_marked), ("sample", is_sampled && step.is_sampled)]
            .iter()
            .filter(|it| it.1)
        {
            draft = draft.event(kind, json!({}));
        }
    }
    draft
}

struct Case {
    runs: [Vec<Moment>; 2],
    align: Align,
    skips: [u64; 2],
    /// Steps at which `pc` is below this are dropped.
    drops_below: [i128; 2],
    masks: bool,
    is_sampled: bool,
}

impl Case {
    fn plain(runs: [Vec<Moment>; 2]) -> Self {
        Self {
            runs,
            align: Align::Step,
            skips: [0; 2],
            drops_below: [0; 2],
            masks: false,
            is_sampled: false,
        }
    }

    fn options(&self) -> Options {
        let drops = self.drops_below.map(|least| {
            (least > 0)
                .then(|| format!("pc < {least}").parse().unwrap())
                .into_iter()
                .collect::<Vec<_>>()
        });
        let [drop_left, drop_right] = drops;
        let mask = if self.masks { "[[mask]]\nwhat = 'flags'\nbits = 0xF0" } else { "" };
        Options {
            rules: Rules::from_toml(mask.as_bytes()).unwrap(),
            align: Some(self.align.clone()),
            ignore: vec!["input".into(), "mark".into(), "random".into()],
            skip_left: self.skips[0],
            skip_right: self.skips[1],
            drop_left,
            drop_right,
            ..Options::default()
        }
    }

    /// For each tick that is compared, the steps that belong to it. Its state is that of the last.
    fn ticks(&self, side: usize) -> Vec<std::ops::RangeInclusive<usize>> {
        let (run, mut ticks, mut from) = (&self.runs[side], Vec::new(), 0);
        for (at, step) in run.iter().enumerate() {
            let ends_tick = match self.align {
                Align::Step => true,
                Align::Turn => step.ends_turn || at + 1 == run.len(),
                Align::Event(_) => step.is_marked,
            };
            if ends_tick {
                ticks.push(std::mem::replace(&mut from, at + 1)..=at);
            }
        }
        let is_kept = |tick: &std::ops::RangeInclusive<usize>| {
            run[*tick.end()].values[0].as_int().unwrap() >= self.drops_below[side]
        };
        ticks.into_iter().skip(self.skips[side] as usize).filter(is_kept).collect()
    }

    /// The ticks of both runs. After as many marks, what follows them is one more tick.
    fn lined_up(&self) -> [Vec<std::ops::RangeInclusive<usize>>; 2] {
        let mut ticks = [0, 1].map(|side| self.ticks(side));
        let tails = self.runs.each_ref().map(|run| {
            let last_mark = run.iter().rposition(|step| step.is_marked).unwrap();
            last_mark + 1..=run.len() - 1
        });
        let right_end = self.runs[1].last().unwrap();
        // A step's `sample` comes after its mark.
        let has_tail = tails.iter().any(|tail| !tail.is_empty()) || self.is_sampled;
        if matches!(self.align, Align::Event(_))
            && ticks[0].len() == ticks[1].len()
            && has_tail
            && (!self.is_sampled || right_end.is_sampled)
        {
            ticks.iter_mut().zip(tails).for_each(|(ticks, tail)| ticks.push(tail));
        }
        ticks
    }

    fn are_equal(&self, index: usize, left: &Value, right: &Value) -> bool {
        match (left, right) {
            (Value::Int(left), Value::Int(right)) if self.masks && index == 1 => {
                left >> 4 == right >> 4
            }
            (Value::Int(int), Value::Float(float)) | (Value::Float(float), Value::Int(int)) => {
                *int as f64 == *float
            }
            _ => left == right,
        }
    }

    /// Each difference of signals, the number of ticks with one, and the number compared.
    fn compare_slowly(&self) -> (Vec<Row>, u64, u64) {
        let (mut rows, mut differing, mut compared) = (Vec::new(), 0, 0);
        let mut before: [Option<[&Value; 2]>; 5] = Default::default();
        let [left_ticks, right_ticks] = self.lined_up();
        for (left, right) in left_ticks.into_iter().zip(right_ticks) {
            let at = [*left.end(), *right.end()];
            if self.is_sampled && !self.runs[1][at[1]].is_sampled {
                continue;
            }
            for index in 0..NAMES.len() {
                let values = [0, 1].map(|side| &self.runs[side][at[side]].values[index]);
                let now = (!self.are_equal(index, values[0], values[1])).then_some(values);
                if now.is_some() && now != before[index] {
                    rows.push((
                        at.map(|at| at as u64),
                        NAMES[index].to_owned(),
                        values.map(Value::clone),
                    ));
                }
                before[index] = now;
            }
            compared += 1;
            differing += u64::from(before.iter().any(Option::is_some));
        }
        (rows, differing, compared)
    }

    /// Returns whether the runs differ.
    fn check(&self, bench: &Bench, label: &str) -> bool {
        let left = bench.store(draft(&self.runs[0], false, false));
        let right = bench.store(draft(
            &self.runs[1],
            self.is_sampled,
            self.runs[0].len().is_multiple_of(2),
        ));
        let (expected, differing, compared) = self.compare_slowly();
        let ticks = self.lined_up();
        // The runs' ends count as no state, since they are no mark.
        let compared = compared - (ticks[0].len() - self.ticks(0).len()) as u64;
        let (options, is_cut) = (self.options(), ticks[0].len() != ticks[1].len());
        let Ok(mut found) = differences(&left, &right, &options) else {
            assert_eq!(compared, 0, "{label}");
            return false;
        };
        let verdict = checked_diff(&left, &right, &options).unwrap();
        assert_eq!(
            (verdict.first.as_ref(), verdict.equal),
            (found.first(), found.is_empty()),
            "{label}"
        );
        assert_eq!(
            found.pop_if(|last| last.category == Category::Missing).is_some(),
            is_cut,
            "{label}"
        );
        let rows = found
            .into_iter()
            .map(|it| ([it.left_step, it.right_step], it.what, [it.left, it.right]));
        let rows: Vec<Row> = rows.collect();
        assert_eq!(rows.len(), expected.len(), "{label}");
        rows.iter().zip(&expected).for_each(|(row, expected)| assert_eq!(row, expected, "{label}"));

        let all = checked_diff(
            &left,
            &right,
            &Options { all: true, keeps_alignment: true, ..options.clone() },
        )
        .unwrap();
        assert_eq!(
            (all.apart.unwrap().moments, all.compared.states),
            (differing, compared),
            "{label}"
        );
        let resynced =
            checked_diff(&left, &right, &Options { all: true, ..options.clone() }).unwrap();
        assert_eq!(resynced.first, verdict.first, "{label}");

        if !self.is_sampled {
            let draws = |side: usize, tick: &std::ops::RangeInclusive<usize>| {
                self.runs[side][tick.clone()]
                    .iter()
                    .flat_map(|step| step.draws.clone())
                    .collect::<Vec<_>>()
            };
            // An opening is set against no other turn.
            let is_astride = self.align == Align::Turn && self.skips[0] != self.skips[1];
            let odd_tick = ticks[0]
                .iter()
                .zip(&ticks[1])
                .skip(is_astride.into())
                .find(|(left, right)| draws(0, left) != draws(1, right));
            let options = Options { ignore: vec!["input".into()], ..options };
            let found = differences(&left, &right, &options).unwrap();
            match (odd_tick, found.iter().find(|it| it.category == Category::Draw)) {
                (Some((tick, _)), Some(first)) => {
                    let is_at_end = tick.is_empty() && first.left_step as usize == *tick.end();
                    assert!(is_at_end || tick.contains(&(first.left_step as usize)), "{label}")
                }
                (expected, first) => {
                    assert!(expected.is_none() && first.is_none(), "{label}: {first:?}")
                }
            }
        }
        !verdict.equal
    }
}

#[test]
fn short_runs_under_every_option() {
    let (bench, mut differing) = (Bench::new(), 0);
    let cases = tracedb_fuzzing::quick_or_long(250, 5000);
    for seed in 0..cases {
        let random = &mut Rng::with_seed(seed);
        let length = random.usize(20..150);
        let left = make_up(random, length);
        let mut right = left.clone();
        for _ in 0..random.u8(..3) {
            let (at, way) = (random.usize(right.len() / 2..right.len()), random.usize(..9));
            plant(random, &mut right, at, way);
        }
        let mut case = Case::plain([left, right]);
        case.align =
            [Align::Step, Align::Turn, Align::Event("mark".into())][random.usize(..3)].clone();
        (case.masks, case.is_sampled) = (random.bool(), random.u8(..5) == 0);
        match random.u8(..6) {
            0 => case.skips = [random.u64(..2), random.u64(..2)],
            1 if !case.is_sampled => case.drops_below = [4; 2],
            2 if !case.is_sampled => case.drops_below[random.usize(..2)] = 2,
            _ => {}
        }
        differing += u64::from(case.check(&bench, &format!("seed {seed}")));
    }
    assert!((cases / 3..cases * 9 / 10).contains(&differing), "{differing} cases differ");
}

#[test]
fn one_difference_at_the_edge_of_a_chunk() {
    let (bench, random) = (Bench::new(), &mut Rng::with_seed(1));
    let original = make_up(random, 2 * CHUNK_STEPS + 40);
    let left = bench.store(draft(&original, false, false));
    assert_eq!(left.chunk_span(1).unwrap().first_step, CHUNK_STEPS as u64);
    let edges = [CHUNK_STEPS - 1, CHUNK_STEPS, 2 * CHUNK_STEPS, 2 * CHUNK_STEPS - 1];
    for (way, at) in [0, 1, 2, 3, 6, 8]
        .into_iter()
        .zip(edges.into_iter().cycle())
        .chain([(5, 2 * CHUNK_STEPS - 1)])
    {
        let mut changed = original.clone();
        plant(random, &mut changed, at, way);
        let right = bench.store(draft(&changed, false, way % 2 == 0));
        let case = Case::plain([original.clone(), changed]);
        let mut found = differences(&left, &right, &case.options()).unwrap();
        assert_eq!(found[0].left_step, at as u64, "way {way}");
        found.retain(|difference| difference.category != Category::Missing);
        let rows = found
            .into_iter()
            .map(|it| ([it.left_step, it.right_step], it.what, [it.left, it.right]));
        assert!(rows.eq(case.compare_slowly().0), "way {way}");
    }
}

#[test]
fn runs_whose_chunks_are_shifted_against_each_other() {
    let random = &mut Rng::with_seed(2);
    let left = make_up(random, CHUNK_STEPS + 500);
    let mut right = left[3..].to_vec();
    right[CHUNK_STEPS - 30..CHUNK_STEPS + 30].iter_mut().for_each(|step| step.values[2] = 7.into());
    let bench = Bench::new();
    let shifted =
        || Case { skips: [3, 0], masks: true, ..Case::plain([left.clone(), right.clone()]) };
    assert!(shifted().check(&bench, "by step"));
    let whole = [left.clone(), [&left[..3], &right[..]].concat()];
    assert!(
        Case { align: Align::Turn, drops_below: [2; 2], ..Case::plain(whole) }
            .check(&bench, "by turn")
    );
}
