//! The machine as a [`Snapshot`].
//!
//! The pages are the address space and the planes, then those of each written file, XMS block and
//! EMS block. All else is in [`Core`], after which version 2 has the addresses where a wait ended.

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, PAGE_BYTES, Result, Snapshot, state_bytes};

use super::{DosMachine, Software};
use crate::cpu::Cpu;
use crate::devices::{Clock, Devices};
use crate::memory::{MEMORY_PAGES, Planar};

/// Stored runs restore from these fields in their order, down to those of the last device, and
/// their hashes cover them. `core.shape` pins them all.
#[derive(Serialize, Deserialize)]
struct Core {
    cpu: Cpu,
    devices: Devices,
    planar: Planar,
    software: Software,
}

impl DosMachine {
    pub(super) fn take_snapshot(&mut self) -> Snapshot {
        let (mut pages, written) = self.pc.memory.snapshot();
        for bytes in self.software.dos.paged() {
            pages.extend(bytes.pages().iter().cloned());
        }
        // A tuple has the bytes of a `Core`, and copies nothing.
        let core = (&self.pc.cpu, &self.pc.devices, &self.pc.memory.planar, &self.software);
        let core = match self.version {
            1 => state_bytes::encode(&core),
            _ => state_bytes::encode(&(core, &self.waited_at)),
        };
        Snapshot { core, pages, written }
    }

    /// Restores a snapshot and goes on observing, for a live session, which has no signals.
    pub(crate) fn rewind(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (core, waited_at) = match self.version {
            1 => (state_bytes::decode(&snapshot.core)?, BTreeMap::new()),
            _ => state_bytes::decode(&snapshot.core)?,
        };
        let Core { cpu, devices, planar, mut software } = core;
        let settings = &self.layout.settings;
        let pages = snapshot.pages.to_vec();
        let fits = cpu.steps <= settings.limit
            && cpu.processor == settings.processor
            && devices.clock == Clock(settings.speed)
            && pages.len() >= MEMORY_PAGES
            && pages.iter().all(|page| page.len() == PAGE_BYTES);
        if !fits {
            return Err(Error::damaged("the snapshot is not one of this DOS machine"));
        }
        let (memory, mut others) = pages.split_at(MEMORY_PAGES);
        for bytes in software.dos.paged() {
            bytes.attach(&mut others)?;
        }
        software.runner.attach(&self.layout)?;
        self.pc.memory.restore(memory, planar);
        self.pc.cpu = cpu;
        self.pc.devices = devices;
        self.software = software;
        self.waited_at = waited_at;
        self.rearm();
        Ok(())
    }
}

#[cfg(test)]
mod tests {
    #[test]
    fn the_shape_of_the_core_is_pinned() {
        tracedb_fuzzing::assert_shape::<super::Core>(include_str!("core.shape"));
    }
}
