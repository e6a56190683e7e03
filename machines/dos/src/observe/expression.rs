//! What can be asked of the machine, and what can be set.

use std::borrow::Cow;
use std::ops::Range;

use tracedb_model::{
    ByteOrder, Bytes, Error, MemoryType, Reading, Result, Signal, SignalType, Value, near_names,
    parse_number, split_subscript,
};

use super::basic::{Generator, read_24_bits};
use super::explain::listing;
use super::layout::Layout;
use super::place::Place;
use super::registers::Part;
use crate::bios::{Canvas, Cell, data, screen_rows, screen_text};
use crate::cpu::{SS, Site};
use crate::dos::names::latin1;
use crate::memory::Far;
use crate::pc::Pc;
use crate::spaces::{Spot, has_selector};
use crate::x87::extended_to_f64;

const BYTES_MAX: usize = 4096;
const CODE_LINES: usize = 24;
const EXTENDED_BYTES: usize = 10;

const FORMS_OF_386: [&str; 13] = [
    "EAX",
    "EIP",
    "EFLAGS",
    "CR0",
    "CPL",
    "ST0",
    "ST0.bits",
    "FCW",
    "i32[le:3:2AE78]",
    "u32[flat:1E00]",
    "u32[SS:ESP+4]",
    "f80[linear:400000]",
    "code[le:1:32F60]",
];

pub(crate) fn expression_forms(layout: &Layout) -> Vec<&'static str> {
    let added: &[&str] = if layout.is_386() { &FORMS_OF_386 } else { &[] };
    [added, &FORMS].concat()
}

const FORMS: [&str; 25] = [
    "AX",
    "AL",
    "IP",
    "pc",
    "CF",
    "FLAGS",
    "u16[01DD:0100]",
    "i8[0x1ED0]",
    "f32[dgroup:0042]",
    "text20[ida:10100]",
    "u16[SS:BP+4]",
    "bytes16[ADDRESS]",
    "code[01DD:0100]",
    "code[pc]",
    "pixel[X,Y]",
    "colour[X,Y]",
    "palette[I]",
    "screen",
    "screen[ROW]",
    "char[COLUMN,ROW]",
    "attribute[COLUMN,ROW]",
    "mode",
    "ticks",
    "basic.seed",
    "basic.array[ADDRESS]",
];

/// What may change an expression's value.
#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Dependence {
    Memory(Range<u64>),
    /// Video memory, a port or a service.
    Video,
    Anything,
}

#[derive(Clone, Debug, PartialEq, Eq)]
pub(crate) enum Expression {
    Processor(Part),
    Segment(u16),
    Memory(MemoryType, Place),
    /// So many bytes, in hexadecimal.
    Bytes(usize, Place),
    /// A float of 80 bits.
    Extended(Place),
    /// The instructions from there on: in real mode, or at an address whose segment is not given.
    Code(Far),
    CodeAt(u64),
    /// Those from where some registers point. None stands for the next instruction.
    CodeFrom(Option<Place>),
    Pixel(u32, u32),
    Colour(u32, u32),
    Palette(u8),
    Screen(Option<u32>),
    /// A column and a row, and 0 for the character or 1 for the attribute.
    Cell(u32, u32, usize),
    /// A constant of BASIC's generator, by its segment and the offsets of its halves.
    Constant(u16, [u16; 2]),
    BasicArray(Place),
    /// The indices, in an array, of an address.
    BasicIndex(Place, u32),
    BasicString(Place),
    /// What a symbol with a pointer, bits, labels or a scale stands for.
    Derived(Box<Reading>),
}

impl Bytes for Pc {
    fn bytes_at(&self, addresses: &Range<u64>) -> Option<&[u8]> {
        match self.read(addresses.start, (addresses.end - addresses.start) as usize)? {
            Cow::Borrowed(bytes) => Some(bytes),
            Cow::Owned(_) => None,
        }
    }
}

fn memory_type(name: &str) -> Option<MemoryType> {
    MemoryType::parse(name, ByteOrder::Little)
}

fn dependence_on(addresses: Range<u64>) -> Dependence {
    if has_selector(addresses.start) { Dependence::Anything } else { Dependence::Memory(addresses) }
}

