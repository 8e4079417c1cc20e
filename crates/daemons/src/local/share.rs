//! How much of this machine each NodeManager offers.

const GIB: u64 = 1024;
/// Java's master asks for 1,536 MiB.
const LEAST_NODE: Share = Share { memory_mib: 2 * GIB, vcores: 2 };
/// That master, and three workers.
const LEAST_CLUSTER: Share = Share { memory_mib: 5 * GIB, vcores: 4 };

#[derive(Debug, PartialEq)]
pub(super) struct Share {
    pub memory_mib: u64,
    pub vcores: u64,
}

impl Share {
    pub fn of_this_machine(nodes: usize) -> Self {
        let cores = std::thread::available_parallelism().map_or(1, usize::from);
        Self::of(howdah_sys::memory_limit_bytes() >> 20, cores as u64, nodes as u64)
    }

    /// A small machine is promised more than it has, or no job would start on it.
    fn of(machine_mib: u64, cores: u64, nodes: u64) -> Self {
        // A quarter stays for the daemons and the page cache.
        let even_gib = machine_mib / 4 * 3 / nodes / GIB;
        let memory_mib = even_gib.max(LEAST_CLUSTER.memory_mib.div_ceil(nodes * GIB)) * GIB;
        // A master mostly waits, so it gets a core that is not there.
        let vcores = (cores + 1).max(LEAST_CLUSTER.vcores).div_ceil(nodes);
        Self {
            memory_mib: memory_mib.max(LEAST_NODE.memory_mib),
            vcores: vcores.max(LEAST_NODE.vcores),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_java_master_and_three_workers_fit_on_any_machine() {
        for (machine_mib, cores) in [(512, 1), (7800, 2), (64 * GIB, 16)] {
            for nodes in 1..=100 {
                let Share { memory_mib, vcores } = Share::of(machine_mib, cores, nodes);
                let beside_master = (memory_mib / GIB - 2).min(vcores - 1);
                assert!(beside_master + (nodes - 1) * (memory_mib / GIB).min(vcores) >= 3);
            }
        }
    }

    #[test]
    fn a_large_machine_is_shared_out() {
        assert_eq!(Share::of(64 * GIB, 16, 3), Share { memory_mib: 16 * GIB, vcores: 6 });
    }
}
