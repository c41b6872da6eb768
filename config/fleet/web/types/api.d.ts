/** What the page reads of openapi.json. Times are seconds since 1970. */
declare namespace Api {
  type Labels = Record<string, string>;
  type Page<T> = { total: number; items: T[] };
  type Session = { user: string; role: "viewer" | "operator"; csrfToken: string };
  type State = "online" | "offline" | "behind" | "filling" | "failed" | "faulty" | "revoked";
  type Tally = Record<State | "devices", number>;
  type Class = {
    name: string;
    counts: Tally;
    version: number | null;
    latestVersion: number | null;
    rollout: number | null;
  };
  type Summary = { counts: Tally; classes: Class[]; now: number };
  type Device = {
    id: string;
    class: string;
    labels: Labels;
    online: boolean;
    revoked: boolean;
    behind: boolean;
    filling: boolean;
    failed: boolean;
    faulty: boolean;
    problem: string | null;
    condition: "ok" | "stopped" | "faulty" | "filling" | "full";
    release: "fetching" | "probation" | "good" | "reverted" | "refused" | null;
    version: number | null;
    wantedVersion: number | null;
    agent: "weir" | "minifi-java" | "minifi-cpp" | null;
    agentVersion: string | null;
    address: string | null;
    lastSeen: number | null;
    enrolled: number;
    certificateExpires: number | null;
    storeBytes: number;
    quotaBytes: number;
    queued: number;
    deadLetters: number;
  };
  type Processor = {
    id: string;
    name: string;
    type: string;
    taken: number;
    sent: number;
    takenRate: number;
    sentRate: number;
    restarts?: number;
    stopped?: boolean;
    held?: string;
    fault?: string;
  };
  type Queue = {
    id: string;
    name: string;
    kind: string;
    from: { processor: string; relationship: string }[];
    to?: string;
    items: number;
    bytes: number;
  };
  type Fault = { component: string; message: string; count: number; age: number };
  type Health = {
    uptime: number;
    accepted: number;
    delivered: number;
    dropped: number;
    processors: Processor[];
    queues: Queue[];
    faults: Fault[];
  };
  type Live = { online: boolean; at: number | null; health: Health | null };
  type Command = {
    id: number;
    kind: string;
    state: "pending" | "done" | "failed" | "expired";
    detail: string | null;
    hasResult: boolean;
    author: string;
    created: number;
  };
  type Sample = { processor: string; relationship: string; attributes: Labels; size: number; content: string };
  type FlowVersion = {
    version: number;
    dialect: string | null;
    assets: { id: string; sha256: string }[];
    comment: string;
    author: string;
    created: number;
  };
  type Flow = FlowVersion & { text: string };
  type Finding = {
    severity: "error" | "warning" | "note";
    line: number | null;
    component: string | null;
    message: string;
    devices: number;
    device: string | null;
  };
  type Review = { valid: boolean; checked: number; findings: Finding[] };
  type Stage =
    "failed" | "silent" | "unfit" | "applying" | "probation" | "healthy" | "offline" | "waiting" | "replaced";
  type Counts = Record<Stage | "total", number>;
  type Rollout = {
    id: number;
    class: string;
    version: number;
    labels: Labels;
    state: "running" | "paused" | "halted" | "done" | "rolled-back" | "superseded";
    reason: string | null;
    canRollBack: boolean;
    wave: number;
    waves: { percent: number; counts: Counts }[];
    counts: Counts;
    probation: number;
    maxFailures: number;
    author: string;
    created: number;
  };
  type RolloutDevice = { id: string; wave: number; stage: Stage; reason: string | null; online: boolean };
  type Token = { id: string; class: string; labels: Labels; expires: number; uses: number; used: number };
  type AuditEntry = { id: number; at: number; actor: string; action: string; subject: string; detail: string };
}
