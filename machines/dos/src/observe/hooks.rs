//! Records the calls of routines. Calls that have not returned are part of the machine's state.

use std::collections::BTreeSet;

use rustc_hash::FxHashMap;
use serde::{Deserialize, Serialize};
use tracedb_model::{ByteOrder, Error, MemoryType, Result, Step, Trace, Value, kinds};

use super::expression::Expression;
use crate::cpu::{AX, CS, CodeCache, DS, DX, SP, SS};
use crate::hook::Hook;
use crate::memory::{ADDRESS_SPACE, Far};
use crate::pc::Pc;

/// Past this depth, the oldest call is given up on.
const OPEN_CALLS_MAX: usize = 256;
const ARGUMENTS_MAX: usize = 64;

/// How an argument or a result is read.
#[derive(Clone, Debug)]
enum Reading {
    Register(Expression),
    Direct(MemoryType),
    /// Through an offset in DS, or through a far pointer.
    Pointer(MemoryType, bool),
}

impl Reading {
    fn parse(text: &str) -> Option<Self> {
        let ty = |name| MemoryType::parse(name, ByteOrder::Little);
        match text.split_once('*').map(|(reach, name)| (reach.trim(), name)) {
            Some((reach @ ("" | "near" | "far"), name)) => {
                Some(Self::Pointer(ty(name)?, reach == "far"))
            }
            Some(_) => None,
            None => ty(text)
                .map(Self::Direct)
                .or_else(|| Expression::of_processor(text).map(Self::Register)),
        }
    }

    /// What it takes on the stack.
    fn size(&self) -> usize {
        match *self {
            Self::Register(_) => 0,
            Self::Direct(ty) => ty.size().next_multiple_of(2),
            Self::Pointer(_, is_far) => 2 << usize::from(is_far),
        }
    }

    /// `bytes` are those on the stack, or those of DX:AX.
    fn read(&self, pc: &Pc, bytes: &[u8]) -> Value {
        let word = |at: usize| u16::from_le_bytes([bytes[at], bytes[at + 1]]);
        match *self {
            Self::Register(ref register) => register.value(pc),
            Self::Direct(ty) => ty.decode(bytes),
            Self::Pointer(ty, is_far) => {
                let at = Far::new(if is_far { word(2) } else { pc.cpu[DS] }, word(0));
                ty.decode(&pc.memory.bytes()[at.linear() as usize..])
            }
        }
    }
}

#[derive(Clone, Debug)]
struct Routine {
    hook: Hook,
    arguments: Vec<Reading>,
    /// If none, the call is recorded as it starts.
    result: Option<Reading>,
    /// Whether its result is recorded as a random draw.
    is_draw: bool,
}

impl Routine {
    fn new(hook: &Hook) -> Result<Self> {
        let wrong = |cause: String| Error::invalid(format!("the hook `{}` {cause}", hook.name));
        let reading = |text: &str| {
            Reading::parse(text).ok_or_else(|| {
                wrong(format!(
                    "has the unknown type `{text}`: write i16, f32, *i16, far *text20 or a register"
                ))
            })
        };
        let (is_draw, result) = hook.result_type();
        let result = match result {
            "none" if is_draw => return Err(wrong("is a draw, so it needs a result".to_owned())),
            "none" => None,
            text => Some(reading(text)?),
        };
        if result.as_ref().is_some_and(|result| result.size() > 4) {
            return Err(wrong("has a result that does not fit in DX:AX".to_owned()));
        } else if hook.address >= ADDRESS_SPACE.into() || hook.arguments.len() > ARGUMENTS_MAX {
            return Err(wrong(format!(
                "must lie in the first megabyte, with up to {ARGUMENTS_MAX} arguments"
            )));
        }
        let arguments = hook.arguments.iter().map(|text| reading(text)).collect::<Result<_>>()?;
        Ok(Self { hook: hook.clone(), arguments, result, is_draw })
    }

    fn read_arguments(&self, pc: &Pc, start: Far) -> Vec<Value> {
        let (total, mut before) = (self.arguments.iter().map(Reading::size).sum::<usize>(), 0);
        let read = |reading: &Reading| {
            let offset = if self.hook.pascal { total - before - reading.size() } else { before };
            before += reading.size();
            let bytes =
                (offset..offset + reading.size()).map(|at| pc.memory.byte(start.plus(at as u16)));
            reading.read(pc, &bytes.collect::<Vec<_>>())
        };
        self.arguments.iter().map(read).collect()
    }
}

