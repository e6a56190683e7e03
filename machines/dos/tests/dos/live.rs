//! The live API, and the replay of what was done with it.

use std::sync::mpsc::channel;

use tracedb_dos::{Far, Reach, Session, Setup};
use tracedb_model::{Error, Machine, Playback, Step};

use crate::support::coins;

fn start() -> Session {
    let (setup, symbols) = coins();
    let mut session = Session::start(&setup).unwrap();
    session.add_symbols(symbols);
    session.play("wait key").unwrap();
    session
}

fn assert_replays(session: &Session) {
    let (recipe, inputs) = session.recording();
    let mut playback =
        Playback::new(tracedb_dos::load(&recipe).unwrap(), inputs.into_iter().map(Ok)).unwrap();
    playback.run_to(Step::MAX, &mut ()).unwrap().unwrap();
    assert_eq!(playback.machine.scene(), session.machine().scene());
    assert!(
        playback.machine.step() == Step(session.step())
            && playback.machine.regions() == session.machine().regions()
    );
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

#[test]
fn a_handler_that_fails_before_the_first_step_leaves_the_session_ready() {
    // NOP; JMP back to it
    let setup = Setup::from_bytes("LOOP.COM", [0x90, 0xEB, 0xFD]).unwrap();
    let mut session = Session::start(&setup).unwrap();
    session.on_call("psp:0100", |_| Err(Error::invalid("refused"))).unwrap();
    assert_eq!(session.run(1000).unwrap_err().to_string(), "refused");
    assert_eq!(session.step(), 0);

    session.unhook("psp:0100").unwrap();
    session.run(10).unwrap();
    assert_eq!(session.step(), 10);
    assert_replays(&session);
}

#[test]
fn a_program_that_has_ended_takes_no_poke_until_a_save_is_restored() {
    // INT 20h
    let mut session = Session::start(&Setup::from_bytes("END.COM", [0xCD, 0x20]).unwrap()).unwrap();
    let start = session.save();
    // One step at a time, so that the program ends in the last step of a line.
    while session.outcome().is_none() {
        session.run(1).unwrap();
    }
    let refusal = session.poke("AX", 1).unwrap_err().to_string();
    assert!(refusal.starts_with("the program has ended"), "{refusal}");
    assert_replays(&session);

    session.restore(&start).unwrap();
    session.poke("AX", 1).unwrap();
    assert_replays(&session);
}

#[test]
fn a_recorded_position_is_taken_over() {
    let mut session = start();
    session.play("hold right 2s").unwrap();
    let (recipe, inputs) = session.recording();
    let mut playback =
        Playback::new(tracedb_dos::load(&recipe).unwrap(), inputs.clone().into_iter().map(Ok))
            .unwrap();
    playback.run_to(Step(600_000), &mut ()).unwrap();
    let mut resumed = Session::resume(playback.machine, inputs[..2].to_vec()).unwrap();
    resumed.run(6_000_000).unwrap();
    // The key was let go of, so it did not repeat.
    assert_eq!(resumed.value("u16[psp:0112]").unwrap(), 21.into());
    assert_replays(&resumed);
}
