//! Reads `gameinfo.dbg`, the XML that `inform6 -k` writes.

use base64::Engine;
use roxmltree::{Document, Node};
use tracedb_model::{Error, Result};

use super::Names;
use crate::cpu::Cpu;
use crate::story::{GLOBALS_MAX, edition_in, header};

/// The compiler's own second name for each of the first three globals.
const STATUS_ALIAS: &str = "sys__glob";

fn child_text<'a>(node: Node<'a, '_>, tag: &str) -> Option<&'a str> {
    node.children().find(|child| child.has_tag_name(tag))?.text().map(str::trim)
}

/// The file holds the header of its story. Builds whose tables lie alike may share it.
fn check_story(cpu: &Cpu, root: Node) -> Result<()> {
    let prefix = child_text(root, "story-file-prefix").unwrap_or_default();
    let prefix = base64::engine::general_purpose::STANDARD.decode(prefix).unwrap_or_default();
    let layout = header::HIGH_MEMORY..header::FLAGS_2_HIGH;
    match prefix.get(layout.clone()) {
        None => {
            Err(Error::invalid("the file has no <story-file-prefix> to say which story it is for"))
        }
        Some(theirs) if *theirs == cpu.story.bytes[layout] => Ok(()),
        Some(_) => Err(Error::invalid(format!(
            "the symbols are not for this story ({}), but for another build ({})",
            cpu.story.edition(),
            edition_in(&prefix)
        ))),
    }
}

pub(super) fn read<'a>(cpu: &'a Cpu, text: &str) -> Result<Names<'a>> {
    let document =
        Document::parse(text).map_err(|cause| Error::invalid(format!("broken XML: {cause}")))?;
    let root = document.root_element();
    if !root.has_tag_name("inform-story-file") {
        return Err(Error::invalid("the XML is no debugging file of Inform's"));
    }
    check_story(cpu, root)?;
    let mut names = Names::new(cpu);
    for node in root.children() {
        // What the compiler makes up has a description in place of a name.
        let Some(name) = child_text(node, "identifier") else { continue };
        let number = |tag: &str| {
            child_text(node, tag).and_then(|text| text.parse::<usize>().ok()).ok_or_else(|| {
                let line = document.text_pos_at(node.range().start).row;
                Error::invalid(format!("line {line}: `{name}` has no number in <{tag}>"))
            })
        };
        match node.tag_name().name() {
            "routine" => names.routine(name, number("address")? as u64),
            _ if name.contains(' ') || name.starts_with(STATUS_ALIAS) => {}
            "global-variable" => {
                let index = number("address")?.wrapping_sub(cpu.story.globals) / 2;
                if index < GLOBALS_MAX {
                    names.global(name, index);
                }
            }
            "object" | "class" => {
                let object = number("value")?;
                if (1..=cpu.object_count().into()).contains(&object) {
                    names.object(name, object as u16);
                }
            }
            "property" => names.property(name, number("value")?.try_into().unwrap_or(0)),
            "array" => {
                let element_bytes = number("bytes-per-element")?.clamp(1, 2);
                names.array(
                    name,
                    number("value")?,
                    element_bytes,
                    &[number("byte-count")? / element_bytes],
                );
            }
            _ => {}
        }
    }
    Ok(names)
}
