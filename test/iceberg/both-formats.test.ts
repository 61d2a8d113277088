import { expect, test } from 'vitest';
import { findHead, openCatalogPointer } from '../../lib/formats/find-head.js';
import { createMemoryCatalog } from './memory-store.js';
import { LOCATION, ModelTable } from './model-table.js';

const UNIFORM = { 'delta-version': '0', 'delta-timestamp': '1700000000000' };
const XTABLE = { XTABLE_METADATA: '{"lastInstantSynced":"2024-03-09T17:00:00Z","version":0}' };

/** An Iceberg table with one snapshot for each of `summaries`, and a Delta log that is `deltaDelayMs` newer. */
function createDirectory({ properties = {}, summaries = [{}], configuration = {}, deltaDelayMs = 1000 }) {
  const table = new ModelTable({ properties });
  for (const summary of summaries) table.commit({ add: [table.createFile()], summary });
  const schemaString = JSON.stringify({ type: 'struct', fields: [{ name: 'id', type: 'long', metadata: {} }] });
  const actions = [
    ...(deltaDelayMs === null ? [] : [{ commitInfo: { timestamp: table.clock + deltaDelayMs } }]),
    { protocol: { minReaderVersion: 1, minWriterVersion: 2 } },
    { metaData: { id: 'a', format: { provider: 'parquet' }, schemaString, partitionColumns: [], configuration } },
  ];
  const commitFile = `${LOCATION}/_delta_log/${'0'.repeat(20)}.json`;
  table.store.objects.set(commitFile, Buffer.from(actions.map((action) => JSON.stringify(action)).join('\n')));
  return table;
}

test.each([
  ['an older Delta log', 'iceberg', { deltaDelayMs: -1000 }],
  ['a Delta log without commitInfo', 'iceberg', { deltaDelayMs: null }],
  ['newer commits of a Delta writer', 'delta', {}],
  ['a Delta commit, then a compaction', 'delta', { summaries: [{}, {}, { operation: 'replace' }], deltaDelayMs: 0 }],
  ['a Delta log from XTable', 'iceberg', { configuration: XTABLE }],
  ['UniForm', 'delta', { properties: UNIFORM, deltaDelayMs: -1000 }],
  ['XTable', 'delta', { properties: XTABLE, deltaDelayMs: -1000 }],
  [
    'XTable, then a compaction',
    'delta',
    { properties: XTABLE, summaries: [XTABLE, { operation: 'replace' }], deltaDelayMs: -1000 },
  ],
  [
    'a migration with XTable, then an append',
    'iceberg',
    { properties: XTABLE, summaries: [XTABLE, {}], deltaDelayMs: -1000 },
  ],
])("every lookup of a catalog's table with %s chooses %s", async (_, format, options) => {
  const table = createDirectory(options);
  const { store } = table;
  const metadataFile = table.save();
  const catalog = createMemoryCatalog({ name: 'db.t', metadataLocation: metadataFile });
  const heads = [
    await findHead(LOCATION, { store, catalog }),
    await findHead(LOCATION, { store, catalog, catalogName: 'db.t' }),
    await findHead(LOCATION, { store, catalog, metadataFile, known: { format: 'delta' } }),
    await openCatalogPointer(metadataFile, { store, catalogName: 'db.t' }),
  ];
  expect(heads.map((head) => head.format)).toEqual(Array(4).fill(format));
  const known = { format, versionToken: heads[0].versionToken, catalogName: heads[0].catalogName };
  expect((await findHead(LOCATION, { store, catalog, known })).format).toBe(format);

  const withoutCatalog = await findHead(LOCATION, { store }).catch((error) => error);
  expect(withoutCatalog).toMatchObject(format === 'delta' ? { format } : { code: 'AMBIGUOUS_TABLE' });
  if (format === 'delta' && options.properties) expect(catalog.calls).toEqual([]);
});

test.each([
  ['that XTable generates', 'delta', { properties: XTABLE, deltaDelayMs: -1000 }],
  ['from which XTable generates the Delta log', 'iceberg', { configuration: XTABLE }],
  ['that was converted to Delta in place', 'delta', {}],
  ['that was written after the Delta log', 'iceberg', { deltaDelayMs: -1000 }],
])('a Hadoop table %s is read as %s', async (_, format, options) => {
  const table = createDirectory(options);
  table.save('v1.metadata.json');
  const { store } = table;
  for (const lookup of [{}, { catalog: createMemoryCatalog() }, { known: { format: 'iceberg' } }]) {
    expect((await findHead(LOCATION, { store, ...lookup })).format).toBe(format);
  }
});

test.each([
  ['delta', {}],
  ['iceberg', XTABLE],
])(
  'a catalog entry that only records the location gives %s, if the Delta log has %o',
  async (format, configuration) => {
    const table = createDirectory({ configuration, deltaDelayMs: -1000 });
    const metadataLocation = table.save('s3://lake/elsewhere/00001-a.metadata.json');
    const catalog = createMemoryCatalog({ name: 'db.t', location: LOCATION, metadataLocation });
    expect((await findHead(LOCATION, { store: table.store, catalog, catalogName: 'db.t' })).format).toBe(format);
  },
);

test('the Delta log is the table if the catalog has no entry for the Iceberg metadata', async () => {
  const table = createDirectory({ deltaDelayMs: -1000 });
  table.save();
  expect((await findHead(LOCATION, { store: table.store, catalog: createMemoryCatalog() })).format).toBe('delta');
});

test('a Delta table alone causes no catalog lookup, and a known one no listing of metadata/', async () => {
  const { store } = createDirectory({ summaries: [] });
  const catalog = createMemoryCatalog();
  const { format, versionToken } = await findHead(LOCATION, { store, catalog });
  await findHead(LOCATION, { store, catalog, known: { format, versionToken } });
  expect(catalog.calls).toEqual([]);
  expect(store.requests.filter((request) => request.includes('/metadata'))).toHaveLength(1);
});
