//! A stand-in for a ResourceManager, a Java master and a history server, all on one port.
//!
//! | Application | Is |
//! |---|---|
//! | 1 | a running Java job |
//! | 2 | a Java job that has succeeded |
//! | 3 | a running job of Howdah's |
//! | 4 | a failed Spark application, with hostile text |
//! | 5 | a Java job that only the history server knows |

use std::fmt::Debug;
use std::sync::atomic::{AtomicBool, Ordering::Relaxed};
use std::sync::{Arc, mpsc};

use howdah_conf::Configuration;
use howdah_fs::{FileSystems, LocalFileSystem};
use howdah_rpc::net::{Network, Tcp};
use howdah_rpc::{Call, Request, Server, Service};
use howdah_yarn_client::logs::Store;
use howdah_yarn_protocol::exceptions::*;
use howdah_yarn_protocol::proto::*;
use howdah_yarn_protocol::{JOB_MASTER_PROTOCOL, Port};
use tokio::runtime::Runtime;

pub struct Cluster {
    pub conf: Configuration,
    pub file_systems: FileSystems,
    pub orders: mpsc::Receiver<String>,
    runtime: Option<Runtime>,
    _logs: tempfile::TempDir,
}

struct StandIn {
    port: u16,
    web: String,
    orders: mpsc::Sender<String>,
    /// What takes time is done when it is asked about for the second time.
    was_asked: AtomicBool,
    is_first_killed: AtomicBool,
}

impl Cluster {
    pub fn start() -> Self {
        let (mut conf, logs) = (Configuration::new(), tempfile::tempdir().unwrap());
        let runtime = tokio::runtime::Builder::new_multi_thread()
            .worker_threads(1)
            .enable_all()
            .build()
            .unwrap();
        let tcp = Tcp(howdah_security::Admission::new(&conf).unwrap());
        let [rpc, web] = [(); 2].map(|()| runtime.block_on(tcp.listen("127.0.0.1:0")).unwrap());
        for key in
            [Port::Client.key().name(), Port::Admin.key().name(), "mapreduce.jobhistory.address"]
        {
            conf.set(key, rpc.address());
        }
        conf.set(Port::Web.key().name(), web.address());
        conf.set("yarn.nodemanager.remote-app-log-dir", logs.path().display());

        let (sender, orders) = mpsc::channel();
        let stand_in = Arc::new(StandIn {
            port: rpc.address().port(),
            web: web.address().to_string(),
            orders: sender,
            was_asked: false.into(),
            is_first_killed: false.into(),
        });
        let protocols = [
            GetApplications::PROTOCOL,
            RefreshQueues::PROTOCOL,
            GetCounters::PROTOCOL,
            JOB_MASTER_PROTOCOL,
        ];
        let add = |server: Server, name| server.with(name, stand_in.clone());
        runtime.spawn(protocols.into_iter().fold(Server::new(&conf).unwrap(), add).serve(rpc));
        let pages = howdah_http::Server::new(&conf, vec![], Arc::new(Vec::new), crate::web::Web);
        runtime.spawn(pages.unwrap().serve(web));

        let file_systems =
            FileSystems::default().with("file", LocalFileSystem::new(&conf).unwrap());
        let store = Store::new(&conf, &file_systems).unwrap();
        let gather = |number, node: &str, serial, logs: &[(&str, &str)]| {
            let logs = logs
                .iter()
                .map(|(name, text)| Ok((name.to_string(), text.len() as u64, text.as_bytes())));
            let (id, node) = (container(number, serial), node.parse().unwrap());
            store
                .write("ada", id.application(), &node, |file| file.add(&id.to_string(), logs))
                .unwrap();
        };
        gather(2, "node1:8041", 1, &[("stderr", "all is well"), ("stdout", "")]);
        gather(2, "node1:80", 2, &[("syslog", "0123456789")]);
        gather(4, "node1:8041", 1, &[("stderr", "\x1b[2J\r\n")]);
        gather(5, "node1:8041", 2, &[("stderr", "long ago")]);
        Self { conf, file_systems, orders, runtime: Some(runtime), _logs: logs }
    }

    pub fn stop(&mut self) {
        self.runtime = None;
    }
}

fn container(id: i32, serial: i64) -> ContainerId {
    let application_id = ApplicationId { cluster_timestamp: 17, id };
    ContainerId { app_attempt_id: AttemptId { application_id, attempt_id: 1 }, id: serial }
}

