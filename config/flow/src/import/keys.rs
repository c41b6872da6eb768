//! How JSON spells the keys of `config.yml`, where it differs in more than case and spaces.

use crate::fields::{Fields, Synonyms};
use crate::yaml::Node;
use crate::{Findings, Severity};

const JSON: &Synonyms = &[
    ("rootGroup", "flowContents"),
    ("id", "identifier"),
    ("max concurrent tasks", "concurrentlySchedulableTaskCount"),
    ("max concurrent tasks", "maxConcurrentTasks"),
    ("penalization period", "penaltyDuration"),
    ("yield period", "yieldDuration"),
    ("auto-terminated relationships list", "autoTerminatedRelationships"),
    ("source relationship names", "selectedRelationships"),
    ("max work queue size", "backPressureObjectThreshold"),
    ("max work queue data size", "backPressureDataSizeThreshold"),
    ("queue prioritizer class", "prioritizers"),
    ("url", "targetUris"),
    ("url", "targetUri"),
    ("timeout", "communicationsTimeout"),
];

/// Keys for NiFi's canvas, registry, cluster, logs and thread pools, which mean nothing to one agent's data.
const IDLE: &str = "$schema comment comments description position style bends labels labelIndex zIndex bundle \
    componentType groupIdentifier remoteGroupId instanceIdentifier controllerServiceApis targetUri version \
    bulletinLevel runDurationNanos runDurationMillis executionNode swapThreshold destinationRelationshipName \
    loadBalanceStrategy loadBalanceCompression partitioningAttribute defaultFlowFileExpiration \
    defaultBackPressureObjectThreshold defaultBackPressureDataSizeThreshold statelessFlowTimeout logFileSuffix \
    versionedFlowCoordinates encodingVersion flowEncodingVersion snapshotMetadata flow bucket latest registries \
    templates flowAnalysisRules maxTimerDrivenThreadCount maxEventDrivenThreadCount";

pub fn fields<'a>(node: &'a Node, what: &str, component: Option<&'a str>, findings: &mut Findings) -> Fields<'a> {
    Fields::of(node, what, component, findings).with_synonyms(JSON)
}

/// MiNiFi skips keys that it does not know, so they only earn a warning.
pub fn finish(mut fields: Fields, findings: &mut Findings) {
    fields.forget(IDLE.split(' '));
    fields.finish(Severity::Warning, findings);
}
