//! For build scripts: compiles message definitions, and ties each request to its method.

use std::fmt::Write;

pub use prost_build::Config;
use prost_build::{Service, ServiceGenerator};

/// Gives the name on the wire of a service that Hadoop has too.
pub type WireName = fn(&str) -> Option<String>;

/// Compiles these files of the crate's `proto` folder.
pub fn compile(
    config: &mut Config,
    files: &[&str],
    wire_name: WireName,
) -> Result<(), Box<dyn std::error::Error>> {
    println!("cargo::rerun-if-changed=proto");
    let files = protox::compile(files, ["proto"])?;
    Ok(config.service_generator(Box::new(Requests(wire_name))).compile_fds(files)?)
}

struct Requests(WireName);

impl ServiceGenerator for Requests {
    fn generate(&mut self, service: Service, out: &mut String) {
        let protocol =
            self.0(&service.proto_name).unwrap_or_else(|| format!("howdah.{}", service.proto_name));
        for method in service.methods {
            let (request, response, name) =
                (method.input_type, method.output_type, method.proto_name);
            let _ = writeln!(
                out,
                "impl howdah_rpc::Request for {request} {{
                    const PROTOCOL: &'static str = {protocol:?};
                    const METHOD: &'static str = {name:?};
                    type Response = {response};
                }}"
            );
        }
    }
}
