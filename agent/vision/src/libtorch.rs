//! Starts libtorch only for those who use it.
//!
//! Its constructors register thousands of operators, which takes five times as long as the rest of the
//! program's start. It cannot be loaded later, since tch's C++ refers to its vtables. So it is loaded as
//! usual, and its constructors are taken out of the loader's way.

use std::ffi::{CStr, c_char, c_int, c_void};
use std::ptr::null;
use std::slice;
use std::sync::{Once, OnceLock};

use libc::{PROT_READ, PROT_WRITE, PT_DYNAMIC, dl_phdr_info};

// The tags of an ELF file's dynamic section.
const END: usize = 0;
const INIT_ARRAY: usize = 25;
const INIT_ARRAY_BYTES: usize = 27;

/// Given the count of the program's arguments, those, and its environment.
type Constructor = unsafe extern "C" fn(c_int, *const *const c_char, *const *const c_char);

static PUT_OFF: OnceLock<Vec<Constructor>> = OnceLock::new();

unsafe extern "C" {
    static environ: *const *const c_char;
}

/// Every way into tch passes here first.
pub fn start() {
    static STARTED: Once = Once::new();
    STARTED.call_once(|| {
        for constructor in PUT_OFF.get().into_iter().flatten() {
            // SAFETY: each runs once and in its order, after those of the libraries that it needs.
            unsafe { constructor(0, [null()].as_ptr(), environ) }
        }
        crate::threads::keep_to_quota();
    });
}

/// If anything is not as expected, the loader starts libtorch as it would have.
///
/// # Safety
/// It must be in the program's `.preinit_array`, which runs once, before any library's constructors.
pub unsafe extern "C" fn put_off() {
    let mut parts: Vec<dl_phdr_info> = Vec::new();
    // SAFETY: `collect` is given the type that it expects.
    unsafe { libc::dl_iterate_phdr(Some(collect), (&raw mut parts).cast()) };
    // The constructors of any other part would need this one's.
    let [library] = parts[..] else { return };
    // SAFETY: the loader has described the library, and nothing else is running.
    let Some(constructors) = (unsafe { constructors_of(&library) }) else { return };
    unsafe extern "C" fn nothing(_: c_int, _: *const *const c_char, _: *const *const c_char) {}
    PUT_OFF.get_or_init(|| constructors.to_vec());
    constructors.fill(nothing);
}

/// Adds a part of libtorch to the `Vec<dl_phdr_info>` at `parts`.
unsafe extern "C" fn collect(library: *mut dl_phdr_info, _: usize, parts: *mut c_void) -> c_int {
    // SAFETY: the loader passes a whole description with a name, and `put_off` its vector.
    unsafe {
        let path = CStr::from_ptr((*library).dlpi_name).to_bytes();
        if path.rsplit(|byte| *byte == b'/').next().is_some_and(|name| name.starts_with(b"libtorch")) {
            (*parts.cast::<Vec<dl_phdr_info>>()).push(*library);
        }
    }
    0
}

/// # Safety
/// The library is loaded and relocated, and nothing else reads its constructors meanwhile.
unsafe fn constructors_of(library: &dl_phdr_info) -> Option<&'static mut [Constructor]> {
    let base = library.dlpi_addr as usize;
    // SAFETY: ELF lays these out so, at these distances from the base.
    unsafe {
        let segments = slice::from_raw_parts(library.dlpi_phdr, library.dlpi_phnum.into());
        let dynamic = segments.iter().find(|segment| segment.p_type == PT_DYNAMIC)?;
        let entries = (base + dynamic.p_vaddr as usize) as *const [usize; 2];
        let value = |tag| {
            let mut entries = (0..).map(|at| *entries.add(at)).take_while(|entry| entry[0] != END);
            entries.find(|entry| entry[0] == tag).map(|entry| entry[1])
        };
        let (first, bytes) = (base + value(INIT_ARRAY)?, value(INIT_ARRAY_BYTES)?);
        let page = first - first % libc::sysconf(libc::_SC_PAGESIZE) as usize;
        let is_writable =
            libc::mprotect(page as *mut c_void, first + bytes - page, PROT_READ | PROT_WRITE) == 0;
        is_writable
            .then(|| slice::from_raw_parts_mut(first as *mut Constructor, bytes / size_of::<Constructor>()))
    }
}
