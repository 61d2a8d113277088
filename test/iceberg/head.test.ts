import { gzipSync } from 'node:zlib';
import { describe, expect, test } from 'vitest';
import { findIcebergHead, openIcebergHead } from '../../lib/formats/iceberg/head.js';
import { findTableOfMetadataFile } from '../../lib/formats/iceberg/locate.js';
import { createAmbiguousTableError } from '../../lib/formats/iceberg/metadata-directory.js';
import { isMetadataFile } from '../../lib/formats/iceberg/metadata-names.js';
import { buildListSchema, encodeAvroFile } from './avro-writer.js';
import { collectBatches, collectLiveFiles, createMemoryCatalog, createMemoryStore } from './memory-store.js';
import { LOCATION, ModelTable } from './model-table.js';

const UUID = '0b0e9d6c-6a41-4f0b-8d0e-3f6d1c2a7b11';
const find = ({ store }, options = {}) => findIcebergHead(LOCATION, { store, ...options });
const getMetadataLocation = async (head) => (await head.open()).metadataLocation;

test.each([
  [`00003-${UUID}.metadata.json`, true],
  [`00003-${UUID}.gz.metadata.json`, true],
  ['v3.metadata.json.gz', true],
  [`${UUID}.metadata.json`, false],
  [`${UUID}.gz.metadata.json`, false],
  ['.v3.metadata.json.crc', false],
  ['._v3.metadata.json', false],
  ['version-hint.text', false],
])('%s is a metadata file: %s', (name, expected) => {
  expect(isMetadataFile(`${LOCATION}/metadata/${name}`)).toBe(expected);
});

test('the table of a metadata file costs a read only outside the metadata directory', async () => {
  const table = new ModelTable();
  expect(await findTableOfMetadataFile(table.save(), table.store)).toBe(LOCATION);
  expect(table.store.requests).toEqual([]);
  expect(await findTableOfMetadataFile(table.save('s3://metadata/00001-a.metadata.json'), table.store)).toBe(LOCATION);
});

describe('a Hadoop table', () => {
  test('is at its highest number, regardless of version-hint.text and temporary files', async () => {
    const table = new ModelTable();
    for (const name of ['v9', 'v11.1', UUID]) table.save(`${name}.metadata.json`);
    const newest = table.save('v10.metadata.json');
    table.store.objects.set(`${LOCATION}/metadata/version-hint.text`, Buffer.from('9\r\n'));
    expect(await getMetadataLocation(await find(table))).toBe(newest);
  });

  test.each(['v1.gz.metadata.json', 'v1.metadata.json.gz'])('may be gzipped as %s', async (name) => {
    const table = new ModelTable();
    const id = table.commit();
    const file = table.save(name);
    table.store.objects.set(file, gzipSync(table.store.objects.get(file)));
    expect(await (await (await find(table)).open()).snapshot()).toMatchObject({ id });
  });

  test('has a new version token after it is dropped and recreated', async () => {
    const table = new ModelTable();
    table.save('v1.metadata.json');
    const { versionToken } = await find(table);
    expect((await find(table)).versionToken).toBe(versionToken);
    table.json['table-uuid'] = UUID;
    table.save('v1.metadata.json');
    expect((await find(table)).versionToken).not.toBe(versionToken);
  });
});

describe('without a catalog', () => {
  test('an empty directory is not a table', async () => {
    expect(await find(new ModelTable())).toBeUndefined();
  });

  test('numbered files are ambiguous, and the error has the command for the newest', async () => {
    const table = new ModelTable();
    table.save('99999-a.metadata.json');
    const newest = table.save('100000-a.metadata.json');
    const error = await find(table).catch((error) => error);
    expect(error).toMatchObject({
      code: 'AMBIGUOUS_TABLE',
      remedy: expect.stringContaining(`tidemark walk ${newest}`),
    });
    expect(error.remedy).not.toContain('--moved');
    table.json.location = 's3://elsewhere/t';
    const copy = table.save('100001-a.metadata.json');
    await expect(find(table)).rejects.toThrow(`tidemark walk ${copy} --moved`);
  });

  test('a Hadoop table that was registered in a catalog is ambiguous, not stale', async () => {
    const table = new ModelTable();
    table.save('v7.metadata.json');
    table.save('00000-a.metadata.json');
    await expect(find(table)).rejects.toMatchObject({ code: 'AMBIGUOUS_TABLE' });
  });

  test('the command is quoted for a shell', async () => {
    const store = createMemoryStore(new Map([["/it's here/metadata/00001-a.metadata.json", Buffer.from('{}')]]));
    const { remedy } = await createAmbiguousTableError("/it's here", store);
    expect(remedy).toContain(String.raw`'/it'\''s here/metadata/00001-a.metadata.json'`);
  });

  test('a view is not a table', async () => {
    const table = new ModelTable({ 'view-uuid': UUID });
    await expect(table.findHead()).rejects.toMatchObject({ code: 'TABLE_NOT_FOUND' });
    expect(await find(table)).toBeUndefined();
    expect(await findTableOfMetadataFile(table.save('s3://x/00001-a.metadata.json'), table.store)).toBeUndefined();
  });
});

