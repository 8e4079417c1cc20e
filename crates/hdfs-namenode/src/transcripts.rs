//! Plays the stories in `transcripts/` on the core, with DataNodes that are maps.
//!
//! A story is paragraphs of commands, `----`, and what came of them. `UPDATE_TRANSCRIPTS=1` rewrites the latter.

use std::collections::BTreeMap;
use std::sync::Arc;
use std::time::Duration;

use howdah_conf::Configuration;
use howdah_hdfs_protocol::proto::{self, ReplicaState};

use crate::Result;
use crate::blocks::Need;
use crate::namespace::{Actor, BeginTerm, BlockId, Edit, Namespace, Op};
use crate::namesystem::Namesystem;
use crate::safe_mode::SafeMode;
use crate::settings::Settings;

type Replica = (u64, u64, ReplicaState);

#[derive(Default)]
struct Datanode {
    rack: String,
    session: Option<u64>,
    silent: bool,
    /// Stamp, length and state.
    replicas: BTreeMap<u64, Replica>,
}

struct Story {
    system: Namesystem,
    nodes: BTreeMap<String, Datanode>,
    term: u64,
    clock_secs: u64,
    backup: Vec<u8>,
    told: Vec<String>,
}

fn disks() -> Vec<proto::StorageReport> {
    vec![proto::StorageReport {
        storage_uuid: "disk".into(),
        capacity: Some(9999),
        remaining: Some(9999),
        ..Default::default()
    }]
}

fn short(id: u64) -> String {
    format!("b{}.{}", BlockId(id).row(), id >> 32)
}

impl Story {
    fn new() -> Self {
        let mut conf = Configuration::new();
        conf.set("dfs.namenode.fs-limits.min-block-size", 1);
        let system = Namesystem::new(Arc::new(Settings::new(&conf).unwrap()), 1);
        let mut story = Self {
            system,
            nodes: BTreeMap::new(),
            term: 0,
            clock_secs: 1_800_000_000,
            backup: Vec::new(),
            told: Vec::new(),
        };
        story.lead();
        story
    }

    fn lead(&mut self) {
        self.apply(Op::BeginTerm(BeginTerm {
            limits: self.system.settings.limits.clone(),
            ..Default::default()
        }))
        .unwrap();
        self.term += 1;
        self.system.lead(Some(self.term));
    }

    fn apply(&mut self, op: Op) -> Result<u64> {
        let (user, machine, time_millis) = ("u".into(), "host".into(), self.clock_secs * 1000);
        let mut edit = Edit { user, superuser: true, machine, time_millis, ..Edit::default() };
        match &op {
            Op::Append(request) => edit.silent_holder = self.system.silent_holder(&request.src),
            Op::AddBlock(request) => {
                edit.pipeline = self.system.choose_pipeline(Actor::NAMENODE, request, "")?
            }

            _ => {}
        }
        self.system.apply(&edit, &op)
    }

    fn send(&mut self, name: &str, replicas: &[(u64, Replica)], ends_full_report: bool) {
        let storage = proto::Replicas {
            storage_uuid: "disk".into(),
            ids: replicas.iter().map(|(id, _)| *id).collect(),
            generation_stamps: replicas.iter().map(|(_, replica)| replica.0).collect(),
            lengths_bytes: replicas.iter().map(|(_, replica)| replica.1).collect(),
            states: replicas.iter().map(|(_, replica)| replica.2.into()).collect(),
        };
        let (system, session) = (&mut self.system, self.nodes[name].session.unwrap_or(0));
        let report = proto::Report {
            session,
            storages: vec![storage],
            ends_full_report,
            failed_copies: Vec::new(),
        };
        let _ = system.blocks.report(&system.namespace, system.now, &report);
        system.review_safe_mode();
    }

    fn set(&mut self, name: &str, id: u64, replica: Replica) {
        let node = self.nodes.get_mut(name).unwrap();
        node.replicas.insert(id, replica);
        node.replicas.retain(|_, replica| replica.2 != ReplicaState::Deleted);
        if !node.silent {
            self.send(name, &[(id, replica)], false);
        }
    }

