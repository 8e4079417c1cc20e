//! Our `.proto` files against the descriptors in Hadoop's jars.
//!
//! Our messages have their own names, so the two sides are walked together: from each method and
//! each message that travels alone, through the fields, by number.

use std::collections::BTreeSet;
use std::fs;

use anyhow::{Context, Result, ensure};
use protox::prost_reflect::{
    Cardinality, DescriptorPool, EnumDescriptor, FieldDescriptor, Kind, MessageDescriptor,
};

use super::Case;
use super::lab::Lab;
use crate::workspace;

const CLASSES: &str = "ipc.protobuf.RpcHeaderProtos ipc.protobuf.IpcConnectionContextProtos
    ipc.protobuf.ProtobufRpcEngine2Protos hdfs.protocol.proto.DataTransferProtos
    hdfs.protocol.proto.ClientNamenodeProtocolProtos hdfs.protocol.proto.ClientDatanodeProtocolProtos
    yarn.proto.ApplicationClientProtocol yarn.proto.ResourceManagerAdministrationProtocol
    yarn.proto.ApplicationMasterProtocol yarn.proto.ContainerManagementProtocol
    yarn.proto.MRClientProtocol yarn.proto.YarnSecurityTokenProtos ha.proto.HAServiceProtocolProtos";

/// Our name and Hadoop's, for each service and each message that no other holds.
const ROOTS: &[(&str, &str)] = &[
    ("rpc.CallHeader", "hadoop.common.RpcRequestHeaderProto"),
    ("rpc.MethodHeader", "hadoop.common.RequestHeaderProto"),
    ("rpc.ConnectionContext", "hadoop.common.IpcConnectionContextProto"),
    ("rpc.Sasl", "hadoop.common.RpcSaslProto"),
    ("rpc.ReplyHeader", "hadoop.common.RpcResponseHeaderProto"),
    ("ha.HAServiceProtocol", "hadoop.common.HAServiceProtocolService"),
    ("hdfs.ClientProtocol", "hadoop.hdfs.ClientNamenodeProtocol"),
    ("hdfs.ClientDatanodeProtocol", "hadoop.hdfs.ClientDatanodeProtocolService"),
    ("hdfs.ReadBlock", "hadoop.hdfs.OpReadBlockProto"),
    ("hdfs.WriteBlock", "hadoop.hdfs.OpWriteBlockProto"),
    ("hdfs.TransferBlock", "hadoop.hdfs.OpTransferBlockProto"),
    ("hdfs.BlockChecksum", "hadoop.hdfs.OpBlockChecksumProto"),
    ("hdfs.OpReply", "hadoop.hdfs.BlockOpResponseProto"),
    ("hdfs.ReadStatus", "hadoop.hdfs.ClientReadStatusProto"),
    ("hdfs.PacketHeader", "hadoop.hdfs.PacketHeaderProto"),
    ("hdfs.PipelineAck", "hadoop.hdfs.PipelineAckProto"),
    ("yarn.ApplicationClientProtocol", "hadoop.yarn.ApplicationClientProtocolService"),
    (
        "yarn.ResourceManagerAdministrationProtocol",
        "hadoop.yarn.ResourceManagerAdministrationProtocolService",
    ),
    ("yarn.ApplicationMasterProtocol", "hadoop.yarn.ApplicationMasterProtocolService"),
    ("yarn.ContainerManagementProtocol", "hadoop.yarn.ContainerManagementProtocolService"),
    ("yarn.HSClientProtocol", "hadoop.mapreduce.MRClientProtocolService"),
    ("yarn.MasterTokenId", "hadoop.yarn.AMRMTokenIdentifierProto"),
    ("yarn.NodeTokenId", "hadoop.yarn.NMTokenIdentifierProto"),
    ("yarn.ContainerTokenId", "hadoop.yarn.ContainerTokenIdentifierProto"),
];

/// Messages that Howdah reads and never sends, and so may lack required fields.
const ONLY_READ: &[&str] =
    &["hdfs.Encryption", "hdfs.Zone", "ha.TransitionToActive", "ha.TransitionToStandby"];

pub fn cases() -> Vec<Case> {
    // Not `tracker.proto`, which is spoken only between Howdah's own daemons.
    let yarn = ["client.proto", "master.proto", "containers.proto", "history.proto"];
    vec![
        Case::new("rpc", |lab| check(lab, "rpc", &["rpc.proto"])),
        Case::new("ha", |lab| check(lab, "ha", &["service.proto"])),
        Case::new("hdfs", |lab| check(lab, "hdfs-protocol", &["client.proto", "transfer.proto"])),
        Case::new("yarn", move |lab| check(lab, "yarn-protocol", &yarn)),
    ]
}

