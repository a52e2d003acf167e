//! All that is particular to the operating system, which is Linux.

use memmap2::{Advice, MmapMut};
use std::fs::OpenOptions;
use std::io::Write;
use std::ops::Range;
use std::os::unix::fs::OpenOptionsExt;
use std::path::Path;
use std::sync::Once;
use std::sync::atomic::{AtomicUsize, Ordering::Relaxed};

pub(crate) const HUGE_PAGE_BYTES: usize = 2 << 20;

pub(crate) fn prefer_huge_pages(map: &MmapMut, offset: usize, bytes: usize) {
    // Only a hint, which a kernel without huge pages refuses.
    _ = map.advise_range(Advice::HugePage, offset, bytes);
}

/// Tells `perf` the names of generated code, if `TFUSE_PERF_MAP` is set.
pub(crate) fn name_code<'a>(functions: impl Iterator<Item = (Range<usize>, &'a str)>) {
    if std::env::var_os("TFUSE_PERF_MAP").is_none() {
        return;
    }
    let lines: Vec<_> = functions.map(|(at, name)| format!("{:x} {:x} tfuse {name}\n", at.start, at.len())).collect();
    let mut options = OpenOptions::new();
    // Anyone can put a link at this name beforehand.
    options.append(true).create(true).custom_flags(libc::O_NOFOLLOW);
    // A profile without names is no reason to fail a model.
    _ = options
        .open(format!("/tmp/perf-{}.map", std::process::id()))
        .and_then(|mut map| map.write_all(lines.concat().as_bytes()));
}

/// Makes code that was just written visible to instruction fetches, which x86 does unasked.
#[cfg(target_arch = "aarch64")]
pub(crate) fn flush_instruction_cache(code: &[u8]) {
    unsafe extern "C" {
        /// From the C compiler's support library.
        fn __clear_cache(start: *const u8, end: *const u8);
    }
    let range = code.as_ptr_range();
    // SAFETY: the range is mapped, and its bytes do not change.
    unsafe { __clear_cache(range.start, range.end) };
}

static FORKS: AtomicUsize = AtomicUsize::new(0);

/// A number that changes in the child of each fork after [`watch_forks`].
pub(crate) fn fork_count() -> usize {
    FORKS.load(Relaxed)
}

pub(crate) fn watch_forks() {
    extern "C" fn in_child() {
        FORKS.fetch_add(1, Relaxed);
    }
    static WATCHING: Once = Once::new();
    // SAFETY: the handler only changes an atomic, which is allowed between a fork and an exec.
    WATCHING.call_once(|| _ = unsafe { libc::pthread_atfork(None, None, Some(in_child)) });
}

/// From now on this thread, and any that it starts, gives way at once to every other. That cannot be undone.
pub fn take_idle_priority() {
    // SAFETY: the call only reads the parameters. If it is refused, the thread keeps its priority.
    unsafe { libc::sched_setscheduler(0, libc::SCHED_IDLE, &libc::sched_param { sched_priority: 0 }) };
}

/// Gives the system the pages that the allocator holds free.
pub fn release_free_memory() {
    // SAFETY: `malloc_trim` has no preconditions.
    #[cfg(target_env = "gnu")]
    unsafe {
        libc::malloc_trim(0)
    };
}

/// The most bytes that the process has had resident.
pub fn peak_memory() -> Option<usize> {
    let status = std::fs::read_to_string("/proc/self/status").ok()?;
    let kib = status.lines().find_map(|line| line.strip_prefix("VmHWM:")?.strip_suffix("kB"))?;
    Some(kib.trim().parse::<usize>().ok()? << 10)
}

/// The sizes in bytes of a core's data caches.
#[derive(Clone, Copy)]
pub struct Caches {
    pub first: usize,
    pub second: usize,
}

impl Caches {
    /// The least that schedules are tuned for.
    pub const LEAST: Self = Self { first: 32 << 10, second: 512 << 10 };

    /// This processor's, where the C library can tell.
    pub fn native() -> Self {
        // SAFETY: `sysconf` has no preconditions.
        let size = |name| usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(0);
        Self {
            first: size(libc::_SC_LEVEL1_DCACHE_SIZE).max(Self::LEAST.first),
            second: size(libc::_SC_LEVEL2_CACHE_SIZE).max(Self::LEAST.second),
        }
    }
}

/// The physical memory, or the tightest limit of the process's control groups.
pub(crate) fn memory_bytes() -> usize {
    // SAFETY: `sysconf` has no preconditions.
    let size = |name| usize::try_from(unsafe { libc::sysconf(name) }).unwrap_or(usize::MAX);
    let physical = size(libc::_SC_PHYS_PAGES).saturating_mul(size(libc::_SC_PAGESIZE));
    let groups = std::fs::read_to_string("/proc/self/cgroup").unwrap_or_default();
    groups.lines().filter_map(|line| group_limit(Path::new("/sys/fs/cgroup"), line)).fold(physical, usize::min)
}

/// The tightest memory limit on the group that a line of `/proc/self/cgroup` names, or on a group above it.
fn group_limit(mount: &Path, line: &str) -> Option<usize> {
    let (controllers, group) = line.split_once(':')?.1.split_once(':')?;
    let (mount, file) = match controllers {
        "" => (mount.to_owned(), "memory.max"),
        "memory" => (mount.join("memory"), "memory.limit_in_bytes"),
        _ => return None,
    };
    let limit = |group: &Path| std::fs::read_to_string(mount.join(group).join(file)).ok()?.trim().parse().ok();
    Path::new(group.trim_start_matches('/')).ancestors().filter_map(limit).min()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_group_is_bound_by_the_groups_above_it() {
        let mount = tempfile::tempdir().unwrap();
        std::fs::create_dir_all(mount.path().join("a/b")).unwrap();
        for (group, limit) in [("", "9000\n"), ("a", "4096\n"), ("a/b", "max\n")] {
            std::fs::write(mount.path().join(group).join("memory.max"), limit).unwrap();
        }
        assert_eq!(group_limit(mount.path(), "0::/a/b"), Some(4096));
        assert_eq!(group_limit(mount.path(), "0::/elsewhere"), Some(9000));
        assert_eq!(group_limit(mount.path(), "3:cpu:/a/b"), None);
    }
}
