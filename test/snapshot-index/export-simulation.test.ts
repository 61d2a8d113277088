import { createHash } from 'node:crypto';
import { afterAll, beforeAll, expect, test, vi } from 'vitest';
import { type InjectedBug, simulateExport } from './export-simulation.js';

const SEEDS = Number(process.env.TIDEMARK_EXPORT_SEEDS ?? 25);
const FIRST_SEED = Number(process.env.TIDEMARK_EXPORT_FIRST_SEED ?? 1);

// File names decide the order of a manifest, so they too must follow from the seed.
const names = vi.hoisted(() => ({ used: 0 }));
vi.mock('node:crypto', async (original) => ({
  ...(await original<object>()),
  randomUUID: () => String(names.used++).padStart(36, '0'),
}));

// The real reader imports hyparquet on each call, which under Vitest takes real time and so would reorder the calls.
vi.mock('../../lib/table/parquet.js', async () => {
  const { parquetMetadata, parquetReadObjects } = await import('hyparquet');
  return {
    async openParquet(store, location) {
      const file = new Uint8Array((await store.read(location)).bytes).buffer;
      return { file, metadata: parquetMetadata(file) };
    },
    readParquetRows: (opened, columns) => parquetReadObjects({ ...opened, columns }),
  };
});

beforeAll(() => vi.useFakeTimers({ toFake: ['setTimeout'] }));
afterAll(() => vi.useRealTimers());

async function simulate(seed: number, bug?: InjectedBug) {
  let drawCount = 0;
  const nextRandom = () => createHash('md5').update(`${seed} ${drawCount++}`).digest().readUInt32LE() / 2 ** 32;
  names.used = 0;
  vi.clearAllTimers();
  vi.spyOn(Math, 'random').mockImplementation(nextRandom);
  return simulateExport(nextRandom, bug).catch((cause) => {
    throw new Error(`seed ${seed}: ${cause.message}`, { cause });
  });
}

test('export keeps its invariants through every fault', { timeout: 0 }, async () => {
  let deletions = 0;
  for (let seed = FIRST_SEED; seed < FIRST_SEED + SEEDS; seed++) deletions += (await simulate(seed)).deletions;
  expect(deletions).toBeGreaterThan(SEEDS);
  expect(await simulate(FIRST_SEED)).toEqual(await simulate(FIRST_SEED));
});

const addMillisecond = (date: unknown) => new Date(Number(date) + 1);

test.each<[string, InjectedBug, RegExp]>([
  [
    'a swap that is not conditional',
    { store: (store) => ({ ...store, write: (location, content) => store.write(location, content) }) },
    /vanished/,
  ],
  ['no grace period', { clock: (now) => now + 3_600_000 }, /deleted under a query|does not exist/],
  ['no garbage collection', { store: (store) => ({ ...store, delete: async () => {} }) }, /left behind/],
  [
    'a repeated row that is not recognised',
    {
      redelivered: ({ table, row }) => ({
        table,
        row: { ...row, [table.recordedAt]: addMillisecond(row[table.recordedAt]) },
      }),
    },
    /twice/,
  ],
])('the simulation detects %s', async (_, bug, expectedError) => {
  const simulateSeeds = async () => {
    for (let seed = 1; seed <= 100; seed++) await simulate(seed, bug);
  };
  await expect(simulateSeeds()).rejects.toThrow(expectedError);
});
