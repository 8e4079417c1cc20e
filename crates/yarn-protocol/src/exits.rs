//! The exit statuses of containers that YARN has ended.

/// It has not ended.
pub const NONE: i32 = -1000;
/// Its master released it, or its node was lost.
pub const ABORTED: i32 = -100;
/// Its node's disks failed.
pub const DISKS_FAILED: i32 = -101;
/// Its queue had more than its share.
pub const PREEMPTED: i32 = -102;
/// It passed its limit of address space. Only Apache's nodes have one.
pub const VIRTUAL_MEMORY: i32 = -103;
/// It passed its limit of resident memory.
pub const RESIDENT_MEMORY: i32 = -104;
/// Its master stopped it.
pub const STOPPED_BY_MASTER: i32 = -105;
/// The ResourceManager stopped it.
pub const STOPPED_BY_MANAGER: i32 = -106;
/// Its application ended.
pub const APPLICATION_ENDED: i32 = -107;
/// It was opportunistic, and there was no room for it.
pub const MADE_ROOM: i32 = -108;

/// Whether the cluster ended it for reasons of its own, which count against no one.
pub fn is_blameless(status: i32) -> bool {
    [ABORTED, DISKS_FAILED, PREEMPTED, STOPPED_BY_MANAGER, MADE_ROOM].contains(&status)
}
