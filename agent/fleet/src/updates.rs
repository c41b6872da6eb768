//! Takes in flows, assets and settings.

use std::path::Path;
use std::time::{Duration, Instant};

use ring::digest::{SHA256, SHA512};
use serde::Deserialize;
use serde_json::Value;
use weir_c2::{
    Applied, Asset, Operation, Release, ReleaseReport, ReleaseState, Resource, Signed, routes, scalar, sha256,
};
use weir_flow::Dialect;

use crate::flows::Rejection;
use crate::identity::Identity;
use crate::operations::Answer;
use crate::session::{Server, Session};
use crate::settings::{join, origin};
use crate::{assets, link};

/// A server may offer an invalid flow with every heartbeat, and each check writes to the flash.
const RECHECK_PAUSE: Duration = Duration::from_secs(60);
const LARGEST_FLOW: usize = 16 << 20;
/// The server of MiNiFi 1 has only YAML, and picks by this.
const FLOW_TYPES: &str = "application/json, text/yml, application/vnd.minifi-c2+yaml;version=2";

impl Session {
    /// Verifies a release, and says whether it is news.
    pub fn consider(&mut self, signed: &Signed<Release>) -> bool {
        let Server::Enrolled(Identity { grant, .. }) = &self.server else { return false };
        let seen = self.flows.lock().record.seen.release;
        match signed.open(&grant.signing_key, &grant.device, self.fetching.as_ref().map_or(seen, |it| it.sequence)) {
            Ok(release) => {
                self.fetching = Some(release);
                true
            }
            // The server has not yet heard what became of it.
            Err(weir_c2::Error::Replayed { found, seen }) if found == seen => {
                self.fetching.is_none() && self.passing_report.take().is_some()
            }
            Err(cause) => self.report_passing(signed.sequence, ReleaseState::Refused, cause.to_string()),
        }
    }

    /// Goes on with the release that was last verified.
    pub fn fetch_and_accept(&mut self) {
        let Some(release) = self.fetching.take() else { return };
        let fetched = self.fetch_assets(&release).map_err(Rejection::NotStored);
        match fetched.and_then(|()| self.flows.lock().accept(release.clone(), &self.flows)) {
            Err(Rejection::NotStored(cause)) => {
                self.report_passing(release.sequence, ReleaseState::Fetching, cause);
                self.fetching = Some(release);
                return;
            }
            Err(Rejection::Invalid(cause)) => {
                self.pilot.fault(&format!("the flow {} is refused: {cause}", release.flow_id))
            }
            Ok(()) => {}
        }
        self.passing_report = None;
        self.pilot.announce();
    }

    fn report_passing(&mut self, sequence: u64, state: ReleaseState, reason: String) -> bool {
        self.pilot.fault(&format!("release {sequence} is not applied: {reason}"));
        let report = Some(ReleaseReport { sequence, state, reason: Some(reason), running: None });
        std::mem::replace(&mut self.passing_report, report.clone()) != report
    }

    fn fetch_assets(&mut self, release: &Release) -> Result<(), String> {
        let flows = self.flows.lock();
        let (assets, kept) = (flows.assets.clone(), [flows.record.good.as_ref(), flows.current(), Some(release)]);
        assets.keep_only(&kept.into_iter().flatten().collect::<Vec<_>>());
        drop(flows);
        for asset @ Asset { id, sha256, size } in &release.assets {
            let path = assets.of_release(asset)?;
            if !path.metadata().is_ok_and(|file| file.len() == *size) {
                let download = self.link.send(&self.url(&format!("{}{sha256}", routes::ASSETS)), &[], None, false)?;
                let download = std::io::Read::take(download, size.saturating_add(1));
                assets::store(download, &path, Some((&SHA256, sha256)))
                    .map_err(|cause| format!("the asset `{id}`: {cause}"))?;
            }
        }
        Ok(())
    }

