//! Versions of a class's flow, and the assets that they use.

use std::collections::BTreeMap;

use serde::Deserialize;
use serde_json::{Value, json};
use weir_c2::{Asset, sha256};
use weir_flow::Dialect;

use crate::error::{Error, Result};
use crate::flows::{self, check};
use crate::http::{Call, Response, json};
use crate::model::{FlowVersion, Labels, StoredAsset, check_name, clipped, now, numbered};
use crate::store::under;

const LARGEST_FLOW: usize = 4 << 20;
pub const LARGEST_ASSET: usize = 64 << 20;
const MOST_ASSETS: usize = 100;

fn view(
    FlowVersion { class, version, sha256, dialect, assets, mentions, comment, author, created }: &FlowVersion,
) -> Value {
    json!({
        "class": class, "version": version, "sha256": sha256, "dialect": dialect, "assets": assets,
        "parameters": mentions, "comment": comment, "author": author, "created": created,
    })
}

pub async fn list(call: Call) -> Result<Response> {
    call.page(under(&call.fleet.store.read().flows, &call.path[0]).rev(), |(_, flow)| view(flow))
}

pub async fn show(call: Call) -> Result<Response> {
    let flow = call.fleet.store.read().flow(&call.path[0], call.path_number(1)?)?.clone();
    let mut view = view(&flow);
    view["text"] = flows::text_of(&call.fleet, &flow).await?.into();
    json(&view)
}

#[derive(Deserialize)]
#[serde(deny_unknown_fields)]
struct Draft {
    text: String,
    dialect: Option<String>,
    #[serde(default)]
    assets: BTreeMap<String, String>,
    #[serde(default)]
    comment: String,
    #[serde(default)]
    labels: Labels,
}

/// The text, the version that it would be but for its number, and the labels.
async fn draft(call: &mut Call) -> Result<(String, FlowVersion, Labels)> {
    let Draft { text, dialect, assets, comment, labels } = call.json_up_to(3 * LARGEST_FLOW).await?;
    check_name("a class", &call.path[0])?;
    if text.len() > LARGEST_FLOW || assets.len() > MOST_ASSETS {
        return Err(Error::invalid(format_args!(
            "a flow may have {} MiB and {MOST_ASSETS} assets",
            LARGEST_FLOW >> 20
        )));
    }
    let dialect = dialect.map(|name| name.parse::<Dialect>()).transpose();
    let state = call.fleet.store.read();
    let assets = assets.into_iter().map(|(id, sha256)| {
        check_name("an asset", &id)?;
        let stored = state.assets.get(&sha256).ok_or_else(|| Error::invalid(format_args!("upload `{id}` first")))?;
        Ok(Asset { id, sha256, size: stored.size })
    });
    let version = FlowVersion {
        class: call.path[0].clone(),
        version: 0,
        sha256: sha256(text.as_bytes()),
        dialect: dialect.map_err(|cause| Error::invalid(format_args!("`dialect`: {cause}")))?.map(|it| it.to_string()),
        assets: assets.collect::<Result<_>>()?,
        mentions: flows::mentions(&text),
        comment: clipped(&comment, 1000),
        author: call.actor.clone(),
        created: now(),
    };
    Ok((text, version, labels))
}

pub async fn validate(mut call: Call) -> Result<Response> {
    let (text, version, labels) = draft(&mut call).await?;
    json(&check::review(&call.fleet, text, version, Some(&labels)).await?)
}

pub async fn create(mut call: Call) -> Result<Response> {
    let (text, mut flow, _) = draft(&mut call).await?;
    let review = check::review(&call.fleet, text.clone(), flow.clone(), None).await?;
    if !review.valid {
        return Err(review.refusal("the flow has errors"));
    }
    call.write(move |state, change, actor| {
        let versions = || under(&state.flows, &flow.class).map(|(_, version)| version);
        let is_same =
            |it: &FlowVersion| (&it.sha256, &it.dialect, &it.assets) == (&flow.sha256, &flow.dialect, &flow.assets);
        if let Some(known) = versions().find(|known| is_same(known)) {
            return json(&view(known));
        }
        flow.version = versions().next_back().map_or(1, |last| last.version + 1);
        change.put_blob(format!("flow/{}", flow.sha256), text.into_bytes());
        change.put(&format!("{}/{}", flow.class, numbered(flow.version)), &flow);
        change.audit(actor, "flow.create", &format!("{} version {}", flow.class, flow.version), &flow.comment);
        json(&view(&flow))
    })
    .await
}

pub async fn upload(mut call: Call) -> Result<Response> {
    let upload = call.read(LARGEST_ASSET).await?;
    let hashing = tokio::task::spawn_blocking(move || (sha256(&upload.bytes), upload));
    let (sha256, upload) = hashing.await.map_err(Error::internal)?;
    let (bytes, _share) = (upload.bytes, upload.share);
    call.write(move |state, change, actor| {
        let size = bytes.len() as u64;
        if !state.assets.contains_key(&sha256) {
            change.put_blob(format!("asset/{sha256}"), bytes);
            change.put(&sha256, &StoredAsset { size });
            change.audit(actor, "asset.upload", &sha256, format!("{size} bytes"));
        }
        json(&json!({ "sha256": sha256, "size": size }))
    })
    .await
}

pub async fn asset(call: Call) -> Result<Response> {
    let size = call.fleet.store.read().assets.get(&call.path[0]).ok_or_else(|| Error::missing("such asset"))?.size;
    json(&json!({ "sha256": call.path[0], "size": size }))
}
