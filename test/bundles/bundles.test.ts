import { execFile } from 'node:child_process';
import { once } from 'node:events';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { createServer } from 'node:http';
import { isBuiltin } from 'node:module';
import { tmpdir } from 'node:os';
import { basename, join } from 'node:path';
import { buffer } from 'node:stream/consumers';
import { promisify } from 'node:util';
import { parquetReadObjects } from 'hyparquet';
import { compressors } from 'hyparquet-compressors';
import { parquetWriteBuffer } from 'hyparquet-writer';
import { afterAll, describe, expect, it } from 'vitest';
import { DEPLOYMENT_VARIABLE } from '../../lib/aws/deployment.js';
import { COPY_JOB_VERSION } from '../../lib/rewrite/copy-job.js';
import { ROOT } from '../../scripts/build/targets.js';
import { readBuildRecord } from '../../scripts/build/write-bundle.js';

const FUNCTIONS = ['route', 'refresh', 'rewrite', 'export', 'sweep'];
const temporaryDirectory = mkdtempSync(join(tmpdir(), 'tidemark-bundles-'));
afterAll(() => rmSync(temporaryDirectory, { recursive: true }));

const listImports = (script) => script.imports.filter(({ external }) => external).map(({ path }) => path);

/** The source files and external packages of the scripts at `paths`. */
function listModules(target: string, paths = Object.keys(readBuildRecord(target).scripts)) {
  const { scripts } = readBuildRecord(target);
  return paths.flatMap((path) => [...Object.keys(scripts[path].inputs), ...listImports(scripts[path])]);
}

/** The modules that an entry loads before it runs. */
function listEagerModules(target: string, entry: string) {
  const { scripts } = readBuildRecord(target);
  const paths = new Set([`dist/${target}/${entry}`]);
  const modules = [];
  for (const script of paths) {
    modules.push(...Object.keys(scripts[script].inputs));
    for (const { path, kind, external } of scripts[script].imports) {
      if (kind === 'import-statement') external ? modules.push(path) : paths.add(path);
    }
  }
  return modules;
}

/** Runs a script from a file, as Lambda does: `node -e` would hide a missing `require`. */
async function runScript(name: string, script: string, env = {}) {
  const file = join(temporaryDirectory, `${name}.mjs`);
  writeFileSync(file, script);
  const deployment = {
    sources: [],
    home: 's3://home',
    indexDatabase: 'tidemark',
    symlinkDatabase: 'symlinks',
    queueUrl: 'http://127.0.0.1:9/123456789012/live.fifo',
  };
  const options = { env: { ...process.env, [DEPLOYMENT_VARIABLE]: JSON.stringify(deployment), ...env } };
  const { stdout } = await promisify(execFile)(process.execPath, [file], options);
  return JSON.parse(stdout.trim().split('\n').at(-1));
}

describe.each(FUNCTIONS)('the %s bundle', (name) => {
  const target = `functions/${name}`;

  it('loads every chunk without node_modules', async () => {
    mkdirSync(join(temporaryDirectory, name));
    for (const file of readBuildRecord(target).outputs)
      cpSync(join(ROOT, 'dist', target, file), join(temporaryDirectory, name, file));
    const chunks = Object.entries(readBuildRecord(target).scripts)
      .filter(([, script]) => !listImports(script).some((path) => path.startsWith('@duckdb/')))
      .map(([path]) => basename(path));
    const script = `
      for (const chunk of ${JSON.stringify(chunks.filter((file) => file.startsWith('chunk-')))}) {
        await import('./${name}/' + chunk);
      }
      console.log(JSON.stringify(typeof (await import('./${name}/index.mjs')).handler));`;
    expect(await runScript(name, script)).toBe('function');
  });

  it('contains no CDK, and DuckDB only if it is rewrite', () => {
    expect(readBuildRecord(target).inputs.filter((path) => /aws-cdk-lib|aws-sdk-client-mock/.test(path))).toEqual([]);
    expect(listModules(target).some((path) => path.includes('@duckdb/'))).toBe(name === 'rewrite');
  });
});

it.each([
  ['cli', 'tidemark.js', ['@aws-sdk/', '@duckdb/', 'hyparquet-compressors', 'aws-cdk-lib']],
  ['lib', 'index.js', ['@aws-sdk/', '@duckdb/']],
  ['functions/refresh', 'index.mjs', ['client-secrets-manager', 'client-lambda']],
])('%s loads its heavy packages lazily', (target, entry, packages) => {
  const findPackages = (modules) => packages.filter((name) => modules.some((path) => path.includes(name)));
  expect(findPackages(listModules(target))).toEqual(packages);
  expect(findPackages(listEagerModules(target, entry))).toEqual([]);
});

it('the package depends on exactly what the library loads', () => {
  const { dependencies, peerDependencies } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
  const imports = Object.values(readBuildRecord('lib').scripts).flatMap(listImports);
  const loaded = imports
    .filter((path) => !isBuiltin(path))
    .map((path) => path.split('/', path[0] === '@' ? 2 : 1).join('/'));
  const declared = Object.keys({ ...dependencies, ...peerDependencies }).filter((name) => !name.startsWith('@types/'));
  // The SQLite driver is loaded through `createRequire`, which a bundler does not follow.
  expect(new Set([...loaded, 'node-sqlite3-wasm'])).toEqual(new Set(declared));
});

it('the CLI does not bundle the CDK, which only `template` needs', () => {
  expect(readBuildRecord('cli').inputs.filter((path) => path.includes('node_modules/aws-cdk-lib/'))).toEqual([]);
});

it("the rewrite bundle copies a file with this machine's DuckDB", async () => {
  const original = parquetWriteBuffer({ columnData: [{ name: 'old', data: [1, 2, 3], type: 'INT32' }] });
  const written = new Map();
  const s3 = createServer(async (request, response) => {
    if (request.method === 'PUT') written.set(request.url.split('?')[0], await buffer(request));
    const body = request.method === 'PUT' ? Buffer.alloc(0) : Buffer.from(original);
    response.writeHead(200, { ETag: '"1"', 'Content-Length': body.length }).end(body);
  }).listen(0, '127.0.0.1');
  await once(s3, 'listening');

  const job = {
    version: COPY_JOB_VERSION,
    table: 's3://lake/t',
    from: 's3://lake/t/a.parquet',
    to: 's3://lake/t/_tidemark/a.parquet',
    columns: [{ name: 'new', storedNames: ['old'], type: { kind: 'int' } }],
    comparedColumns: [],
    constants: {},
    deletes: [],
    forceCopy: true,
  };
  const script = `
    const { handler } = await import(${JSON.stringify(join(ROOT, 'dist/functions/rewrite/index.mjs'))});
    console.log(JSON.stringify(await handler(${JSON.stringify(job)}, {})));`;
  const endpoint = { AWS_ENDPOINT_URL: `http://127.0.0.1:${s3.address().port}` };
  const result = await runScript('copy', script, endpoint).finally(() => s3.close());

  expect(result).toEqual({ result: { kind: 'copied', records: 3 } });
  const file = new Uint8Array(written.get('/lake/t/_tidemark/a.parquet')).buffer;
  expect(await parquetReadObjects({ file, compressors })).toEqual([{ new: 1 }, { new: 2 }, { new: 3 }]);
});
