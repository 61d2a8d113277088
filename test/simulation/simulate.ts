import assert from 'node:assert/strict';
import { setImmediate, setTimeout } from 'node:timers/promises';
import { mockLake } from '../../lib/testing/index.js';
import { checkEventsAtRest, checkSentEvents } from './event-checks.js';
import {
  checkCopiesDeleted,
  checkIndexAtRest,
  checkPublishedAtRest,
  checkWrite,
  QueryMonitor,
  readExportedSnapshots,
} from './guarantees.js';
import { History } from './history.js';
import { checkMirrorAtRest, checkMirrorSwitch } from './mirror-checks.js';
import { createRandom, seedGlobalRandomness } from './random.js';
import { checkSuspensionAtRest, toggleSuspension } from './suspension.js';

const FAULTS = ['throttle', 'unavailable', 'partial', 'lost-reply', 'resent', 'crash-before', 'crash-after', 'deny'];
const HOUR_MS = 3_600_000;

/** Runs one seed's history and faults through the real handlers. Throws, naming the seed, if a guarantee is broken. */
export async function simulate(seed: number, trace: (line: string) => void = () => {}) {
  const restoreRandomness = seedGlobalRandomness(seed);
  const simulation = new Simulation(seed, trace);
  try {
    await simulation.run();
    await simulation.runUntilIdle();
    return simulation.counts;
  } catch (cause) {
    throw new Error(`Seed ${seed} (npm run test:simulation -- 1 ${seed}): ${cause.message}`, { cause });
  } finally {
    await simulation.stop();
    restoreRandomness();
  }
}

class Simulation {
  readonly counts = { commits: 0, calls: 0, faults: 0, copies: 0, continuations: 0, overlaps: 0, suspensions: 0 };
  private readonly random;
  private readonly lake;
  private readonly mode;
  private readonly watches;
  /** Calls that wait for the scheduler. Only one runs at a time, so the seed decides how workers interleave. */
  private readonly held = [];
  private readonly running = new Set();
  private readonly invoking = new Set();
  private isScheduled = true;
  private favourite;
  private hasLostEvents = false;
  private failure;

  constructor(
    seed,
    private readonly trace,
  ) {
    const random = createRandom(seed);
    // Real copies are slow, so most seeds with such files block them instead.
    const rewrite = seed % 16 === 0;
    this.random = random;
    this.mode = {
      rewrite,
      hazards: rewrite ? 4 : Number(random.chance(0.3)),
      faultRate: random.pick([0, 0.02, 0.05, 0.12]),
      dropsEvents: random.chance(0.4),
      exports: random.chance(0.2),
      mirror: seed % 3 === 0,
      suspends: seed % 5 === 0,
    };
    this.lake = mockLake({
      sources: [{ location: 's3://lake/warehouse', rewrite, mirror: this.mode.mirror }],
      now: Date.UTC(2025, 0, 31, 23),
      pageSize: random.pick([2, 1000]),
      batchSize: random.pick([1, 1, 10]),
      export: this.mode.exports,
      intercept: false,
    });
    this.watches = ['one', 'two'].slice(random.chance(0.25) ? 0 : 1).map((name) => {
      const kind = random.pick(['delta', 'delta', 'glue', 'glue', 'hadoop']);
      return new QueryMonitor(this.lake, new History(this.lake, random, kind, name, this.mode.hazards));
    });
    this.lake.beforeCall((call) => (this.isScheduled ? new Promise((go) => this.held.push({ call, go })) : undefined));
    this.lake.afterCall((call) => this.afterCall(call));
    trace(JSON.stringify(this.mode));
  }