fn code_text(pc: &Pc, start: Site) -> Value {
    let lines = listing(pc, start)
        .take(CODE_LINES)
        .map(|(at, text)| format!("{}  {text}", pc.describe(at)));
    lines.collect::<Vec<_>>().join("\n").into()
}

impl Expression {
    pub(crate) fn parse(text: &str, layout: &Layout) -> Result<Self> {
        if let Some(reading) = Reading::parse(text)? {
            return Ok(Self::Derived(reading.into()));
        }
        let lower = text.trim().to_ascii_lowercase();
        let known = match split_subscript(&lower) {
            Some((name, inside, rest)) => Self::with_subscript(name.trim(), inside, rest, layout)?,
            None => Self::named(&lower, layout)?,
        };
        known.ok_or_else(|| {
            if layout.address(text).is_ok() {
                return Error::invalid(format!(
                    "`{text}` is an address: write u8[{text}] or u16[{text}]"
                ));
            }
            Error::not_found(format!(
                "a DOS machine has no `{text}`{}",
                near_names(text, expression_forms(layout))
            ))
        })
    }

    fn named(name: &str, layout: &Layout) -> Result<Option<Self>> {
        let fixed = |ty: &str, at: Far| {
            memory_type(ty).map(|ty| Self::Memory(ty, Place::Fixed(at.linear().into())))
        };
        let generator = || -> Result<Generator> {
            layout
                .generator()
                .ok_or_else(|| Error::not_found("the program has no RND of Microsoft BASIC's"))
        };
        Ok(match name {
            "screen" => Some(Self::Screen(None)),
            "mode" => fixed("u8", data::VIDEO_MODE),
            "ticks" => fixed("u32", data::TICKS),
            "psp" => Some(Self::Segment(layout.settings.psp)),
            "dgroup" => Some(Self::Segment(layout.dgroup())),
            "basic.seed" => fixed("u24", Far::new(layout.dgroup(), generator()?.state)),
            "basic.multiplier" => Some(Self::Constant(layout.dgroup(), generator()?.multiplier)),
            "basic.increment" => Some(Self::Constant(layout.dgroup(), generator()?.increment)),
            _ => Part::named(name, layout.is_386()).map(Self::Processor),
        })
    }

    fn with_subscript(
        name: &str,
        inside: &str,
        rest: &str,
        layout: &Layout,
    ) -> Result<Option<Self>> {
        let numbers: Option<Vec<u32>> =
            inside.split(',').map(|part| parse_number(part)?.try_into().ok()).collect();
        Ok(Some(match (name, numbers.as_deref(), rest) {
            ("pixel", Some(&[x, y]), "") => Self::Pixel(x, y),
            ("colour" | "color", Some(&[x, y]), "") => Self::Colour(x, y),
            ("palette", Some(&[index @ 0..256]), "") => Self::Palette(index as u8),
            ("screen", Some(&[row]), "") => Self::Screen(Some(row)),
            ("char", Some(&[column, row]), "") => Self::Cell(column, row, 0),
            ("attribute", Some(&[column, row]), "") => Self::Cell(column, row, 1),
            ("code", _, "")
                if ["pc", "cs:ip", "cs:eip"].contains(&inside.replace(' ', "").as_str()) =>
            {
                Self::CodeFrom(None)
            }
            ("code", _, "") if let Some(place) = Place::computed(inside, layout.is_386()) => {
                Self::CodeFrom(Some(place))
            }
            ("code", _, "") => {
                let address = layout.address(inside)?;
                let far = layout
                    .far(inside)
                    .filter(|_| matches!(Spot::of(address), Some(Spot::Place(_))));
                far.map_or(Self::CodeAt(address), Self::Code)
            }
            ("f80", _, "") => Self::Extended(Place::parse(inside, layout)?),
            (_, _, "")
                if let Some(Ok(count @ 1..=BYTES_MAX)) =
                    name.strip_prefix("bytes").map(str::parse) =>
            {
                Self::Bytes(count, Place::parse(inside, layout)?)
            }
            ("basic.string", _, "") => Self::BasicString(Place::parse(inside, layout)?),
            ("basic.array", _, "") => Self::BasicArray(Place::parse(inside, layout)?),
            ("basic.array", _, _) => {
                return Self::of_array(Place::parse(inside, layout)?, rest, layout);
            }
            (_, _, "") => {
                let Some(ty) = memory_type(name) else { return Ok(None) };
                Self::Memory(ty, Place::parse(inside, layout)?)
            }
            _ => return Ok(None),
        }))
    }