    fn beat(&mut self, name: &str) {
        let (system, node) = (&mut self.system, self.nodes.get_mut(name).unwrap());
        let beat = proto::Heartbeat {
            session: node.session.unwrap_or(u64::MAX),
            storages: disks(),
            ..Default::default()
        };
        let Ok(index) = system.blocks.heartbeat(system.now, system.term, beat) else {
            let id = proto::DatanodeId {
                ip_addr: name.into(),
                datanode_uuid: name.into(),
                ..Default::default()
            };
            let request = proto::Register { id, storages: disks(), ..Default::default() };
            node.session =
                system.blocks.register(system.now, system.term, request, node.rack.clone()).ok();
            let all: Vec<_> = node.replicas.clone().into_iter().collect();
            return self.send(name, &all, true);
        };
        let commands =
            system.blocks.commands(index, system.term, system.safe_mode == SafeMode::Off);
        for block in commands.deletions {
            self.told.push(format!("{name} deletes {}", short(block.id)));
            self.set(name, block.id, (0, 0, ReplicaState::Deleted));
        }
        for proto::Copy { block, targets } in commands.copies {
            for target in targets
                .iter()
                .map(|target| &target.id.datanode_uuid)
                .filter(|target| !self.nodes[*target].silent)
                .collect::<Vec<_>>()
            {
                self.told.push(format!("{name} copies {} to {target}", short(block.id)));
                self.set(target, block.id, self.nodes[name].replicas[&block.id]);
            }
        }
        for proto::Recovery { block, recovery_id, nodes, truncate_to_bytes, .. } in
            commands.recoveries
        {
            let names: Vec<_> = nodes.into_iter().map(|node| node.datanode_uuid).collect();
            let found = names
                .iter()
                .filter_map(|name| Some(self.nodes[name].replicas.get(&block.id)?.1))
                .min();
            let length_bytes = truncate_to_bytes.or(found).unwrap_or(0);
            names.iter().for_each(|name| {
                self.set(name, block.id, (recovery_id, length_bytes, ReplicaState::Finalized))
            });
            let block = proto::Block { id: block.id, generation_stamp: recovery_id, length_bytes };
            let outcome = self
                .apply(Op::CommitRecovery(proto::CommitRecovery { block, ..Default::default() }));
            self.told.push(format!(
                "{name} recovers {} at {length_bytes} bytes: {}",
                short(block.id),
                outcome.map_or_else(|error| error.message, |_| "ok".into())
            ));
        }
    }

    fn advance(&mut self, seconds: u64) {
        for _ in 0..seconds {
            self.clock_secs += 1;
            for name in self
                .nodes
                .iter()
                .filter(|(_, node)| !node.silent)
                .map(|(name, _)| name.clone())
                .collect::<Vec<_>>()
            {
                self.beat(&name);
            }
            self.system.tick(Duration::from_secs(1)).into_iter().for_each(|op| _ = self.apply(op));
            while self.system.blocks.sweep(&self.system.namespace) {}
        }
    }

    /// Writes the open last block on its nodes, and names it.
    fn stream(
        &mut self,
        path: &str,
        length_bytes: u64,
        state: ReplicaState,
    ) -> Result<proto::ExtendedBlock> {
        let namespace = &self.system.namespace;
        let block = namespace.last_block(namespace.look_up_file(Actor::NAMENODE, path)?).unwrap();
        let located = self.system.blocks.locate(namespace, block, 0, None);
        located.locs.iter().for_each(|node| {
            self.set(&node.id.datanode_uuid, block.id.0, (block.stamp.into(), length_bytes, state))
        });
        Ok(proto::ExtendedBlock { num_bytes: Some(length_bytes), ..located.b })
    }

    fn image(&self) -> Vec<u8> {
        let mut image = Vec::new();
        self.system.namespace.clone().save(&mut image).unwrap();
        image
    }

