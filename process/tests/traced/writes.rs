//! The line that wrote a value.

use std::cell::Cell;
use std::sync::atomic::AtomicBool;

use tracedb_model::Result;
use tracedb_process::{Options, StackFrame, find_write, record};
use tracedb_store::{NewRun, Run, Store};

use crate::{Project, symbols};

const SOURCE: &str = r#"#include <pthread.h>
#include <stdlib.h>
#include <string.h>
#include <unistd.h>
struct ball { int x; unsigned a : 4, b : 4; } balls[2] = {{5}, {6}}, *ball = balls;
int laps, loaded = 7, early, far, got, cleared[64] = {[40] = 1};
volatile int size = sizeof cleared;
static inline void bounce(void) {
    balls[0].x = -laps;
}
void *elsewhere(void *unused) { far = 9; return 0; }
__attribute__((noipa)) void tick(void) {
    laps += getenv("STRIDE") ? 2 : 1;
    if (laps == 2) bounce();
    if (laps == 2) balls[0].a = 1;
    __asm__ volatile("" ::: "memory");
    if (laps == 2) balls[0].b = 2;
    if (laps == 3) ball = &balls[1];
    if (laps == 3) memset(cleared, 0, size);
    if (laps == 4) { pthread_t it; pthread_create(&it, 0, elsewhere, 0); pthread_join(it, 0); }
    if (laps == 5 && read(0, &got, 1) < 0) abort();
}
int main(void) {
    early = 1;
    for (;;) tick();
}"#;

fn store(project: &Project, options: &Options) -> Run {
    let store = Store::create(project.path("trace.db")).unwrap();
    let mut writer =
        store.begin(NewRun::named("run"), options.profile(), options.recipe()).unwrap();
    let ending = record(options, None, &mut writer, &AtomicBool::new(false)).unwrap();
    writer.finish(ending.outcome).unwrap();
    store.run("run").unwrap()
}

/// As `OLD NEW FUNCTION:LINE`, and `slowly` if it took single steps.
fn why(project: &Project, run: &Run, signal: &str, tick: u64) -> Result<String> {
    let rerun = Options::repeating(run, [project.path("game")])?;
    let pace = Cell::new("");
    let write =
        find_write(run, rerun, signal, tick, &AtomicBool::new(false), &|_| pace.set(" slowly"))?;
    let Some(write) = write else { return Ok("loaded".to_owned()) };
    let StackFrame { routine, line, .. } = StackFrame::first_own(&write.stack).unwrap().clone();
    let outermost = write.stack.iter().rfind(|frame| !frame.is_library).unwrap();
    assert!(
        matches!(outermost.routine.as_deref(), Some("main" | "elsewhere")),
        "{:?}",
        write.stack
    );
    Ok(format!("{} {} {}:{}{}", write.old, write.new, routine.unwrap(), line.unwrap(), pace.get()))
}

fn game_run(project: &Project) -> Run {
    let watches = ["laps", "ball.x", "balls[0]", "loaded", "early", "far", "got", "cleared[40]"];
    let mut options = project.options("tick", &watches);
    options.movie = Some(tracedb_model::Movie::read(b"1 a\n8 end").unwrap());
    store(project, &options)
}

#[test]
#[ignore = "needs gcc"]
fn a_write_is_followed_to_its_line() {
    for level in ["-O0", "-O2"] {
        let project = Project::of_c(SOURCE, &format!("{level} -pthread"));
        let run = game_run(&project);
        for (signal, tick, expected) in [
            ("laps", 8, "6 7 tick:13"),
            ("ball.x", 3, "5 -2 bounce:9"),
            ("balls[0].a", 3, "0 1 tick:15"),
            ("ball.x", 4, "-2 6 tick:18"),
            ("cleared[40]", 4, "1 0 tick:19"),
            ("far", 5, "0 9 elsewhere:11"),
            ("got", 6, "0 97 tick:21 slowly"),
            ("early", 1, "0 1 main:24"),
            ("loaded", 1, "loaded"),
        ] {
            let found = why(&project, &run, signal, tick).unwrap();
            // Where the debug registers do not work, every answer comes slowly.
            assert!(found.starts_with(expected), "{signal} at {level}: {found}");
        }
    }
}

#[test]
#[ignore = "needs gcc"]
fn an_element_of_a_list_is_changed_by_the_write_that_unlinks_another() {
    let project = Project::of_c(symbols::SOURCE, "");
    let run = store(&project, &project.options_with_symbols("tick", symbols::MONSTERS));
    assert!(why(&project, &run, "monsters[1].x", 4).unwrap().starts_with("3 1 main:26"));
    assert!(why(&project, &run, "monsters.count", 3).unwrap().starts_with("2 3 spawn:13"));
}

#[test]
#[ignore = "needs gcc"]
fn a_program_that_does_not_repeat_itself_is_not_explained() {
    let project = Project::of_c(SOURCE, "-pthread");
    let run = game_run(&project);
    let mut rerun = Options::repeating(&run, [project.path("game")]).unwrap();
    rerun.0.environment.push(("STRIDE".into(), "2".into()));
    let error = find_write(&run, rerun, "far", 5, &AtomicBool::new(false), &|_| {}).unwrap_err();
    assert!(error.to_string().contains("does not repeat `run`: at tick 2, `laps` is 2 and was 1"));

    project.shell("sed -i 's/for (;;) tick/tick/' game.c; gcc -g -pthread game.c -o game");
    assert!(why(&project, &run, "far", 5).unwrap_err().to_string().contains("ends sooner"));
}
