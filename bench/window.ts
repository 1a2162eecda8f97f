import { setTimeout as sleep } from 'node:timers/promises';

export interface Window<Name extends string = string> {
  /** As from Date.now(). */
  since: number;
  until: number;
  seconds: number;
  /** How far each clock moved. */
  used: Record<Name, number>;
}

/** Reads several CPU clocks over the same stretch of time. */
export async function measure<Name extends string>(
  seconds: number,
  clocks: Record<Name, () => number>,
): Promise<Window<Name>> {
  const read = () => Object.entries<() => number>(clocks).map(([name, clock]) => [name, clock()] as const);
  const [since, before] = [Date.now(), new Map(read())];
  await sleep(seconds * 1000);
  const [until, after] = [Date.now(), read()];
  const used = Object.fromEntries(after.map(([name, value]) => [name, value - before.get(name)!]));
  return { since, until, seconds: (until - since) / 1000, used: used as Record<Name, number> };
}
