//! Linked lists, whose elements are named by their positions.

use rustc_hash::FxHashSet;
use tracedb_dwarf::{Layout, Name};
use tracedb_model::{Error, Result};

use super::expression::Expression;
use super::locate::{Located, Scope};
use super::memory::Memory;
use super::probe::{Form, Path, Probe};
use super::sites::function_addresses;
use crate::native::plan::{Described, List};

/// A list that is longer has no known count.
pub(super) const NODES_MAX: usize = 1 << 16;
pub(super) const USUAL_POSITIONS: u64 = 64;

/// The way along a list.
pub(super) struct Walk {
    first: Probe,
    next: Probe,
    until: Option<End>,
    condition: Option<Condition>,
}

enum End {
    /// A structure that is the list's own head.
    At(Path),
    /// A pointer to such a structure.
    Behind(Probe),
}

struct Condition {
    subject: Probe,
    /// A function may have several addresses.
    values: Vec<i128>,
    wants_equal: bool,
}

/// What a walk has met.
pub(super) struct Nodes {
    /// The addresses of those that count.
    pub addresses: Vec<u64>,
    /// Whether it came to the list's end, and not to a wild pointer or the limit.
    pub is_whole: bool,
}

impl Walk {
    /// Gives an element too, from which its fields can be found.
    pub(super) fn new<'a>(
        scope: Scope<'a>,
        name: &Expression,
        described: &'a Described,
        list: &List,
    ) -> Result<(Self, Located<'a>)> {
        let mut first = scope.locate(&Expression::parse(&list.first)?)?;
        let layout = first.layout()?;
        let Layout::Pointer { target, .. } = layout else {
            return Err(first.is_not("a pointer", &layout));
        };
        // A list may link the heads of larger structures, as DOOM's thinkers are.
        let stated = Name::new(described.ty.as_deref().unwrap_or_default());
        let stated =
            scope.modules.find(|_, debug| Ok(debug.type_named(&stated).map(|ty| (debug, ty))))?;
        let (debug, ty) = stated.unwrap_or((first.debug, target));
        let mut node = scope.node(debug, ty, name.clone());
        node.described = Some(described);

        let until = match &list.until {
            Some(until) => Some(End::new(scope.locate(&Expression::parse(until)?)?)?),
            None => None,
        };
        let condition = match &list.condition {
            Some(condition) => Some(Condition::new(scope, node.clone(), condition)?),
            None => None,
        };
        let next = pointer(node.clone().walk(&Expression::parse_path(&list.next)?)?)?;
        Ok((Self { first: pointer(first)?, next, until, condition }, node))
    }

    /// Walks until `wanted` nodes have counted. A ring ends where it meets itself.
    pub(super) fn nodes(&self, memory: &mut Memory, wanted: usize) -> Nodes {
        let end = match &self.until {
            Some(End::At(path)) => path.address(memory, None),
            Some(End::Behind(pointer)) => address_in(pointer, memory, None),
            None => None,
        };
        let mut addresses = Vec::new();
        let mut met = FxHashSet::default();
        let mut next = address_in(&self.first, memory, None);
        while let Some(node) = next {
            if node == 0 || Some(node) == end || !met.insert(node) {
                return Nodes { addresses, is_whole: true };
            }
            if met.len() > NODES_MAX {
                break;
            }
            if self.condition.as_ref().is_none_or(|condition| condition.holds(memory, node)) {
                addresses.push(node);
            }
            if addresses.len() == wanted {
                break;
            }
            next = address_in(&self.next, memory, Some(node));
        }
        Nodes { addresses, is_whole: false }
    }
}

fn address_in(pointer: &Probe, memory: &mut Memory, node: Option<u64>) -> Option<u64> {
    pointer.read(memory, node).as_int().map(|address| address as u64)
}

fn pointer(mut located: Located) -> Result<Probe> {
    match located.layout()? {
        Layout::Pointer { .. } => Ok(Probe { scale: None, ..located.probe(Form::ADDRESS)? }),
        layout => Err(located.is_not("a pointer", &layout)),
    }
}

impl End {
    fn new(mut located: Located) -> Result<Self> {
        match located.layout()? {
            Layout::Pointer { .. } => pointer(located).map(Self::Behind),
            _ => located.path().map(Self::At),
        }
    }
}

impl Condition {
    fn new(scope: Scope, node: Located, text: &str) -> Result<Self> {
        let Some((path, value)) = text.split_once("==").or(text.split_once("!=")) else {
            return Err(Error::invalid(format!(
                "`{text}` is no condition: write FIELD == VALUE or FIELD != VALUE"
            )));
        };
        let mut subject = node.walk(&Expression::parse_path(path)?)?;
        let layout = subject.layout()?;
        let form = match subject.form(&layout)? {
            Some(form @ (Form::Integer { .. } | Form::Variant(_))) => form,
            // Such as a pointer, or a union of pointers to functions.
            None if subject.debug.bytes_of(subject.ty)? == Some(8) => Form::ADDRESS,
            _ => return Err(subject.is_not("an integer or a pointer", &layout)),
        };
        let value = value.trim();
        let values = match scope.constant(value)? {
            Some(constant) => vec![constant],
            None => function_addresses(scope, value)?.into_iter().map(i128::from).collect(),
        };
        let subject = Probe { scale: None, ..subject.probe(form)? };
        Ok(Self { subject, values, wants_equal: text.contains("==") })
    }

    fn holds(&self, memory: &mut Memory, node: u64) -> bool {
        let value = self.subject.read(memory, Some(node)).as_int();
        value.is_some_and(|value| self.values.contains(&value) == self.wants_equal)
    }
}
