//! Compiled code that is not ours: users' kernels, and the thread counts of BLAS and OpenMP.

use std::ffi::{CStr, c_int, c_void};
use std::rc::Rc;

use extendr_api::SEXP;
use extendr_api::prelude::*;
use millrace_engine::functions::foreign::Kernel;
use millrace_engine::io::arrow_types::type_of;
use millrace_engine::spec::Spec;

use crate::session::entry;
use crate::spec::handle;

#[allow(improper_ctypes, reason = "`SEXP` points to an opaque type")]
unsafe extern "C" {
    fn R_ExternalPtrAddr(pointer: SEXP) -> *mut c_void;
}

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

/// The getter and setter of each library that may run threads.
const THREAD_CONTROLS: [(&CStr, &CStr); 4] = [
    (c"openblas_get_num_threads", c"openblas_set_num_threads"),
    (c"flexiblas_get_num_threads", c"flexiblas_set_num_threads"),
    (c"MKL_Get_Max_Threads", c"MKL_Set_Num_Threads"),
    (c"omp_get_max_threads", c"omp_set_num_threads"),
];

/// Returns the count that it replaced, if the library is loaded.
#[cfg(target_os = "linux")]
fn swap_threads((get, set): (&CStr, &CStr), count: c_int) -> Option<c_int> {
    use std::mem::transmute;
    // SAFETY: these are the documented signatures of the symbols; a null address becomes `None`.
    unsafe {
        let find = |name: &CStr| libc::dlsym(libc::RTLD_DEFAULT, name.as_ptr());
        let before = transmute::<*mut c_void, Option<extern "C" fn() -> c_int>>(find(get))?();
        transmute::<*mut c_void, Option<extern "C" fn(c_int)>>(find(set))?(count);
        Some(before)
    }
}

#[cfg(not(target_os = "linux"))]
fn swap_threads(_: (&CStr, &CStr), _: c_int) -> Option<c_int> {
    None
}

/// Sets the thread count of each library, recycling `counts`. Returns the counts that undo it.
#[extendr]
fn rust_swap_threads(counts: &[i32]) -> Vec<i32> {
    let controls = THREAD_CONTROLS.into_iter().zip(counts.iter().cycle());
    controls.map(|(control, &count)| swap_threads(control, count).unwrap_or(1)).collect()
}

extendr_module! {
    mod kernel;
    fn rust_kernel;
    fn rust_swap_threads;
}
