// The flow that the tests' devices run, and what they report of it.

export const FLOW = `agent:
  quota: 500 MB
processors:
  sensors:
    type: ConsumeMQTT
    broker_uri: tcp://localhost:1883
    topic_filter: plant/#
  sort:
    type: RouteOnAttribute
    from: sensors
    dynamic: { alarm: "\${mqtt.topic:endsWith('/alarm')}" }
  bundle:
    type: MergeContent
    from: sort.unmatched
    max_bin_age: 5 sec
  uplink:
    type: InvokeHTTP
    from: [{ output: sort.alarm, priority: high }, bundle.merged]
    http_method: POST
    http_url: https://example.com/ingest
`;

/** @param {string} type @param {string[]} properties @param {string[]} relationships @param {boolean} isDynamic */
const declare = (type, properties, relationships, isDynamic = false) => ({
  type,
  propertyDescriptors: Object.fromEntries(properties.map((name) => [name, {}])),
  supportedRelationships: relationships.map((name) => ({ name })),
  supportsDynamicProperties: isDynamic,
  supportsDynamicRelationships: isDynamic,
});

const TYPES = [
  declare("ConsumeMQTT", ["Broker URI", "Topic Filter"], ["Message"]),
  declare("RouteOnAttribute", [], ["unmatched"], true),
  declare("MergeContent", ["Max Bin Age"], ["merged"]),
  declare("InvokeHTTP", ["HTTP Method", "HTTP URL"], ["Retry"]),
];

export const MANIFEST = {
  agentType: "weir",
  version: "0.1.0",
  bundles: [{ componentManifest: { processors: TYPES } }],
};

/**
 * @typedef {object} Plight
 * @property {number} [fill] The share of the store that is used.
 * @property {string} [fault] Why the uplink backs off.
 * @property {string} [name] Of a processor and of a relationship, and the content of a tap.
 * @property {number} [rate] Readings a second.
 */

/** @param {Plight} plight */
export function health({ fill = 0.02, fault, name, rate = 240 }) {
  const [quotaBytes, queued] = [500 * 2 ** 20, Math.round(fill * fill * 200_000)];
  /** @param {string} id @param {number} type @param {number} takenRate @param {number} sentRate */
  const processor = (id, type, takenRate, sentRate) => ({
    id,
    name: id,
    type: TYPES[type].type,
    takenRate,
    sentRate,
    taken: Math.round(takenRate * 9000),
    sent: Math.round(sentRate * 9000),
  });
  /** @param {string} processor @param {string} relationship @param {string} to @param {number} items */
  const queue = (processor, relationship, to, items = 0) => ({
    id: `${processor}.${relationship}`,
    name: `${processor}.${relationship}`,
    kind: "connection",
    from: [{ processor, relationship }],
    to,
    items,
    bytes: items * 900,
  });
  return {
    condition: fill >= 0.8 ? "filling" : fault ? "faulty" : "ok",
    uptime: 1_900_000,
    storeBytes: Math.round(fill * quotaBytes),
    quotaBytes,
    accepted: 2_160_412 + queued,
    delivered: 2_160_412,
    queued,
    processors: [
      processor("sensors", 0, 0, rate),
      { ...processor("sort", 1, rate, rate), name: name ?? "sort" },
      processor("bundle", 2, rate - 2, 0.2),
      { ...processor("uplink", 3, fault ? 0 : 2.2, 0), fault },
    ],
    queues: [
      queue("sensors", "Message", "sort"),
      queue("sort", name ?? "alarm", "uplink"),
      queue("sort", "unmatched", "bundle"),
      queue("bundle", "merged", "uplink", queued),
      queue("uplink", "Retry", "uplink"),
    ],
    faults: fault ? [{ component: "uplink", message: fault, count: 41, age: 12 }] : [],
  };
}
