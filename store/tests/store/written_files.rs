//! The files that a program wrote, which a run keeps outside its digest.

use tracedb_model::ErrorKind;
use tracedb_store::{Contents, NewRun, Run, Store};

use crate::source::{begin, ending, scratch_store};

const SHA256_OF_ABC: &str = "ba7816bf8f01cfea414140de5dae2223b00361a396177a9cb410ff61f20015ad";

fn record(store: &Store, name: &str, files: Option<&[(&str, &str)]>) -> Run {
    let mut writer = begin(store, NewRun::named(name));
    if let Some(files) = files {
        let files = files.iter().map(|&(path, text)| (path.to_owned(), text.into()));
        writer.set_written_files(files.collect()).unwrap();
    }
    writer.finish(ending()).unwrap();
    store.run(name).unwrap()
}

#[test]
fn no_files_and_unknown_files_are_told_apart_and_neither_changes_the_digest() {
    let (_folder, store) = scratch_store();
    let unknown = record(&store, "unknown", None);
    let none = record(&store, "none", Some(&[]));
    let some = record(&store, "some", Some(&[("SAVE/A.DAT", "abc"), ("EMPTY", "")]));
    assert_eq!(unknown.written_files(), None);
    assert!(none.written_files().unwrap().is_empty());
    let file = some.written_files().unwrap()["SAVE/A.DAT"];
    assert_eq!((file.sha256.as_str(), file.bytes), (SHA256_OF_ABC, 3));
    assert_eq!(some.written_file("EMPTY").unwrap(), b"");
    assert_eq!(some.written_file("OTHER").unwrap_err().kind(), ErrorKind::NotFound);
    assert_eq!(some.info().digest, unknown.info().digest);
}

#[test]
fn they_are_shared_copied_withheld_checked_and_collected() {
    let (_folder, store) = scratch_store();
    record(&store, "first", Some(&[("A", "abc")]));
    let run = record(&store, "second", Some(&[("B", "abc")]));
    store.remove(&["first"]).unwrap();
    assert_eq!(store.collect_garbage().unwrap().blobs, 0);

    for (contents, expected) in
        [(Contents::Whole, Some(b"abc".to_vec())), (Contents::Withheld, None)]
    {
        let (_folder, other) = scratch_store();
        other.copy_run(&run, contents).unwrap();
        assert!(other.check().unwrap().is_sound());
        let copy = other.run("second").unwrap();
        assert_eq!(copy.written_files().unwrap()["B"].sha256, SHA256_OF_ABC);
        assert_eq!(copy.written_file("B").ok(), expected);
        let delete = "DELETE FROM blobs WHERE data = x'00616263'";
        let connection = rusqlite::Connection::open(other.path()).unwrap();
        assert_eq!(connection.execute(delete, []).unwrap(), usize::from(expected.is_some()));
        assert_eq!(other.check().unwrap().is_sound(), expected.is_none());
    }

    record(&store, "third", None);
    store.remove(&["second"]).unwrap();
    assert_eq!(store.collect_garbage().unwrap().blobs, 1);
}