fn node_id() -> NodeId {
    "node1:8041".parse().unwrap()
}

fn queue(path: &str, capacity: f32, child_queues: Vec<QueueReport>) -> QueueReport {
    QueueReport {
        queue_name: path.rsplit('.').next().unwrap().into(),
        queue_path: path.into(),
        capacity,
        maximum_capacity: 1.0,
        state: QueueState::QRunning.into(),
        child_queues,
        accessible_node_labels: vec!["*".into()],
        queue_statistics: QueueStatistics {
            num_apps_running: 2,
            allocated_memory_mb: 4096,
            ..Default::default()
        },
        preemption_disabled: Some(true),
        weight: -1.0,
        max_parallel_apps: 10,
        ..Default::default()
    }
}

/// In no order, as Apache's servers give them.
fn counters() -> Counters {
    let group = |name: &str, display_name: &str, names: &[&str]| {
        let counter = |(name, value): (&&str, i64)| {
            let value =
                Counter { name: name.to_string(), display_name: name.to_lowercase(), value };
            CounterEntry { key: name.to_string(), value }
        };
        let counters = names.iter().zip(1..).map(counter).collect();
        let value = CounterGroup { name: name.into(), display_name: display_name.into(), counters };
        CounterGroupEntry { key: name.into(), value }
    };
    let files = ["HDFS_BYTES_READ", "FILE_READ_OPS", "FILE_BYTES_WRITTEN"];
    let counter_groups = vec![
        group("mine", "Mine", &["B\n\t\tforged", "A"]),
        group(
            "org.apache.hadoop.mapreduce.TaskCounter",
            "Tasks",
            &["GC_TIME_MILLIS", "MAP_INPUT_RECORDS"],
        ),
        group("org.apache.hadoop.mapreduce.FileSystemCounter", "Files", &files),
    ];
    Counters { counter_groups }
}

impl StandIn {
    fn application(&self, id: ApplicationId) -> Result<ApplicationReport, howdah_rpc::Exception> {
        use {ApplicationState::*, FinalStatus::*};
        let (name, kind, state, verdict) = match id.id {
            1 if self.is_first_killed.load(Relaxed) => ("count", "MAPREDUCE", Finished, AppKilled),
            1 => ("count", "MAPREDUCE", Running, AppUndefined),
            2 => ("sort", "MAPREDUCE", Finished, AppSucceeded),
            3 => ("grep", "MAPREDUCE", Running, AppUndefined),
            4 => ("a\x1b]0;b\x07\tc\nd\u{202e}", "SPARK", Failed, AppFailed),
            _ => return Err(APPLICATION_NOT_FOUND.with(format_args!("{id} is not known"))),
        };
        let logs = if state == Running { LogStatus::LogNotStart } else { LogStatus::LogSucceeded };
        let used_resources = Resource::new(1024 * i64::from(id.id), 1);
        Ok(ApplicationReport {
            application_id: id,
            user: "ada".into(),
            queue: "default".into(),
            name: name.into(),
            host: "localhost".into(),
            rpc_port: if id.id == 1 { self.port.into() } else { -1 },
            yarn_application_state: state.into(),
            final_application_status: verdict.into(),
            tracking_url: "http://proxy/".into(),
            original_tracking_url: "N/A".into(),
            diagnostics: if id.id == 4 { "one\x1b[2J\r\n\ttwo" } else { "" }.into(),
            start_time: 1000,
            launch_time: 1000,
            progress: 0.125,
            application_type: kind.into(),
            application_tags: Vec::from_iter((id.id == 3).then(|| "howdah".into())),
            app_resource_usage: Usage {
                num_used_containers: id.id,
                used_resources,
                ..Default::default()
            },
            current_application_attempt_id: Some(container(id.id, 1).app_attempt_id),
            log_aggregation_status: Some(logs.into()),
            ..Default::default()
        })
    }

    fn attempt(&self, id: ApplicationId) -> Result<AttemptReport, howdah_rpc::Exception> {
        let master = container(self.application(id)?.application_id.id, 1);
        Ok(AttemptReport {
            application_attempt_id: master.app_attempt_id,
            yarn_application_attempt_state: AttemptState::AppAttemptRunning.into(),
            am_container_id: Some(master),
            ..Default::default()
        })
    }