    /// The URL that an operation gives under the first of these names. It may be relative to the server's base.
    pub fn url_in(&self, operation: &Operation, relative: &str, absolute: &[&str]) -> Option<String> {
        let absolute = absolute.iter().find_map(|name| operation.text(name));
        let has_base = self.plain().is_none_or(|plain| plain.base_url.is_some());
        operation.text(relative).filter(|_| has_base || absolute.is_none()).or(absolute).map(|url| self.resolve(url))
    }

    fn resolve(&self, url: String) -> String {
        if is_absolute(&url) { url } else { self.url(&url) }
    }

    pub fn update_flow(&mut self, operation: &Operation) -> Result<Answer, String> {
        let plain = self.plain().ok_or("an enrolled device takes flows only in releases")?.clone();
        let url = match operation.text("location").filter(|it| !is_absolute(it) && !it.starts_with('/')) {
            Some(location) if plain.dialect == Dialect::Cpp => {
                let usual = join(origin(&plain.heartbeat_url), "c2/api");
                Some(join(plain.flow_base_url.as_ref().unwrap_or(&usual), &location))
            }
            _ => self.url_in(operation, "relativeFlowUrl", &["flowUrl", "location"]),
        };
        let in_url = || Some(url.as_ref()?.split(['/', '?']).skip_while(|it| *it != "flows").nth(1)?.to_owned());
        let id = operation.text("flowId").or_else(in_url);
        let current = self.flows.lock().current().map(|it| it.flow_id.clone());
        if plain.dialect == Dialect::Java && id.is_some() && id == current {
            return Ok(Answer::with(Applied::NothingToDo, "that flow is running"));
        }
        let flow = match &url {
            Some(url) => {
                let given = plain.headers.iter().map(|(name, value)| (&**name, &**value));
                let headers: Vec<_> = [("Accept", FLOW_TYPES)].into_iter().chain(given).collect();
                weir_flow::decode_text(&*link::read(self.link.send(url, &headers, None, false)?, LARGEST_FLOW)?)?
            }
            None => operation.text("configuration_data").ok_or("the operation has neither a flow nor its location")?,
        };
        let (digest, mut flows) = (sha256(flow.as_bytes()), self.flows.lock());
        if let Some((_, reason)) = flows.record.failed.as_ref().filter(|(failed, _)| *failed == digest) {
            return Err(format!("this flow was reverted: {reason}"));
        }
        if let Some((_, reason, _)) =
            self.invalid.as_ref().filter(|it| it.0 == digest && it.2.elapsed() < RECHECK_PAUSE)
        {
            return Err(reason.clone());
        }
        let (sequence, flow_id) = (flows.record.seen.release + 1, id.unwrap_or(digest.clone()));
        match flows.accept(Release { sequence, flow_id, flow, ..Release::default() }, &self.flows) {
            Ok(()) => Ok(Answer::done()),
            Err(Rejection::Invalid(cause)) => Err(self.invalid.insert((digest, cause, Instant::now())).1.clone()),
            Err(Rejection::NotStored(cause)) => Err(cause),
        }
    }

    /// The Java agent changes all or nothing, and MiNiFi C++ what it can.
    pub fn update_properties(&mut self, operation: &Operation) -> Result<Answer, String> {
        let Server::Plain(plain) = &mut self.server else {
            return Err("an enrolled device has no such settings".into());
        };
        let (mut changed, mut lasting, mut errors) = (plain.clone(), Vec::new(), Vec::new());
        for (key, given) in &operation.args {
            let value = scalar(given.get("value").unwrap_or(given)).unwrap_or_default();
            match changed.set(key, &value) {
                Ok(()) if given.get("persist").and_then(scalar).is_some_and(|it| it == "false") => {}
                Ok(()) => lasting.push((format!("c2.{}", key.split_once("c2.").map_or("", |(_, rest)| rest)), value)),
                Err(cause) => errors.push(cause),
            }
        }
        if !errors.is_empty() && (plain.dialect == Dialect::Java || errors.len() == operation.args.len()) {
            return Err(errors.join("; "));
        }
        let mut flows = self.flows.lock();
        flows.record.properties.extend(lasting);
        flows.save()?;
        let is_same = std::mem::replace(plain, changed).changeable() == plain.changeable();
        Ok(match () {
            () if !errors.is_empty() => Answer::with(Applied::Partially, errors.join("; ")),
            () if is_same => Answer::with(Applied::NothingToDo, "the settings have these values"),
            () => Answer::done(),
        })
    }

