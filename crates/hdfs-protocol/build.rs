//! Compiles the message definitions.

fn main() -> Result<(), Box<dyn std::error::Error>> {
    let files = ["client.proto", "transfer.proto", "datanode.proto", "admin.proto"];
    howdah_rpc_build::compile(&mut howdah_rpc_build::Config::new(), &files, |name| {
        let is_hadoops = ["ClientProtocol", "ClientDatanodeProtocol"].contains(&name);
        is_hadoops.then(|| format!("org.apache.hadoop.hdfs.protocol.{name}"))
    })
}
