//! A file whose failures are remembered. libav takes one for damage, or for the end of the file.

use std::io::{self, Read, Seek, SeekFrom};
use std::sync::{Arc, OnceLock};

#[derive(Clone, Default)]
pub struct Failure(Arc<OnceLock<i32>>);

impl Failure {
    pub fn check(&self) -> io::Result<()> {
        self.0.get().map_or(Ok(()), |errno| Err(io::Error::from_raw_os_error(*errno)))
    }
}

pub struct Watched<R>(pub R, pub Failure);

impl<R: Read> Read for Watched<R> {
    fn read(&mut self, buffer: &mut [u8]) -> io::Result<usize> {
        self.0.read(buffer).inspect_err(|error| {
            error.raw_os_error().filter(|errno| *errno != libc::EINTR).map(|errno| self.1.0.set(errno));
        })
    }
}

impl<R: Seek> Seek for Watched<R> {
    fn seek(&mut self, to: SeekFrom) -> io::Result<u64> {
        self.0.seek(to)
    }
}

#[cfg(test)]
mod tests {
    use crate::decode::demux::Demuxer;
    use crate::storage::{Source, Stamp, Storage};

    #[test]
    fn a_file_that_cannot_be_read_is_not_written_off_as_no_video() {
        // A folder opens as a file does, and then every read of it fails.
        let folder = tempfile::tempdir().unwrap();
        let source = Source {
            path: folder.path().into(),
            stamp: Stamp { bytes: 1, mark: 0 },
            storage: Storage::Folder,
        };
        let error = Demuxer::open(&source).err().unwrap();
        assert!(!error.is_final() && error.to_string().contains("Is a directory"), "{error}");
    }
}
