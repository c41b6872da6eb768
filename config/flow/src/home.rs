//! The settings of a MiNiFi installation.

use std::collections::BTreeMap;
use std::fmt;
use std::path::{Path, PathBuf};

use crate::cipher::{Key, is_secret_box};
use crate::java_properties::{SPACES, ends_in_escape, split, unescape};
use crate::{Dialect, Source, read_text};

const BOOTSTRAP: &str = "bootstrap.conf";
const PROPERTIES: &str = "minifi.properties";
/// The key by which MiNiFi C++ encrypts its properties, and a flow file as a whole.
const CPP_FILES_KEY: &str = "nifi.bootstrap.sensitive.key";
/// Where each agent keeps the key to a flow's secrets. The Java agent's generated file wins over its source.
const SECRETS_KEYS: [&str; 3] =
    ["nifi.bootstrap.sensitive.properties.key", "nifi.sensitive.props.key", "nifi.minifi.sensitive.props.key"];

type Settings = BTreeMap<String, String>;

/// An installation of the Java or the C++ agent.
#[derive(Clone)]
pub struct Home {
    directory: PathBuf,
    conf: PathBuf,
    dialect: Dialect,
    settings: Settings,
}

impl Home {
    /// Reads `bootstrap.conf`, `minifi.properties` and `minifi.properties.d` in `directory/conf`, or else in
    /// `directory` itself.
    pub fn open(directory: &Path) -> Result<Self, String> {
        let absent = || {
            format!(
                "{} is no MiNiFi installation: it has no conf/{BOOTSTRAP} or conf/{PROPERTIES}",
                directory.display()
            )
        };
        let directory = std::path::absolute(directory).map_err(|_| absent())?;
        let has_settings = |conf: &PathBuf| [BOOTSTRAP, PROPERTIES].iter().any(|name| conf.join(name).exists());
        let conf = [directory.join("conf"), directory.clone()].into_iter().find(has_settings).ok_or_else(absent)?;
        let read = |name, read: fn(&Path) -> Result<Settings, String>| {
            Some(conf.join(name)).filter(|file| file.exists()).map_or(Ok(Settings::new()), |file| read(&file))
        };
        let bootstrap = read(BOOTSTRAP, read_java_properties)?;
        // All that MiNiFi C++ keeps in this file is its keys.
        let is_java = bootstrap.keys().any(|key| !key.starts_with("nifi.bootstrap."));
        let mut settings = read(PROPERTIES, if is_java { read_java_properties } else { read_cpp_properties })?;
        let extra = conf.join(PROPERTIES).with_added_extension("d").read_dir().into_iter().flatten().flatten();
        let mut extra: Vec<_> = extra.map(|entry| entry.path()).collect();
        extra.sort();
        for file in extra.iter().filter(|file| file.extension().is_some_and(|it| it == "properties")) {
            settings.extend(read_cpp_properties(file)?);
        }
        settings.extend(bootstrap);
        let mut home = Self { directory, conf, dialect: if is_java { Dialect::Java } else { Dialect::Cpp }, settings };
        home.expand_and_decrypt()?;
        Ok(home)
    }

    /// The agent's working directory, from which relative paths in its settings and its flow start. It is absolute.
    pub fn directory(&self) -> &Path {
        &self.directory
    }

    /// The directory of its settings.
    pub fn conf(&self) -> &Path {
        &self.conf
    }

    /// `Java` or `Cpp`.
    pub fn dialect(&self) -> Dialect {
        self.dialect
    }

    /// A setting that is not blank, decrypted if need be.
    pub fn get(&self, key: &str) -> Option<&str> {
        self.settings.get(key).map(String::as_str).filter(|value| !value.is_empty())
    }

    pub fn is_on(&self, key: &str) -> bool {
        self.get(key).is_some_and(|value| value.eq_ignore_ascii_case("true"))
    }

    /// A setting that names a file, as an absolute path.
    pub fn path(&self, key: &str) -> Option<PathBuf> {
        self.get(key).map(|path| self.directory.join(path).components().collect())
    }

    /// The file that the agent would load its flow from.
    pub fn flow_file(&self) -> PathBuf {
        let (keys, usual): (&[_], _) = match self.dialect {
            Dialect::Java => (&["nifi.minifi.flow.config", "nifi.minifi.config"], ["flow.json.gz", "config.yml"]),
            _ => (&["nifi.flow.configuration.file"], ["config.yml", "config.json"]),
        };
        // The Java agent makes `flow.json.gz` anew from `flow.json.raw` whenever it starts.
        let source = |file: PathBuf| {
            Some(file.with_extension("raw")).filter(|raw| self.dialect == Dialect::Java && raw.exists()).unwrap_or(file)
        };
        let usual = usual.map(|name| source(self.conf.join(name)));
        let stated = keys.iter().find_map(|key| self.path(key)).map(source);
        stated.unwrap_or_else(|| usual.iter().find(|file| file.exists()).unwrap_or(&usual[0]).clone())
    }

