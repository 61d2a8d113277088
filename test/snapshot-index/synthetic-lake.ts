import {
  type Commit,
  recordCommit,
  recordSchemaChange,
  type TableActivity,
} from '../../lib/snapshot-index/alerts/activity.js';
import { type Alert, type AlertState, evaluateAlerts } from '../../lib/snapshot-index/alerts/evaluate.js';
import { DAY_MS, HOUR_MS } from '../../lib/snapshot-index/alerts/observed-schedule.js';
import { diffColumns } from '../../lib/snapshot-index/column-changes.js';
import type { AlertType } from '../../lib/snapshot-index/columns.js';
import type { Field } from '../../lib/table/schema.js';
import { createRandom } from '../simulation/random.js';

const MINUTE_MS = 60_000;
/** A Monday. Europe's clocks change in the ninth week. */
export const START = Date.parse('2026-02-02T00:00:00Z');
const CLOCK_CHANGE = Date.parse('2026-03-29T01:00:00Z');
/** The history that exists before Tidemark is deployed, and the time for which it then runs. */
const HISTORY_DAYS = 30;
export const MEASURED_MONTHS = 3;
const DEPLOYED_AT = START + HISTORY_DAYS * DAY_MS;
const END = DEPLOYED_AT + 30 * MEASURED_MONTHS * DAY_MS;

export const KINDS = ['hourly', 'nightly', 'weekday-only', 'irregular'] as const;
export type Kind = (typeof KINDS)[number];

interface SyntheticCommit extends Commit {
  time: number;
  columns: readonly Field[];
}

/** An alert of `type` that starts between `from` and `to` detects it. */
interface PlantedIncident {
  type: AlertType;
  from: number;
  to: number;
}

function createSampler(seed: number) {
  const { below, pick } = createRandom(seed);
  const nextRandom = () => below(2 ** 32) / 2 ** 32;
  return {
    next: nextRandom,
    between: (low: number, high: number) => low + nextRandom() * (high - low),
    normal: () => Math.sqrt(-2 * Math.log(1 - nextRandom())) * Math.cos(2 * Math.PI * nextRandom()),
    pick,
  };
}
type Random = ReturnType<typeof createSampler>;

/** Jobs start on a schedule, half of them in local time, and their run time is log-normal. */
function generateLoadTimes(kind: Kind, random: Random): number[] {
  const times: number[] = [];
  if (kind === 'irregular') {
    const meanGap = random.between(2, 36) * HOUR_MS;
    const drawGap = random.pick([() => -Math.log(1 - random.next()), () => Math.exp(random.normal() - 0.5)]);
    for (let time = START; time < END; time += meanGap * drawGap()) times.push(Math.round(time));
    return times;
  }
  const isHourly = kind === 'hourly' || (kind === 'weekday-only' && random.next() < 0.3);
  const allHours = Array.from({ length: 24 }, (_, hour) => hour);
  const hours = !isHourly
    ? [random.pick([0, 1, 2, 3, 4, 5, 22])]
    : kind === 'hourly'
      ? allHours
      : allHours.slice(8, 19);
  const runTime = (isHourly ? random.between(1, 12) : random.between(5, 75)) * MINUTE_MS;
  const commitsPerRun = isHourly ? 1 : random.pick([1, 1, 1, 2, 4]);
  const usesLocalTime = kind !== 'hourly' && random.next() < 0.5;
  for (let day = START; day < END; day += DAY_MS) {
    if (kind === 'weekday-only' && [0, 6].includes(new Date(day).getUTCDay())) continue;
    for (const hour of hours) {
      let time = day + (hour - (usesLocalTime && day >= CLOCK_CHANGE ? 1 : 0)) * HOUR_MS;
      time += runTime * Math.exp(0.25 * random.normal());
      for (let commit = 0; commit < commitsPerRun; commit++) {
        times.push(Math.round(time));
        time += random.between(1, 5) * MINUTE_MS;
      }
    }
  }
  return times.sort((a, b) => a - b);
}

/**
 * Plants one outage in the first month and one in the third. A scheduled load comes 6 to 30 hours late, and an irregular
 * table stops for 30 mean gaps. Returns the load times that remain.
 */
function plantOutages(kind: Kind, loadTimes: number[], random: Random, planted: PlantedIncident[]): number[] {
  let times = loadTimes;
  const meanGap = (END - START) / times.length;
  for (const month of kind === 'irregular' ? [0] : [0, 2]) {
    const after = DEPLOYED_AT + (30 * month + random.between(0, 25)) * DAY_MS;
    const index = times.findIndex((time, at) => time > after && time - (times[at - 1] as number) > 30 * MINUTE_MS);
    const from = times[index] as number;
    const to = Math.round(from + (kind === 'irregular' ? 30 * meanGap : random.pick([6, 6, 12, 30]) * HOUR_MS));
    times = [...times.filter((time) => time < from), to, ...times.filter((time) => time > to)];
    planted.push({ type: 'late', from: times[index - 1] as number, to });
  }
  return times;
}

