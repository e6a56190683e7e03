//! A damaged file gives the right answer or says that it is damaged, and never a wrong value.

use std::path::Path;

use tracedb_model::testing::Collected;
use tracedb_store::{Contents, Store};

use crate::source::{SHAPES, is_same, model, read_back, record, scratch_store};

const MOMENTS: u64 = 1200;

fn damage(path: &Path, whole: &[u8], random: &mut fastrand::Rng) {
    let mut bytes = whole.to_vec();
    let kind = random.u8(..10);
    match kind {
        0 => bytes.truncate(random.usize(..whole.len())),
        1 | 2 => {}
        _ => bytes[random.usize(..whole.len())] ^= 1 << random.u8(..8),
    }
    std::fs::write(path, bytes).unwrap();
    if let 1 | 2 = kind {
        let table = if random.u8(..5) == 0 { "runs" } else { "blobs" };
        let delete = format!(
            "DELETE FROM {table} WHERE id = (SELECT id FROM {table} LIMIT 1 OFFSET ? % (SELECT count(*) FROM {table}))"
        );
        assert_eq!(
            rusqlite::Connection::open(path).unwrap().execute(&delete, [random.u16(..)]).unwrap(),
            1
        );
    }
}

/// Whether any of it was noticed.
fn answers_right_or_reports(path: &Path, models: &[(String, Collected)]) -> bool {
    let Ok(store) = Store::open(path) else { return true };
    if let Ok(runs) = store.runs() {
        assert!(
            runs.iter().map(|run| &run.name).eq(models.iter().map(|(name, _)| name)),
            "a run is lost in silence"
        );
    }
    let report = store.check();
    let (_folder, rescue) = scratch_store();
    for (name, model) in models {
        match store.run(name).and_then(|run| read_back(&run)) {
            Ok(read) => assert!(is_same(&read, model), "{name} reads wrong"),
            Err(error) => assert!(
                !report.as_ref().is_ok_and(|report| report.is_sound()),
                "check missed: {error}"
            ),
        }
        if report
            .as_ref()
            .is_ok_and(|report| report.runs == models.len() && report.damaged.is_empty())
        {
            rescue.copy_run(&store.run(name).unwrap(), Contents::Whole).unwrap();
        }
    }
    assert!(rescue.check().unwrap().is_sound());
    !report.is_ok_and(|report| report.is_sound())
}

#[test]
fn a_flipped_bit_a_lost_row_or_a_cut_never_gives_a_wrong_value() {
    let (folder, store) = scratch_store();
    let models = SHAPES.map(|shape| {
        let name = format!("{shape:?}");
        record(&store, &name, shape, 1, MOMENTS);
        (name, model(shape, 1, MOMENTS))
    });
    drop(store);
    let whole = std::fs::read(folder.path().join("trace.db")).unwrap();
    let rounds = tracedb_fuzzing::quick_or_long(150, 10_000);
    let mut noticed = 0;
    for seed in tracedb_fuzzing::seeds(rounds) {
        let scratch = tempfile::tempdir().unwrap();
        let path = scratch.path().join("damaged.db");
        damage(&path, &whole, &mut fastrand::Rng::with_seed(seed));
        let outcome = std::panic::catch_unwind(|| answers_right_or_reports(&path, &models));
        noticed += u64::from(outcome.unwrap_or_else(|_| panic!("seed {seed}")));
    }
    println!("{rounds} faults, {noticed} reported, the rest in unused bytes");
    assert!(noticed > rounds / 3, "{noticed}");
}

#[test]
fn check_names_the_run_that_is_hit_and_recording_again_mends_a_shared_blob() {
    let (folder, store) = scratch_store();
    record(&store, "hit", SHAPES[0], 1, MOMENTS);
    record(&store, "spared", SHAPES[1], 1, MOMENTS);
    let spoil = "UPDATE blobs SET data = x'00' WHERE id = (SELECT id FROM blobs WHERE id < 20 ORDER BY length(data) DESC)";
    rusqlite::Connection::open(store.path()).unwrap().execute(spoil, []).unwrap();
    let store = Store::open(folder.path().join("trace.db")).unwrap();
    assert_eq!(store.check().unwrap().damaged.into_keys().collect::<Vec<_>>(), ["hit"]);
    record(&store, "again", SHAPES[0], 1, MOMENTS);
    assert!(store.check().unwrap().is_sound());
}
