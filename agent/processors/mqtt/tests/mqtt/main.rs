//! Both processors against a real Mosquitto, with Mosquitto's own clients at the other end.

mod broker;
mod connecting;
mod consuming;
mod delivery;
mod publishing;
mod receiving_safely;
mod records;
mod scripted;
mod sending_safely;
mod settings;
