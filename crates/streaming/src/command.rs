//! From a command line to a program that can start.
//!
//! As in Hadoop, no shell reads the line, and the working folder is searched before `PATH`.
//! A script that the kernel would refuse is started through its interpreter where that is safe.

use std::ffi::OsString;
use std::fmt;
use std::fs::File;
use std::io::Read;
use std::path::{Component, Path, PathBuf};
use std::sync::OnceLock;

use howdah_mapreduce::{Error, Result};

const HEAD_BYTES: u64 = 4096;
const BOM: &[u8] = b"\xEF\xBB\xBF";
/// These take a carriage return as part of the line's last word.
const SHELLS: [&str; 6] = ["sh", "bash", "dash", "zsh", "ksh", "csh"];

pub(crate) struct Command {
    role: &'static str,
    line: String,
    words: Vec<String>,
    resolved: OnceLock<std::result::Result<Vec<OsString>, String>>,
}

impl fmt::Display for Command {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "the {} `{}`", self.role, self.line)
    }
}

impl Command {
    pub fn parse(role: &'static str, line: &str) -> Result<Self> {
        let command =
            Self { role, line: line.into(), words: split(line), resolved: OnceLock::new() };
        if command.words.is_empty() {
            Err(Error::usage(format!("-{role} is empty; give a command")))
        } else {
            Ok(command)
        }
    }

    /// The program and its arguments. `side_folder` is where it runs, if the job has side files.
    pub fn resolve(
        &self,
        side_folder: Option<&Path>,
        search_path: &std::ffi::OsStr,
    ) -> Result<&[OsString]> {
        let resolved = self.resolved.get_or_init(|| resolve(&self.words, side_folder, search_path));
        resolved.as_deref().map_err(|fault| Error::usage(format!("cannot run {self}: {fault}")))
    }

    /// Advice for a command that failed, if its line looks meant for a shell, or its script does not.
    pub fn shell_hint(&self) -> &'static str {
        let argv = self.resolved.get().and_then(|argv| argv.as_deref().ok()).unwrap_or_default();
        if self.words.iter().any(|word| ["|", ">", "<", "&&", ";"].contains(&word.as_str())) {
            "\nNo shell reads the command. For pipes and redirection, write: bash -c '…'"
        } else if argv.len() > self.words.len()
            && argv[0] == "/bin/sh"
            && !read_head(argv[1].as_ref()).starts_with(b"#!")
            && argv[1].as_encoded_bytes().starts_with(b"/")
        {
            "\nThe script has no #! line, so /bin/sh ran it. If it is in another language, add one."
        } else {
            ""
        }
    }
}

/// Spaces and quotes end words, and nothing is escaped. An empty pair of quotes is no word.
fn split(line: &str) -> Vec<String> {
    let mut open = None;
    let ends_word = |c: char| match open {
        None if c == '\'' || c == '"' => open.replace(c).is_none(),
        None => c == ' ',
        Some(_) => open.take_if(|quote| *quote == c).is_some(),
    };
    line.split(ends_word).filter(|word| !word.is_empty()).map(String::from).collect()
}

