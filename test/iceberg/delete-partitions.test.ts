import { expect, test } from 'vitest';
import { createLake } from '../reconcile/published-table.js';
import { collectLiveFiles } from './memory-store.js';
import { BY_DAY, BY_REGION, LOCATION, ModelTable } from './model-table.js';

// With `rewrite: false`, a partition is blocked exactly if a deletion vector applies to one of its files.
test.each([
  ['under a newer spec', [BY_DAY], { p1001: 19791 }],
  ['under an unpartitioned spec', [], {}],
  ['under another value of the same spec', undefined, { p1000: 'us' }],
])('a delete file that is recorded %s applies to the data file that it names', async (_, newSpec, partition) => {
  const table = new ModelTable({ formatVersion: 3, spec: [BY_REGION] });
  const [target, other] = [table.createFile({ p1000: 'eu' }), table.createFile({ p1000: 'us' })];
  const vector = table.createFile(partition, {
    content: 1,
    file_format: 'PUFFIN',
    record_count: 3,
    referenced_data_file: target.file_path,
    content_offset: 4,
    content_size_in_bytes: 9,
  });
  const lake = createLake({ sources: [{ location: 's3://lake', rewrite: false }] });
  const publish = async (request?) => {
    const metadataFile = table.save();
    for (const [location, bytes] of table.store.objects) lake.s3.put(location, bytes);
    table.store.objects.delete(metadataFile);
    lake.register('db.t', metadataFile);
    if (request) await lake.enqueue({ location: LOCATION, ...request });
    await lake.drain();
    const { 'region=eu': eu, 'region=us': us } = lake.manifests(LOCATION);
    expect(us).toEqual([other.file_path]);
    return { listsTarget: eu.includes(target.file_path), status: (await lake.state(LOCATION)).status };
  };

  table.commit({ add: [target, other] });
  expect(await publish()).toEqual({ listsTarget: true, status: 'current' });
  if (newSpec) table.setSpec(newSpec);
  const deleteId = table.commit({ add: [vector] });
  expect(await publish()).toEqual({ listsTarget: false, status: 'blocked' });
  expect(lake.snapshots(LOCATION).find(({ snapshot_id }) => snapshot_id === deleteId).live_records).toBe(17);
  expect((await collectLiveFiles(await table.open())).deleteFiles[0].partition.values).toEqual(['eu']);

  table.commit({ remove: [vector.file_path] });
  expect(await publish()).toEqual({ listsTarget: true, status: 'current' });
  table.makeCurrent(deleteId);
  expect(await publish({ full: true })).toEqual({ listsTarget: false, status: 'blocked' });
});
