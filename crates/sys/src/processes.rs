//! Processes, and the trees that they make.

use std::collections::BTreeMap;
use std::ffi::CString;
use std::os::unix::ffi::OsStrExt;
use std::path::Path;
use std::time::Duration;
use std::{fs, io};

/// Makes this process the parent of any descendant that loses its own, so none leaves its tree.
pub fn adopt_orphans() -> io::Result<()> {
    cfg_select! {
        target_os = "linux" => {
            Ok(rustix::process::set_child_subreaper(Some(rustix::process::getpid()))?)
        }
        _ => Err(io::ErrorKind::Unsupported.into()),
    }
}

/// Makes a named pipe that only its owner may open.
pub fn make_pipe(path: &Path) -> io::Result<()> {
    let path = CString::new(path.as_os_str().as_bytes())?;
    // SAFETY: the path ends with a zero, and outlives the call.
    match unsafe { libc::mkfifo(path.as_ptr(), 0o600) } {
        0 => Ok(()),
        _ => Err(io::Error::last_os_error()),
    }
}

/// Tells this run of the machine from every other. Empty where the system does not say.
pub fn boot_id() -> String {
    fs::read_to_string("/proc/sys/kernel/random/boot_id").unwrap_or_default().trim().into()
}

/// What a process has used.
#[derive(Clone, Debug)]
#[allow(missing_docs)]
pub struct Process {
    pub id: i32,
    pub name: String,
    pub resident_bytes: u64,
    pub virtual_bytes: u64,
    /// With that of the children that it has waited for.
    pub cpu_time: Duration,
}

impl Process {
    /// Whether it started with this `NAME=value` in its environment.
    pub fn has_variable(&self, assignment: &[u8]) -> bool {
        fs::read(format!("/proc/{}/environ", self.id))
            .is_ok_and(|all| all.split(|byte| *byte == 0).any(|one| one == assignment))
    }
}

/// The machine's processes at one time. Only Linux lists any.
pub struct Processes {
    by_parent: BTreeMap<i32, Vec<Process>>,
}

impl Processes {
    /// Reads them all.
    pub fn now() -> Self {
        // SAFETY: `sysconf` takes no pointer and has no precondition.
        let [page_bytes, ticks_per_second] = [libc::_SC_PAGESIZE, libc::_SC_CLK_TCK]
            .map(|name| unsafe { libc::sysconf(name) }.max(1) as u64);
        let read = |entry: fs::DirEntry| {
            let id = entry.file_name().to_str()?.parse().ok()?;
            let line = fs::read(entry.path().join("stat")).ok()?;
            let line = String::from_utf8_lossy(&line);
            let (name, fields) = line.split_once('(')?.1.rsplit_once(") ")?;
            let fields = Vec::from_iter(fields.split(' '));
            // Numbered as in proc_pid_stat(5).
            let field = |number: usize| fields.get(number - 3)?.parse::<u64>().ok();
            let ticks: u64 = (14..=17).filter_map(field).sum();
            let process = Process {
                id,
                name: name.into(),
                resident_bytes: field(24)? * page_bytes,
                virtual_bytes: field(23)?,
                cpu_time: Duration::from_millis(ticks * 1000 / ticks_per_second),
            };
            Some((field(4)? as i32, process))
        };
        let mut by_parent = BTreeMap::<_, Vec<_>>::new();
        for (parent, process) in
            fs::read_dir("/proc").into_iter().flatten().flatten().filter_map(read)
        {
            by_parent.entry(parent).or_default().push(process);
        }
        Self { by_parent }
    }

    /// Every one.
    pub fn all(&self) -> impl Iterator<Item = &Process> {
        self.by_parent.values().flatten()
    }

    /// The descendants of a process, parents first.
    pub fn below(&self, root: i32) -> Vec<&Process> {
        // An id that was reused during the reading could close a loop through the root.
        let children =
            |id| self.by_parent.get(&id).into_iter().flatten().filter(|child| child.id != root);
        let (mut found, mut done) = (Vec::from_iter(children(root)), 0);
        while let Some(parent) = found.get(done) {
            found.extend(children(parent.id));
            done += 1;
        }
        found
    }
}
