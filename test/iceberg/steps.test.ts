import fc from 'fast-check';
import { describe, expect, test } from 'vitest';
import { TidemarkError } from '../../lib/table/errors.js';
import type { Step } from '../../lib/table/head.js';
import { BY_DAY, BY_REGION, COLUMNS, createColumn, createPartitionField, LOCATION, ModelTable } from './model-table.js';
import { StepConsumer } from './step-consumer.js';

const eu = { p1000: 'eu', p1001: 19791 };
const us = { p1000: 'us', p1001: 19792 };

async function createConsumedTable(options?) {
  const table = new ModelTable(options);
  const files = [table.createFile(eu), table.createFile(us)];
  const first = table.commit({ add: files });
  const consumer = new StepConsumer();
  await consumer.consumeSteps(await table.findHead());
  const consumeNextSteps = async () => {
    table.store.requests.length = 0;
    const head = await table.findHead();
    const steps = await consumer.consumeSteps(head);
    const requests = [...table.store.requests];
    await consumer.expectToMatch(await head.open());
    return { steps, requests, stepSummaries: steps.map((step) => [step.snapshot?.id, step.isNew, step.files.kind]) };
  };
  return { table, files, first, consumer, next: consumeNextSteps };
}

describe('cost', () => {
  test('an append reads the metadata file, the new list and the new manifest', async () => {
    const { table, next } = await createConsumedTable();
    for (let count = 0; count < 20; count++) table.commit({ add: [table.createFile(us)] });
    await next();
    const file = table.createFile(eu);
    const id = table.commit({ add: [file] });
    const { steps, requests } = await next();
    expect(requests).toEqual([
      expect.stringMatching(/^read .*metadata\.json$/),
      `read ${LOCATION}/metadata/snap-${id}.avro`,
      `read ${table.manifests.get(id)[0].manifest_path}`,
    ]);
    expect(steps).toMatchObject([
      { files: { changes: { added: { files: [{ path: file.file_path }] }, removed: [] } } },
    ]);
  });

  test('a backfill reads each list and manifest once', async () => {
    const table = new ModelTable();
    for (let count = 0; count < 40; count++) table.commit({ add: [table.createFile(us)] });
    await new StepConsumer().consumeSteps(await table.findHead());
    expect(table.store.requests.filter((request) => request.startsWith('read'))).toHaveLength(81);
  });

  test.each(['us', ''])(
    'an append without partition summaries reads no old manifest, after the value "%s"',
    async (value) => {
      const { table, next } = await createConsumedTable();
      table.summaries = false;
      table.commit({ add: [table.createFile({ p1000: value })] });
      for (let count = 0; count < 20; count++) table.commit({ add: [table.createFile(us)] });
      expect((await next()).requests.length).toBeLessThan(21 * 3 + 5);
      table.commit({ add: [table.createFile(eu)] });
      expect((await next()).requests.length).toBeLessThanOrEqual(4);

      table.commit({ add: [table.createFile({ p1000: '' })] });
      expect((await next()).steps.at(-1).definition.partitionKeys).toEqual([]);
      const emptyFiles = table.listFilesAt(table.currentId).filter(({ partition }) => partition.p1000 === '');
      table.commit({ remove: emptyFiles.map(({ file_path }) => file_path) });
      expect((await next()).steps.at(-1).definition.partitionKeys).toHaveLength(1);
    },
  );

  test.each([
    ['appends', () => false, 50],
    ['appends with a merge and an overwrite among them', (count) => count === 70 || count === 150, 200],
  ])('a history of 200 %s skips manifest lists, and yields the same files', async (_, rewrites, maxListCount) => {
    const table = new ModelTable();
    const firstFile = table.createFile(eu);
    table.commit({ add: [firstFile] });
    for (let count = 1; count < 200; count++) {
      const rewrite = rewrites(count) && (count < 100 ? { merge: true } : { remove: [firstFile.file_path] });
      table.commit({ add: [table.createFile(us)], summary: { 'added-data-files': '1' }, ...rewrite });
    }
    const consumer = new StepConsumer();
    const steps = await consumer.consumeSteps(await table.findHead(), ({ snapshot }) => {
      const expectedPaths = table.listFilesAt(snapshot.id).map(({ file_path }) => file_path);
      expect(new Set(consumer.files.keys())).toEqual(new Set(expectedPaths));
    });
    expect(steps.filter(({ files }) => files.kind === 'changes')).toHaveLength(199);
    expect(table.store.requests.filter((request) => request.includes('/snap-')).length).toBeLessThan(maxListCount);
  });

  test('merged manifests change nothing', async () => {
    const { table, next } = await createConsumedTable();
    table.commit({ add: [table.createFile(eu, { content: 1 })] });
    await next();
    table.commit({ merge: true });
    const nothing = { added: { files: [], deleteFiles: [] }, removed: [], removedDeleteFiles: [] };
    expect((await next()).steps.map(({ files }) => files)).toEqual([{ kind: 'changes', changes: nothing }]);
  });

  test.each([1, 2])('the cursor of v%i does not grow with the snapshots', async (formatVersion) => {
    const table = new ModelTable({ formatVersion });
    table.commit({ add: [table.createFile(eu)] });
    const [first] = table.json.snapshots;
    for (let n = 1; n < 2000; n++) {
      const [id, time] = [first['snapshot-id'] + BigInt(n), table.clock + n];
      const lineage = { 'snapshot-id': id, 'parent-snapshot-id': id - 1n, 'timestamp-ms': time };
      table.json.snapshots.push({ ...first, ...lineage, 'sequence-number': formatVersion > 1 ? n + 1 : undefined });
      table.makeCurrent(id, time);
    }
    let count = 0;
    let last: Step;
    for await (const step of (await table.findHead()).steps(undefined)) [count, last] = [count + 1, step];
    expect(count).toBe(2000);
    expect(JSON.stringify(last.cursor()).length).toBeLessThan(2500);
  });
});

