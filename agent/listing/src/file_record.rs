//! The record of a listed file, wherever it lies.

use std::sync::{Arc, LazyLock};

use jiff::Timestamp;
use weir_record::{Field, Record, Schema, Type, Value};

static SCHEMA: LazyLock<Arc<Schema>> = LazyLock::new(|| {
    let fields = [
        ("filename", Type::String, false),
        ("path", Type::String, false),
        ("directory", Type::Boolean, false),
        ("size", Type::Long, false),
        ("lastModified", Type::Timestamp, false),
        ("permissions", Type::String, true),
        ("owner", Type::String, true),
        ("group", Type::String, true),
    ];
    let fields = fields.map(|(name, kind, is_nullable)| Field { is_nullable, ..Field::new(name, kind) });
    Arc::new(Schema::new(fields).expect("the names differ"))
});

pub struct FileRecord<'a> {
    pub filename: &'a str,
    pub path: &'a str,
    pub size: u64,
    /// In milliseconds since 1970.
    pub modified: i64,
    pub permissions: Option<&'a str>,
    pub owner: Option<&'a str>,
    pub group: Option<&'a str>,
}

impl From<FileRecord<'_>> for Record {
    fn from(file: FileRecord<'_>) -> Self {
        let text = |text: Option<&str>| text.map_or(Value::Null, |text| Value::String(text.into()));
        let mut record = Self::new(Arc::clone(&SCHEMA));
        record.values_mut().swap_with_slice(&mut [
            text(Some(file.filename)),
            text(Some(file.path)),
            Value::Bool(false),
            Value::Int(file.size.cast_signed()),
            Value::Timestamp(Timestamp::from_millisecond(file.modified).unwrap_or_default()),
            text(file.permissions),
            text(file.owner),
            text(file.group),
        ]);
        record
    }
}
