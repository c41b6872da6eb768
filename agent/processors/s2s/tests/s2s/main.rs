mod client;
mod cuts;
mod nifi;
mod output_port;
mod provenance;
mod relay;
mod server;
mod support;
