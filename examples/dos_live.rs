//! Questions a DOS game live, as a remake's tests would, and keeps the session as a run.

use tracedb::dos::{Reach, Session, Setup};
use tracedb::{Database, Position, Result};

const GAME: &str = concat!(env!("CARGO_MANIFEST_DIR"), "/examples/dos/COINS.COM");
const DRAW_BOX: &str = "psp:0120";
const RANDOM: &str = "psp:0160";

fn main() -> Result<()> {
    let mut game = Session::start(&Setup::open(GAME, None)?)?;
    game.play("wait key")?;
    let start = game.save();

    // The score is 0 now, and 100 after the first coin.
    let places = game.search("u16", 0)?;
    game.tap("right right")?;
    let address = format!("{:#x}", game.narrow(places, "u16", 100)?[0]);
    let score = format!("u16[{address}]");
    println!("the score is {score}");

    // Once more from the start: what writes it, and what is drawn? The next coin goes to 5, 6.
    game.restore(&start)?;
    game.watch_writes(&address, 1)?;
    let mut draws = 5..;
    game.stub(RANDOM, 0, move |_| draws.next().unwrap_or(0))?;
    game.on_call(DRAW_BOX, |call| {
        let [column, row, colour] = [0, 1, 2].map(|index| call.argument(index));
        println!("step {}: draw_box({column}, {row}, {colour})", call.step());
        Ok(())
    })?;
    game.tap("right right")?;
    for write in game.take_accesses() {
        let (_, instruction) = &game.disassemble(&write.by.to_string(), 1)?[0];
        println!("step {}: the score is written at {} by `{instruction}`", write.step, write.by);
    }
    game.click(44, 52)?;
    assert_eq!(game.value(&score)?, 200.into());

    // The original's own routine is an oracle for the remake's.
    game.unhook(RANDOM)?;
    let drawn = game.call(RANDOM, Reach::Near, &[1000])? as u16;
    assert_eq!(u32::from(drawn), ((25173 + 13849) * 1000) >> 16);

    let folder = tempfile::tempdir().expect("a scratch folder");
    let db = Database::create(folder.path().join("trace.db"))?;
    let run = db.keep("live", &game)?;
    assert_eq!(db.get("live", &score, Position::End)?, 200.into());
    println!("kept as a run of {} steps: {:?}", run.steps, db.history("live", &score)?);
    Ok(())
}
