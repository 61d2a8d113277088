import { TidemarkError } from '../table/errors.js';
import type { ReconcileContext } from './context.js';
import { pickCopyOptions } from './copy-options.js';
import type { Output, OutputContext, PublishContext } from './output.js';
import { writeOwnershipMarker } from './ownership.js';
import type { Source } from './settings.js';
import type { VersionRef } from './table-state.js';
import { checkpointOutput, setOwnership } from './transitions.js';

const backgroundRequests = new WeakMap<ReconcileContext, Promise<void> | undefined>();
const ownershipClaims = new WeakMap<ReconcileContext, Promise<void>>();

/** An output's view of a reconciliation. The output must have an entry in the state. */
export function createOutputContext<Checkpoint>(
  context: ReconcileContext,
  { name }: Output<Checkpoint>,
): OutputContext<Checkpoint> {
  const { ports, location, lake, fileIndexStorage, request } = context;
  return {
    ports,
    location,
    lake,
    fileIndexStorage,
    isBackground: request.background === true,
    get state() {
      return context.state;
    },
    get checkpoint() {
      return context.state.outputs[name]?.checkpoint as Checkpoint | undefined;
    },
    isNearDeadline: (marginMs) => context.isNearDeadline(marginMs),
    acquireLease: () => context.acquireLease(),
    async continueInBackground() {
      const sent = backgroundRequests.get(context) ?? ports.queue?.send([{ location, background: true }]);
      backgroundRequests.set(context, sent);
      await sent;
    },
    setCheckpoint: (checkpoint) => context.update(checkpointOutput, name, checkpoint, false),
    saveCheckpoint(checkpoint, { isRebuilding = false } = {}) {
      context.update(checkpointOutput, name, checkpoint, isRebuilding);
      return context.saveState();
    },
  };
}

export async function createPublishContext<Checkpoint>(
  context: ReconcileContext,
  output: Output<Checkpoint>,
  source: Source,
  version: VersionRef,
): Promise<PublishContext<Checkpoint>> {
  const fileIndex = await context.openFileIndex(version);
  const { definition } = fileIndex.position;
  if (!definition) throw new Error(`generation ${version.generation} of ${context.location} has no table definition`);
  const { published, pending, failure } = context.state.outputs[output.name] ?? {};
  // Object.assign keeps the getters of its target.
  return Object.assign(createOutputContext(context, output), {
    source,
    version,
    published,
    fileIndex,
    definition,
    repair: pending?.repair === true,
    isResumed: pending?.resumeVersion !== undefined,
    wasInterrupted: failure !== undefined || context.initial?.lease !== undefined,
    getHead() {
      if (context.head) return context.head;
      throw context.activity.errors[0] ?? new TidemarkError('UNAVAILABLE', 'the head could not be read', context);
    },
    readChanges: () => fileIndex.readChanges(published?.generation),
    claimOwnership() {
      const claim = ownershipClaims.get(context) ?? claimOwnership(context, source);
      ownershipClaims.set(context, claim);
      return claim;
    },
    onProgress: context.options.onProgress,
  });
}

/** `isOwner` is stored with the caller's first checkpoint. */
async function claimOwnership(context: ReconcileContext, source: Source): Promise<void> {
  const { owner } = context.ports;
  if (!owner) return;
  const marker = { ...owner, table: context.location, options: pickCopyOptions(source) };
  await writeOwnershipMarker(context.lake, marker, context.state.isOwner === true);
  context.update(setOwnership, true);
}
