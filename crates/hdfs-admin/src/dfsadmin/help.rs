//! What each command of `dfsadmin` takes and does.

/// Each command's usage, which starts with its name, and its meaning.
pub(super) const COMMANDS: &[(&str, &str)] = &[
    (
        "-report [-live] [-dead] [-decommissioning] [-enteringmaintenance] [-inmaintenance] [-slownodes]",
        "Shows the cluster's space and blocks, then its DataNodes: all, or the kinds named.",
    ),
    (
        "-safemode <enter|leave|get|wait|forceExit>",
        "Turns safe mode, in which nothing can change, on or off; shows it; or waits for its end.\n\
         forceExit leaves it even if DataNodes hold newer blocks than the NameNode knows,\n\
         and gives those blocks up.",
    ),
    ("-saveNamespace", "Writes an image of the namespace, so that the next start is quick."),
    (
        "-fetchImage <local directory>",
        "Backs up the namespace as it is now, while it serves. `hdfs namenode -restore` takes\n\
         the file. Howdah only.",
    ),
    ("-refreshNodes", "Reads the files of dfs.hosts and dfs.hosts.exclude again."),
    (
        "-decommission <node>",
        "Copies a DataNode's blocks elsewhere, so that it can be stopped. <node> is its id,\n\
         its host:port as -report names it, or a host for all DataNodes there. Howdah only.",
    ),
    ("-recommission <node>", "Undoes -decommission."),
    (
        "-setQuota <quota> <dirname>...<dirname>",
        "Limits the number of files and folders in each folder, itself included.",
    ),
    ("-clrQuota <dirname>...<dirname>", "Lifts that limit."),
    (
        "-setSpaceQuota <quota> <dirname>...<dirname>",
        "Limits the bytes of all replicas below each folder. <quota> may be written as 50g.",
    ),
    ("-clrSpaceQuota <dirname>...<dirname>", "Lifts that limit."),
    ("-printTopology", "Lists the racks, and the DataNodes in each."),
    (
        "-listOpenFiles [-blockingDecommission] [-path <path>]",
        "Lists the files that are being written, and by whom.",
    ),
    ("-getDatanodeInfo <datanode_host:ipc_port>", "Shows a DataNode's uptime and version."),
    ("-getVolumeReport <datanode_host:ipc_port>", "Shows the use of each of its disks."),
    (
        "-triggerBlockReport [-incremental] <datanode_host:ipc_port>",
        "Has it report its blocks to the NameNode now.",
    ),
    (
        "-shutdownDatanode <datanode_host:ipc_port> [upgrade]",
        "Asks it to stop. With upgrade, it tells its writers that it will be back.",
    ),
    ("-help [cmd]", "Explains one command, or all."),
];

/// `name` is without its hyphen.
pub(super) fn find(name: &str) -> Option<&'static (&'static str, &'static str)> {
    COMMANDS.iter().find(|(usage, _)| usage[1..].split(' ').next() == Some(name))
}

/// Of one command, or of all if there is none of that name.
pub(super) fn usage(name: &str) -> String {
    match find(name) {
        Some((usage, _)) => format!("Usage: hdfs dfsadmin [{usage}]"),
        None => COMMANDS
            .iter()
            .fold("Usage: hdfs dfsadmin".into(), |all, (usage, _)| format!("{all}\n\t[{usage}]")),
    }
}

pub(super) fn explain((usage, meaning): &(&str, &str)) -> String {
    format!("{usage}:\n\t{}\n", meaning.replace('\n', "\n\t"))
}
