//! Paths as Hadoop writes them: `scheme://authority/path`, with no escaping.

use std::ffi::OsStr;
use std::fmt;
use std::path::{Component, PathBuf};
use std::sync::Arc;

/// The name of a file or folder, with or without a scheme.
#[derive(Clone, Debug, PartialEq, Eq, serde::Serialize, serde::Deserialize)]
pub struct Path {
    /// The scheme and the authority.
    origin: Option<Arc<(String, String)>>,
    path: PathBuf,
}

impl Path {
    /// Parses `text`. A colon starts a scheme only when a slash follows it.
    pub fn new(text: &str) -> Self {
        let is_scheme = |name: &str| {
            name.starts_with(|c: char| c.is_ascii_alphabetic())
                && name.chars().all(|c| c.is_ascii_alphanumeric() || "+-.".contains(c))
        };
        let Some((scheme, rest)) =
            text.split_once(':').filter(|(name, rest)| is_scheme(name) && rest.starts_with('/'))
        else {
            return Self { origin: None, path: text.into() };
        };
        let (authority, path) = match rest.strip_prefix("//") {
            Some(rest) => rest.find('/').map_or((rest, "/"), |slash| rest.split_at(slash)),
            None => ("", rest),
        };
        Self {
            origin: Some(Arc::new((scheme.to_ascii_lowercase(), authority.into()))),
            path: path.into(),
        }
    }

    /// A path on this machine, whatever the default file system is.
    pub fn local(path: impl Into<PathBuf>) -> Self {
        Self::new("file:/").with_path(path.into())
    }

    /// The scheme, if the path has one.
    pub fn scheme(&self) -> Option<&str> {
        self.origin.as_deref().map(|(scheme, _)| scheme.as_str())
    }

    /// Whether it is a `file:` path.
    pub fn is_local(&self) -> bool {
        self.scheme() == Some("file")
    }

    /// The host and port, or nothing.
    pub fn authority(&self) -> &str {
        self.origin.as_deref().map_or("", |(_, authority)| authority)
    }

    /// The path without its scheme and authority.
    pub fn as_std(&self) -> &std::path::Path {
        &self.path
    }

    /// The last component, or nothing for a root.
    pub fn name(&self) -> &OsStr {
        self.path.file_name().unwrap_or_default()
    }

    /// Whether jobs skip it: its name starts with `_` or `.`.
    pub fn is_hidden(&self) -> bool {
        matches!(self.name().as_encoded_bytes().first(), Some(b'_' | b'.'))
    }

    /// The folder above.
    pub fn parent(&self) -> Option<Self> {
        self.path.parent().map(|parent| self.with_path(parent.into()))
    }

    /// A path below this one.
    pub fn join(&self, name: impl AsRef<std::path::Path>) -> Self {
        self.with_path(self.path.join(name))
    }

    /// The path as seen from the absolute path `base`, whose scheme and authority it takes.
    /// As in Hadoop, `.`, `..` and spare slashes are removed by spelling alone.
    pub fn resolved_from(&self, base: &Self) -> Self {
        let mut resolved = PathBuf::new();
        for component in base.path.components().chain(self.path.components()) {
            match component {
                Component::CurDir => {}
                Component::ParentDir => drop(resolved.pop()),
                other => resolved.push(other),
            }
        }
        base.with_path(resolved)
    }

    /// Whether it is `folder`, or below it.
    pub fn starts_with(&self, folder: &Self) -> bool {
        self.origin == folder.origin && self.path.starts_with(&folder.path)
    }

    /// What stands before the path in its URI: `hdfs://host:8020`, `file:` or nothing.
    pub fn origin(&self) -> String {
        match (self.scheme(), self.authority()) {
            (None, _) => String::new(),
            (Some(scheme), "") => format!("{scheme}:"),
            (Some(scheme), authority) => format!("{scheme}://{authority}"),
        }
    }

    /// The path with its scheme, as Hadoop prints it: `file:/data/a.txt`.
    pub fn to_uri(&self) -> String {
        self.origin() + &self.path.to_string_lossy()
    }

    /// Another path with the same scheme and authority.
    pub fn with_path(&self, path: PathBuf) -> Self {
        Self { origin: self.origin.clone(), path }
    }
}

macro_rules! conversions {
    ($($type:ty => $convert:expr),*) => {$(
        impl From<$type> for Path {
            fn from(path: $type) -> Self {
                $convert(path)
            }
        }
    )*};
}

// Text may be a URI, or mean the default file system. Rust's own paths are always local.
conversions!(&str => Path::new, &String => Path::new, String => |text: String| Path::new(&text), &Path => Path::clone);
conversions!(&std::path::Path => Path::local, PathBuf => Path::local, &PathBuf => Path::local);

/// Local paths are shown as a shell takes them.
impl fmt::Display for Path {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        match (self.scheme(), self.authority()) {
            (Some("file"), "") => self.path.display().fmt(f),
            _ => f.write_str(&self.to_uri()),
        }
    }
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn schemes_and_authorities() {
        for (text, uri) in [
            ("file:///a/b", "file:/a/b"),
            ("file:/a", "file:/a"),
            ("HDFS://nn:8020/a", "hdfs://nn:8020/a"),
            ("hdfs://nn", "hdfs://nn/"),
            ("log-12:30:00.txt", "log-12:30:00.txt"),
        ] {
            assert_eq!(Path::new(text).to_uri(), uri);
        }
        assert_eq!(Path::new("a:b").scheme(), None);
    }

    #[test]
    fn resolving_goes_by_spelling() {
        let home = Path::new("hdfs://nn/user/ann");
        for (text, path) in
            [(".", "/user/ann"), ("../b//c/", "/user/b/c"), ("/../a/./b", "/a/b"), ("hdfs:/", "/")]
        {
            assert_eq!(Path::new(text).resolved_from(&home).to_uri(), format!("hdfs://nn{path}"));
        }
    }
}
