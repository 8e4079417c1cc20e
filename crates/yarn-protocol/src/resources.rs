//! Sizes of containers, and the places of their files.

use std::fmt;

use howdah_fs::Path;

use crate::proto::{Resource, Url};

impl Resource {
    /// One with no named resources.
    pub fn new(memory_mib: i64, vcores: i32) -> Self {
        Self { memory: memory_mib, virtual_cores: vcores, resource_value_map: Vec::new() }
    }
}

/// As Hadoop prints it: `<memory:1024, vCores:1, disks: 2>`.
impl fmt::Display for Resource {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        write!(f, "<memory:{}, vCores:{}", self.memory, self.virtual_cores)?;
        for named in &self.resource_value_map {
            if named.value != 0 && !["memory-mb", "vcores"].contains(&&*named.key) {
                write!(f, ", {}: {}{}", named.key, named.value, named.units())?;
            }
        }
        f.write_str(">")
    }
}

impl From<&Path> for Url {
    fn from(path: &Path) -> Self {
        let authority = path.authority();
        let with_port = authority.rsplit_once(':').and_then(|(a, b)| Some((a, b.parse().ok()?)));
        let (host, port) = with_port.unwrap_or((authority, -1));
        Self {
            scheme: path.scheme().map(Into::into),
            host: (!host.is_empty()).then(|| host.into()),
            port,
            file: path.as_std().to_string_lossy().into(),
            user_info: None,
        }
    }
}

impl From<&Url> for Path {
    fn from(url: &Url) -> Self {
        let user = url.user_info.as_ref().map_or_default(|user| format!("{user}@"));
        let port = if url.port > 0 { format!(":{}", url.port) } else { String::new() };
        let root = (url.scheme.as_ref())
            .map_or_default(|scheme| format!("{scheme}://{user}{}{port}/", url.host()));
        Path::new(&root).with_path(url.file.clone().into())
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_path_survives_being_a_url() {
        for text in ["hdfs://a:8020/x y", "hdfs://service/x", "file:/x:/y", "/x"] {
            assert_eq!(Path::from(&Url::from(&Path::new(text))), Path::new(text));
        }
        assert_eq!(Url::from(&Path::new("hdfs://service/x")).port, -1);
    }
}
