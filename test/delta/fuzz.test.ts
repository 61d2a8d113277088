import { once } from 'node:events';
import { join } from 'node:path';
import { Worker } from 'node:worker_threads';
import { build } from 'esbuild';
import { afterAll, beforeAll, expect, test } from 'vitest';
import { loadFixture, readTableObjects } from '../fixtures/fixtures.js';
import { buildCheckpoint } from './checkpoint-file.js';
import { buildCheckpointActions, createAdd, createVector, LOG, padVersion } from './log-writer.js';

const HEAP_LIMIT_MB = 128;
const PARAMETERS = { seed: 7, numRuns: Number(process.env.TIDEMARK_FUZZ_RUNS ?? 80) };

const loadLogFiles = (name, pattern) =>
  [...readTableObjects(loadFixture(name))]
    .filter(([location]) => pattern.test(location))
    .map(([location, bytes]) => [location.replace(/^.*\/_delta_log/, LOG), bytes]);

const buildUncheckedLog = () => {
  const actions = [...buildCheckpointActions('a', 'b', 'c'), createAdd('d', createVector(1))];
  const bytes = buildCheckpoint(actions, { codec: 'UNCOMPRESSED' });
  return [[`${LOG}/${padVersion(3)}.checkpoint.parquet`, Buffer.from(bytes)]];
};

const logs = [
  ['commits with vectors', loadLogFiles('delta_deletion_vectors', /\d\.json$/)],
  [
    'commits with column mapping',
    loadLogFiles('delta_column_mapping_id', /0[08]\.json$/).map(([, bytes], n) => [
      `${LOG}/${padVersion(n)}.json`,
      bytes,
    ]),
  ],
  ['a checkpoint with no page checksums', buildUncheckedLog()],
  ...loadFixture('delta_checkpoint_codecs').commits.map(({ label }, version) => [
    `Spark's checkpoint in ${label}`,
    loadLogFiles('delta_checkpoint_codecs', new RegExp(`${version}\\.checkpoint\\.parquet$`)),
  ]),
];

let worker: Worker;
beforeAll(async () => {
  const outfile = join(import.meta.dirname, '../../.cache/delta-fuzz.worker.mjs');
  const entryPoints = [join(import.meta.dirname, 'fuzz.worker.ts')];
  await build({ entryPoints, outfile, bundle: true, packages: 'external', platform: 'node', format: 'esm' });
  worker = new Worker(outfile, { workerData: PARAMETERS, resourceLimits: { maxOldGenerationSizeMb: HEAP_LIMIT_MB } });
});
afterAll(() => worker.terminate());

// `once` rejects if the worker throws or runs out of memory.
test.each(logs)(
  `corruption of %s gives a result or a typed error in a ${HEAP_LIMIT_MB} MB heap`,
  async (_, objects) => {
    worker.postMessage(objects);
    const [outcomes] = await once(worker, 'message');
    expect(outcomes).toEqual(expect.arrayContaining(['read', 'CORRUPT_FILE']));
  },
);
