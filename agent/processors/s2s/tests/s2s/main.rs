mod client;
mod cuts;
mod nifi;
mod output_port;
mod relay;
mod server;
mod support;
