//! SimpleKeyValueLookupService.

use std::sync::Arc;

use weir_api::prelude::*;
use weir_record::{Entries, Lookup, LookupService};

use crate::KEY;
use crate::table::{Table, TableBuilder};

/// Looks up the coordinate `key` in a table that is part of the flow.
#[derive(Service)]
pub struct SimpleKeyValueLookupService {
    /// A key and its value. Expressions are evaluated once.
    #[property(dynamic)]
    entries: Dynamic<Expr>,
}

struct Fixed(Arc<Table>);

impl Provide for SimpleKeyValueLookupService {
    type Service = LookupService;

    fn provide(self, _setup: &mut Setup<'_>) -> Result<LookupService> {
        let mut table = TableBuilder::new(None);
        for (key, value) in &self.entries {
            table.push(key, [Some(&*value.text(&NoAttributes).or_blame(key)?)])?;
        }
        Ok(Box::new(Fixed(Arc::new(table.finish(None)?.0))))
    }
}

impl Lookup for Fixed {
    fn required_keys(&self) -> Vec<String> {
        vec![KEY.to_owned()]
    }

    fn entries(&self, _contents: &Contents) -> Result<Arc<dyn Entries>> {
        Ok(self.0.clone())
    }
}
