//! Getting the text of values: from files, the environment and ciphertext, with parameters and assets filled in.

use std::path::Path;

use crate::cipher::{Key, sealed};
use crate::home::read_java_properties;
use crate::parameters::{MAX_VALUE_BYTES, substitute};
use crate::{Component, Context, Findings, Flow, Home, Kind, Parameters, Place, Property, Source, Value, read_text};

const ASSET: &str = "@{asset-id:";
/// Bounds what parameters can make of a small file.
const MAX_TOTAL_BYTES: usize = 64 << 20;

pub struct Values<'a> {
    pub context: Context<'a>,
    /// Whether a parameter inside `${...}` is pasted as text.
    pastes: bool,
    /// The error is a clause about any encrypted value.
    key: Result<Key, String>,
    total_bytes: usize,
}

impl<'a> Values<'a> {
    /// `stated_key` is the flow's own word on where its key is. Sets the flow's `secrets_key`.
    pub fn new(flow: &mut Flow, context: Context<'a>, stated_key: Option<Source>) -> Self {
        let no_key = "is encrypted; give `--minifi-home`, or the key with `--secrets-key FILE`".to_owned();
        let pastes = flow.origin == crate::Origin::Known(crate::Dialect::Cpp);
        let mut values = Self { context, pastes, key: Err(no_key), total_bytes: 0 };
        let stated = context.secrets_key.map(file_source).or(stated_key);
        // The installation is already open, whatever files the flow itself may read.
        let of_home = context.home.and_then(Home::secrets_key);
        if let Some(text) =
            stated.as_ref().map(|it| values.fetch(it)).or(of_home.as_ref().map(|it| Ok(it.1.to_owned())))
        {
            values.key = text.map(|text| Key::new(&text)).map_err(|cause| format!("has a key that {cause}"));
        }
        flow.secrets_key = stated.or(of_home.map(|(source, _)| source));
        values
    }

    /// The value of a parameter, in which `#{` refers to nothing.
    pub fn load(&self, source: Source) -> Value {
        let (text, fault) = match self.fetch(&source) {
            Ok(text) => (text, None),
            Err(fault) => (String::new(), Some(fault)),
        };
        let value = if matches!(source, Source::Text(_)) { Value::plain(&text) } else { Value::secret(&text) };
        Value { source, fault, ..value }
    }

    /// Puts the parameters of the context over those of a group.
    pub fn add_given(&self, parameters: &mut Parameters) {
        let plain = self.context.parameters.iter().map(|(name, text)| (name, Source::Text(text.clone())));
        let secret = self.context.secrets.iter().map(|(name, text)| (name, Source::Secret(text.clone())));
        parameters.extend(plain.chain(secret).map(|(name, source)| (name.clone(), self.load(source))));
    }

    /// The value of a property, from what [`Self::load`] gave.
    pub fn fill(&mut self, loaded: Value, parameters: &Parameters) -> Value {
        if loaded.fault.is_some() || !matches!(loaded.source, Source::Text(_) | Source::Encrypted(_)) {
            return loaded;
        }
        let filled = self.spend(0).and_then(|()| substitute(&loaded.text, parameters, self.pastes)).and_then(|value| {
            self.spend(value.text.len())?;
            Ok(Value {
                text: self.with_assets(&value.text)?,
                expression: self.with_assets(&value.expression)?,
                ..value
            })
        });
        match filled {
            Ok(value) => Value { secret: value.secret || loaded.secret, source: loaded.source, ..value },
            Err(cause) => {
                // The cause quotes a piece of the value.
                let cause = if loaded.secret { "it refers to a parameter or asset that has no value" } else { &cause };
                Value {
                    fault: Some(format!("cannot be filled in: {cause}")),
                    source: loaded.source,
                    ..Value::default()
                }
            }
        }
    }

    pub fn spend(&mut self, bytes: usize) -> Result<(), String> {
        self.total_bytes += bytes;
        if self.total_bytes > MAX_TOTAL_BYTES {
            return Err(format!("with their parameters the values are over {} MiB in all", MAX_TOTAL_BYTES >> 20));
        }
        Ok(())
    }

    /// The error is a clause about the value.
    fn fetch(&self, source: &Source) -> Result<String, String> {
        match source {
            Source::Text(text) | Source::Secret(text) => Ok(text.clone()),
            _ if self.context.elsewhere => Ok("elsewhere".to_owned()),
            Source::Encrypted(text) => {
                Ok(self.key.as_ref().map_err(String::clone)?.open(sealed(text).unwrap_or(text))?)
            }
            Source::File(path) => read_text(path)
                .map(|text| text.trim_end_matches(['\r', '\n']).to_owned())
                .map_err(|cause| format!("is read from {}, but {cause}", path.display())),
            Source::Env(name) if !weir_policy::shows(name) => {
                Err(format!("is read from the environment variable {name}, which this device's policy hides"))
            }
            Source::Env(name) => std::env::var(name)
                .map_err(|_| format!("is read from the environment variable {name}, which holds no text; set it")),
            Source::Setting { home, key } => {
                let opened = Home::open(home).map_err(|cause| format!("is a setting of MiNiFi, but {cause}"))?;
                opened.get(key).map(str::to_owned).ok_or_else(|| format!("is `{key}`, which {} lacks", home.display()))
            }
        }
    }

    fn with_assets(&self, text: &str) -> Result<String, String> {
        let mut pieces = text.split(ASSET);
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.try_fold(first, |filled, piece| {
            let Some((id, rest)) = piece.split_once('}') else { return Ok(filled + ASSET + piece) };
            let path = self.context.assets.and_then(|find| find(id.trim()));
            let path = path.ok_or_else(|| format!("there is no asset `{id}`; a C2 server delivers assets"))?;
            if filled.len() > MAX_VALUE_BYTES {
                return Err(format!("with its assets it is over {} MiB; shorten it", MAX_VALUE_BYTES >> 20));
            }
            Ok(filled + &path.to_string_lossy() + rest)
        })
    }
}

/// The path is absolute, so that a converted flow finds the file from wherever it is saved.
pub fn file_source(path: &Path) -> Source {
    Source::File(std::path::absolute(path).unwrap_or_else(|_| path.to_owned()))
}

/// Reports the properties that have no text, except in what does not run.
pub fn report_faults(flow: &mut Flow, findings: &mut Findings) {
    let services = flow.services_in_use(false).into_iter().map(|is_used| is_used || !flow.imported);
    let runs: Vec<_> = flow.processors.iter().map(|processor| !processor.disabled).chain(services).collect();
    for (Component { name: component, properties, incomplete, .. }, runs) in flow.components_mut().zip(runs) {
        for Property { name, line, value, .. } in properties {
            *incomplete |= value.fault.is_some();
            if let Some(fault) = value.fault.as_ref().filter(|_| runs) {
                findings.unresolved(Place::new(component, *line), format!("`{name}` {fault}"));
            }
        }
    }
}

/// Reads the flow's `variable_files`. NiFi carries on without one that it cannot read.
pub fn read_variable_files(flow: &mut Flow, context: Context, line: usize, findings: &mut Findings) {
    for file in flow.variable_files.iter().filter(|_| !context.elsewhere) {
        match read_java_properties(Path::new(file)) {
            Ok(variables) => flow.file_variables.extend(variables),
            Err(cause) if flow.imported => {
                findings.warning(Kind::InvalidValue, Place::line(line), format!("no variables come from {cause}"));
            }
            Err(cause) => findings.unresolved(Place::line(line), cause),
        }
    }
}
