//! How the memory budget is shared out.
//!
//! One part holds finished runs. The threads share the rest as their working memory.
//! A weight is the size of some records together with their sort index.

/// What one block costs in a run's index, with a usual key.
const MARK_BYTES: usize = 64;

/// The share of the budget that each use may take.
#[derive(Clone, Copy, Debug)]
pub(crate) struct Budget {
    pub store_bytes: usize,
    total_bytes: usize,
    thread_bytes: usize,
    input_bytes: usize,
    threads: usize,
}

impl Budget {
    pub fn new(total_bytes: u64, threads: usize, input_bytes: u64) -> Self {
        let [total_bytes, input_bytes] =
            [total_bytes, input_bytes].map(|bytes| usize::try_from(bytes).unwrap_or(usize::MAX));
        let all = Self { store_bytes: 0, total_bytes, thread_bytes: 0, input_bytes, threads };
        // A job that must spill gains more from long runs than from keeping a few.
        all.storing(total_bytes / if input_bytes > total_bytes { 8 } else { 2 })
    }

    /// For a worker, which keeps only one reducer's share of the map output, and that compressed.
    pub fn of_worker(self) -> Self {
        self.storing(self.total_bytes / 3 * 2)
    }

    fn storing(self, store_bytes: usize) -> Self {
        let thread_bytes = ((self.total_bytes - store_bytes) / self.threads).max(4096);
        Self { store_bytes, thread_bytes, ..self }
    }

    /// Small runs sort within the cache, but a reducer merges few runs best.
    pub fn run_weight(&self, weight_so_far: usize) -> usize {
        let wanted = (self.input_bytes / 64).max(weight_so_far / 8).max(8 << 20);
        wanted.min(self.thread_bytes / 2).min(1 << 30)
    }

    pub fn table_bytes(&self) -> usize {
        (self.thread_bytes / 2).min(2 << 30)
    }

    /// The most that a reducer's thread sorts at once.
    pub fn piece_weight(&self) -> usize {
        (self.thread_bytes / 6).min(256 << 20)
    }

    /// Larger blocks need a smaller index, but each piece reads up to one too many of each run.
    pub fn block_weight(&self, run_weight: usize) -> usize {
        (run_weight / 4096).clamp(1024, 256 << 10).min(self.max_block_weight())
    }

    /// Spilled blocks grow with the job, to hold their index to a sixteenth of the budget.
    pub fn spilled_block_weight(&self, run_weight: usize, spilled_weight: usize) -> usize {
        let wanted =
            self.input_bytes.max(spilled_weight) / (self.total_bytes / 16 / MARK_BYTES).max(1);
        wanted.max(16 << 10).max(self.block_weight(run_weight)).min(self.max_block_weight())
    }

    /// A block that starts with a long key costs the index more, and so is made larger.
    pub fn block_weight_for_key(&self, usual_weight: usize, key_bytes: usize) -> usize {
        (usual_weight * (1 + key_bytes / MARK_BYTES)).min(self.max_block_weight())
    }

    fn max_block_weight(&self) -> usize {
        self.piece_weight() / 8
    }

    /// A larger group is handed to the reducer through a scratch file.
    pub fn group_bytes(&self) -> usize {
        self.thread_bytes / 4
    }

    /// The output that a thread may hold while it waits for its turn to write.
    pub fn output_bytes(&self) -> usize {
        self.thread_bytes / 8
    }
}
