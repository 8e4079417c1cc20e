//! The Java classes by which YARN tells its failures apart. [`Class`] has the general ones.
#![allow(missing_docs)]

use howdah_rpc::Class;

macro_rules! classes {
    ($($name:ident = $class:literal;)*) => {$(
        pub const $name: Class = Class(concat!("org.apache.hadoop.yarn.exceptions.", $class));
    )*};
}

classes! {
    YARN = "YarnException";
    APPLICATION_NOT_FOUND = "ApplicationNotFoundException";
    ATTEMPT_NOT_FOUND = "ApplicationAttemptNotFoundException";
    CONTAINER_NOT_FOUND = "ContainerNotFoundException";
    MASTER_NOT_REGISTERED = "ApplicationMasterNotRegisteredException";
    INVALID_MASTER_REQUEST = "InvalidApplicationMasterRequestException";
    INVALID_RESOURCE_REQUEST = "InvalidResourceRequestException";
    INVALID_LABEL_REQUEST = "InvalidLabelResourceRequestException";
    INVALID_RELEASE = "InvalidContainerReleaseException";
    FEATURE_NOT_ENABLED = "YARNFeatureNotEnabledException";
    INVALID_AUX_SERVICE = "InvalidAuxServiceException";
    INVALID_CONTAINER = "InvalidContainerException";
    NODE_NOT_READY = "NMNotYetReadyException";
}

pub const NODE_NOT_REGISTERED: Class = Class("howdah.NodeNotRegisteredException");
/// The node may not join: it is excluded, or too small.
pub const NODE_REFUSED: Class = Class("howdah.NodeRefusedException");
