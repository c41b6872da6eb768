//! Facts about the process and its machine.

use std::io;
use std::net::IpAddr;
use std::sync::atomic::{AtomicUsize, Ordering};
use std::sync::{Mutex, OnceLock, PoisonError, mpsc};
use std::time::Duration;

use super::Body::{Source, Text};
use super::Type::{Any, Boolean, Number};
use super::{Arguments, Function, IfNull, function};
use crate::error::{Error, Result, quoted};
use crate::value::{Kind, Value};

const LOOKUP_TIMEOUT: Duration = Duration::from_secs(5);
const MAX_PENDING_LOOKUPS: usize = 4;

pub(super) const FUNCTIONS: &[Function] = &[
    function(
        "hostname",
        &[Boolean],
        Kind::Text,
        Source(|args| Ok(if args.value(0)?.is_true() { full_host_name() } else { host_name() }.into())),
    )
    .needing(0),
    function(
        "ip",
        &[],
        Kind::Text,
        Source(|_| {
            let address =
                own_address().ok_or_else(|| Error::new(format!("the host name `{}` has no address", host_name())))?;
            Ok(address.to_string().into())
        }),
    ),
    function("reverseDnsLookup", &[Any, Number], Kind::Text, Source(reverse_lookup)).needing(1),
    function("resolve_user_id", &[], Kind::Text, Text(IfNull::Empty, |id, _| Ok(user_name(&id).into()))),
    function("resolve_user_id", &[Any], Kind::Text, Source(|args| Ok(user_name(&args.text_or_empty(0)?).into()))),
    function("thread", &[], Kind::Text, Source(|_| Ok(std::thread::current().name().map(str::to_owned).into()))),
    function(
        "nextInt",
        &[],
        Kind::Number,
        Source(|_| {
            // Not an atomic, since ARMv5 has none of 64 bits.
            static NEXT: Mutex<i64> = Mutex::new(0);
            let mut next = NEXT.lock().unwrap_or_else(PoisonError::into_inner);
            *next += 1;
            Ok((*next - 1).into())
        }),
    ),
    function(
        "getStateValue",
        &[Any],
        Kind::Text,
        Source(|args| Ok(args.text(0)?.and_then(|name| args.context.subject.state(&name)).into())),
    ),
];

/// The name that the system has for this device right now.
pub fn read_host_name() -> String {
    dns_lookup::get_hostname().unwrap_or_default()
}

fn host_name() -> &'static str {
    static NAME: OnceLock<String> = OnceLock::new();
    NAME.get_or_init(read_host_name)
}

/// Asked for at first use, so that checking a flow stays off the network, and again until there is an answer.
fn own_address() -> Option<IpAddr> {
    static ADDRESS: OnceLock<IpAddr> = OnceLock::new();
    ADDRESS.get().copied().or_else(|| {
        let addresses =
            within(LOOKUP_TIMEOUT, || Ok(dns_lookup::lookup_host(host_name())?.min_by_key(IpAddr::is_ipv6)));
        addresses.flatten().map(|address| *ADDRESS.get_or_init(|| address))
    })
}

fn full_host_name() -> &'static str {
    static NAME: OnceLock<Option<String>> = OnceLock::new();
    NAME.get_or_init(|| name_of(own_address()?, LOOKUP_TIMEOUT)).as_deref().unwrap_or(host_name())
}

fn name_of(address: IpAddr, timeout: Duration) -> Option<String> {
    within(timeout, move || Ok(dns_lookup::lookup_addr(&address)?))
}

/// Gives the address back if it has no name in time.
fn reverse_lookup<'a>(args: &Arguments<'a, '_>) -> Result<Value<'a>> {
    let text = args.text_or_empty(0)?;
    let address = text.parse().map_err(|_| Error::new(format!("{} is not an IP address", quoted(&text))))?;
    let timeout = args.whole(1)?.map_or(LOOKUP_TIMEOUT, |millis| Duration::from_millis(millis.unsigned_abs()));
    Ok(name_of(address, timeout).map_or(text.into(), Value::from))
}

/// The system's resolver has no time-out, so it runs on a thread that can be left behind. Few may be left.
fn within<T: Send + 'static>(timeout: Duration, look_up: impl FnOnce() -> io::Result<T> + Send + 'static) -> Option<T> {
    static PENDING: AtomicUsize = AtomicUsize::new(0);
    struct Pending;
    impl Drop for Pending {
        fn drop(&mut self) {
            PENDING.fetch_sub(1, Ordering::Relaxed);
        }
    }
    let (earlier, pending) = (PENDING.fetch_add(1, Ordering::Relaxed), Pending);
    if earlier >= MAX_PENDING_LOOKUPS {
        return None;
    }
    let (sender, receiver) = mpsc::channel();
    let ask = move || {
        let answer = look_up();
        drop(pending);
        let _ = sender.send(answer);
    };
    std::thread::Builder::new().name("lookup".into()).spawn(ask).ok()?;
    receiver.recv_timeout(timeout).ok()?.ok()
}

/// Gives the id back if no local user has it.
fn user_name(id: &str) -> String {
    let users = std::fs::read_to_string("/etc/passwd").unwrap_or_default();
    let entry = users.lines().find(|entry| entry.split(':').nth(2) == Some(id));
    entry.and_then(|entry| entry.split(':').next()).unwrap_or(id).to_owned()
}

#[cfg(test)]
mod tests {
    use super::*;

    #[test]
    fn a_silent_resolver_is_left_behind() {
        let (_keep_waiting, never) = mpsc::channel::<()>();
        assert_eq!(within(Duration::from_millis(1), move || Ok(never.recv())), None);
        assert_eq!(within(Duration::from_secs(600), || Ok(7)), Some(7));
    }
}
