//! A meter for each node of the plans that a profiled query runs.

use std::cell::RefCell;
use std::rc::Rc;

use super::Line;
use crate::error::Result;
use crate::exec::{Context, Stream};
use crate::meter::Meter;

/// Clones add to the same lines.
#[derive(Clone, Default)]
pub struct Profile {
    pub lines: Rc<RefCell<Vec<(Line, Meter)>>>,
    depth: usize,
}

/// Starts a source or a node, under a meter of its own if the query is profiled.
pub(super) fn metered(
    context: &Context,
    calls_host: bool,
    text: Option<String>,
    start: impl FnOnce(&Context) -> Result<Stream>,
) -> Result<Stream> {
    let (Some(profile), Some(text)) = (&context.profile, text) else { return start(context) };
    let (meter, mut inner) = (Meter::start(), context.clone());
    inner.profile = Some(Profile { depth: profile.depth + 1, ..profile.clone() });
    let stream = meter.charge(|| start(&inner))?;
    let line = Line { depth: profile.depth, calls_host, text };
    profile.lines.borrow_mut().push((line, meter.clone()));
    Ok(stream.map(move |batch| {
        meter.emit(&batch);
        Ok(batch)
    }))
}
