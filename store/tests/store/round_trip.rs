use tracedb_model::{Address, Position, Signal, SignalType, Sink, Step, Trace, Turn, kinds};
use tracedb_store::{NewRun, StateHasher};

use crate::source::{
    SHAPES, Shape, Source, begin, ending, is_same, model, read_back, record, scratch_store, state,
};

/// Enough for several chunks of each shape.
const MOMENTS: u64 = 200_000;

#[test]
fn what_is_read_is_what_was_written() {
    let (_folder, store) = scratch_store();
    for shape in SHAPES {
        let (run, model) =
            (record(&store, &format!("{shape:?}"), shape, 1, MOMENTS), model(shape, 1, MOMENTS));
        assert!(run.chunk_count() > 1, "{shape:?}");
        assert!(is_same(&read_back(&run).unwrap(), &model), "{shape:?}");
        run.check().unwrap();

        let (catalog, mut random) = (run.catalog().unwrap(), fastrand::Rng::with_seed(2));
        let spans = (0..run.chunk_count()).map(|index| run.chunk_span(index).unwrap());
        let edges = spans.flat_map(|span| [span.first_step, span.first_step + 1, span.last_step]);
        for step in edges.chain((0..40).map(|_| random.u64(..=model.step))) {
            for id in catalog.ids().take(8) {
                let name = &catalog.signal(id).name;
                assert_eq!(
                    run.value_at(id, Step(step)).unwrap(),
                    model.value_at(name, step),
                    "{shape:?} {name} at {step}"
                );
            }
        }
    }
}

#[test]
fn positions_and_turns_agree_with_the_model() {
    let (_folder, store) = scratch_store();
    let (run, model) =
        (record(&store, "run", Shape::Story, 3, MOMENTS), model(Shape::Story, 3, MOMENTS));
    let outputs: Vec<u64> = model.events_of(kinds::OUTPUT).map(|event| event.step).collect();
    let (mut random, mut events) = (fastrand::Rng::with_seed(4), run.events(kinds::OUTPUT));
    for _ in 0..300 {
        let (turn, step, index) = (
            random.usize(..model.turn_ends.len()),
            random.u64(..=model.step),
            random.usize(..outputs.len()),
        );
        assert_eq!(run.step_of(&Position::Turn(turn as u64)).unwrap(), Step(model.turn_ends[turn]));
        assert_eq!(
            run.turn_at(Step(step)).unwrap(),
            Turn(model.turn_ends.partition_point(|&end| end < step) as u64)
        );
        assert_eq!(
            events.count_before(Step(step)).unwrap(),
            outputs.partition_point(|&at| at < step) as u64
        );
        assert_eq!(
            run.step_of(&format!("output:{}", index + 1).parse().unwrap()).unwrap(),
            Step(outputs[index])
        );
    }
    assert_eq!(run.step_of(&Position::Turn(run.info().turns)).unwrap(), Step(model.step));
    for past in [Position::Turn(run.info().turns + 1), Position::Step(model.step + 1)] {
        assert!(run.step_of(&past).unwrap_err().to_string().contains("past the end"));
    }
}

#[test]
fn a_digest_depends_on_content_alone() {
    let (_folder, store) = scratch_store();
    for shape in SHAPES {
        let usual = record(&store, &format!("{shape:?}"), shape, 5, 80_000);
        let mut new = NewRun::named(format!("{shape:?}, cut otherwise and with no snapshot"));
        new.tags.insert("tag".to_owned(), "value".to_owned());
        let mut writer = begin(&store, new);
        Source::new(shape, 5).feed(80_000, 777, &mut writer);
        assert_eq!(writer.finish(ending()).unwrap().digest, usual.info().digest);
        let shorter = record(&store, &format!("{shape:?}, shorter"), shape, 5, 79_996);
        assert_ne!(shorter.info().digest, usual.info().digest);
    }
}

/// A fork cuts its parent's chunk short, so its chunks end at other steps than the parent's.
#[test]
fn a_fork_that_does_the_same_has_the_same_digest() {
    let (_folder, store) = scratch_store();
    for (shape, shared_moments) in
        SHAPES.into_iter().flat_map(|shape| [(shape, 10), (shape, 65_536), (shape, 90_001)])
    {
        let name = format!("{shape:?}");
        let parent = store
            .find_run(&name)
            .unwrap()
            .unwrap_or_else(|| record(&store, &name, shape, 6, 120_000));
        let through = model(shape, 6, shared_moments).step;
        let inputs =
            parent.inputs(0).take_while(|input| input.as_ref().unwrap().step < through).count();
        let fork = format!("{name} after {through}");
        let writer =
            store.begin_after(NewRun::named(&fork), &parent, Step(through), inputs as u64).unwrap();
        let mut after = After { writer, through };
        Source::new(shape, 6).feed(120_000, 1000, &mut after);
        assert_eq!(after.writer.finish(ending()).unwrap().digest, parent.info().digest, "{fork}");
        let fork = store.run(&fork).unwrap();
        assert!(is_same(&read_back(&fork).unwrap(), &read_back(&parent).unwrap()));
        fork.check().unwrap();
    }
}

