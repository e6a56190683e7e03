//! Linkers' maps, Ghidra's tables and object files.

use std::process::Command;

use super::{BASE, load, read, with_rain, words};

const MICROSOFT: &str = "
 Start  Stop   Length Name                   Class
 00000H 0003FH 00040H _TEXT                  CODE
 00040H 0004FH 00010H _DATA                  DATA

 Origin   Group
 0004:0   DGROUP

  Address         Publics by Name

 0004:0000       _score
 0000:9876  Abs  __acrtused

  Address         Publics by Value

 0000:0010       _main
 0004:0000       _score
 0004:0002       _mode
 0004:0003       _board

Line numbers for game.obj(game.c) segment _TEXT

     3 0000:0010     4 0000:0013

Program entry point at 0000:0000
\x1a";

const BORLAND: &str = "
 Start  Stop   Length Name               Class

 00000H 0003FH 00040H GAME_TEXT          CODE
 00040H 0004FH 00010H _DATA              DATA

Detailed map of segments

 0000:0000 0040 C=CODE   S=GAME_TEXT      G=(none)  M=GAME.CPP   ACBP=28

  Address         Publics by Value

 0000:0000  Abs  __turboCrt
 0000:0010       main(unsigned char,int)
 0004:0000 idle  _score
 0004:0002       _mode
 0004:0003  Idle _board
";

const WATCOM: &str = "
                        +--------------+
                        |   Segments   |
                        +--------------+

Segment                Class          Group          Address         Size
=======                =====          =====          =======         ====

_TEXT                  CODE           AUTO           0000:0000       00000040
_DATA                  DATA           DGROUP         0004:0000       00000010

                        +----------------+
                        |   Memory Map   |
                        +----------------+

* = unreferenced symbol
+ = symbol only referenced locally

Address        Symbol
=======        ======

Module: game.obj(C:\\GAME\\game.c)
0000:0010      main_
0004:0000+     _score
0004:0002*     _mode
0004:0003s     _board

                        +-----------------------+
                        |   Linker Statistics   |
                        +-----------------------+

Entry point address: 0000:0000
";

const GHIDRA: &str = r#""Name","Location","Type","Namespace","Source","Reference Count"
"main","1000:0010","Function","Global","User Defined","1"
"LAB_1000_0014","1000:0014","Instruction Label","Global","Default","1"
"header","HEADER::0000:0000","Data Label","Global","Imported","0"
"score","1004:0000","Data Label","Global","User Defined","3"
"_mode","1004:0002","Data Label","Global","User Defined","3"
"board","1004:0003","Data Label","Global","User Defined","3"
"#;

/// An EXE of 80 bytes that are all 0, after a header of two paragraphs.
fn exe() -> Vec<u8> {
    let header: [u16; 13] = [0x5A4D, 112, 1, 0, 2, 0x10, 0xFFFF, 5, 0x100, 0, 0, 0, 0x1C];
    let mut exe: Vec<u8> = header.into_iter().flat_map(u16::to_le_bytes).collect();
    exe.resize(112, 0);
    exe
}

#[test]
fn every_tools_file_gives_the_same_names_however_it_was_saved() {
    let machine = load("GAME.EXE", &exe());
    let image = BASE as u64 + 0x100;
    for file in [MICROSOFT, BORLAND, WATCOM, GHIDRA] {
        let symbols = machine.read_symbols(file.as_bytes()).unwrap();
        assert_eq!(Vec::from_iter(symbols.routines()), [(image + 0x10, "main")], "{file}");
        let names: Vec<_> = symbols.data().map(|symbol| symbol.name.as_str()).collect();
        assert_eq!(names, ["_mode", "board", "score"], "{file}");
        assert_eq!(symbols.expression("score").unwrap(), format!("u16le[{:#06x}]", image + 0x40));
        if file != GHIDRA {
            assert_eq!(symbols.name_at(image + 0x4F).unwrap(), "board[12]");
            assert_eq!(symbols.name_at(image + 0x50), None);
        }
        let windows = format!("\u{feff}{}", file.replace('\n', "\r\n"));
        let utf16: Vec<u8> = windows.encode_utf16().flat_map(u16::to_le_bytes).collect();
        assert_eq!(machine.read_symbols(windows.as_bytes()).unwrap(), symbols);
        assert_eq!(machine.read_symbols(&utf16).unwrap(), symbols);
    }
}

