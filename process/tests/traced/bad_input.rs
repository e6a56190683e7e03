//! Each thing that can go wrong has its own message.

use std::time::Duration;

use crate::{Project, history, trace, try_trace};

const SOURCE: &str = "#include <unistd.h>
int score, *nowhere, vast[100001];
static int unread;
__thread int own;
struct { int *only; } pointers;
static int unused(void) { return 1; }
__attribute__((noipa)) void never(void) {}
__attribute__((noipa)) void tick(int lap) { unread = ++score; }
int main(int count, char **words) {
    tick(1), tick(2);
    if (count == 2) *nowhere = 1;
    if (count == 3) pause();
}";

fn refusal(project: &Project, tick: &str, watch: &str) -> String {
    let (collected, ending) = try_trace(&project.options(tick, &[watch]));
    assert!(collected.changes.is_empty() && collected.events.is_empty());
    ending.unwrap_err().to_string()
}

#[test]
#[ignore = "needs gcc"]
fn a_name_that_cannot_be_used_says_why() {
    let other = "static volatile int twin; void other(void) { twin++; }";
    let third = "static volatile int twin = 5; void third(void) { twin++; }";
    let files = [("game.c", SOURCE), ("other.c", other), ("third.c", third)];
    let project = Project::new(&files, "gcc -g -O2 *.c -o game");
    for (tick, watch, cause) in [
        ("tick", "scor", "no global or static variable `scor`; did you mean `score`?"),
        ("tikc", "score", "no function `tikc`; did you mean `tick`?"),
        ("tick", "unread", "`unread` was optimised away"),
        ("tick", "lap", "that is local"),
        ("tick", "own", "each thread has its own"),
        ("tick", "twin", "any of `other.c::twin` (line 1), `third.c::twin` (line 1)"),
        ("tick", "score.x", "`score` is a number, and not a structure"),
        ("tick", "pointers.onyl", "did you mean `only`?"),
        ("tick", "pointers", "holds no numbers"),
        ("tick", "vast[100001]", "its last is [100000]"),
        ("tick", "vast", "at most 100,000"),
        ("tick", "score + 1", "is no expression"),
        ("gone.c:3", "score", "no code from a file `gone.c`"),
        ("game.c:99", "score", "no code at line 99"),
    ] {
        let error = refusal(&project, tick, watch);
        assert!(error.contains(cause), "{error}");
    }
    let (collected, _) = trace(&project.options("tick", &["third.c::twin"]));
    assert_eq!(history(&collected, "third.c::twin"), "5 5");
}

#[test]
#[ignore = "needs gcc"]
fn missing_debug_information_says_how_it_went_missing() {
    let link = "objcopy --only-keep-debug game game.debug; strip game; objcopy --add-gnu-debuglink=game.debug game";
    for (build, cause) in [
        ("gcc game.c -o game", "has no debug information: build it with -g"),
        ("gcc -g -s game.c -o game", "is stripped, so"),
        ("gcc -g -gsplit-dwarf game.c -o game", "without -gsplit-dwarf"),
        (
            &format!("gcc -g game.c -o game; {link}; gcc -g -O2 game.c -o game.debug"),
            "of another build",
        ),
        ("printf '#!/bin/sh\necho sorry >&2' >game; chmod +x game", "with `exec`"),
    ] {
        let error = refusal(&Project::new(&[("game.c", SOURCE)], build), "tick", "score");
        assert!(error.contains(cause), "{error}");
    }
}

#[test]
#[ignore = "needs gcc"]
fn a_crash_a_hang_and_a_tick_that_never_comes_keep_what_was_recorded() {
    let project = Project::of_c(SOURCE, "");
    let mut options = project.options("tick", &["score"]);
    options.command.push("crash".into());
    let (collected, ending) = trace(&options);
    assert_eq!(history(&collected, "score"), "0 1");
    assert_eq!(ending.outcome.to_string(), "crash (killed by SIGSEGV in tick 2)");
    assert!(
        ending.warnings[0].contains("in main at ") && ending.warnings[0].ends_with("game.c:11")
    );

    options.command.push("hang".into());
    options.timeout = Some(Duration::from_secs(3));
    let (collected, ending) = trace(&options);
    assert_eq!(history(&collected, "score"), "0 1");
    assert_eq!(ending.outcome.to_string(), "timeout (out of time in tick 2)");

    let error = try_trace(&project.options("never", &["score"])).1.unwrap_err().to_string();
    assert!(
        error.starts_with("no tick came") && error.ends_with("never reached `never`"),
        "{error}"
    );
}

#[test]
#[ignore = "needs gcc"]
fn a_refusal_of_ptrace_is_explained() {
    // A filter like a container's, on this thread and the threads that it starts.
    let project = Project::of_c(SOURCE, "");
    let forbidden = std::thread::spawn(move || {
        forbid_ptrace();
        refusal(&project, "tick", "score")
    });
    assert!(forbidden.join().unwrap().contains("ptrace is not allowed here"));
}

fn forbid_ptrace() {
    use nix::libc::{self, sock_filter};
    let rule = |code: u32, jf, k| sock_filter { code: code as u16, jt: 0, jf, k };
    let mut rules = [
        rule(libc::BPF_LD | libc::BPF_W | libc::BPF_ABS, 0, 0),
        rule(libc::BPF_JMP | libc::BPF_JEQ, 1, libc::SYS_ptrace as u32),
        rule(libc::BPF_RET, 0, libc::SECCOMP_RET_ERRNO | libc::EPERM as u32),
        rule(libc::BPF_RET, 0, libc::SECCOMP_RET_ALLOW),
    ];
    let filter = libc::sock_fprog { len: 4, filter: rules.as_mut_ptr() };
    // SAFETY: the kernel copies the rules.
    unsafe {
        assert_eq!(libc::prctl(libc::PR_SET_NO_NEW_PRIVS, 1, 0, 0, 0), 0);
        assert_eq!(libc::prctl(libc::PR_SET_SECCOMP, libc::SECCOMP_MODE_FILTER, &filter), 0);
    }
}
