use std::time::Instant;

use weir_api::prelude::*;

use crate::interfaces;

const FRESH_FOR: Duration = Duration::from_secs(1);

/// Gives each item the device's name and IPv4 addresses.
#[derive(Processor)]
#[route(success, "Every input.")]
#[writes("source.hostname", "The name.")]
#[writes("source.ipv4", "The addresses, separated by commas, if there are any.")]
pub struct AppendHostInfo {
    /// A pattern for the whole names of the interfaces to use. Unset, all count, loopback too.
    #[property]
    network_interface_filter: Option<Regex>,
    /// The attribute for the name.
    #[property(default = "source.hostname")]
    hostname_attribute: String,
    /// The attribute for the addresses.
    #[property(name = "IP Attribute", default = "source.ipv4")]
    address_attribute: String,
    /// When they are looked up.
    #[property(default = "On schedule", native_default = "On every trigger")]
    refresh_policy: Refresh,
}

#[derive(Choice, Clone, Copy, PartialEq)]
enum Refresh {
    /// For the first item.
    #[choice(name = "On schedule", alias = "once")]
    Once,
    /// For each item, but at most once a second.
    #[choice(name = "On every trigger", alias = "always")]
    Always,
}

impl Build for AppendHostInfo {
    fn build(self, _: &mut Setup<'_>) -> Result<Task> {
        Ok(Task::transform(Appender { settings: self, attributes: Attributes::new(), looked: None }))
    }
}

struct Appender {
    settings: AppendHostInfo,
    attributes: Attributes,
    looked: Option<Instant>,
}

impl Appender {
    fn look(&mut self) -> Result<()> {
        let (mut chosen, filter) = (Vec::new(), self.settings.network_interface_filter.as_ref());
        for (name, address) in interfaces::addresses().or_unavailable("cannot list the network interfaces")? {
            if address.is_ipv4() && filter.map_or(Ok(true), |filter| filter.matches(&name))? {
                chosen.push(address.to_string());
            }
        }
        self.attributes.clear();
        self.attributes.set(&self.settings.hostname_attribute, &weir_expr::read_host_name());
        if !chosen.is_empty() {
            self.attributes.set(&self.settings.address_attribute, &chosen.join(","));
        }
        self.looked = Some(Instant::now());
        Ok(())
    }
}

impl Transform for Appender {
    fn apply(&mut self, item: &mut Item) -> Result<Route> {
        if self.looked.is_none_or(|then| self.settings.refresh_policy == Refresh::Always && then.elapsed() > FRESH_FOR)
        {
            self.look()?;
        }
        item.set_all(&self.attributes);
        Ok(AppendHostInfo::SUCCESS)
    }
}
