//! Keeps a file that has crashed the decoder from doing so again.
//!
//! A thread names the file that it is decoding. If it then takes a fatal signal, the handler appends
//! that name to a list, and the next start leaves the file alone until it changes. `kill -9` and
//! power cuts blame no file.

use std::cell::Cell;
use std::collections::HashSet;
use std::fs::{File, OpenOptions};
use std::io::Read;
use std::os::fd::{AsRawFd, RawFd};
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Once;

use anyhow::Context;
use framesift_proto::Version;

const FATAL: [libc::c_int; 5] = [libc::SIGSEGV, libc::SIGBUS, libc::SIGFPE, libc::SIGILL, libc::SIGABRT];
/// A `Version` and a newline.
const LINE: usize = 13;

thread_local! {
    static SUSPECT: Cell<Option<(RawFd, [u8; LINE])>> = const { Cell::new(None) };
}

pub struct Quarantine {
    list: File,
    guilty: HashSet<Version>,
}

impl Quarantine {
    pub fn open(path: &Path) -> anyhow::Result<Self> {
        static HANDLER: Once = Once::new();
        HANDLER.call_once(install_handler);
        let mut names = String::new();
        let opened = OpenOptions::new().read(true).append(true).create(true).mode(0o600).open(path);
        let list = opened.and_then(|mut list| list.read_to_string(&mut names).map(|_| list));
        let list = list.with_context(|| format!("cannot use {}", path.display()))?;
        Ok(Self { list, guilty: names.lines().map(|name| Version(name.to_owned())).collect() })
    }

    pub fn is_empty(&self) -> bool {
        self.guilty.is_empty()
    }

    pub fn holds(&self, file: &Version) -> bool {
        self.guilty.contains(file)
    }

    /// Runs `work` on this thread. If that crashes, `file` is to blame.
    pub fn watching<T>(&self, file: &Version, work: impl FnOnce() -> T) -> T {
        struct Acquit;
        impl Drop for Acquit {
            fn drop(&mut self) {
                SUSPECT.set(None);
            }
        }
        let _acquit = Acquit;
        SUSPECT.set(format!("{file}\n").as_bytes().try_into().ok().map(|line| (self.list.as_raw_fd(), line)));
        work()
    }
}

fn install_handler() {
    extern "C" fn blame(signal: libc::c_int) {
        // SAFETY: `write` and `raise` may be called in a handler, and a thread-local without a
        // destructor is a plain read. The descriptor is open while `watching` runs.
        unsafe {
            if let Some((list, line)) = SUSPECT.get() {
                libc::write(list, line.as_ptr().cast(), LINE);
            }
            libc::raise(signal);
        }
    }
    // SAFETY: zero is a valid `sigaction`. The handler runs once, and then the default ends the process.
    unsafe {
        let mut action: libc::sigaction = std::mem::zeroed();
        action.sa_sigaction = blame as *const () as usize;
        action.sa_flags = libc::SA_ONSTACK | libc::SA_RESETHAND;
        for signal in FATAL {
            libc::sigaction(signal, &action, std::ptr::null_mut());
        }
    }
}
