use std::io::{Seek, SeekFrom};

use weir_api::prelude::*;
use weir_pieces::{Draft, Reader};

/// Cuts bytes off the start and the end of the content, or removes all of it.
///
/// An item whose offset is not a size goes to the dead-letter queue, where NiFi would try it again forever.
#[derive(Processor)]
#[route(success, "The content was cut. If it was shorter than the offsets, it is now empty.")]
pub struct ModifyBytes {
    /// How much to remove from the start.
    #[property(default = "0 B")]
    start_offset: Expr<Size>,
    /// How much to remove from the end.
    #[property(default = "0 B")]
    end_offset: Expr<Size>,
    /// Remove everything, whatever the offsets say.
    #[property(default = "false")]
    remove_all_content: bool,
}

impl Build for ModifyBytes {
    fn build(self, setup: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Cutter(self, Draft::new(setup.contents()))))
    }
}

struct Cutter(ModifyBytes, Draft);

impl Transform for Cutter {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        let Self(settings, draft) = self;
        draft.clear();
        if !settings.remove_all_content {
            let (start, end) = (settings.start_offset.get(item)?.0, settings.end_offset.get(item)?.0);
            let kept = item.len().saturating_sub(start).saturating_sub(end);
            if kept == item.len() {
                return Ok(ModifyBytes::SUCCESS);
            }
            if kept > 0 {
                let mut reader = Reader::new(item)?;
                reader.seek(SeekFrom::Start(start))?;
                draft.copy(&mut reader, kept)?;
            }
        }
        draft.finish(item).map(|()| ModifyBytes::SUCCESS)
    }
}

#[cfg(test)]
mod tests {
    use weir_testkit::Rig;

    use super::*;
    use crate::testing::large;

    #[test]
    fn cuts_both_ends() {
        let rig = || Rig::new(ModifyBytes::DESCRIPTOR).set("Start Offset", "${skip}").set("End Offset", "1 B");
        let inputs = rig().input_with("abcdef", &[("skip", "2 B")]).input_with("ab", &[("skip", "1 KB")]);
        let out = inputs.input_with(large(), &[("skip", "300 KB")]).input_with("bad", &[("skip", "far")]).run();
        assert_eq!(out.texts("success")[..2], ["cde", ""]);
        assert!(out.on("success")[2].content == large()[300 * 1024..large().len() - 1]);
        assert_eq!(out.dead_letters()[0].text(), "bad");
        assert_eq!(rig().set("Remove All Content", true).input("abc").run().texts("success"), [""]);
    }
}
