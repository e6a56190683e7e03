//! A stranger can give any bytes a correct hash. Reading them may fail, and must never panic.
//! The test here changes bytes at random, and the target `store` of `fuzz/` by coverage.

use tracedb_model::{
    Address, ByteOrder, Input, MemoryWrite, Outcome, Page, Position, Profile, Recipe, Result,
    Signal, SignalType, Sink, Snapshot, Step, Trace, Turn, Value, read_symbol_toml,
};

use crate::blob::{self, Blob};
use crate::codec::head::{Head, HeadBuilder};
use crate::manifest::Manifest;
use crate::{NewRun, Run, Store, stored};

const STEPS: u64 = 1500;
const SYMBOLS: &str = "
    struct = [{ name = 'node', size = 6, fields = [
      { name = 'next', offset = 0, type = '*node', pointer = 'flat' },
      { name = 'low', offset = 4, type = 'i8', bit = 1, bits = 3 } ] }]
    symbol = [
      { name = 'board', address = 8, type = 'u16', shape = [2, 3], watch = true },
      { name = 'head', address = 20, type = '*node', pointer = 'flat', watch = true } ]
    routine = [{ name = 'main', address = 40 }]";

/// A run with a column in each encoding, and something in each track.
pub fn sample(store: &Store) -> Run {
    let address = |text: &str| Ok(Address(tracedb_model::parse_number(text).unwrap()));
    let symbols = read_symbol_toml(SYMBOLS.as_bytes(), ByteOrder::Little, &address, &[]).unwrap();
    let mut writer = store
        .begin(
            NewRun { symbols, ..NewRun::named("sample") },
            Profile::new("test", 1),
            Recipe::new("test", &serde_json::json!({})),
        )
        .unwrap();
    let (mut trace, mut random) = (Trace::default(), fastrand::Rng::with_seed(1));
    let [pc, grouped, dense, mixed] = ["pc", "grouped", "dense", "mixed"]
        .map(|name| trace.declare(Signal::new(name, SignalType::Signed)));
    for step in 0..STEPS {
        trace.step = Step(step);
        let at = random.u64(..9);
        trace.set_unsigned(Step(step), pc, at);
        trace.set_unsigned(Step(step), dense, step % 7);
        trace.set_unsigned(Step(step + 1), grouped, at * 1000);
        trace.changes.sort_by_key(|change| change.step);
        if step % 100 == 99 {
            trace.set(
                Step(step + 1),
                mixed,
                [Value::from("text"), 0.5.into(), Value::Unknown][random.usize(..3)].clone(),
            );
            trace.log(Step(step), Input::Poke { signal: "pc".to_owned(), value: step.into() });
            trace.input(Step(step - 1), Step(step), b"line");
            trace.event(Step(step), "random", &[7; 5000][..step as usize * 3], |fields| {
                fields.put("value", "é");
            });
            trace.writes.push(MemoryWrite {
                step,
                address: at,
                old: 1,
                new: step,
                pc: at,
                bytes: 2,
            });
            trace.source_line(Step(step), step * 2);
            writer.write(&mut trace).unwrap();
            // Enough pages for a table of two levels.
            let pages = (0..40).map(|place| Page::from([at as u8 * (place % 2)])).collect();
            let written = vec![Address(0)..Address(at), Address(20)..Address(30)];
            writer.snapshot(Snapshot { core: vec![1, 2], pages, written }).unwrap();
        }
    }
    writer.finish(Outcome::normal("exit", "")).unwrap();
    store.run("sample").unwrap()
}

/// The bytes of a run that are changed. Each number counts round.
#[derive(Clone, Copy)]
pub enum Piece {
    Manifest,
    /// A blob that the manifest links to.
    Blob(usize),
    /// The head of the chunk of signals.
    Head,
    /// A part of that chunk's body.
    Part(usize),
}

/// The run with one piece changed, and all hashes above it made right again.
pub fn mutant(run: &Run, piece: Piece, change: impl FnOnce(&mut Vec<u8>)) -> Option<Run> {
    let manifest = changed_manifest(run, piece, change)?;
    Some(Run::new(run.store(), run.id(), run.info().clone(), manifest.into()))
}

