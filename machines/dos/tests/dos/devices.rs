//! Video, the timer, the keyboard, the mouse, sound, and what is missing.

use serde_json::json;
use tracedb_dos::Missing;

use crate::support::{Guest, bytes, com, fields, record};

#[test]
fn each_mode_has_its_size_and_draws_pixels_and_text() {
    let modes = [
        (0x04, 320, 200, 3),
        (0x06, 640, 200, 1),
        (0x0D, 320, 200, 11),
        (0x0E, 640, 200, 11),
        (0x0F, 640, 350, 1),
        (0x10, 640, 350, 11),
        (0x11, 640, 480, 1),
        (0x12, 640, 480, 11),
        (0x13, 320, 200, 0xC3),
    ];
    for (mode, width, height, colour) in modes {
        let mut guest = Guest::new();
        guest.int(0x10, &format!("AX={mode:X}")).int(0x10, "AX=0200 BX=0 DX=0100");
        guest.put(0x200, "Hi\u{1}$").dos("AX=0900 DX=200").int(0x10, "AX=0601 BX=0 CX=0 DX=FFFF");
        assert_eq!(guest.text("screen"), "Hi☺", "mode {mode:X}");
        guest.int(0x10, &format!("AX=0C{colour:02X} CX={:X} DX={:X}", width - 1, height - 1));
        let frame = guest.0.frame();
        assert_eq!((frame.width, frame.height, frame.raw().last()), (width, height, Some(&colour)));
    }
}

#[test]
fn the_screens_text_is_that_of_its_cells_after_any_change() {
    let mut random = fastrand::Rng::with_seed(1);
    let mut guest = Guest::new();
    for mode in [0x04, 0x05, 0x06, 0x0D, 0x12, 0x13] {
        guest.int(0x10, &format!("AX={mode:X}"));
        for _ in 0..60 {
            let (column, row) = (random.u8(..12), random.u8(..3));
            match random.u8(..12) {
                0 => guest.int(0x10, "AX=0601 BX=0 CX=0 DX=FFFF"),
                1 => guest.int(0x10, &format!("AX=050{}", random.u8(..2))),
                // Another font: vector 43h moves by a glyph, or back.
                2 => {
                    let offset = guest.number("u16[0000:010C]") ^ 16;
                    guest.0.poke("u16[0000:010C]", offset as u16).unwrap();
                    &mut guest
                }
                3..6 => {
                    guest.int(0x10, &format!("AX=0C01 BX=0 CX={:X} DX={:X}", column * 8, row * 8))
                }
                _ => guest
                    .int(0x10, &format!("AX=0200 BX=0 DX={row:02X}{column:02X}"))
                    .int(0x10, &format!("AX=09{:02X} BX=1 CX=1", random.u8(b'A'..=b'Z'))),
            };
            let row = random.u8(..3);
            let text = guest.text(&format!("screen[{row}]"));
            let mut signs = text.chars();
            for column in 0..12 {
                let sign = signs.next().unwrap_or(' ');
                match guest.number(&format!("char[{column},{row}]")) as u8 {
                    0 => assert_eq!(sign, ' ', "mode {mode:X}"),
                    cell @ b' '..=b'~' => assert_eq!(sign, char::from(cell), "mode {mode:X}"),
                    _ => assert!(!sign.is_ascii_graphic(), "mode {mode:X}"),
                }
            }
        }
    }
}

#[test]
fn the_graphics_controller_masks_latches_and_compares() {
    let mut guest = Guest::new();
    let set = |guest: &mut Guest, pairs: &str| {
        for pair in pairs.split(' ') {
            guest.run("EF", &format!("DX=3CE AX={pair}"));
        }
    };
    // MOV AH,[ES:0]; MOV [ES:DI],AL
    let write = "268A260000 268805";
    guest.int(0x10, "AX=12");
    set(&mut guest, "0205 F008");
    guest.run(write, "ES=A000 DI=0 AX=9").has("pixel[3,0]=9 pixel[4,0]=0");
    set(&mut guest, "0305 FF08 0300 1803");
    guest.run(write, "AX=18").has("pixel[2,0]=9 pixel[3,0]=A pixel[4,0]=3");
    set(&mut guest, "0905 0902");
    guest.run(write, "DI=50").has("AH=E0 pixel[3,1]=A colour[3,1]=55FF55");
}

#[test]
fn mode_x_spreads_pixels_over_the_planes_and_flips_pages() {
    let mut guest = Guest::new();
    guest
        .int(0x10, "AX=13")
        .run("AA", "ES=A000 DI=1 AX=7")
        .run("EF", "DX=3C4 AX=0604")
        .has("pixel[1,0]=7");
    guest
        .run("EF B005 AA", "AX=0402 DI=4051")
        .run("EF", "DX=3D4 AX=400C")
        .has("pixel[6,1]=5 pixel[7,1]=0");
    guest
        .run("EE 42 B03F EE B000 EE B010 EE", "DX=3C8 AX=5")
        .has("palette[5]=FF0041 colour[6,1]=FF0041");
}

