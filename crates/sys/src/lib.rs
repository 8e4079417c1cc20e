//! System calls and raw memory, behind safe functions.
//!
//! This is the only crate that may use `unsafe` or a call that only Linux has.
//! Where such a call is a hint, it does nothing on other systems.

mod file;
mod interrupts;
mod limits;
mod memory;
mod nameless;
mod processes;
mod short;
mod signal;
mod socket;

pub use file::{
    DiskSpace, disk_space, drop_cached_pages, expect_long_read, grow_pipe, rename_no_replace,
    send_file, send_more, set_direct, start_writeback, sync_disk,
};
pub use interrupts::Interrupts;
pub use limits::memory_limit_bytes;
pub use memory::{
    Pages, prefetch, prefetch_two_lines, release_free_pages, release_large_frees, reserve_huge,
};
pub use nameless::{MappedFile, NamelessFile};
pub use processes::{Process, Processes, adopt_orphans, boot_id, make_pipe};
pub use short::{append, as_ascii};
pub use signal::{Lifeline, is_ignored};
pub use socket::peer_uid;
