//! Where a program lies in memory, and so what the forms of an address mean.

use std::collections::BTreeMap;
use std::sync::{Arc, OnceLock};

use tracedb_model::{Error, Result, parse_number};

use super::basic::Generator;
use crate::cpu::{DS, Processor, SS};
use crate::dos::executable::{Executable, is_mz};
use crate::dos::names::is_batch_name;
use crate::image::Plan;
use crate::machine::DosMachine;
use crate::memory::{Far, LINEAR_FRAME_BUFFER, Memory, PLANE_BYTES};
use crate::settings::Settings;
use crate::spaces::{OBJECT_MAX, Spot, moves};

/// Where IDA puts a program's first segment.
pub(crate) const IDA_SEGMENT: u16 = 0x1000;
// A trial run looks at DS this often and this many times: enough to get past an unpacker.
const TRIAL_STRIDE: u64 = 97;
const TRIAL_SAMPLES: u64 = 8192;

#[derive(Debug)]
struct Trial {
    dgroup: u16,
    generator: Option<Generator>,
}

#[derive(Debug)]
pub(crate) struct Layout {
    pub(crate) settings: Settings,
    pub(crate) program: Arc<[u8]>,
    /// That of the machine, if not the newest. A trial run must go as it did then.
    pub(crate) version: Option<u32>,
    trial: OnceLock<Trial>,
    plan: OnceLock<Option<Plan>>,
}

/// A segment or an offset, which is hexadecimal however it is written.
pub(super) fn hexadecimal(text: &str) -> Option<u64> {
    u64::from_str_radix(text.trim(), 16).ok().or_else(|| parse_number(text))
}

impl Layout {
    pub(crate) fn new(settings: Settings, program: Arc<[u8]>) -> Self {
        Self { settings, program, version: None, trial: OnceLock::new(), plan: OnceLock::new() }
    }

    pub(crate) fn is_386(&self) -> bool {
        self.settings.processor == Processor::I386
    }

    /// That of the program, if it is a 32-bit one on a 386.
    pub(crate) fn plan(&self) -> Option<&Plan> {
        self.plan.get_or_init(|| self.is_386().then(|| Plan::of(&self.program))?).as_ref()
    }

    /// The segment that the program's own addresses count from.
    pub(crate) fn image(&self) -> u16 {
        self.settings.psp.wrapping_add(if is_mz(&self.program) { 0x10 } else { 0 })
    }

    pub(crate) fn is_exe(&self) -> bool {
        is_mz(&self.program)
    }

    pub(crate) fn dgroup(&self) -> u16 {
        self.settings.dgroup.unwrap_or_else(|| self.trial().dgroup)
    }

    pub(super) fn generator(&self) -> Option<Generator> {
        self.trial().generator
    }

    /// Runs the program alone for a moment. Its DGROUP is the segment of its own that DS and SS most
    /// often share, or else that DS most often has.
    fn trial(&self) -> &Trial {
        self.trial.get_or_init(|| {
            let (psp, mut counts) = (self.settings.psp, BTreeMap::<u16, (u64, u64)>::new());
            let Ok(mut machine) = DosMachine::alone(&self.settings, &self.program, self.version)
            else {
                return Trial { dgroup: psp, generator: None };
            };
            let own = u32::from(self.image())
                ..u32::from(self.image()) + Executable::least_paragraphs(&self.program);
            for sample in 1..=TRIAL_SAMPLES {
                if !machine.run_unobserved(sample * TRIAL_STRIDE) {
                    break;
                } else if own.contains(&machine.pc.cpu[DS].into()) {
                    let (as_stack, in_all) = counts.entry(machine.pc.cpu[DS]).or_default();
                    *as_stack += u64::from(machine.pc.cpu[DS] == machine.pc.cpu[SS]);
                    *in_all += 1;
                }
            }
            let commonest =
                counts.into_iter().max_by_key(|&(_, count)| count).filter(|_| is_mz(&self.program));
            Trial {
                dgroup: commonest.map_or(psp, |(segment, _)| segment),
                generator: Generator::find(&machine.pc.memory),
            }
        })
    }

    /// An address that names its segment.
    pub(crate) fn far(&self, text: &str) -> Option<Far> {
        let word = |text: &str| u16::try_from(hexadecimal(text)?).ok();
        let text = text.to_ascii_lowercase();
        let (segment, offset) = match text.split(':').map(str::trim).collect::<Vec<_>>()[..] {
            ["dgroup" | "dseg" | "ds", offset] => (self.dgroup(), offset),
            ["psp", offset] => (self.settings.psp, offset),
            ["image", offset] => (self.image(), offset),
            ["image", segment, offset] => (self.image().checked_add(word(segment)?)?, offset),
            ["ida", segment, offset] => {
                (self.image().checked_add(word(segment)?.checked_sub(IDA_SEGMENT)?)?, offset)
            }
            [segment, offset] => (word(segment)?, offset),
            _ => return None,
        };
        Some(Far::new(segment, word(offset)?))
    }

