//! The tests of `tracedb::dos` that need no part of tracedb but that.

use std::sync::mpsc::channel;

use tracedb::dos::{Far, Reach, Session};
use tracedb::machine::Machine;

use crate::support::{assert_replays, coins};

fn start() -> Session {
    let (setup, symbols) = coins();
    let mut session = Session::start(&setup).unwrap();
    session.add_symbols(symbols);
    session.play("wait key").unwrap();
    session
}

#[test]
fn a_search_narrows_to_the_variable() {
    let mut session = start();
    let (before, places) = (session.save(), session.search("u16", 0).unwrap());
    session.tap("right right").unwrap();
    let score = session.address("score").unwrap();
    // The other is a copy that is left on the stack.
    assert!(
        matches!(session.narrow(places, "u16", 100).unwrap()[..], [first, _] if first == score)
    );
    assert!(session.changed_since(&before).contains(&score));
}

#[test]
fn saved_states_branch_and_each_branch_replays() {
    let mut session = start();
    let fork = session.save();
    session.tap("right right").unwrap();
    let richer = session.save();
    session.restore(&fork).unwrap();
    session.poke("score", 7).unwrap();
    session.click(0, 0).unwrap();
    assert_eq!(session.value("player[0]").unwrap(), 0.into());
    assert_replays(&session);
    session.restore(&richer).unwrap();
    session.tap("esc").unwrap();
    assert_eq!(session.take_output(), b"100\r\n");
    assert!(session.tap("up").unwrap_err().to_string().contains("has ended"));
    assert_replays(&session);
}

#[test]
fn hooks_see_calls_and_stubs_replace_them() {
    let (mut session, (sender, calls)) = (start(), channel());
    let handler = move |call: &mut tracedb_dos::Call| {
        sender.send((call.caller(), [0, 1, 2].map(|index| call.argument(index)))).unwrap();
        Ok(())
    };
    session.on_call("draw_box", handler).unwrap();
    session.stub("random", 0, |call| u32::from(call.argument(0)) - 1).unwrap();
    session.tap("right right").unwrap();
    let calls = Vec::from_iter(calls.try_iter());
    assert_eq!((calls.len(), calls[4]), (6, (Far::new(0x1DD, 0x183), [39, 24, 14])));
    assert_replays(&session);
}

#[test]
fn a_routine_of_the_original_is_called_and_the_game_goes_on() {
    let mut session = start();
    let registers = session.machine().scene()["registers"].clone();
    assert_eq!(session.call("random", Reach::Near, &[1000]).unwrap() as u16, 595);
    session.call("psp:0120", Reach::Near, &[1, 1, 9]).unwrap();
    assert_eq!(session.value("pixel[15,15]").unwrap(), 9.into());
    assert_eq!(session.machine().scene()["registers"], registers);
    session.tap("down").unwrap();
    assert_eq!(session.value("player[1]").unwrap(), 13.into());
    assert_replays(&session);
}

#[test]
fn watches_name_the_instruction_that_read_or_wrote() {
    let mut session = start();
    session.watch_writes("score", 1).unwrap();
    session.watch_reads("score", 1).unwrap();
    session.tap("right right").unwrap();
    let accesses = Vec::from_iter(
        session.take_accesses().iter().map(|access| (access.by, access.old, access.new)),
    );
    let add = Far::new(0x1DD, 0x213);
    assert_eq!(accesses, [(add, 0, None), (add, 0, Some(100))]);
    assert_eq!(session.disassemble(&add.to_string(), 1).unwrap()[0].1, "add word [0x110], 0x64");
}

#[test]
fn a_wait_in_vain_says_what_it_waited_for_and_the_session_goes_on() {
    let mut session = start();
    let error = session.play("wait until score > 0 within 1s").unwrap_err().to_string();
    assert!(
        error.contains("> 0 within 1s` waited 3000000 steps in vain; the value is 0"),
        "{error}"
    );
    assert!(session.run_until(50, |_| false).is_err());
    session.press("left").unwrap();
    session.run_until(1 << 20, |session| session.value("player[0]").unwrap() == 19.into()).unwrap();
    assert_replays(&session);
}
