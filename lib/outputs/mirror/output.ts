import type { DriftContext, Output, OutputContext } from '../../reconcile/output.js';
import { hasScanStep, type MirrorCheckpoint } from './checkpoint.js';
import { getMetadataDirectory } from './locations.js';
import { readVersionHint } from './version-hint.js';

/** Iceberg metadata over a Delta table's files in its `_tidemark/mirror/`, and the Glue table that points at it. */
export const mirrorOutput: Output<MirrorCheckpoint> = {
  name: 'mirror',
  isQueryable: true,
  isEnabled: (source) => source.mirror === true,
  getSettings: (source) => [source.rewrite, source.copyBudgetBytes, source.copyFrom],
  reconcileOutput: async (context) => (await import('./publish.js')).publishMirror(context),
  blockOutput: async (context) => (await import('./publish.js')).blockUnsupportedTable(context),
  deleteOutput: async (context) => (await import('./delete.js')).deleteMirror(context),
  isDue: ({ checkpoint }, now) => isExpired(checkpoint, now) || hasScanStep(checkpoint),
  sweepOutput: sweepMirror,
  hasDrifted: hasMirrorDrifted,
};

function isExpired(checkpoint: MirrorCheckpoint | undefined, now: number): boolean {
  return now >= (checkpoint?.dueAt ?? Infinity);
}

async function sweepMirror(context: OutputContext<MirrorCheckpoint>): Promise<'run' | undefined> {
  const { ports } = context;
  if (ports.queue && hasScanStep(context.checkpoint)) {
    await (await import('./footer-scan.js')).runFooterScanStep(context);
    if (context.checkpoint?.requiredFlags) return 'run';
    await context.saveCheckpoint(context.checkpoint);
    if (hasScanStep(context.checkpoint)) await context.continueInBackground();
  }
  return isExpired(context.checkpoint, ports.now()) ? 'run' : undefined;
}

/** Whether readers no longer get the published metadata file, as after an engine's commit or `DROP TABLE`. */
async function hasMirrorDrifted({
  ports,
  location,
  state,
  checkpoint,
}: DriftContext<MirrorCheckpoint>): Promise<boolean> {
  if (!checkpoint) return false;
  const { mirrorCatalog, store } = ports;
  const metadataLocation = `${getMetadataDirectory(location)}/${checkpoint.versionHint}.metadata.json`;
  const isReferenced = mirrorCatalog
    ? (await mirrorCatalog.getTable(state.name))?.metadataLocation === metadataLocation
    : (await readVersionHint(store, location)) === checkpoint.versionHint;
  const isBlocked = state.outputs.mirror?.condition?.kind === 'blocked';
  return !isReferenced || (!isBlocked && !(await store.stat(metadataLocation)));
}
