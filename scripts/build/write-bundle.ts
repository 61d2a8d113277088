import * as fs from 'node:fs';
import { dirname, join } from 'node:path';
import type { Bundle } from './bundle.js';
import { ROOT, type Target } from './targets.js';

/** The inputs and outputs of a target's last build. */
export interface BuildRecord extends Pick<Bundle, 'inputs' | 'scripts'> {
  readonly startedAt: number;
  readonly outputs: readonly string[];
}

/** A process that started before a build may still import the chunks that it replaced. */
const REPLACED_FILE_GRACE_MS = 10 * 60_000;

const getOutputDirectory = (target: Target) => join(ROOT, 'dist', target.name);
const getRecordPath = (name: string) => join(ROOT, '.cache/build', `${name}.json`);
const getModifiedTime = (path: string) =>
  fs.statSync(path, { throwIfNoEntry: false })?.mtimeMs ?? Number.POSITIVE_INFINITY;

export function readBuildRecord(name: string): BuildRecord | undefined {
  return fs.existsSync(getRecordPath(name)) ? JSON.parse(fs.readFileSync(getRecordPath(name), 'utf8')) : undefined;
}

export function isStale(target: Target): boolean {
  const record = readBuildRecord(target.name);
  if (!record) return true;
  const sources = [
    'package.json',
    'package-lock.json',
    ...fs.readdirSync(import.meta.dirname).map((file) => `scripts/build/${file}`),
    ...Object.values(target.entries),
    // Packages, and the virtual modules that a plugin derives from them, change only with the lock file.
    ...record.inputs.filter((path) => !/node_modules\/|^[\w-]+:/.test(path)),
  ];
  return (
    sources.some((path) => getModifiedTime(join(ROOT, path)) >= record.startedAt) ||
    record.outputs.some((name) => !fs.existsSync(join(getOutputDirectory(target), name)))
  );
}

/** Replaces each file atomically, chunks before entries, so that a concurrent build or program never loads a partial bundle. */
export function writeBundle(target: Target, bundle: Bundle, run: { startedAt: number; clean?: boolean }): void {
  const directory = getOutputDirectory(target);
  const outputs = [...bundle.files.keys()];
  const entriesLast = [...bundle.files].sort(
    ([a], [b]) => Number(b.startsWith('chunk-')) - Number(a.startsWith('chunk-')),
  );
  for (const [name, content] of entriesLast) replaceFile(join(directory, name), content);

  const previousOutputs = readBuildRecord(target.name)?.outputs ?? [];
  for (const name of fs.readdirSync(directory).filter((file) => !bundle.files.has(file))) {
    const path = join(directory, name);
    if (!run.clean && previousOutputs.includes(name)) fs.utimesSync(path, new Date(), new Date());
    else if (run.clean || getModifiedTime(path) < Date.now() - REPLACED_FILE_GRACE_MS) fs.rmSync(path, { force: true });
  }
  const record: BuildRecord = { startedAt: run.startedAt, inputs: bundle.inputs, scripts: bundle.scripts, outputs };
  replaceFile(getRecordPath(target.name), JSON.stringify(record));
}

function replaceFile(path: string, content: Uint8Array | string): void {
  // Outside dist/, so that a half-written file is never included in an asset or a package.
  const temporaryFile = join(ROOT, '.cache/build', `temporary-${process.pid}`);
  for (const file of [path, temporaryFile]) fs.mkdirSync(dirname(file), { recursive: true });
  const isExecutable = Buffer.from(content.slice(0, 2)).toString() === '#!';
  fs.writeFileSync(temporaryFile, content, { mode: isExecutable ? 0o755 : 0o644 });
  fs.renameSync(temporaryFile, path);
}