/// Passes on only what comes after a step.
struct After {
    writer: tracedb_store::RunWriter,
    through: u64,
}

impl Sink for After {
    fn write(&mut self, trace: &mut Trace) -> tracedb_model::Result<()> {
        trace.changes.retain(|change| change.step > self.through);
        trace.events.retain(|event| event.step > self.through);
        trace.writes.retain(|write| write.step > self.through);
        trace.inputs.retain(|input| input.step >= self.through);
        trace.turn_ends.retain(|&end| end >= self.through);
        self.writer.write(trace)
    }
}

#[test]
fn snapshots_come_back_whole_across_pages_of_the_index() {
    let (_folder, store) = scratch_store();
    let (mut writer, mut trace) = (begin(&store, NewRun::named("run")), Trace::default());
    for part in 0..200 {
        trace.step = Step((part + 1) * 10);
        writer.write(&mut trace).unwrap();
        writer.snapshot(state(part)).unwrap();
    }
    writer.finish(ending()).unwrap();
    let run = store.run("run").unwrap();
    assert_eq!(run.snapshot_before(Step(9)).unwrap(), None);
    for part in 0..200 {
        let (step, index) = ((part + 1) * 10, part as usize);
        assert_eq!(
            [step, step + 9].map(|step| run.snapshot_before(Step(step)).unwrap()),
            [Some(index); 2]
        );
        assert_eq!(run.snapshot(index).unwrap().state, state(part));
        assert_eq!(
            run.snapshot_mark(index).unwrap(),
            (Step(step), StateHasher::default().hash_as(&run, index, &state(part)))
        );
        assert!(run.snapshot_saw_write(index, &(Address(part + 19)..Address(part + 21))).unwrap());
        assert!(!run.snapshot_saw_write(index, &(Address(2)..Address(10))).unwrap());
    }
}

#[test]
fn source_lines_follow_gaps_and_clocks() {
    let (_folder, store) = scratch_store();
    let (mut writer, mut trace) = (begin(&store, NewRun::named("run")), Trace::default());
    for (step, line) in [(0, 2), (1, 3), (2, 10), (1000, 13), (1001, 14)] {
        trace.source_line(Step(step), line);
    }
    trace.step = Step(1001);
    writer.write(&mut trace).unwrap();
    writer.finish(ending()).unwrap();
    let run = store.run("run").unwrap();
    assert_eq!(
        [0, 1, 2, 1000, 1001].map(|step| run.source_line(Step(step)).unwrap().unwrap()),
        [2, 3, 10, 13, 14]
    );
}

/// Growth shows here, in review. The loop is regular, as a program's is.
#[test]
fn a_processors_loop_takes_under_a_tenth_of_a_byte_a_step() {
    const STEPS: u64 = 1 << 20;
    let (folder, store) = scratch_store();
    let (mut writer, mut trace) = (begin(&store, NewRun::named("run")), Trace::default());
    let [pc, counter, sum] =
        ["pc", "counter", "sum"].map(|name| trace.declare(Signal::new(name, SignalType::Unsigned)));
    for step in 0..STEPS {
        trace.step = Step(step);
        trace.set_unsigned(Step(step), pc, 0x100 + step % 23 * 3);
        trace.set_unsigned(Step(step), counter, step / 23 % 65_536);
        trace.set_unsigned(Step(step), sum, (step + 9) / 23 * 5 % 256);
        if trace.is_full() {
            writer.write(&mut trace).unwrap();
        }
    }
    writer.write(&mut trace).unwrap();
    writer.finish(ending()).unwrap();
    store.collect_garbage().unwrap();
    let bytes = std::fs::metadata(folder.path().join("trace.db")).unwrap().len();
    assert!(bytes < STEPS / 10, "{bytes}");
}

#[test]
fn a_step_that_falls_anywhere_is_refused_and_leaves_a_sound_run() {
    let (_folder, store) = scratch_store();
    for seed in 0..20 {
        let mut random = fastrand::Rng::with_seed(seed);
        let name = format!("run {seed}");
        let mut writer = begin(&store, NewRun::named(&name));
        let mut trace = Trace::default();
        let pc = trace.declare(Signal::new("pc", SignalType::Unsigned));
        (1..70_000).for_each(|step| trace.set_unsigned(Step(step), pc, step % 5));
        let wrong = random.usize(1..trace.changes.len() - 2);
        trace.changes[wrong].step = [0, 69_999, 100_000, u64::MAX][seed as usize % 4];
        writer.write(&mut trace).unwrap();
        let error = writer.finish(ending()).unwrap_err().to_string();
        assert!(error.contains("comes after a later step"), "seed {seed}: {error}");
        store.run(&name).unwrap().check().unwrap();
    }
}
