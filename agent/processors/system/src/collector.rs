//! Makes content of a program's whole output, without blocking the actors on the disk.

use std::io::{self, Write};

use weir_api::{Content, Contents, LARGE_CONTENT, blocking};

use crate::process::Process;

pub async fn collect(process: &mut Process, contents: &Contents) -> io::Result<Content> {
    let (mut writer, mut pending) = (contents.writer(), Vec::new());
    while process.read(&mut pending).await? {
        if pending.len() > LARGE_CONTENT {
            let written;
            (written, writer, pending) = blocking(move || (writer.write_all(&pending), writer, pending)).await;
            written?;
            pending.clear();
        }
    }
    if writer.is_empty() {
        return Ok(pending.into());
    }
    blocking(move || writer.write_all(&pending).and_then(|()| writer.finish())).await
}
