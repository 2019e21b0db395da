//! The files that R has listed for a data set, on this machine or on servers.

use std::sync::Arc;

use super::file::Location;
use super::remote::{self, Downloads, Entry, Object};
use crate::data::{Id, Ids};
use crate::error::{Error, Result};
use crate::exec::{Context, Job};
use crate::spec::Spec;

/// A reader of text looks at so much of a file, several times over, when it opens it.
const TEXT_START_BYTES: u64 = 1 << 18;

/// For each of the spec's `paths`, the file on a server that it names, if any.
fn objects(spec: &Spec, context: &Context) -> Result<Vec<Option<Object>>> {
    let mut objects = Vec::from_iter(spec.get("paths").strings()?.iter().map(|_| None));
    let downloads = Downloads::new(context.budget.clone());
    for listing in spec.get("remote").items() {
        let store = remote::store(listing.get("store"))?;
        let sizes = listing.get("bytes").column()?.doubles()?;
        let has_ranges = listing.get("has_ranges").flag();
        let about =
            listing.get("key").strings()?.into_iter().zip(listing.get("version").strings()?);
        for ((at, (key, version)), &bytes) in
            listing.get("at").ids()?.into_iter().zip(about).zip(&*sizes)
        {
            let entry = Entry { key, bytes: bytes as u64, version, has_ranges };
            let slot =
                objects.get_mut(at as usize).ok_or_else(|| Error::internal("No such path."))?;
            *slot = Some(Object::new(store.clone(), entry, downloads.clone()));
        }
    }
    Ok(objects)
}

/// Whether a file, by its position, is one that the spec asks for. A task may want `only` some.
pub fn wanted(spec: &Spec) -> Result<impl Fn(usize) -> bool + use<>> {
    let only = spec.get("only").optional(Spec::ids)?.map(Ids::from_iter);
    Ok(move |at| only.as_ref().is_none_or(|only| only.contains(&(at as Id))))
}

/// Calls `open` on each file of the spec, several at once unless they must be opened `in_turn`. A
/// file that is not [`wanted`] gives an error.
pub fn open_each<T: Send + 'static>(
    spec: &Spec,
    context: &Context,
    in_turn: bool,
    open: Arc<dyn Fn(Location) -> Result<T> + Send + Sync>,
) -> Result<impl Iterator<Item = Result<(Location, Result<T>)>> + use<T>> {
    let objects = objects(spec, context)?;
    let is_remote = objects.iter().any(Option::is_some);
    let context = if is_remote { context.with_waiting_threads() } else { context.clone() };
    let is_text = matches!(spec.get("format").str()?, "csv" | "json");
    let start_bytes =
        (8 * TEXT_START_BYTES / objects.len().max(1) as u64).clamp(1 << 14, TEXT_START_BYTES);
    let (files, wanted) = (spec.get("paths").strings()?.into_iter().zip(objects), wanted(spec)?);
    let jobs = files.enumerate().map(move |(at, (path, object))| {
        let (open, is_wanted) = (open.clone(), wanted(at));
        Ok(Box::new(move || {
            let location =
                object.map_or_else(|| Location::new(&path), |x| Location::remote(&path, x));
            if !is_wanted {
                return Ok((location, Err(Error::internal("A file was not opened."))));
            }
            let opened = location.decoding(|| {
                let start = location.expect(is_text.then_some(0..start_bytes))?;
                start.wait()?;
                open(location.clone())
            });
            Ok((location, opened))
        }) as Job<_>)
    });
    Ok(context.run_jobs(jobs, if in_turn { 1 } else { 4 * context.settings.threads }))
}
