//! Puts load on any HDFS, for the benchmarks: `load CONF AUTHORITY WORK COUNT [REPLICAS]`.
//!
//! It prints the seconds that the work took. For `create`, `stat`, `open`, `list`, `rename` and
//! `delete`, 64 clients with a connection each make COUNT calls in all. `write` and `read` move
//! COUNT bytes in four files at once. `await` fails unless COUNT DataNodes serve.
//! `check` fails unless the namespace takes changes, and then looks at COUNT of the files that
//! `fill` made. `save` has an image written. `probe` takes commands.
//! `fill` and `report` are in `stand_ins`; `disk`, `direct`, `loopback` and `echo` in `bounds`.

mod bounds;
mod probe;
mod stand_ins;

use std::time::Instant;

use howdah_conf::Configuration;
use howdah_hdfs_client::proto::get_datanode_report::Which;
use howdah_hdfs_client::proto::{
    Complete, Create, Delete, GetBlockLocations, GetDatanodeReport, GetFileInfo, Permission,
    Rename, SaveNamespace,
};
use howdah_hdfs_client::{Client, CreateOptions};
use howdah_rpc::Request;
use tokio::task::JoinSet;

type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error + Send + Sync>>;

const CLIENTS: u64 = 64;
const STREAMS: u64 = 4;
const FOLDER_FILES: u64 = 100;

/// `getListing`, with the entries left encoded, as decoding them takes longer than serving them.
#[derive(prost::Message)]
struct List {
    #[prost(string, required, tag = "1")]
    src: String,
    #[prost(bytes = "vec", required, tag = "2")]
    start_after: Vec<u8>,
    #[prost(bool, required, tag = "3")]
    need_location: bool,
}

#[derive(prost::Message)]
struct Listed {
    #[prost(bytes = "bytes", optional, tag = "1")]
    dir_list: Option<bytes::Bytes>,
}

impl Request for List {
    const PROTOCOL: &'static str = GetFileInfo::PROTOCOL;
    const METHOD: &'static str = "getListing";
    type Response = Listed;
}

#[tokio::main(flavor = "current_thread")]
async fn main() -> Result {
    let args: Vec<String> = std::env::args().skip(1).collect();
    let [conf, authority, work, count, rest @ ..] = &args[..] else {
        return Err("usage: load CONF AUTHORITY WORK COUNT [REPLICAS]".into());
    };
    let (conf, count) = (Configuration::from_dir(conf.as_ref())?, count.parse::<u64>()?);
    let (start, mut tasks) = (Instant::now(), JoinSet::new());
    match work.as_str() {
        "fill" => stand_ins::fill(&conf, authority, count).await?,
        "await" => {
            let live = Client::new(&conf, authority)?
                .call(&GetDatanodeReport { r#type: Which::Live.into() })
                .await?
                .di;
            if live.iter().filter(|node| node.capacity() > 0).count() as u64 != count {
                return Err("some DataNodes are not there yet".into());
            }
        }
        "check" => stand_ins::check(&Client::new(&conf, authority)?, count).await?,
        "probe" => probe::run(&Client::new(&conf, authority)?).await?,
        "save" => _ = Client::new(&conf, authority)?.call(&SaveNamespace::default()).await?,
        "disk" | "direct" => bounds::disk(count, work == "direct")?,
        "echo" => bounds::echo(count).await?,
        "loopback" => bounds::loopback()?,
        "report" => stand_ins::report(&conf, authority).await?,
        "write" | "read" => {
            let replicas = rest.first().ok_or("give the number of replicas")?.parse()?;
            for number in 0..STREAMS {
                let (client, path) = (Client::new(&conf, authority)?, format!("/stream-{number}"));
                let stream = stream(client, work == "write", path, count / STREAMS, replicas);
                // A thread each, as in `bounds`.
                let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build()?;
                tasks.spawn_blocking(move || runtime.block_on(stream));
            }
        }
        _ => {
            for number in 0..CLIENTS {
                let (client, work) = (Client::new(&conf, authority)?, work.clone());
                tasks.spawn(async move {
                    for at in 0..count / CLIENTS {
                        call(&client, &work, number, at, count / CLIENTS).await?;
                    }
                    Ok(())
                });
            }
        }
    }
    tasks.join_all().await.into_iter().collect::<Result>()?;
    println!("{}", start.elapsed().as_secs_f64());
    Ok(())
}

fn create(src: &str, client_name: &str) -> Create {
    let (src, client_name, masked) = (src.into(), client_name.into(), Permission { perm: 0o644 });
    Create {
        src,
        client_name,
        masked,
        create_flag: 1,
        create_parent: true,
        replication: 3,
        block_size: 128 << 20,
        ..Create::default()
    }
}

/// Each client has files of its own, and checks every answer.
async fn call(client: &Client, work: &str, number: u64, at: u64, files: u64) -> Result {
    let folder = |at: u64| format!("/load/{number}/{}", at / FOLDER_FILES);
    let src = format!("{}/file-{at:015}", folder(at));
    let is_right = match work {
        "create" => {
            let client_name = format!("load-{number}");
            let file_id = client
                .call(&create(&src, &client_name))
                .await?
                .fs
                .and_then(|status| status.file_id);
            client.call(&Complete { src, client_name, last: None, file_id }).await?.result
        }
        "stat" => client.call(&GetFileInfo { src }).await?.fs.is_some(),
        "open" => client
            .call(&GetBlockLocations { src, offset: 0, length: 1 << 30 })
            .await?
            .locations
            .is_some(),
        "list" => {
            let src = folder(at * FOLDER_FILES % files);
            let listed = client.call(&List { src, ..List::default() }).await?.dir_list;
            listed.is_some_and(|entries| entries.len() > "file-".len() + 15)
        }
        "rename" => client.call(&Rename { dst: format!("{src}.done"), src }).await?.result,
        "delete" => client.call(&Delete { src: src + ".done", recursive: false }).await?.result,
        other => return Err(format!("there is no work {other}").into()),
    };
    if is_right {
        Ok(())
    } else {
        Err(format!("{work} failed for file {at} of client {number}").into())
    }
}

async fn stream(
    client: Client,
    writes: bool,
    path: String,
    mut left_bytes: u64,
    replicas: u16,
) -> Result {
    if writes {
        let mut piece = vec![0; 1 << 20];
        fastrand::fill(&mut piece);
        let mut writer = client
            .create(
                &path,
                &CreateOptions { replication: Some(replicas), ..CreateOptions::default() },
            )
            .await?;
        while left_bytes > 0 {
            let len = piece.len().min(left_bytes as usize);
            writer.write(&piece[..len]).await?;
            left_bytes -= len as u64;
        }
        return Ok(writer.close().await?);
    }
    let mut reader = client.open(&path).await?;
    while let len @ 1.. = reader.next().await?.len() {
        left_bytes = left_bytes.wrapping_sub(len as u64);
    }
    if left_bytes == 0 { Ok(()) } else { Err(format!("{path} has the wrong length").into()) }
}
