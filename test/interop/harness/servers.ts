import { type ChildProcess, spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, openSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { type AddressInfo, createServer } from 'node:net';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import pRetry, { AbortError } from 'p-retry';
import { CACHE, configureMotoEndpoint, PROJECT, type Servers } from './environment.js';
import { buildTrinoCommand } from './trino-command.js';

/** Starts moto, Trino and the Python process that holds Spark, on loopback. */
export async function startServers(): Promise<{ directory: string; stop(): void }> {
  const directory = mkdtempSync(join(tmpdir(), 'tidemark-interop-'));
  const [motoPort, trinoPort] = await Promise.all([findFreePort(), findFreePort()]);
  const servers: Servers = {
    moto: `http://127.0.0.1:${motoPort}`,
    trino: `http://127.0.0.1:${trinoPort}`,
    python: join(directory, 'python.sock'),
  };
  writeFileSync(join(directory, 'servers.json'), JSON.stringify(servers));
  configureMotoEndpoint(servers.moto);

  const running = new Set<ChildProcess>();
  function stop() {
    // Each server leads a process group, which for Python includes Spark's JVM.
    for (const { pid } of running) if (pid) process.kill(-pid, 'SIGKILL');
    running.clear();
    rmSync(directory, { recursive: true, force: true, maxRetries: 5 });
  }
  process.once('exit', stop);

  async function start(name: string, [command = '', ...args]: string[], isReady: () => Promise<boolean>) {
    const log = join(directory, `${name}.log`);
    const output = openSync(log, 'w');
    const env = { ...process.env, LC_ALL: 'C.UTF-8', MOTO_EC2_LOAD_DEFAULT_AMIS: 'false' };
    const server = spawn(command, args, { cwd: directory, env, detached: true, stdio: ['ignore', output, output] });
    running.add(server.once('exit', () => running.delete(server)));
    await once(server, 'spawn');
    const check = async () => {
      if (await isReady().catch(() => false)) return;
      const error = new Error(`${name} did not start:\n${readFileSync(log, 'utf8').slice(-3000)}`);
      throw running.has(server) ? error : new AbortError(error);
    };
    await pRetry(check, { retries: 1200, factor: 1, minTimeout: 250 });
  }

  const buildPythonCommand = (script: string) => [
    join(CACHE, 'venv/bin/python'),
    join(PROJECT, 'test/interop/python', script),
  ];
  await Promise.all([
    start('moto', [...buildPythonCommand('moto_server.py'), '-H', '127.0.0.1', '-p', `${motoPort}`], async () => {
      return (await fetch(`${servers.moto}/moto-api/`)).ok;
    }),
    start('trino', buildTrinoCommand(directory, trinoPort, servers.moto), async () => {
      return (await (await fetch(`${servers.trino}/v1/info`)).text()).includes('"starting":false');
    }),
    start('python', [...buildPythonCommand('call_server.py'), servers.python], async () => existsSync(servers.python)),
  ]);
  return { directory, stop };
}

async function findFreePort(): Promise<number> {
  const server = createServer().listen(0, '127.0.0.1');
  await once(server, 'listening');
  const { port } = server.address() as AddressInfo;
  await once(server.close(), 'close');
  return port;
}
