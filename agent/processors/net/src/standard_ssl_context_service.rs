use std::path::PathBuf;

use weir_api::prelude::*;
use weir_net::{Identity, Tls, Trust};

use crate::tls_protocol::TlsProtocol;

/// TLS settings from a keystore and a truststore, in PKCS#12 or JKS format.
///
/// Peers are verified as for `SSLContextService`. BCFKS stores and TLS versions before 1.2 are not supported.
/// The stores are read at start and at each reload.
#[derive(Service)]
#[service(name = "StandardSSLContextService")]
pub struct StandardSslContextService {
    #[property(flatten)]
    stores: Stores,
}

/// The same as `StandardSSLContextService`, which here is already restricted to TLS 1.2 and 1.3.
#[derive(Service)]
#[service(name = "StandardRestrictedSSLContextService")]
pub struct StandardRestrictedSslContextService {
    #[property(flatten)]
    stores: Stores,
}

#[derive(Properties)]
#[expect(
    dead_code,
    reason = "the types only rule out other formats: as in Java, a store's content tells these two apart"
)]
struct Stores {
    /// The store with our own key and certificate. If it has several keys, the first is used.
    #[property(expand)]
    keystore_filename: Option<PathBuf>,
    /// The keystore's password.
    #[property]
    keystore_password: Option<Secret>,
    /// The password of the key in a JKS store, if it is not that of the store.
    #[property]
    key_password: Option<Secret>,
    /// The keystore's format. Either is read, whichever is named.
    #[property]
    keystore_type: Option<StoreType>,
    /// The store with the authorities that vouch for peers. Unset, servers are checked against the system's.
    #[property(expand)]
    truststore_filename: Option<PathBuf>,
    /// The truststore's password. A JKS store also opens without it.
    #[property]
    truststore_password: Option<Secret>,
    /// The truststore's format. Either is read, whichever is named.
    #[property]
    truststore_type: Option<StoreType>,
    /// The protocol versions on offer.
    #[property(name = "TLS Protocol", alias = "SSL Protocol", default = "TLS")]
    protocol: TlsProtocol,
}

#[derive(Choice, Clone, Copy)]
enum StoreType {
    /// The standard format, often named `.p12` or `.pfx`.
    #[choice(name = "PKCS12")]
    Pkcs12,
    /// Java's older format.
    #[choice(name = "JKS")]
    Jks,
}

impl Stores {
    fn open(self) -> Result<Tls> {
        fn text(secret: &Option<Secret>) -> Option<&str> {
            secret.as_ref().map(Secret::expose).filter(|text| !text.is_empty())
        }
        let password = |secret| text(secret).unwrap_or_default();
        let identity = (self.keystore_filename.as_ref())
            .map(|path| Identity::from_store(path, password(&self.keystore_password), text(&self.key_password)));
        let trust =
            self.truststore_filename.as_ref().map(|path| Trust::from_store(path, password(&self.truststore_password)));
        let identity = identity.transpose().or_blame("Keystore Filename")?;
        Ok(Tls::new(identity, trust.transpose().or_blame("Truststore Filename")?).with_versions(self.protocol.into()))
    }
}

impl Provide for StandardSslContextService {
    type Service = Tls;

    fn provide(self, _: &mut Setup<'_>) -> Result<Tls> {
        self.stores.open()
    }
}

impl Provide for StandardRestrictedSslContextService {
    type Service = Tls;

    fn provide(self, _: &mut Setup<'_>) -> Result<Tls> {
        self.stores.open()
    }
}
