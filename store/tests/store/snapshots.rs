//! What snapshots of a large memory cost, counted in bytes and blobs.

use tracedb_model::{ErrorKind, PAGE_BYTES, Page, PagedMemory, Sink, Snapshot, Step, Trace};
use tracedb_store::{Contents, NewRun, Run, StateHasher, Store};

use crate::source::{begin, ending, scratch_store};

fn record(store: &Store, snapshots: impl IntoIterator<Item = Snapshot>) -> Run {
    let mut writer = begin(store, NewRun::named("run"));
    let mut trace = Trace::default();
    for snapshot in snapshots {
        trace.step += 1;
        writer.write(&mut trace).unwrap();
        writer.snapshot(snapshot).unwrap();
    }
    writer.finish(ending()).unwrap();
    store.run("run").unwrap()
}

/// Snapshots of a memory in which `pages` pages, anywhere, change from each to the next.
fn scattered(bytes: usize, pages: usize) -> impl Iterator<Item = Snapshot> {
    let mut memory = PagedMemory::new(bytes);
    let mut random = fastrand::Rng::with_seed(1);
    std::iter::repeat_with(move || {
        for _ in 0..pages {
            let start = random.usize(..bytes - 8);
            random.fill(&mut memory[start..start + 8]);
        }
        memory.snapshot(Vec::new())
    })
}

fn number(store: &Store, query: &str) -> usize {
    let connection = rusqlite::Connection::open(store.path()).unwrap();
    connection.query_row(query, [], |row| row.get(0)).unwrap()
}

#[test]
fn states_that_grow_shrink_and_return_come_back_in_any_order_and_through_a_copy() {
    let mut random = fastrand::Rng::with_seed(2);
    let blank = Page::from([0]);
    let mut state = Snapshot::default();
    let mut states = Vec::new();
    for count in 0..600_u32 {
        if count % 60 == 1 {
            let length = [5, 32, 33, 1100, 0, 1025, 1024, 70, 1500, 64][count as usize / 60];
            let pages = state.pages.iter().chain(std::iter::repeat(&blank));
            state.pages = pages.take(length).cloned().collect();
        }
        for _ in 0..random.usize(..=state.pages.len().min(9)) {
            let place = random.usize(..state.pages.len()) >> random.u8(..6);
            state.pages.set(place, Page::from([random.u8(..3)]));
        }
        state.core = count.to_le_bytes().to_vec();
        states.push(state.clone());
    }
    let (_folder, store) = scratch_store();
    let (_other_folder, other) = scratch_store();
    other.copy_run(&record(&store, states.clone()), Contents::Whole).unwrap();
    other.collect_garbage().unwrap();
    let run = other.run("run").unwrap();
    let mut order: Vec<usize> = (0..states.len()).collect();
    random.shuffle(&mut order);
    let mut hasher = StateHasher::default();
    for index in order {
        assert!(run.snapshot(index).unwrap().state == states[index], "snapshot {index}");
        let hash = hasher.hash_as(&run, index, &states[index]);
        assert_eq!(run.snapshot_mark(index).unwrap(), (Step(index as u64 + 1), hash));
    }
}

#[test]
fn the_links_that_a_snapshot_stores_follow_its_changes_and_not_the_size_of_memory() {
    const SNAPSHOTS: usize = 1000;
    const CHANGED_PAGES: usize = 2;
    for mebibytes in [64, 512] {
        let (_folder, store) = scratch_store();
        record(&store, scattered(mebibytes << 20, CHANGED_PAGES).take(SNAPSHOTS));
        let links = number(&store, "SELECT sum(length(links)) / 32 FROM blobs");
        let links_per_change = links / SNAPSHOTS / CHANGED_PAGES;
        assert!(links_per_change < 150, "{links_per_change} in {mebibytes} MiB");
        // The longest list of newer pages bounds what a seek reads, however long the run is.
        let longest = number(&store, "SELECT max(length(links)) / 32 FROM blobs");
        assert!(longest < 150 * CHANGED_PAGES, "{longest} in {mebibytes} MiB");
    }
}

#[test]
fn a_snapshot_is_read_without_any_snapshot_before_it() {
    let (_folder, store) = scratch_store();
    let states: Vec<Snapshot> = scattered(8 << 20, 3).take(300).collect();
    let cores = states.iter().zip(0..).map(|(state, count)| {
        let core = if count < 299 { b"gone" } else { b"last" };
        Snapshot { core: core.to_vec(), written: Vec::new(), ..state.clone() }
    });
    record(&store, cores);
    let delete = "DELETE FROM blobs WHERE instr(data, CAST('gone' AS BLOB))";
    let deleted = rusqlite::Connection::open(store.path()).unwrap().execute(delete, []).unwrap();
    assert!(deleted > 250, "{deleted}");
    let run = Store::open(store.path()).unwrap().run("run").unwrap();
    assert!(run.snapshot(299).unwrap().state.pages == states[299].pages);
}

#[test]
fn a_seek_reads_only_the_pages_that_differ_from_the_last_even_past_the_caches_size() {
    let mut memory = PagedMemory::new(32 << 20);
    for place in 0..memory.len() / PAGE_BYTES {
        memory[place * PAGE_BYTES..place * PAGE_BYTES + 8].copy_from_slice(&place.to_le_bytes());
    }
    let first = memory.snapshot(Vec::new());
    memory[77 * PAGE_BYTES + 9] = 1;
    let (_folder, store) = scratch_store();
    let run = record(&store, [first, memory.snapshot(Vec::new())]);
    let [first, second] = [0, 1].map(|index| run.snapshot(index).unwrap().state.pages);
    assert!(second.newer_than(&first).iter().map(|(place, _)| *place).eq([77]));
}

#[test]
fn a_state_that_could_not_be_read_back_is_refused() {
    let (_folder, store) = scratch_store();
    let mut writer = begin(&store, NewRun::named("run"));
    let pages = std::iter::repeat_n(Page::from(vec![0; 1 << 20]), 1025).collect();
    let written = writer.snapshot(Snapshot { pages, ..Snapshot::default() });
    let error = written.and_then(|()| writer.finish(ending())).unwrap_err();
    assert_eq!(error.kind(), ErrorKind::Limit, "{error}");
}
