//! What the hardware vectors lack: ENTER, traps, faults, and code that changes itself.

use tracedb_dos::Processor;

use crate::support::{Guest, com, record};

#[test]
fn enter_builds_a_nested_frame_and_leave_undoes_it() {
    let mut guest = Guest::new();
    guest.put(0x8FFE, [0x34, 0x12]).run("C8 0400 02", "BP=9000 SP=8000");
    guest.has("BP=7FFE SP=7FF6 u16[psp:7FFE]=9000 u16[psp:7FFC]=1234 u16[psp:7FFA]=7FFE");
    guest.run("C9", "").has("BP=9000 SP=8000");
}

#[test]
fn code_runs_as_it_is_now_and_not_as_it_was_decoded() {
    // again: INC BYTE [patched+1]; patched: ADD AL,0; LOOP again
    Guest::new().run("FE06 0501 0400 E2F8", "AX=0 CX=A").has("AX=37");
    // REP STOSB turns the eight INC BX after it into INC DX.
    Guest::new().run("F3AA 4343434343434343", "AX=42 CX=8 DI=102 BX=0 DX=0").has("BX=0 DX=8");
}

#[test]
fn a_new_breakpoint_stops_a_loop_that_has_long_been_running() {
    for processor in [Processor::I80186, Processor::I386] {
        // again: INC AL; JNZ again; INC BX; JMP again
        let mut setup = com("FEC0 75FC 43 EBF9");
        setup.settings.set_processor(processor);
        let (run, _) = record(&setup, "wait 5000 steps\nwait address psp:0104\nstop");
        // A round takes 514 steps. The tenth comes to INC BX after 512, and `stop` takes one more.
        assert_eq!(run.step, 9 * 514 + 512 + 1);
    }
}

#[test]
fn a_copy_onto_its_own_tail_repeats_a_pattern() {
    let mut guest = Guest::new();
    guest.put(0x200, "abcdefghijklmnop").run("F3A4", "SI=200 DI=203 CX=9");
    assert_eq!(guest.read(0x200, 14), b"abcabcabcabcmn");
    guest.run("F3A5", "SI=202 DI=200 CX=8").has("SI=212 DI=210 CX=0");
    assert_eq!(guest.read(0x200, 12), b"cabcabcabcmn");
}

#[test]
fn the_trap_flag_interrupts_after_each_instruction() {
    let mut guest = Guest::new();
    // The handler is INC SI; IRET. The code is POPF with TF, three NOPs, and POPF without.
    guest.put(0x300, [0x46, 0xCF]).dos("AX=2501 DX=300");
    guest.run("6A00 680001 9D 909090 9D 90", "SI=0").has("SI=4 TF=0");
}

#[test]
fn an_8086_jumps_where_an_80186_pushes() {
    Guest::new().run("6800 90", "SP=8000").has("SP=7FFE");
    Guest::with(|setup| setup.settings.processor = Processor::I8086)
        .run("6800 90", "SP=8000")
        .has("SP=8000");
}

#[test]
fn each_fault_is_an_outcome_that_says_what_and_where() {
    let cases = [
        ("90 0F0B", "illegal-instruction", "0F 0B at 01DD:0101"),
        ("66 31C0", "unsupported", "at 01DD:0100 needs a 386"),
        ("0F01 E0", "unsupported", "needs an 80286"),
        ("31C9 F7F1", "crash", "before 01DD:0104"),
        ("FA F4", "halt", "interrupts off"),
        ("EA 00000000", "crash", "0000:0000"),
        ("EA F0FF00F0", "reboot", ""),
        ("B400 CD16", "end-of-input", "waits for a key"),
        ("B8 074C CD21", "exit", "code 7"),
        ("EBFE", "limit", "1000 steps"),
    ];
    for (code, status, detail) in cases {
        let mut setup = com(code);
        setup.settings.limit = 1000;
        let (_, outcome) = record(&setup, "");
        assert!(outcome.status == status && outcome.message.contains(detail), "{code}: {outcome}");
    }
}
