//! The machine as a [`Snapshot`].
//!
//! The pages are the address space and the planes, then those of each written file, XMS block,
//! EMS block and captured stream. All else is in [`Core`], after which version 2 has [`Added`].

use std::collections::BTreeMap;

use serde::{Deserialize, Serialize};
use tracedb_model::{Error, PAGE_BYTES, Result, Snapshot, limit_ranges, state_bytes};

use super::wide::WideState;
use super::{DosMachine, Software};
use crate::bios::AddedBios;
use crate::cpu::Cpu;
use crate::devices::{AddedDevices, Clock, Devices};
use crate::dos::AddedDos;
use crate::memory::Planar;

/// Stored runs restore from these fields in their order, down to those of the last device, and
/// their hashes cover them. `core.shape` pins them all.
#[derive(Serialize, Deserialize)]
struct Core {
    cpu: Cpu,
    devices: Devices,
    planar: Planar,
    software: Software,
}

/// What version 1 of the machine lacks.
#[derive(Default, Serialize, Deserialize)]
pub(super) struct Added {
    waited_at: BTreeMap<u32, bool>,
    bank: Option<u32>,
    devices: AddedDevices,
    bios: AddedBios,
    dos: AddedDos,
    wide: Option<WideState>,
}

impl DosMachine {
    pub(super) fn added(&self) -> Added {
        Added {
            waited_at: self.waited_at.clone(),
            bank: self.pc.memory.bank(),
            devices: self.pc.devices.added.clone(),
            bios: self.software.bios.added.clone(),
            dos: self.software.dos.added.clone(),
            wide: self.wide.as_ref().map(|wide| wide.state(&self.pc)),
        }
    }

    pub(super) fn take_snapshot(&mut self) -> Snapshot {
        let (mut pages, mut written) = self.pc.memory.snapshot();
        match &mut self.wide {
            Some(wide) => {
                self.pc.add_written_addresses(&mut written, std::mem::take(&mut wide.has_moved))
            }
            None => limit_ranges(&mut written),
        }
        for bytes in self.software.dos.paged() {
            pages.extend(bytes.pages().iter().cloned());
        }
        // A tuple has the bytes of a `Core`, and copies nothing.
        let core = (&self.pc.cpu, &self.pc.devices, &self.pc.memory.planar, &self.software);
        let core = match self.version {
            1 => state_bytes::encode(&core),
            _ => state_bytes::encode(&(core, self.added())),
        };
        Snapshot { core, pages, written }
    }

    /// Restores a snapshot and goes on observing, for a live session, which has no signals.
    pub(crate) fn rewind(&mut self, snapshot: &Snapshot) -> Result<()> {
        let (core, added) = match self.version {
            1 => (state_bytes::decode(&snapshot.core)?, Added::default()),
            _ => state_bytes::decode(&snapshot.core)?,
        };
        let Core { cpu, mut devices, planar, mut software } = core;
        devices.is_version_1 = self.version == 1;
        devices.added = added.devices;
        software.bios.added = added.bios;
        software.dos.added = added.dos;
        let settings = &self.layout.settings;
        let pages = snapshot.pages.to_vec();
        let fits = cpu.steps <= settings.limit
            && cpu.processor == settings.processor
            && added.wide.is_some() == self.wide.is_some()
            && (self.wide.is_some() || cpu.fits_16_bits())
            && devices.clock == Clock(settings.speed)
            && pages.len() >= self.pc.memory.page_count()
            && pages.iter().all(|page| page.len() == PAGE_BYTES);
        if !fits {
            return Err(Error::damaged("the snapshot is not one of this DOS machine"));
        }
        let (memory, mut others) = pages.split_at(self.pc.memory.page_count());
        for bytes in software.dos.paged() {
            bytes.attach(&mut others)?;
        }
        software.runner.attach(&self.layout)?;
        self.pc.memory.restore(memory, planar);
        self.pc.memory.map_bank(added.bank);
        self.pc.cpu = cpu;
        self.pc.devices = devices;
        self.software = software;
        self.waited_at = added.waited_at;
        if let (Some(wide), Some(state)) = (&mut self.wide, added.wide)
            && wide.restore(&mut self.pc, state)
        {
            self.begin_epoch();
        }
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

    #[test]
    fn the_shape_of_what_version_2_adds_is_pinned() {
        tracedb_fuzzing::assert_shape::<super::Added>(include_str!("added.shape"));
    }
}
