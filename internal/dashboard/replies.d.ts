// The daemon's replies, as far as the page reads them. Times are RFC 3339.

type Level = "bad" | "warning" | "busy" | "unknown" | "good" | "idle";

interface Overview {
  as_of: string;
  now: string;
  node: string;
  version: string;
  read_only: boolean;
  jobs: Line[];
}

interface Line {
  name: string;
  kind: string;
  node?: string;
  level: Level;
  word: string;
  why?: string;
  steps?: Step[];
  error?: { since: string };
  lag_seconds: number | null;
  lag_at?: string;
  source_time?: string;
  equal_at?: string;
  tables: Record<string, number> | null;
  stranded?: boolean;
}

interface Step {
  command: string;
  does: string;
}

interface Detail {
  line: Line;
  status: Status;
  history: Sample[];
}

interface Settings {
  from: string;
  to: string;
}

interface Sample {
  time: string;
  lag_seconds: number | null;
  applied: number;
}

interface Status {
  name: string;
  state: "running" | "paused" | "stopped";
  health: string;
  commit_seq: number;
  binlog_expires_in_seconds: number | null;
  tables: Table[] | null;
  events: { time: string; kind: string; table?: string; message: string }[] | null;
  held: Held;
  throttled?: { message: string };
  holdback?: { delay_seconds?: number; stop_at?: string };
  stream?: { position: string; retained_bytes?: number };
  verified?: Verified;
}

interface Table {
  name: string;
  target_name: string;
  state: string;
  cause?: string;
  copied_rows?: number;
  estimated_rows?: number;
  unfit_values?: number;
}

interface Verified {
  verdict?: string;
  depth?: string;
  at?: string;
  equal_at?: string;
  differences: Difference[];
  phase?: string;
  done?: number;
  total?: number;
}

interface Difference {
  table: string;
  part?: string;
  kind: string;
  detail: string;
  samples?: { key: string; problem: string }[];
}

interface Verification {
  phase: string;
  error?: string;
  not_verified: { table: string; part?: string; reason: string }[] | null;
  repaired?: Difference[];
}

interface Daemon {
  name: string;
  address: string;
  version: string;
  started: string;
  alive: boolean;
  jobs: string[];
}

interface Held {
  count: number;
  bytes: number;
  entries: Entry[] | null;
}

interface Entry {
  id: string;
  job: string;
  kind: string;
  state: string;
  name: string;
  cause?: string;
  bytes: number;
  owned: boolean;
  due: string;
  failure?: string;
}
