import type { AlertType } from '../columns.js';
import { getRoutineDelay, type TableActivity } from './activity.js';
import { DAY_MS, HOUR_MS, predictLateness } from './observed-schedule.js';

/** An observed schedule raises an alert only if it is based on this many gaps, and after this long without a load. */
const MIN_SAMPLE_SIZE = 6;
const MIN_QUIET_MS = HOUR_MS;
/** When a table is first seen, an incident that started longer ago than this is not announced. */
const MAX_INITIAL_AGE_MS = 7 * DAY_MS;
/** A load in this share of the time between a missed deadline and the next one is late, not early. */
const CATCH_UP_SHARE = 1 / 3;

/** The commit that ends an incident may be dated this far in the future. */
const MAX_CLOCK_SKEW_MS = 60_000;

const COMMIT_ALERT_TYPES = ['empty_load', 'large_delete', 'breaking_schema_change'] as const;

/** A declared `freshness` rule that applies to a table. */
export type Freshness =
  { readonly maxAgeMs: number } | { readonly description: string; findNextDeadline(after: number): number };

export interface Alert {
  readonly type: AlertType;
  readonly startedAt: number;
  readonly endedAt?: number;
  readonly snapshotId: string | null;
  readonly message: string;
}

/** Stored JSON. Members are left out when they are empty, since it is part of every state write. */
export interface AlertState {
  /** When to evaluate again if no commit comes first. */
  readonly dueAt?: number;
  readonly open?: readonly Alert[];
  /** The start of the last incident of each type that was announced or skipped. */
  readonly seen?: { readonly [Type in AlertType]?: number };
  /** The last load, while the table is late. */
  readonly lateAfterLoadAt?: number;
  /** Loads up to this time only make up for a missed deadline. */
  readonly catchUpUntil?: number;
}

interface Evaluation {
  readonly state: AlertState;
  /** The alerts that started, without `endedAt`, and those that ended, in order. */
  readonly transitions: readonly Alert[];
}

/** `previous` is undefined for a table's first evaluation. Without `rules`, the table's observed schedule applies. */
export function evaluateAlerts(
  previous: AlertState | undefined,
  activity: TableActivity,
  rules: readonly Freshness[],
  now: number,
): Evaluation {
  const transitions: Alert[] = [];
  const open: Alert[] = [];
  const seen = { ...previous?.seen };
  const dueTimes: number[] = [];
  const findOpen = (type: AlertType) => previous?.open?.find((alert) => alert.type === type);
  const keepUntil = (alert: Alert, endsAt = Infinity) => {
    if (endsAt > now + MAX_CLOCK_SKEW_MS) {
      open.push(alert);
      dueTimes.push(endsAt);
    } else transitions.push({ ...alert, endedAt: Math.max(endsAt, alert.startedAt) });
  };

  for (const type of COMMIT_ALERT_TYPES) {
    const incidents = activity.incidents[type] ?? [];
    const announced = findOpen(type);
    if (announced) {
      const incident = incidents.find(({ startedAt }) => startedAt === announced.startedAt);
      keepUntil(announced, incident ? incident.endsAt : now);
    }
    for (const { startedAt, endsAt = Infinity, alert } of incidents) {
      if (!alert || startedAt <= (seen[type] ?? -Infinity)) continue;
      seen[type] = startedAt;
      if (!previous && (endsAt <= now || startedAt < now - MAX_INITIAL_AGE_MS)) continue;
      transitions.push({ type, startedAt, ...alert });
      keepUntil({ type, startedAt, ...alert }, endsAt);
    }
  }

  const lastLoadAt = activity.loads?.lastLoadAt ?? activity.since;
  const announced = findOpen('late');
  const wasLoaded = announced !== undefined && lastLoadAt !== previous?.lateAfterLoadAt;
  const catchUpUntil = wasLoaded ? findCatchUpEnd(rules, announced.startedAt, lastLoadAt) : previous?.catchUpUntil;
  const isCatchUp = catchUpUntil !== undefined && lastLoadAt <= catchUpUntil;
  const late = rules.length > 0 ? applyRules(rules, lastLoadAt, isCatchUp) : applySchedule(activity);
  const isLate = late !== undefined && late.startedAt <= now;
  // A load that leaves the table late, as when commits carry old times, continues the alert instead of starting another.
  if (announced) keepUntil(announced, isLate ? undefined : wasLoaded ? Math.min(lastLoadAt, now) : now);
  if (late && !isLate) dueTimes.push(late.startedAt);
  else if (late && !announced && late.startedAt !== seen.late) {
    const isAbandoned = !previous && rules.length === 0 && late.startedAt < now - MAX_INITIAL_AGE_MS;
    seen.late = late.startedAt;
    if (!isAbandoned) {
      transitions.push(late);
      open.push(late);
    }
  }

  const dueAt = Math.min(...dueTimes);
  const state = {
    ...(dueAt < Infinity && { dueAt }),
    ...(open.length > 0 && { open }),
    ...(Object.keys(seen).length > 0 && { seen }),
    ...(open.some(({ type }) => type === 'late') && { lateAfterLoadAt: lastLoadAt }),
    ...(isCatchUp && { catchUpUntil }),
  };
  return { state, transitions };
}

