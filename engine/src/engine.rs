//! What every operation works with: the store, the machines, and the user's files.

use std::io::Write;
use std::path::{Path, PathBuf};
use std::sync::{Arc, OnceLock};

use tracedb_evidence::{is_bundle, open_bundle};
use tracedb_model::{Error, ErrorKind, Host, Machines, Result};
use tracedb_query::Query;
use tracedb_replayer::Replayer;
use tracedb_store::{Run, Store};

use crate::files::{Files, FilesAndNotes};
use crate::live::LiveMachines;
use crate::view::Caches;
use crate::{Control, Folders, Listing, Operation, Visit};

/// A store and the machines that can fill it. Clones share both, and may be used from any thread.
///
/// The methods that take and give `Self` say what one door may reach.
#[derive(Clone)]
pub struct Engine {
    shared: Arc<Shared>,
    pub(crate) query: Query,
    pub(crate) files: Files,
}

struct Shared {
    path: PathBuf,
    store: OnceLock<Store>,
    machines: Machines,
    replayer: Arc<Replayer>,
    live: LiveMachines,
    caches: Caches,
}

impl Engine {
    /// The file is opened when it is first needed, and made when the first run is stored.
    pub fn new(path: impl Into<PathBuf>, machines: Machines) -> Self {
        let loaders = machines.clone();
        let replayer = Arc::new(Replayer::new(move |recipe| loaders.load(recipe)));
        let query = Query::new(Some(replayer.clone()));
        let path = path.into();
        let files = Files::beside_store(path.clone());
        let shared = Shared {
            path,
            store: OnceLock::new(),
            machines,
            replayer,
            live: LiveMachines::default(),
            caches: Caches::default(),
        };
        Self { shared: Arc::new(shared), query, files }
    }

    /// Answers from the file alone: what is not stored is an error.
    #[must_use]
    pub fn without_replay(self) -> Self {
        Self { query: Query::new(None), ..self }
    }

    /// Lets requests read this process's standard input, as the file `-`.
    #[must_use]
    pub fn with_standard_input(self) -> Self {
        Self { files: self.files.with_standard_input(), ..self }
    }

    /// Lets requests read only these folders. They then write no file and start no program.
    #[must_use]
    pub fn confined_to(self, folders: Folders) -> Self {
        Self { files: self.files.confined_to(folders), ..self }
    }

    /// Has requests that name `path` get these contents, whatever the disk holds.
    #[must_use]
    pub fn with_file(self, path: impl Into<PathBuf>, contents: impl Into<Arc<[u8]>>) -> Self {
        Self { files: self.files.with_file(path.into(), contents.into()), ..self }
    }

    /// For a suite's sides: relative paths start in `folder`, and there is no standard input.
    pub(crate) fn in_folder(&self, folder: &Path) -> Self {
        Self { files: self.files.in_folder(folder), ..self.clone() }
    }

    /// The same, but that its runs go to `store`. The user's own store stays hidden from programs.
    pub(crate) fn storing_in(&self, store: &Store) -> Self {
        let shared = Shared {
            path: self.shared.path.clone(),
            store: OnceLock::from(store.clone()),
            machines: self.shared.machines.clone(),
            replayer: Arc::clone(&self.shared.replayer),
            live: LiveMachines::default(),
            caches: Caches::default(),
        };
        Self { shared: Arc::new(shared), ..self.clone() }
    }

    pub fn call<R: Operation>(&self, request: R, control: &Control) -> Result<R::Answer> {
        // A request that was cancelled while it waited must not act.
        control.check()?;
        request.run(self, control)
    }

