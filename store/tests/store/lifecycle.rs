use tracedb_model::{ErrorKind, Signal, SignalType, Sink, Step, Trace};
use tracedb_store::{Contents, Copied, NewRun, RunStatus, Store};

use crate::source::{
    Shape, Source, begin, ending, is_same, model, read_back, record, scratch_store,
};

fn replacing(name: &str) -> NewRun {
    NewRun { replace: true, ..NewRun::named(name) }
}

#[test]
fn an_abandoned_run_is_incomplete_and_readable() {
    let (_folder, store) = scratch_store();
    let mut writer = begin(&store, NewRun::named("run"));
    Source::new(Shape::Story, 1).feed(100_000, 1000, &mut writer);
    drop(writer);
    store.collect_garbage().unwrap();
    let run = store.run("run").unwrap();
    assert_eq!((run.info().status, &run.info().digest), (RunStatus::Incomplete, &None));
    assert!(is_same(&read_back(&run).unwrap(), &model(Shape::Story, 1, 100_000)));
    let report = store.check().unwrap();
    assert!(report.is_sound());
    assert_eq!(report.incomplete, ["run"]);
}

#[test]
fn a_run_is_replaced_only_by_a_complete_one() {
    let (_folder, store) = scratch_store();
    let old = record(&store, "run", Shape::Story, 1, 400).info().clone();
    assert!(store.check_name(&NewRun::named("run")).unwrap_err().to_string().contains("--replace"));

    assert_eq!(begin(&store, replacing("run")).abandon().unwrap().name, "run~1");
    assert_eq!(*store.run("run").unwrap().info(), old);

    let mut writer = begin(&store, replacing("run"));
    Source::new(Shape::Story, 2).feed(400, 100, &mut writer);
    while store.find_run("run~2").unwrap().is_none() {
        std::thread::yield_now();
    }
    assert_eq!(*store.run("run").unwrap().info(), old);
    let new = writer.finish(ending()).unwrap();
    assert_eq!(*store.run("run").unwrap().info(), new);
    assert_eq!(store.run_names().unwrap(), ["run~1", "run"]);
}

#[test]
fn gc_frees_only_what_no_run_needs() {
    let (folder, store) = scratch_store();
    let size = || std::fs::metadata(folder.path().join("trace.db")).unwrap().len();
    record(&store, "kept", Shape::Story, 1, 4000);
    record(&store, "twin", Shape::Story, 1, 4000);
    record(&store, "large", Shape::Processor, 2, 100_000);
    assert_eq!(store.collect_garbage().unwrap().blobs, 0);
    let before = size();
    assert_eq!(
        store.remove(&["twin", "larg"]).unwrap_err().to_string().rsplit(';').next(),
        Some(" did you mean `large`?")
    );
    store.remove(&["twin", "large"]).unwrap();
    assert!(store.collect_garbage().unwrap().blobs > 0);
    assert!(size() < before / 2, "{} of {before}", size());
    assert!(store.check().unwrap().is_sound());
    assert!(is_same(
        &read_back(&store.run("kept").unwrap()).unwrap(),
        &model(Shape::Story, 1, 4000)
    ));
}

#[test]
fn a_copy_can_withhold_the_program_and_keep_the_digest() {
    let ((_folder, store), (_other_folder, other)) = (scratch_store(), scratch_store());
    let run = record(&store, "run", Shape::Story, 1, 4000);
    assert_eq!(other.copy_run(&run, Contents::Withheld).unwrap(), Copied::Added);
    assert_eq!(other.copy_run(&run, Contents::Withheld).unwrap(), Copied::AlreadyThere);
    let copy = other.run("run").unwrap();
    assert_eq!(copy.recompute_digest().unwrap().map(|parts| parts.digest()), run.info().digest);
    assert_eq!(
        (copy.files(), copy.snapshot_count(), copy.recipe().unwrap().files.len()),
        (run.files(), 0, 0)
    );
    assert!(other.check().unwrap().is_sound());
    other.sync().unwrap();
    assert!(!std::fs::read(other.path()).unwrap().windows(9).any(|bytes| bytes == b"a program"));

    store.remove(&["run"]).unwrap();
    assert_eq!(
        other.copy_run(&record(&store, "run", Shape::Story, 2, 400), Contents::Whole).unwrap(),
        Copied::NameTaken
    );
}

#[test]
fn what_is_no_store_is_refused_and_left_alone() {
    let (folder, store) = scratch_store();
    let path = |name: &str| folder.path().join(name);
    std::fs::write(
        path("text"),
        "not a database, though long enough to be taken for one".repeat(9),
    )
    .unwrap();
    rusqlite::Connection::open(path("foreign"))
        .unwrap()
        .execute_batch("CREATE TABLE t (x)")
        .unwrap();
    drop(store);
    rusqlite::Connection::open(path("trace.db"))
        .unwrap()
        .execute_batch("PRAGMA user_version = 99")
        .unwrap();
    for (name, cause) in [
        ("text", "not a tracedb store"),
        ("foreign", "not a tracedb store"),
        ("trace.db", "newer tracedb"),
    ] {
        let before = std::fs::read(path(name)).unwrap();
        let error = Store::create(path(name)).err().unwrap();
        assert!(error.to_string().contains(cause), "{error}");
        assert_eq!(std::fs::read(path(name)).unwrap(), before);
    }
    assert_eq!(Store::open(path("missing")).err().unwrap().kind(), ErrorKind::NotFound);
    assert!(!path("missing").exists());
}

#[test]
fn a_step_that_falls_is_refused_and_what_came_before_is_kept() {
    let (_folder, store) = scratch_store();
    let (mut writer, mut trace) = (begin(&store, NewRun::named("run")), Trace::default());
    let signal = trace.declare(Signal::new("x", SignalType::Signed));
    trace.set_int(Step(5), signal, 1);
    trace.set_int(Step(4), signal, 2);
    writer.write(&mut trace).unwrap();
    assert!(writer.finish(ending()).unwrap_err().to_string().contains("step 4"));
    assert_eq!(store.check().unwrap().incomplete, ["run"]);
}

#[test]
fn eight_recorders_a_reader_and_gc_share_a_new_store() {
    let folder = tempfile::tempdir().unwrap();
    let open = || Store::create(folder.path().join("trace.db")).unwrap();
    std::thread::scope(|scope| {
        let recorders: Vec<_> = (0..8)
            .map(|recorder| {
                scope.spawn(move || {
                    let store = open();
                    for seed in 0..4 {
                        // Equal runs share blobs, which one removes while another links to them.
                        record(&store, &format!("{recorder}/scratch"), Shape::Story, seed, 2000);
                        store.remove(&[format!("{recorder}/scratch")]).unwrap();
                        record(
                            &store,
                            &format!("{recorder}/{seed}"),
                            Shape::Story,
                            seed + recorder,
                            2000,
                        );
                    }
                })
            })
            .collect();
        let store = open();
        while !recorders.iter().all(|recorder| recorder.is_finished()) {
            store.collect_garbage().unwrap();
            store.runs().unwrap();
            std::thread::sleep(std::time::Duration::from_millis(5));
        }
    });
    let report = open().check().unwrap();
    assert!(report.is_sound() && report.incomplete.is_empty(), "{report:?}");
    assert_eq!(report.runs, 32);
}
