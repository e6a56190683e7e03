//! The services against DOSBox's, on one program that runs in both.

use std::fs;
use std::process::{Command, Stdio};

use tracedb_dos::Setup;

use crate::support::finish;

#[test]
#[ignore = "needs dosbox, nasm"]
fn modes_palettes_and_files_answer_as_in_dosbox() {
    let folder = tempfile::tempdir().unwrap();
    let run = |program: &str, arguments: &[&str]| {
        let mut command = Command::new(program);
        command
            .args(arguments)
            .current_dir(&folder)
            .env("HOME", folder.path())
            .stdout(Stdio::null())
            .stderr(Stdio::null());
        assert!(
            command
                .envs([("SDL_VIDEODRIVER", "dummy"), ("SDL_AUDIODRIVER", "dummy")])
                .status()
                .unwrap()
                .success()
        );
    };
    fs::write(folder.path().join("services.asm"), include_str!("services.asm")).unwrap();
    run("nasm", &["-fbin", "services.asm", "-o", "SERVICES.COM"]);
    let mut machine =
        Setup::open(folder.path().join("SERVICES.COM"), None).unwrap().start().unwrap();
    assert_eq!(finish(&mut machine).status, "exit");
    let ours = String::from_utf8(machine.written_files().next().unwrap().1).unwrap();

    let settings = "[dosbox]\nmachine=vgaonly\n[autoexec]\nmount c .\nc:\nSERVICES\nexit\n";
    fs::write(folder.path().join("dosbox.conf"), settings).unwrap();
    run("dosbox", &["-conf", "dosbox.conf"]);
    let theirs = fs::read_to_string(folder.path().join("REPORT.TXT")).unwrap();
    assert_eq!(Vec::from_iter(ours.lines()), Vec::from_iter(theirs.lines()));
    assert_eq!(ours.lines().count(), 38);
}