fn changed_manifest(
    run: &Run,
    piece: Piece,
    change: impl FnOnce(&mut Vec<u8>),
) -> Option<Manifest> {
    let mut inline = run.manifest().inline.clone();
    let mut bytes = stored::manifest::encode(run.manifest());
    let links = run.manifest().links(false);
    let old = match piece {
        Piece::Manifest => {
            change(&mut bytes);
            return stored::manifest::decode(&bytes).ok();
        }
        Piece::Blob(number) => links[number % links.len()],
        Piece::Head | Piece::Part(_) => run.manifest().signals.tail[0].blob,
    };
    let mut new = run.blob(old).unwrap();
    if let Piece::Part(number) = piece {
        let head = Head::decode(&new.content, &[]).unwrap();
        let body = run.blob(new.links[0]).unwrap().content;
        let mut rest = &body[..];
        let mut parts: Vec<_> = head
            .parts
            .iter()
            .map(|&length| blob::unpack(rest.split_off(..length).unwrap()).unwrap())
            .collect();
        change(&mut parts[number % head.parts.len()]);
        let parts: Vec<_> = parts.iter().map(|part| blob::pack_plain(part)).collect();
        let body = Blob::leaf(parts.concat());
        let mut builder = HeadBuilder::default();
        for (&tag, &bits) in head.before.tags.iter().zip(&head.before.bits) {
            builder.add_value(tag, bits, &head.before.texts);
        }
        head.columns.iter().for_each(|column| builder.add_column(&column));
        let content = builder.finish(head.first_step, head.last_step, &parts);
        new = Blob { links: vec![body.hash()], content };
        inline.insert(body.hash(), body);
    } else {
        change(&mut new.content);
    }
    let at = bytes.windows(old.0.len()).position(|hash| hash == old.0).unwrap();
    bytes[at..][..old.0.len()].copy_from_slice(&new.hash().0);
    inline.insert(new.hash(), new);
    Some(Manifest { inline, ..stored::manifest::decode(&bytes).unwrap() })
}

/// Whether every read went well. Each is tried, whatever became of the others.
pub fn read_everything(run: &Run) -> bool {
    let steps = [0, 1, 700, STEPS].map(Step);
    let signals = || {
        for id in run.catalog()?.ids() {
            let chunk = run.chunk(0)?;
            drop((
                steps.map(|step| run.value_at(id, step)),
                chunk.extremes(id),
                chunk.change_count(id),
            ));
            let column = chunk.changes(id)?;
            (0..column.len()).for_each(|index| drop(column.value(index)));
        }
        Ok(())
    };
    let events = |kind: &&str| {
        drop((
            steps.map(|step| run.events(kind).count_before(step)),
            steps.map(run.events(kind).into_counter()),
            run.events(kind).count_before_turn(Turn(3)),
        ));
        run.events(kind).iter_from(0).try_for_each(|event| event?.fields().map(drop))
    };
    let snapshot = |index| {
        run.snapshot_saw_write(index, &(Address(1)..Address(2)))
            .and_then(|_| run.snapshot(index))
            .map(drop)
    };
    let symbols = || {
        let symbols = run.symbols()?;
        drop((symbols.watches(), symbols.name_at(10), symbols.expression("head.next.low")));
        Ok(())
    };
    let reads: [Result<()>; 9] = [
        symbols(),
        signals(),
        run.event_counts().keys().try_for_each(events),
        run.inputs(0).try_for_each(|input| input.map(drop)),
        run.writes(Step::ZERO..=Step(STEPS))
            .and_then(|mut writes| writes.try_for_each(|chunk| chunk.map(drop))),
        (0..run.snapshot_count()).try_for_each(snapshot),
        steps.iter().try_for_each(|&step| run.source_line(step).and(run.turn_at(step)).map(drop)),
        run.step_of(&Position::Turn(3)).map(drop),
        run.check(),
    ];
    reads.iter().all(Result::is_ok)
}

#[cfg(test)]
mod tests {
    use super::*;

    fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
        // Most structure is near the start.
        let within = if random.bool() { bytes.len().min(40) } else { bytes.len() };
        let at = random.usize(..=within);
        match random.u8(..5) {
            0 => bytes.truncate(at),
            1 => drop(bytes.splice(at..at, [0xFF; 9])),
            2 => {
                drop(bytes.splice(at..bytes.len().min(at + 1), [0xFD].into_iter().chain([0xFF; 8])))
            }
            _ => drop(bytes.splice(at..bytes.len().min(at + 1), [random.u8(..) >> random.u8(..8)])),
        }
    }

    #[test]
    fn any_bytes_behind_a_correct_hash_are_read_or_refused() {
        let folder = tempfile::tempdir().unwrap();
        let store = Store::create(folder.path().join("trace.db")).unwrap();
        let run = sample(&store);
        assert!(read_everything(&run));
        let head =
            Head::decode(&run.blob(run.manifest().signals.tail[0].blob).unwrap().content, &[])
                .unwrap();
        let encodings: Vec<_> =
            head.columns.iter().map(|column| format!("{:?}", column.encoding)).collect();
        assert!(encodings.join(" ").starts_with("Key Grouped Dense Sparse"), "{encodings:?}");

        let rounds = tracedb_fuzzing::quick_or_long(2000, 100_000);
        let mut refused = 0;
        for seed in tracedb_fuzzing::seeds(rounds) {
            let mut random = fastrand::Rng::with_seed(seed);
            let piece = match random.u8(..5) {
                0 => Piece::Manifest,
                1 => Piece::Head,
                2 => Piece::Part(random.usize(..)),
                _ => Piece::Blob(random.usize(..)),
            };
            let Some(mutant) = mutant(&run, piece, |bytes| mutate(bytes, &mut random)) else {
                continue;
            };
            let is_read =
                std::panic::catch_unwind(std::panic::AssertUnwindSafe(|| read_everything(&mutant)));
            refused += u64::from(!is_read.unwrap_or_else(|_| panic!("seed {seed}")));
        }
        assert!(refused > rounds / 2, "{refused}");
    }
}