describe('histories', () => {
  test('a table without a snapshot is one empty step under the default spec', async () => {
    const [step, ...overrides] = await new StepConsumer().consumeSteps(await new ModelTable().findHead());
    expect(step).toMatchObject({ snapshot: null, isNew: false, definition: { partitionKeys: [{ name: 'region' }] } });
    expect(overrides).toEqual([]);
  });

  test('a rollback is a step that is not new, at the time of its log entry', async () => {
    const { table, first, next } = await createConsumedTable();
    const second = table.commit({ add: [table.createFile(eu)] });
    table.makeCurrent(first);
    const { steps, stepSummaries } = await next();
    expect(stepSummaries).toEqual([
      [second, true, 'changes'],
      [first, false, 'changes'],
    ]);
    expect(steps.map(({ madeCurrentAt }) => madeCurrentAt)).toEqual([table.clock - 1, table.clock]);
    expect(steps[0].snapshot.ref).toBe('main');
    expect((await next()).steps).toMatchObject([{ isNew: false, madeCurrentAt: null }]);
  });

  test('branch and staged snapshots are reported against their parents, and never left in the file index', async () => {
    const { table, first, next } = await createConsumedTable();
    const branch = table.commit({ ref: 'audit', add: [table.createFile(eu)] });
    const staged = table.commit({ ref: null, add: [table.createFile(us)] });
    const { steps, stepSummaries } = await next();
    expect(stepSummaries.map(([id, isNew]) => [id, isNew])).toEqual([
      [branch, true],
      [first, false],
      [staged, true],
      [first, false],
    ]);
    expect(steps.map(({ snapshot }) => snapshot.ref)).toEqual(['audit', 'main', null, 'main']);
    expect(steps.map(({ madeCurrentAt }) => madeCurrentAt)).toEqual([null, null, null, null]);

    table.makeCurrent(branch);
    expect((await next()).steps).toMatchObject([{ isNew: false, madeCurrentAt: table.clock }]);
  });

  test('a writer that reads the clock again for the log still yields one step for each commit', async () => {
    const table = new ModelTable();
    for (const _ of [1, 2]) table.makeCurrent(table.commit({ add: [table.createFile(eu)], logged: false }));
    const steps = await new StepConsumer().consumeSteps(await table.findHead());
    expect(steps.map(({ isNew, madeCurrentAt }) => [isNew, madeCurrentAt])).toEqual([
      [true, table.clock - 2],
      [true, table.clock],
    ]);
  });

  test('expired manifests make a full snapshot step', async () => {
    const { table, files, first, next } = await createConsumedTable();
    const second = table.commit({ remove: [files[0].file_path] });
    table.expire([first]);
    expect((await next()).stepSummaries).toEqual([[second, true, 'fullSnapshot']]);
  });

  test('a spec that was removed with the recorded snapshot makes a full snapshot step', async () => {
    const { table, files, first, next } = await createConsumedTable();
    table.setSpec([BY_REGION]);
    table.commit({ remove: files.map(({ file_path }) => file_path) });
    const third = table.commit({ add: [table.createFile(eu)] });
    const [, second] = table.json.snapshots;
    table.json.snapshots[2]['parent-snapshot-id'] = first;
    table.expire([first, second['snapshot-id']], { deleteFiles: false });
    table.json['partition-specs'].shift();
    expect((await next()).stepSummaries).toEqual([[third, true, 'fullSnapshot']]);
  });

  test('an append needs nothing of a parent that expired', async () => {
    const { table, first, next } = await createConsumedTable();
    const second = table.commit({ add: [table.createFile(eu)] });
    table.expire([first]);
    expect((await next()).stepSummaries).toEqual([[second, true, 'changes']]);
  });

  test.each(['list', 'manifest'])('a snapshot whose %s is gone is unknown, unless it is the head', async (lost) => {
    const { table, first, consumer, next } = await createConsumedTable();
    const deleteFile = (id) =>
      table.store.objects.delete(
        lost === 'list' ? `${LOCATION}/metadata/snap-${id}.avro` : table.manifests.get(id)[0].manifest_path,
      );
    const staged = table.commit({ ref: null, add: [table.createFile(eu)] });
    deleteFile(staged);
    expect((await next()).stepSummaries).toEqual([
      [staged, true, 'unknown'],
      [first, false, 'changes'],
    ]);
    deleteFile(table.commit({ add: [table.createFile(eu)] }));
    await expect(consumer.consumeSteps(await table.findHead())).rejects.toMatchObject({ code: 'OBJECT_NOT_FOUND' });
  });

  test.each([
    ['list', 0, ['unknown', 'fullSnapshot', 'changes']],
    ['list', 1, ['fullSnapshot', 'unknown', 'fullSnapshot']],
    ['manifest', 0, ['unknown', 'unknown', 'fullSnapshot']],
    ['manifest', 1, ['fullSnapshot', 'unknown', 'fullSnapshot']],
  ])('a backfill skips a corrupt %s of old snapshot %i', async (corruptedPart, at, kinds) => {
    const table = new ModelTable();
    const ids = [table.commit({ add: [table.createFile(eu)] }), table.commit({ add: [table.createFile(us)] })];
    ids.push(table.commit({ merge: true }));
    const corrupt = (id) => {
      const path =
        corruptedPart === 'list' ? `${LOCATION}/metadata/snap-${id}.avro` : table.manifests.get(id)[0].manifest_path;
      table.store.objects.set(path, table.store.objects.get(path).subarray(0, -20));
    };
    corrupt(ids[at]);
    const consumer = new StepConsumer();
    const steps = (await consumer.consumeSteps(await table.findHead())).filter(({ isNew }) => isNew);
    expect(steps.map(({ snapshot, files }) => [snapshot.id, files.kind])).toEqual(ids.map((id, n) => [id, kinds[n]]));
    await consumer.expectToMatch(await table.open());

    corrupt(table.commit({ add: [table.createFile(eu)] }));
    await expect(consumer.consumeSteps(await table.findHead())).rejects.toMatchObject({ code: 'CORRUPT_FILE' });
  });

  test('a corrupt manifest that many snapshots carry over costs each only its own reads', async () => {
    const table = new ModelTable();
    const first = table.commit({ add: [table.createFile(eu)] });
    for (let count = 0; count < 30; count++) table.commit({ add: [table.createFile(us)] });
    table.commit({ merge: true });
    table.store.objects.set(table.manifests.get(first)[0].manifest_path, Buffer.from('rot'));
    await new StepConsumer().consumeSteps(await table.findHead());
    expect(table.store.requests.length).toBeLessThan(32 * 4);
  });

  test('a denied read of an old snapshot is not treated as corruption', async () => {
    const table = new ModelTable();
    const first = table.commit({ add: [table.createFile(eu)] });
    table.commit({ merge: true });
    const { read } = table.store;
    table.store.read = async (location) =>
      location === table.manifests.get(first)[0].manifest_path
        ? Promise.reject(new TidemarkError('ACCESS_DENIED', 'denied', { location }))
        : read(location);
    await expect(new StepConsumer().consumeSteps(await table.findHead())).rejects.toMatchObject({
      code: 'ACCESS_DENIED',
    });
  });

  test('v1 snapshots that are dated before a long history are each reported once', async () => {
    const { table, first, consumer, next } = await createConsumedTable({ formatVersion: 1 });
    for (let count = 0; count < 70; count++) table.commit();
    await next();
    const backdated = [9, 5, 7].map((time) => {
      const id = table.commit({ ref: null, parent: first, add: [table.createFile(eu)] });
      table.json.snapshots.at(-1)['timestamp-ms'] = time;
      return id;
    });
    const listNewIds = (steps) => steps.filter(({ isNew }) => isNew).map(({ snapshot }) => snapshot.id);
    const stopped = await consumer.consumeSteps(await table.findHead(), ({ isNew }) => isNew);
    expect(listNewIds([...stopped, ...(await next()).steps])).toEqual(backdated);
    table.expire(backdated.slice(2));
    expect(listNewIds((await next()).steps)).toEqual([]);
    // Some writers keep snapshots in a hash map.
    table.json.snapshots.reverse();
    expect(listNewIds((await next()).steps)).toEqual([]);
  });

  test.each([
    ['reversed', (snapshots) => snapshots.reverse()],
    ['sorted by time', (snapshots) => snapshots.sort((a, b) => a['timestamp-ms'] - b['timestamp-ms'])],
  ])('such a snapshot, and no other, is reported from a file that is %s, during an expiry', async (_, reorder) => {
    const { table, first, next } = await createConsumedTable({ formatVersion: 1 });
    const [second] = Array.from({ length: 70 }, () => table.commit());
    await next();
    const backdated = table.commit({ ref: null, parent: second, add: [table.createFile(eu)] });
    table.json.snapshots.at(-1)['timestamp-ms'] = table.json.snapshots[1]['timestamp-ms'] + 1;
    table.expire([first]);
    reorder(table.json.snapshots);
    expect((await next()).stepSummaries.filter(([, isNew]) => isNew)).toEqual([[backdated, true, 'changes']]);
    const last = table.commit({ add: [table.createFile(eu)] });
    expect((await next()).stepSummaries).toEqual([[last, true, 'changes']]);
  });

  test('a tagged v1 snapshot is not reported again when its children expire', async () => {
    const { table, first, next } = await createConsumedTable({ formatVersion: 1 });
    table.json.refs.kept = { 'snapshot-id': first, type: 'tag' };
    const later = Array.from({ length: 70 }, () => table.commit());
    await next();
    table.expire(later.slice(0, 69));
    expect((await next()).steps).toMatchObject([{ isNew: false }]);
  });

  test('a new table-uuid restarts from an empty cursor, though ids and paths repeat', async () => {
    const { table, first, next } = await createConsumedTable();
    table.json['table-uuid'] = 'another';
    expect((await next()).stepSummaries).toEqual([[first, true, 'fullSnapshot']]);
  });

  test.each([
    [1, false],
    [70, false],
    [70, true],
  ])('a catalog pointer set back by %i may use sequence numbers again (seen between: %s)', async (count, isSeen) => {
    const { table, next } = await createConsumedTable();
    const before = structuredClone(table.json);
    for (let n = 0; n < count; n++) table.commit({ add: [table.createFile(eu)] });
    await next();
    table.json = before;
    if (isSeen) await next();
    const again = table.commit({ add: [table.createFile(us)] });
    expect((await next()).stepSummaries.at(-1)).toEqual([again, true, 'changes']);
    const last = table.commit({ add: [table.createFile(us)] });
    expect((await next()).stepSummaries).toEqual([[last, true, 'changes']]);
  });

  test("a later release's cursor is rejected, and another format's is ignored", async () => {
    const { table, consumer } = await createConsumedTable();
    consumer.cursor.version = 2;
    await expect(consumer.consumeSteps(await table.findHead())).rejects.toMatchObject({ code: 'UNSUPPORTED_STATE' });
    consumer.cursor = { version: 1, at: 7 };
    expect(await consumer.consumeSteps(await table.findHead())).toMatchObject([
      { isNew: true, files: { kind: 'fullSnapshot' } },
    ]);
  });
});