    /// As [`Engine::call`], for a request that stores the run `name`. If it is withdrawn before
    /// the run is complete, the incomplete run is removed.
    pub fn call_to_store<R: Operation>(
        &self,
        request: R,
        name: &str,
        control: &Control,
    ) -> Result<R::Answer> {
        let names = || self.store().and_then(Store::run_names).unwrap_or_default();
        // While another run has the name, the new one is `NAME~N`.
        let is_like = |other: &String| {
            other == name || other.rsplit_once('~').is_some_and(|(stem, _)| stem == name)
        };
        let before: Vec<String> = names().into_iter().filter(is_like).collect();
        let answer = self.call(request, control);
        if answer.is_err() && control.is_withdrawn() {
            for new in names().into_iter().filter(|it| is_like(it) && !before.contains(it)) {
                if self.run(&new)?.require_complete().is_err() {
                    self.store()?.remove(&[new])?;
                }
            }
        }
        answer
    }

    pub fn each<R: Listing>(
        &self,
        request: R,
        control: &Control,
        visit: Visit<R::Item>,
    ) -> Result<()> {
        control.check()?;
        request.each(self, control, visit)
    }

    pub fn path(&self) -> &Path {
        &self.shared.path
    }

    pub fn machines(&self) -> &Machines {
        &self.shared.machines
    }

    /// Whether the store's file is there yet.
    pub fn has_store(&self) -> bool {
        self.shared.store.get().is_some() || self.path().exists()
    }

    /// Opens the store now, so that a wrong file is refused while a person may still be looking.
    pub fn open(&self) -> Result<()> {
        self.store().map(drop)
    }

    /// The user's files, for an operation that lives outside this crate.
    pub fn host<'a>(&'a self, control: &'a Control) -> impl Host + 'a {
        FilesAndNotes { files: &self.files, control }
    }

    /// Makes or empties a file for a result, unless it is a store.
    pub fn create_file(&self, path: &Path) -> Result<std::fs::File> {
        // The store may be a bundle, which its first bytes do not give away.
        if Store::owns(self.path(), &self.files.writable(path)?) {
            let path = path.display();
            return Err(Error::invalid(format!(
                "{path} is a store, and is the store in use: give the result another name"
            )));
        }
        self.files.create(path)
    }

    pub fn write_file(&self, path: &Path, bytes: impl AsRef<[u8]>) -> Result<()> {
        let written = self.create_file(path)?.write_all(bytes.as_ref());
        written.map_err(|cause| Error::io(path.display(), cause))
    }

    /// The store, which must exist. It may be a bundle's. This is for operations, not for doors.
    pub fn store(&self) -> Result<&Store> {
        self.open_with(|path| Store::open(path))
    }

    /// The store, which is made if there is none. Ask only once the input is known to be good.
    pub fn store_to_write(&self) -> Result<&Store> {
        let store = self.open_with(|path| Store::create(path))?;
        store.require_unsealed()?;
        Ok(store)
    }

    fn open_with(&self, open: fn(&Path) -> Result<Store>) -> Result<&Store> {
        if let Some(store) = self.shared.store.get() {
            return Ok(store);
        }
        let path = self.path();
        let store = if is_bundle(path) { open_bundle(path)? } else { open(path)? };
        Ok(self.shared.store.get_or_init(|| store))
    }

    pub(crate) fn run(&self, name: &str) -> Result<Run> {
        self.store()?.run(name).map_err(|error| {
            if error.kind() == ErrorKind::NotFound && self.files.is_file(Path::new(name)) {
                let advice = "is a file: `tracedb import` or `record` makes a run of it";
                return Error::not_found(format!("{error}\n{name} {advice}"));
            }
            error
        })
    }

    pub(crate) fn replayer(&self) -> &Replayer {
        &self.shared.replayer
    }

    /// The replayer, for an operation that cannot do without. `what` names that operation.
    pub(crate) fn replayer_for(&self, what: &str) -> Result<&Replayer> {
        if !self.query.replays() {
            return Err(Error::invalid(format!(
                "{what} needs a replay, and --no-replay forbids that"
            )));
        }
        Ok(self.replayer())
    }

    pub(crate) fn caches(&self) -> &Caches {
        &self.shared.caches
    }

    pub(crate) fn live(&self) -> &LiveMachines {
        &self.shared.live
    }
}
