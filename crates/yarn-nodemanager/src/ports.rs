//! The node's three ports, and its name.

use std::io;
use std::time::Duration;

use howdah_conf::{Configuration, Key};
use howdah_rpc::Backoff;
use howdah_rpc::net::{Listener, Network};

use crate::settings::Settings;
use crate::store::NodeRecord;
use crate::{Error, keys};

const USUAL_WEB_PORT: u16 = 8042;
const RELEASE_TIME: Duration = Duration::from_secs(2);

/// Listens where the node did before. A keeper that is being started holds the old socket for a moment.
pub async fn listen_again(network: &dyn Network, address: &str) -> io::Result<Listener> {
    let mut backoff = Backoff::new(RELEASE_TIME);
    loop {
        match network.listen(address).await {
            Err(error) if error.kind() == io::ErrorKind::AddrInUse && backoff.pause().await => {}
            listening => return listening,
        }
    }
}

pub struct Ports {
    /// The node's name.
    pub host: String,
    pub calls: Listener,
    pub web: Listener,
    pub shuffle: Option<Listener>,
}

impl Ports {
    pub async fn bind(
        conf: &Configuration,
        network: &dyn Network,
        settings: &Settings,
        old: &NodeRecord,
    ) -> Result<Self, Error> {
        let specific = |host: &str| {
            Some(host.trim().to_owned()).filter(|it| !["", "0.0.0.0"].contains(&&**it))
        };
        let (name, bind_host) = (specific(&conf.get(&keys::HOST)?), conf.get(&keys::BIND_HOST)?);
        let parse = |key: &Key<String>, usual_port| {
            let text = conf.get(key)?;
            let (host, port) = match text.trim().rsplit_once(':') {
                Some((host, port)) => {
                    (host, port.parse().map_err(|_| conf.reject(key, "HOST:PORT"))?)
                }
                None => (text.trim(), usual_port),
            };
            Ok::<(String, u16), Error>((
                Some(host)
                    .filter(|it| !it.is_empty())
                    .or(name.as_deref())
                    .unwrap_or("0.0.0.0")
                    .into(),
                port,
            ))
        };
        let listen = async |(host, port): (String, u16), which: usize, key| {
            let host = Some(bind_host.trim()).filter(|it| !it.is_empty()).unwrap_or(&host);
            // Masters and reducers go on calling the port that they were told.
            if let (0, Some(last)) = (port, old.ports.get(which))
                && let Ok(listener) = listen_again(network, &format!("{host}:{last}")).await
            {
                return Ok(listener);
            }
            let address = format!("{host}:{port}");
            network.listen(&address).await.map_err(|cause| Error::Listen { address, key, cause })
        };
        let (host, port) = parse(&keys::ADDRESS, 0)?;
        let calls = listen((host.clone(), port), 0, keys::ADDRESS.name()).await?;
        let web =
            listen(parse(&keys::WEB_ADDRESS, USUAL_WEB_PORT)?, 1, keys::WEB_ADDRESS.name()).await?;
        let shuffle = match settings.shuffle_port {
            Some(port) => Some(listen((host.clone(), port), 2, keys::SHUFFLE_PORT.name()).await?),
            None => None,
        };
        let is_local = calls.address().ip() == std::net::Ipv4Addr::LOCALHOST;
        let host = (name.clone().or(is_local.then(|| "localhost".into())).or(specific(&host)))
            .unwrap_or_else(|| rustix::system::uname().nodename().to_string_lossy().into());
        Ok(Self { host, calls, web, shuffle })
    }

    pub fn numbers(&self) -> Vec<u32> {
        let all = [&self.calls, &self.web].into_iter().chain(&self.shuffle);
        all.map(|listener| listener.address().port().into()).collect()
    }
}
