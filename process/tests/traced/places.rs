//! Where the ticks are, whatever an optimiser has made of the function.

use tracedb_model::{Movie, Outcome};

use crate::{Project, history, trace};

const LEVELS: [&str; 5] = ["-O0", "-O1", "-O2", "-O3 -funroll-loops", "-O2 -flto"];

#[test]
#[ignore = "needs gcc"]
fn each_call_is_one_tick_at_every_level_of_optimisation() {
    let source = r#"#include <stdio.h>
volatile int n, left, enabled = 1, limit = 6, sink;
static void inlined(void) { n++; }
static __attribute__((noinline)) int cloned(int by, int unused) { n += by; return n; }
__attribute__((noinline)) void loops_at_once(void) {
    do { sink++; } while (--left > 0);
    n++;
}
void split(void) {
    if (__builtin_expect(!enabled, 1)) { n++; return; }
    for (int i = 0; i < limit; i++) printf("%d %d %d\n", i, sink, left), puts("a"), puts("b");
    for (int i = 0; i < limit; i++) printf("%d %d %d\n", i, left, sink), puts("c"), puts("d");
    n++;
}
int main(void) {
    n = 0; inlined(); while (n < limit) inlined();
    n = 0; cloned(1, sink); while (n < limit) cloned(1, 2);
    n = 0; while (n < limit) left = 3000000, loops_at_once();
    n = 0; split(); while (n < limit) enabled = !enabled, split();
    for (n = 0; n < limit; n++) {
        sink = printf("%d", n) + printf("%d", sink);
    }
}
"#;
    for level in LEVELS {
        let project = Project::of_c(source, level);
        for tick in ["inlined", "cloned", "loops_at_once", "split", "game.c:21", "game.c:7"] {
            let (collected, _) = trace(&project.options(tick, &["n"]));
            assert_eq!(history(&collected, "n"), "0 1 2 3 4 5", "{tick} at {level}");
        }
    }
}

#[test]
#[ignore = "needs gcc"]
fn a_movie_is_there_before_a_program_that_never_waits_looks_for_it() {
    let source = r#"#include <fcntl.h>
#include <stdio.h>
#include <stdlib.h>
#include <string.h>
int x;
void tick(void) {}
int main(void) {
    char line[80];
    FILE *emit = fopen(getenv("TRACEDB_EMIT"), "a");
    fcntl(0, F_SETFL, O_NONBLOCK);
    while (fgets(line, sizeof line, stdin)) {
        tick();
        x += !!strstr(line, "right");
        fprintf(emit, "{\"told\": %d}\n", x), fflush(emit);
        putchar('.'), fflush(stdout);
    }
}"#;
    let project = Project::of_c(source, "");
    let mut options = project.options("tick", &["x"]);
    options.movie = Some(Movie::read(b"2 right+space\n4 -\n5 end").unwrap());
    let (collected, ending) = trace(&options);
    assert_eq!(history(&collected, "x"), "0 0 1 2 2");
    assert_eq!(history(&collected, "told"), "unknown 0 1 2 2");
    assert_eq!(collected.events[1].fields_json, r#"{"keys":"right+space"}"#);
    assert_eq!(collected.output(), b"....");
    assert_eq!(ending.outcome, Outcome::normal("stopped", ""));

    options.movie = Some(Movie::read(b"1 right\n20000 end").unwrap());
    assert_eq!(trace(&options).0.value_at("x", 20_000), 19_999.into());
}

#[test]
#[ignore = "needs gcc"]
fn ticks_go_with_turns() {
    let source = r#"#include <stdio.h>
int n;
void tick(void) { n++; }
int main(void) { while (printf(">"), fflush(stdout), getchar() != EOF) tick(); }"#;
    let project = Project::of_c(source, "");
    let mut collected = Default::default();
    let mut lines = ["a", "bc"].into_iter().map(|line| Ok(line.into()));
    let options = project.options("tick", &["n"]);
    let sink: &mut tracedb_model::testing::Collected = &mut collected;
    tracedb_process::record(&options, Some(&mut lines), sink, &false.into()).unwrap();
    assert_eq!(history(&collected, "n"), "0 1 2 3 4");
    assert_eq!(collected.turn_ends, [0, 2]);
}
