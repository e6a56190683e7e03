//! Texts that last through many chunks.

use tracedb_model::testing::Collected;
use tracedb_model::{Signal, SignalType, Sink, Step, Trace};
use tracedb_store::{Contents, NewRun};

use crate::source::{begin, ending, is_same, read_back, scratch_store};

const STEPS: u64 = 12 << 16;

/// Texts that do not compress, of which one changes now and then, beside a busy text and a counter.
fn feed(text_count: usize, text_bytes: usize, sink: &mut dyn Sink) {
    let mut random = fastrand::Rng::with_seed(1);
    let mut text = |bytes| (0..bytes).map(|_| random.alphanumeric()).collect::<String>();
    let mut trace = Trace::default();
    let mut declare = |name: String, ty| trace.declare(Signal::new(name, ty));
    let counter = declare("counter".to_owned(), SignalType::Unsigned);
    let busy = declare("busy".to_owned(), SignalType::Text);
    let texts: Vec<_> =
        (0..text_count).map(|index| declare(format!("text[{index}]"), SignalType::Text)).collect();
    for &signal in &texts {
        trace.set(Step::ZERO, signal, text(text_bytes).into());
    }
    for step in 0..STEPS {
        trace.step = Step(step);
        // It goes round, so that it fills chunks and takes next to no room.
        trace.set_unsigned(trace.step, counter, step % 8);
        if step % 10_000 == 0 {
            trace.set(trace.step, busy, text(10).into());
        }
        if step % 100_000 == 0 && text_count > 1 {
            trace.set(trace.step, texts[step as usize / 7 % text_count], text(text_bytes).into());
        }
        if trace.is_full() {
            sink.write(&mut trace).unwrap();
        }
    }
    sink.write(&mut trace).unwrap();
}

#[test]
fn lasting_texts_are_not_stored_again_with_each_chunk() {
    const ALL_BYTES: usize = 400_000;
    for text_count in [1, 20, 4000] {
        let (folder, store) = scratch_store();
        let mut writer = begin(&store, NewRun::named("run"));
        feed(text_count, ALL_BYTES / text_count, &mut writer);
        writer.finish(ending()).unwrap();
        store.collect_garbage().unwrap();
        let bytes = std::fs::metadata(folder.path().join("trace.db")).unwrap().len();
        assert!(bytes < 4 * ALL_BYTES as u64, "{text_count} texts take {bytes} bytes");

        let run = store.run("run").unwrap();
        assert_eq!(run.chunk_count(), 12);
        let mut model = Collected::default();
        feed(text_count, ALL_BYTES / text_count, &mut model);
        assert!(is_same(&read_back(&run).unwrap(), &model));
        // It also holds each chunk's first values to the last ones of the chunk before.
        run.check().unwrap();

        let through = Step(STEPS / 2 + 5);
        let fork = store.begin_after(NewRun::named("fork"), &run, through, 0).unwrap();
        fork.finish(ending()).unwrap();
        store.remove(&["run"]).unwrap();
        store.collect_garbage().unwrap();
        let fork = store.run("fork").unwrap();
        let signal = fork.catalog().unwrap().find("text[0]").unwrap();
        assert_eq!(fork.value_at(signal, through).unwrap(), model.value_at("text[0]", through.0));
        fork.check().unwrap();
    }
}

#[test]
fn an_unfinished_chunk_has_its_lasting_texts_also_in_a_copy() {
    let (_folder, store) = scratch_store();
    let (_other_folder, other) = scratch_store();
    // One text changes in the last whole chunk, so only the unfinished one links to the new value.
    let mut writer = begin(&store, NewRun::named("run"));
    feed(20, 5000, &mut writer);
    writer.abandon().unwrap();
    store.collect_garbage().unwrap();
    other.copy_run(&store.run("run").unwrap(), Contents::Whole).unwrap();

    let mut model = Collected::default();
    feed(20, 5000, &mut model);
    for store in [store, other] {
        let run = store.run("run").unwrap();
        assert!(is_same(&read_back(&run).unwrap(), &model));
        run.check().unwrap();
    }
}
