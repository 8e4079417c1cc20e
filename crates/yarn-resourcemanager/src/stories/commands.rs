//! The commands of a story.

use std::collections::BTreeMap;
use std::time::Duration;

use howdah_conf::Value;
use howdah_topology::Hosts;
use howdah_yarn_protocol::exceptions::YARN;
use howdah_yarn_protocol::proto::*;

use super::World;
use crate::Result;
use crate::queues::Plan;

struct Options<'a>(BTreeMap<&'a str, &'a str>);

impl Options<'_> {
    fn text(&self, name: &str) -> Option<String> {
        self.0.get(name).map(|value| value.to_string())
    }

    fn number(&self, name: &str) -> Option<i32> {
        self.0.get(name).map(|value| value.parse().unwrap())
    }

    fn resource(&self, memory: &str) -> Resource {
        let disks =
            |value: i32| NamedResource { key: "disks".into(), value: value.into(), units: None };
        let resource_value_map = Vec::from_iter(self.number("disks").map(disks));
        Resource {
            memory: memory.parse().unwrap(),
            virtual_cores: self.number("cores").unwrap_or(1),
            resource_value_map,
        }
    }
}

fn node_id(host: &str) -> NodeId {
    NodeId { host: host.into(), port: 1 }
}

impl World {
    pub fn play(&mut self, line: &str) {
        let options = Options(line.split(' ').filter_map(|word| word.split_once('=')).collect());
        let words = Vec::from_iter(line.split(' ').filter(|word| !word.contains('=')));
        if let Err(error) = self.perform(&words, &options) {
            self.told.push(format!("{}: {error}", error.simple_name()));
        }
        self.pump();
    }

    fn container(&self, name: &str) -> ContainerId {
        *self.names.iter().find(|(_, other)| *other == name).expect(name).0
    }

    fn next_call(&mut self, app: &str) -> &mut Allocate {
        &mut self.masters.get_mut(app.split('.').next().unwrap()).unwrap().next
    }

    fn perform(&mut self, words: &[&str], options: &Options) -> Result<()> {
        match *words {
            ["set", key, ref value @ ..] => {
                let is_short = !key.starts_with("yarn.") && !key.starts_with("howdah.");
                let prefix = if is_short { "yarn.scheduler.capacity." } else { "" };
                self.conf.set(&format!("{prefix}{key}"), value.join(" "));
            }
            ["restart"] => self.restart().map_err(|cause| YARN.with(cause))?,
            ["refresh"] => {
                let replanned =
                    Plan::read(&self.conf).and_then(|plan| self.manager.scheduler.replan(plan));
                replanned.map_err(|cause| YARN.with(cause))?;
            }
            ["advance", time] => {
                let millis = Duration::parse(time).unwrap().as_millis() as u64;
                for step in (0..millis).step_by(1000).map(|passed| (millis - passed).min(1000)) {
                    self.manager.tick(step, self.manager.wall() + step as i64);
                    self.pump();
                }
            }
            ["node", name, memory] => {
                let node = self.nodes.entry(name.into()).or_default();
                let capability = Resource {
                    virtual_cores: options.number("cores").unwrap_or(16),
                    ..options.resource(memory)
                };
                let max_queued = options.number("queued").unwrap_or(0) as u32;
                node.registration = RegisterNode {
                    node_id: node_id(name),
                    capability,
                    max_queued,
                    ..Default::default()
                };
                (node.rack, node.session) =
                    (options.text("rack").unwrap_or("/default-rack".into()), None);
            }
            [verb @ ("silence" | "wake"), name] => match self.nodes.get_mut(name) {
                Some(node) => node.is_silent = verb == "silence",
                None => self.masters.get_mut(name).unwrap().is_silent = verb == "silence",
            },
            ["reboot", name] => {
                let ids = Vec::from_iter(self.nodes[name].containers.keys().copied());
                ids.into_iter().for_each(|id| self.end(id, 0));
                let node = self.nodes.get_mut(name).unwrap();
                (node.session, node.containers) = Default::default();
            }
            ["fault", name, ref fault @ ..] => {
                self.nodes.get_mut(name).unwrap().registration.health.fault = fault.join(" ")
            }
            ["exclude", ref names @ ..] => {
                let hosts = Hosts {
                    excluded: names.iter().map(|it| it.to_string()).collect(),
                    ..Hosts::default()
                };
                let decommission_timeout = options.number("seconds");
                let how =
                    decommission_timeout.map_or(Decommission::Normal, |_| Decommission::Graceful);
                self.manager.refresh_nodes(
                    hosts,
                    RefreshNodes { decommission_type: how.into(), decommission_timeout },
                );
            }
            ["label", name, label] => {
                let is_exclusive = options.text("lends").is_none();
                self.manager.add_labels(vec![NodeLabel { name: label.into(), is_exclusive }])?;
                let node_to_labels =
                    vec![LabelsOfNode { node_id: node_id(name), node_labels: vec![label.into()] }];
                self.manager.replace_labels(ReplaceLabelsOnNodes {
                    node_to_labels,
                    fail_on_unknown_nodes: true,
                })?;
            }
            ["submit", name, memory] => self.submit(name, options.resource(memory), options)?,
            ["ask", name, count, memory] => {
                self.ask(name, count.parse().unwrap(), options.resource(memory), options)
            }
            ["shun", name, place] => {
                self.next_call(name).blacklist_request.blacklist_additions.push(place.into())
            }
            ["exit", ref names @ ..] => {
                names.iter().for_each(|name| {
                    self.end(self.container(name), options.number("status").unwrap_or(0))
                });
            }
            ["release", ref names @ ..] => {
                let ids = Vec::from_iter(names.iter().map(|name| self.container(name)));
                self.next_call(names[0]).release.extend(ids);
            }
            [verb @ ("increase" | "decrease" | "promote" | "demote"), name, ref memory @ ..] => {
                let verbs = ["increase", "decrease", "promote", "demote"];
                let container_id = self.container(name);
                let version =
                    self.manager.scheduler.container(container_id).map_or(0, |it| it.version);
                self.next_call(name).update_requests.push(UpdateRequest {
                    container_id,
                    container_version: options.number("version").unwrap_or(version),
                    update_type: verbs.iter().position(|it| *it == verb).unwrap() as i32,
                    capability: memory.first().map(|memory| options.resource(memory)),
                    execution_type: None,
                });
            }
            ["finish", name] => {
                let final_application_status = FinalStatus::AppSucceeded.into();
                let verdict =
                    FinishApplicationMaster { final_application_status, ..Default::default() };
                self.manager.finish_master(self.masters[name].attempt.unwrap(), verdict)?;
            }
            ["kill", name] => self.manager.kill_for("owner", self.masters[name].id, "")?,
            ["move", name, queue] => self.manager.move_application(self.masters[name].id, queue)?,
            ["priority", name, to] => {
                _ = self.manager.set_priority(self.masters[name].id, to.parse().unwrap())?
            }
            ["show", name] => {
                let report = self.manager.report(self.manager.find(self.masters[name].id)?, "");
                let (state, usage) =
                    (report.yarn_application_state().as_str_name(), &report.app_resource_usage);
                let (used, reserved) =
                    (usage.used_resources.memory, usage.reserved_resources.memory);
                let said = report.diagnostics.lines().next().unwrap_or_default();
                self.told.push(
                    format!("{name} is {state} with {used}, reserving {reserved}. {said}")
                        .trim()
                        .into(),
                );
            }
            _ => panic!("{words:?} is not a command"),
        }
        Ok(())
    }