    pub fn update_asset(&mut self, operation: &Operation) -> Result<Answer, String> {
        self.invalid = None;
        let file = operation.text("file").ok_or("the operation names no `file`")?;
        let url = self.url_in(operation, "relativeUrl", &["url"]).ok_or("the operation has no `url`")?;
        let path = assets::beneath(&self.flows.lock().assets.single, Path::new(&file))?;
        if path.exists() && !operation.flag("forceDownload") {
            return Ok(Answer::with(Applied::NothingToDo, "the file exists"));
        }
        assets::store(self.link.send(&url, &[], None, false)?, &path, None).map(|()| Answer::done())
    }

    /// Makes the synced files those of the list.
    pub fn sync_resources(&mut self, operation: &Operation) -> Result<Answer, String> {
        self.invalid = None;
        let list = operation.args.get("resourceList").ok_or("the operation has no `resourceList`")?;
        let wanted = Vec::<Resource>::deserialize(list).map_err(|error| format!("`resourceList`: {error}"))?;
        let flows = self.flows.lock();
        let (assets, had) = (flows.assets.clone(), flows.record.resources.clone());
        drop(flows);
        let (mut have, mut errors, mut has_changed) = (Vec::new(), Vec::new(), false);
        for resource in wanted.into_iter().filter(|it| it.resource_type.as_deref() != Some("EXTENSION")) {
            let earlier = had.iter().find(|it| it.resource_id == resource.resource_id);
            let fetched = assets.of_resource(&resource).and_then(|path| {
                if earlier
                    .is_some_and(|it| it.digest == resource.digest && assets.of_resource(it).as_ref() == Ok(&path))
                    && path.exists()
                {
                    return Ok(());
                }
                self.fetch_resource(&resource, &path).inspect(|()| has_changed = true)
            });
            match fetched {
                Ok(()) => have.push(resource),
                Err(cause) => {
                    errors.push(format!("`{}`: {cause}", resource.resource_name));
                    have.extend(earlier.cloned());
                }
            }
        }
        let paths = |resources: &[Resource]| resources.iter().flat_map(|it| assets.of_resource(it)).collect::<Vec<_>>();
        let kept = paths(&have);
        for path in paths(&had).into_iter().filter(|path| !kept.contains(path)) {
            has_changed |= std::fs::remove_file(path).is_ok();
        }
        let hash = operation.args.get("globalHash").and_then(|hash| hash.get("digest")).and_then(Value::as_str);
        let mut flows = self.flows.lock();
        (flows.record.resources, flows.record.resource_hash) =
            (have, hash.filter(|_| errors.is_empty()).map(str::to_owned));
        flows.save()?;
        match (errors.is_empty(), has_changed) {
            (true, true) => Ok(Answer::done()),
            (true, false) => Ok(Answer::with(Applied::NothingToDo, "the files are there")),
            (false, true) => Ok(Answer::with(Applied::Partially, errors.join("; "))),
            (false, false) => Err(errors.join("; ")),
        }
    }

    fn fetch_resource(&mut self, resource: &Resource, path: &Path) -> Result<(), String> {
        let algorithm = match &*weir_flow::normalize(resource.hash_type.as_deref().unwrap_or_default()) {
            "sha256" => Some(&SHA256),
            "sha512" => Some(&SHA512),
            _ => None,
        };
        let download = self.link.send(&self.resolve(resource.url.clone()), &[], None, false)?;
        assets::store(download, path, algorithm.zip(resource.digest.as_deref()))
    }
}

fn is_absolute(url: &str) -> bool {
    url.starts_with("http://") || url.starts_with("https://")
}
