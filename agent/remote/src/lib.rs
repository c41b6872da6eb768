//! What the processors for FTP and SFTP share: listing, fetching, getting and putting, over a [`Remote`] file system.
//!
//! A protocol implements [`Dialer`] and [`Remote`]. Each of its processors embeds one group of properties from here, and
//! calls that group's `task`.

#![allow(async_fn_in_trait, reason = "a processor stays on one thread, so its futures need not be `Send`")]

mod fetch;
mod finish;
mod get;
mod list;
mod path;
mod put;
mod remote;
mod server;
mod streams;
mod walk;

pub use fetch::{Fetch, FetchRoutes};
pub use finish::{Finish, Ownership};
pub use get::Get;
pub use list::{Bounds, List};
pub use put::{Put, PutExtras, PutRoutes};
pub use remote::{Facts, Fault, Kind, Outcome, Remote, RemoteFile};
pub use server::{Dialer, Server, Target};
pub use streams::{Download, Upload};
