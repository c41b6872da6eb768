use std::path::Path;

use weir_api::prelude::*;
use weir_api::{ErrorKind, Property, ValueInfo};
use weir_processors_files::{Place, Rendition};
use weir_record::{Reader, ReaderService, Writer, WriterService};

use crate::write::Options;

/// Writes the records of each FlowFile to a Parquet file on the local file system, named by its `filename` attribute.
///
/// The file is made as by `ParquetRecordSetWriter`, and written as by `PutFile`: it appears whole or not at all, and
/// survives a power cut once it counts as delivered. The FlowFile goes on with its own content.
#[derive(Processor)]
#[processor(input = required)]
#[route(success, "The file is on disk.", role = done)]
#[route(retry, "The file cannot be written now.")]
#[route(failure, "The records cannot be read or stored, or the name is not allowed or is taken by another file.")]
#[writes("filename", "The file's name, without any directory.")]
#[writes("absolute.hdfs.path", "The file's directory.")]
#[writes("hadoop.file.url", "`file:` and the file's path.")]
#[writes("record.count", "The number of records.")]
#[refused("Hadoop Configuration Resources", "only the local file system is supported")]
#[refused("Additional Classpath Resources", "no Java code is run")]
#[refused("Kerberos User Service", "only the local file system is supported")]
#[refused("Kerberos Credentials Service", "only the local file system is supported")]
#[refused("Kerberos Principal", "only the local file system is supported")]
#[refused("Kerberos Keytab", "only the local file system is supported")]
#[refused("Kerberos Password", "only the local file system is supported")]
#[inert("Kerberos Relogin Period", "nothing logs in")]
#[inert("Remove CRC Files", "none are written")]
pub struct PutParquet {
    /// Reads the content.
    #[property]
    record_reader: Service<ReaderService>,
    /// Where to write: a path, or a `file:` URL. It is made if it does not exist.
    #[property]
    directory: Expr,
    /// Whether to replace a file of the same name. If not, the FlowFile fails, unless the file has the same content.
    #[property(alias = "overwrite", default = "false")]
    overwrite_files: bool,
    /// The permissions that files and new directories do not get, in octal, such as `027`.
    #[property]
    permissions_umask: Option<Umask>,
    /// The name or number of the user who owns files and new directories.
    #[property]
    remote_owner: Option<Expr>,
    /// The name or number of their group.
    #[property]
    remote_group: Option<Expr>,
    #[property(flatten)]
    options: Options,
}

struct Umask(u32);

impl Property for Umask {
    const INFO: ValueInfo = String::INFO;

    fn parse(text: &str) -> Result<Self, String> {
        let bits = u32::from_str_radix(text.trim(), 8).ok().filter(|bits| *bits <= 0o777);
        bits.map(Self).ok_or_else(|| format!("`{text}` is not an octal number up to 777"))
    }
}

impl Build for PutParquet {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        local_path(self.directory.expression().source()).or_blame("Directory")?;
        let writer = WriterService::inheriting(self.options.encoders(Vec::new())?).writer(setup.contents());
        let place = Place {
            directory: self.directory,
            replaces: self.overwrite_files,
            umask: self.permissions_umask.map(|umask| umask.0),
            owner: self.remote_owner,
            group: self.remote_group,
        };
        place.task(AsParquet(self.record_reader.reader(), writer), setup)
    }
}

fn local_path(directory: &str) -> Result<&str> {
    let is_scheme = |text: &str| text.chars().all(|it| it.is_ascii_alphanumeric());
    match directory.split_once(':') {
        Some(("file", path)) if path.starts_with("///") => Ok(&path[2..]),
        Some(("file", path)) if !path.starts_with("//") => Ok(path),
        Some((scheme, rest)) if is_scheme(scheme) && rest.starts_with('/') => Err(Error::invalid(format!(
            "this `{scheme}:` URL is not a local path, and only the local file system is supported"
        ))),
        _ => Ok(directory),
    }
}

struct AsParquet(Reader, Writer);

impl Rendition for AsParquet {
    fn render(&mut self, item: &Item) -> Result<Item> {
        let mut rendered = item.clone();
        self.0.rewrite(&self.1, &mut rendered, |record, _, set| set.write(record)).map(|_| rendered)
    }

    fn delivered(&self, item: &mut Item, rendered: &Item, path: &Path) -> Route {
        let path = std::path::absolute(path).unwrap_or_else(|_| path.to_owned());
        item.set("filename", path.file_name().unwrap_or_default().to_string_lossy());
        item.set("absolute.hdfs.path", path.parent().unwrap_or(&path).to_string_lossy());
        item.set("hadoop.file.url", format!("file:{}", path.display()));
        item.set("record.count", rendered.get("record.count").unwrap_or_default());
        PutParquet::SUCCESS
    }

    fn failed(&self, error: Error) -> Error {
        if error.kind() == ErrorKind::Invalid { error } else { error.via(PutParquet::RETRY) }
    }

    fn path<'a>(&self, directory: &'a str) -> Result<&'a str> {
        local_path(directory)
    }
}
