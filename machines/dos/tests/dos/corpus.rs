//! Real programs, against what DOSBox 0.74-3 makes of them.

use sha2::{Digest, Sha256};
use tracedb_dos::{Session, Setup};
use tracedb_model::testing::check_machine;

use crate::support::{assert_seeks, fields, finish, outside, record};

const STRIDE: u64 = 1 << 18;

fn program(path: &str) -> Setup {
    Setup::open(outside("TRACEDB_CORPUS", path), None).unwrap()
}

fn input(name: &str) -> Vec<u8> {
    std::fs::read(outside("TRACEDB_SHARED", &format!("inputs/{name}"))).unwrap()
}

fn sha256(bytes: &[u8]) -> String {
    hex::encode(Sha256::digest(bytes))
}

/// Runs a tool on one file, and returns another that it wrote.
fn tool(
    mut setup: Setup,
    arguments: &str,
    (name, bytes): (&str, Vec<u8>),
    result: &str,
) -> Vec<u8> {
    setup.settings.arguments = arguments.into();
    setup.add_file(name, bytes).unwrap();
    assert_seeks(&setup, "", STRIDE);
    let mut machine = setup.start().unwrap();
    assert_eq!(finish(&mut machine).to_string(), "exit (code 0)");
    machine.written_files().find(|(path, _)| *path == result).unwrap().1
}

#[test]
#[ignore = "needs corpus/dos, shared"]
fn sort_sorts_as_in_dosbox() {
    let mut setup = program("sort2/SORT.EXE");
    setup.set_stdin(input("WORDS.TXT"));
    let output = record(&setup, "").0.output();
    assert_eq!(sha256(&output), "e46f1d489e2af06c93e3dd99e78371481d56c2e2f82e2aa1170f8ae4ee710788");
    assert_seeks(&setup, "", STRIDE);
}

#[test]
#[ignore = "needs corpus/dos, shared"]
fn masm_link_and_exe2bin_build_the_same_com_file() {
    let object = tool(program("masm2/MASM.EXE"), "ABC;", ("ABC.ASM", input("ABC.ASM")), "ABC.OBJ");
    let exe = tool(program("masm2/LINK.EXE"), "ABC;", ("ABC.OBJ", object), "ABC.EXE");
    let com = tool(program("masm2/EXE2BIN.EXE"), "ABC ABC.COM", ("ABC.EXE", exe), "ABC.COM");
    assert_eq!(sha256(&com), "969b107e8e9f7eb52a10cff6962571ae3cfdd2f6f4ffe7a3166330b3e29d4a2c");
}

fn compile(source: Vec<u8>) -> Vec<u8> {
    let mut setup = program("msc51/CL.EXE");
    let variables = [("INCLUDE", "BLD\\INC"), ("LIB", "BLD\\LIB")];
    setup.settings.environment.extend(variables.map(|(name, value)| (name.into(), value.into())));
    tool(setup, "SIEVE.C", ("SIEVE.C", source), "SIEVE.EXE")
}

#[test]
#[ignore = "needs corpus/dos, shared"]
fn microsoft_c_builds_the_same_program_and_it_runs() {
    let exe = compile(input("SIEVE.C"));
    assert_eq!(sha256(&exe), "c1943edf718cbeb79c2d513a9501564776247f91c4a6fb087ed5da9b89996b06");
    assert_eq!(
        record(&Setup::from_bytes("SIEVE.EXE", exe).unwrap(), "").0.output(),
        b"1028 9870819\r\n"
    );
}

#[test]
#[ignore = "needs corpus/dos"]
fn microsofts_floating_point_emulator_computes() {
    let exe =
        compile(b"#include <math.h>\nmain() { printf(\"%.12f\", sqrt(2.0) * exp(1.0)); }".into());
    let output = record(&Setup::from_bytes("SIEVE.EXE", exe).unwrap(), "").0.output();
    assert_eq!(output, format!("{:.12}", 2_f64.sqrt() * 1_f64.exp()).as_bytes());
}

#[test]
#[ignore = "needs corpus/dos"]
fn debug_traces_with_the_trap_flag() {
    let mut setup = program("debug2/DEBUG.COM");
    setup.settings.dos_version = [2, 0];
    let (run, outcome) = record(&setup, "type \"e100 b8 34 12 40\\nt\\nt\\nq\\n\"");
    let output = String::from_utf8(run.output()).unwrap();
    assert!(output.contains("AX=1234") && output.contains("AX=1235"), "{output}");
    assert_eq!(outcome.status, "exit");
}

/// The screen after `script`, with 255 for each pixel that depends on the ROM's font.
fn screen_without_font(setup: &Setup, script: &str) -> Vec<u8> {
    let [blank, solid] = [0, 0xFF].map(|dots| {
        let mut session = Session::start(setup).unwrap();
        session.write("F000:4000", &[dots; 256 * 38]).unwrap();
        session.write("F000:FA6E", &[dots; 128 * 8]).unwrap();
        session.play(script).unwrap();
        session.frame().raw().to_vec()
    });
    blank
        .into_iter()
        .zip(solid)
        .map(|(blank, solid)| if blank == solid { blank } else { 255 })
        .collect()
}

