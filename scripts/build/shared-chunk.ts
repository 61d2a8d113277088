import { readFile } from 'node:fs/promises';
import { dirname, join, relative } from 'node:path';
import type { Plugin } from 'esbuild';
import { ROOT } from './targets.js';

const PLUGIN_NAME = 'shared-chunk';

/**
 * Puts the source files `modules`, and all that they import, into one chunk, in which each still runs on first use.
 *
 * esbuild makes a chunk for each set of dynamic imports that reach a file, and a command that loads a hundred chunks
 * spends a fifth of its time on that. So every source file is made to reach all of `modules`.
 */
export function createSharedChunkPlugin(modules: readonly string[]): Plugin {
  return {
    name: PLUGIN_NAME,
    setup(build) {
      build.onResolve({ filter: new RegExp(`^${PLUGIN_NAME}$`) }, ({ path }) => ({ path, namespace: PLUGIN_NAME }));
      build.onLoad({ filter: /./, namespace: PLUGIN_NAME }, () => ({
        contents: `export default [${modules.map((path) => `() => require('./${path}')`)}];`,
        resolveDir: ROOT,
      }));
      build.onLoad({ filter: /\.ts$/ }, async ({ path }) => {
        const inlineImport = (dynamicImport: string, name: string) =>
          modules.includes(relative(ROOT, join(dirname(path), `${name}.ts`)).replaceAll('\\', '/'))
            ? `Promise.resolve().then(() => require('${name}.js'))`
            : dynamicImport;
        const source = (await readFile(path, 'utf8')).replace(/(?<!typeof )import\('(\.[^']+)\.js'\)/g, inlineImport);
        return { contents: `${source}\nimport '${PLUGIN_NAME}';`, loader: 'ts' };
      });
    },
  };
}