fn resolve(
    words: &[String],
    side_folder: Option<&Path>,
    search_path: &std::ffi::OsStr,
) -> std::result::Result<Vec<OsString>, String> {
    let here =
        std::env::current_dir().map_err(|error| format!("the current folder is gone: {error}"))?;
    let mut argv: Vec<OsString> = words
        .iter()
        .map(|word| side_folder.map_or(word.into(), |folder| reach(word, &here, folder)))
        .collect();
    let folder = side_folder.unwrap_or(&here);
    let on_path = |name: &Path| {
        std::env::split_paths(search_path)
            .map(|dir| here.join(dir).join(name))
            .find(|path| is_runnable(path))
    };
    let named = PathBuf::from(&argv[0]);
    let installed = on_path(&named).filter(|_| !words[0].contains('/'));
    // A data file that happens to be called `sort` does not hide the program.
    let local = Some(folder.join(&named))
        .filter(|path| path.is_file() && (installed.is_none() || is_runnable(path)));
    // As in Hadoop, `-file lib/map.sh -mapper lib/map.sh` means the copy, which has no folder.
    let shipped = || Some(side_folder?.join(named.file_name()?)).filter(|path| path.is_file());
    let program = local.or(installed).or_else(shipped).ok_or_else(|| match words[0].as_str() {
        "python" => "there is no `python` on the PATH; try python3".into(),
        word => {
            format!("there is no {word} among the side files, in the current folder or on the PATH")
        }
    })?;

    let head = read_head(&program);
    let interpreter = interpreter(&program, &head)?;
    let takes_bom =
        |word: &String| ["python", "ruby", "node", "perl"].iter().any(|name| word.contains(name));
    if head.starts_with(BOM) && !interpreter.iter().any(takes_bom) {
        return Err(format!(
            "{} starts with a byte-order mark; save it as UTF-8 without one",
            words[0]
        ));
    }
    let is_shell = |word: &Path| {
        word.file_name().is_some_and(|name| SHELLS.iter().any(|shell| name == *shell))
    };
    let shell_script = match interpreter.iter().any(|word| is_shell(word.as_ref())) {
        true => Some(program.clone()),
        false => argv.get(1).filter(|_| is_shell(&program)).map(|script| folder.join(script)),
    };
    if let Some(script) = shell_script.filter(|script| script.is_file()) {
        let (head, name) = (read_head(&script), script.file_name().unwrap_or_default().display());
        if head.split(|&byte| byte == b'\n').next().is_some_and(|line| line.ends_with(b"\r")) {
            return Err(format!(
                "{name} has Windows line ends (CRLF), which a shell cannot read; convert it, as with `dos2unix {name}`"
            ));
        }
    }
    argv[0] = program.clone().into();
    if let Some((name, options)) = interpreter.split_first() {
        let found = if name.contains('/') {
            Some(folder.join(name)).filter(|path| is_runnable(path))
        } else {
            on_path(name.as_ref())
        };
        let script = program.file_name().unwrap_or_default().display();
        let found = found.ok_or_else(|| {
            format!("{script} needs {name}, which is not installed; correct its #! line")
        })?;
        argv.splice(0..0, [found.into()].into_iter().chain(options.iter().map(OsString::from)));
    }
    Ok(argv)
}

/// Lets a word that names a file of the user's do so from the side folder too.
fn reach(word: &str, here: &Path, side_folder: &Path) -> OsString {
    match Path::new(word).components().find(|component| *component != Component::CurDir) {
        Some(Component::ParentDir) if here.join(word).is_file() => return here.join(word).into(),
        // This fails, rightly, where a side file has the name.
        Some(Component::Normal(first)) if here.join(word).exists() => {
            drop(std::os::unix::fs::symlink(here.join(first), side_folder.join(first)))
        }
        _ => {}
    }
    word.into()
}

/// The words to put before a script. A compiled program needs none.
fn interpreter(program: &Path, head: &[u8]) -> std::result::Result<Vec<String>, String> {
    let name = program.file_name().unwrap_or_default().display();
    if let Some(line) = head.trim_prefix(BOM).strip_prefix(b"#!") {
        let line = String::from_utf8_lossy(
            line.split(|byte| b"\r\n".contains(byte)).next().unwrap_or_default(),
        );
        // The kernel hands over all that follows the interpreter as one word.
        let (interpreter, option) =
            line.trim().split_once([' ', '\t']).unwrap_or((line.trim(), ""));
        return Ok([interpreter, option.trim()]
            .into_iter()
            .filter(|word| !word.is_empty())
            .map(String::from)
            .collect());
    }
    if head.starts_with(b"\xFF\xFE") || head.starts_with(b"\xFE\xFF") {
        return Err(format!("{name} is saved as UTF-16; save it as UTF-8"));
    }
    if head.contains(&0) || head.is_empty() {
        return if is_runnable(program) {
            Ok(Vec::new())
        } else {
            Err(format!("{name} has no run bit; set it with `chmod +x {name}`"))
        };
    }
    let guess = match program.extension().and_then(|extension| extension.to_str()) {
        // As Java does with such a file.
        None | Some("sh") => "/bin/sh",
        Some("py") => "python3",
        Some("pl") => "perl",
        Some("rb") => "ruby",
        Some(_) => {
            return Err(format!(
                "{name} has no #! line; add one, or put its interpreter before it"
            ));
        }
    };
    Ok(vec![guess.into()])
}

/// Nothing, for a file that cannot be read: it may still be possible to run it.
fn read_head(path: &Path) -> Vec<u8> {
    let mut head = Vec::new();
    let _ = File::open(path).and_then(|file| file.take(HEAD_BYTES).read_to_end(&mut head));
    head
}

fn is_runnable(path: &Path) -> bool {
    path.is_file() && rustix::fs::access(path, rustix::fs::Access::EXEC_OK).is_ok()
}

#[cfg(test)]
mod tests {
    #[test]
    fn words_are_cut_as_hadoop_cuts_them() {
        assert_eq!(
            super::split(r#"awk  '{print "a b"}' -F"," '' x\ y"#),
            ["awk", r#"{print "a b"}"#, "-F", ",", r"x\", "y"]
        );
    }
}
