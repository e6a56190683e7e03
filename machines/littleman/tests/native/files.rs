//! Programs, problems and frames as people save them, and damaged.

use fastrand::Rng;
use tracedb_fuzzing::{quick_or_long, seeds};
use tracedb_littleman::{Grid, Problem, Settings, Status, input_lines, read_frames};
use tracedb_model::Depth;
use tracedb_model::testing::play;

use crate::common::{self, probes};

const PROBLEM: &str = r#"{"name": "Echo", "scoring": "footprint-tick", "tickCap": 90, "publicTestData": [
    {"name": "plain", "in": ["1", -2], "out": ["9223372036854775807"]},
    {"name": "1", "rounds": [{"in": ["1"], "out": [], "frames": [["0f"]]}, {"in": [], "out": ["3"]}]}
]}"#;

fn utf16(text: &str) -> Vec<u8> {
    format!("\u{feff}{text}").encode_utf16().flat_map(u16::to_le_bytes).collect()
}

fn mutated(rng: &mut Rng, text: &str, alphabet: &[u8]) -> Vec<u8> {
    let mut bytes = text.as_bytes().to_vec();
    for _ in 0..rng.usize(1..4) {
        let byte =
            if rng.u8(..8) == 0 { rng.u8(..) } else { alphabet[rng.usize(..alphabet.len())] };
        let at = rng.usize(..=bytes.len());
        bytes.splice(at..(at + usize::from(rng.u8(..4) > 0)).min(bytes.len()), [byte]);
    }
    bytes
}

#[test]
fn line_ends_and_byte_order_marks_do_not_change_a_program() {
    let clean = "\n +--+\n |@H|\n +--+\n";
    let crlf = clean.replace('\n', "  \r\n");
    for file in [crlf.clone().into_bytes(), format!("\u{feff}{crlf}").into_bytes(), utf16(&crlf)] {
        assert_eq!(Grid::read(&file).unwrap(), Grid::read(clean.as_bytes()).unwrap());
    }
}

#[test]
fn a_problem_gives_its_cases_and_its_score() {
    let problem = Problem::read(&utf16(PROBLEM)).unwrap();
    let [plain, rounds] = &problem.cases[..] else { panic!("two cases") };
    assert_eq!(
        (&*plain.input, &*plain.expected, &plain.frames),
        ("1 -2", "9223372036854775807", &None)
    );
    assert_eq!((&*rounds.input, &*rounds.expected), ("1 / ", " / 3"));
    assert_eq!(rounds.frames, Some(read_frames(br#"[[["0f"]], []]"#).unwrap()));
    assert_eq!(["PLAIN", "2", "1"].map(|name| problem.case(name).unwrap().number), [1, 2, 2]);
    let error = problem.case("plane").unwrap_err().to_string();
    assert_eq!(error, "no case `plane` among cases 1 to 2; did you mean `plain`?");

    let grid = Grid::read(b"  +--+\n  |@H|\n  +--+").unwrap();
    assert_eq!((problem.tick_cap, problem.score(&grid, &[2, 5])), (Some(90), 56.0));
    let by_footprint = Problem::read(PROBLEM.replace("-tick", "").as_bytes()).unwrap();
    assert_eq!(by_footprint.score(&grid, &[2, 5]), 16.0);
}

#[test]
fn a_wrong_problem_names_its_cause() {
    for (file, cause) in [
        ("[]".to_owned(), "an object with `publicTestData`"),
        ("{}".to_owned(), "missing field `publicTestData`"),
        (r#"{"publicTestData": []}"#.to_owned(), "has no case"),
        (r#"{"publicTestData": [{"input": []}]}"#.to_owned(), "case 1: it has neither"),
        (PROBLEM.replace("-2", "2.5"), "case 1: `in` holds 2.5"),
        (PROBLEM.replace("807", "808"), "no 64-bit integer"),
        (PROBLEM.replace("0f", "0g"), "case 2: bad expected frame"),
        (PROBLEM.replace("90", "-1"), "line 1 column"),
    ] {
        let error = Problem::read(file.as_bytes()).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
    assert!(read_frames(br#"[["00"]]"#).unwrap_err().to_string().contains("a list of rounds"));
}

#[test]
#[ignore = "needs shared"]
fn every_contest_problem_is_read() {
    let folder = common::shared().join("problems");
    let files = std::fs::read_dir(folder).unwrap().map(|entry| entry.unwrap().path());
    let read = files.filter(|path| Problem::read(&std::fs::read(path).unwrap()).is_ok());
    assert_eq!(read.count(), 20);
}

#[test]
fn input_is_logged_one_token_a_line() {
    assert_eq!(
        input_lines(" 1 2/3\r\n/ /x/").collect::<Vec<_>>(),
        ["1", "2", "/", "3", "/", "/", "x", "/"]
    );
}

#[test]
fn mutated_programs_end_in_a_verdict() {
    let (rng, mut loaded) = (&mut Rng::with_seed(4), 0);
    let rounds = quick_or_long(20, 600);
    for probe in probes() {
        for _ in seeds(rounds) {
            let program = mutated(rng, &probe.job.program, b"+-|=:><^v`@YUIO9 \n");
            let settings = Settings { limit: 300, ..probe.job.settings() };
            let mut engine = tracedb_littleman::open(&settings.recipe(program)).unwrap();
            play(&mut *engine, Depth::Inputs, &probe.job.lines()).unwrap();
            loaded += u64::from(engine.verdict().unwrap().status != Status::LoadError);
        }
    }
    assert!((25..200).contains(&(loaded / rounds)), "{loaded}");
}

#[test]
fn mutated_problems_and_frames_are_read_or_refused() {
    let (rng, times) = (&mut Rng::with_seed(5), quick_or_long(1, 30));
    let read = seeds(2000 * times)
        .filter(|_| Problem::read(&mutated(rng, PROBLEM, b"[]{}\",:09 ")).is_ok());
    assert!((50..1950).contains(&(read.count() as u64 / times)));
    let read = seeds(500 * times)
        .filter(|_| read_frames(&mutated(rng, r#"[[["0f","00"]],[]]"#, b"[]\",0 ")).is_ok());
    assert!((5..495).contains(&(read.count() as u64 / times)));
}