describe('with a catalog', () => {
  test('a known name costs one call and no request to storage', async () => {
    const table = new ModelTable();
    const catalog = createMemoryCatalog({ name: 'db.t', metadataLocation: table.save() });
    const head = await find(table, { catalog, catalogName: 'db.t' });
    expect([head.catalogName, catalog.calls, table.store.requests]).toEqual(['db.t', ['get db.t'], []]);
  });

  test("the catalog's pointer is the head, not an uncommitted file", async () => {
    const table = new ModelTable();
    const [older, committed, loser, later] = ['00003-a', '00004-a', '00004-b', '00005-c'].map((name) =>
      table.save(`${name}.metadata.json`),
    );
    const head = await find(table, { catalog: createMemoryCatalog({ name: 'db.t', metadataLocation: committed }) });
    expect(await getMetadataLocation(head)).toBe(committed);
    expect([older, committed, loser, later].map(head.isBehind)).toEqual([false, false, false, true]);
  });

  test('a name that now refers to another location is ignored', async () => {
    const table = new ModelTable();
    const catalog = createMemoryCatalog(
      { name: 'db.t', metadataLocation: 's3://lake/other/metadata/00000-a.metadata.json' },
      { name: 'db.renamed', metadataLocation: table.save() },
    );
    expect((await find(table, { catalog, catalogName: 'db.t' })).catalogName).toBe('db.renamed');
  });

  test('a directory without an entry of its own is not a table, though one is nested in it', async () => {
    const table = new ModelTable();
    table.save();
    const nested = { name: 'db.nested', metadataLocation: `${LOCATION}/n/metadata/00000-a.metadata.json` };
    expect(
      await find(table, { catalog: createMemoryCatalog(nested, { name: 'db.delta', location: LOCATION }) }),
    ).toBeUndefined();
  });

  test('metadata within the location takes precedence over a Hadoop table, and that over a recorded location', async () => {
    const table = new ModelTable();
    const elsewhere = table.save('s3://other/meta/00000-a.metadata.json');
    const catalog = createMemoryCatalog({ name: 'db.outside', location: LOCATION, metadataLocation: elsewhere });
    expect(await getMetadataLocation(await find(table, { catalog }))).toBe(elsewhere);
    const hadoop = table.save('v1.metadata.json');
    expect(await getMetadataLocation(await find(table, { catalog }))).toBe(hadoop);
    catalog.entries.push({ name: 'db.inside', metadataLocation: table.save() });
    expect((await find(table, { catalog })).catalogName).toBe('db.inside');
  });

  test("an entry without a location is resolved from its metadata file, despite another table's missing file", async () => {
    const table = new ModelTable();
    const catalog = createMemoryCatalog(
      { name: 'db.broken', metadataLocation: 's3://other/gone/00000-a.metadata.json' },
      { name: 'db.t', metadataLocation: table.save('s3://other/meta/00000-a.metadata.json') },
    );
    expect((await find(table, { catalog })).catalogName).toBe('db.t');
  });

  test("a name from an event does not let a table take another's location", async () => {
    const table = new ModelTable();
    const hadoop = table.save('v1.metadata.json');
    const metadataLocation = table.save('s3://other/meta/00000-a.metadata.json');
    const catalog = createMemoryCatalog({ name: 'db.outside', location: LOCATION, metadataLocation });
    expect(await getMetadataLocation(await find(table, { catalog, catalogName: 'db.outside' }))).toBe(hadoop);

    catalog.calls.length = 0;
    const known = { format: 'iceberg', catalogName: 'db.outside' };
    expect(await getMetadataLocation(await find(table, { catalog, known, catalogName: 'db.any' }))).toBe(
      metadataLocation,
    );
    expect(catalog.calls).toEqual(['get db.outside']);
  });

  test('a known Hadoop table queries the catalog only for a request that indicates a catalog commit', async () => {
    const table = new ModelTable();
    const [hadoop, registered] = [table.save('v1.metadata.json'), table.save()];
    const options = {
      catalog: createMemoryCatalog({ name: 'db.t', metadataLocation: registered }),
      known: { format: 'iceberg' },
    };
    expect(await getMetadataLocation(await find(table, { ...options, metadataFile: hadoop }))).toBe(hadoop);
    expect(options.catalog.calls).toEqual([]);
    expect(await getMetadataLocation(await find(table, { ...options, metadataFile: registered }))).toBe(registered);
    expect(await getMetadataLocation(await find(table, { ...options, catalogName: 'db.t' }))).toBe(registered);
  });

  test('two entries for one location are ambiguous', async () => {
    const table = new ModelTable();
    const catalog = createMemoryCatalog(...['db.a', 'db.b'].map((name) => ({ name, metadataLocation: table.save() })));
    await expect(find(table, { catalog })).rejects.toMatchObject({
      code: 'AMBIGUOUS_TABLE',
      message: expect.stringContaining('db.a, db.b'),
    });
  });

  test('a cached listing supplies only names, never pointers or misses', async () => {
    const table = new ModelTable();
    const catalog = createMemoryCatalog();
    expect(await find(table, { catalog })).toBeUndefined();
    catalog.entries[0] = { name: 'db.t', metadataLocation: table.save() };
    const { versionToken } = await find(table, { catalog });
    catalog.entries[0] = { name: 'db.t', metadataLocation: table.save() };
    expect((await find(table, { catalog })).versionToken).not.toBe(versionToken);
    catalog.entries.pop();
    expect(await find(table, { catalog })).toBeUndefined();
    expect(catalog.calls).toEqual(['list', 'list', 'get db.t', 'get db.t', 'list']);
  });
});

