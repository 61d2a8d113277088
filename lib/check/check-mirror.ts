import { findLog } from '../formats/delta/log.js';
import { replayLog } from '../formats/delta/replay.js';
import { FileInspector } from '../outputs/mirror/inspect-file.js';
import { convertPartition } from '../outputs/mirror/partition-values.js';
import { convertSchema } from '../outputs/mirror/schema.js';
import {
  requireCopyAllowed,
  requireCopyBudget,
  requireReadableVector,
  requireValidFile,
} from '../outputs/mirror/validate.js';
import type { CopyOptions } from '../reconcile/copy-options.js';
import type { Partition } from '../table/data-file.js';
import { isTidemarkError, TidemarkError } from '../table/errors.js';
import type { ObjectStore } from '../table/object-store.js';
import type { CheckResult } from './check-table.js';

/** What an Iceberg mirror of a Delta table would need. */
export interface MirrorCheck {
  readonly verdict: 'as-is' | 'copies' | 'blocked';
  /** One for each data file that has a deletion vector. */
  readonly delete_files: number;
  /** The size of the files that would need copies. */
  readonly copy_bytes: number;
  /** Why it would be blocked, or why the first file would need a copy. */
  readonly reason: string | null;
  /** The mirror would need fewer copies than the manifests, or would not be blocked while they are. */
  readonly recommended: boolean;
}

type Settings = CopyOptions & { readonly store: ObjectStore };

/** Returns null for an Iceberg table. It reads the footers that a first build would, and writes nothing. */
export async function checkMirror(manifests: CheckResult, settings: Settings): Promise<MirrorCheck | null> {
  if (manifests.format !== 'delta') return null;
  try {
    const needs = await measureNeeds(manifests.table, Number(manifests.version), settings, false);
    const recommended = manifests.verdict === 'blocked' || needs.copy_bytes < manifests.copy_bytes;
    return { verdict: needs.reason ? 'copies' : 'as-is', ...needs, recommended };
  } catch (error) {
    if (!isTidemarkError(error) || error.retryable) throw error;
    return { verdict: 'blocked', delete_files: 0, copy_bytes: 0, reason: error.message, recommended: false };
  }
}

async function measureNeeds(
  table: string,
  version: number,
  settings: Settings,
  inspectsAllFooters: boolean,
): Promise<Pick<MirrorCheck, 'delete_files' | 'copy_bytes' | 'reason'>> {
  const log = await findLog(settings.store, table);
  const [logVersion] = (await log?.listVersionsFrom(version)) ?? [];
  if (!log || !logVersion)
    throw new TidemarkError('UNAVAILABLE', 'the log changed during the check', { location: table });
  const { layout, batches } = await replayLog(log, logVersion);
  const schema = convertSchema(table, layout, [], { hasInt96: false, inspectsAllFooters });
  const inspector = new FileInspector(settings, table, layout.definition, schema, inspectsAllFooters);
  const partitions = new Set<Partition>();
  const needs = { delete_files: 0, copy_bytes: 0, reason: null as string | null };
  for await (const { files } of batches()) {
    for (const file of files) {
      requireValidFile(file, table);
      if (!partitions.has(file.partition)) convertPartition(schema.spec, file);
      partitions.add(file.partition);
      if (!file.vector?.records) continue;
      requireReadableVector(file.vector, table, settings);
      needs.delete_files++;
    }
    for (const [file, { copyPlan }] of await inspector.inspectFiles(files)) {
      if (!copyPlan) continue;
      if (inspector.hasSkippedFiles) return measureNeeds(table, version, settings, true);
      requireCopyAllowed(file, copyPlan.reason, table, settings);
      needs.copy_bytes += file.size;
      needs.reason ??= `${file.path}: ${copyPlan.reason}`;
      requireCopyBudget(needs.copy_bytes, table, settings);
    }
  }
  return needs;
}