  async run() {
    const { random, lake } = this;
    for (const { history } of this.watches) {
      for (let commits = random.pick([1, 2, 6]); commits > 0; commits--) await this.commit(history);
      while (history.swap) await this.commit(history);
    }
    for (const watch of this.watches) watch.raiseFloor(watch.history.committed.length - 1);
    for (let commits = 4 + random.below(10), tail = 60; commits > 0 || tail-- > 0; ) {
      const channels = this.running.size < 3 ? lake.ready() : [];
      const commit = () => {
        commits--;
        return this.commit(random.pick(this.watches).history);
      };
      await random.pickWeighted([
        [this.held.length > 0 ? 100 : 0, () => this.releaseCall()],
        [channels.length > 0 ? 25 : 0, () => this.deliver(random.pick(channels))],
        [commits > 0 ? 4 : 0, commit],
        [lake.events.length > 0 ? 3 : 0, () => this.injectEventFaults()],
        [this.mode.suspends ? 3 : 0, () => toggleSuspension(lake, random.pick(this.watches), random, this.trace)],
        [1.5, () => this.sendBackgroundRequest()],
        [this.running.size > 0 ? 1 : 4, () => this.advanceClock()],
      ])();
      await this.waitForWorkers();
      if (this.failure) throw this.failure;
    }
  }

  async runUntilIdle() {
    const { lake, mode } = this;
    await this.stop();
    if (this.failure) throw this.failure;
    const histories = this.watches.map(({ history }) => history);
    for (const history of histories) if (history.swap) await this.commit(history);
    const check = async () => {
      for (const history of histories) {
        await checkPublishedAtRest(lake, history, mode);
        checkIndexAtRest(lake, history);
        await checkEventsAtRest(lake, history);
        if (mode.mirror) await checkMirrorAtRest(lake, history);
      }
    };
    const sweep = async () => {
      this.trace('sweep');
      await lake.sweep();
      await lake.drain({ maxSteps: 2000 });
    };

    for (const history of histories) this.counts.suspensions += await checkSuspensionAtRest(lake, history);
    this.trace('drain');
    await lake.drain({ maxSteps: 2000 });
    const needsSweep = this.hasLostEvents || lake.deadLetters().length > 0 || histories.some((h) => h.wasDropped);
    // A copy whose function crashed counts as failed, and the sweep tries it again.
    if (!needsSweep && !mode.rewrite) await check();
    await sweep();
    await check();

    for (let hours = 0; mode.rewrite && hours < 2; hours++) {
      lake.clock.advance(HOUR_MS);
      await sweep();
    }
    if (mode.rewrite) await check();
    for (const history of histories) checkCopiesDeleted(lake, history);
    if (mode.exports) {
      const stored = lake.snapshots().map((row) => `${row.table_location} ${row.table_id} ${row.snapshot_id}`);
      assert.deepEqual(await readExportedSnapshots(lake), stored.sort());
    }
    const bug = lake.refreshes().find((row) => row.reason_code === 'INTERNAL');
    assert.equal(bug?.reason, undefined);
    this.counts.copies = lake.invocations.filter((invocation) => invocation.function === 'rewrite').length;
    this.counts.continuations = lake.logs.filter(({ details }) => details.outcome === 'unfinished').length;
  }

  /** Runs every invocation in progress to completion, with no more faults. */
  async stop() {
    this.isScheduled = false;
    for (const { go } of this.held.splice(0)) go();
    await Promise.all(this.running);
  }

  /** Waits until every worker has ended or is paused, so that wall-clock time does not affect the order. */
  private async waitForWorkers() {
    const isQuiet = () => {
      const waiting = [...this.held.map(({ call }) => call), ...this.invoking];
      const workers = new Set(waiting.filter((call) => call.function !== 'rewrite').map((call) => call.invocation));
      const copiers = new Set(waiting.filter((call) => call.function === 'rewrite').map((call) => call.invocation));
      return workers.size >= this.running.size && copiers.size >= this.invoking.size;
    };
    await setImmediate();
    for (let spins = 0; !isQuiet() && !this.failure; spins++) await (spins < 50 ? setImmediate() : setTimeout(1));
  }

  private async commit(history) {
    const label = await history.act();
    this.counts.commits++;
    this.trace(`${history.kind} ${history.name}: ${label} -> version ${history.committed.length - 1}`);
  }

