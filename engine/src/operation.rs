//! What a request is.

use std::ops::ControlFlow;

use tracedb_model::Result;

use crate::{Control, Engine};

/// A request, with the one function that answers it.
pub trait Operation {
    type Answer;

    #[doc(hidden)]
    fn run(self, engine: &Engine, control: &Control) -> Result<Self::Answer>;
}

/// Is given each item of a [`Listing`], and says whether to go on.
pub type Visit<'a, T> = &'a mut dyn FnMut(T) -> Result<ControlFlow<()>>;

/// A request whose answer is a list that may be too long to hold. As an [`Operation`] it gives the
/// whole list; a door that pages or prints takes the items as they come.
pub trait Listing {
    type Item;

    #[doc(hidden)]
    fn each(self, engine: &Engine, control: &Control, visit: Visit<Self::Item>) -> Result<()>;
}

/// All the items of a listing.
pub(crate) fn collect<L: Listing>(
    listing: L,
    engine: &Engine,
    control: &Control,
) -> Result<Vec<L::Item>> {
    let mut items = Vec::new();
    listing.each(engine, control, &mut |item| {
        items.push(item);
        Ok(ControlFlow::Continue(()))
    })?;
    Ok(items)
}