    /// `.f32[I,J]`, `.string[I]` or `.index[ADDRESS]`.
    fn of_array(descriptor: Place, part: &str, layout: &Layout) -> Result<Option<Self>> {
        let Some((name, inside, "")) = part.strip_prefix('.').and_then(split_subscript) else {
            return Ok(None);
        };
        if name == "index" {
            return Ok(Some(Self::BasicIndex(descriptor, layout.address(inside)? as u32)));
        }
        let indices: Option<Vec<i64>> =
            inside.split(',').map(|index| index.trim().parse().ok()).collect();
        let place = indices.map(|indices| Place::Element(descriptor.into(), indices));
        Ok(place.and_then(|place| match name {
            "string" => Some(Self::BasicString(place)),
            _ => Some(Self::Memory(memory_type(name)?, place)),
        }))
    }

    pub(crate) fn dependence(&self) -> Dependence {
        match self {
            &Self::Memory(ty, Place::Fixed(at)) => dependence_on(at..at + ty.size() as u64),
            &Self::Bytes(count, Place::Fixed(at)) => dependence_on(at..at + count as u64),
            &Self::Extended(Place::Fixed(at)) => dependence_on(at..at + EXTENDED_BYTES as u64),
            Self::Segment(_) => Dependence::Memory(0..0),
            Self::Derived(reading) => match reading.extent() {
                Some(Range { start, end }) => dependence_on(start.0..end.0),
                None => Dependence::Anything,
            },
            Self::Pixel(..)
            | Self::Colour(..)
            | Self::Palette(_)
            | Self::Screen(_)
            | Self::Cell(..) => Dependence::Video,
            _ => Dependence::Anything,
        }
    }

    pub(super) fn signal(&self, name: &str) -> Signal {
        let unsigned = Signal::new(name, SignalType::Unsigned);
        match self {
            Self::Processor(part) => part.signal(name),
            Self::Segment(_) => unsigned.hex(4),
            Self::Extended(_) => Signal::new(name, SignalType::Float),
            Self::Colour(..) | Self::Palette(_) | Self::Constant(..) => unsigned.hex(6),
            Self::Pixel(..) | Self::Cell(..) => unsigned,
            Self::Memory(ty, _) => Signal::new(name, ty.signal_type()),
            Self::Derived(reading) => reading.signal(name),
            Self::Screen(_)
            | Self::Bytes(..)
            | Self::Code(_)
            | Self::CodeAt(_)
            | Self::CodeFrom(_)
            | Self::BasicArray(_)
            | Self::BasicIndex(..)
            | Self::BasicString(_) => Signal::new(name, SignalType::Text),
        }
    }

    /// Unknown for what is not there now, such as a pixel off the screen.
    pub(crate) fn value(&self, pc: &Pc) -> Value {
        self.known_value(pc).unwrap_or_default()
    }