/// At a routine's first instruction: whether the code before the return address is a far call.
pub(crate) fn was_called_far(pc: &Pc) -> bool {
    let back = pc.memory.far(pc.cpu.far(SS, SP));
    let before = |count: u16| back.plus(count.wrapping_neg());
    let byte = |count: u16| pc.memory.byte(before(count));
    let is_indirect = |length: u16, modes: &[u8]| {
        byte(length) == 0xFF && modes.contains(&(byte(length - 1) & 0xF8))
    };
    byte(5) == 0x9A && pc.memory.far(before(4)).linear() == pc.cpu.place().linear()
        // PUSH CS, then a near call
        || [byte(4), byte(3)] == [0x0E, 0xE8] && back.segment == pc.cpu[CS]
        || is_indirect(2, &[0x18])
        || is_indirect(3, &[0x58])
        || is_indirect(4, &[0x18, 0x98])
}

/// At a routine's first instruction: whether the stack's top is from a call that may have led here.
fn was_called(pc: &Pc, is_far: bool) -> bool {
    if is_far {
        return was_called_far(pc);
    }
    let (back, _) = frame(pc, false);
    let before = |count: u16| back.plus(count.wrapping_neg());
    let byte = |count: u16| pc.memory.byte(before(count));
    let is_direct = byte(3) == 0xE8 && back.plus(pc.memory.word(before(2))) == pc.cpu.place();
    let is_indirect = |length: u16| byte(length) == 0xFF && byte(length - 1) & 0x38 == 0x10;
    is_direct || (2..=4).any(is_indirect)
}

fn is_call_instruction(pc: &Pc, place: Far) -> bool {
    const SEGMENT_PREFIXES: [u8; 4] = [0x26, 0x2E, 0x36, 0x3E];
    let has_prefix = SEGMENT_PREFIXES.contains(&pc.memory.byte(place));
    match pc.memory.word(place.plus(has_prefix.into())).to_le_bytes() {
        [0xE8 | 0x9A, _] => true,
        [0xFF, mode] => mode & 0x30 == 0x10,
        _ => false,
    }
}

/// At a routine's first instruction: where it returns to, and where its arguments start.
pub(crate) fn frame(pc: &Pc, is_far: bool) -> (Far, Far) {
    let top = pc.cpu.far(SS, SP);
    let back = pc.memory.far(top);
    if is_far { (back, top.plus(4)) } else { (Far::new(pc.cpu[CS], back.offset), top.plus(2)) }
}

#[derive(Clone, Debug, Serialize, Deserialize)]
struct OpenCall {
    routine: u32,
    caller: u32,
    stack: Far,
    /// A JSON list. It is empty if the call was recorded as it started.
    arguments: String,
}

#[derive(Clone, Debug, Default, Serialize, Deserialize)]
pub(crate) struct Calls {
    open: Vec<OpenCall>,
    fired: BTreeSet<u32>,
}

#[derive(Debug, Default)]
pub(crate) struct Hooks {
    routines: FxHashMap<u32, Routine>,
    /// As version 1 of the machine did, where a routine's first instruction heads a loop.
    pub(crate) takes_passes_for_calls: bool,
}

