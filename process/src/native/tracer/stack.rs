//! Which functions are running, and who called them.

use tracedb_dwarf::{Registers, SourceFrame, is_library_source};

use super::memory::Memory;
use super::modules::{Module, Modules};
use crate::native::StackFrame;

const FRAMES_MAX: usize = 64;

/// The running functions, from the innermost. `address` is within the instruction of interest,
/// which may be the one before that which `registers` are about to run.
pub(super) fn stack(
    modules: &Modules,
    mut address: u64,
    mut registers: Registers,
    memory: &mut Memory,
) -> Vec<StackFrame> {
    let mut stack = Vec::new();
    let mut unwind_at = registers.pc();
    while stack.len() < FRAMES_MAX
        && let Some(module) = modules.at(address)
    {
        for frame in module.frames(address) {
            let is_main = frame.plain_name.as_deref() == Some("main");
            stack.push(stack_frame(module, frame));
            if is_main {
                return stack;
            }
        }
        let in_file = unwind_at.wrapping_sub(module.bias());
        let word_at = &mut |address| memory.word(address);
        let caller =
            module.image().ok().and_then(|image| image.unwind(in_file, &registers, word_at));
        let Some(caller) = caller else { break };
        if let Some((module, frames)) = jumper(modules, address, caller.pc(), memory) {
            stack.extend(frames.into_iter().map(|frame| stack_frame(module, frame)));
        }
        registers = caller;
        // A call may be the last instruction of its line, or of its function.
        address = caller.pc() - 1;
        unwind_at = address;
    }
    stack
}

/// The plain name of the function that called the one at `address`.
pub(super) fn caller_name(
    modules: &Modules,
    address: u64,
    return_address: u64,
    memory: &mut Memory,
) -> Option<String> {
    let call = return_address.wrapping_sub(1);
    let frames = match jumper(modules, address, return_address, memory) {
        Some((_, frames)) => frames,
        None => modules.at(call)?.frames(call),
    };
    frames.into_iter().next()?.plain_name
}

/// A function that ends in a call may jump instead, and is then no longer on the stack. This finds
/// it, if the call that returns to `return_address` went to another function than that at `address`.
fn jumper<'a>(
    modules: &'a Modules,
    address: u64,
    return_address: u64,
    memory: &mut Memory,
) -> Option<(&'a Module, Vec<SourceFrame>)> {
    let called = called_before(return_address, memory)?;
    let module = modules.at(called)?;
    let debug = module.own_debug().ok()??;
    let jumps = debug.tail_calls(called.wrapping_sub(module.bias())).ok()?;
    let function = module.frames(called).pop()?;
    let running = modules.at(address)?.frames(address).pop()?;
    if function.scoped_name.is_none() || function.scoped_name == running.scoped_name {
        return None;
    }
    let mut fitting: Vec<_> =
        jumps.iter().filter(|(_, target)| *target == running.plain_name).collect();
    if fitting.is_empty() {
        fitting = jumps.iter().collect();
    }
    match fitting[..] {
        [(jump, _)] => Some((module, module.frames(jump.wrapping_add(module.bias())))),
        _ => Some((module, vec![SourceFrame { line: None, ..function }])),
    }
}

/// Where the `call` went that returns to this address, if the instruction says so itself.
fn called_before(return_address: u64, memory: &mut Memory) -> Option<u64> {
    let mut call = [0; 5];
    memory.read(return_address.checked_sub(5)?, &mut call)?;
    let [0xE8, distance @ ..] = call else { return None };
    Some(return_address.wrapping_add_signed(i32::from_le_bytes(distance).into()))
}

fn stack_frame(module: &Module, frame: SourceFrame) -> StackFrame {
    StackFrame {
        is_library: module.is_of_system() || frame.file.as_deref().is_some_and(is_library_source),
        routine: frame.scoped_name,
        file: frame.file,
        line: frame.line,
        module: module.path.file_name().unwrap_or_default().to_string_lossy().into_owned(),
    }
}
