//! Each kind of Rust type, changed at every tick.
#![allow(static_mut_refs, dead_code)]

use std::hint::black_box;
use std::sync::atomic::{AtomicU32, Ordering};

#[derive(Clone, Copy)]
enum Mood {
    Cross = -2,
    Glad = 300,
}

enum Shape {
    Dot,
    Line(i16),
    Square { side: f32 },
}

struct Ball {
    small: i8,
    x: i64,
    speed: f64,
    is_lost: bool,
    mood: Mood,
    pair: (u8, u16),
    cells: [[u8; 2]; 2],
}

static mut BALL: Ball = Ball {
    small: 0,
    x: 0,
    speed: 0.1,
    is_lost: false,
    mood: Mood::Cross,
    pair: (0, 0),
    cells: [[0; 2]; 2],
};
static mut SHAPE: Shape = Shape::Dot;
static mut BOXED: Option<Box<(i32, i32)>> = None;
static mut RAW: *const Ball = std::ptr::null();
static mut TITLE: &str = "one";
static FRAMES: AtomicU32 = AtomicU32::new(0);

mod level {
    pub static mut LETTER: char = 'a';
    pub static mut HUGE: u64 = u64::MAX;
}

#[inline(never)]
fn tick(n: i16) {
    FRAMES.fetch_add(3, Ordering::Relaxed);
    // SAFETY: there is one thread.
    unsafe {
        BALL.small -= 9;
        BALL.x -= 1 << 40;
        BALL.speed *= 3.0;
        BALL.is_lost ^= true;
        BALL.mood = if n % 2 == 0 { Mood::Cross } else { Mood::Glad };
        BALL.pair.1 += 1000;
        BALL.cells[1][n as usize % 2] += 7;
        SHAPE = if n % 2 == 0 { Shape::Line(-n) } else { Shape::Square { side: 1.5 } };
        BOXED = (n != 3).then(|| Box::new((n.into(), -1)));
        RAW = &raw const BALL;
        TITLE = if n % 2 == 0 { "two" } else { "three" };
        level::LETTER = char::from(b'a' + n as u8);
        level::HUGE -= 1;
        black_box((&BALL, &SHAPE, &BOXED, &RAW, &TITLE, &FRAMES, &level::LETTER, &level::HUGE));
    }
}

fn main() {
    (1..9).for_each(|n| tick(black_box(n)));
}
