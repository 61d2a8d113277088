import { pickCopyOptions } from '../../reconcile/copy-options.js';
import type { MirrorCatalog, MirrorTable } from '../../reconcile/mirror-catalog.js';
import type { OutputContext, OutputResult, PublishContext } from '../../reconcile/output.js';
import type { OutputCondition, Reason } from '../../reconcile/table-state.js';
import { hasCode, TidemarkError } from '../../table/errors.js';
import { listCatalogColumns } from './catalog-columns.js';
import { hasScanStep, type MirrorCheckpoint } from './checkpoint.js';
import { deleteCatalogEntries, deleteMirror } from './delete.js';
import { planFooterScans, runFooterScanStep } from './footer-scan.js';
import { getBlockedLocation } from './locations.js';
import { updateMirror } from './update-mirror.js';
import { getVersionHint, writeVersionHint } from './version-hint.js';

type Result = OutputResult<MirrorCheckpoint>;

const NOT_DELTA: OutputCondition = {
  kind: 'inactive',
  code: 'index-only',
  message: 'It is an Iceberg table, so it needs no mirror, and its source has manifests: false.',
};
const RESTORED: OutputCondition = {
  kind: 'notice',
  code: 'mirror-restored',
  message:
    'Something else changed or deleted the Iceberg mirror, and Tidemark restored it. Write to the Delta table instead.',
};

export async function publishMirror(context: PublishContext<MirrorCheckpoint>): Promise<Result> {
  const { ports, location, source, version, repair } = context;
  if (context.state.source.table?.format !== 'delta') return deactivateMirror(context);
  if (!context.checkpoint || repair) await context.claimOwnership();
  // Without a queue there is no background scan, so a repair does its work.
  while (repair && !ports.queue && hasScanStep(context.checkpoint)) await runFooterScanStep(context);
  const { checkpoint } = context;
  let wasModified = false;
  // Read during the update, to save a round trip. The switch is conditional, so it fails if this has become stale.
  let earlyRead = checkpoint && !repair ? ports.mirrorCatalog?.getTable(context.state.name) : undefined;
  earlyRead?.catch(() => {});
  try {
    const update = await updateMirror(location, {
      ...pickCopyOptions(source),
      store: context.lake,
      copier: ports.copier,
      now: () => ports.now(),
      shouldStop: () => context.isNearDeadline(),
      version: Number(version.snapshotId),
      requiredFlags: checkpoint?.requiredFlags,
      verify: repair ? 'always' : undefined,
      async publish(state) {
        const { metadataLocation } = state;
        const table = { metadataLocation, columns: listCatalogColumns(state) };
        if (await switchCatalogEntry(context, table, earlyRead)) wasModified = true;
        earlyRead = undefined;
      },
    });
    if (!update) return { checkpoint, requeue: true };
    const { metadataLocation, expiresAt = Infinity, collectAt = Infinity, totals } = update.state;
    const dueAt = Math.min(expiresAt, collectAt);
    const footerProgress = planFooterScans(context, update.state);
    const startsScan = hasScanStep(footerProgress) && !hasScanStep(checkpoint);
    if (startsScan) await context.continueInBackground();
    return {
      checkpoint: {
        ...footerProgress,
        versionHint: getVersionHint(metadataLocation),
        dueAt: dueAt < Infinity ? dueAt : undefined,
      },
      condition: wasModified || update.wasDamaged ? RESTORED : undefined,
      gauges: { copyBytes: totals.copyByteCount || undefined },
    };
  } catch (error) {
    if (!hasCode(error, 'UNSUPPORTED_TABLE', 'LIMIT_EXCEEDED')) throw error;
    const code = error.code === 'LIMIT_EXCEEDED' ? 'over-budget' : 'unsupported-table';
    return blockMirror(context, { code, message: error.message });
  }
}

export function blockUnsupportedTable(context: OutputContext<MirrorCheckpoint>): Promise<Result> {
  const { source } = context.state;
  if (source.kind !== 'unsupported' || !context.checkpoint) return Promise.resolve({ checkpoint: context.checkpoint });
  return blockMirror(context, { code: 'unsupported-table', message: source.reason.message });
}

/** Makes queries fail, since the last snapshot would become stale unnoticed. The files stay, for a later version. */
async function blockMirror(context: OutputContext<MirrorCheckpoint>, reason: Reason): Promise<Result> {
  const { lake, location } = context;
  const metadataLocation = getBlockedLocation(location, reason.code);
  await switchCatalogEntry(context, { metadataLocation, columns: [] });
  await writeVersionHint(lake, location, metadataLocation);
  const checkpoint = { ...context.checkpoint, versionHint: getVersionHint(metadataLocation), dueAt: undefined };
  return { checkpoint, condition: { kind: 'blocked', ...reason } };
}

/** The location may have held a Delta table before. */
async function deactivateMirror(context: OutputContext<MirrorCheckpoint>): Promise<Result> {
  if (context.checkpoint) await deleteMirror(context);
  return { checkpoint: undefined, condition: NOT_DELTA };
}

/** Switches readers with one conditional update. Returns whether something else had changed or dropped the entry. */
async function switchCatalogEntry(
  context: OutputContext<MirrorCheckpoint>,
  table: Omit<MirrorTable, 'source'>,
  earlyRead?: ReturnType<MirrorCatalog['getTable']>,
): Promise<boolean> {
  const { ports, location, state, checkpoint } = context;
  const { name, formerNames = [] } = state;
  if (!ports.mirrorCatalog) return false;
  const existing = await (earlyRead ?? ports.mirrorCatalog.getTable(name));
  if (existing && existing.source === undefined) {
    const remedy = 'Drop that table, or move it to a database of your own.';
    throw new TidemarkError('USAGE', `the database of mirrors has another table named ${name}`, { location, remedy });
  }
  if (existing?.metadataLocation !== table.metadataLocation || existing.isModified) {
    await ports.mirrorCatalog.putTable(name, { ...table, source: location }, existing);
  }
  await deleteCatalogEntries(context, formerNames);
  return existing ? existing.isModified : checkpoint !== undefined && formerNames.length === 0;
}
