//! A container's folders, as Hadoop lays them out, its start, and the account of its failure.

use std::collections::BTreeMap;
use std::fs::{self, File};
use std::io::{self, Read, Seek, SeekFrom};
use std::path::{Component, Path, PathBuf};

use base64::Engine;
use base64::engine::general_purpose::STANDARD as BASE64;
use howdah_security::Credentials;
use howdah_yarn_protocol::proto::{ContainerId, ContainerTokenId, LaunchContext};

use crate::node::{Node, claim};
use crate::process::Process;
use crate::{folders, script};

const SCRIPT: &str = "launch_container.sh";
const TOKENS: &str = "container_tokens";
const LOG_LINK: &str = "./container_logs";
const SCRIPT_OUTPUT: &str = "prelaunch.out";
const SCRIPT_ERRORS: &str = "prelaunch.err";

/// Whether a link of this name would lie within the working folder.
pub fn is_link_name(name: &str) -> bool {
    let is_inward = |part| matches!(part, Component::Normal(_) | Component::CurDir);
    Path::new(name).file_name().is_some() && Path::new(name).components().all(is_inward)
}

/// Starts a container. `links` are the names and places of its resources.
pub fn launch(
    node: &Node,
    grant: &ContainerTokenId,
    context: &LaunchContext,
    links: &[(String, PathBuf)],
) -> io::Result<Process> {
    let (id, user, settings) = (grant.container_id, &grant.app_submitter, &node.settings);
    let under = |disks: &[PathBuf], inner: PathBuf| {
        let made =
            disks.iter().map(|disk| disk.join(&inner)).map(|it| folders::make(&it).map(|()| it));
        made.collect::<io::Result<Vec<_>>>()
    };
    let disks = node.local_disks.fit()?;
    let user_dirs = under(&disks, folders::of_user(user))?;
    let local_dirs = under(&disks, folders::of_application(user, id.application()))?;
    let log_dirs = under(&node.log_disks.fit()?, folders::of_logs(id))?;
    let work = disks[0].join(folders::of_container(user, id));

    // It may have run before, and yielded.
    remove_work(node, user, id);
    folders::make(&work)?;
    let no_tokens = Credentials::default().encode();
    folders::write(
        &work.join(TOKENS),
        context.tokens.as_ref().filter(|it| !it.is_empty()).unwrap_or(&no_tokens),
    )?;

    let text =
        |paths: &[PathBuf]| Vec::from_iter(paths.iter().map(|it| it.to_string_lossy())).join(",");
    let mut own = vec![
        (Credentials::VARIABLE, text(&[work.join(TOKENS)])),
        ("CONTAINER_ID", id.to_string()),
        ("NM_HOST", node.id.host.clone()),
        ("NM_PORT", node.id.port.to_string()),
        ("NM_HTTP_PORT", node.web_port.to_string()),
        ("LOCAL_DIRS", text(&local_dirs)),
        ("LOCAL_USER_DIRS", text(&user_dirs)),
        ("LOG_DIRS", text(&log_dirs)),
        ("USER", user.clone()),
        ("LOGNAME", user.clone()),
        ("HOME", settings.home.clone()),
        ("PWD", work.to_string_lossy().into()),
    ];
    own.extend(
        node.shuffle_data().map(|data| ("NM_AUX_SERVICE_mapreduce_shuffle", BASE64.encode(data))),
    );
    let log_dir = plain_name(&log_dirs[0], &work)?;
    let script = script::script(context, &log_dir, &own, &settings.admin_environment);
    folders::write(&work.join(SCRIPT), script.as_bytes())?;
    link(&work, links)?;
    folders::make(&work.join("tmp"))?;

    let cgroup = node.cgroups.as_ref().map(|all| all.make(id, claim(grant))).transpose()?;
    let folder = node.store.container_folder(id);
    let mut command =
        Process::command(&folder, &work.join(SCRIPT), settings.grace, cgroup.as_deref());
    command.envs(settings.inherited.iter().cloned()).current_dir(&work);
    command.stdout(folders::create(&log_dirs[0].join(SCRIPT_OUTPUT))?);
    command.stderr(folders::create(&log_dirs[0].join(SCRIPT_ERRORS))?);
    Process::start(&folder, command)
}

