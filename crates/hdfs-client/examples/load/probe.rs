//! A client that makes one call for each line of its input, and prints a line for each: `yes`,
//! `no`, a mode, or `error` and why. `Probe.java` is the same on Hadoop's client.

use std::io::ErrorKind::{AlreadyExists, NotFound};

use howdah_hdfs_client::{Client, CreateOptions, Error};

use crate::Result;

pub async fn run(client: &Client) -> Result {
    for line in std::io::stdin().lines() {
        let answer = answer(client, &Vec::from_iter(line?.split(' '))).await;
        match answer {
            Ok(answer) => println!("{answer}"),
            Err(error) => match error.downcast_ref().map(Error::kind) {
                Some(AlreadyExists | NotFound) => println!("no"),
                _ => println!("error {}", error.to_string().replace('\n', " ")),
            },
        }
    }
    Ok(())
}

/// The bytes that a file of this length holds.
fn contents(length: &str) -> Result<Vec<u8>> {
    let length: usize = length.parse()?;
    Ok((0..length).map(|at| (at * 31 + at / 4099 + length) as u8).collect())
}

async fn answer(client: &Client, words: &[&str]) -> Result<String> {
    let is_done = match *words {
        ["mkdir", path, mode] => {
            client.mkdir(path, Some(mode.parse()?), true).await.map(|()| true)?
        }
        ["chmod", path, mode] => client.set_mode(path, mode.parse()?).await.map(|()| true)?,
        ["rename", from, to] => client.rename(from, to, false).await.map(|()| true)?,
        ["delete", path] => client.delete(path, false).await?,
        ["stat", path] => match client.status(path).await? {
            Some(status) => return Ok(status.permission.perm.to_string()),
            None => false,
        },
        ["write", path, length] => {
            let mut writer = client.create(path, &CreateOptions::default()).await?;
            writer.write(&contents(length)?).await?;
            writer.close().await.map(|()| true)?
        }
        ["read", path, length] => {
            let (mut reader, mut bytes) = (client.open(path).await?, Vec::new());
            while let piece @ [_, ..] = &reader.next().await?[..] {
                bytes.extend_from_slice(piece);
            }
            bytes == contents(length)?
        }
        _ => return Err("there is no such command".into()),
    };
    Ok(if is_done { "yes" } else { "no" }.into())
}
