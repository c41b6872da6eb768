//! Tells a service manager how the agent is doing, in the protocol of sd_notify(3).

use std::os::linux::net::SocketAddrExt;
use std::os::unix::ffi::OsStrExt;
use std::os::unix::net::{SocketAddr, UnixDatagram};
use std::sync::atomic::{AtomicBool, Ordering};
use std::time::Duration;
use std::{env, io};

use parking_lot::Mutex;
use rustix::time::{ClockId, clock_gettime};
use tokio::task::JoinHandle;
use weir_engine::Monitor;
use weir_engine::status::Status;

use crate::text::printable;

/// So that a late beat or two, on a busy machine, is not fatal.
const BEATS_PER_LIMIT: u32 = 4;
/// A manager that reads nothing must not stall the flow for long.
const SEND_LIMIT: Duration = Duration::from_millis(250);
const LONGEST_STATUS: usize = 200;
const RUNNING: &str = "READY=1\nSTATUS=Running";

static WATCHDOG: Mutex<Option<JoinHandle<()>>> = Mutex::new(None);

/// The store is open and the flow runs. From now on the watchdog follows this agent.
pub fn ready(agent: Monitor) {
    notify(RUNNING);
    if let Some(limit) = watchdog_limit()
        && let Some(earlier) = WATCHDOG.lock().replace(tokio::task::spawn_local(feed_watchdog(agent, limit)))
    {
        earlier.abort();
    }
}

/// A reload, which has ended when this is dropped: either flow runs then, the new or the old.
pub struct Reloading(());

pub fn reloading() -> Reloading {
    let now = Duration::try_from(clock_gettime(ClockId::Monotonic)).unwrap_or_default();
    notify(&format!("RELOADING=1\nMONOTONIC_USEC={}\nSTATUS=Reloading the flow", now.as_micros()));
    Reloading(())
}

impl Drop for Reloading {
    fn drop(&mut self) {
        notify(RUNNING);
    }
}

pub fn stopping() {
    WATCHDOG.lock().take().inspect(|watchdog| watchdog.abort());
    notify("STOPPING=1\nSTATUS=Finishing requests in flight");
}

fn watchdog_limit() -> Option<Duration> {
    env::var_os("NOTIFY_SOCKET")?;
    let is_ours = env::var("WATCHDOG_PID").ok().is_none_or(|pid| pid.parse() == Ok(std::process::id()));
    let micros = env::var("WATCHDOG_USEC").ok()?.parse().ok()?;
    (is_ours && micros > 0).then(|| Duration::from_micros(micros))
}

async fn feed_watchdog(agent: Monitor, limit: Duration) {
    loop {
        if agent.pulse().await {
            notify(&format!("WATCHDOG=1\nSTATUS={}", describe(&agent.status())));
        }
        tokio::time::sleep(limit / BEATS_PER_LIMIT).await;
    }
}

fn describe(Status { ledger, processors, .. }: &Status) -> String {
    let trouble =
        processors.iter().find_map(|it| Some(format!("; {}: {}", it.name, it.fault.as_ref().or(it.held.as_ref())?)));
    let line =
        format!("Running: {} delivered, {} queued{}", ledger.delivered, ledger.queued, trouble.unwrap_or_default());
    // A line break would start another assignment.
    printable(&line).chars().take(LONGEST_STATUS).collect()
}

fn notify(message: &str) {
    static HAS_WARNED: AtomicBool = AtomicBool::new(false);
    let Some(name) = env::var_os("NOTIFY_SOCKET").filter(|name| !name.is_empty()) else { return };
    let send = || -> io::Result<usize> {
        let address = match name.as_bytes().strip_prefix(b"@") {
            Some(name) => SocketAddr::from_abstract_name(name)?,
            None => SocketAddr::from_pathname(&name)?,
        };
        let socket = UnixDatagram::unbound()?;
        socket.set_write_timeout(Some(SEND_LIMIT))?;
        socket.send_to_addr(message.as_bytes(), &address)
    };
    if let Err(error) = send()
        && !HAS_WARNED.swap(true, Ordering::Relaxed)
    {
        log::warn!("cannot reach the service manager at {}: {error}", name.display());
    }
}
