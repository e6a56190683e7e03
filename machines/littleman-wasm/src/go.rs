//! Hosts a Go program that was built with `GOOS=js`. It gets no file, network, clock or entropy.
//!
//! Every import takes Go's stack pointer, and finds its arguments and puts its results in the
//! 8-byte words above it.

use std::ops::Range;

use wasmtime::{
    Caller, Extern, Linker, Module, Result, Store, StoreLimits, StoreLimitsBuilder, Trap,
    TypedFunc, bail, format_err,
};

use crate::js::{Js, References};

const START_SECONDS_MAX: u64 = 10;
const CALL_SECONDS_MAX: u64 = 600;
/// Where Go looks for its arguments and environment, which zeroed memory leaves empty.
const ARGUMENTS_ADDRESS: i32 = 4096;
/// Go reports a panic or a lack of memory in its first lines.
const COMPLAINT_BYTES_MAX: usize = 4096;
const ARRAY_ITEMS_MAX: usize = 1 << 20;

struct Host {
    references: References,
    limits: StoreLimits,
    nanoseconds: u64,
    /// What the program wrote to standard output or error.
    complaint: Vec<u8>,
}

/// A Go program that has started, and waits for calls.
pub(crate) struct Go {
    store: Store<Host>,
    resume: TypedFunc<(), ()>,
    global: Js,
    /// The object through which events reach Go.
    bridge: Js,
}

impl Go {
    pub fn start(module: &Module, memory_bytes: usize) -> Result<Self> {
        let flags = ["WRONLY", "RDWR", "CREAT", "TRUNC", "APPEND", "EXCL", "DIRECTORY"];
        let constants = Js::object([]);
        for flag in flags {
            constants.set(&format!("O_{flag}"), Js::Number(-1.0));
        }
        let global = Js::object([
            ("Object", Js::Constructor),
            ("Array", Js::Constructor),
            ("process", Js::object([])),
            ("path", Js::object([])),
            ("fs", Js::object([("constants", constants)])),
        ]);
        let bridge = Js::object([("_pendingEvent", Js::Null)]);
        let host = Host {
            references: References::new(global.clone(), bridge.clone()),
            limits: StoreLimitsBuilder::new().memory_size(memory_bytes).memories(1).build(),
            nanoseconds: 0,
            complaint: Vec::new(),
        };
        let mut store = Store::new(module.engine(), host);
        store.limiter(|host| &mut host.limits);
        store.set_epoch_deadline(START_SECONDS_MAX);

        for export in ["run", "resume", "mem"] {
            if module.get_export(export).is_none() {
                bail!("it does not export `{export}`, as a Go program does");
            }
        }
        let instance = linker(module)?.instantiate(&mut store, module)?;
        let run = instance.get_typed_func::<(i32, i32), ()>(&mut store, "run")?;
        let resume = instance.get_typed_func(&mut store, "resume")?;
        let mut go = Self { store, resume, global, bridge };
        run.call(&mut go.store, (0, ARGUMENTS_ADDRESS)).map_err(|cause| go.explain(&cause))?;
        Ok(go)
    }

    pub fn global(&self) -> &Js {
        &self.global
    }

    /// Calls the function that Go gave the id `function`.
    pub fn call(&mut self, function: f64, arguments: Vec<Js>) -> Result<Js> {
        let event = Js::object([("id", Js::Number(function)), ("args", Js::array(arguments))]);
        self.bridge.set("_pendingEvent", event.clone());
        self.store.set_epoch_deadline(CALL_SECONDS_MAX);
        self.resume.call(&mut self.store, ()).map_err(|cause| self.explain(&cause))?;
        Ok(event.get("result"))
    }

    /// Prefers what Go said as it died to the trap or the exit that followed.
    fn explain(&self, cause: &wasmtime::Error) -> wasmtime::Error {
        let complaint = String::from_utf8_lossy(&self.store.data().complaint);
        if complaint.contains("out of memory") {
            format_err!("it ran out of memory")
        } else if let Some(line) = complaint.lines().find(|line| !line.trim().is_empty()) {
            format_err!("{line}")
        } else if cause.downcast_ref() == Some(&Trap::Interrupt) {
            format_err!("it does not answer")
        } else {
            format_err!("{}", cause.root_cause())
        }
    }
}

