//! The configuration keys of racks.

howdah_conf::keys! {
    /// A program that is given a node's address, and prints its rack.
    TOPOLOGY_SCRIPT: String = "net.topology.script.file.name", default "", formerly "topology.script.file.name";
    /// A file whose lines each have a host, or host and port, and its rack.
    TOPOLOGY_TABLE: String = "net.topology.table.file.name", default "";
}
