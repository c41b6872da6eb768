mod client;
mod cuts;
mod nifi;
mod relay;
mod server;
mod support;
