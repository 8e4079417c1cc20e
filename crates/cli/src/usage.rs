//! The help of `howdah`, and of each of Hadoop's commands.

use howdah_daemons::Tool;

const HOWDAH: &str = "Howdah: Hadoop, rewritten in Rust.

usage: howdah [--config DIR | --local] COMMAND

Commands:
  fs -ls|-put|-get|…    the file system shell, also `hdfs dfs`; see `howdah fs -help`
  example NAME ARGS…    run an example job; with no name, list them
  streaming OPTIONS…    run a job whose mapper and reducer are commands
  jar FILE [CLASS] ARGS…
                        run a Java job; see `howdah jar --help`
  fetch-jars            have Maven fetch Hadoop's jars, which Java jobs need
  classpath             print the class path for Hadoop's Java clients
  up [--dir DIR] [--nodes N] [--masters N]
                        start HDFS and YARN on this machine; by default three nodes and one master
  status [--dir DIR] [--json]
  down [--dir DIR]      stop them, and keep the data
  hdfs|yarn|mapred …    run one daemon, or look after a cluster; each takes --help
  links DIR             lay out a HADOOP_HOME, with `hadoop`, `hdfs` and their kin in DIR/bin
  version

Options:
  --config DIR          read core-site.xml and its kin from DIR (default: $HADOOP_CONF_DIR,
                        else that of the cluster that `up` has made)
  --local               read no configuration
  --workers             run the command on each host in DIR/workers, by pdsh or ssh

Example:
  howdah example wordcount README.md";

const HDFS: &str = "  dfs                   the file system shell; see `howdah fs -help`
  dfsadmin              reports, safe mode, quotas and decommissioning
  haadmin               show, hand over and change a group of NameNodes
  fsck PATH             check the blocks of files
  getconf               print a setting, or the NameNodes' addresses
  namenode -format      prepare the folder of a new NameNode; one that holds data is refused
  namenode -restore FILE
                        fill an empty folder from a backup that `dfsadmin -fetchImage` has made
  namenode -lastEntry   print how far the log of a stopped NameNode goes
  namenode -forceNewGroup
                        let a stopped NameNode go on alone, when a majority is lost for good
  namenode              run a NameNode, in the foreground unless --daemon is given
  datanode              run a DataNode";

const YARN: &str = "  jar FILE [CLASS] …  run a Java job
  classpath           print the class path for Hadoop's Java clients
  resourcemanager     run a ResourceManager, in the foreground unless --daemon is given
                      -lastEntry and -forceNewGroup are as for a NameNode
  nodemanager         run a NodeManager";

const MAPRED: &str = "  job                   list, show or kill jobs
  streaming             run a job whose mapper and reducer are commands
  classpath             print the class path for Hadoop's Java clients
  historyserver         run the server that tells Java's clients how their jobs ended";

pub(crate) fn of(tool: Option<Tool>) -> String {
    let Some(tool) = tool else { return HOWDAH.into() };
    let (commands, example) = match tool {
        Tool::Hdfs => {
            (HDFS.into(), "--daemon start datanode -D dfs.datanode.data.dir=/disk1,/disk2")
        }
        Tool::Yarn => {
            (format!("{}\n{YARN}", howdah_yarn_admin::USAGE), "application -list -appStates ALL")
        }
        Tool::Mapred => (MAPRED.into(), "job -list all"),
    };
    let name = tool.name();
    format!(
        "usage: howdah [--config DIR] {name} [--workers] [--daemon start|stop|status] COMMAND

Commands:
{commands}

Each takes -D KEY=VALUE and -conf FILE. `--daemon status` exits with 0 if the daemon runs,
1 if it has died, and 3 if it is stopped.

Example:
  howdah {name} {example}"
    )
}