describe('partition keys', () => {
  const getKeyNames = (step) => step.definition.partitionKeys.map(({ name }) => name);

  test('new keys come after the changes under the old ones', async () => {
    const { table, next } = await createConsumedTable();
    table.setSpec([BY_DAY]);
    expect((await next()).steps.map(getKeyNames)).toEqual([['region']]);
    const id = table.commit({ add: [table.createFile(eu)] });
    const { steps, stepSummaries } = await next();
    expect(stepSummaries).toEqual([
      [id, true, 'changes'],
      [id, false, 'fullSnapshot'],
    ]);
    expect(steps.map(getKeyNames)).toEqual([['region'], []]);
    expect(steps[0].files.changes.added.files[0].partition.values).toEqual([null]);
  });

  test('a rename needs no full snapshot step', async () => {
    const { table, first, next } = await createConsumedTable();
    table.setColumns([COLUMNS[0], createColumn(2, 'area', 'string'), COLUMNS[2]]);
    const { steps, stepSummaries } = await next();
    expect(stepSummaries).toEqual([[first, false, 'changes']]);
    expect(getKeyNames(steps[0])).toEqual(['area']);
  });

  test.each([
    ['int', 'long', 7, 'changes', '7'],
    ['float', 'double', 0.1, 'fullSnapshot', '0.10000000149011612'],
  ])('a promotion from %s to %s', async (from, to, value, kind, text) => {
    const spec = [createPartitionField(1000, 1, 'identity', 'n', from)];
    const table = new ModelTable({ columns: [createColumn(1, 'n', from), COLUMNS[1]], spec });
    table.commit({ add: [table.createFile({ p1000: value })] });
    const consumer = new StepConsumer();
    await consumer.consumeSteps(await table.findHead());
    const [{ partition }] = consumer.files.values();

    table.setColumns([createColumn(1, 'n', to), COLUMNS[1]]);
    expect(await consumer.consumeSteps(await table.findHead())).toMatchObject([{ files: { kind } }]);
    spec[0].avro = to;
    table.commit({ add: [table.createFile({ p1000: from === 'float' ? Math.fround(value) : value })] });
    await consumer.consumeSteps(await table.findHead());
    const expected = { values: [text], scope: partition.scope };
    expect([...consumer.files.values()].map((file) => file.partition)).toEqual([expected, expected]);
  });
});