    fn container(&self) -> ContainerReport {
        ContainerReport {
            container_id: container(1, 1),
            node_id: node_id(),
            creation_time: 1000,
            container_state: ContainerState::CRunning.into(),
            node_http_address: format!("http://{}", self.web),
            ..Default::default()
        }
    }

    fn node(&self) -> NodeReport {
        NodeReport {
            node_id: node_id(),
            http_address: self.web.clone(),
            rack_name: "/default-rack".into(),
            used: Resource::new(1024, 1),
            capability: Resource::new(8192, 4),
            num_containers: 1,
            node_state: NodeState::NsRunning.into(),
            node_labels: vec!["gpu".into()],
            node_utilization: Some(Utilization { pmem: 10, vmem: 20, cpu: 1.0 }),
            ..Default::default()
        }
    }

    fn order<R: Request + Debug>(&self, call: Call, reply: impl FnOnce(R) -> R::Response) {
        call.answer(|request: R| {
            self.orders.send(format!("{request:?}")).unwrap();
            Ok(reply(request))
        })
    }

    fn obey<R: Request + Debug>(&self, call: Call) {
        self.order::<R>(call, |_| Default::default())
    }

    fn answer_of_job(&self, call: Call) {
        let attempt =
            |job_id| TaskAttemptId { task_id: TaskId { job_id, ..Default::default() }, id: 0 };
        match call.method() {
            GetJobReport::METHOD => call.answer(|GetJobReport { job_id }| {
                let state = if job_id.id == 1 { JobState::JRunning } else { JobState::JSucceeded };
                let (job_state, user) = (state.into(), "ada".into());
                let report =
                    JobReport { job_id, job_state, user, map_progress: 1.0, ..Default::default() };
                Ok(JobReply { job_report: (job_id.id <= 5).then_some(report) })
            }),
            GetCounters::METHOD => {
                call.answer(|_: GetCounters| Ok(CountersReply { counters: Some(counters()) }))
            }
            GetTaskReports::METHOD => call.answer(|it: GetTaskReports| {
                let (task_state, successful_attempt) =
                    (TaskState::TsSucceeded.into(), Some(attempt(it.job_id)));
                let task = TaskReport { task_state, successful_attempt, ..Default::default() };
                Ok(TasksReply {
                    task_reports: Vec::from_iter((it.task_type() == TaskType::Map).then_some(task)),
                })
            }),
            GetTaskAttemptReport::METHOD => call.answer(|it: GetTaskAttemptReport| {
                let container_id = Some(container(it.task_attempt_id.task_id.job_id.id, 2));
                Ok(TaskAttemptReply {
                    task_attempt_report: TaskAttemptReport { container_id, ..Default::default() },
                })
            }),
            GetTaskAttemptCompletionEvents::METHOD => {
                self.order(call, |it: GetTaskAttemptCompletionEvents| {
                    let (attempt_id, map_output_server_address) =
                        (attempt(it.job_id), "node1:8041".into());
                    let event =
                        Completion { attempt_id, map_output_server_address, ..Default::default() };
                    CompletionsReply { completion_events: vec![event] }
                })
            }
            KillJob::METHOD => self.order(call, |_: KillJob| {
                self.is_first_killed.store(true, Relaxed);
                Empty {}
            }),
            KillTaskAttempt::METHOD => self.obey::<KillTaskAttempt>(call),
            FailTaskAttempt::METHOD => self.obey::<FailTaskAttempt>(call),
            _ => call.refuse(),
        }
    }
}