#[test]
fn a_file_that_cannot_give_names_says_why() {
    for (file, cause) in [
        (MICROSOFT.split(" Origin").next().unwrap(), "lists no names"),
        (&WATCOM.replace("0000:0000 ", "0001:00000000 "), "32-bit program"),
        ("Name,Location\nmain,1000:0010", "no column `Type`"),
        ("Name,Location,Type\nmain,00401000,Function", "line 2: `00401000`"),
    ] {
        let error = read(file).unwrap_err().to_string();
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
fn an_included_map_gives_addresses_to_typed_symbols() {
    let sandbox = with_rain();
    sandbox.write(
        "names/rain.csv",
        "Name,Location,Type\nseed,0000:011a,Data Label\npass,0000:0165,Function",
    );
    sandbox.write(
        "names/typed.toml",
        "include = ['rain.csv']\n[[symbol]]\nname = 'half'\naddress = 'seed'\ntype = 'u16'\nscale = 2",
    );
    sandbox.ok(&words("record dos RAIN.COM --name run --symbols names/typed.toml --tick pass"));
    assert_eq!(sandbox.ok(&words("get run half --at tick:1")), "0.5");
}

const HEADER: &str = "
typedef enum { CROSS = -1, CALM } mood_t;
typedef struct { short x; char tag[3]; } point_t;
typedef struct thing {
    char flag;
    struct thing *next;
    point_t corners[2][2];
    unsigned low : 3;
    int high : 7;
    union { mood_t mood; float speed; };
    long double wide;
} thing_t;
";

/// The compiler lays out the values, and the program is just those bytes.
#[test]
#[ignore = "needs gcc"]
fn types_from_an_object_file_read_what_the_compiler_stored() {
    let values = "thing_t things[2] = { [1] = { .flag = 7, .next = (thing_t *) 0x1ED0,
        .corners[1][0] = { -300, {1, 2, 3} }, .low = 5, .high = -60, .mood = CROSS }, [0].speed = 2.5 };";
    for layout in ["-fno-pack-struct", "-fpack-struct"] {
        let sandbox = with_rain();
        let run = |command: &str| {
            let words = words(command);
            let status =
                Command::new(words[0]).args(&words[1..]).current_dir(sandbox.path("")).status();
            assert!(status.unwrap().success(), "{command}");
        };
        sandbox.write("game.h", HEADER);
        sandbox.write("values.c", format!("{HEADER}{values}"));
        let types = "gcc -c -g -fno-eliminate-unused-debug-types -x c game.h";
        run(&format!("{types} -m32 {layout}"));
        run(&format!("gcc -c values.c -m32 {layout}"));
        run("objcopy -O binary -j .data values.o DATA.COM");
        sandbox.write(
            "game.toml",
            "include = ['game.o']
             symbol = [{ name = 'things', address = 'psp:0100', type = 'thing_t', shape = [2], watch = true }]",
        );
        let record =
            words("record dos DATA.COM --name run --replace --symbols game.toml --input stop");
        sandbox.write("stop", "stop");
        sandbox.ok(&record);
        for (path, value) in [
            ("flag", "7"),
            ("corners[1][0].x", "-300"),
            ("corners[1][0].tag[2]", "3"),
            ("low", "5"),
            ("high", "-60"),
            ("mood", "-1"),
            ("next->speed", "2.5"),
        ] {
            let found = sandbox.ok(&["get", "run", &format!("things[1].{path}"), "--at", "0"]);
            assert_eq!(found.split(' ').next(), Some(value), "{path} with {layout}");
        }
        run(&format!("{types} -m64"));
        sandbox.refuses(&record, "compile with -m32");
    }
}
