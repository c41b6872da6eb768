//! The properties that say which files are wanted.

use std::path::Path;

use weir_api::prelude::*;

#[derive(Properties)]
pub struct Filter {
    /// Must match the whole name of a file.
    #[property(default = ".*", java_default = "[^\\.].*")]
    file_filter: Regex,
    /// Must match the whole path of a file's directory below `Input Directory`. Files at the top are then left alone.
    #[property(only = java)]
    path_filter: Option<Regex>,
    /// Whether to look in the directories below too. Symbolic links to directories are not followed.
    #[property(default = "true")]
    pub recurse_subdirectories: bool,
    /// Whether to leave files whose name starts with a dot; in a native flow, such directories too.
    #[property(default = "true")]
    ignore_hidden_files: bool,
    /// How long a file must have been unchanged.
    #[property(default = "0 sec")]
    pub minimum_file_age: Duration,
    /// A file that has been unchanged for longer is left alone. 0 sets no limit.
    #[property]
    maximum_file_age: Option<Duration>,
    /// A smaller file is left alone.
    #[property(default = "0 B")]
    minimum_file_size: Size,
    /// A larger file is left alone. 0 sets no limit.
    #[property]
    maximum_file_size: Option<Size>,
}

impl Filter {
    /// `relative` is the path below the input directory.
    pub fn wants_name(&self, relative: &Path, dialect: Dialect) -> bool {
        let (Some(name), Some(directory)) = (relative.file_name(), relative.parent()) else { return false };
        let mut checked = if dialect == Dialect::Native { relative } else { Path::new(name) }.iter();
        let hidden = self.ignore_hidden_files && checked.any(|part| part.as_encoded_bytes().starts_with(b"."));
        let matches = |pattern: &Regex, text: &str| !text.is_empty() && pattern.matches(text).unwrap_or(false);
        let path_filter = self.path_filter.as_ref().filter(|_| self.recurse_subdirectories);
        !hidden
            && matches(&self.file_filter, &name.to_string_lossy())
            && path_filter.is_none_or(|pattern| matches(pattern, &directory.to_string_lossy()))
    }

    pub fn wants_file(&self, size: u64, age: Duration) -> bool {
        size >= self.minimum_file_size.0
            && self.maximum_file_size.is_none_or(|Size(most)| most == 0 || size <= most)
            && self.maximum_file_age.is_none_or(|most| most.is_zero() || age <= most)
    }
}