    fn perform(&mut self, words: &[&str]) -> Result<()> {
        let (word, client_name) =
            (words.get(1).map_or(String::new(), |word| (*word).into()), "c1".to_owned());
        let (src, number) = (word.clone(), |at: usize| words[at].parse::<u64>().unwrap());
        match words[0] {
            "node" => {
                self.nodes.entry(word).or_default().rack = words[2].into();
                self.advance(3);
            }
            "silence" | "revive" => {
                self.nodes.get_mut(&word).unwrap().silent = words[0] == "silence"
            }
            "advance" => self.advance(number(1)),
            // PATH BYTES REPLICAS
            "write" | "flush" => {
                let create = proto::Create {
                    src: src.clone(),
                    client_name: client_name.clone(),
                    create_flag: 1,
                    create_parent: true,
                    replication: number(3) as u32,
                    block_size: 100,
                    ..Default::default()
                };
                self.apply(Op::Create(create))?;
                self.apply(Op::AddBlock(proto::AddBlock {
                    src: src.clone(),
                    client_name: client_name.clone(),
                    ..Default::default()
                }))?;
                let closes = words[0] == "write";
                let last = Some(self.stream(
                    &src,
                    number(2),
                    if closes { ReplicaState::Finalized } else { ReplicaState::BeingWritten },
                )?);
                self.apply(match closes {
                    true => Op::Complete(proto::Complete { src, client_name, last, file_id: None }),
                    false => Op::Fsync(proto::Fsync {
                        src,
                        client: client_name,
                        last_block_length: Some(number(2) as i64),
                        file_id: None,
                    }),
                })?;
            }
            "append" => {
                _ = self.apply(Op::Append(proto::Append {
                    src,
                    client_name: words[2].into(),
                    flag: None,
                }))?
            }
            "renew" => self.system.renew_lease(&word),
            "truncate" => {
                _ = self.apply(Op::Truncate(proto::Truncate {
                    src,
                    new_length: number(2),
                    client_name,
                }))?
            }
            "setrep" => {
                _ = self.apply(Op::SetReplication(proto::SetReplication {
                    src,
                    replication: number(2) as u32,
                }))?
            }
            "delete" => _ = self.apply(Op::Delete(proto::Delete { src, recursive: true }))?,
            "decommission" => {
                _ = self.apply(Op::Decommission(proto::Decommission { node: word, undo: false }))?
            }
            "damage" => {
                for (id, (stamp, length_bytes, _)) in self.nodes[&word].replicas.clone() {
                    self.set(&word, id, (stamp, length_bytes, ReplicaState::Corrupt));
                }
            }
            "give-up" => self.system.blocks.give_up_future(&self.system.namespace),
            "failover" => self.lead(),
            "backup" => self.backup = self.image(),
            "restart" | "restore" => {
                let image = if words[0] == "restart" { self.image() } else { self.backup.clone() };
                self.system = Namesystem::new(self.system.settings.clone(), self.term);
                self.system.restore(Namespace::load(&mut &image[..]).unwrap());
                assert!(self.image() == image, "an image loads as it was saved");
                self.lead();
            }
            "show" => {
                let namespace = &self.system.namespace;
                let file = namespace.look_up_file(Actor::NAMENODE, &src)?;
                let blocks = namespace.blocks_backwards(file).map(|block| {
                    let located = self.system.blocks.locate(namespace, block, 0, None);
                    let mut names: Vec<_> =
                        located.locs.iter().map(|node| node.id.datanode_uuid.as_str()).collect();
                    names.sort_unstable();
                    format!(
                        "{} {} bytes on [{}]{}",
                        short(block.id.0),
                        block.length_bytes,
                        names.join(" "),
                        if located.corrupt { " corrupt" } else { "" }
                    )
                });
                let state =
                    if namespace.open_files.contains_key(&file) { "open" } else { "closed" };
                self.told.push(format!("{src} {state}: {}", blocks.collect::<Vec<_>>().join(", ")));
            }
            "health" => {
                let (blocks, mode) = (&self.system.blocks, self.system.safe_mode);
                let nodes = blocks
                    .nodes
                    .all()
                    .iter()
                    .filter(|node| !node.is_live() || !node.is_in_service());
                let nodes: Vec<_> = nodes
                    .map(|node| {
                        format!(
                            "{} {}",
                            node.id.datanode_uuid,
                            if node.is_live() { node.admin.as_str_name() } else { "DEAD" }
                        )
                    })
                    .collect();
                let [endangered, low, rack, trim, missing, _] =
                    Need::ALL.map(|need| blocks.count(need));
                self.told.push(format!(
                    "safe mode {mode:?}; lacking {}, to trim {trim}, missing {missing}; {nodes:?}",
                    endangered + low + rack
                ));
            }
            other => panic!("there is no command {other}"),
        }
        Ok(())
    }
}

#[test]
fn every_story_goes_as_written() {
    for entry in std::fs::read_dir(concat!(env!("CARGO_MANIFEST_DIR"), "/transcripts")).unwrap() {
        let (path, mut story) = (entry.unwrap().path(), Story::new());
        let written = std::fs::read_to_string(&path).unwrap();
        let play = |paragraph: &str| {
            let commands = paragraph.split("----").next().unwrap().trim_end();
            for line in commands.lines().filter(|line| !line.starts_with('#')) {
                if let Err(error) = story.perform(&line.split(' ').collect::<Vec<_>>()) {
                    story.told.push(format!("{}: {error}", error.simple_name()));
                }
            }
            format!(
                "{commands}\n----\n{}",
                story.told.drain(..).map(|line| line + "\n").collect::<String>()
            )
        };
        let played = written.split("\n\n").map(play).collect::<Vec<_>>().join("\n");
        if std::env::var_os("UPDATE_TRANSCRIPTS").is_some() {
            std::fs::write(&path, &played).unwrap();
        } else {
            assert!(played == written, "{} now goes:\n{played}", path.display());
        }
    }
}
