import type { V1Node } from '@kubernetes/client-node';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import type { JsonTestResults } from 'vitest/reporters';
import type { Cluster } from '../support/cluster/cluster.js';
import { familyOf } from '../support/cluster/node/addresses.js';
import { ociRuntimeAt } from '../support/cluster/node/versions.js';
import { clusterProblem, findPrograms, startCluster } from '../support/cluster/start.js';
import { step } from '../support/progress.js';
import { REPO, run } from '../support/run.js';
import { skipLoudly } from '../support/skip.js';
import type { Entry } from './entries.js';

export interface Outcome {
  result: 'passed' | 'FAILED' | 'COULD NOT RUN';
  /** Such as `41/42`, for passed of all. */
  tests?: string;
  versions?: string;
  /** Why it failed or could not run. */
  reasons: string[];
}

const messageOf = (error: unknown) => (error instanceof Error ? error.message : String(error));

/** Runs an entry's files on a new cluster, which is gone when this returns. */
export async function runEntry(entry: Entry): Promise<Outcome> {
  try {
    const problem = await problemOf(entry);
    if (skipLoudly(entry.name, problem)) return { result: 'COULD NOT RUN', reasons: [problem!] };
    const { cluster, stop } = await startCluster(step, entry);
    try {
      return { versions: await runningVersions(cluster), ...(await runFiles(cluster, entry.files)) };
    } finally {
      await stop();
    }
  } catch (error) {
    return { result: 'FAILED', reasons: [messageOf(error)] };
  }
}

async function problemOf({ problem, versions }: Entry): Promise<string | undefined> {
  const unfetched = (error: unknown) => `its programs cannot be fetched: ${messageOf(error)}`;
  return (
    (await clusterProblem()) ?? (await problem?.()) ?? (await findPrograms(versions).then(() => undefined, unfetched))
  );
}

async function runningVersions({ api, node }: Cluster): Promise<string> {
  const { status } = await api.get<V1Node>(`/api/v1/nodes/${node.name}`);
  const { kubeletVersion, containerRuntimeVersion } = status!.nodeInfo!;
  const { stdout } = await run([await ociRuntimeAt(node.versions), '--version']);
  const ociRuntime = stdout.split('\n')[0]!.replace(' version ', ' ');
  const families = status!
    .addresses!.filter(({ type }) => type === 'InternalIP')
    .map(({ address }) => familyOf(address));
  return [
    `Kubernetes ${kubeletVersion}`,
    containerRuntimeVersion.replace('://', ' '),
    ociRuntime,
    families.join('+'),
  ].join(', ');
}

async function runFiles({ node }: Cluster, files: string[]): Promise<Outcome> {
  const reportFile = join(node.state, 'vitest.json');
  const vitest = [join(REPO, 'node_modules/vitest/vitest.mjs'), 'run', '--config=test/matrix/vitest.config.ts'];
  const reporters = ['--reporter=default', '--reporter=json', `--outputFile.json=${reportFile}`];
  const child = spawn(process.execPath, [...vitest, ...reporters, ...files], {
    cwd: REPO,
    env: { ...process.env, NSPROBE_MATRIX_CLUSTER: node.state },
    stdio: ['ignore', 'inherit', 'inherit'],
  });
  const [code] = (await once(child, 'exit')) as [number | null];

  const report = JSON.parse(readFileSync(reportFile, 'utf8')) as JsonTestResults;
  // Vitest itself is content with a skipped test, and with a file name that matches nothing.
  const reasons = files.flatMap((file) => shortcomings(file, report));
  if (code !== 0 && reasons.length === 0) reasons.push(`vitest exited with ${String(code)}`);
  const tests = `${report.numPassedTests}/${report.numTotalTests}`;
  return { result: reasons.length === 0 ? 'passed' : 'FAILED', tests, reasons };
}

function shortcomings(file: string, { testResults }: JsonTestResults): string[] {
  const tests = testResults.find(({ name }) => name === join(REPO, file))?.assertionResults ?? [];
  if (tests.length === 0) return [`${file} ran no test`];
  return tests.filter(({ status }) => status !== 'passed').map(({ status, fullName }) => `${status}: ${fullName}`);
}