    fn submit(&mut self, name: &str, resource: Resource, options: &Options) -> Result<()> {
        let application_id = self.manager.new_application()?.application_id;
        let lifetime = |seconds: i32| Timeout { timeout: seconds.into(), ..Timeout::default() };
        let submission = Submission {
            application_id,
            queue: options.text("queue").unwrap_or_default(),
            priority: options.number("priority").map(|priority| Priority { priority }),
            resource: Some(resource),
            node_label_expression: options.text("label"),
            keep_containers_across_application_attempts: options.text("keeps").is_some(),
            application_timeouts: Vec::from_iter(options.number("seconds").map(lifetime)),
            ..Submission::default()
        };
        self.manager.submit(&options.text("user").unwrap_or("owner".into()), submission)?;
        self.masters.entry(name.into()).or_default().id = application_id;
        Ok(())
    }

    fn ask(&mut self, name: &str, num_containers: i32, capability: Resource, options: &Options) {
        let execution_type = options
            .text("opportunistic")
            .map_or(ExecutionType::Guaranteed, |_| ExecutionType::Opportunistic);
        let total = ResourceRequest {
            priority: Priority { priority: options.number("priority").unwrap_or(1) },
            resource_name: "*".into(),
            capability,
            num_containers,
            relax_locality: options.text("only").is_none(),
            node_label_expression: options.text("label"),
            execution_type_request: ExecutionRequest {
                execution_type: execution_type.into(),
                ..Default::default()
            },
            ..ResourceRequest::default()
        };
        let places = options.text("near").or(options.text("only")).unwrap_or_default();
        let at = |place: &str| ResourceRequest {
            resource_name: place.into(),
            relax_locality: true,
            ..total.clone()
        };
        let mut asks = Vec::from_iter(places.split_terminator(',').map(at));
        let master = self.masters.get_mut(name).unwrap();
        master.asks.retain(|ask| ask.priority != total.priority);
        asks.push(total);
        master.asks.extend(asks.clone());
        master.next.ask.extend(asks);
    }
}
