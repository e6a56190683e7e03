//! Plots and densities against a list of every change.

use tracedb_model::{Outcome, Profile, Recipe, Signal, SignalType, Sink, Step, Trace};
use tracedb_store::{NewRun, Store};

use super::*;

const STEPS: u64 = 1_500_000;
const SPIKE_STEP: u64 = 777_777;

struct Sample {
    run: Run,
    /// The changes of `wander`.
    changes: Vec<(u64, f64)>,
    pings: Vec<u64>,
    _folder: tempfile::TempDir,
}

/// `busy` changes at each step, so that there are many chunks.
fn sample(steps: u64) -> Sample {
    let folder = tempfile::tempdir().unwrap();
    let store = Store::create(folder.path().join("trace.db")).unwrap();
    let mut writer =
        store.begin(NewRun::named("run"), Profile::new("import", 1), Recipe::default()).unwrap();
    let mut trace = Trace::default();
    let mut random = fastrand::Rng::with_seed(8);
    let [busy, wander] =
        ["busy", "wander"].map(|name| trace.declare(Signal::new(name, SignalType::Signed)));
    let mut changes = Vec::new();
    let mut pings = Vec::new();
    for step in 0..=steps {
        trace.set_int(Step(step), busy, if step == SPIKE_STEP { 1000 } else { (step % 7) as i64 });
        let is_quiet = (200_000..500_000).contains(&step) || step < 10;
        if !is_quiet && random.u32(..3000) == 0 {
            let value = random.i64(-500..500) * 1000 + changes.len() as i64;
            trace.set_int(Step(step), wander, value);
            changes.push((step, value as f64));
        }
        if !is_quiet && random.u32(..100) == 0 {
            trace.event(Step(step), "ping", &[], |_| {});
            pings.push(step);
        }
        if step % 100_000 == 99_999 {
            trace.input(Step(step - 1), Step(step), b"go");
        }
        if trace.is_full() || step == steps {
            trace.step = Step(step);
            writer.write(&mut trace).unwrap();
        }
    }
    writer.finish(Outcome::normal("exit", "")).unwrap();
    Sample { run: store.run("run").unwrap(), changes, pings, _folder: folder }
}

/// The least, the greatest and the last value over some steps, with the one before them.
fn plainly(changes: &[(u64, f64)], first_step: u64, last_step: u64) -> [f64; 3] {
    let before = changes.iter().rfind(|change| change.0 < first_step);
    let within = changes.iter().filter(|change| (first_step..=last_step).contains(&change.0));
    let widen = |[low, high, _]: [f64; 3], &(_, value): &(u64, f64)| {
        [low.min(value), high.max(value), value]
    };
    before.into_iter().chain(within).fold([f64::NAN; 3], widen)
}

fn spans(window: &Window) -> Vec<(u64, u64)> {
    let starts = [window.first_step()].into_iter().chain(window.ends().iter().map(|end| end + 1));
    starts.zip(window.ends().iter().copied()).collect()
}

#[test]
fn plots_and_densities_agree_with_the_plain_history() {
    let Sample { run, changes, pings, _folder } = sample(STEPS);
    let overview = Overview::read(&run).unwrap();
    let mut random = fastrand::Rng::with_seed(1);
    let wander = run.catalog().unwrap().find("wander").unwrap();
    assert!(run.chunk_count() > 20);
    for round in 0..40 {
        let (axis, last) = if round % 4 == 0 { (Axis::Turn, 15) } else { (Axis::Step, STEPS) };
        let from = random.u64(..=last);
        let to = from + (random.u64(..=last) >> random.u32(..12));
        let window = Window::new(&run, &axis, from..=to, random.usize(1..150)).unwrap();
        let outline = Outline::read(&run, random.usize(1..30)).unwrap();
        let pixels = plot::stored(&run, wander, &outline, &window).unwrap();
        assert_eq!(pixels.len(), window.ends().len());
        for (pixel, (first, last)) in pixels.iter().zip(spans(&window)) {
            let seen = [pixel.low, pixel.high, pixel.last];
            let expected = plainly(&changes, first, last);
            assert_eq!(format!("{seen:?}"), format!("{expected:?}"), "steps {first} to {last}");
        }
        let mut counted = 0;
        let density = overview.density("ping", &window).unwrap();
        let before = |step| pings.partition_point(|&ping| ping < step) as u64;
        let slack = before(window.first_step() + outline.bin_steps) - before(window.first_step());
        for (count, end) in density.iter().zip(window.ends()) {
            counted += count;
            let since_start = |step| before(step) - before(window.first_step());
            assert!(counted + slack >= since_start(end + 1));
            assert!(counted <= since_start(end + 1 + outline.bin_steps));
        }
    }

    let step = changes[40].0;
    let next = changes[41].0;
    assert_eq!(overview.change_after(wander, Step(step)).unwrap(), Some(Step(next)));
    assert_eq!(overview.change_before(wander, Step(next)).unwrap(), Some(Step(step)));
    assert_eq!(overview.change_before(wander, Step(changes[0].0)).unwrap(), None);
    assert_eq!(overview.change_count(wander), changes.len() as u64);
}

#[test]
fn a_spike_of_one_step_shows_at_every_zoom() {
    let Sample { run, _folder, .. } = sample(8 * STEPS);
    let overview = Overview::read(&run).unwrap();
    // The whole run has too many chunks to decode, so there the spike is as wide as its chunk.
    for (reach, width, spike_widths) in [
        (3, 1000, 1..=2),
        (700_000, 1000, 1..=2),
        (700_000, 8, 1..=2),
        (u64::MAX, 999, 1..=1),
        (8 * STEPS, 1600, 3..=11),
    ] {
        let units = SPIKE_STEP.saturating_sub(reach)..=SPIKE_STEP.saturating_add(reach);
        let window = Window::new(&run, &Axis::Step, units, width).unwrap();
        let pixels = overview.plot(&Query::default(), "busy", &window).unwrap();
        assert_eq!(pixels[window.pixel_of(SPIKE_STEP)].high, 1000.0);
        assert!(spike_widths.contains(&pixels.iter().filter(|pixel| pixel.high > 6.0).count()));
    }
}