/** Returns the alert that starts if no further load comes, by the strictest rule. */
function applyRules(rules: readonly Freshness[], lastLoadAt: number, isCatchUp: boolean): Alert | undefined {
  const alerts = rules.map((rule) => {
    if ('maxAgeMs' in rule) {
      return createLateAlert(lastLoadAt + rule.maxAgeMs, lastLoadAt, `Its maxAge is ${formatDuration(rule.maxAgeMs)}.`);
    }
    // A load meets the first deadline at or after it.
    const next = rule.findNextDeadline(lastLoadAt - 1);
    const missedAt = isCatchUp ? next : rule.findNextDeadline(next);
    return createLateAlert(missedAt, lastLoadAt, `It missed the deadline ${rule.description}.`);
  });
  return alerts.sort((a, b) => a.startedAt - b.startedAt)[0];
}

function applySchedule(activity: TableActivity): Alert | undefined {
  const { loads } = activity;
  const lateness = loads && predictLateness(loads);
  if (!loads || !lateness || lateness.sampleSize < MIN_SAMPLE_SIZE) return undefined;
  const { lastLoadAt } = loads;
  const lateAt = Math.max(lateness.lateAt + getRoutineDelay(activity, lastLoadAt), lastLoadAt + MIN_QUIET_MS);
  return createLateAlert(lateAt, lastLoadAt, `It is usually loaded every ${formatDuration(lateness.usualGapMs)}.`);
}

function findCatchUpEnd(rules: readonly Freshness[], missedAt: number, loadedAt: number): number | undefined {
  const rule = rules.find((each) => 'findNextDeadline' in each);
  if (!rule) return undefined;
  const next = rule.findNextDeadline(loadedAt - 1);
  // The last deadline before the load is found by bisection, since an outage may span very many.
  let [low, high] = [missedAt - 1, loadedAt];
  while (high - low > 1000) {
    const middle = Math.floor((low + high) / 2);
    if (rule.findNextDeadline(middle) < next) low = middle;
    else high = middle;
  }
  return Math.floor(high + CATCH_UP_SHARE * (next - high));
}

function createLateAlert(startedAt: number, lastLoadAt: number, expectation: string): Alert {
  const message = `No rows have been loaded since ${new Date(lastLoadAt).toISOString()}. ${expectation}`;
  return { type: 'late', startedAt, snapshotId: null, message };
}

function formatDuration(milliseconds: number): string {
  const units = [
    ['day', 2 * DAY_MS, DAY_MS],
    ['hour', 2 * HOUR_MS, HOUR_MS],
    ['minute', 60_000, 60_000],
  ] as const;
  const [unit, , length] = units.find(([, minimum]) => milliseconds >= minimum) ?? ['second', 0, 1000];
  // Intl.NumberFormat would add 16 ms to the start of every process.
  const count = Math.round((10 * milliseconds) / length) / 10;
  return `${count} ${unit}${count === 1 ? '' : 's'}`;
}
