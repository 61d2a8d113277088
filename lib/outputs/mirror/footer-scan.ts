import { FileIndex } from '../../file-index/file-index.js';
import { ALL_GENERATIONS, advanceScan, appendScan, listScanStep } from '../../file-index/scan-files.js';
import { Layout } from '../../formats/delta/layout.js';
import type { OutputContext, PublishContext } from '../../reconcile/output.js';
import { findSource } from '../../reconcile/sources.js';
import { hasCode } from '../../table/errors.js';
import type { FooterProgress, MirrorCheckpoint } from './checkpoint.js';
import { findRequiredFlags } from './convert-files.js';
import { FileInspector } from './inspect-file.js';
import { convertSchema } from './schema.js';
import { type MirrorState, readState } from './state.js';

/** Adds a scan if the update to `state` has left footers unread. */
export function planFooterScans(
  context: PublishContext<MirrorCheckpoint>,
  { sampledVersion }: MirrorState,
): FooterProgress {
  const { checkpoint, published, fileIndex } = context;
  if (sampledVersion === undefined) return {};
  const { isFullSnapshot } = fileIndex.summarizeChanges(published?.generation);
  const scans = checkpoint?.footerScans ?? [];
  if (sampledVersion === checkpoint?.sampledVersion && !isFullSnapshot) return { sampledVersion, footerScans: scans };
  // Files of a full snapshot have no generation, and the first sampled update may be a rebuild.
  const coversAll = !published || isFullSnapshot || checkpoint?.sampledVersion === undefined;
  return {
    sampledVersion,
    footerScans: coversAll ? appendScan([], ALL_GENERATIONS) : appendScan(scans, published.generation),
  };
}

/** Reads the next footers that a sample left out, and records the result in the checkpoint. */
export async function runFooterScanStep(context: OutputContext<MirrorCheckpoint>): Promise<void> {
  if (context.checkpoint) context.setCheckpoint(await checkNextFooters(context, context.checkpoint));
}

async function checkNextFooters(
  { ports, location, lake, fileIndexStorage, state }: OutputContext<MirrorCheckpoint>,
  checkpoint: MirrorCheckpoint,
): Promise<MirrorCheckpoint> {
  const { footerScans = [] } = checkpoint;
  const published = state.outputs.mirror?.published;
  const { state: mirror } = await readState(lake, location);
  // A mirror that has lost its state is rebuilt, and plans its scans again.
  if (!footerScans[0] || !published || !mirror) return { ...checkpoint, footerScans: [], sampledVersion: undefined };
  const fileIndex = await FileIndex.open(fileIndexStorage, published.root, published.generation);
  const { idByFile, position } = await listScanStep(fileIndex, footerScans[0]);

  const layout = new Layout(mirror.protocol, mirror.metadata);
  const schema = convertSchema(location, layout, mirror.mapping, mirror.flags);
  const settings = { store: lake, rewrite: findSource(location, ports.settings.sources)?.rewrite };
  const requiredFlags = await new FileInspector(settings, location, layout.definition, schema, true)
    .inspectFiles([...idByFile.keys()])
    .then(
      (inspections) => findRequiredFlags([...inspections.values()], schema, mirror.flags, true),
      (error) => {
        // The rebuild reaches the same file, and blocks the mirror with this reason.
        if (!hasCode(error, 'UNSUPPORTED_TABLE')) throw error;
        return { ...mirror.flags, inspectsAllFooters: true };
      },
    );
  // The step is repeated after the rebuild, because its files may require another flag too.
  return requiredFlags
    ? { ...checkpoint, requiredFlags }
    : { ...checkpoint, footerScans: advanceScan(footerScans, position) };
}
