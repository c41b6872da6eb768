use std::io::{self, Write};
use std::num::NonZeroU32;

use weir_api::LARGE_CONTENT;
use weir_api::prelude::*;

/// Makes items with a fixed text or random content, on its schedule: for heartbeats, triggers and load tests.
///
/// Content of any size is streamed. The random bytes are not fit for keys or passwords.
#[derive(Processor)]
#[processor(input = forbidden)]
#[route(success, "The new items.")]
#[writes("mime.type", "The value of Mime Type, if that is set.")]
#[difference(
    java = "Custom Text is an error unless Data Format is Text and Unique FlowFiles is false.",
    cpp = "Custom Text is ignored, with a warning, unless Data Format is Text and Unique FlowFiles is false."
)]
pub struct GenerateFlowFile {
    /// The size of random content.
    #[property(default = "0 B", cpp_default = "1 kB", unit = "B", expand)]
    file_size: Size,
    /// How many items each run makes.
    #[property(default = "1")]
    batch_size: NonZeroU32,
    /// What random content consists of.
    #[property(default = "Text", cpp_default = "Binary")]
    data_format: DataFormat,
    /// Draw new random content for each item. Otherwise all share one content.
    #[property(name = "Unique FlowFiles", default = "false", cpp_default = "true")]
    unique: bool,
    /// The content, in place of random data. It is evaluated once for each run.
    #[property(alias = "generate-ff-custom-text")]
    custom_text: Option<Expr>,
    /// The encoding of Custom Text.
    #[property(default = "UTF-8")]
    character_set: Charset,
    /// The value for the attribute `mime.type`.
    #[property]
    mime_type: Option<String>,
    /// Attributes to set. They are evaluated once for each run.
    #[property(dynamic)]
    attributes: Dynamic<Expr>,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum DataFormat {
    /// Any bytes.
    Binary,
    /// Printable ASCII characters.
    Text,
}

impl Build for GenerateFlowFile {
    fn build(mut self, setup: &mut Setup<'_>) -> Result<Task> {
        self.custom_text.take_if(|text| text.constant().is_some_and(String::is_empty));
        self.mime_type.take_if(|text| text.is_empty());
        if self.custom_text.is_some() && (self.unique || self.data_format != DataFormat::Text) {
            let message = "it applies only if Data Format is Text and Unique FlowFiles is false";
            if setup.dialect() != Dialect::Cpp {
                return Err(Error::property("Custom Text", message));
            }
            setup.warn("Custom Text", message);
            self.custom_text = None;
        }
        let contents = setup.contents();
        Ok(Task::source(Generator { settings: self, contents, shared: None, attributes: Attributes::new(), left: 0 }))
    }
}

struct Generator {
    settings: GenerateFlowFile,
    contents: Contents,
    /// The content of every item, unless each has its own.
    shared: Option<Content>,
    attributes: Attributes,
    /// Items that the current run has yet to make.
    left: u32,
}

impl Generator {
    async fn start_run(&mut self) -> Result<()> {
        let settings = &self.settings;
        for (name, value) in &settings.attributes {
            self.attributes.set(name, &value.text(&NoAttributes)?);
        }
        if let Some(mime_type) = &settings.mime_type {
            self.attributes.set("mime.type", mime_type);
        }
        if let Some(text) = &settings.custom_text {
            self.shared = Some(self.contents.copy(&*settings.character_set.encode(&text.text(&NoAttributes)?))?);
        } else if !settings.unique && self.shared.is_none() {
            self.shared = Some(self.random_content().await?);
        }
        self.left = settings.batch_size.get();
        Ok(())
    }

    async fn random_content(&self) -> io::Result<Content> {
        let (Size(size), format) = (self.settings.file_size, self.settings.data_format);
        let mut writer = self.contents.writer_for(size);
        let write = move || {
            let (mut random, mut buffer) = (fastrand::Rng::new(), [0; 4096]);
            while writer.len() < size {
                let piece = &mut buffer[..(size - writer.len()).min(4096) as usize];
                match format {
                    DataFormat::Binary => random.fill(piece),
                    DataFormat::Text => piece.fill_with(|| random.u8(b' '..=b'~')),
                }
                writer.write_all(piece)?;
            }
            writer.finish()
        };
        if size > LARGE_CONTENT as u64 { blocking(write).await } else { write() }
    }
}

impl Source for Generator {
    async fn fetch(&mut self, intake: &mut Intake) -> Result<Progress> {
        if self.left == 0 {
            self.start_run().await?;
        }
        while self.left > 0 && !intake.is_full() {
            let mut item = Item::from_content(match &self.shared {
                Some(content) => content.clone(),
                None => self.random_content().await?,
            });
            item.set_all(&self.attributes);
            intake.push(item, GenerateFlowFile::SUCCESS);
            self.left -= 1;
        }
        Ok(if self.left > 0 { Progress::More } else { Progress::CaughtUp })
    }
}

#[cfg(test)]
mod tests {
    use std::collections::BTreeSet;

    use weir_testkit::{Output, Rig};

    use super::*;

    fn rig(properties: &[(&str, &str)]) -> Rig {
        Rig::new(GenerateFlowFile::DESCRIPTOR).set("schedule", "1 hour").set_all(properties)
    }

    fn first_run(rig: &Rig, count: usize) -> Vec<Output> {
        let running = rig.clone().set("Batch Size", count).start();
        running.wait_for("success", count);
        running.stop().on("success").to_vec()
    }

    #[test]
    fn makes_random_content() {
        let rows: &[(Dialect, &[_], _, _, _)] = &[
            (Dialect::Java, &[], (3, 1), 0, true),
            (Dialect::Java, &[("File Size", "100 B")], (3000, 1), 100, true),
            (Dialect::Java, &[("File Size", "1 MB"), ("Unique FlowFiles", "true")], (2, 2), 1 << 20, true),
            (Dialect::Java, &[("File Size", "1 MB"), ("Data Format", "Binary")], (2, 1), 1 << 20, false),
            (Dialect::Cpp, &[("Custom Text", "ignored"), ("File Size", "500")], (3, 3), 500, false),
        ];
        for &(dialect, properties, (count, distinct), size, is_text) in rows {
            let items = first_run(&rig(properties).dialect(dialect), count);
            let contents: BTreeSet<_> = items.iter().map(|item| &item.content).collect();
            assert_eq!((items.len(), contents.len()), (count, distinct), "{properties:?}");
            assert!(contents.iter().all(|content| content.len() == size && content.is_ascii() == is_text));
        }
    }

    #[test]
    fn makes_custom_text_with_attributes() {
        let text = [("generate-ff-custom-text", "é${literal(1):plus(1)}"), ("character-set", "ISO-8859-1")];
        let items = first_run(&rig(&text).set("mime-type", "text/plain").dynamic("run", "${UUID()}"), 2);
        assert_eq!((&items[1].content[..], items[1].attribute("mime.type")), (&b"\xe92"[..], "text/plain"));
        assert_eq!(items[0].attribute("run"), items[1].attribute("run"));
        assert_ne!(items[0].attribute("uuid"), items[1].attribute("uuid"));
    }

    #[test]
    fn custom_text_cannot_be_unique() {
        let rig = rig(&[("Custom Text", "hello"), ("Unique FlowFiles", "true")]);
        assert!(rig.problems().contains("applies only if"));
        assert!(rig.dialect(Dialect::Cpp).warnings().contains("applies only if"));
    }
}
