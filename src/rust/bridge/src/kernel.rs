//! Loads users' compiled kernels.

use std::rc::Rc;

use extendr_api::prelude::*;
use millrace_engine::functions::foreign::Kernel;
use millrace_engine::io::arrow_types::type_of;
use millrace_engine::spec::Spec;

use crate::api::R_ExternalPtrAddr;
use crate::session::entry;
use crate::spec::handle;

/// The kernel at an address from `getNativeSymbolInfo()`, and the types that it declares.
#[extendr]
fn rust_kernel(name: &str, address: Robj) -> Robj {
    entry(|| {
        // SAFETY: R has just found the address in a loaded library, and does so for every query.
        let kernel = unsafe { Kernel::load(name, R_ExternalPtrAddr(address.get()).cast())? };
        let name = |data_type| type_of(data_type, &mut || None).name().to_owned();
        let args: Vec<_> = kernel.args.iter().map(name).collect();
        let options: Vec<_> = kernel.options.iter().map(name).collect();
        let result = name(&kernel.result);
        let kernel = handle(Spec::Handle(Rc::new(kernel)));
        Ok(list!(handle = kernel, args = args, options = options, result = result).into())
    })
}

extendr_module! {
    mod kernel;
    fn rust_kernel;
}
