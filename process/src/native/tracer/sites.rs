//! The places in a running program where a function or a line begins.

use std::ops::Range;

use tracedb_dwarf::{Arrival, DebugInfo, Instance, Name};
use tracedb_model::{Error, Result};

use super::locate::Scope;
use super::memory::Memory;
use super::modules::Module;

/// One place to stop at.
pub(super) struct Site<'a> {
    pub address: u64,
    /// Whether a call leads there, so that the top of the stack is its return address.
    pub is_called: bool,
    /// The addresses of the function's instructions, if it is called.
    code: Vec<Range<u64>>,
    /// What the debug information says, if the place is a function's.
    pub described: Option<Description<'a>>,
}

pub(super) struct Description<'a> {
    pub debug: &'a DebugInfo,
    pub instance: Instance,
    pub bias: u64,
}

/// The places of `FILE:LINE`, or of a function. `warn` hears what a user should know of them.
pub(super) fn tick_sites<'a>(scope: Scope<'a>, warn: &dyn Fn(String)) -> Result<Vec<Site<'a>>> {
    let tick = scope.native.tick.trim();
    if let Some((file, Ok(line))) = tick.rsplit_once(':').map(|(file, line)| (file, line.parse())) {
        return line_sites(scope, file, line, warn);
    }
    let sites = function_sites(scope, tick)?;
    if sites.iter().any(|site| !site.is_called) {
        warn(format!(
            "`{tick}` is inlined, so the compiler may have moved writes across its beginning; if values seem to be a tick off, keep it from being inlined"
        ));
    }
    Ok(sites)
}

fn line_sites<'a>(
    scope: Scope<'a>,
    file: &str,
    line: u64,
    warn: &dyn Fn(String),
) -> Result<Vec<Site<'a>>> {
    let found =
        scope.modules.find(|module, debug| Ok(debug.line(file, line)?.map(|it| (module, it))))?;
    let Some((module, (found_line, addresses))) = found else {
        scope.modules.program()?.image()?.require_debug()?;
        return Err(Error::not_found(format!("the program has no code from a file `{file}`")));
    };
    if found_line != line {
        warn(format!("{file}:{line} has no code, so the ticks are at line {found_line}"));
    }
    let site = |address: u64| Site {
        address: address.wrapping_add(module.bias()),
        is_called: false,
        code: Vec::new(),
        described: None,
    };
    Ok(addresses.into_iter().map(site).collect())
}

/// Every copy of a function. `name` may be a routine's of the symbol file.
pub(super) fn function_sites<'a>(scope: Scope<'a>, name: &str) -> Result<Vec<Site<'a>>> {
    let native = scope.native.routines.get(name).and_then(|routine| routine.native.as_deref());
    let text = native.unwrap_or(name);
    let name = Name::new(text);
    let described = scope.modules.find(|module, debug| {
        let site = |instance| Site::of_instance(module, debug, instance);
        Ok(debug
            .function(&name)?
            .map(|instances| instances.into_iter().map(site).collect::<Vec<_>>()))
    })?;
    let is_known = described.is_some();
    if let Some(sites) = described.filter(|sites| !sites.is_empty()) {
        return Ok(sites);
    }
    // Such as `rand`, or any function of a program that was built without -g.
    for module in scope.modules.iter() {
        let addresses = module.symbols_named(text, true);
        if !addresses.is_empty() {
            return Ok(addresses
                .into_iter()
                .map(|address| Site::of_symbol(module, address))
                .collect());
        }
    }
    if is_known {
        return Err(Error::invalid(format!(
            "the function `{name}` was optimised away: keep it from being inlined, or build with -O0"
        )));
    }
    Err(scope.modules.unknown("function", &name, DebugInfo::function_names))
}

/// What a pointer to this function may hold.
pub(super) fn function_addresses(scope: Scope, name: &str) -> Result<Vec<u64>> {
    let called = function_sites(scope, name)?.into_iter().filter(|site| site.is_called);
    Ok(called.map(|site| site.address).collect())
}

impl<'a> Site<'a> {
    fn of_instance(module: &Module, debug: &'a DebugInfo, instance: Instance) -> Self {
        let bias = module.bias();
        let moved =
            |range: &Range<u64>| range.start.wrapping_add(bias)..range.end.wrapping_add(bias);
        let code = match &instance.arrival {
            Arrival::Called { code, .. } => Some(code.iter().map(moved).collect()),
            Arrival::Inlined { .. } => None,
        };
        Self {
            address: instance.address.wrapping_add(bias),
            is_called: code.is_some(),
            code: code.unwrap_or_default(),
            described: Some(Description { debug, instance, bias }),
        }
    }

    fn of_symbol(module: &Module, address: u64) -> Self {
        let in_file = address.wrapping_sub(module.bias());
        let symbol = module.image().ok().and_then(|image| image.function_at(in_file));
        let code = symbol.map(|symbol| address..address.saturating_add(symbol.bytes));
        Self { address, is_called: true, code: code.into_iter().collect(), described: None }
    }

    /// Whether the function may jump to its own first instruction, which is then no new call.
    /// Any bytes that would be such a jump count, so this errs only on the safe side.
    pub(super) fn may_head_loop(&self, memory: &mut Memory) -> bool {
        const CODE_BYTES_MAX: u64 = 1 << 24;
        self.code.iter().any(|range| {
            let mut code =
                vec![0; range.end.saturating_sub(range.start).min(CODE_BYTES_MAX) as usize];
            let target = self.address.wrapping_sub(range.start) as i64;
            memory.read(range.start, &mut code).is_some()
                && (0..code.len()).any(|at| jump_from(&code[at..]) == Some(target - at as i64))
        })
    }
}

/// How far from its own first byte an instruction jumps, if it is a jump.
fn jump_from(code: &[u8]) -> Option<i64> {
    match *code {
        [0x70..=0x7F | 0xE0..=0xE3 | 0xEB, near, ..] => Some(2 + i64::from(near as i8)),
        [0xE9, a, b, c, d, ..] => Some(5 + i64::from(i32::from_le_bytes([a, b, c, d]))),
        [0x0F, 0x80..=0x8F, a, b, c, d, ..] => {
            Some(6 + i64::from(i32::from_le_bytes([a, b, c, d])))
        }
        _ => None,
    }
}
