//! Tells a reload whether a component would be built from the same things as before.

use std::fs::Metadata;
use std::hash::{DefaultHasher, Hash, Hasher};
use std::os::unix::fs::MetadataExt;
use std::sync::Arc;

use weir_api::AnyService;
use weir_api::host::Blueprint;

#[derive(Default)]
pub struct Digests {
    /// Those built so far.
    pub services: Vec<(u64, AnyService)>,
}

impl Digests {
    /// `files` are those that building it asked for, such as a certificate or a script.
    pub fn of(&self, blueprint: &Blueprint, files: &[Metadata]) -> u64 {
        let Blueprint { descriptor, id, name, dialect, has_input, scope, values, dynamic } = blueprint;
        let mut hasher = DefaultHasher::new();
        (descriptor.name, id, name, *dialect as u8, has_input, &scope.variables, values.len()).hash(&mut hasher);
        let named = values.iter().map(|(name, given)| (*name, given));
        for (name, given) in named.chain(dynamic.iter().map(|(name, given)| (&**name, given))) {
            let is_given = |service| given.service.as_ref().is_some_and(|given| Arc::ptr_eq(given, service));
            let service = self.services.iter().find(|(_, service)| is_given(service)).map(|(digest, _)| digest);
            (name, &given.text, service).hash(&mut hasher);
            // A parameter inside an expression is not filled in, but read from the scope.
            let operands =
                scope.parameters.iter().filter(|(name, _)| given.text.contains("#{") && given.text.contains(*name));
            operands.for_each(|parameter| parameter.hash(&mut hasher));
        }
        files.iter().for_each(|file| (file.ino(), file.len(), file.ctime(), file.ctime_nsec()).hash(&mut hasher));
        hasher.finish()
    }
}
