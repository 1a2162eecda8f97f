import { Command, InvalidArgumentError, Option } from 'commander';
import { join } from 'node:path';
import { CACHE } from '../test/support/cluster/tools/cache.js';
import { LAST_RELEASE } from '../test/support/deploy/released.js';

export const HANDLERS = ['http', 'think', 'tcp', 'https', 'grpc'] as const;
export type Handler = (typeof HANDLERS)[number];
/** Those that have a target against the last release. */
export const HELD_TO_RELEASE: readonly Handler[] = ['http', 'grpc'];

export const CLIENTS = ['wget', 'redis', 'postgres'] as const;
export type Client = (typeof CLIENTS)[number];

const DEFAULT_SCENARIOS = [
  ...HANDLERS,
  ...CLIENTS,
  'sandbox',
  'memory',
  'handover',
  'scale',
  'growth',
  'ready',
  'crash',
  'webhook',
] as const;
export type Scenario = (typeof DEFAULT_SCENARIOS)[number];

export interface Options {
  scenarios: Scenario[];
  pods: number;
  execPods: number;
  scalePods: number;
  scaleRate: number;
  readyPods: number;
  warmup: number;
  seconds: number;
  runs: number;
  profile?: boolean;
  againstRelease?: boolean;
  agentEnv: Record<string, string>;
  out: string;
}

/** Of the 2,048 connections that the test app remembers, some come after the measurement. */
const MAX_PROBES_A_POD = 1900;

const HELP = `
Scenarios:
  http, tcp, https, grpc  CPU a probe for nsprobe and for kubelet, on the same pods at the same time
  think                   the same for an HTTP server that takes 5 ms, and sends its head and body apart
  wget, redis, postgres   CPU a probe for a handler, and for the exec probe that it replaces
  sandbox                 the same in gVisor, and the memory that the relay's sidecar adds
  memory                  the agent's memory with no pods and with one probe a pod, and the time that it takes to start
  handover                how long pods go unprobed in an upgrade
  scale                   ten times the load, under the limits in deploy/
  growth                  ten times the list of pods, and ten times the churn
  ready                   time from a port opening to the pod being Ready, at the default period
  crash                   time from a container being killed to the pod being unready
  webhook                 how long the webhook takes to answer, at 100 pods a second

Examples:
  npm run bench                                            everything, three times
  npm run bench -- --scenarios memory --quick              the agent alone, for tuning
  npm run bench -- --scenarios memory --quick --profile`;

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
    .option('--pods <count>', 'each is probed every second', positive, 110)
    .option('--exec-pods <count>', 'for exec, which costs too much to run on them all', positive, 10)
    .option('--scale-pods <count>', 'for scale', positive, 250)
    .option('--scale-rate <count>', 'probes a second, for scale', positive, 1100)
    .option('--ready-pods <count>', 'for each side of ready and of crash', positive, 12)
    .option('--warmup <seconds>', 'before measuring; V8 goes on compiling for a minute', positive, 60)
    .option('--seconds <seconds>', 'the length of one measurement', positive, 20)
    .option('--runs <count>', 'whole runs, each on a new cluster', positive, 3)
    .addOption(new Option('--quick', 'one run, with a short warm-up').implies({ warmup: 20, seconds: 10, runs: 1 }))
    .option('--against-release', `for ${HELD_TO_RELEASE.join(' and ')}, also measure the agent of ${LAST_RELEASE}`)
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
  const fastest = options.scenarios.includes('scale') ? Math.max(4, options.scaleRate / options.scalePods) : 4;
  if (options.seconds * fastest > MAX_PROBES_A_POD) {
    command.error(`a server remembers ${MAX_PROBES_A_POD} probes: lower --seconds`);
  }
  return options;
}
