//! No damage to a file of any format makes an import panic, hang or write out of order.

use crate::cpu_logs::{DOSBOX, NESTEST, TENET};
use crate::transcript::{TRANSCRIPT, with_input};
use crate::{DOCTOR, columnar, containers, delimited, json_lines, options, try_import, waves};

fn mutate(bytes: &mut Vec<u8>, random: &mut fastrand::Rng) {
    let at = random.usize(..bytes.len());
    let other = random.usize(..bytes.len());
    match random.u8(..6) {
        0 => bytes[at] = random.u8(..),
        1 => bytes[at] = bytes[other],
        2 => bytes[at] = *random.choice(b"\0\x7F\xFF\n \",:9-").unwrap(),
        3 => bytes.truncate(at + 1),
        4 => drop(bytes.drain(at + 1..bytes.len().min(at + 9))),
        _ => drop(bytes.splice(at..at, bytes[other..bytes.len().min(other + 30)].to_vec())),
    }
}

#[test]
fn damaged_files_give_a_run_or_an_error() {
    let texts = [DOCTOR, NESTEST, DOSBOX, TENET, json_lines::LINES, delimited::TABLE, waves::WAVES];
    let binaries = columnar::encodings(&columnar::sample()).into_iter();
    let files = texts
        .map(Vec::from)
        .into_iter()
        .chain(binaries)
        .chain(containers::packings(DOCTOR.as_bytes()));
    let mut samples: Vec<_> = files.map(|bytes| (bytes, Default::default())).collect();
    samples.push((b"step,signal,value\n4,a,1\n2,b,x\n".into(), Default::default()));
    samples.push((TRANSCRIPT.into(), with_input(&["a", "b", "c", "d"])));
    let by_pattern = options(|options| {
        options.pattern = Some(r"A:(?<A>\S*).*PC:(?<step>\S+)".into());
        options.hex = vec!["A".into(), "step".into()];
    });
    samples.push((DOCTOR.into(), by_pattern));

    let rounds = if std::env::var_os("TRACEDB_LONG").is_some() { 10_000 } else { 200 };
    let mut random = fastrand::Rng::with_seed(1);
    for (sample, options) in samples {
        try_import("log", &sample, options.clone()).1.unwrap();
        let mut refused = 0;
        for _ in 0..rounds {
            let mut bytes = sample.clone();
            (0..random.u8(1..4)).for_each(|_| mutate(&mut bytes, &mut random));
            let (collected, imported) = try_import("log", bytes, options.clone());
            match imported {
                Ok(imported) => assert_eq!(imported.last_step, collected.step),
                Err(_) => refused += 1,
            }
        }
        assert!(refused > 0, "no mutation of {} was refused", sample.escape_ascii());
    }
}
