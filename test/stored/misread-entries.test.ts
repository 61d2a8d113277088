import { expect, test } from 'vitest';
import { FileIndexEditor } from '../../lib/file-index/editor.js';
import { FileIndex } from '../../lib/file-index/file-index.js';
import { FileIndexStorage } from '../../lib/file-index/storage.js';
import { mockLake } from '../../lib/testing/index.js';

const location = 's3://lake/warehouse/orders';

/** Publishes one row, and marks the table as indexed by 0.1.0, which recorded its file under `recordedValue`. */
async function createUpgradedLake(format, type, value, recordedValue) {
  const lake = mockLake({ intercept: false, export: false });
  const table = await lake.buildTable({ format, location, columns: { id: 'long', p: type }, partitionBy: ['p'] });
  await table.append([{ id: 1, p: value }]);
  await lake.drain();
  const expectedManifests = lake.manifests(location);

  const { states, store, settings } = lake.ports;
  const state = await states.get(location);
  const storage = new FileIndexStorage(store, settings.stateLocation, location);
  const fileIndex = await FileIndex.open(storage, state.source.fileIndex.root, state.generation);
  const { files } = await (await fileIndex.listChangedPartitions(-1))[0].readEntries();
  const moved = files.map((file) => ({ ...file, partition: { ...file.partition, values: [recordedValue] } }));
  const changes = { added: { files: moved, deleteFiles: [] }, removed: files, removedDeleteFiles: [] };
  await new FileIndexEditor(fileIndex).apply(changes, 'any');
  const generation = state.generation + 1;
  const source = { ...state.source, fileIndex: { root: await fileIndex.save(generation), generation } };
  await states.compareAndSwap({ ...state, generation, source }, state.revision);
  await lake.enqueue({ location });
  await lake.drain();

  const published = await states.get(location);
  await states.compareAndSwap({ ...published, needsIndexCheck: true }, published.revision);
  return { lake, expectedManifests, generation };
}

test.each([
  ['delta', 'decimal(5,2)', null, '-1.-25'],
  ['delta', 'int', 12, ' 12'],
  ['iceberg', 'timestamp', new Date('2024-03-09T17:00:00Z'), '1970-01-20 19:00:03.6'],
])('a %s partition of type %s that 0.1.0 misread is corrected without an event', async (...args) => {
  const { lake, expectedManifests } = await createUpgradedLake(...args);
  expect(lake.manifests(location)).not.toEqual(expectedManifests);
  const eventCount = lake.getEmittedEvents(location).length;
  await lake.enqueue({ location });
  await lake.drain();
  expect(lake.manifests(location)).toEqual(expectedManifests);
  expect(lake.getEmittedEvents(location)).toHaveLength(eventCount);
  expect(await lake.ports.states.get(location)).not.toHaveProperty('needsIndexCheck');
});

test.each([
  ['delta', 'decimal(5,2)', '-1.25', '-1.25'],
  ['iceberg', 'timestamp', new Date('2024-03-09T17:00:00Z'), '2024-03-09 17:00:00'],
])('a %s partition of type %s that 0.1.0 read correctly causes no rebuild', async (...args) => {
  const { lake, generation } = await createUpgradedLake(...args);
  await lake.enqueue({ location });
  await lake.drain();
  const state = await lake.ports.states.get(location);
  expect([state.generation, state.needsIndexCheck]).toEqual([generation, undefined]);
});