    /// Like [`read_text`], and opens a flow that MiNiFi C++ has encrypted as a whole.
    pub fn read_flow(&self, file: &Path) -> Result<String, String> {
        let text = read_text(file)?;
        if !is_secret_box(&text) || text.trim().contains([':', '\n']) {
            return Ok(text);
        }
        self.decrypt(&text).map_err(|cause| format!("the file {cause}"))
    }

    /// A reference to a setting, which does not reveal it.
    pub(crate) fn source(&self, key: &str) -> Option<Source> {
        self.get(key).map(|_| Source::Setting { home: self.directory.clone(), key: key.to_owned() })
    }

    pub(crate) fn secrets_key(&self) -> Option<(Source, &str)> {
        SECRETS_KEYS.iter().find_map(|key| self.source(key).zip(self.get(key)))
    }

    fn decrypt(&self, sealed: &str) -> Result<String, String> {
        let key =
            self.get(CPP_FILES_KEY).ok_or_else(|| format!("is encrypted, but {BOOTSTRAP} has no {CPP_FILES_KEY}"))?;
        Ok(Key::new(key).open(sealed)?)
    }

    fn expand_and_decrypt(&mut self) -> Result<(), String> {
        let mut settings = self.settings.clone();
        for (key, value) in settings.iter_mut().filter(|(_, value)| !value.is_empty()) {
            let fault = |cause| format!("the setting `{key}` in {} {cause}", self.conf.display());
            match self.get(&format!("{key}.protected")).filter(|scheme| *scheme != "plaintext") {
                Some("xsalsa20poly1305") => *value = self.decrypt(value).map_err(fault)?,
                Some(scheme) => return Err(fault(format!("is protected by `{scheme}`; give it in plain text"))),
                None if self.dialect == Dialect::Cpp => *value = self.expand(value),
                None => {}
            }
        }
        self.settings = settings;
        Ok(())
    }

    /// Replaces each `${NAME}` by that environment variable, as MiNiFi C++ does.
    fn expand(&self, value: &str) -> String {
        let mut pieces = value.split("${");
        let first = pieces.next().unwrap_or_default().to_owned();
        pieces.fold(first, |expanded, piece| match piece.split_once('}') {
            Some(("MINIFI_HOME", rest)) => format!("{expanded}{}{rest}", self.directory.display()),
            Some((name, rest)) => expanded + &weir_policy::variable(name).unwrap_or_default() + rest,
            None => expanded + "${" + piece,
        })
    }
}

impl fmt::Debug for Home {
    fn fmt(&self, f: &mut fmt::Formatter<'_>) -> fmt::Result {
        // The settings hold passwords.
        f.debug_tuple("Home").field(&self.directory).finish()
    }
}

fn text_of(file: &Path) -> Result<String, String> {
    read_text(file).map_err(|cause| format!("{}: {cause}", file.display()))
}

pub fn read_java_properties(file: &Path) -> Result<Settings, String> {
    let (mut settings, mut entry) = (Settings::new(), String::new());
    for (number, line) in (1..).zip(text_of(file)?.lines().chain([""])) {
        let line = line.trim_start_matches(SPACES);
        if entry.is_empty() && (line.is_empty() || line.starts_with(['#', '!'])) {
            continue;
        }
        entry.push_str(line);
        if ends_in_escape(line) {
            entry.pop();
            continue;
        }
        let (key, value) = split(&entry);
        let unescaped = unescape(key).zip(unescape(value));
        settings
            .extend([unescaped.ok_or_else(|| format!("{}:{number}: a `\\u` lacks its four digits", file.display()))?]);
        entry.clear();
    }
    Ok(settings)
}

/// MiNiFi C++ knows no escapes and no continued lines.
fn read_cpp_properties(file: &Path) -> Result<Settings, String> {
    let text = text_of(file)?;
    let entries =
        text.lines().filter(|line| !line.trim_start().starts_with('#')).filter_map(|line| line.split_once('='));
    Ok(entries.map(|(key, value)| (key.trim().to_owned(), value.trim().to_owned())).collect())
}
