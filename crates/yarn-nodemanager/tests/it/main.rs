//! A NodeManager in this process, with real containers, under a stand-in ResourceManager.

mod containers;
mod files;
mod manager;
mod restarts;
mod rig;
mod serving;

/// The node runs this executable again as each container's keeper, with this test's name first.
#[test]
fn keep_container() {
    let was_asked = std::env::var_os("HOWDAH_CONTAINER_STATE").is_some();
    assert_eq!(howdah_yarn_nodemanager::keep_container_if_asked().is_some(), was_asked);
}
