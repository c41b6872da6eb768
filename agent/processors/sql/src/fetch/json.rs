//! MiNiFi C++'s results: an array of flat objects.

use std::sync::Arc;

use weir_api::{Result, Subject};
use weir_record::json::{JsonStyle, Suppress};
use weir_record::{Encoder, Formats, Record, Schema};

pub struct JsonRows {
    pub is_pretty: bool,
    pub has_rows: bool,
}

impl Encoder for JsonRows {
    const NEEDS_SCHEMA: bool = false;

    fn mime_type(&self) -> &str {
        "application/json"
    }

    fn begin(&mut self, _: &Arc<Schema>, _: &dyn Subject, out: &mut Vec<u8>) -> Result<()> {
        self.has_rows = false;
        out.push(b'[');
        Ok(())
    }

    fn write(&mut self, record: &Record, out: &mut Vec<u8>) -> Result<()> {
        let style = JsonStyle { formats: &Formats::default(), suppress: Suppress::default() };
        out.extend(std::mem::replace(&mut self.has_rows, true).then_some(b','));
        if !self.is_pretty {
            style.write_record(record, out);
            return Ok(());
        }
        out.extend(b"\n    {");
        for (index, (name, value)) in record.iter().enumerate() {
            out.extend((index > 0).then_some(b','));
            out.extend(b"\n        ");
            style.write(&name.into(), out);
            out.extend(b": ");
            style.write(value, out);
        }
        out.extend(b"\n    }");
        Ok(())
    }

    fn finish(&mut self, out: &mut Vec<u8>) -> Result<()> {
        out.extend((self.is_pretty && self.has_rows).then_some(b'\n'));
        out.push(b']');
        Ok(())
    }
}
