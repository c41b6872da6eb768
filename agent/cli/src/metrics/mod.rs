//! The HTTP endpoint for Prometheus and for health checks.

mod exposition;

use std::cell::RefCell;
use std::net::{Ipv4Addr, SocketAddr, ToSocketAddrs};
use std::rc::Rc;
use std::time::Duration;

use tokio_util::sync::CancellationToken;
use weir_engine::Monitor;
use weir_http::server::{Limits, Request, Response, serve};
use weir_http::{Method, StatusCode};

const LIMITS: Limits = Limits { connections: 16, head_size: 8192, timeout: Duration::from_secs(10) };
const PULSE_TIMEOUT: Duration = Duration::from_secs(5);

#[derive(clap::Args)]
pub struct Metrics {
    /// Serve /metrics for Prometheus, and /health; ADDRESS is a port on loopback or HOST:PORT [default: 9936]
    #[arg(long, value_name = "ADDRESS", num_args = 0..=1, default_missing_value = "9936", value_parser = address)]
    metrics: Option<SocketAddr>,
    #[arg(skip)]
    agent: Rc<RefCell<Option<Monitor>>>,
}

fn address(text: &str) -> Result<SocketAddr, String> {
    if let Ok(port) = text.parse::<u16>() {
        return Ok((Ipv4Addr::LOCALHOST, port).into());
    }
    let first = text.to_socket_addrs().ok().and_then(|mut addresses| addresses.next());
    first.ok_or_else(|| "give a port, or HOST:PORT such as 0.0.0.0:9936".to_owned())
}

impl Metrics {
    /// Starts to serve, or turns to an agent that has replaced the last one.
    pub fn watch(&self, monitor: Monitor) -> Result<(), String> {
        let Some(address) = self.metrics else { return Ok(()) };
        if self.agent.replace(Some(monitor)).is_some() {
            return Ok(());
        }
        let listener = weir_net::Listener::bind(address, None);
        let listener = listener.map_err(|error| format!("cannot serve metrics on {address}: {error}"))?;
        log::info!("metrics are at http://{}/metrics", listener.address());
        let agent = Rc::clone(&self.agent);
        let handler = async move |request| {
            let monitor = agent.borrow().clone().expect("it was set before serving began");
            answer(request, &monitor).await
        };
        tokio::task::spawn_local(async move { serve(listener, LIMITS, &CancellationToken::new(), handler).await });
        Ok(())
    }
}

async fn answer(request: Request, agent: &Monitor) -> Response {
    let text = |status, text: &'static str| Response::new(status, text).with("content-type", "text/plain");
    if ![Method::GET, Method::HEAD].contains(&request.method) {
        return text(StatusCode::METHOD_NOT_ALLOWED, "use GET\n").with("allow", "GET, HEAD");
    }
    match request.uri.path() {
        "/metrics" => Response::new(StatusCode::OK, exposition::write(&agent.status()))
            .with("content-type", "text/plain; version=0.0.4; charset=utf-8"),
        "/health" if tokio::time::timeout(PULSE_TIMEOUT, agent.pulse()).await.is_err() => {
            text(StatusCode::SERVICE_UNAVAILABLE, "stuck\n")
        }
        "/health" => match agent.status() {
            status if status.store.full => text(StatusCode::SERVICE_UNAVAILABLE, "full\n"),
            status if status.processors.iter().any(|it| it.fault.is_some()) => text(StatusCode::OK, "retrying\n"),
            _ => text(StatusCode::OK, "ok\n"),
        },
        _ => text(StatusCode::NOT_FOUND, "try /metrics or /health\n"),
    }
}
