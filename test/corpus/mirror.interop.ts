import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { afterAll, beforeAll, expect, it } from 'vitest';
import { callPython, runSparkSql } from '../interop/harness/python.js';
import { type DeployedStack, deployStack } from '../interop/harness/stack.js';
import { expectRowsInEngines, findMirror } from '../interop/mirror-engines.js';

const DIRECTORY = join(process.env.TIDEMARK_CORPUS, 'delta');
const SKIPPED_TABLES = [
  // It has a map whose keys are lists, which the JSON between the engines and the test cannot hold.
  'table-with-columnmapping-mode-id',
  // Its deletion vector is missing, so its refresh fails.
  'table-with-dv-special-char',
];
const TABLES = Object.entries(JSON.parse(readFileSync(join(DIRECTORY, 'expected.json'), 'utf8')))
  .filter(([name, table]) => table.live_data_files_included && !table.expected.refuse && !SKIPPED_TABLES.includes(name))
  .map(([name]) => name);
const TABLE_WITH_VARIANT = 'spark-shredded-variant-preview-delta';
/** Spark returns 23 rows of this table, which has 5. */
const TABLE_FOR_DELTA_RS = 'compacted-log-files-table';

let stack: DeployedStack;
beforeAll(async () => {
  stack = await deployStack('mirrorcorpus', { source: { mirror: true, manifests: false } });
});
afterAll(() => stack.close());

it.each(TABLES)("every engine reads through the mirror what Delta's own reader reads: %s", async (name) => {
  const tableName = name.toLowerCase().replace(/\W/g, '_');
  const location = `${stack.warehouse}/${tableName}`;
  await callPython('corpus_tables.publish', join(DIRECTORY, name), location);
  await stack.refresh();
  const mirror = await findMirror(`${stack.deployment.indexDatabase}_iceberg`, tableName);
  if (name === TABLE_WITH_VARIANT) return expect(mirror.metadataLocation).toContain('blocked-unsupported-table');
  const expected = await (name === TABLE_FOR_DELTA_RS
    ? callPython('corpus_tables.delta_rows', location, '*')
    : runSparkSql(`SELECT * FROM delta.\`${location}\``));
  await expectRowsInEngines(mirror, expected);
});