#[test]
fn retrace_comes_70_times_a_second_and_the_timer_follows_its_divisor() {
    let mut guest = Guest::new();
    // Waits for CX retraces to start.
    guest.run("EC A808 75FB EC A808 74FB E2F4", "DX=3DA CX=46").has("ticks=12");
    assert!((2_950_000..3_000_000).contains(&guest.0.step()), "{}", guest.0.step());
    // A divisor of 1193 gives a tick each millisecond.
    guest.run("B036 E643 B0A9 E640 B004 E640", "").run("F4 E2FD", "CX=64").has("ticks=76");
    guest.dos("AX=2C00").has("DH=6").dos("AX=2A00").has("CX=7C9 DX=101 AL=5");
}

#[test]
fn a_tick_that_falls_while_interrupts_are_off_waits() {
    // CLI; a loop longer than a tick; then STI and a NOP, after which the tick is taken.
    Guest::new()
        .run("FA B303 E2FE FECB 75FA", "CX=0")
        .has("ticks=0")
        .run("FB 90 90", "")
        .has("ticks=1");
}

#[test]
fn a_handler_of_irq_1_sees_each_scan_code_and_held_keys_repeat() {
    // The handler prints the code from port 60h, and the program idles.
    let setup = com("B80925 BA0B01 CD21 F4 EBFD E460 88C2 B402 CD21 B020 E620 CF");
    let (run, _) = record(&setup, "wait 10 steps\ntap ctrl+c\nhold Up 580ms\nwait 5ms\nstop");
    assert_eq!(run.output(), bytes("1D 2E AE 9D E048 E048 E048 E048 E0C8"));
}

#[test]
fn the_mouse_counts_clicks_and_calls_its_handler() {
    let mut guest = Guest::new();
    guest.int(0x10, "AX=13").int(0x33, "AX=0").has("AX=FFFF");
    // The handler stores AX and CX, and returns far.
    guest
        .put(0x300, bytes("2EA30004 2E890E0204 CB"))
        .int(0x33, "AX=C CX=8 DX=300")
        .put(0x102, [0xEB, 0xFE]);
    guest.0.play("click right 100 50\nmove by -10 5").unwrap();
    guest.has("u16[psp:0400]=8 u16[psp:0402]=C8 AX=C").int(0x33, "AX=3").has("BX=0 CX=B4 DX=37");
    guest.int(0x33, "AX=5 BX=1").has("BX=1 CX=C8 DX=32").int(0x33, "AX=5 BX=1").has("BX=0");
}

#[test]
fn the_speaker_and_the_opl_are_events() {
    let (run, _) = record(&com("B0B6 E643 B098 E642 B00A E642 B003 E661 BA8803 B8B031 EF C3"), "");
    assert_eq!(
        fields(&run, "speaker").last(),
        Some(&json!({"on": true, "divisor": 2712, "hertz": 439}))
    );
    assert_eq!(fields(&run, "opl"), [json!({"register": 0xB0, "value": 0x31})]);
}

#[test]
fn what_is_missing_is_an_event_and_changes_no_register() {
    let mut guest = Guest::new();
    let registers = "AX=F1F2 BX=3 CX=4 DX=2F5 SI=6 DI=7 CF=1";
    for code in ["CD21", "CD10", "CD33", "CD60", "CD99", "EE", "D8C1"] {
        guest.run(code, registers).has(registers).has("SP=FFFE IF=1");
    }
    let events = guest.0.take_events();
    let named = Vec::from_iter(events.iter().map(|event| event.fields["what"].as_str().unwrap()));
    let expected = "INT 21h AH=F1h, INT 10h AH=F1h, INT 33h AX=F1F2h, INT 60h, INT 99h, write to port 2F5h, x87 instruction";
    assert_eq!(named.join(", "), expected);
    guest.run("E4FE E2FC", "CX=3E8").has("AL=FF");
    let reads =
        guest.0.machine().missing().into_iter().find(|used| used.what == Missing::PortRead(0xFE));
    assert_eq!((reads.unwrap().count, guest.0.take_events().len()), (1000, 100));
}

#[test]
fn dos_v_hands_out_a_routine_that_reads_a_font() {
    let font =
        [&b"FONTX2TEST    \x10\x10\x01\x01\x9F\x88\xA0\x88"[..], &[1; 32], &[2; 32]].concat();
    let mut guest = Guest::with(|setup| setup.add_font(font).unwrap());
    guest
        .int(0x15, "AX=4900 BX=FF")
        .has("CF=0 BL=0")
        .int(0x15, "AX=5000 BX=100 DX=0909")
        .has("CF=1");
    guest.run("CD15 891E0003 8C060203 1E07 FF1E0003", "AX=5000 DX=1010 CX=88A0 SI=400").has("AL=0");
    assert_eq!(guest.read(0x400, 33), [&[2; 32][..], &[0]].concat());
    guest.dos("AX=6300").has("u32[DS:SI]=FCE09F81");
}