/// Each hash is that of DOSBox's picture, with the same pixels set to 255 and its mouse cursor cleared.
#[test]
#[ignore = "needs corpus/dos"]
fn still_screens_match_dosbox_apart_from_its_font_and_its_mouse_cursor() {
    let cases = [
        (
            "bootlogo/bootlogo.com",
            "type \"REPEAT 36 [FD 40 RT 100]\\n\"\nwait key\nstop",
            "3a3e9ea8eac6f6046181535fbb52c3a889e3babf4dfa5eb0758192963e159c5c",
        ),
        (
            "checkers/checker2.exe",
            "wait mouse\nwait still\nstop",
            "74bd7c811a5bbe045a8f33709d8d683740141250c767d0e1f2b8380ea8cb1441",
        ),
        (
            "kroz-kingdom2/KINGDOM.EXE",
            "wait key\nwait still\nstop",
            "f12df9b4fa3c69a381422e9fb848e8dd2e9de3bee5c18829160f4f17aa07a53f",
        ),
        (
            "wumpus/wumpus.exe",
            "wait key\nstop",
            "bfc75fa7b2ac2c51405f9c3a3130a02a616ce2983ad07c467b382cce727a1f45",
        ),
    ];
    for (path, script, hash) in cases {
        assert_eq!(sha256(&screen_without_font(&program(path), script)), hash, "{path}");
        assert_seeks(&program(path), script, STRIDE);
    }
}

#[test]
#[ignore = "needs corpus/dos"]
fn turbo_pascal_keeps_the_rules_at_every_depth() {
    let setup = program("kroz-kingdom2/KINGDOM.EXE");
    check_machine(
        &|| Box::new(setup.start().unwrap()),
        &["wait key", "press c", "wait 20ms", "stop"],
        50_021,
    );
}

#[test]
#[ignore = "needs corpus/dos"]
fn games_are_played_by_script() {
    let plays = [
        (
            "cubicdoom/doom.com",
            "wait 3 ticks\npress alt\nwait until u8[0040:0017] == 8\nwait until pixel[160,30] changes\nstop",
        ),
        (
            "bootrogue/rogue.com",
            "wait key\npress left\nwait until screen changes\nrelease left\nstop",
        ),
        (
            "checkers/checker2.exe",
            "wait mouse\nwait until pixel[55,165] == 0\nclick 20 200\nclick 55 165\nwait until pixel[55,165] == 4 within 5s\nstop",
        ),
        (
            "ifbe/IFBE_11.EXE",
            "wait until mode == 0x13\nwait 2s\ntap space\nwait text \"NEW GAME\"\ntap enter\nwait text \"Welcome\"\nstop",
        ),
    ];
    for (path, script) in plays {
        let mut setup = program(path);
        // The story came with Unix line ends, which BASIC does not read.
        let story = std::fs::read_to_string(outside("TRACEDB_CORPUS", "ifbe/SCRIPT.DAT")).unwrap();
        setup.add_file("SCRIPT.DAT", story.replace('\n', "\r\n").into_bytes()).unwrap();
        assert_eq!(record(&setup, script).1.to_string(), "stopped (by the script)", "{path}");
        assert_seeks(&setup, script, 4 * STRIDE);
    }
}

#[test]
#[ignore = "needs corpus/dos"]
fn basics_draws_follow_its_formula_from_any_seed() {
    let setup = program("ifbe/IFBE_11.EXE");
    let (run, _) =
        record(&setup, "wait 5000000 steps\npoke basic.seed 12345\nwait 5000000 steps\nstop");
    let next = |state: u64| (state * 0x43FD_43FD + 0xC3_9EC3) % (1 << 24);
    let (mut state, mut is_poked) = (0x5_0000, false);
    for (event, draw) in run.events_of("random").zip(fields(&run, "random")) {
        if event.step > 5_000_000 && !std::mem::replace(&mut is_poked, true) {
            state = 12345;
        }
        state = next(state);
        assert_eq!(
            (&draw["state"], &draw["value"]),
            (&state.into(), &(state as f64 / f64::from(1 << 24)).into())
        );
    }
    assert!(is_poked && run.events_of("random").count() > 20);
}

#[test]
#[ignore = "needs corpus/dos"]
fn basics_constants_and_arrays_are_decoded() {
    let mut session = Session::start(&program("ifbe/IFBE_11.EXE")).unwrap();
    session.play("wait until basic.seed == 11837123").unwrap();
    let value = |expression: &str| session.value(expression).unwrap();
    assert_eq!(
        (value("basic.multiplier"), value("basic.increment")),
        (0xFD_43FD.into(), 0xC3_9EC3.into())
    );
    assert_eq!(value("dgroup"), value("SS"));
    // The caller of the first RND has DIM nColors(4), whose elements start with 9, 12, 13.
    let colours = format!("basic.array[SS:{:X}-1C]", value("u16[SS:BP]").as_int().unwrap());
    assert!(value(&colours).to_string().starts_with("(0 TO 4) of 4 bytes"), "{}", value(&colours));
    assert_eq!(value(&format!("{colours}.f32[2]")), 13.0.into());
}

#[test]
#[ignore = "needs corpus/dos"]
fn a_program_with_borlands_floating_point_emulator_is_played() {
    let mut session = Session::start(&program("wumpus/wumpus.exe")).unwrap();
    let vector = |session: &Session| session.value("u32[0000:00D0]").unwrap();
    let before = vector(&session);
    session.play("wait key\ntap enter\nwait 3s\ntap e\nwait 6s").unwrap();
    assert!(vector(&session) != before && session.outcome().is_none());
    assert!(
        session
            .machine()
            .missing()
            .iter()
            .all(|used| used.what != tracedb_dos::Missing::Coprocessor)
    );
}
