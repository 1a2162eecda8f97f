import type { Cost } from './cost.js';
import type { Load } from './nsprobe.js';
import type { Handler, Options } from './options.js';
import type { Spread } from './stats.js';
import type { Memory } from './usage.js';

export type SideBySide = Record<'kubelet' | 'nsprobe', Spread>;

/** What results.json holds. A scenario that did not run leaves its part out. */
export interface Results {
  machine: string;
  options: Omit<Options, 'out'>;
  nsprobe: Partial<Record<Handler, Load>>;
  kubelet: Partial<Record<Handler | 'exec', Cost>>;
  emptyAgent?: Memory;
  /** More pods at the same period, which tells what a pod costs apart from what its attempts cost. */
  crowd?: Load;
  scale?: Load;
  startSeconds?: Spread;
  readySeconds?: SideBySide;
  crashSeconds?: SideBySide;
  webhookP99Ms?: Spread;
}