fn check(lab: &mut Lab, crate_name: &str, files: &[&str]) -> Result<()> {
    lab.java(&format!("Descriptors $HERE/descriptors {CLASSES}"))?;
    let theirs = DescriptorPool::decode(&*fs::read(lab.path("descriptors"))?)?;
    let folder = workspace::root().join("crates").join(crate_name).join("proto");
    let ours = DescriptorPool::from_file_descriptor_set(protox::compile(files, [folder])?)?;
    let mut walk = Walk::default();
    for (our_name, their_name) in ROOTS {
        if let Some(message) = ours.get_message_by_name(our_name) {
            walk.messages(&message, &theirs.get_message_by_name(their_name).context(*their_name)?);
        }
        let Some(service) = ours.get_service_by_name(our_name) else { continue };
        let their_service = theirs.get_service_by_name(their_name).context(*their_name)?;
        for method in service.methods() {
            match their_service.methods().find(|theirs| theirs.name() == method.name()) {
                Some(theirs) => {
                    walk.messages(&method.input(), &theirs.input());
                    walk.messages(&method.output(), &theirs.output());
                }
                None => walk.problems.push(format!("Hadoop has no method {}", method.full_name())),
            }
        }
    }
    let unreached = ours
        .all_messages()
        .filter(|message| !walk.seen.iter().any(|(name, _)| name == message.full_name()));
    walk.problems.extend(
        unreached.map(|message| format!("{} was compared with nothing", message.full_name())),
    );
    ensure!(walk.problems.is_empty(), "\n  {}", walk.problems.join("\n  "));
    Ok(())
}

#[derive(Default)]
struct Walk {
    seen: BTreeSet<(String, String)>,
    problems: Vec<String>,
}

impl Walk {
    fn messages(&mut self, ours: &MessageDescriptor, theirs: &MessageDescriptor) {
        if !self.seen.insert((ours.full_name().into(), theirs.full_name().into())) {
            return;
        }
        for field in ours.fields() {
            match theirs.get_field(field.number()) {
                Some(theirs) => self.fields(&field, &theirs),
                None => self.problems.push(format!(
                    "{} has no field for {}",
                    theirs.name(),
                    field.full_name()
                )),
            }
        }
        for field in theirs.fields().filter(|field| field.cardinality() == Cardinality::Required) {
            let sent = ours
                .get_field(field.number())
                .is_some_and(|ours| ours.cardinality() == Cardinality::Required);
            if !sent && !ONLY_READ.contains(&ours.full_name()) {
                self.problems.push(format!(
                    "{} does not require {}",
                    ours.full_name(),
                    field.full_name()
                ));
            }
        }
    }

    fn fields(&mut self, ours: &FieldDescriptor, theirs: &FieldDescriptor) {
        let plain = |name: &str| name.replace('_', "").to_lowercase();
        let compatible = match (ours.kind(), theirs.kind()) {
            (Kind::Message(ours), Kind::Message(theirs)) => {
                self.messages(&ours, &theirs);
                true
            }
            (Kind::Enum(ours), Kind::Enum(theirs)) => {
                self.enums(&ours, &theirs);
                true
            }
            (Kind::Bytes, Kind::String) | (Kind::Uint32, Kind::Enum(_)) => true,
            (ours, theirs) => ours == theirs,
        };
        let problem = if plain(ours.name()) != plain(theirs.name()) {
            "name"
        } else if !compatible || ours.is_list() != theirs.is_list() {
            "type"
        } else if ours.field_descriptor_proto().default_value.is_some()
            && ours.default_value() != theirs.default_value()
        {
            "default"
        } else {
            return;
        };
        self.problems.push(format!(
            "{} differs in its {problem} from {}",
            ours.full_name(),
            theirs.full_name()
        ));
    }

    fn enums(&mut self, ours: &EnumDescriptor, theirs: &EnumDescriptor) {
        for value in ours.values() {
            if theirs.get_value(value.number()).is_none_or(|theirs| theirs.name() != value.name()) {
                self.problems.push(format!(
                    "{} has no {} = {}",
                    theirs.full_name(),
                    value.name(),
                    value.number()
                ));
            }
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn each_kind_of_mismatch_is_found() {
        let folder = tempfile::tempdir().unwrap();
        let text = r#"syntax = "proto2";
            message Ours { enum E { A = 1; } optional bytes a_b = 1; optional int32 c = 2; optional int32 d = 3; optional E e = 4; optional int32 f = 9; }
            message Theirs { enum E { A = 2; } optional string aB = 1; optional int32 x = 2; optional sint32 d = 3; optional E e = 4; required int32 g = 5; }"#;
        fs::write(folder.path().join("a.proto"), text).unwrap();
        let pool = DescriptorPool::from_file_descriptor_set(
            protox::compile(["a.proto"], [folder.path()]).unwrap(),
        )
        .unwrap();
        let mut walk = Walk::default();
        walk.messages(
            &pool.get_message_by_name("Ours").unwrap(),
            &pool.get_message_by_name("Theirs").unwrap(),
        );
        let expected = [
            "Ours.c differs in its name from Theirs.x",
            "Ours.d differs in its type from Theirs.d",
            "Theirs.E has no A = 1",
            "Theirs has no field for Ours.f",
            "Ours does not require Theirs.g",
        ];
        assert_eq!(walk.problems, expected);
    }
}