const ACTIONS = ['append', 'append', 'overwrite', 'deletes', 'merge', 'branch', 'stage', 'unlogged', 'rollback'];
const RARE_ACTIONS = [
  'expire',
  'expireKeepingFiles',
  'spec',
  'empty string',
  'replace',
  'upgrade',
  'skew',
  'follow',
  'follow',
  'stop',
];

test('random histories: each snapshot is new once, and the live files always match the model', async () => {
  const action = fc.tuple(fc.constantFrom(...ACTIONS, ...RARE_ACTIONS), fc.nat(1000));
  const history = fc.array(action, { minLength: 10, maxLength: 40 });
  const property = fc.asyncProperty(fc.constantFrom(1, 2), history, async (formatVersion, actions) => {
    const table = new ModelTable({ formatVersion });
    const consumer = new StepConsumer();
    const reported = [];
    const logged = [];
    const check = (step) => {
      if (step.isNew) reported.push(step.snapshot.id);
      if (step.madeCurrentAt !== null) logged.push(`${step.snapshot.id} ${step.madeCurrentAt}`);
      const paths = table.listFilesAt(step.snapshot?.id).map(({ file_path }) => file_path);
      expect([...consumer.files.keys(), ...consumer.deleteFiles.keys()].sort()).toEqual(paths.sort());
    };
    const consumeAllSteps = async () => {
      const head = await table.findHead();
      await consumer.consumeSteps(head, check);
      await consumer.expectToMatch(await head.open());
      expect(reported).toEqual(expect.arrayContaining(table.json.snapshots.map((each) => each['snapshot-id'])));
      const log = table.json['snapshot-log'].map((entry) => `${entry['snapshot-id']} ${entry['timestamp-ms']}`);
      expect(logged).toEqual(expect.arrayContaining(log));
    };
    for (const [name, number] of actions) {
      if (name === 'follow') await consumeAllSteps();
      else if (name !== 'stop') applyAction(table, name, number);
      else {
        let remaining = number % 4;
        await consumer.consumeSteps(await table.findHead(), (step) => check(step) || remaining-- === 0);
      }
    }
    await consumeAllSteps();
    expect(new Set(reported).size).toBe(reported.length);
    expect(new Set(logged).size).toBe(logged.length);
  });
  await fc.assert(property, { seed: 3, numRuns: Number(process.env.TIDEMARK_RUNS ?? 80) });
});

