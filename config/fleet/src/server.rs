//! Starting the server, and what all its parts share.

use std::fs::{DirBuilder, File};
use std::net::SocketAddr;
use std::num::{NonZeroU32, NonZeroUsize};
use std::os::unix::fs::DirBuilderExt;
use std::path::{Path, PathBuf};
use std::sync::Arc;
use std::sync::atomic::AtomicU64;
use std::time::Duration;

use hyper::Uri;
use tokio::signal::unix::{SignalKind, signal};
use tokio::sync::Semaphore;
use tokio::task::LocalSet;
use weir_flow::parse_duration;

use crate::api::access::{self, Profile};
use crate::authority::Authority;
use crate::device::{admission::Admission, offers::OfferQueue, presence::Presence};
use crate::error::{Error, Result};
use crate::flows::check::Verdicts;
use crate::model::{ApiKey, Identity, Role, User, now};
use crate::password::{PasswordHash, Passwords};
use crate::store::{Database, Postgres, Store};
use crate::vault::{Vault, new_id, new_secret, write_private};
use crate::wake::Wakers;
use crate::{housekeeping, http};

pub const DATA_DIR: &str = "weir-fleet-data";
pub const PROFILE_FILE: &str = "profile.json";
const ADMIN: &str = "admin";
const MOST_THREADS: usize = 4;
const UPLOAD_BYTES_AT_ONCE: usize = 96 << 20;
const DOWNLOADS_AT_ONCE: usize = 512;

#[derive(clap::Args)]
pub struct Options {
    /// Holds the master key, the first credentials and the embedded database
    #[arg(long, default_value = DATA_DIR)]
    data_dir: PathBuf,
    /// Use 0.0.0.0:8443 to be reached from other machines
    #[arg(long, default_value = "127.0.0.1:8443")]
    listen: SocketAddr,
    /// Where devices and users find the server, such as https://fleet.example.com:8443; more may follow the first
    #[arg(long = "url")]
    urls: Vec<Uri>,
    /// A PostgreSQL URL, instead of the embedded database [env: WEIR_FLEET_DATABASE]
    #[arg(long)]
    database: Option<String>,
    /// The authority of PostgreSQL's certificate, in PEM, instead of the system's
    #[arg(long)]
    database_ca: Option<PathBuf>,
    /// The key that seals secrets in the database; replicas share it [default: master.key in the data directory]
    #[arg(long)]
    key_file: Option<PathBuf>,
    /// How long a device's certificate is valid; it is renewed after a third of that
    #[arg(long, default_value = "90 days", value_parser = parse_duration)]
    certificate_life: Duration,
    /// The longest that a heartbeat is held, for a load balancer that ends silent connections
    #[arg(long, value_parser = parse_duration)]
    hold: Option<Duration>,
    /// How many returning devices are let in each second
    #[arg(long, default_value = "500")]
    admit_rate: NonZeroU32,
    /// Give the user and the API key `admin` new credentials, as at the first start
    #[arg(long)]
    reset_admin: bool,
}

pub struct Fleet {
    /// Names this process among the replicas.
    pub replica: String,
    pub url: String,
    pub certificate_life: u64,
    pub longest_hold: u32,
    pub store: Store,
    pub vault: Arc<Vault>,
    pub authority: Authority,
    pub wakers: Arc<Wakers>,
    pub presence: Presence,
    pub offers: OfferQueue,
    pub admission: Admission,
    pub verdicts: Verdicts,
    pub passwords: Passwords,
    /// A permit is a byte.
    pub upload_room: Arc<Semaphore>,
    pub download_room: Arc<Semaphore>,
    pub counters: Counters,
}

#[derive(Default)]
pub struct Counters {
    pub connections: AtomicU64,
    pub heartbeats: AtomicU64,
    pub shed: AtomicU64,
    pub releases: AtomicU64,
    pub renewals: AtomicU64,
    /// By the first digit of the status.
    pub responses: [AtomicU64; 10],
}

pub fn serve(options: Options) -> Result<()> {
    run_locally(start(options))?
}

fn run_locally<T>(work: impl Future<Output = T>) -> Result<T> {
    let runtime = tokio::runtime::Builder::new_current_thread().enable_all().build().map_err(Error::internal)?;
    Ok(LocalSet::new().block_on(&runtime, work))
}

async fn start(options: Options) -> Result<()> {
    let _lock = claim(&options.data_dir)?;
    let listener = http::bind(options.listen)
        .map_err(|error| Error::invalid(format_args!("cannot listen on {}: {error}", options.listen)))?;
    let address = listener.local_addr().map_err(Error::internal)?;
    let (url, hosts) = names(&options.urls, address)?;
    let fleet = Arc::new(open(&options, url).await?);
    let tls = tokio_rustls::TlsAcceptor::from(fleet.authority.server_config(hosts)?);
    write_private(&options.data_dir.join("ca.pem"), fleet.authority.pem.as_bytes())?;
    create_admin(&fleet, &options).await?;
    housekeeping::start(&fleet).await?;

    let connections = http::room_for_connections();
    let room = Arc::new(Semaphore::new(connections));
    for _ in 0..std::thread::available_parallelism().map_or(1, NonZeroUsize::get).min(MOST_THREADS) {
        let (fleet, tls, room) = (fleet.clone(), tls.clone(), room.clone());
        let listener = listener.try_clone().map_err(Error::internal)?;
        std::thread::spawn(move || {
            let accept = async {
                let listener = tokio::net::TcpListener::from_std(listener).expect("the runtime takes a listener");
                http::accept(fleet, listener, tls, room).await;
            };
            run_locally(accept).expect("a runtime starts");
        });
    }
    let signals = [SignalKind::terminate(), SignalKind::interrupt()].map(signal);
    let [Ok(mut terminate), Ok(mut interrupt)] = signals else { return Err(Error::internal("cannot catch signals")) };
    log::info!("listening on {address} as {}, with room for {connections} connections", fleet.url);
    tokio::select! {
        _ = terminate.recv() => {}
        _ = interrupt.recv() => {}
    }
    log::info!("stopping");
    housekeeping::stop(&fleet).await
}

