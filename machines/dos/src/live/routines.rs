//! Hooking, replacing and calling the program's routines. All of it is logged as pokes.

use tracedb_model::{Error, Machine, Result, Value};

use super::{BUDGET_STEPS, Session};
use crate::cpu::{AX, CS, DX, REGISTERS, SP, SS};
use crate::memory::Far;
use crate::observe::hooks::{frame, was_called_far};

pub(super) type Handler = Box<dyn FnMut(&mut Call) -> Result<()> + Send>;

/// How a routine returns.
#[derive(Clone, Copy, Debug, PartialEq, Eq)]
pub enum Reach {
    Near,
    Far,
}

/// A call that is about to start, as a hook sees it.
pub struct Call<'a> {
    session: &'a mut Session,
    back: Far,
    arguments: Far,
}

impl Call<'_> {
    /// The address that it will return to.
    pub fn caller(&self) -> Far {
        self.back
    }

    /// A word on the stack, from 0 for the one pushed last: in C, the first argument.
    pub fn argument(&self, index: u16) -> u16 {
        self.session.driver.machine.pc.memory.word(self.arguments.plus(index.wrapping_mul(2)))
    }

    pub fn step(&self) -> u64 {
        self.session.step()
    }

    /// As [`Session::value`].
    pub fn value(&self, name: &str) -> Result<Value> {
        self.session.value(name)
    }

    /// As [`Session::poke`].
    pub fn poke(&mut self, name: &str, value: impl Into<Value>) -> Result<()> {
        self.session.poke(name, value)
    }

    /// Returns to the caller without running the routine, with `result` in DX:AX. `argument_bytes`
    /// is what the routine's RET takes off the stack: 0 in C.
    pub fn return_now(&mut self, result: u32, argument_bytes: u16) -> Result<()> {
        let stack = self.arguments.plus(argument_bytes).offset;
        let Far { segment, offset } = self.back;
        let registers = [
            ("AX", result as u16),
            ("DX", (result >> 16) as u16),
            ("SP", stack),
            ("CS", segment),
            ("IP", offset),
        ];
        self.session.set_registers(&registers)
    }
}

impl Session {
    /// Has `handler` see each call of the routine at `address`, before its first instruction.
    /// Whether the call is far is told from the caller's code. It replaces any handler there.
    pub fn on_call(
        &mut self,
        address: &str,
        handler: impl FnMut(&mut Call) -> Result<()> + Send + 'static,
    ) -> Result<()> {
        let address = self.address(address)?;
        self.driver.machine.add_breakpoint(address);
        self.handlers.insert(address, Box::new(handler));
        Ok(())
    }

    /// Replaces a routine: see [`Call::return_now`].
    pub fn stub(
        &mut self,
        address: &str,
        argument_bytes: u16,
        mut result: impl FnMut(&Call) -> u32 + Send + 'static,
    ) -> Result<()> {
        self.on_call(address, move |call| call.return_now(result(call), argument_bytes))
    }

    /// Takes away a handler or a stub.
    pub fn unhook(&mut self, address: &str) -> Result<()> {
        self.handlers.remove(&self.address(address)?);
        Ok(())
    }

    /// Calls the handler of the next instruction, unless it has seen this call.
    pub(super) fn run_handlers(&mut self) -> Result<()> {
        loop {
            let arrival = self.arrival();
            let (address, _) = arrival;
            if self.announced.contains(&arrival) {
                return Ok(());
            }
            let Some(mut handler) = self.handlers.remove(&address) else { return Ok(()) };
            let pc = &self.driver.machine.pc;
            let (back, arguments) = frame(pc, was_called_far(pc));
            let result = handler(&mut Call { session: self, back, arguments });
            self.handlers.insert(address, handler);
            if self.driver.machine.pc.cpu.place().linear() == address {
                self.announced.push(arrival);
            }
            result?;
        }
    }

    fn set_registers(&mut self, registers: &[(&str, u16)]) -> Result<()> {
        for &(name, value) in registers {
            // Setting IP wakes a halted processor, so it is set even to what it is.
            if name == "IP" || self.driver.machine.value(name)? != value.into() {
                self.driver.poke(name.to_owned(), value.into())?;
            }
        }
        Ok(())
    }

    /// Runs a routine of the program, and returns DX:AX. `arguments` are words, from the one pushed
    /// last: in C, the first. It gets the present registers, which are put back afterwards.
    ///
    /// An address without a segment is taken to lie in the present code segment if it can, and
    /// else in the program's first.
    pub fn call(&mut self, address: &str, reach: Reach, arguments: &[u16]) -> Result<u32> {
        let cpu = self.driver.machine.pc.cpu.clone();
        let layout = &self.driver.machine.layout;
        let linear = self.address(address)?;
        let within = |segment: u16| {
            let offset = linear.checked_sub(16 * u32::from(segment))?;
            Some(Far::new(segment, offset.try_into().ok()?))
        };
        let entry =
            layout.far(address).or_else(|| within(cpu[CS])).or_else(|| within(layout.image()));
        let entry = entry.ok_or_else(|| {
            Error::invalid(format!("write `{address}` as SEGMENT:OFFSET to call it"))
        })?;

        // It returns to its own first instruction, which needs no room of ours in its segment.
        let mut words = match reach {
            Reach::Near => vec![entry.offset],
            Reach::Far => vec![entry.offset, entry.segment],
        };
        words.extend_from_slice(arguments);
        let top = cpu.far(SS, SP).plus((2 * words.len() as u16).wrapping_neg());
        for (index, word) in (0..).zip(words) {
            self.driver.poke(format!("u16[{}]", top.plus(2 * index)), word.into())?;
        }
        self.set_registers(&[("SP", top.offset), ("CS", entry.segment), ("IP", entry.offset)])?;
        self.driver.machine.add_breakpoint(linear);
        self.drive_until(&format!("the return of {address}"), BUDGET_STEPS, &mut |session| {
            let cpu = &session.driver.machine.pc.cpu;
            cpu.place() == entry
                && cpu[SS] == top.segment
                && cpu[SP].wrapping_sub(top.offset) as i16 > 0
        })?;
        let result = self.driver.machine.pc.cpu.pair(DX, AX);
        self.set_registers(&REGISTERS.map(|(name, register)| (name, cpu[register])))?;
        self.set_registers(&[("FLAGS", cpu.flags.into()), ("IP", cpu.ip)])?;
        Ok(result)
    }
}
