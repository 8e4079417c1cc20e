//! The commands of an HDFS operator: `dfsadmin`, `haadmin`, `fsck` and `getconf`.
//!
//! They speak only RPC, so they work on Apache's servers too. Scripts parse what Hadoop's
//! commands print, so layouts, error lines and exit codes are theirs.

mod dfsadmin;
pub mod fsck;
mod getconf;
mod haadmin;

use std::fmt::Display;
use std::io::{self, Write};
use std::process::ExitCode;

use howdah_conf::{Configuration, KeyInfo};
use howdah_fs::Path;

/// Java's -1.
const FAILED: u8 = 255;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// Runs `dfsadmin`, `haadmin` or `fsck` on this process's own streams. Generic options must already
/// have gone from `args` into `conf`.
pub fn run(command: &str, conf: &Configuration, args: &[String]) -> ExitCode {
    let args = Vec::from_iter(args.iter().map(String::as_str));
    let ran = || -> Result<u8> {
        let runtime = || tokio::runtime::Builder::new_current_thread().enable_all().build();
        match command {
            "dfsadmin" => Ok(runtime()?.block_on(dfsadmin::run(conf, &args))),
            "haadmin" => runtime()?.block_on(haadmin::run(conf, &args)),
            "fsck" => runtime()?.block_on(fsck::command::run(conf, &args)),
            _ => Err("Unknown command".into()),
        }
    };
    ran().unwrap_or_else(|error| fail(command, &*error)).into()
}

/// Runs `getconf`, which also knows the defaults of `server_keys`.
pub fn getconf(conf: &Configuration, server_keys: &[&[&KeyInfo]], args: &[String]) -> ExitCode {
    let args = Vec::from_iter(args.iter().map(String::as_str));
    getconf::run(conf, server_keys, &args).map_or_else(complain, |()| 0).into()
}

/// Prints a line. Unlike `println!`, it survives a closed pipe.
fn say(line: impl Display) -> Result {
    Ok(writeln!(io::stdout(), "{line}")?)
}

fn complain(line: impl Display) -> u8 {
    let _ = writeln!(io::stderr(), "{line}");
    FAILED
}

fn fail(command: &str, error: &(dyn std::error::Error + 'static)) -> u8 {
    match error.downcast_ref::<io::Error>() {
        Some(error) if error.kind() == io::ErrorKind::BrokenPipe => FAILED,
        _ => complain(format_args!("{command}: {error}")),
    }
}

fn is_help(arg: &str) -> bool {
    ["-h", "-help", "--help"].contains(&arg)
}

/// The NameNode or name service that `path` means.
fn authority(conf: &Configuration, path: &Path) -> Result<String> {
    let default = Path::new(conf.get(&howdah_fs::keys::DEFAULT_FS)?.trim());
    let takes_default = matches!(path.scheme(), None | Some("hdfs")) && path.authority().is_empty();
    let named = if takes_default { &default } else { path };
    match named.scheme() {
        Some("hdfs") if !named.authority().is_empty() => Ok(named.authority().into()),
        _ => Err(format!(
            "{} is not an HDFS file system; run `howdah up`, or give -fs hdfs://HOST:PORT",
            named.to_uri()
        )
        .into()),
    }
}

/// A time since 1970, as Java prints a date.
fn date(ms: i64) -> String {
    match jiff::Timestamp::from_millisecond(ms) {
        Ok(time) => time
            .to_zoned_datetime(jiff::tz::TimeZone::system())
            .strftime("%a %b %d %T %Z %Y")
            .to_string(),
        Err(_) => ms.to_string(),
    }
}
