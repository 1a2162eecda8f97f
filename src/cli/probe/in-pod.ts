import type { V1Pod, V1PodList } from '@kubernetes/client-node';
import type { ApiClient } from '../../kube/client.js';
import { PodFiles } from '../../launcher/pod-files.js';
import { refOf } from '../../pod/metadata.js';
import { podIPsOf, viewOf } from '../../pod/view.js';
import { surveyOf } from '../../proc/net.js';
import { placeInPod } from '../../spec/containers.js';
import { parseProbe } from '../../spec/parse.js';
import { planPod } from '../../spec/plan.js';
import { listOf } from '../../spec/problem.js';
import { usesRelay } from '../../spec/relay.js';
import { type PlanOptions, PREFIX } from '../../spec/types.js';
import { unsupportedPod } from '../../spec/unsupported.js';
import { ForeignNetworkError, NoProcessError } from '../../transport/locate.js';
import { instantOn, systemClock } from '../../util/clock.js';
import { messageOf } from '../../util/errors.js';
import { quote } from '../../util/printable.js';
import { apiFailure, checkedName, podsIn, withCluster } from '../shared/cluster-pods.js';
import { CliError, EXIT } from '../shared/exit.js';
import { launcherFor } from '../shared/launcher.js';
import { isRunning, nameOf, podsOnNode, scannerFor, startHelperIn, startRelayIn } from '../shared/node-pods.js';
import { requirePrivileges } from '../shared/prerequisites.js';
import { GIVEN, type ProbeFlags, type Subject } from './subject.js';

/** Enters a pod on this node, to run `text` or else the pod's own probes. */
export function enterPod(name: string, flags: ProbeFlags, text: string | undefined): Promise<Subject> {
  // Nothing is stopped here, so a liveness probe can be tried on any node.
  const { unsupportedRuntimeClasses, sandboxes } = flags;
  const plan: PlanOptions = { unsupportedRuntimeClasses, sandboxes, canStopContainers: true };
  return withCluster(flags, async (client) => {
    const pod = await findPod(client, name.replace(/^pods?\//, ''), flags);
    const refused = (why: string): CliError => new CliError(EXIT.refused, `cannot probe pod ${nameOf(pod)}: ${why}`);
    const unsupported = unsupportedPod(pod, plan);
    if (unsupported) throw refused(unsupported.message);
    const unreachable = (why: string): CliError => new CliError(EXIT.unreachable, `pod ${nameOf(pod)} ${why}`);
    if (!isRunning(pod)) throw unreachable('has no running container or no IP: see kubectl describe pod');
    const node = pod.spec?.nodeName ?? '';
    const fix = howToProbe(pod);
    if (flags.nodeName && flags.nodeName !== node) throw unreachable(`is not on node ${flags.nodeName}: ${fix}`);

    const addresses = podIPsOf(pod);
    const probes =
      text === undefined
        ? ownProbes(pod, { ...plan, podIPs: addresses }, flags.name)
        : givenProbe(pod, addresses, text);
    const neighbours = await requirePrivileges(flags)
      .then(() => podsOnNode(client, node))
      .catch((error: unknown) => {
        if (!(error instanceof CliError && error.exitCode === EXIT.refused)) throw error;
        throw refused(`${fix}\nHere: ${error.message}`);
      });
    const launcher = launcherFor(flags);
    if (usesRelay(pod.spec, plan)) {
      const relay = await startRelayIn(launcher, pod).catch((error: unknown) => {
        throw unreachable(`cannot be entered: ${messageOf(error)}`);
      });
      return {
        helper: relay,
        addresses,
        probes,
        read: (_, path) => relay.readFile(path),
        survey: () => relay.survey(),
      };
    }
    const helper = await startHelperIn(launcher, pod, neighbours).catch((error: unknown) => {
      if (error instanceof NoProcessError) throw unreachable(`has no process on this machine: ${fix}`);
      if (error instanceof ForeignNetworkError) throw refused(error.message);
      throw unreachable(`cannot be entered: ${messageOf(error)}`);
    });
    const files = new PodFiles(refOf(pod).uid, scannerFor([pod, ...neighbours]), launcher, systemClock);
    const { containers } = viewOf(pod, instantOn(systemClock));
    const read: Subject['read'] = ({ secretsIn }, path) =>
      files.read(containers.find(({ name }) => name === secretsIn)?.id ?? '', path);
    return { helper, addresses, probes, read, survey: () => surveyOf(helper.pid) };
  });
}

function howToProbe({ metadata, spec }: V1Pod): string {
  const [namespace = '', name = '', node = ''] = [metadata?.namespace, metadata?.name, spec?.nodeName];
  const agent = `kubectl -n nsprobe get pod -o name -l app.kubernetes.io/name=nsprobe --field-selector spec.nodeName=${node}`;
  return [
    `run this on ${node}, or in the agent's pod there:`,
    `  kubectl -n nsprobe exec $(${agent}) -- nsprobe probe -n ${namespace} ${name}`,
    'Or try an annotation that has no gate, and so only reports, and read its result with nsprobe status:',
    `  kubectl -n ${namespace} annotate pod ${name} ${PREFIX}try='httpGet: {host: localhost, port: 8080}'`,
  ].join('\n');
}

/** By a list, because the agent's account may not get a pod. */
async function findPod(client: ApiClient, name: string, flags: ProbeFlags): Promise<V1Pod> {
  const { namespace, path } = podsIn(client, flags);
  const { items } = await client
    .request<V1PodList>('GET', `${path}?fieldSelector=metadata.name%3D${checkedName('pod', name)}`)
    .catch((error: unknown) => {
      throw apiFailure(error, client);
    });
  const here = items.filter(({ spec }) => spec?.nodeName === flags.nodeName);
  const [pod, ...others] = here.length > 0 ? here : items;
  if (!pod) {
    const where =
      namespace === undefined ? 'any namespace' : `namespace ${namespace}: check the name, or pass -n or -A`;
    const onNode = client.onlyNode ? ` on node ${client.onlyNode}` : '';
    throw new CliError(EXIT.unreachable, `there is no pod ${name}${onNode} in ${where}`);
  }
  if (others.length === 0) return pod;
  throw new CliError(EXIT.usage, `several pods match (${listOf([pod, ...others].map(nameOf))}): choose one with -n`);
}

function ownProbes(pod: V1Pod, plan: PlanOptions, name: string | undefined): Subject['probes'] {
  const all = planPod(pod, plan);
  if (all.length === 0) throw new CliError(EXIT.usage, `pod ${nameOf(pod)} has no probe: give one with ${GIVEN}`);
  if (name === undefined) return all;
  const chosen = all.filter(({ key }) => key === name || key === PREFIX + name);
  if (chosen.length > 0) return chosen;
  const names = listOf(all.map(({ key }) => key.slice(PREFIX.length)));
  throw new CliError(EXIT.usage, `pod ${nameOf(pod)} has no probe ${quote(name)}: it has ${names}`);
}

function givenProbe(pod: V1Pod, podIPs: readonly string[], text: string): Subject['probes'] {
  const parsed = parseProbe(text, placeInPod(pod.spec), podIPs);
  if ('problem' in parsed) throw new CliError(EXIT.usage, `${GIVEN}: ${parsed.problem.message}`);
  return [{ key: GIVEN, probe: parsed.probe }];
}
