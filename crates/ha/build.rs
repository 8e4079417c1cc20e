//! Compiles the message definitions.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = ["service.proto", "group.proto"];
    howdah_rpc_build::compile(&mut howdah_rpc_build::Config::new(), &files, |name| {
        (name == "HAServiceProtocol").then(|| format!("org.apache.hadoop.ha.{name}"))
    })
}