    fn known_value(&self, pc: &Pc) -> Option<Value> {
        let Pc { cpu, memory, .. } = pc;
        let screen_with = |x, y| Some(pc.screen()).filter(|it| x < it.width && y < it.height);
        let colour = |[red, green, blue]: [u8; 3]| u32::from_be_bytes([0, red, green, blue]);
        Some(match *self {
            Self::Processor(part) => part.value(pc),
            Self::Segment(segment) => segment.into(),
            Self::Derived(ref reading) => reading.value(pc),
            Self::Memory(ty, ref place) => ty.decode(&place.read(pc, ty.size())?),
            Self::Extended(ref place) => {
                extended_to_f64(*place.read(pc, EXTENDED_BYTES)?.first_chunk()?).into()
            }
            Self::Bytes(count, ref place) => {
                let bytes = place.read(pc, count)?;
                bytes.iter().map(|byte| format!("{byte:02X}")).collect::<Vec<_>>().join(" ").into()
            }
            Self::Code(at) => code_text(pc, at.into()),
            Self::CodeAt(address) => code_text(pc, pc.site_of(address)?),
            Self::CodeFrom(None) => code_text(pc, cpu.site()),
            Self::CodeFrom(Some(ref place)) => code_text(pc, place.site(pc)?),
            Self::Pixel(x, y) => screen_with(x, y)?.pixel(x, y).into(),
            Self::Colour(x, y) => colour(screen_with(x, y)?.pixel_colour(x, y)).into(),
            Self::Palette(index) => {
                let screen = Some(pc.screen()).filter(|it| usize::from(index) < it.colours())?;
                colour(screen.colour(index)).into()
            }
            Self::Screen(None) => screen_text(pc).join("\n").trim_end().into(),
            Self::Screen(Some(row)) => screen_rows(pc, row..row.saturating_add(1)).pop()?.into(),
            Self::Cell(column, row, part) => {
                let (screen, canvas) = (pc.screen(), Canvas::shown(pc));
                let (columns, rows) = screen.text_size().unwrap_or((canvas.columns, canvas.rows));
                (column < columns && row < rows).then_some(())?;
                let in_text = screen.text_size().map(|_| screen.cell(column, row));
                in_text.unwrap_or_else(|| canvas.get(memory, Cell { column, row }))[part].into()
            }
            Self::Constant(segment, halves) => read_24_bits(memory, segment, halves).into(),
            Self::BasicArray(ref descriptor) => descriptor.array(pc)?.describe().into(),
            Self::BasicIndex(ref descriptor, address) => {
                let indices = descriptor.array(pc)?.indices(address)?;
                indices.iter().map(i64::to_string).collect::<Vec<_>>().join(",").into()
            }
            Self::BasicString(ref place) => {
                // A length, and an offset in DGROUP, which a BASIC program keeps in SS.
                let [a, b, c, d] = *place.read(pc, 4)?.first_chunk()?;
                let start = Far::new(cpu[SS], u16::from_le_bytes([c, d])).linear() as usize;
                latin1(&memory.bytes()[start..][..u16::from_le_bytes([a, b]).into()]).into()
            }
        })
    }

    /// A number as a float in memory would hold it, so that 0.1 can equal an `f32`.
    pub(crate) fn as_stored(&self, value: Value) -> Value {
        match self {
            Self::Memory(ty, _) if ty.signal_type() == SignalType::Float => {
                ty.encode(&value).map_or(value, |bytes| ty.decode(&bytes))
            }
            _ => value,
        }
    }

    /// The bytes that a poke of `value` writes. It is an error if it cannot be done at any time.
    pub(crate) fn encode(&self, value: &Value) -> Result<Vec<u8>> {
        let ty = match self {
            Self::Memory(ty, _) => Some(*ty),
            // Its bytes depend on what is there at the time.
            Self::Derived(_) => return Ok(Vec::new()),
            Self::Processor(Part::Flag(_)) => {
                return Ok(vec![u8::from(value.as_float().is_some_and(|number| number != 0.0))]);
            }
            Self::Processor(part) => part.poked_type().and_then(memory_type),
            _ => None,
        };
        ty.ok_or_else(|| Error::invalid("only memory, registers and flags can be set"))?
            .encode(value)
    }

    pub(crate) fn poke(&self, pc: &mut Pc, value: &Value) -> Result<()> {
        if let Self::Derived(reading) = self {
            let (address, ty, whole) = reading.poke(&*pc, value)?;
            return Self::Memory(ty, Place::Fixed(address.0)).poke(pc, &whole);
        }
        let bytes = self.encode(value)?;
        match self {
            Self::Processor(part) => {
                part.poke(pc, bytes.iter().rev().fold(0, |bits, &byte| bits << 8 | u64::from(byte)))
            }
            Self::Memory(_, place) => {
                let written = place.address(pc).and_then(|address| pc.write(address, &bytes));
                written.ok_or_else(|| Error::invalid("there is no such place in memory now"))
            }
            _ => Ok(()),
        }
    }
}
