import { existsSync, readdirSync } from 'node:fs';
import { describe, expect, test } from 'vitest';
import { COPY_GRACE_MS, deleteUnreferencedCopies } from '../../lib/rewrite/garbage-collection.js';
import { getManifestLocation, renderBlockedManifest, renderManifest } from '../../lib/symlink/manifest.js';
import { createTemporaryTable, withVector } from './temporary-table.js';

const HOUR = 3_600_000;

function createLake() {
  const table = createTemporaryTable();
  const { store, location } = table;
  return {
    ...table,
    publish: (paths, partitionPath = '') =>
      store.write(getManifestLocation(location, partitionPath), renderManifest(paths)),
    collect: async (now, through = store) => (await deleteUnreferencedCopies(through, location, now)).nextExpiry,
    async writeCopy(name) {
      await store.write(`${location}/_tidemark/copies/${name}`, name);
      return `${location}/_tidemark/copies/${name}`;
    },
  };
}

describe('deleteUnreferencedCopies', () => {
  test('costs one listing where there is nothing', async () => {
    const { collect, calls } = createLake();
    expect(await collect(0)).toBeUndefined();
    expect(calls.map(([method]) => method)).toEqual(['list']);
  });

  test('deletes a superseded copy an hour after it was first seen, and nothing else', async () => {
    const { writeCopy, publish, collect } = createLake();
    const [old, current, nested] = [
      await writeCopy('k=1/old'),
      await writeCopy('k=1/new'),
      await writeCopy('k=1/l=2/new'),
    ];
    await publish([current], 'k=1');
    expect(COPY_GRACE_MS).toBe(HOUR);
    expect(await collect(5)).toBe(HOUR + 5);
    expect(await collect(HOUR + 4)).toBe(HOUR + 5);
    expect([old, current, nested].map(existsSync)).toEqual([true, true, true]);
    expect(await collect(HOUR + 5)).toBeUndefined();
    expect([old, current, nested].map(existsSync)).toEqual([false, true, false]);
  });

  test('a copy that is listed or written again gets a new grace period', async () => {
    const { writeCopy, publish, collect } = createLake();
    const copy = await writeCopy('a');
    await collect(0);
    await publish([copy]);
    expect(await collect(HOUR)).toBeUndefined();
    await publish([]);
    expect(await collect(2 * HOUR)).toBe(3 * HOUR);
    await writeCopy('a');
    expect(await collect(3 * HOUR)).toBe(4 * HOUR);
    expect(existsSync(copy)).toBe(true);
  });

  test.each(['compacted', 'gone'])('leaves nothing of a partition that is %s', async (fate) => {
    const { write, resolve, publish, collect, store, location } = createLake();
    const file = await write('a', 'SELECT range::INT AS id FROM range(2)');
    await publish((await resolve([withVector(file, [0])], [], { partitionPath: 'k=1' })).paths, 'k=1');
    expect(await collect(0)).toBeUndefined();
    expect(readdirSync(`${location}/_tidemark`).sort()).toEqual(['cache', 'copies']);
    await (fate === 'gone' ? store.delete([getManifestLocation(location, 'k=1')]) : publish([file.path], 'k=1'));
    expect(await collect(await collect(1))).toBeUndefined();
    expect(existsSync(`${location}/_tidemark`)).toBe(false);
  });

  test('a blocked partition loses its copies and keeps its inspection cache', async () => {
    const { write, resolve, collect, store, location } = createLake();
    await resolve([withVector(await write('a', 'SELECT range::INT AS id FROM range(2)'), [0])]);
    await store.write(getManifestLocation(location, ''), renderBlockedManifest(location, 'over-budget'));
    await collect(await collect(0));
    expect(readdirSync(`${location}/_tidemark`)).toEqual(['cache']);
  });

  test('a crash around any call deletes no listed copy and extends no grace period', async () => {
    for (let crashAt = 0, hasCrashed = true; hasCrashed; crashAt++) {
      const { writeCopy, publish, collect, store, location } = createLake();
      await writeCopy('old');
      await publish([await writeCopy('new')]);
      await collect(0);
      let steps = 0;
      const runStep = () => {
        if (steps++ === crashAt) throw new Error('crash');
      };
      const createCrashingStore =
        (method) =>
        async (...args) => {
          runStep();
          const result = await store[method](...args);
          runStep();
          return result;
        };
      const through = {
        list: store.list,
        read: createCrashingStore('read'),
        write: createCrashingStore('write'),
        delete: createCrashingStore('delete'),
      };
      hasCrashed = await collect(HOUR, through).then(
        () => false,
        () => true,
      );
      expect(await collect(HOUR)).toBeUndefined();
      expect(readdirSync(`${location}/_tidemark`, { recursive: true })).toEqual(['copies', 'copies/new']);
    }
  });

  test('of many partitions it reads only those that changed', async () => {
    const { writeCopy, publish, collect, calls, location } = createLake();
    for (let k = 0; k < 70; k++) await publish([await writeCopy(`k=${k}/a`)], `k=${k}`);
    expect(await collect(0)).toBeUndefined();
    await publish([], 'k=3');
    await writeCopy('k=4/b');
    calls.length = 0;
    expect(await collect(0)).toBe(HOUR);
    const read = calls
      .filter(([method, path]) => method === 'read' && path.endsWith('/manifest'))
      .map(([, path]) => path);
    expect(read).toEqual([getManifestLocation(location, 'k=3'), getManifestLocation(location, 'k=4')]);
    await collect(HOUR);
    expect(['k=3/a', 'k=4/a', 'k=4/b'].map((name) => existsSync(`${location}/_tidemark/copies/${name}`))).toEqual([
      false,
      true,
      false,
    ]);
  });

  test('rejects the marker of a later release, and replaces a corrupt one', async () => {
    const { writeCopy, collect, store, location } = createLake();
    await writeCopy('a');
    await store.write(`${location}/_tidemark/collection.json`, '{"version":2}');
    await expect(collect(0)).rejects.toThrow(/version 2/);
    await store.write(`${location}/_tidemark/collection.json`, 'nul');
    expect(await collect(0)).toBe(HOUR);
  });
});
