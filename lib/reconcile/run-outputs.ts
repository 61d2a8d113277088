import { FileIndexCorruptError } from '../file-index/storage.js';
import { settleAll } from '../table/concurrency.js';
import { getErrorMessage, isTidemarkError } from '../table/errors.js';
import type { ReconcileContext } from './context.js';
import { findTargetVersion, hashSettings, hasOutputDrifted } from './due-work.js';
import type { Output, OutputResult } from './output.js';
import { createOutputContext, createPublishContext } from './output-context.js';
import { getRetryDelaySeconds } from './request.js';
import type { Source } from './settings.js';
import type { DeletionCause, OutputState, Reason, VersionRef } from './table-state.js';
import {
  clearOutputFailure,
  completeOutput,
  configureOutput,
  deferOutput,
  failOutput,
  pauseOutput,
  recordActivity,
  removeOutput,
  startOutput,
  startOutputDeletion,
} from './transitions.js';

/** Publishes, blocks or deletes each output, as the state requires. Independent outputs run concurrently. */
export async function runOutputs(context: ReconcileContext): Promise<void> {
  const { source, ports } = context;
  // All entries exist before any output runs, so that a dependent output sees what it has to wait for.
  const enabled = configureOutputs(context);

  const runs = new Map<string, Promise<void>>();
  for (const output of ports.outputs.filter(({ name }) => context.state.outputs[name])) {
    const run = async () => {
      await Promise.all((output.dependsOn ?? []).map((name) => runs.get(name)));
      await isolateFailure(context, output, () =>
        source && enabled.includes(output) ? updateOutput(context, output, source) : deleteOutput(context, output),
      );
    };
    runs.set(output.name, run());
  }
  // No write of this reconciliation may be in flight when it ends.
  await settleAll([...runs.values()]);
}

/** Gives each enabled output an entry with its current settings, and returns those outputs. */
export function configureOutputs(context: ReconcileContext): Output[] {
  const enabled = listEnabledOutputs(context);
  for (const output of enabled) {
    const settingsHash = hashSettings(output, context.source as Source);
    const initial = context.state.outputs[output.name] ? undefined : getInitialState(context, output);
    context.update(configureOutput, output.name, { settingsHash, isQueryable: output.isQueryable }, initial);
  }
  return enabled;
}

/** Lets outputs react to the table's final status. */
export async function notifyStatusObservers(context: ReconcileContext): Promise<void> {
  for (const output of listEnabledOutputs(context)) {
    if (!output.observeStatus || !context.state.outputs[output.name]) continue;
    await isolateFailure(context, output, async () => {
      await output.observeStatus?.(createOutputContext(context, output));
      if (!context.state.outputs[output.name]?.pending) context.update(clearOutputFailure, output.name);
    });
  }
}

export function toReason(error: unknown): Reason {
  return { code: isTidemarkError(error) ? error.code : 'INTERNAL', message: getErrorMessage(error) };
}

function getInitialState({ ports, request, initial, stored }: ReconcileContext, output: Output) {
  const state = stored?.source.kind === 'deleted' ? stored : initial;
  const previous = state && { state, version: findTargetVersion(state, output) };
  return output.getInitialState?.({ ports, isBackground: request.background === true }, previous);
}

function listEnabledOutputs({ source, ports, state }: ReconcileContext): Output[] {
  return source && state.source.kind !== 'deleted'
    ? ports.outputs.filter((each) => each.isEnabled(source, ports, state))
    : [];
}

/** Records an error as this output's failure, unless it concerns the state or the file index, which all outputs share. */
async function isolateFailure(context: ReconcileContext, output: Output, work: () => Promise<void>): Promise<void> {
  const failure = context.state.outputs[output.name]?.failure;
  // Retrying a secondary output with every commit would hold the lease, and so delay the outputs that engines query.
  const retryAt = failure && !output.isQueryable ? failure.failedAt + 1000 * getRetryDelaySeconds(failure.count) : 0;
  if (context.ports.now() < retryAt) return;
  try {
    await work();
  } catch (error) {
    if (context.writeError || error instanceof FileIndexCorruptError) throw error;
    context.activity.errors.push(error);
    context.update(failOutput, output.name, toReason(error), context.ports.now());
  }
}

