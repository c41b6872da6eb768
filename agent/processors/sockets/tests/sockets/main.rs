mod beats;
mod receiving;
mod relp;
mod sending;
mod support;
