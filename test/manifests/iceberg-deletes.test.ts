import { expect, test } from 'vitest';
import { checkTable } from '../../lib/check/check-table.js';
import { findHead } from '../../lib/formats/find-head.js';
import { LOCATION, ModelTable } from '../iceberg/model-table.js';
import { createLake, runSweep } from '../reconcile/published-table.js';
import { createRandom } from '../simulation/random.js';

const EQUALITY = { content: 2, equality_ids: [1] };

function createModelTable(source = {}, options = {}) {
  const lake = createLake({ sources: [{ location: 's3://lake', ...source }], ...options });
  const table = new ModelTable();
  table.setSpec([]);
  table.json['default-spec-id'] = 0;
  const sent = new Set();
  const save = () => {
    const file = table.save();
    for (const [location, bytes] of table.store.objects) if (!sent.has(location)) lake.s3.put(location, bytes);
    for (const location of table.store.objects.keys()) sent.add(location);
    lake.register('db.t', file);
  };
  const deleteGlobally = () => {
    const file = table.createFile({}, EQUALITY);
    table.json['default-spec-id'] = 1;
    table.commit({ add: [file] });
    table.json['default-spec-id'] = 0;
    return file;
  };
  return { lake, table, save, deleteGlobally };
}

test("a global delete beside a partition that has only delete files keeps the NULL partition's manifest", async () => {
  const { lake, table, save, deleteGlobally } = createModelTable();
  const global = deleteGlobally();
  table.commit({ add: [table.createFile({ p1000: null }), table.createFile({ p1000: 'eu' })] });
  // An upsert stream deletes a key in a region that has no rows.
  table.commit({ add: [table.createFile({ p1000: 'us' }, EQUALITY)] });
  save();
  await lake.drain();
  const before = lake.manifests(LOCATION);
  expect(Object.keys(before)).toEqual(['region=__HIVE_DEFAULT_PARTITION__', 'region=eu']);

  table.commit({ remove: [global.file_path] });
  save();
  await lake.drain();
  expect((await lake.state(LOCATION)).status).toBe('current');
  expect(lake.symlinkTable(LOCATION).partitions).toHaveLength(2);
  expect(lake.manifests(LOCATION)).toEqual(before);
});

test.each([1, 2])('many shards and equality deletes, seed %i', async (seed) => {
  const { below } = createRandom(seed);
  const { lake, table, save, deleteGlobally } = createModelTable({ rewrite: false }, { callMs: 200 });
  lake.timeouts.refresh = 70_000;
  const createRegion = () => ({ p1000: `r${below(90)}` });
  const ids = [table.commit({ add: Array.from({ length: 5000 }, () => table.createFile(createRegion())) })];
  for (let round = 0; round < 10; round++) {
    const did = [];
    for (let n = below(3); n >= 0; n--) {
      const live = table.listFilesAt(table.currentId);
      const kind = below(8);
      did.push(kind);
      const from = `r${below(10)}`;
      const listPaths = (where) => live.filter(where).map((file) => file.file_path);
      if (kind === 0) deleteGlobally();
      if (kind === 1)
        table.commit({ add: [table.createFile(createRegion(), EQUALITY), table.createFile(createRegion())] });
      if (kind === 2) table.commit({ remove: listPaths((file) => file.content) });
      if (kind === 3)
        table.commit({ remove: listPaths((file) => !file.content && file.partition.p1000.startsWith(from)) });
      if (kind === 4) table.commit({ add: Array.from({ length: below(900) }, () => table.createFile(createRegion())) });
      if (kind === 5) table.makeCurrent(ids[below(ids.length)]);
      if (kind === 6)
        for (const object of lake.s3.list(`${lake.deployment.home}/ledger`)) if (!below(4)) lake.s3.delete(object);
      if (kind === 7) await lake.enqueue({ location: LOCATION, ...(below(2) ? { full: true } : { repair: true }) });
      ids.push(table.currentId);
      save();
      const undo = lake.inject(['throttle', 'crash-after', 'lost-reply'][below(3)], {
        function: 'refresh',
        skip: below(120),
      });
      for (let steps = below(9); steps > 0; steps--) await lake.step();
      undo();
    }
    if (below(2)) continue;
    await lake.drain();
    await runSweep(lake);
    const { store } = lake.ports;
    const head = await findHead(LOCATION, { store, catalog: lake.ports.getCatalog({}), catalogName: 'db.t' });
    const { drifted, partitions, blocked } = await checkTable(await head.open(), { store, rewrite: false });
    expect(drifted, `${round} ${did}`).toEqual([]);
    expect(lake.symlinkTable(LOCATION).partitions.length).toBe(partitions);
    expect((await lake.state(LOCATION)).status).toBe(blocked.length ? 'blocked' : 'current');
    for (const row of lake.snapshots(LOCATION)) {
      expect(row.total_files).toBe(table.listFilesAt(row.snapshot_id).filter((file) => !file.content).length);
    }
  }
});