function applyAction(table, name, number) {
  const { json } = table;
  const pick = (items) => items[number % items.length];
  const add = [table.createFile(pick([eu, us, {}]))];
  const ids = json.snapshots.map((snapshot) => snapshot['snapshot-id']);
  const unreferenced = ids.filter((id) => !Object.values(json.refs).some((ref) => ref['snapshot-id'] === id));
  const actions = {
    append: () => table.commit({ add }),
    overwrite: () => table.commit({ add, remove: [pick(table.listFilesAt(table.currentId))?.file_path] }),
    deletes: () => json['format-version'] > 1 && table.commit({ add: [table.createFile(eu, { content: 1 })] }),
    merge: () => table.commit({ merge: true }),
    branch: () => table.commit({ add, ref: pick(['a', 'b']) }),
    stage: () => table.commit({ add, ref: null }),
    unlogged: () => table.commit({ add, logged: false }) && table.commit({ merge: true }),
    rollback: () => ids.length > 0 && table.makeCurrent(pick(ids)),
    expire: () => table.expire(unreferenced.slice(0, number % 5)),
    expireKeepingFiles: () => table.expire([pick(unreferenced)], { deleteFiles: false }),
    spec: () => table.setSpec(pick([[BY_DAY], [BY_REGION, BY_DAY], [BY_REGION], []])),
    'empty string': () => table.commit({ add: [table.createFile({ ...eu, p1000: '' })] }),
    replace: () => table.commit({ add, parent: null }),
    upgrade: () => Object.assign(json, { 'format-version': 2 }),
    // A writer whose clock is behind stages a snapshot.
    skew: () => table.commit({ add, ref: null }) && Object.assign(json.snapshots.at(-1), { 'timestamp-ms': number }),
  };
  actions[name]();
}
