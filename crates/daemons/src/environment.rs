//! `hadoop-env.sh` and its kin. Each is a program, so a shell runs it, and then becomes this command again.

use std::io::ErrorKind;
use std::os::unix::process::CommandExt;
use std::path::Path;
use std::process::Command;

use crate::{Error, Result, Tool, own_executable, variable};

/// The file may not print among the command's results, eat its input, change its arguments or
/// folder, or end in silence.
const SCRIPT: &str = r#"
trap 'echo "error: $0 ended the shell; take out its exit" >&2; exit 1' EXIT
howdah_command=("$@") howdah_folder=$PWD
set -a --
HADOOP_CONF_DIR=${0%/*} . "$0" >&2 </dev/null || "$BASH" -n "$0" 2>/dev/null ||
    { trap 'echo "error: $0 has a syntax error; correct it" >&2' EXIT; exit 1; }
[[ $PWD == "$howdah_folder" ]] || cd "$howdah_folder"
exec -a "${howdah_command[@]}"
"#;

/// Starts this command anew in the environment that `hadoop-env.sh` in `folder` makes, and then
/// the tool's own file, such as `yarn-env.sh`. It returns only if there is no need to. Call it
/// before anything has been done.
pub fn adopt_environment(folder: &Path, tool: Option<Tool>) -> Result {
    ["hadoop"].into_iter().chain(tool.map(Tool::name)).try_for_each(|name| adopt(folder, name))
}

fn adopt(folder: &Path, name: &str) -> Result {
    let file = std::path::absolute(folder)?.join(format!("{name}-env.sh"));
    let text = match std::fs::read(&file) {
        Err(error) if matches!(error.kind(), ErrorKind::NotFound | ErrorKind::NotADirectory) => {
            return Ok(());
        }
        text => text.map_err(Error::io("read", &file))?,
    };
    let text = String::from_utf8_lossy_owned(text);
    let is_idle = |line: &str| line.trim().is_empty() || line.trim().starts_with('#');
    // It holds `PID:FILE` once that has been read. Neither the process nor its children read it again.
    let mark_name = format!("HOWDAH_{}_ENV_READ", name.to_uppercase());
    let (own_pid, mark) =
        (std::process::id().to_string(), variable(&mark_name).unwrap_or_default());
    if mark.split_once(':').is_some_and(|(pid, read)| pid == own_pid || Path::new(read) == file)
        || text.lines().all(is_idle)
    {
        return Ok(());
    }
    if text.starts_with('\u{feff}') || text.contains('\r') {
        return Err(Error::new(format!(
            "{} has Windows line ends or a byte-order mark, which bash misreads; save it without them",
            file.display()
        )));
    }
    let program = own_executable()?;
    let exec = |shell| {
        let mut args = std::env::args_os();
        Command::new(shell)
            .args(["-c", SCRIPT])
            .arg(&file)
            .arg(args.next().unwrap_or_default())
            .arg(&program)
            .args(args)
            .env(&mark_name, format!("{own_pid}:{}", file.display()))
            .exec()
    };
    // A service may be started with no PATH.
    let _ = exec("/bin/bash");
    Err(Error::io("run bash for", &file)(exec("bash")))
}
