//! `yarn node` and `yarn cluster`.

use howdah_yarn_protocol::proto::*;

use crate::Result;
use crate::options::{MANY, NONE, ONE, Options};
use crate::session::Session;
use crate::text::{all, bare, joined, time};

pub(crate) const USAGE: &str = "\
usage: yarn node OPTIONS
  -list                  list the running nodes
      -all               or all of them
      -states STATE,...  or those in these states: NEW, RUNNING, UNHEALTHY,
                         DECOMMISSIONED, LOST, REBOOTED, DECOMMISSIONING, SHUTDOWN
      -showDetails       with their sizes, use and labels
  -status HOST:PORT      describe one";

pub(crate) const CLUSTER_USAGE: &str = "\
usage: yarn cluster OPTION
  -lnl, --list-node-labels  list the labels that nodes may have";

const COLUMNS: [usize; 4] = [16, 15, 17, 28];

pub(crate) fn run(session: &mut Session, args: &[&str]) -> Result<u8> {
    let known =
        [("list", NONE), ("all", NONE), ("states", MANY), ("showDetails", NONE), ("status", ONE)];
    let options = Options::parse(args, &known)?;
    match options.action(&[("status", &[]), ("list", &["all", "states", "showDetails"])])? {
        "status" => status(session, options.need("status")?),
        _ => list(session, &options),
    }
}

pub(crate) fn cluster(session: &mut Session, args: &[&str]) -> Result<u8> {
    let options = Options::parse(args, &[("lnl", NONE), ("list-node-labels", NONE)])?;
    options.action(&[("lnl", &[]), ("list-node-labels", &[])])?;
    let labels = session.call(GetClusterNodeLabels {})?.node_labels;
    let labels = labels.iter().map(|it| format!("<{}:exclusivity={}>", it.name, it.is_exclusive));
    session.screen.say(format_args!("Node Labels: {}", joined(labels, ","))).map(|()| 0)
}

fn list(session: &mut Session, options: &Options) -> Result<u8> {
    let mut states = Vec::new();
    for name in options.list("states") {
        let Some(state) = NodeState::from_str_name(&format!("NS_{}", name.to_uppercase())) else {
            let valid = joined(all().iter().map(|it: &NodeState| bare(it.as_str_name())), ",");
            return session.screen.refuse(format_args!(
                "The node state {name} is invalid.\n\
                 The valid node state can be one of the following: {valid}."
            ));
        };
        states.push(state);
    }
    if options.has("all") {
        states = all();
    } else if states.is_empty() {
        states.push(NodeState::NsRunning);
    }
    let (reports, screen) = (session.nodes(&states)?, &mut session.screen);
    screen.say(format_args!("Total Nodes:{}", reports.len()))?;
    let names = ["Node-Id", "Node-State", "Node-Http-Address", "Number-of-Running-Containers"];
    screen.heading(COLUMNS, names)?;
    for it in &reports {
        let state = bare(it.node_state().as_str_name());
        screen.row(COLUMNS, [&it.node_id, &state, &it.http_address, &it.num_containers])?;
        if options.has("showDetails") {
            screen.say("Detailed Node Information :")?;
            screen.fields(&[
                ("Configured Resources", &it.capability),
                ("Allocated Resources", &it.used),
                ("Resource Utilization by Node", &measured(it.node_utilization)),
                ("Resource Utilization by Containers", &measured(it.containers_utilization)),
                ("Node-Labels", &labels(it)),
            ])?;
        }
    }
    Ok(0)
}

fn status(session: &mut Session, id: NodeId) -> Result<u8> {
    let Some(it) = session.nodes(&all())?.into_iter().find(|it| it.node_id == id) else {
        return session.screen.refuse(format!("Could not find the node report for node id : {id}"));
    };
    let updated_ms = it.last_health_report_time;
    let pattern = format!("%a %d/%b/%y %I:%M:%S:{:02}%Z", updated_ms.rem_euclid(1000));
    session.screen.say("Node Report : ")?;
    session.screen.fields(&[
        ("Node-Id", &id),
        ("Rack", &it.rack_name),
        ("Node-State", &bare(it.node_state().as_str_name())),
        ("Node-Http-Address", &it.http_address),
        ("Last-Health-Update", &time(updated_ms, &pattern)),
        ("Health-Report", &it.health_report),
        ("Containers", &it.num_containers),
        ("Memory-Used", &format!("{}MB", it.used.memory)),
        ("Memory-Capacity", &format!("{}MB", it.capability.memory)),
        ("CPU-Used", &format!("{} vcores", it.used.virtual_cores)),
        ("CPU-Capacity", &format!("{} vcores", it.capability.virtual_cores)),
        ("Node-Labels", &labels(&it)),
        ("Node Attributes", &""),
        ("Resource Utilization by Node", &measured(it.node_utilization)),
        ("Resource Utilization by Containers", &measured(it.containers_utilization)),
    ])?;
    session.screen.say("").map(|()| 0)
}

fn measured(use_: Option<Utilization>) -> String {
    use_.map_or_default(|it| {
        format!("PMem:{} MB, VMem:{} MB, VCores:{:?}", it.pmem, it.vmem, it.cpu)
    })
}

fn labels(report: &NodeReport) -> String {
    joined(std::collections::BTreeSet::from_iter(&report.node_labels), ",")
}
