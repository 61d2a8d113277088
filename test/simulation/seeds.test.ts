import { execFile } from 'node:child_process';
import { promisify } from 'node:util';
import { expect, test } from 'vitest';
import { ROOT } from '../../scripts/build/targets.js';

test('the guarantees hold over 300 random histories with faults', async () => {
  const { stdout } = await promisify(execFile)('npm', ['run', '--silent', 'test:simulation', '--', '300'], {
    cwd: ROOT,
  });
  const { passed, ...totals } = JSON.parse(stdout);
  expect(passed).toBe(300);
  // Each scenario must occur often enough to be tested.
  for (const name of ['faults', 'copies', 'continuations', 'overlaps', 'suspensions'])
    expect(totals[name], name).toBeGreaterThan(20);
}, 600_000);
