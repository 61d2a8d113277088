import { simulate } from './simulate.js';

// Usage: run.ts [seed count] [first seed]. One seed prints its trace.
// It runs bundled, because the time that a loader takes for a dynamic import would change the order of the calls.
process.env.AWS_SDK_JS_NODE_VERSION_SUPPORT_WARNING_DISABLED = 'true';
const [count = 10_000, first = 1] = process.argv.slice(2).map(Number);
const totals = {};
let failed = 0;
for (let seed = first; seed < first + count; seed++) {
  try {
    const counts = await simulate(seed, count === 1 ? console.log : undefined);
    for (const [name, value] of Object.entries(counts)) totals[name] = (totals[name] ?? 0) + value;
  } catch (error) {
    failed++;
    console.error(count === 1 ? error : error.message.slice(0, 400));
  }
}
console.log(JSON.stringify({ passed: count - failed, failed, ...totals }));
process.exitCode = failed > 0 ? 1 : 0;
