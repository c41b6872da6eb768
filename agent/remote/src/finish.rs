//! The time, permissions and owner that an uploaded file gets.

use jiff::Timestamp;
use weir_api::Property;
use weir_api::prelude::*;
use weir_processors_files::shared::{Permissions, TIME_FORMAT};

#[derive(Clone, Copy, Default, PartialEq, Eq)]
pub struct Finish {
    pub modified: Option<Timestamp>,
    pub mode: Option<u32>,
    pub owner: Option<u32>,
    pub group: Option<u32>,
}

#[derive(Properties)]
pub(crate) struct Finishing {
    /// The file's time, such as `2024-02-03T04:05:06+0100`.
    #[property]
    last_modified_time: Option<Expr>,
    /// Its permissions, such as `644` or `rw-r--r--`.
    #[property]
    permissions: Option<Expr<Permissions>>,
}

#[derive(Properties, Default)]
pub struct Ownership {
    /// The number of the user who is to own the file.
    #[property]
    remote_owner: Option<Expr>,
    /// The number of its group.
    #[property]
    remote_group: Option<Expr>,
}

impl Finishing {
    pub fn of(&self, ownership: &Ownership, item: &Item) -> Result<Finish> {
        let text = |value: &Option<Expr>| {
            let text = value.as_ref().map(|value| value.text(item)).transpose()?;
            Result::<_>::Ok(text.map(|text| text.trim().to_owned()).filter(|text| !text.is_empty()))
        };
        let number = |value| text(value)?.map(|text| u32::parse(&text)).transpose().or_invalid("the owner or group");
        let modified = text(&self.last_modified_time)?.map(|text| Timestamp::strptime(TIME_FORMAT, text)).transpose();
        Ok(Finish {
            modified: modified.or_invalid("the last modified time")?,
            mode: self.permissions.as_ref().map(|mode| mode.get(item)).transpose()?.and_then(|mode| mode.0),
            owner: number(&ownership.remote_owner)?,
            group: number(&ownership.remote_group)?,
        })
    }
}