/// Commands have `<LOG_DIR>` with no quotes, so a path that a shell would take apart gets a link.
fn plain_name(log_dir: &Path, work: &Path) -> io::Result<String> {
    let is_plain = |c: char| c.is_alphanumeric() || "/._-+@".contains(c);
    match log_dir.to_str() {
        Some(text) if text.chars().all(is_plain) => Ok(text.into()),
        _ => std::os::unix::fs::symlink(log_dir, work.join(LOG_LINK)).map(|()| LOG_LINK.into()),
    }
}

fn link(work: &Path, links: &[(String, PathBuf)]) -> io::Result<()> {
    let mut all = BTreeMap::new();
    for (name, target) in links {
        if Path::new(name).ends_with("*") {
            // MapReduce names a folder of jars so, to have each linked in the working folder itself.
            let entries = folders::list(target).into_iter();
            all.extend(entries.filter_map(|entry| Some((work.join(entry.file_name()?), entry))));
        } else {
            all.insert(work.join(name), target.clone());
        }
    }
    // Folders first, so that no link is made through another, into the cache.
    let parents = all.keys().filter_map(|link| link.parent()).filter(|parent| *parent != work);
    parents.into_iter().try_for_each(folders::make)?;
    all.iter().try_for_each(|(link, target)| {
        std::os::unix::fs::symlink(target, link).map_err(folders::at(link))
    })
}

pub fn remove_work(node: &Node, user: &str, id: ContainerId) {
    for disk in &node.local_disks.all {
        folders::remove(&disk.join(folders::of_container(user, id)));
    }
}

/// A container's logs by name. Only regular files count: a pipe would block its reader.
pub fn log_files(
    node: &Node,
    id: ContainerId,
) -> io::Result<BTreeMap<String, (PathBuf, fs::Metadata)>> {
    let mut files = Vec::new();
    for disk in &node.log_disks.all {
        for path in folders::try_list(&disk.join(folders::of_logs(id)))? {
            let metadata = folders::found(&path, fs::symlink_metadata(&path))?;
            let name = path.file_name().unwrap_or_default().to_string_lossy().into_owned();
            files.extend(metadata.filter(fs::Metadata::is_file).map(|it| (name, (path, it))));
        }
    }
    // A container that ran twice may have used two disks. The later file wins.
    files.sort_by_key(|(_, (_, metadata))| metadata.modified().ok());
    Ok(BTreeMap::from_iter(files))
}

/// The diagnostics of a container that failed. Tools look for Hadoop's words in them.
pub fn explain_failure(node: &Node, id: ContainerId, exit_code: i32) -> String {
    let (files, most_bytes) =
        (log_files(node, id).unwrap_or_default(), node.settings.stderr_tail_bytes);
    let stderr = (files.iter().filter(|(name, _)| name.to_lowercase().contains("stderr")))
        .max_by_key(|(_, (_, metadata))| (metadata.len() > 0, metadata.modified().ok()));
    let mut text = format!(
        "Exception from container-launch.\nContainer id: {id}\nExit code: {exit_code}\n\n\
         Container exited with a non-zero exit code {exit_code}.\n"
    );
    for (name, (path, metadata)) in files.get_key_value(SCRIPT_ERRORS).into_iter().chain(stderr) {
        let mut tail = Vec::new();
        let _ = File::open(path).and_then(|mut file| {
            file.seek(SeekFrom::Start(metadata.len().saturating_sub(most_bytes)))?;
            file.take(most_bytes).read_to_end(&mut tail)
        });
        if !tail.is_empty() {
            let tail = String::from_utf8_lossy(&tail);
            text += &format!("Last {most_bytes} bytes of {name} :\n{}\n", tail.trim_end());
        }
    }
    text
}
