//! Who is calling, and whether they may.
//!
//! [`Admission`] decides who may connect at all. Whoever is admitted may act under any
//! user name, as in Hadoop without Kerberos, and [`Groups`] gives that name its groups.
//!
//! Some ports also want a [`Token`], which a [`Secret`] has signed. Its holder proves that it has
//! the password by [`digest`], and hands it on in a file of [`Credentials`].

mod admission;
pub mod digest;
pub mod keys;
mod secret;
mod token;
mod users;

pub use admission::Admission;
pub use secret::Secret;
pub use token::{Credentials, Token};
pub use users::{Groups, current_user, process_user};
