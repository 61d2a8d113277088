import { FileIndex } from '../../file-index/file-index.js';
import { advanceScan, listScanStep } from '../../file-index/scan-files.js';
import type { OutputContext } from '../../reconcile/output.js';
import { findSource } from '../../reconcile/sources.js';
import { findMismatchedFiles } from '../../rewrite/check-footers.js';
import type { ManifestsCheckpoint } from './checkpoint.js';
import { FOOTER_DEADLINE_MARGIN_MS, getFooterScans } from './footer-checks.js';

const MAX_STEP_MS = 10_000;

/**
 * Runs one step of the scan that checks, in the background, the footers that a sample or release 0.1.0 left unchecked.
 * Stores the partitions with a mismatched file in `mismatchedIds`, and enqueues the next step.
 */
export async function advanceFooterScan(context: OutputContext<ManifestsCheckpoint>): Promise<void> {
  const { checkpoint, state, location, ports } = context;
  const scans = getFooterScans(checkpoint);
  const [scan] = scans;
  const published = state.outputs.manifests?.published;
  if (!scan || !published || !ports.queue || checkpoint?.mismatchedIds) return;
  const fileIndex = await FileIndex.open(context.fileIndexStorage, published.root, published.generation);
  const { definition } = fileIndex.position;
  if (!definition) return;

  const { idByFile, position: endPosition } = await listScanStep(fileIndex, scan);
  const copyFrom = findSource(location, ports.settings.sources)?.copyFrom ?? [];
  const table = { store: context.lake, location, format: state.source.table?.format, definition, copyFrom };
  const files = [...idByFile.keys()];
  const startedAt = ports.now();
  const shouldStop = () => ports.now() - startedAt > MAX_STEP_MS || context.isNearDeadline(FOOTER_DEADLINE_MARGIN_MS);
  // Publishing a partition of such a table inspects each footer that is not in its cache.
  const { mismatched, checkedCount } = definition.requiresFooterCheck
    ? { mismatched: files, checkedCount: files.length }
    : await findMismatchedFiles(files, table, shouldStop);
  const mismatchedIds = [...new Set(mismatched.map((file) => idByFile.get(file) as string))];

  const lastChecked = checkedCount < files.length ? files[checkedCount - 1] : undefined;
  const position = lastChecked ? ([idByFile.get(lastChecked) as string, lastChecked.path] as const) : endPosition;
  const footerScans = advanceScan(scans, position);
  await context.saveCheckpoint({
    ...checkpoint,
    footerScans,
    mismatchedIds: mismatchedIds.length > 0 ? mismatchedIds : undefined,
  });
  if (footerScans.length > 0) await context.continueInBackground();
}