/// Makes the data directory, and keeps a second server out of it.
fn claim(directory: &Path) -> Result<File> {
    let made = DirBuilder::new().recursive(true).mode(0o700).create(directory);
    let file = made.and_then(|()| File::create(directory.join("lock")));
    let file = file.map_err(|error| Error::invalid(format_args!("cannot use {}: {error}", directory.display())))?;
    file.try_lock().map_err(|_| Error::conflict(format_args!("another server uses {}", directory.display())))?;
    Ok(file)
}

/// The server's URL, and the hosts that its certificate names.
fn names(urls: &[Uri], address: SocketAddr) -> Result<(String, Vec<String>)> {
    let mut hosts = ["localhost", "127.0.0.1", "::1"].map(str::to_owned).to_vec();
    for url in urls {
        let host = url.host().filter(|_| url.scheme_str() == Some("https") && url.path() == "/");
        let host = host.ok_or_else(|| Error::invalid("write --url as https://HOST:PORT, without a path"))?;
        hosts.push(host.trim_matches(['[', ']']).to_owned());
    }
    let url = match urls.first().and_then(Uri::authority) {
        Some(authority) => format!("https://{authority}"),
        None if address.ip().is_unspecified() => {
            let example = format!("https://fleet.example.com:{}", address.port());
            return Err(Error::invalid(format_args!("say where devices find this server, as in --url {example}")));
        }
        None => {
            hosts.push(address.ip().to_string());
            format!("https://{address}")
        }
    };
    Ok((url, hosts))
}

async fn open(options: &Options, url: String) -> Result<Fleet> {
    let key_file = options.key_file.clone().unwrap_or_else(|| options.data_dir.join("master.key"));
    if options.key_file.is_none() && !key_file.exists() {
        write_private(&key_file, format!("{}{}\n", new_secret(), new_secret()).as_bytes())?;
    }
    let (vault, wakers) = (Arc::new(Vault::open(&key_file)?), Arc::new(Wakers::default()));
    let database = match options.database.clone().or_else(|| std::env::var("WEIR_FLEET_DATABASE").ok()) {
        Some(url) => Database::Postgres(Box::new(Postgres::new(&url, options.database_ca.as_deref())?)),
        None => Database::Sqlite(options.data_dir.join("fleet.sqlite")),
    };
    let store = Store::open(database, vault.clone(), wakers.clone()).await?;
    let sealer = vault.clone();
    let authority = store.write(move |state, change| match state.identity.get("fleet") {
        Some(identity) => Authority::open(identity, &sealer),
        None => {
            let identity = Identity::generate(&sealer)?;
            change.put("fleet", &identity);
            Authority::open(&identity, &sealer)
        }
    });
    let longest = u64::from(weir_c2::LONGEST_HOLD);
    Ok(Fleet {
        authority: authority.await?,
        replica: new_id(),
        url,
        certificate_life: options.certificate_life.as_secs().min(access::LONGEST_LIFE),
        longest_hold: options.hold.map_or(longest, |hold| hold.as_secs().clamp(1, longest)) as u32,
        store,
        vault,
        wakers,
        presence: Presence::default(),
        offers: OfferQueue::default(),
        admission: Admission::new(options.admit_rate),
        verdicts: Verdicts::default(),
        passwords: Passwords::default(),
        upload_room: Arc::new(Semaphore::new(UPLOAD_BYTES_AT_ONCE)),
        download_room: Arc::new(Semaphore::new(DOWNLOADS_AT_ONCE)),
        counters: Counters::default(),
    })
}

/// The credentials go to private files, never to the log, and do so before they are committed.
async fn create_admin(fleet: &Fleet, options: &Options) -> Result<()> {
    let (directory, reset, profile) = (options.data_dir.clone(), options.reset_admin, Profile::generate(fleet));
    let create = fleet.store.write(move |state, change| {
        if !reset && !state.users.is_empty() {
            return Ok(());
        }
        let (password, password_file) = (new_secret(), directory.join("admin.password"));
        write_private(&password_file, format!("{password}\n").as_bytes())?;
        write_private(&directory.join(PROFILE_FILE), &serde_json::to_vec_pretty(&profile).map_err(Error::internal)?)?;
        access::end_logins(state, change, ADMIN);
        state.keys.iter().filter(|(_, key)| key.name == ADMIN).for_each(|(hash, _)| change.remove::<ApiKey>(hash));
        change.put(ADMIN, &User { role: Role::Operator, password: PasswordHash::of_generated(&password) });
        let key = ApiKey { name: ADMIN.to_owned(), role: Role::Operator, created: now(), expires: None };
        change.put(&weir_c2::sha256(profile.key.as_bytes()), &key);
        change.audit("server", "user.reset", ADMIN, "");
        log::info!("the password of `{ADMIN}` is in {}, and its API key in {PROFILE_FILE}", password_file.display());
        Ok(())
    });
    create.await
}
