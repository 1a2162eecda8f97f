import type { ClusterOptions } from '../../kube/config/types.js';
import type { PodTransport } from '../../net/pod-transport.js';
import type { Survey } from '../../proc/net.js';
import type { Probe, Problem } from '../../spec/types.js';

export interface ProbeFlags extends ClusterOptions {
  readonly name?: string;
  readonly probe?: string;
  readonly pid?: number;
  readonly netns?: string;
  readonly namespace?: string;
  readonly allNamespaces?: boolean;
  readonly nodeName?: string;
  readonly launcherSocket?: string;
  readonly sandboxes?: boolean;
  readonly showReply?: boolean;
  readonly unsupportedRuntimeClasses: readonly string[];
  readonly output: 'text' | 'json';
}

/** What the results call a probe from the command line. */
export const GIVEN = '--probe';

/** A probe to run, or what is wrong with it, or both. */
export interface NamedProbe {
  readonly key: string;
  readonly probe?: Probe;
  readonly problem?: Problem | undefined;
}

/** A namespace that has been entered, and what to run in it. The caller stops the helper. */
export interface Subject {
  readonly helper: PodTransport & { stop(): void };
  readonly addresses: readonly string[];
  readonly probes: readonly NamedProbe[];
  survey(): Promise<Survey | undefined>;
  /** Reads a file beneath /run/nsprobe, for one of the probes. */
  read(probe: Probe, path: string): Promise<Buffer>;
}