impl Service for StandIn {
    fn call(self: Arc<Self>, call: Call) {
        let is_done = || self.was_asked.fetch_not(Relaxed);
        match call.method() {
            GetApplicationReport::METHOD => {
                call.answer(|GetApplicationReport { application_id }| {
                    Ok(ApplicationReply { application_report: self.application(application_id)? })
                })
            }
            GetApplications::METHOD => call.answer(|wanted: GetApplications| {
                fn admits<T: PartialEq>(filter: &[T], values: &[T]) -> bool {
                    filter.is_empty() || values.iter().any(|value| filter.contains(value))
                }
                let all = (1..=4).flat_map(|id| self.application(container(id, 1).application()));
                let applications = all.filter(|it| {
                    admits(&wanted.application_states, &[it.yarn_application_state])
                        && admits(
                            &wanted.application_types,
                            std::slice::from_ref(&it.application_type),
                        )
                        && admits(&wanted.application_tags, &it.application_tags)
                });
                Ok(ApplicationsReply { applications: applications.collect() })
            }),
            GetApplicationAttempts::METHOD => {
                call.answer(|GetApplicationAttempts { application_id }| {
                    Ok(AttemptsReply { application_attempts: vec![self.attempt(application_id)?] })
                })
            }
            GetApplicationAttemptReport::METHOD => {
                call.answer(|it: GetApplicationAttemptReport| {
                    Ok(AttemptReply {
                        application_attempt_report: self
                            .attempt(it.application_attempt_id.application_id)?,
                    })
                })
            }
            GetContainers::METHOD => call.answer(|it: GetContainers| {
                let is_first = it.application_attempt_id.application_id.id == 1;
                Ok(ContainersReply {
                    containers: Vec::from_iter(is_first.then(|| self.container())),
                })
            }),
            GetContainerReport::METHOD => {
                call.answer(|it: GetContainerReport| match it.container_id.id {
                    1 => Ok(ContainerReply { container_report: self.container() }),
                    _ => Err(CONTAINER_NOT_FOUND.with("no such container")),
                })
            }
            GetClusterNodes::METHOD => call.answer(|it: GetClusterNodes| {
                let is_wanted = it.node_states().any(|state| state == NodeState::NsRunning);
                Ok(NodesReply { node_reports: Vec::from_iter(is_wanted.then(|| self.node())) })
            }),
            GetClusterMetrics::METHOD => call.answer(|GetClusterMetrics {}| {
                let cluster_metrics = ClusterMetrics {
                    num_node_managers: 1,
                    num_active_nms: 1,
                    ..Default::default()
                };
                Ok(MetricsReply { cluster_metrics })
            }),
            GetClusterNodeLabels::METHOD => call.answer(|GetClusterNodeLabels {}| {
                Ok(LabelsReply {
                    node_labels: vec![NodeLabel { name: "gpu".into(), is_exclusive: true }],
                })
            }),
            GetQueueInfo::METHOD => call.answer(|it: GetQueueInfo| {
                let night = queue("root.night", 0.75, vec![queue("root.night.load", 1.0, vec![])]);
                let root = queue("root", 1.0, vec![queue("root.default", 0.25, vec![]), night]);
                Ok(QueueReply { queue_info: (it.queue_name == "root").then_some(root) })
            }),
            GetGroupsForUser::METHOD => call.answer(|GetGroupsForUser { user }| {
                Ok(GroupsReply { groups: Vec::from_iter((user == "ada").then(|| "staff".into())) })
            }),
            ForceKillApplication::METHOD => self
                .order(call, |_: ForceKillApplication| KillReply { is_kill_completed: is_done() }),
            CheckForDecommissioningNodes::METHOD => {
                call.answer(|CheckForDecommissioningNodes {}| {
                    Ok(DecommissioningReply {
                        decommissioning_nodes: Vec::from_iter((!is_done()).then(node_id)),
                    })
                })
            }
            UpdateApplicationPriority::METHOD => {
                self.order(call, |it: UpdateApplicationPriority| PriorityReply {
                    application_priority: Priority {
                        priority: it.application_priority.priority.min(5),
                    },
                })
            }
            UpdateApplicationTimeouts::METHOD => {
                self.order(call, |it: UpdateApplicationTimeouts| TimeoutsReply {
                    application_timeouts: it.application_timeouts,
                })
            }
            RefreshQueues::METHOD => call.replier.fail(YARN.with("the capacities add up to 110")),
            MoveApplicationAcrossQueues::METHOD => self.obey::<MoveApplicationAcrossQueues>(call),
            FailApplicationAttempt::METHOD => self.obey::<FailApplicationAttempt>(call),
            SignalToContainer::METHOD => self.obey::<SignalToContainer>(call),
            RefreshNodes::METHOD => self.obey::<RefreshNodes>(call),
            UpdateNodeResource::METHOD => self.obey::<UpdateNodeResource>(call),
            AddToClusterNodeLabels::METHOD => self.obey::<AddToClusterNodeLabels>(call),
            RemoveFromClusterNodeLabels::METHOD => self.obey::<RemoveFromClusterNodeLabels>(call),
            ReplaceLabelsOnNodes::METHOD => self.obey::<ReplaceLabelsOnNodes>(call),
            _ => self.answer_of_job(call),
        }
    }
}