    /// The forms of an address that only a 386 has. None if the text has none of them.
    fn address_of_386(&self, text: &str) -> Option<Result<u64>> {
        let lower = text.to_ascii_lowercase();
        let parts: Vec<_> = lower.split(':').map(str::trim).collect();
        let digits = parts.last()?.trim_start_matches("0x").trim_end_matches('h');
        let offset = u32::try_from(hexadecimal(digits)?).ok()?;
        let selector = |text: &str| u16::try_from(hexadecimal(text)?).ok();
        let spot = match parts[..] {
            ["le" | "lx", object, _] => Spot::InObject(object.parse().ok()?, offset),
            ["flat" | "coff", _] => Spot::Flat(offset),
            ["image", _] if self.plan().is_some_and(Plan::is_coff) => Spot::Flat(offset),
            ["linear", _] => Spot::Linear(offset),
            ["physical", _] => Spot::Place(self.place_of(offset)),
            ["sel", number, _] => Spot::Selected(selector(number)?, offset),
            [number, _] if digits.len() > 4 && self.is_386() => {
                Spot::Selected(selector(number)?, offset)
            }
            _ => return None,
        };
        Some(self.check(spot).map_err(|cause| Error::invalid(format!("`{text}` {cause}"))))
    }

    fn check(&self, spot: Spot) -> Result<u64, String> {
        let sizes = self.plan().map(|plan| &plan.object_sizes);
        match spot {
            _ if !self.is_386() => Err("is an address of a 386: give --cpu 386".to_owned()),
            Spot::Place(place) if place >= self.memory_end() => {
                Err("is past the end of memory".to_owned())
            }
            Spot::InObject(number, offset) => {
                let count = sizes.map_or(OBJECT_MAX.into(), Vec::len);
                if !(1..=count).contains(&number.into()) {
                    return Err(format!(
                        "names object {number}, and the program has {count}, from 1"
                    ));
                }
                match sizes.map(|sizes| sizes[usize::from(number) - 1]) {
                    // A map may name the end of an object.
                    Some(size) if offset > size => {
                        Err(format!("is past the {size:X}h bytes of its object"))
                    }
                    _ => Ok(spot.address()),
                }
            }
            _ => Ok(spot.address()),
        }
    }

    /// A batch file does not say which of its programs an address means.
    fn require_own_segments(&self, text: &str) -> Result<()> {
        let form = text.trim().split(':').next().unwrap_or_default().to_ascii_lowercase();
        let is_own = match &*form {
            "dgroup" | "dseg" | "ds" => self.settings.dgroup.is_none(),
            "image" | "ida" => true,
            _ => false,
        };
        if is_own && is_batch_name(&self.settings.program) {
            return Err(Error::invalid(format!(
                "`{text}` needs a program, and this run is of a batch file: write SEGMENT:OFFSET, or \
                 record the program itself"
            )));
        }
        Ok(())
    }

    fn memory_end(&self) -> u32 {
        Memory::length(self.settings.ram_bytes(), self.is_386())
    }

    /// The linear frame buffer follows the planes.
    fn place_of(&self, physical: u32) -> u32 {
        let svga = self.settings.ram_bytes() + 4 * PLANE_BYTES;
        physical.checked_sub(LINEAR_FRAME_BUFFER).map_or(physical, |offset| svga + offset)
    }

    pub(crate) fn address(&self, text: &str) -> Result<u64> {
        if let Some(address) = self.address_of_386(text) {
            return address;
        }
        self.require_own_segments(text)?;
        if let [b'0', rest @ ..] = text.trim().as_bytes()
            && !rest.is_empty()
            && rest.iter().all(u8::is_ascii_digit)
        {
            return Err(Error::invalid(format!(
                "`{text}` may be an offset or a linear address: write dgroup:{text} or 0x{text}"
            )));
        }
        let in_ida = || {
            let linear = hexadecimal(text.trim().to_ascii_lowercase().strip_prefix("ida:")?)?;
            linear
                .checked_sub(16 * u64::from(IDA_SEGMENT))?
                .checked_add(16 * u64::from(self.image()))
        };
        match self
            .far(text)
            .map(|far| far.linear().into())
            .or_else(in_ida)
            .or_else(|| parse_number(text))
        {
            Some(address) if address < self.memory_end().into() => Ok(address),
            Some(address) if self.is_386() && moves(address) && Spot::of(address).is_some() => {
                Ok(address)
            }
            Some(_) => {
                Err(Error::invalid(format!("the address `{text}` is past the end of memory")))
            }
            None if self.is_386() => Err(Error::invalid(format!(
                "`{text}` is no address: write le:3:2AE78, flat:1E00, 0170:001BF000, linear:400000, \
                 0x1ED0 or 01DD:0100"
            ))),
            None => Err(Error::invalid(format!(
                "`{text}` is no address: write 01DD:0100, 0x1ED0, dgroup:0042, ida:10100 or image:0000:0100"
            ))),
        }
    }
}