describe('a table that was copied', () => {
  function createCopiedTable(change = (_table) => {}) {
    const table = new ModelTable();
    const file = table.createFile();
    table.commit({ add: [file, table.createFile({}, { content: 1, referenced_data_file: file.file_path })] });
    change(table);
    table.save('v1.metadata.json');
    const store = createMemoryStore(
      new Map([...table.store.objects].map(([key, bytes]) => [key.replace(LOCATION, '/copy'), bytes])),
    );
    return { store, open: async (moved) => (await findIcebergHead('/copy', { store, moved })).open() };
  }

  test('is rejected with the remedy', async () => {
    await expect(createCopiedTable().open(false)).rejects.toMatchObject({
      code: 'FORBIDDEN_LOCATION',
      remedy: expect.stringContaining('--moved'),
    });
  });

  test('is read from its directory with moved, and inspected as recorded', async () => {
    const { store, open } = createCopiedTable((table) => Object.assign(table.json, { location: 's3a://lake/t/' }));
    const version = await open(true);
    expect(await collectLiveFiles(version)).toMatchObject({
      files: [{ path: '/copy/data/1.parquet' }],
      deleteFiles: [{ target: '/copy/data/1.parquet', deletes: { moved: { from: LOCATION, to: '/copy' } } }],
    });
    expect((await collectBatches(version.inspect.files())).map((row) => row.file_path)).toContain(
      `${LOCATION}/data/1.parquet`,
    );
    expect(store.requests.filter((request) => !request.includes(' /copy/'))).toEqual([]);
  });

  test.each(['copy', './copy', 'file://copy'])('needs no option if it records the relative %s', async (location) => {
    const { open } = createCopiedTable((table) => Object.assign(table.json, { location }));
    expect((await collectLiveFiles(await open(false))).files).toMatchObject([{ path: '/copy/data/1.parquet' }]);
  });

  test('cannot refer to a manifest outside its directory', async () => {
    const { open } = createCopiedTable((table) => {
      const [snapshot] = table.json.snapshots;
      const [row] = table.manifests.get(snapshot['snapshot-id']);
      const list = encodeAvroFile(buildListSchema(2), [{ ...row, manifest_path: `${LOCATION}/../other.avro` }]);
      table.store.objects.set(snapshot['manifest-list'], list);
    });
    await expect(collectLiveFiles(await open(true))).rejects.toMatchObject({ code: 'FORBIDDEN_LOCATION' });
  });
});

test('a metadata file under write.metadata.path opens at its recorded location', async () => {
  const table = new ModelTable({ properties: { 'write.metadata.path': 's3://other/t/metadata/' } });
  const head = await openIcebergHead(table.save('s3://other/t/metadata/00000-a.metadata.json'), table);
  expect((await head.open()).location).toBe(LOCATION);
});
