//! Files mapped into memory, whose pages can be given back once they have been read.

use crate::Bytes;
use memmap2::Mmap;
use std::fs::File;
use std::io;
use std::sync::{Arc, Mutex, PoisonError, Weak};

/// Tensors know only their bytes, so a map is found by address.
static MAPS: Mutex<Vec<Weak<Mmap>>> = Mutex::new(Vec::new());

/// Giving back less is not worth the system call, as the pages around it are mapped together.
const LEAST_RELEASED_BYTES: usize = 64 << 10;

struct Owner(Arc<Mmap>);

impl AsRef<[u8]> for Owner {
    fn as_ref(&self) -> &[u8] {
        &self.0
    }
}

/// The file must not be changed in place while any part of the bytes lives.
pub fn map_file(file: &File) -> io::Result<Bytes> {
    // SAFETY: the map is read-only, and whoever asks for it promises to leave the file unchanged.
    let map = Arc::new(unsafe { Mmap::map(file) }?);
    let mut maps = MAPS.lock().unwrap_or_else(PoisonError::into_inner);
    maps.retain(|map| map.strong_count() > 0);
    maps.push(Arc::downgrade(&map));
    Ok(Bytes::from_owner(Owner(map)))
}

/// If these bytes are part of a mapped file, takes them out of the process's resident memory. They stay readable.
pub fn release_pages(bytes: &[u8]) {
    if bytes.len() < LEAST_RELEASED_BYTES {
        return;
    }
    let holds = |map: &Arc<Mmap>| map.as_ptr_range().contains(&bytes.as_ptr());
    let map = MAPS.lock().unwrap_or_else(PoisonError::into_inner).iter().filter_map(Weak::upgrade).find(holds);
    #[cfg(unix)]
    if let Some(map) = map {
        let offset = bytes.as_ptr().addr() - map.as_ptr().addr();
        // SAFETY: the map is of a file and is never written, so its pages come back as they were. This is only a hint.
        _ = unsafe { map.unchecked_advise_range(memmap2::UncheckedAdvice::DontNeed, offset, bytes.len()) };
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn released_bytes_stay_as_they_were() {
        let path = std::env::current_exe().unwrap();
        let (mapped, copied) = (map_file(&File::open(&path).unwrap()).unwrap(), std::fs::read(&path).unwrap());
        release_pages(&mapped[100..]);
        release_pages(&copied);
        assert!(mapped == copied && copied.iter().any(|&byte| byte != 0));
    }
}
