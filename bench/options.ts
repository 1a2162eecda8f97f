import { Command, InvalidArgumentError, Option } from 'commander';
import { join } from 'node:path';
import { CACHE } from '../test/cluster/tools/cache.js';

export const HANDLERS = ['http', 'tcp', 'grpc'] as const;
export type Handler = (typeof HANDLERS)[number];

const DEFAULT_SCENARIOS = [...HANDLERS, 'exec', 'start', 'scale', 'ready', 'crash', 'webhook'] as const;
export type Scenario = (typeof DEFAULT_SCENARIOS)[number];

export interface Options {
  scenarios: Scenario[];
  kubelet: boolean;
  pods: number;
  execPods: number;
  scalePods: number;
  scaleRate: number;
  readyPods: number;
  warmup: number;
  seconds: number;
  repeats: number;
  profile?: boolean;
  agentEnv: Record<string, string>;
  out: string;
}

/** Of the 2,048 connections that the test app remembers, some come after the measurement. */
const MAX_PROBES_A_POD = 1900;

const HELP = `
Scenarios:
  http, tcp, grpc  CPU a probe for nsprobe and for kubelet; the agent's memory, lateness and API requests
  exec             CPU a probe for kubelet running wget in the container
  start            time from the agent's start until it has probed every pod
  scale            ten times the load, under the limits in deploy/
  ready            time from a port opening to the pod being Ready, at the default period
  crash            time from a container being killed to the pod being unready
  webhook          how long the webhook takes to answer, at 100 pods a second

Examples:
  npm run bench                                                 everything
  npm run bench -- --scenarios http --no-kubelet --quick        the agent's cost alone, for tuning
  npm run bench -- --scenarios http --no-kubelet --quick --profile`;

export function positive(text: string): number {
  if (!/^[1-9]\d*$/.test(text)) throw new InvalidArgumentError('It must be a whole number from 1.');
  return Number(text);
}

function scenarios(text: string): Scenario[] {
  return text.split(',').map((name) => {
    const scenario = DEFAULT_SCENARIOS.find((known) => known === name);
    if (!scenario) throw new InvalidArgumentError(`${name} is not one of ${DEFAULT_SCENARIOS.join(', ')}.`);
    return scenario;
  });
}

function variable(text: string, earlier: Record<string, string>): Record<string, string> {
  const [, name, value] = /^(\w+)=(.*)$/s.exec(text) ?? [];
  if (!name) throw new InvalidArgumentError('It must be NAME=VALUE.');
  return { ...earlier, [name]: value! };
}

export function parseOptions(): Options {
  const command = new Command('npm run bench --')
    .description(
      "Measures nsprobe beside kubelet's own probes, on a throwaway cluster. Needs root and an idle machine.",
    )
    .option('--scenarios <names>', 'separated by commas', scenarios, [...DEFAULT_SCENARIOS])
    .option('--no-kubelet', "leave out kubelet's side of http, tcp and grpc")
    .option('--pods <count>', 'each is probed every second', positive, 110)
    .option('--exec-pods <count>', 'for exec, which costs too much to run on them all', positive, 20)
    .option('--scale-pods <count>', 'for scale', positive, 250)
    .option('--scale-rate <count>', 'probes a second, for scale', positive, 1100)
    .option('--ready-pods <count>', 'for each side of ready and of crash', positive, 20)
    .option('--warmup <seconds>', 'before measuring; kubelet, which has no JIT, gets half', positive, 30)
    .option('--seconds <seconds>', 'the length of one measurement', positive, 15)
    .option('--repeats <count>', 'measurements of each figure', positive, 3)
    .addOption(new Option('--quick', 'measurements of 5 s').implies({ seconds: 5 }))
    .option('--profile', "write and summarize a CPU profile of each of the agent's loads; this inflates its figures")
    .option('--agent-env <NAME=VALUE>', 'for the agent, such as NODE_OPTIONS=...; may be repeated', variable, {})
    .option('--out <folder>', 'for results.json, results.md, results.svg and profiles', join(CACHE, 'bench'))
    .addHelpText('after', HELP)
    .parse();
  const options = command.opts<Options>();
  if (options.scenarios.includes('scale')) {
    if (options.scalePods < options.pods) command.error('--scale-pods must be at least --pods');
    if (options.scaleRate > 10 * options.scalePods) command.error('--scale-rate needs a period under 0.1 s: lower it');
  }
  const fastest = options.scenarios.includes('scale') ? Math.max(1, options.scaleRate / options.scalePods) : 1;
  if (options.seconds * options.repeats * fastest > MAX_PROBES_A_POD) {
    command.error(`a server remembers ${MAX_PROBES_A_POD} probes: lower --seconds or --repeats`);
  }
  return options;
}
