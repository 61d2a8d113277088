import { type ChildProcess, fork } from 'node:child_process';
import { once } from 'node:events';
import { closeSync, mkdtempSync, openSync, readFileSync, rmSync } from 'node:fs';
import { createServer } from 'node:http';
import type { AddressInfo } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { json } from 'node:stream/consumers';
import pLimit from 'p-limit';
import { PROJECT } from './environment.js';
import type { SynthesizedTemplate } from './template.js';

export interface Functions {
  /** By physical name. Rejects if the handler throws. */
  // biome-ignore lint/suspicious/noExplicitAny: the shape is the handler's.
  invoke(name: string, event: unknown): Promise<any>;
  /** Every line that a function has printed. */
  readLogs(): string[];
  /** Runs before each call that a function makes of another, which waits for it. */
  beforeInvoke?: () => Promise<void>;
  stop(): void;
}

/** Runs the built bundles with the template's environment, and serves Lambda's Invoke on loopback for them. */
export async function startFunctions(
  { resources, functions }: SynthesizedTemplate,
  concurrency: number,
): Promise<Functions> {
  const directory = mkdtempSync(join(tmpdir(), 'tidemark-functions-'));
  const log = openSync(join(directory, 'log'), 'a');
  const readLogs = () => readFileSync(join(directory, 'log'), 'utf8').split('\n').slice(0, -1);
  const processes: ChildProcess[] = [];

  /** Starts one execution environment, and returns a function that sends it an event. */
  function startSandbox(bundle: string, name: string) {
    const { Timeout, MemorySize, Environment } = resources.find((resource) => resource.name === name).properties;
    const env = {
      ...process.env,
      ...Environment.Variables,
      AWS_LAMBDA_FUNCTION_NAME: name,
      AWS_LAMBDA_FUNCTION_MEMORY_SIZE: `${MemorySize}`,
      AWS_ENDPOINT_URL_LAMBDA: `http://127.0.0.1:${(lambda.address() as AddressInfo).port}`,
      TMPDIR: directory,
    };
    const args = [join(PROJECT, 'dist/functions', bundle, 'index.mjs'), `${Timeout}`];
    const child = fork(join(import.meta.dirname, 'sandbox.mjs'), args, {
      env,
      execArgv: [],
      stdio: [0, log, log, 'ipc'],
    });
    processes.push(child);
    const exitReply = once(child, 'exit').then(() =>
      processes.length > 0
        ? [{ error: { errorType: 'Runtime.ExitError', errorMessage: readLogs().slice(-20).join('\n') } }]
        : [],
    );
    return async (event: unknown) => {
      child.send({ event }, () => {});
      const [reply] = await Promise.race([once(child, 'message'), exitReply]);
      return reply;
    };
  }

  /** As in Lambda, an environment runs one invocation at a time, and is reused when it is idle. */
  function createSandboxPool(bundle: string, name: string) {
    const limit = pLimit(concurrency);
    const idleSandboxes = [];
    return (event: unknown) =>
      limit(() => {
        const sendEvent = idleSandboxes.pop() ?? startSandbox(bundle, name);
        return sendEvent(event).finally(() => idleSandboxes.push(sendEvent));
      });
  }
  const sandboxes = new Map(Object.entries(functions).map(([bundle, name]) => [name, createSandboxPool(bundle, name)]));

  const lambda = createServer(async (request, response) => {
    const name = decodeURIComponent(request.url.split('/').at(-2));
    await running.beforeInvoke?.();
    const { result = null, error } = await sandboxes.get(name)(await json(request));
    response.writeHead(200, error ? { 'X-Amz-Function-Error': 'Unhandled' } : {}).end(JSON.stringify(error ?? result));
  }).listen(0, '127.0.0.1');
  await once(lambda, 'listening');

  const running: Functions = {
    async invoke(name, event) {
      const { result, error } = await sandboxes.get(name)(event);
      if (error) throw new Error(`${name}: ${error.stack ?? error.errorMessage}`);
      return result;
    },
    readLogs,
    stop() {
      for (const child of processes.splice(0)) child.kill('SIGKILL');
      lambda.close().closeAllConnections();
      closeSync(log);
      rmSync(directory, { recursive: true, force: true });
    },
  };
  return running;
}
