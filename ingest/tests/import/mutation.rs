//! No damage to a file of any format makes an import panic, hang or write out of order.

use tracedb_fuzzing::{mutated, quick_or_long, seeds};

use crate::cpu_logs::{DOSBOX, NESTEST, TENET};
use crate::transcript::{TRANSCRIPT, with_input};
use crate::writes::PROGRAM;
use crate::{DOCTOR, columnar, containers, delimited, json_lines, options, try_import, waves};

const FILES: [&str; 9] = [
    "mesen.log",
    "fceux.log",
    "binjgb.log",
    "emu2.log",
    "qemu.log",
    "spike.log",
    "counter.fst",
    "counter.ghw",
    "range.parquet",
];

#[test]
fn damaged_files_give_a_run_or_an_error() {
    let texts = [DOCTOR, NESTEST, DOSBOX, TENET, json_lines::LINES, delimited::TABLE, waves::WAVES];
    let binaries = columnar::encodings(&columnar::sample()).into_iter();
    let files = texts
        .into_iter()
        .chain([PROGRAM])
        .map(Vec::from)
        .chain(binaries)
        .chain(FILES.map(crate::sample))
        .chain(containers::packings(DOCTOR.as_bytes()));
    let mut samples: Vec<_> = files.map(|bytes| (bytes, Default::default())).collect();
    samples.push((b"step,signal,value\n4,a,1\n2,b,x\n".into(), Default::default()));
    samples.push((TRANSCRIPT.into(), with_input(&["a", "b", "c", "d"])));
    let by_pattern = options(|options| {
        options.pattern = Some(r"A:(?<A>\S*).*PC:(?<step>\S+)".into());
        options.hex = vec!["A".into(), "step".into()];
    });
    samples.push((DOCTOR.into(), by_pattern));

    let rounds = quick_or_long(200, 10_000);
    let mut random = fastrand::Rng::with_seed(1);
    for (sample, options) in samples {
        try_import("log", &sample, options.clone()).1.unwrap();
        let mut refused = 0;
        for _ in seeds(rounds) {
            let bytes = mutated(&sample, &mut random);
            let (collected, imported) = try_import("log", bytes, options.clone());
            match imported {
                Ok(imported) => assert_eq!(imported.last_step, collected.step),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0, "no mutation of {} was refused", sample.escape_ascii());
    }
}
