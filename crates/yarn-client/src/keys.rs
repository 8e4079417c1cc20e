//! The configuration keys of YARN's clients.

use std::time::Duration;

howdah_conf::keys! {
    /// How long a client or a master waits for a ResourceManager that has stopped answering. One that never answered is not waited for.
    PATIENCE: Duration = "yarn.resourcemanager.connect.max-wait.ms", default "900000";
    /// How long a master waits for a NodeManager that does not answer.
    NODE_PATIENCE: Duration = "yarn.client.nodemanager-connect.max-wait-ms", default "20000";
}
