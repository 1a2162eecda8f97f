import { randomUUID } from 'node:crypto';
import { writeFileSync } from 'node:fs';
import { join } from 'node:path';
import { Agent } from './agent.js';
import { Api } from './api.js';
import { imageArchive } from './images/archive.js';
import { Namespace } from './namespace.js';
import { kubeconfigFor } from './node/configure.js';
import { TestNode } from './node/node.js';
import { toolAt } from './node/versions.js';
import { digest } from './tools/cache.js';
import { locate, type ToolName } from './tools/index.js';

/** A connection to a running test cluster. Any process may make one from the cluster's state folder. */
export class Cluster {
  readonly node: TestNode;
  readonly api: Api;
  readonly agent: Agent;

  constructor(state: string) {
    this.node = new TestNode(state);
    this.api = new Api(this.node);
    this.agent = new Agent(this);
  }

  /** Returns standard output, and throws if kubectl fails. For more control: `node.run([await tool('kubectl'), ...])`. */
  async kubectl(args: readonly string[], input?: string): Promise<string> {
    return (await this.node.run([await toolAt(this.node.versions, 'kubectl'), ...args], { input })).stdout;
  }

  createNamespace(name: string): Promise<Namespace> {
    return new Namespace(this, name).create();
  }

  /** Writes a kubeconfig with another token, or for another server such as a proxy in the node, and returns its path. */
  writeKubeconfig(token: string, server?: string): string {
    const path = join(this.node.state, `${randomUUID()}.kubeconfig`);
    writeFileSync(path, JSON.stringify(kubeconfigFor(this.node.state, token, server)));
    return path;
  }

  /**
   * Gives the node an image with busybox, the named programs in /usr/local/bin, and text files by path, and returns
   * the image's name. For large or changing files use a hostPath volume: the node sees the host's files.
   */
  async imageWith(tools: readonly ToolName[], files: Record<string, string> = {}): Promise<string> {
    const entries = tools.map(async (name) => [`/usr/local/bin/${name}`, await locate(name)] as const);
    const programs = Object.fromEntries(await Promise.all(entries));
    const name = `localhost/${['busybox', ...tools].join('-')}:${digest(JSON.stringify(files))}`;
    const users = { '/etc/passwd': 'root:x:0:0::/:/bin/sh\nnobody:x:65534:65534::/:/bin/sh\n' };
    const groups = { '/etc/group': 'root:x:0:\nnogroup:x:65534:\n' };
    await this.importImage(
      await imageArchive(name, { programs, files: { ...users, ...groups, ...files }, busybox: true }),
    );
    return name;
  }

  /** Takes the path of a docker-archive. A second node gets its images from `joinSecondNode`. */
  importImage(archive: string): Promise<void> {
    return this.node.importImage(archive);
  }
}
