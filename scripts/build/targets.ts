import { readdirSync, readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import type { BuildOptions } from 'esbuild';
import { NATIVE_PACKAGE_FILE, type NativePackage } from '../../lib/cdk/native-package.js';
import { buildEventJsonSchema } from './event-schema.js';

export const ROOT = join(import.meta.dirname, '../..');

/** One directory of dist/. It is flat, so that a worker or a .wasm file is next to every chunk that loads it. */
export interface Target {
  /** The directory's path below dist/. */
  readonly name: string;
  /** Source files by the name of their output. */
  readonly entries: Readonly<Record<string, string>>;
  readonly extension: '.js' | '.mjs';
  readonly options: BuildOptions;
  /** External packages with binary files. Their dynamic imports are hidden from the bundler of a user's program. */
  readonly unbundlablePackages?: readonly string[];
  /** Dynamically imported source files that most runs load. They share one chunk. */
  readonly commonModules?: readonly string[];
  /** Additional JSON files, by name. */
  readonly json?: Readonly<Record<string, unknown>>;
}

const readJson = (path: string) => JSON.parse(readFileSync(join(ROOT, path), 'utf8'));
const { dependencies, peerDependencies } = readJson('package.json');

function createLambdaTarget(name: string): Target {
  const hasDuckDb = name === 'rewrite';
  return {
    name: `functions/${name}`,
    entries: { index: `functions/${name}.ts` },
    extension: '.mjs',
    // DuckDB's binary is found in node_modules: the host's in a test, and Lambda's in the asset.
    options: { minify: true, external: ['@duckdb/node-bindings-*'] },
    json: {
      'package.json': { type: 'module' },
      ...(hasDuckDb && { [NATIVE_PACKAGE_FILE]: readLambdaDuckDbPackage() }),
    },
  };
}

function readLambdaDuckDbPackage(): NativePackage {
  const name = '@duckdb/node-bindings-linux-arm64';
  const { version, integrity } = readJson('package-lock.json').packages[`node_modules/${name}`];
  return { name, version, integrity };
}

export const TARGETS: readonly Target[] = [
  {
    name: 'cli',
    entries: { tidemark: 'bin/tidemark.ts' },
    extension: '.js',
    // Names are kept for the stack traces of bug reports.
    options: {
      minifySyntax: true,
      minifyWhitespace: true,
      external: ['@duckdb/node-bindings', 'roaring-wasm', ...Object.keys(peerDependencies)],
    },
    commonModules: [
      'lib/cli/commands/local.ts',
      'lib/cli/output/aligned-table.ts',
      'lib/formats/delta/head.ts',
      'lib/formats/iceberg/head.ts',
      'lib/formats/iceberg/locate.ts',
      'lib/formats/iceberg/resume.ts',
      'lib/formats/iceberg/steps.ts',
      'lib/rewrite/check-footers.ts',
      'lib/rewrite/garbage-collection.ts',
    ],
  },
  {
    name: 'lib',
    entries: {
      index: 'lib/index.ts',
      cdk: 'lib/cdk/index.ts',
      events: 'lib/events/index.ts',
      testing: 'lib/testing/index.ts',
    },
    extension: '.js',
    // hyparquet-writer is bundled, because it would install a second version of hyparquet.
    // The kit can mock a user's AWS clients only if both load the same classes.
    // The `require` banner is omitted, because `import.meta.url` is undefined once a user bundles this as CommonJS.
    options: { external: Object.keys({ ...dependencies, ...peerDependencies }), banner: {} },
    unbundlablePackages: ['@duckdb/node-api', 'roaring-wasm'],
    json: { 'events.schema.json': buildEventJsonSchema() },
  },
  {
    name: 'report',
    entries: { page: 'lib/report/page/main.tsx' },
    extension: '.js',
    options: { platform: 'browser', target: 'es2022', format: 'iife', splitting: false, minify: true, banner: {} },
  },
  ...['route', 'refresh', 'rewrite', 'export', 'sweep'].map(createLambdaTarget),
];

/** Worker threads' sources by the name of their output. */
export function findWorkers(): [string, string][] {
  return readdirSync(join(ROOT, 'lib'), { recursive: true, encoding: 'utf8' })
    .filter((path) => path.endsWith('.worker.ts'))
    .map((path) => [basename(path, '.ts'), join('lib', path)]);
}
