import { cpSync, existsSync, mkdtempSync, readdirSync, readFileSync, realpathSync, rmSync, statSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { pathToFileURL } from 'node:url';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { installPackage } from '../../lib/cdk/function-code.js';
import { loadFixture } from '../fixtures/fixtures.js';
import { commitWorkingTree, createProject, installPackages, packCheckout, ROOT, runCommand } from './install.js';
import { expectHandlerToRun } from './lambda-bundle.js';

const temporaryDirectory = realpathSync(mkdtempSync(join(tmpdir(), 'tidemark-package-')));
const readJson = (...path: string[]) => JSON.parse(readFileSync(join(...path), 'utf8'));
const listFiles = (directory: string) =>
  readdirSync(directory, { recursive: true, encoding: 'utf8' }).filter((path) =>
    statSync(join(directory, path)).isFile(),
  );
const sumFileSizes = (directory: string) =>
  listFiles(directory).reduce((sum, path) => sum + statSync(join(directory, path)).size, 0);
const { version, dependencies, devDependencies } = readJson(ROOT, 'package.json');

const checkout = join(temporaryDirectory, 'checkout');
beforeAll(() => commitWorkingTree(checkout));
afterAll(() => rmSync(temporaryDirectory, { recursive: true }));

// The two installations run concurrently, and the tests of each run sequentially.
describe.concurrent.each([
  ['a tarball', () => packCheckout(checkout)],
  ['a git URL', async () => `git+${pathToFileURL(checkout)}`],
])('installed from %s', (installMethod, getPackageSource) => {
  const project = join(temporaryDirectory, installMethod);
  const installed = join(project, 'node_modules/tidemark');
  const runTidemark = (...args: string[]) => runCommand(project, join(project, 'node_modules/.bin/tidemark'), ...args);
  let installOutput: string;
  beforeAll(async () => {
    installOutput = await createProject(project, await getPackageSource());
  });

  describe.sequential('the package', () => {
    it('is small, and does not install the CDK', async () => {
      const contents = ['CHANGELOG.md', 'LICENSE', 'README.md', 'dist', 'docs', 'package.json'];
      expect(readdirSync(installed).filter((name) => name !== 'node_modules')).toEqual(contents);
      expect(sumFileSizes(join(installed, 'dist'))).toBeLessThan(15e6);
      expect(existsSync(join(project, 'node_modules/aws-cdk-lib'))).toBe(false);
      expect(await runTidemark('--version')).toBe(`${version}\n`);
    });

    it('installs with no warning, and with one version of hyparquet', async () => {
      expect(installOutput).not.toContain('warn');
      const copies = JSON.parse(await runCommand(project, 'npm', 'query', '#hyparquet'));
      expect(copies.map(({ version }) => version)).toEqual([dependencies.hyparquet]);
    });

    it('publishes and indexes a table with deletion vectors', async () => {
      const { directory, location, commits } = loadFixture('delta_deletion_vectors');
      const table = join(project, 'lake/sales');
      cpSync(directory, table, { recursive: true });
      await runTidemark('local', 'lake');

      const { files, rows, snapshot_id } = commits.at(-1).expected;
      const manifests = join(table, '_symlink_format_manifest');
      const listedPaths = listFiles(manifests).flatMap((path) =>
        readFileSync(join(manifests, path), 'utf8').match(/.+/g),
      );
      const unmodifiedPaths = files.filter(({ deleted }) => !deleted).map(({ path }) => path.replace(location, table));
      expect(listedPaths.filter((path) => !path.startsWith(`${table}/_tidemark/`)).sort()).toEqual(unmodifiedPaths);
      expect(listedPaths.filter(existsSync)).toHaveLength(files.length);
      const query = 'SELECT snapshot_id, live_records FROM tables';
      expect(await runTidemark('sql', query, '--local', 'lake', '--csv')).toMatch(
        new RegExp(`^${snapshot_id},${rows.length}\\r?$`, 'm'),
      );
    });

    it("reads PyIceberg's SQLite catalog", async () => {
      const catalog = `sqlite:///${loadFixture('iceberg_sql_catalog').directory}/../catalog.db`;
      // The error for an unknown name proves that the driver loaded and read the catalog.
      await expect(runTidemark('refs', 'fixtures.unknown', '--catalog', catalog)).rejects.toThrow('TABLE_NOT_FOUND');
    });

    it('writes the manifests of an Iceberg table', async () => {
      const { directory, commits } = loadFixture('iceberg_hadoop');
      cpSync(directory, join(project, 'iceberg'), { recursive: true });
      const result = JSON.parse(await runTidemark('generate', 'iceberg', '--moved', '--json'));
      expect(result.files_listed).toBe(commits.at(-1).expected.files.length);
    });

    it('says what `tidemark template` needs when the CDK is not installed', async () => {
      const result = runTidemark('template', 'out', '--sources', 's3://lake', '--assets', 's3://assets');
      await expect(result).rejects.toThrow('Run npm install aws-cdk-lib constructs');
    });

    it("compiles in a consumer's strict project", async () => {
      const tools = ['aws-cdk-lib', 'constructs', '@types/node'].map((name) => `${name}@${devDependencies[name]}`);
      await installPackages(project, ...tools);
      cpSync(join(import.meta.dirname, 'consumer'), project, { recursive: true });
      expect(await runCommand(project, process.execPath, join(ROOT, 'node_modules/typescript/bin/tsc'))).toBe('');
    });

    it('runs the test kit', async () => {
      const { manifest, recordCounts, ...rest } = JSON.parse(await runCommand(project, process.execPath, 'kit.mjs'));
      expect(manifest).toMatch(/^s3:\/\/lake\/warehouse\/sales\/orders\/.*\.parquet\n$/);
      expect(recordCounts).toEqual({ [manifest.trim()]: 2 });
      expect(rest).toEqual({ glueTable: 'sales_orders', isIndexed: true });
    });

    it.each([
      ["NodejsFunction's defaults", { external: ['@aws-sdk/*'] }],
      ['the SDK bundled and minified', { minify: true }],
    ])('bundles into a Lambda function with %s', (_, options) => expectHandlerToRun(project, options));

    it("synthesises the construct, with DuckDB's binary for Lambda in the rewrite function alone", async () => {
      await runCommand(project, process.execPath, 'app.cjs');
      const assemblyDirectory = join(project, 'cdk.out');
      const assets = readdirSync(assemblyDirectory)
        .map((name) => join(assemblyDirectory, name))
        .filter((path) => existsSync(join(path, 'index.mjs')));
      expect(assets).toHaveLength(5);
      const [rewrite, ...others] = assets.filter((asset) => existsSync(join(asset, 'node_modules')));
      expect(others).toEqual([]);
      expect(sumFileSizes(rewrite)).toBeLessThan(250e6);
      expect(readdirSync(join(rewrite, 'node_modules/@duckdb'))).toEqual(['node-bindings-linux-arm64']);
      for (const file of ['duckdb.node', 'libduckdb.so']) {
        const elf = readFileSync(join(rewrite, 'node_modules/@duckdb/node-bindings-linux-arm64', file));
        const EM_AARCH64 = 183;
        expect(elf.readUInt16LE(18)).toBe(EM_AARCH64);
      }
    });
  });
});

it('rejects a binary that is not the pinned one', () => {
  const asset = join(temporaryDirectory, 'rejected');
  const tamperedPackage = { name: 'p-limit', version: dependencies['p-limit'].slice(1), integrity: 'sha512-AAAA' };
  expect(() => installPackage(tamperedPackage, asset)).toThrow('is not the package that Tidemark was built with');
  expect(existsSync(asset)).toBe(false);
});
