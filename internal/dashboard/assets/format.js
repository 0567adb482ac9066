// Numbers and times in words.

let clockOffset = 0;

/**
 * Ages go by the daemon's clock, since the viewer's may be wrong.
 * @param {string} time
 */
export function setClock(time) {
  clockOffset = Date.parse(time) - Date.now();
}

export const now = () => Date.now() + clockOffset;

/** @param {string} time */
export const secondsSince = (time) => (now() - Date.parse(time)) / 1000;

/** @param {number} seconds */
export function duration(seconds) {
  if (seconds < 9.95) return `${Number(Math.max(0, seconds).toFixed(1))} s`;
  const s = Math.round(seconds);
  /** @type {(size: number, unit: string, smallSize: number, smallUnit: string) => string} */
  const two = (size, unit, smallSize, smallUnit) => {
    const rest = Math.floor((s % size) / smallSize);
    return `${Math.floor(s / size)} ${unit}${rest ? ` ${rest} ${smallUnit}` : ""}`;
  };
  if (s < 60) return `${s} s`;
  if (s < 3600) return two(60, "min", 1, "s");
  return s < 86400 ? two(3600, "h", 60, "min") : two(86400, "d", 3600, "h");
}

/** @param {string} time */
export function ago(time) {
  const seconds = Math.round(secondsSince(time));
  return seconds < 1 ? "just now" : `${duration(seconds < 3600 && seconds > 60 ? seconds - (seconds % 60) : seconds)} ago`;
}

const whole = new Intl.NumberFormat("en");
const short = new Intl.NumberFormat("en", { notation: "compact", maximumSignificantDigits: 3 });
const timeOfDay = new Intl.DateTimeFormat("en", { timeStyle: "medium", hourCycle: "h23" });
const day = new Intl.DateTimeFormat("en", { month: "short", day: "numeric" });

export const number = whole.format;
export const compact = short.format;

/**
 * @param {number} n
 * @param {string} one
 * @param {string} [many]
 */
export const count = (n, one, many = `${one}s`) => `${number(n)} ${n === 1 ? one : many}`;

/** @param {number} n */
export function bytes(n) {
  const power = Math.min(Math.floor(Math.log2(Math.max(n, 1)) / 10), 5);
  return `${Number((n / 1024 ** power).toFixed(1))} ${["B", "KiB", "MiB", "GiB", "TiB", "PiB"][power]}`;
}

/**
 * Local time, with the day unless that is today.
 * @param {string | number} time
 */
export function clock(time) {
  const date = new Date(time);
  const today = date.toDateString() === new Date(now()).toDateString();
  return `${today ? "" : `${day.format(date)}, `}${timeOfDay.format(date)}`;
}

/** @param {string} word such as "awaiting_approval" */
export const words = (word) => word.replaceAll("_", " ");

/** @param {string} kind */
export const sourceName = (kind) => ({ doris: "Doris", mysql: "MySQL", postgres: "PostgreSQL" })[kind] ?? kind;
