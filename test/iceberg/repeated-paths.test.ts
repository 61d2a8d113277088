import fc from 'fast-check';
import { expect, test } from 'vitest';
import { createLake } from '../reconcile/published-table.js';
import { LOCATION, ModelTable } from './model-table.js';

const ACTIONS = ['add', 'add', 'add', 'remove', 'merge', 'rollback', 'stage', 'expire'];

// Importing the same files twice does this. Iceberg's own readers then return their rows twice.
test('a path is listed and counted as often as it is live, however the table got there', async () => {
  const history = fc.array(fc.tuple(fc.constantFrom(...ACTIONS), fc.nat(99)), { minLength: 6, maxLength: 10 });
  const property = fc.asyncProperty(fc.constantFrom(1, 2), history, async (formatVersion, actions) => {
    const lake = createLake({ sources: [{ location: 's3://lake' }] });
    const table = new ModelTable({ formatVersion });
    const files = [table.createFile({ p1000: 'eu' }), table.createFile({ p1000: 'eu' })];
    table.commit({ add: files });
    for (const [name, number] of [['add', 0], ['rollback', 0], ...actions]) {
      const ids = table.json.snapshots.map((snapshot) => snapshot['snapshot-id']);
      const file = files[number % 2];
      const act = {
        add: () => table.commit({ add: number % 3 === 1 ? [file, file] : [file] }),
        remove: () => table.commit({ remove: [file.file_path] }),
        merge: () => table.commit({ merge: true }),
        rollback: () => table.makeCurrent(ids[number % ids.length]),
        stage: () => table.commit({ add: [file], ref: null }),
        expire: () => table.commit({ merge: true }) && table.expire(ids),
      };
      act[name]();
      const metadataFile = table.save();
      for (const [location, bytes] of table.store.objects) lake.s3.put(location, bytes);
      table.store.objects.delete(metadataFile);
      lake.register('db.t', metadataFile);
      await lake.drain();

      const live = table.listFilesAt(table.currentId).map(({ file_path }) => file_path);
      expect(lake.manifests(LOCATION)['region=eu'] ?? []).toEqual(live.sort());
    }
    for (const { snapshot_id, total_files } of lake.snapshots(LOCATION)) {
      expect(total_files).toBe(table.listFilesAt(BigInt(snapshot_id)).length);
    }
  });
  await fc.assert(property, { seed: 9, numRuns: Number(process.env.TIDEMARK_RUNS ?? 6) });
});

test('a manifest that a list names twice is no change while it stays', async () => {
  const table = new ModelTable();
  const first = table.commit({ add: [table.createFile({ p1000: 'eu' })] });
  table.manifests.get(first).push(...table.manifests.get(first));
  table.commit();
  table.commit();
  const added = [];
  for await (const { files } of (await table.findHead()).steps(undefined))
    added.push(files.changes?.added.files.length);
  expect(added).toEqual([undefined, 1, 0]);
});
