//! Compiles the message definitions.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let mut config = howdah_rpc_build::Config::new();
    for id in ["AttemptId", "ContainerId", "NodeId"] {
        config.message_attribute(format!(".yarn.{id}"), "#[derive(PartialOrd, Ord)]");
    }
    let files =
        ["client.proto", "master.proto", "containers.proto", "history.proto", "tracker.proto"];
    howdah_rpc_build::compile(&mut config, &files, |name| {
        let package = match name {
            "ResourceTracker" => return None,
            "ResourceManagerAdministrationProtocol" => "yarn.server.api",
            "HSClientProtocol" => "mapreduce.v2.api",
            _ => "yarn.api",
        };
        Some(format!("org.apache.hadoop.{package}.{name}PB"))
    })
}