/** Some tables delete many rows or load nothing as a matter of routine. All have compactions and harmless schema changes. */
export function generateTable(kind: Kind, seed: number): { commits: SyntheticCommit[]; planted: PlantedIncident[] } {
  const random = createSampler(seed * KINDS.length + KINDS.indexOf(kind));
  const planted: PlantedIncident[] = [];
  const times = plantOutages(kind, generateLoadTimes(kind, random), random, planted);
  const habit = random.pick(['none', 'none', 'none', 'overwrite', 'retention', 'empty-loads']);
  const plans = (['empty_load', 'large_delete', 'breaking_schema_change'] as const)
    .filter((type) => type !== 'empty_load' || habit !== 'empty-loads')
    .map((type) => ({ type, after: DEPLOYED_AT + random.between(0, 80) * DAY_MS }));

  const commits: SyntheticCommit[] = [];
  let columns: Field[] = [1, 2, 3].map((id) => ({ id, name: `column_${id}`, type: { kind: 'int' } }));
  let rowCount = 0;
  const commit = (time: number, operation: Commit['operation'], added: number, removed: number) => {
    rowCount += added - removed;
    const files = { added_files: Math.sign(added), removed_files: Math.sign(removed) };
    const rows = { added_records: added, live_records: rowCount };
    const snapshot_id = BigInt(commits.length);
    commits.push({
      time,
      columns,
      snapshot_id,
      operation,
      native_operation: null,
      is_intermediate: false,
      ...files,
      ...rows,
    });
  };
  let retentionAt = START + 6 * DAY_MS;
  for (const time of times) {
    const loaded = Math.round(10_000 * Math.exp(0.05 * random.normal()));
    if (random.next() < 0.01)
      columns = [...columns, { id: 9 + commits.length, name: `added_${time}`, type: { kind: 'int' } }];
    commit(time, habit === 'overwrite' ? 'overwrite' : 'append', loaded, habit === 'overwrite' ? rowCount : 0);
    if (habit === 'empty-loads' && random.next() < 0.4) commit(time + 1000, 'append', 0, 0);
    if (random.next() < 0.1) commit(time + 2000, 'replace', rowCount, rowCount);
    if (habit === 'retention' && time > retentionAt) {
      retentionAt += 7 * DAY_MS;
      commit(time + 3000, 'delete', 0, Math.round(rowCount * random.between(0.22, 0.3)));
    }
    for (const plan of plans.filter(({ after }) => after < time)) {
      plans.splice(plans.indexOf(plan), 1);
      if (plan.type === 'breaking_schema_change') columns = columns.slice(1);
      const removed = plan.type === 'large_delete' ? Math.round(rowCount * random.between(0.5, 1)) : 0;
      const operation = ({ empty_load: 'append', large_delete: 'delete', breaking_schema_change: 'metadata' } as const)[
        plan.type
      ];
      commit(time + 4000, operation, 0, removed);
      planted.push({ type: plan.type, from: time + 4000, to: time + 4000 });
    }
  }
  return { commits: commits.sort((a, b) => a.time - b.time), planted: planted.filter(({ to }) => to < END) };
}

/** Evaluates as the stack does: at deployment, after each commit, and at each hourly sweep at which the table is due. */
function collectAlerts(commits: readonly SyntheticCommit[], sweepOffset: number): Alert[] {
  const started: Alert[] = [];
  let activity: TableActivity = { since: START, incidents: {} };
  let state: AlertState | undefined;
  const evaluate = (now: number) => {
    const evaluation = evaluateAlerts(state, activity, [], now);
    state = evaluation.state;
    started.push(...evaluation.transitions.filter(({ endedAt }) => endedAt === undefined));
  };
  let sweepAt = DEPLOYED_AT + sweepOffset;
  for (const [index, commit] of commits.entries()) {
    for (; sweepAt < Math.min(commit.time, END); sweepAt += HOUR_MS)
      if (!state || (state.dueAt ?? END) <= sweepAt) evaluate(sweepAt);
    activity = recordCommit(activity, commit, commit.time);
    const before = commits[index - 1]?.columns ?? commit.columns;
    if (before !== commit.columns) {
      const changes = diffColumns(before, commit.columns);
      activity = recordSchemaChange(
        activity,
        { changes, snapshotId: null, before, after: commit.columns },
        commit.time,
      );
    }
    if (state) evaluate(commit.time);
  }
  return started;
}

export interface Score {
  planted: number;
  detected: number;
  plantedOutages: number;
  detectedOutages: number;
  falseAlerts: number;
  tableMonths: number;
}

export function scoreAlerts(kind: Kind, firstSeed: number, tableCount: number): Score {
  const score = { planted: 0, detected: 0, plantedOutages: 0, detectedOutages: 0, falseAlerts: 0 };
  for (let seed = firstSeed; seed < firstSeed + tableCount; seed++) {
    const { commits, planted } = generateTable(kind, seed);
    const alerts = collectAlerts(commits, Math.floor(createSampler(-seed).next() * HOUR_MS));
    const matches = (alert: Alert, { type, from, to }: PlantedIncident) =>
      alert.type === type && alert.startedAt >= from && alert.startedAt <= to;
    const detected = planted.filter((incident) => alerts.some((alert) => matches(alert, incident)));
    score.planted += planted.length;
    score.detected += detected.length;
    score.plantedOutages += planted.filter(({ type }) => type === 'late').length;
    score.detectedOutages += detected.filter(({ type }) => type === 'late').length;
    const falseAlerts = alerts.filter((alert) => !planted.some((incident) => matches(alert, incident)));
    score.falseAlerts += falseAlerts.length;
  }
  return { ...score, tableMonths: tableCount * MEASURED_MONTHS };
}
