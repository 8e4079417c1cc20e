//! High availability, as operators meet it. It is the same for NameNodes and ResourceManagers.
//!
//! [`proto`] has the calls, which the `consensus` crate serves. [`Masters`] makes them, and runs
//! the commands that `hdfs haadmin` and `yarn rmadmin` share.

mod backup;
mod commands;
mod masters;

pub use commands::{USAGE, is_command};
pub use masters::Masters;

/// The messages, generated from the files in `proto/`.
#[allow(missing_docs)]
pub mod proto {
    include!(concat!(env!("OUT_DIR"), "/ha.rs"));
}

use std::net::{ToSocketAddrs, UdpSocket};

/// Every error here ends a command, and is only read by a person.
pub type Result<T = ()> = std::result::Result<T, Box<dyn std::error::Error>>;

/// More would only slow every write.
const MAX_MEMBERS: usize = 9;

/// Whether a group may have so many members. If not, says what is accepted.
pub fn check_size(members: usize) -> std::result::Result<(), &'static str> {
    match members {
        2 => {
            Err("one member, or from three to nine. Two survive no failure, since each needs the \
                  other for a majority; add a third, which can run where a JournalNode or ZooKeeper did")
        }
        1..=MAX_MEMBERS => Ok(()),
        _ => Err("one member, or from three to nine"),
    }
}

/// Of members that each have a name and an address, the place of the one that `name` gives.
/// With no name, as in Hadoop, it is the only one whose host is this machine. If there is none,
/// says what is accepted for `key`.
pub fn own_place(
    members: &[(String, String)],
    key: &str,
    name: &str,
) -> std::result::Result<usize, String> {
    let is_here = |address: &str| {
        let mut found = address.to_socket_addrs().into_iter().flatten();
        found.any(|address| UdpSocket::bind((address.ip(), 0)).is_ok())
    };
    let is_it = |&place: &usize| match (members.len(), name.trim()) {
        (1, _) => true,
        (_, "") => is_here(&members[place].1),
        (_, name) => members[place].0 == name,
    };
    let mut places = (0..members.len()).filter(is_it);
    places.next().filter(|_| places.next().is_none()).ok_or_else(|| {
        let names = Vec::from_iter(members.iter().map(|(name, _)| name.as_str()));
        format!("one of {}, as in -D {key}={}", names.join(", "), names.first().unwrap_or(&""))
    })
}

#[test]
fn a_member_is_known_by_its_name_or_else_by_its_host() {
    let members = |hosts: [&str; 3]| {
        Vec::from_iter((1..).zip(hosts).map(|(at, host)| (format!("m{at}"), format!("{host}:1"))))
    };
    let apart = members(["192.0.2.1", "127.0.0.1", "192.0.2.3"]);
    assert_eq!(
        ["", " m3", "m4"].map(|name| own_place(&apart, "id", name).ok()),
        [Some(1), Some(2), None]
    );
    let refusal = own_place(&members(["127.0.0.1"; 3]), "id", "").unwrap_err();
    assert_eq!(refusal, "one of m1, m2, m3, as in -D id=m1");
}