type Import = fn(&mut Frame<'_>) -> Result<()>;

const IMPORTS: [(&str, Import); 19] = [
    ("runtime.wasmExit", |frame| bail!("it exited with status {}", frame.word(0)? as i32)),
    ("runtime.wasmWrite", |frame| {
        let range = frame.range(frame.word(1)?, u64::from(frame.word(2)? as u32))?;
        let room = COMPLAINT_BYTES_MAX - frame.host.complaint.len();
        frame.host.complaint.extend(frame.memory[range].iter().take(room));
        Ok(())
    }),
    ("runtime.resetMemoryDataView", |_| Ok(())),
    ("runtime.nanotime1", |frame| {
        frame.host.nanoseconds += 1000;
        frame.put_word(0, frame.host.nanoseconds)
    }),
    ("runtime.walltime", |frame| {
        frame.put_word(0, 0)?;
        frame.put(1, &[0; 4])
    }),
    // Only Go's own housekeeping sets timers, and it can do without them.
    ("runtime.scheduleTimeoutEvent", |frame| frame.put(1, &1_i32.to_le_bytes())),
    ("runtime.clearTimeoutEvent", |_| Ok(())),
    ("runtime.getRandomData", |frame| {
        let range = frame.slice(0)?;
        frame.memory[range].iter_mut().zip(1_u32..).for_each(|(byte, index)| *byte = index as u8);
        Ok(())
    }),
    ("syscall/js.finalizeRef", |frame| {
        frame.host.references.release(frame.word(0)?);
        Ok(())
    }),
    ("syscall/js.stringVal", |frame| frame.put_value(2, frame.text(0)?.as_ref().into())),
    ("syscall/js.valueGet", |frame| frame.put_value(3, frame.value(0)?.get(&frame.text(1)?))),
    ("syscall/js.valueSet", |frame| {
        frame.value(0)?.set(&frame.text(1)?, frame.value(3)?);
        Ok(())
    }),
    ("syscall/js.valueIndex", |frame| {
        let array = frame.value(0)?;
        let index = frame.word(1)? as usize;
        let item = array.as_object().and_then(|array| array.items.get(index).cloned());
        frame.put_value(2, item.unwrap_or_default())
    }),
    ("syscall/js.valueSetIndex", |frame| {
        let array = frame.value(0)?;
        let index = frame.word(1)? as usize;
        let item = frame.value(2)?;
        let mut array = match array.as_object() {
            Some(array) if index < ARRAY_ITEMS_MAX => array,
            _ => bail!("it sets item {index} of what is no such array"),
        };
        let length = array.items.len().max(index + 1);
        array.items.resize(length, Js::Undefined);
        array.items[index] = item;
        Ok(())
    }),
    ("syscall/js.valueLength", |frame| {
        let length = frame.value(0)?.as_object().map_or(0, |array| array.items.len());
        frame.put_word(1, length as u64)
    }),
    ("syscall/js.valueCall", |frame| {
        let method = frame.text(1)?;
        if method != "_makeFuncWrapper" {
            bail!("it calls the JavaScript method `{method}`, which this host lacks");
        }
        let first_argument = frame.word_at(frame.word(3)?)?;
        frame.put_value(6, Js::Function(f64::from_bits(first_argument)))?;
        frame.put(7, &[1])
    }),
    ("syscall/js.valueNew", |frame| {
        frame.put_value(4, Js::object([]))?;
        frame.put(5, &[1])
    }),
    ("syscall/js.valuePrepareString", |frame| {
        let text = frame.value(0)?.to_text();
        frame.put_word(2, text.len() as u64)?;
        frame.put_value(1, Js::Text(text))
    }),
    ("syscall/js.valueLoadString", |frame| {
        let text = frame.value(0)?.to_text();
        let range = frame.slice(1)?;
        frame.memory[range].iter_mut().zip(text.bytes()).for_each(|(to, from)| *to = from);
        Ok(())
    }),
];

fn linker(module: &Module) -> Result<Linker<Host>> {
    let mut linker = Linker::new(module.engine());
    for (name, import) in IMPORTS {
        linker.func_wrap("gojs", name, move |mut caller: Caller<'_, Host>, stack: u32| {
            let Some(Extern::Memory(memory)) = caller.get_export("mem") else {
                bail!("its export `mem` is no memory");
            };
            let (memory, host) = memory.data_and_store_mut(&mut caller);
            // The first word is the return address.
            import(&mut Frame { memory, host, first_word: u64::from(stack) + 8 })
        })?;
    }
    linker.define_unknown_imports_as_traps(module)?;
    Ok(linker)
}

/// The words of one call to the host, counted from 0.
struct Frame<'a> {
    memory: &'a mut [u8],
    host: &'a mut Host,
    first_word: u64,
}

impl Frame<'_> {
    fn range(&self, address: u64, length: u64) -> Result<Range<usize>> {
        match address.checked_add(length) {
            Some(end) if end <= self.memory.len() as u64 => Ok(address as usize..end as usize),
            _ => bail!("it points outside its memory"),
        }
    }

    fn word_at(&self, address: u64) -> Result<u64> {
        Ok(u64::from_le_bytes(self.memory[self.range(address, 8)?].try_into()?))
    }

    fn word(&self, index: u64) -> Result<u64> {
        self.word_at(self.first_word + 8 * index)
    }

    /// An address and a length.
    fn slice(&self, index: u64) -> Result<Range<usize>> {
        self.range(self.word(index)?, self.word(index + 1)?)
    }

    fn text(&self, index: u64) -> Result<std::borrow::Cow<'_, str>> {
        Ok(String::from_utf8_lossy(&self.memory[self.slice(index)?]))
    }

    fn value(&self, index: u64) -> Result<Js> {
        Ok(self.host.references.decode(self.word(index)?))
    }

    fn put(&mut self, index: u64, bytes: &[u8]) -> Result<()> {
        let range = self.range(self.first_word + 8 * index, bytes.len() as u64)?;
        self.memory[range].copy_from_slice(bytes);
        Ok(())
    }

    fn put_word(&mut self, index: u64, word: u64) -> Result<()> {
        self.put(index, &word.to_le_bytes())
    }

    fn put_value(&mut self, index: u64, value: Js) -> Result<()> {
        let bits = self.host.references.encode(value);
        self.put_word(index, bits)
    }
}
