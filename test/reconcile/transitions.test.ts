import { expect, test } from 'vitest';
import { summarizeState } from '../../lib/reconcile/summary.js';
import { isTombstone } from '../../lib/reconcile/table-state.js';
import * as transitions from '../../lib/reconcile/transitions.js';

const REASON = { code: 'UNAVAILABLE', message: 'the service is down' };
const createVersion = (generation) => ({ root: `${generation}-root`, generation, snapshotId: `${generation}` });

const advance =
  (generation, isAtHead = true) =>
  (state) =>
    transitions.advanceSource(state, {
      table: { format: 'delta', tableId: 'id', head: { snapshotId: `${generation}`, currentAt: 1, committedAt: 1 } },
      fileIndex: { root: `${generation}-root`, generation },
      head: isAtHead ? { versionToken: `token ${generation}` } : undefined,
    });
const enable =
  (name, isQueryable = true) =>
  (state) =>
    transitions.configureOutput(state, name, { settingsHash: 'a', isQueryable });
const complete =
  (name, generation, condition = undefined) =>
  (state) =>
    transitions.completeOutput(state, name, createVersion(generation), { condition }, 0);
const pause = (name, generation) => (state) => transitions.pauseOutput(state, name, createVersion(generation), {});
const fail = (name) => (state) => transitions.failOutput(state, name, REASON, 0);
const remove = (name) => (state) => transitions.removeOutput(state, name, undefined);
const suspend = (snapshotId) => (state) => transitions.suspendTable(state, snapshotId);
const drop = (state) => transitions.markDeleted(state, 'dropped', 'It was dropped.');
const markUnsupported = (state) => transitions.markUnsupported(state, REASON);

const PUBLISHED = [advance(1), enable('a'), complete('a', 1)];

/** Stores the state after each step, one millisecond apart. */
function applySteps(steps) {
  return steps.reduce(
    (stored, step, now) =>
      transitions.prepareWrite(step(stored), stored, { revision: `${now}`, lease: undefined, now }),
    transitions.createState('s3://lake/t', 't', 0),
  );
}

test.each([
  ['a table that has not been read', [], 'building', undefined],
  ['a file index short of the head', [advance(1, false)], 'building', undefined],
  ['no output', [advance(1)], 'index-only', undefined],
  ['an output that has not published', [advance(1), enable('a')], 'building', undefined],
  ['a published output', PUBLISHED, 'current', '1'],
  ['a commit that is not published yet', [...PUBLISHED, advance(2)], 'current', '1'],
  ['an output at its deadline', [...PUBLISHED, advance(2), pause('a', 2)], 'building', '1'],
  [
    'two outputs at different versions',
    [...PUBLISHED, enable('b'), complete('b', 1), advance(2), complete('b', 2)],
    'current',
    '1',
  ],
  ['a blocked output', [...PUBLISHED, complete('a', 1, { kind: 'blocked', ...REASON })], 'blocked', '1'],
  ['an inactive output', [...PUBLISHED, complete('a', 1, { kind: 'inactive', ...REASON })], 'index-only', undefined],
  ['a failing output', [...PUBLISHED, fail('a')], 'failing', '1'],
  ['an output that has recovered', [...PUBLISHED, fail('a'), complete('a', 1)], 'current', '1'],
  ['a failing output that engines do not query', [...PUBLISHED, enable('b', false), fail('b')], 'current', '1'],
  ['a failing reader', [...PUBLISHED, (state) => transitions.failSource(state, REASON, true, 0)], 'failing', '1'],
  ['an unsupported head', [...PUBLISHED, markUnsupported], 'blocked', '1'],
  ['a suspension at the published version', [...PUBLISHED, suspend('1'), advance(2)], 'suspended', '1'],
  ['a suspension at another version', [...PUBLISHED, suspend('0')], 'building', '1'],
  ['a suspension in the middle of a run', [...PUBLISHED, advance(2), pause('a', 2), suspend('1')], 'building', '1'],
  ['a resumed table', [...PUBLISHED, suspend('1'), transitions.resumeTable], 'current', '1'],
  ['a dropped table that still has an output', [...PUBLISHED, drop], 'building', undefined],
  ['a dropped table', [...PUBLISHED, drop, remove('a')], 'gone', undefined],
  ['a table that is created again', [...PUBLISHED, drop, advance(2)], 'building', undefined],
])('%s', (_, steps, status, publishedId) => {
  const summary = summarizeState(applySteps(steps));
  expect([summary.status, summary.published?.snapshotId]).toEqual([status, publishedId]);
});

test('a table is behind from its first unpublished commit until it is published, and not while it is suspended', () => {
  const listSteps = (...steps) => [...PUBLISHED, ...steps];
  expect(applySteps(listSteps(advance(2), advance(3))).behindSince).toBe(3);
  expect(applySteps(listSteps(advance(2), complete('a', 2))).behindSince).toBeUndefined();
  expect(applySteps(listSteps(suspend('1'), advance(2))).behindSince).toBeUndefined();
});

test('statusSince changes only with the status', () => {
  expect(applySteps([...PUBLISHED, advance(2), complete('a', 2)]).statusSince).toBe(2);
  expect(applySteps([...PUBLISHED, fail('a'), fail('a')]).statusSince).toBe(3);
});

test('the third consecutive failure abandons the resumed version for a repair', () => {
  const paused = [...PUBLISHED, advance(2), pause('a', 2), fail('a'), fail('a')];
  expect(applySteps(paused).outputs.a.pending).toEqual({ resumeVersion: createVersion(2) });
  expect(applySteps([...paused, fail('a')]).outputs.a.pending).toEqual({ repair: true });
});

test('a dropped table is a tombstone once its outputs are deleted, and keeps its generation', () => {
  const states = [applySteps([...PUBLISHED, drop]), applySteps([...PUBLISHED, drop, remove('a')])];
  expect(states.map((state) => [isTombstone(state), state.generation])).toEqual([
    [false, 1],
    [true, 1],
  ]);
});