  /** Usually resumes the same worker, so that another can stay paused for a whole reconciliation. */
  private releaseCall() {
    const { held, random } = this;
    const own = held.filter(({ call }) => call.invocation === this.favourite);
    const turn = random.pick(own.length > 0 && random.chance(0.93) ? own : held);
    held.splice(held.indexOf(turn), 1);
    this.favourite = turn.call.invocation;
    if (turn.call.command === 'Invoke') this.invoking.add(turn.call);
    const fault = random.chance(this.mode.faultRate) ? random.pick(FAULTS) : undefined;
    // A denied Glue call looks like a table that is not shared, and a denied clean-up is left to `purge`.
    if (fault === 'deny' && (turn.call.service !== 's3' || turn.call.command !== 'PutObject')) return turn.go();
    if (fault) this.counts.faults++;
    if (fault) this.trace(`  next: ${fault}`);
    return turn.go(fault);
  }

  private deliver(channel) {
    const { lake } = this;
    const heads = this.watches.map(({ history }) => history.committed.length - 1);
    const [logged, startedAt] = [lake.logs.length, lake.invocations.length];
    const refreshing = lake.invocations.some((other) => other.function === 'refresh' && other.outcome === 'running');
    if (refreshing && ['live', 'background'].includes(channel)) this.counts.overlaps++;
    const finishInvocation = (invocation) => {
      // A version reported as current is at least as new as the head was when the reconciliation began.
      const isAlone =
        lake.invocations.slice(startedAt + 1).every((other) => other.function !== 'refresh') && !refreshing;
      for (const { details } of invocation?.function === 'refresh' && isAlone ? lake.logs.slice(logged) : []) {
        const index = this.watches.findIndex(({ history }) => history.location === details.table);
        if (details.status === 'current' && ['refreshed', 'unchanged'].includes(details.outcome)) {
          this.watches[index].raiseFloor(heads[index]);
        }
      }
    };
    const step = lake
      .step(channel)
      .then(finishInvocation)
      .catch((error) => {
        this.failure ??= error;
      })
      .finally(() => this.running.delete(step));
    this.running.add(step);
  }

  private injectEventFaults() {
    const { events } = this.lake;
    const [event] = events.splice(this.random.below(events.length), 1);
    const copies = this.random.pick(this.mode.dropsEvents ? [0, 0, 1, 2] : [1, 2]);
    this.hasLostEvents ||= copies === 0;
    for (let n = 0; n < copies; n++) events.splice(this.random.below(events.length + 1), 0, event);
  }

  /** The background queue allows two workers to process one table concurrently. */
  private sendBackgroundRequest() {
    const { location } = this.random.pick(this.watches).history;
    const request = this.random.pick([{}, {}, {}, { repair: true }, { full: true }]);
    this.trace(`background request ${location} ${JSON.stringify(request)}`);
    return this.lake.enqueue({ location, background: true, ...request });
  }

  private advanceClock() {
    const { lake, random } = this;
    const worker = lake.invocations.find((other) => other.function === 'refresh' && other.outcome === 'running');
    const almostAll = worker ? Math.max(worker.deadline - lake.clock.now() - 10_000, 0) : 60_000;
    const ms = random.pick([1000, 5000, almostAll, almostAll, 400_000]);
    this.trace(`${ms} ms pass`);
    lake.clock.advance(ms);
  }

  private async afterCall(call) {
    const { input } = call;
    this.counts.calls++;
    this.invoking.delete(call);
    const subject = input.Key?.pk?.S ?? input.Key ?? input.Prefix ?? input.Item?.state?.S ?? input.Item?.sk?.S ?? '';
    this.trace(`  ${call.function}#${call.invocation} ${call.command} ${subject} ${call.error?.name ?? ''}`);
    if (!call.isWrite) return;
    if (call.service === 'events') await checkSentEvents(call, this.watches);
    const histories = this.watches.map(({ history }) => history);
    checkWrite(call, histories);
    await checkMirrorSwitch(call, this.lake, histories);
    if (call.function === 'export') await readExportedSnapshots(this.lake);
    else if (call.service === 'glue' || input.Bucket === 'lake') await Promise.all(this.watches.map((w) => w.check()));
  }
}
