import crypto from 'node:crypto';
import { syncBuiltinESMExports } from 'node:module';

export function createRandom(seed: number) {
  let state = Math.imul(seed, 0x9e3779b1) >>> 0;
  const next = () => {
    state = (state + 0x6d2b79f5) >>> 0;
    let mixed = Math.imul(state ^ (state >>> 15), state | 1);
    mixed ^= mixed + Math.imul(mixed ^ (mixed >>> 7), mixed | 61);
    return ((mixed ^ (mixed >>> 14)) >>> 0) / 2 ** 32;
  };
  const below = (limit) => Math.floor(next() * limit);
  return {
    below,
    chance: (probability) => next() < probability,
    pick: (items) => items[below(items.length)],
    /** Takes [weight, item] pairs. */
    pickWeighted(choices) {
      let rest = next() * choices.reduce((sum, [weight]) => sum + weight, 0);
      for (const [weight, item] of choices) {
        rest -= weight;
        if (rest < 0) return item;
      }
      throw new Error('there is nothing to choose');
    },
  };
}

/** Makes UUIDs, snapshot ids and jitter depend only on `seed`. Returns a function that restores the real generators. */
export function seedGlobalRandomness(seed: number) {
  const { below } = createRandom(~seed);
  const original = { randomBytes: crypto.randomBytes, randomUUID: crypto.randomUUID };
  const { random } = Math;
  const randomBytes = (length) => Buffer.from(Array.from({ length }, () => below(256)));
  const randomUUID = () =>
    randomBytes(16)
      .toString('hex')
      .replace(/^(.{8})(.{4})(.{4})(.{4})/, '$1-$2-$3-$4-');
  const install = (generators, nextFraction) => {
    Object.assign(crypto, generators);
    syncBuiltinESMExports();
    Math.random = nextFraction;
  };
  install({ randomBytes, randomUUID }, () => below(2 ** 32) / 2 ** 32);
  return () => install(original, random);
}
