// The three programs that are given whole pods.
import type { V1Pod } from '@kubernetes/client-node';
import { stringify } from 'yaml';
import { lintManifest } from '../../src/manifests/lint.js';
import { type AdmitOptions, check, injectGates, takeOver } from '../../src/webhook/admit.js';
import { reviewBody } from '../../src/webhook/review.js';
import { FakeNode, type FakePod, OK } from '../support/agent/fake-node.js';
import { reviewOf } from '../support/webhook/requests.js';
import type { Corner } from './pod.js';

/** What is made before the measuring begins. */
export interface Job {
  readonly inputBytes: number;
  /** Gives a count of the useful things that it did, so that a pod which is turned away at once shows. */
  run(): number | Promise<number>;
  /** For a program that keeps something for each pod: takes the pod away. */
  removePod?(): Promise<void>;
  end?(): Promise<void>;
}

const ADMIT_OPTIONS: AdmitOptions = {
  plan: { unsupportedRuntimeClasses: [], canStopContainers: true },
  exec: true,
  ownNamespace: 'nsprobe',
};

/** It probes the pod, and sees a container restart and an annotation change. It counts attempts and conditions. */
function agent({ shape, pod, files, fileBytes, apps }: Corner): Job {
  const node = new FakeNode();
  const { metadata, spec } = structuredClone(pod);
  const running = shape.doAllRun ? spec!.containers.map(({ name }) => name) : apps;
  const statusOf = (name: string, id: string) => ({ ...node.runningStatus(name, `corner.${id}`), started: true });
  const containerStatuses = running.map((name) => statusOf(name, name));
  const becomeCorner = (object: V1Pod) => {
    Object.assign(object.metadata!, metadata, shape.isShadowed && { namespace: 'shadowed' });
    Object.assign(object, { spec, status: { ...object.status, containerStatuses } });
  };
  let stored: FakePod;
  const run = async () => {
    stored = node.start('corner', {}, becomeCorner);
    stored.files = files;
    stored.replyWith(OK);
    await node.clock.advance(1000);
    node.update(stored, () => (containerStatuses[0] = statusOf(apps[0]!, 'restarted')));
    node.annotate(stored, { p0: `${metadata!.annotations!['nsprobe.io/p0']!}\n# edited` });
    await node.clock.advance(1000);
    await node.metrics();
    if (stored.errors.length > 0) throw new Error(`the agent met an error: ${stored.errors[0]!}`);
    return stored.arrivals.length + stored.writes.length;
  };
  const inputBytes = JSON.stringify([pod, containerStatuses]).length + fileBytes;
  const removePod = async () => {
    node.delete(stored);
    // Through this, the fake pod would keep all that the agent had for it.
    stored.listener = undefined;
    await node.clock.advance(1000);
  };
  return { inputBytes, run, removePod, end: () => node.agent.stop() };
}

/** It checks the pod and gates it, and takes it over with and without its own probes. It counts the patched pods. */
function webhook({ pod }: Corner): Job {
  const others = Object.entries(pod.metadata!.annotations!).filter(([key]) => !/^nsprobe\.io\/p\d+$/.test(key));
  const whole = Buffer.from(reviewOf(pod));
  const unmigrated = Buffer.from(reviewOf({ ...pod, metadata: { annotations: Object.fromEntries(others) } }));
  const calls = [
    { body: whole, admit: check },
    { body: whole, admit: injectGates },
    { body: whole, admit: takeOver('enabled') },
    { body: unmigrated, admit: takeOver('localhost') },
  ];
  const run = () => {
    const reviews = calls.map(({ body, admit }) => reviewBody(body, admit, ADMIT_OPTIONS)!);
    const failed = reviews.find(({ result }) => result === 'error');
    if (failed) throw failed.error;
    return reviews.filter(({ result }) => result === 'patched').length;
  };
  return { inputBytes: whole.length + unmigrated.length, run };
}

/** It counts the probes and gates that it judged. */
function lint({ shape, pod }: Corner): Job {
  const text = shape.isYaml ? stringify(pod, { aliasDuplicateObjects: false }) : JSON.stringify(pod);
  return { inputBytes: text.length, run: () => lintManifest(text).probes };
}

export const DRIVERS = { agent, webhook, lint } satisfies Record<string, (corner: Corner) => Job>;

export type DriverName = keyof typeof DRIVERS;
