//! Reads the nested list that R sends as a plan.

use std::rc::Rc;

use extendr_api::prelude::*;
use millrace_engine::error::{Error, Result};
use millrace_engine::spec::Spec;

use crate::import;
use crate::session::Closure;

/// Gives R something of the engine's to keep. R's garbage collector frees it.
pub fn handle(spec: Spec) -> Robj {
    ExternalPtr::new(spec).into()
}

pub fn parse(object: &Robj) -> Result<Spec> {
    Ok(match object.rtype() {
        Rtype::Null => Spec::Null,
        Rtype::Function => Spec::Callback(Rc::new(Closure(object.clone()))),
        Rtype::ExternalPtr => {
            let lost = "This lazy table was made in another R session. \
                To keep one, save `collect()` of it.";
            let handle = <&ExternalPtr<Spec>>::try_from(object).and_then(ExternalPtr::try_addr);
            handle.map_err(|_| Error::user("state", lost))?.clone()
        }
        Rtype::List if !object.inherits(import::OBJECTS) => {
            let mut names = object.names().into_iter().flatten();
            let items = object.as_list().into_iter().flat_map(|list| list.values());
            let items =
                items.map(|item| Ok((names.next().unwrap_or_default().to_owned(), parse(&item)?)));
            Spec::List(items.collect::<Result<_>>()?)
        }
        _ => {
            let column = import::column(object)?;
            let string = column
                .text()
                .ok()
                .filter(|_| column.rows() == 1)
                .and_then(|text| text.str(0).ok()?);
            string.map_or_else(
                || Spec::Vector(column.clone()),
                |string| Spec::String(string.to_owned()),
            )
        }
    })
}
