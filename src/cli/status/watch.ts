import { isDeepStrictEqual } from 'node:util';
import type { ApiClient } from '../../kube/client.js';
import { followAgents } from '../shared/agents.js';
import { EXIT } from '../shared/exit.js';
import { followPods, repeat, untilInterrupted } from '../shared/follow.js';
import { rowPrinter } from '../shared/print.js';
import { type StatusOptions, unlessForbidden } from './run.js';
import { columns, type ProbeState, probeStates, withAgent } from './states.js';

const GONE = {
  status: 'Gone',
  reason: null,
  message: null,
  lastTransitionTime: null,
  suspended: false,
  agentReady: null,
  checked: null,
};

/** Prints every probe in scope, and then each change, until it is interrupted. */
export async function watchStatus(client: ApiClient, options: StatusOptions): Promise<number> {
  await untilInterrupted(async (signal) => {
    const pods = await followPods(client, options, probeStates, signal);
    const servedNodes = await followAgents(client, options, signal).catch(unlessForbidden);
    const print = rowPrinter<ProbeState>(options.output);
    let shown = new Map<string, ProbeState>();

    await repeat(signal, () => {
      const served = servedNodes?.();
      const current = new Map<string, ProbeState>();
      for (const [uid, states] of pods) {
        for (const state of states) current.set(`${uid} ${state.probe}`, withAgent(state, served));
      }
      const gone = [...shown].filter(([key]) => !current.has(key)).map(([, state]) => ({ ...state, ...GONE }));
      const changed = [...current].filter(([key, state]) => !isDeepStrictEqual(state, shown.get(key)));
      print(columns(options, Date.now()), [...gone, ...changed.map(([, state]) => state)]);
      shown = current;
    });
  });
  return EXIT.ok;
}