async function updateOutput(context: ReconcileContext, output: Output, source: Source): Promise<void> {
  const { request, activity } = context;
  const { name } = output;
  const demand = request.background ? await sweepOutput(context, output) : undefined;
  const repair = demand === 'repair' || request.repair === true || request.full === true;
  const { published, pending, failure } = context.state.outputs[name] ?? {};

  if (context.state.source.kind === 'unsupported' && !context.state.suspension && output.blockOutput) {
    if (!pending && !failure && !repair) return;
    context.update(startOutput, name, true);
    await context.acquireLease();
    return recordResult(context, output, undefined, await output.blockOutput(createOutputContext(context, output)));
  }

  const version = pending?.resumeVersion ?? findTargetVersion(context.state, output);
  if (!version) return;
  if (published?.generation === version.generation && !pending && !failure && !repair && !demand) return;

  context.update(startOutput, name, repair);
  await context.acquireLease();
  const publishContext = await createPublishContext(context, output, source, version);
  const result = await output.reconcileOutput(publishContext);
  recordResult(context, output, version, result);
  if (result.requeue || result.isDeferred) return;
  if (output.isQueryable && published) {
    const { isRollback, schemaChange } = publishContext.fileIndex.summarizeChanges(published.generation);
    activity.isRollback ||= isRollback;
    activity.schemaChanged ||= schemaChange !== 'none';
  }
  activity.isUnfinished ||= version.generation !== (findTargetVersion(context.state, output) ?? version).generation;
}

async function sweepOutput(context: ReconcileContext, output: Output): Promise<'run' | 'repair' | undefined> {
  const { ports, request, state } = context;
  const outputState = state.outputs[output.name] as OutputState;
  const isDue = output.isDue?.(outputState, ports.now());
  const demand = isDue ? await output.sweepOutput?.(createOutputContext(context, output)) : undefined;
  if (request.repair || canDeferDriftCheck(context, output)) return demand;
  return (await hasOutputDrifted(state, output, ports)) ? 'repair' : demand;
}

function canDeferDriftCheck({ ports, state }: ReconcileContext, output: Output): boolean {
  const { driftCheckIntervalMs: intervalMs } = ports;
  const published = state.outputs[output.name]?.published;
  if (!intervalMs || !published || published.generation === findTargetVersion(state, output)?.generation) return false;
  return Math.floor(published.at / intervalMs) === Math.floor(ports.now() / intervalMs);
}

function recordResult(
  context: ReconcileContext,
  { name }: Output,
  version: VersionRef | undefined,
  result: OutputResult<unknown>,
): void {
  const { activity } = context;
  activity.manifestsWritten += result.counts?.manifestsWritten ?? 0;
  activity.manifestsRemoved += result.counts?.manifestsRemoved ?? 0;
  activity.isUnfinished ||= result.requeue === true;
  if (result.activity) context.update(recordActivity, result.activity);
  if (result.requeue) context.update(pauseOutput, name, version, result);
  else if (result.isDeferred) context.update(deferOutput, name, result);
  else context.update(completeOutput, name, version, result, context.ports.now());
}

async function deleteOutput(context: ReconcileContext, output: Output): Promise<void> {
  const { source } = context.state;
  const cause: DeletionCause | 'disabled' = source.kind === 'deleted' ? source.cause : 'disabled';
  context.update(startOutputDeletion, output.name);
  if (context.hasUnsavedChanges || !context.holdsLease) await context.saveState();
  context.update(removeOutput, output.name, await output.deleteOutput(createOutputContext(context, output), cause));
}
