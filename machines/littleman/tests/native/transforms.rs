//! Turning and mirroring programs.

use std::path::Path;

use tracedb_littleman::{Grid, Transform, Transformed};
use tracedb_model::Depth;

use crate::common::{self, Job, native, outputs, random};

const SUBTRACT: &str = "\
+-+  +-----+
|I|>>|@rM|V|
+-+  |Hs-r<|
     +-----+
";

fn apply(kind: &str, program: &str) -> Transformed {
    let transform: Transform = kind.parse().unwrap();
    transform.apply(&Grid::read(program.as_bytes()).unwrap(), false).unwrap()
}

fn check_round_trips(program: &str) {
    let plain = |text: &str| Grid::read(text.replace('V', "v").as_bytes()).unwrap();
    let (grid, before) = (Grid::read(program.as_bytes()).unwrap(), plain(program));
    for &(name, transform) in &Transform::NAMES[..7] {
        let there = Grid::read(transform.apply(&grid, false).unwrap().text.as_bytes()).unwrap();
        let back = transform.inverse().apply(&there, false).unwrap().text;
        assert!(plain(&back).rows().eq(before.rows()), "{name} of\n{program}");
    }
}

#[test]
fn walls_pipes_and_arrows_turn_and_instructions_stay() {
    let turned = " +-+\n |I|\n +-+\n  v\n  v\n+--+\n|H@|\n|sr|\n|-M|\n|r||\n|^<|\n+--+\n";
    assert_eq!(apply("rot90", SUBTRACT).text, turned);
    assert_eq!(apply("ROT90cw", SUBTRACT).text, turned);
    assert_eq!(
        apply("flip-h", SUBTRACT).text,
        "+-----+  +-+\n|v|Mr@|<<|I|\n|>r-sH|  +-+\n+-----+\n"
    );
    let raw = Transform::Rot90.apply(&Grid::read(SUBTRACT.as_bytes()).unwrap(), true).unwrap();
    assert_eq!(raw.text, turned.replace("|-M|", "||M|").replace("|r||", "|r-|"));
    assert_eq!(apply("transpose", "+==+\n:  :\n+==+").text, "+=+\n: :\n: :\n+=+\n");
}

#[test]
fn each_kind_is_its_symmetry() {
    let kinds = ["flip-x", "flip-y", "rot90", "rot180", "rot270", "transpose", "anti-transpose"];
    let images =
        ["21\n43\n", "34\n12\n", "31\n42\n", "43\n21\n", "24\n13\n", "13\n24\n", "42\n31\n"];
    assert_eq!(kinds.map(|kind| apply(kind, "12\n34").text), images);
}

#[test]
fn a_program_that_keeps_its_start_keeps_its_answer() {
    let program = "+-+  +-----+  +-+\n|I|>>|@rMrv|>>|O|\n+-+  |Hs- <|  +-+\n     +-----+\n";
    let flipped = apply("flip-y", program);
    assert_eq!(flipped.warnings, [""; 0]);
    let (run, _) = Job::new(&flipped.text, "3 10").record(&native, Depth::Inputs);
    assert_eq!(outputs(&run), ["7"]);
}

#[test]
fn what_cannot_be_kept_is_warned_of() {
    for (kind, program, warning) in [
        (
            "rot90",
            SUBTRACT.to_owned(),
            "`@` always starts east, and the path from it now leads south",
        ),
        ("flip-y", SUBTRACT.replace('M', "X"), "a mirror swaps left and right turns"),
        ("flip-y", format!("{SUBTRACT}+=+\n: :\n+=+"), "a display's ports are fixed"),
        ("flip-y", format!("{SUBTRACT}é"), "each byte outside ASCII has become `?`"),
        ("flip-y", common::probe("r-tie-goes-to-reading-order").program, "follow reading order"),
    ] {
        let warnings = apply(kind, &program).warnings;
        assert!(warnings.len() == 1 && warnings[0].contains(warning), "{warnings:?}");
    }
    let warnings = apply("flip-x", &common::probe("display-one-frame").program).warnings;
    assert!(warnings.last().unwrap().starts_with("the result does not load: incoming pipe on"));
    assert_eq!(apply("rot180", &SUBTRACT.replace('M', "X")).warnings.len(), 1);
}

#[test]
fn the_inverse_gives_back_probes_and_random_programs() {
    let probes = common::probes().into_iter().map(|probe| probe.job);
    for job in probes.chain((0..60).map(random::damaged_job)).filter(|job| job.program.is_ascii()) {
        check_round_trips(&job.program);
    }
}

fn check_folder(folder: &Path) -> usize {
    let check = |path: &Path| {
        if path.is_dir() {
            return check_folder(path);
        }
        check_round_trips(&std::fs::read_to_string(path).unwrap());
        1
    };
    std::fs::read_dir(folder).unwrap().map(|entry| check(&entry.unwrap().path())).sum()
}

#[test]
#[ignore = "needs corpus/littleman"]
fn the_inverse_gives_back_every_contest_program() {
    assert_eq!(check_folder(&common::corpus().join("programs")), 720);
}
