//! The agent's own TLS settings, which a flow uses without declaring a service.

use super::group::made_up;
use super::remote::{Keys, RECEIVER, SENDER, TLS, given, set_default};
use super::{Reader, finish, source_of};
use crate::fields::Fields;
use crate::names::is_alike;
use crate::{Component, Dialect, Format, Home, Property, Source, Value, without_package};

/// The id of the service in the Java agent 1, and its name in release 2.
const JAVA_1_ID: &str = "SSL-Context-Service";
const JAVA_2_ID: &str = "generated-common-ssl-context";
const JAVA_TYPE: &str = "StandardSSLContextService";
const CPP_TYPE: &str = "SSLContextService";

/// A key of `Security Properties`, its key in `bootstrap.conf` after `nifi.minifi.security.`, and the property.
const JAVA_KEYS: [(&str, &str, &str); 8] = [
    ("keystore", "keystore", "Keystore Filename"),
    ("keystore type", "keystoreType", "Keystore Type"),
    ("keystore password", "keystorePasswd", "Keystore Password"),
    ("key password", "keyPasswd", "Key Password"),
    ("truststore", "truststore", "Truststore Filename"),
    ("truststore type", "truststoreType", "Truststore Type"),
    ("truststore password", "truststorePasswd", "Truststore Password"),
    ("ssl protocol", "ssl.protocol", "TLS Protocol"),
];
const CPP_KEYS: &Keys = &[
    ("nifi.security.client.certificate", "Client Certificate"),
    ("nifi.security.client.private.key", "Private Key"),
    ("nifi.security.client.pass.phrase", "Passphrase"),
    ("nifi.security.client.ca.certificate", "CA Certificate"),
    ("nifi.security.use.system.cert.store", "Use System Cert Store"),
];

impl Reader<'_, '_> {
    /// Makes a service of the installation's settings, or else of `Security Properties`.
    pub fn implicit_tls(&mut self, top: &mut Fields) {
        let is_java_2 = self.flow.format == Format::Json && !self.is_cpp();
        let mut service = made_up(if is_java_2 { JAVA_2_ID } else { JAVA_1_ID }, JAVA_1_ID, JAVA_TYPE, 0, 0);
        service.implicit = true;
        match self.values.context.home {
            Some(home) if home.dialect() == Dialect::Cpp => {
                CPP_TYPE.clone_into(&mut service.type_name);
                service.properties.extend(CPP_KEYS.iter().filter_map(|(key, name)| setting(home, key, name)));
            }
            Some(home) if ["keystore", "truststore"].iter().any(|it| home.get(&java_key(it)).is_some()) => {
                service
                    .properties
                    .extend(JAVA_KEYS.iter().filter_map(|(_, key, name)| setting(home, &java_key(key), name)));
            }
            _ => {}
        }
        let security = top.section("Security Properties", self.findings);
        if let Some(mut security) = security.filter(|_| service.properties.is_empty()) {
            (service.line, service.type_line) = (security.line, security.line);
            JAVA_TYPE.clone_into(&mut service.type_name);
            for (key, _, name) in JAVA_KEYS {
                let Some(text) = security.text(key, self.findings) else { continue };
                let value = match source_of(text.value) {
                    Source::Text(text) => Value::literal(&text),
                    encrypted => self.values.load(encrypted),
                };
                service.properties.push(Property { name: name.to_owned(), line: text.line, value, dynamic: false });
            }
            security.skip(&["Sensitive Props"]);
            finish(security, self.findings);
        }
        // The Java agent's template names a protocol and nothing else.
        if service.properties.iter().any(|property| property.name != "TLS Protocol") {
            self.flow.services.push(service);
        }
    }

    /// Hands the agent's settings to the components that would use them.
    pub fn apply_installation_tls(&mut self) {
        let home = self.values.context.home;
        if let Some(home) = home.filter(|home| home.dialect() == Dialect::Cpp) {
            for service in self.flow.services.iter_mut().filter(|it| without_package(&it.type_name) == CPP_TYPE) {
                for property in CPP_KEYS.iter().filter_map(|(key, name)| setting(home, key, name)) {
                    service.properties.retain(|it| !is_alike(&it.name, &property.name) || !is_empty(it));
                    if !service.properties.iter().any(|it| is_alike(&it.name, &property.name)) {
                        service.properties.push(property);
                    }
                }
            }
        }
        let own = self.flow.services.iter().find(|service| [JAVA_1_ID, JAVA_2_ID].contains(&&*service.id));
        let Some(id) = own.map(|service| service.id.clone()) else { return };
        let overrides = home.is_some_and(|home| home.is_on("nifi.minifi.flow.use.parent.ssl"));
        for component in self.flow.components_mut() {
            if is_secure_site(component) {
                set_default(component, TLS, Some(&id));
            }
            for property in component.properties.iter_mut().filter(|it| is_alike(&it.name, TLS) && !is_empty(it)) {
                if overrides {
                    property.value = Value::plain(&id);
                }
            }
        }
    }
}

fn is_secure_site(component: &Component) -> bool {
    [SENDER, RECEIVER].contains(&&*component.type_name)
        && given(component, "URL").is_some_and(|it| it.contains("https://"))
}

fn is_empty(property: &Property) -> bool {
    property.value.text.is_empty() && property.value.fault.is_none()
}

fn java_key(key: &str) -> String {
    format!("nifi.minifi.security.{key}")
}

/// A password stays a reference to the setting, so that a converted flow does not reveal it.
fn setting(home: &Home, key: &str, name: &str) -> Option<Property> {
    let text = home.get(key)?;
    let value = if name.contains("Pass") {
        Value { source: home.source(key)?, ..Value::secret(text) }
    } else if ["Filename", "Certificate", "Key"].iter().any(|end| name.ends_with(end)) {
        Value::literal(&home.path(key)?.to_string_lossy())
    } else {
        Value::literal(text)
    };
    Some(Property { name: name.to_owned(), line: 0, value, dynamic: false })
}