impl Hooks {
    pub(crate) fn new<'a>(hooks: impl IntoIterator<Item = &'a Hook>) -> Result<Self> {
        let routines = hooks.into_iter().map(|hook| Ok((hook.address as u32, Routine::new(hook)?)));
        Ok(Self { routines: routines.collect::<Result<_>>()?, takes_passes_for_calls: false })
    }

    #[inline]
    pub(crate) fn is_empty(&self) -> bool {
        self.routines.is_empty()
    }

    pub(crate) fn add_breakpoints(&self, calls: &Calls, pc: &mut Pc, cache: &mut CodeCache) {
        for address in
            self.routines.keys().copied().chain(calls.open.iter().map(|call| call.caller))
        {
            cache.add_breakpoint(&mut pc.memory, address);
        }
    }

    /// Before the instruction at CS:IP runs. Without a trace, nothing is recorded.
    pub(crate) fn enter(
        &self,
        calls: &mut Calls,
        pc: &mut Pc,
        cache: &mut CodeCache,
        mut trace: Option<&mut Trace>,
    ) {
        let (address, stack, step) =
            (pc.cpu.place().linear(), pc.cpu.far(SS, SP), Step(pc.cpu.steps + 1));
        let Some(routine) = self.routines.get(&address) else { return };
        calls.fired.insert(address);
        let is_far = routine.hook.far.unwrap_or_else(|| was_called_far(pc));
        // A hook may also be on a place that nothing calls. Each arrival there counts.
        let is_call = !self.takes_passes_for_calls && was_called(pc, is_far);
        if is_call && calls.open.iter().any(|call| call.routine == address && call.stack == stack) {
            return;
        }
        // The stack has been unwound past these, so they will not return.
        let is_lost = |call: &mut OpenCall| {
            call.stack.segment == stack.segment
                && (call.stack.offset < stack.offset
                    || call.stack == stack && call.routine == address)
        };
        while let Some(lost) = calls.open.pop_if(is_lost) {
            self.record(&lost, &Value::Unknown, step, trace.as_deref_mut());
        }
        let (back, start) = frame(pc, is_far);
        let arguments = serde_json::json!(routine.read_arguments(pc, start)).to_string();
        let mut call = OpenCall { routine: address, caller: back.linear(), stack, arguments };
        if routine.result.is_none() {
            self.record(&call, &Value::Unknown, step, trace.as_deref_mut());
            if !is_call {
                return;
            }
            call.arguments.clear();
        }
        if calls.open.len() >= OPEN_CALLS_MAX {
            self.record(&calls.open.remove(0), &Value::Unknown, step, trace);
        }
        cache.add_breakpoint(&mut pc.memory, call.caller);
        calls.open.push(call);
    }

    /// After a step, which may have been a return. `last` is its instruction, if it ran one.
    pub(crate) fn leave(
        &self,
        calls: &mut Calls,
        pc: &Pc,
        last: Option<Far>,
        mut trace: Option<&mut Trace>,
    ) {
        let (address, stack) = (pc.cpu.place().linear(), pc.cpu.far(SS, SP));
        // A new call in the very frame of an open one shows that the old one was jumped out of.
        let is_same_frame = |call: &OpenCall| call.routine == address && call.stack == stack;
        if !self.takes_passes_for_calls
            && let Some(first) = calls.open.iter().position(is_same_frame)
            && last.is_some_and(|last| is_call_instruction(pc, last))
        {
            for lost in calls.open.drain(first..).rev() {
                self.record(&lost, &Value::Unknown, Step(pc.cpu.steps), trace.as_deref_mut());
            }
        }
        let has_returned = |call: &OpenCall| {
            let freed = stack.offset.wrapping_sub(call.stack.offset) as i16;
            call.caller == address && call.stack.segment == stack.segment && freed > 0
        };
        let Some(first) = calls.open.iter().position(has_returned) else { return };
        for call in calls.open.drain(first..).rev() {
            let reading =
                self.routines.get(&call.routine).and_then(|routine| routine.result.as_ref());
            let bytes = pc.cpu.pair(DX, AX).to_le_bytes();
            let result = match reading {
                Some(reading) if has_returned(&call) => reading.read(pc, &bytes),
                _ => Value::Unknown,
            };
            self.record(&call, &result, Step(pc.cpu.steps), trace.as_deref_mut());
        }
    }

    /// At the end of the run.
    pub(crate) fn finish(&self, calls: &Calls, step: Step, trace: &mut Trace) {
        for call in calls.open.iter().rev() {
            self.record(call, &Value::Unknown, step, Some(trace));
        }
        for Hook { name, address, .. } in self.unfired(calls) {
            trace.event(step, kinds::WARNING, &[], |fields| {
                fields.put("message", format!("the hook `{name}` at {address:#07X} never fired"));
            });
        }
    }

    /// By address.
    pub(crate) fn unfired(&self, calls: &Calls) -> Vec<&Hook> {
        let unfired = self.routines.iter().filter(|(address, _)| !calls.fired.contains(address));
        let mut hooks: Vec<_> = unfired.map(|(_, routine)| &routine.hook).collect();
        hooks.sort_by_key(|hook| hook.address);
        hooks
    }

    fn record(&self, call: &OpenCall, result: &Value, step: Step, trace: Option<&mut Trace>) {
        let (Some(trace), Some(routine)) = (trace, self.routines.get(&call.routine)) else {
            return;
        };
        if call.arguments.is_empty() {
            return;
        }
        if routine.is_draw {
            return trace.event(step, kinds::RANDOM, &[], |fields| {
                fields.put("value", result).put("caller", call.caller);
            });
        }
        let arguments = serde_json::from_str::<&serde_json::value::RawValue>(&call.arguments).ok();
        trace.event(step, kinds::CALL, &[], |fields| {
            fields.put("name", &routine.hook.name).put("caller", call.caller);
            fields.put("arguments", arguments).put("result", result);
        });
    }
}
