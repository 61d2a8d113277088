import { readFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import * as esbuild from 'esbuild';
import { createLazyCommonJsPlugin } from './lazy-commonjs.js';
import { buildLicenceNotices } from './licence-notices.js';
import { createSharedChunkPlugin } from './shared-chunk.js';
import { findWorkers, ROOT, type Target } from './targets.js';

export interface Bundle {
  /** Contents by file name. */
  readonly files: ReadonlyMap<string, Uint8Array | string>;
  /** The input files, relative to the project. */
  readonly inputs: readonly string[];
  /** The inputs and imports of each script, by its path relative to the project. */
  readonly scripts: esbuild.Metafile['outputs'];
}

/** Bundled CommonJS calls `require`. The alias is long so that no minified name can collide with it. */
const REQUIRE_BANNER =
  'import{createRequire as createRequireForBundle}from"node:module";const require=createRequireForBundle(import.meta.url);';

/** Bundles in memory: the entries, the workers that they name, and the files that their packages load. */
export async function bundleTarget(target: Target): Promise<Bundle> {
  const main = await compileEntries(target, target.entries, target.extension, target.commonModules);
  const workers = findWorkers().filter(([name]) => main.outputFiles.some(({ text }) => text.includes(name)));
  // Workers are built separately, because shared chunks would split the entries into more files.
  const results =
    workers.length > 0 ? [await compileEntries(target, Object.fromEntries(workers), '.js'), main] : [main];

  const outputs = results.flatMap(({ metafile }) => Object.values(metafile.outputs));
  const bundledInputs = outputs.flatMap(({ inputs }) => Object.keys(inputs));
  const files = new Map<string, Uint8Array | string>([['THIRD-PARTY-NOTICES.txt', buildLicenceNotices(bundledInputs)]]);
  for (const [name, value] of Object.entries(target.json ?? {})) files.set(name, `${JSON.stringify(value)}\n`);
  const roaringEntry = bundledInputs.find((path) => path.endsWith('node_modules/roaring-wasm/index.js'));
  if (roaringEntry) files.set('index.wasm', readFileSync(join(ROOT, roaringEntry, '../index.wasm')));
  for (const { path, text } of results.flatMap(({ outputFiles }) => outputFiles)) {
    files.set(basename(path), hideDynamicImports(text, target.unbundlablePackages));
  }
  const scripts = Object.assign({}, ...results.map(({ metafile }) => metafile.outputs));
  return { files, scripts, inputs: [...new Set(results.flatMap(({ metafile }) => Object.keys(metafile.inputs)))] };
}

/** A bundler follows only imports of a string literal, so it leaves these to be resolved at run time. */
function hideDynamicImports(code: string, packages: readonly string[] = []): string {
  return packages.reduce(
    (text, name) => text.replaceAll(`import("${name}")`, `import(/* webpackIgnore: true */ ("${name}").trim())`),
    code,
  );
}

function compileEntries(
  target: Target,
  entries: Target['entries'],
  extension: string,
  commonModules?: readonly string[],
) {
  return esbuild.build({
    banner: { js: REQUIRE_BANNER },
    splitting: true,
    format: 'esm',
    platform: 'node',
    target: 'node20.19',
    ...target.options,
    absWorkingDir: ROOT,
    entryPoints: entries,
    outdir: join('dist', target.name),
    outExtension: { '.js': extension },
    chunkNames: 'chunk-[hash]',
    bundle: true,
    // The AWS SDK's ES modules support tree shaking, and its CommonJS does not.
    mainFields: ['module', 'main'],
    define: { __dirname: 'import.meta.dirname' },
    plugins: [
      createLazyCommonJsPlugin(target.options.external),
      ...(commonModules ? [createSharedChunkPlugin(commonModules)] : []),
    ],
    legalComments: 'none',
    logLevel: 'silent',
    metafile: true,
    write: false,
  });
}
