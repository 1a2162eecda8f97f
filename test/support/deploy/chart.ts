import type { KubernetesObject } from '@kubernetes/client-node';
import { readFileSync } from 'node:fs';
import { join } from 'node:path';
import { parse, parseAllDocuments } from 'yaml';
import { tool } from '../cluster/tools/index.js';
import { REPO, run } from '../run.js';

export const CHART = join(REPO, 'deploy/chart');

export const readRepoFile = (path: string) => readFileSync(join(REPO, path), 'utf8');

export interface Rule {
  alert?: string;
  record?: string;
  expr: string;
  annotations?: Record<string, string>;
}

export interface RuleFile {
  groups: { rules: Rule[] }[];
}

export const RULES = parse(readRepoFile('deploy/chart/files/rules.yaml')) as RuleFile;

const PICKED_BY_NAME = ['nsprobe-controller', 'nsprobe-test', 'nsprobe-certificate'];

/** What `helm template` prints for these values. */
export async function chartText(values: object = {}, flags: string[] = []): Promise<string> {
  const template = ['template', 'nsprobe', CHART, '--namespace=nsprobe', '--kube-version=1.34.0', '--values=-'];
  return (await run([await tool('helm'), ...template, ...flags], { input: JSON.stringify(values) })).stdout;
}

export async function chartObjects(values: object = {}, flags: string[] = []): Promise<KubernetesObject[]> {
  const documents = parseAllDocuments(await chartText(values, flags));
  return documents.flatMap((document) => (document.toJS() as KubernetesObject | null) ?? []);
}

/** Renders the chart with these values, and returns a way to pick its objects by kind, and by name if need be. */
export async function renderChart(values: object = {}, flags: string[] = []) {
  const objects = await chartObjects(values, flags);
  return (kind: string, name?: string): unknown => {
    const isWanted = (found = '') => (name ? found === name : !PICKED_BY_NAME.includes(found));
    return objects.find((object) => object.kind === kind && isWanted(object.metadata?.name));
  };
}

/** The text of the first code block under a heading of a page in docs/. */
export function documentedBlock(page: string, heading: string): string {
  const section = readRepoFile(`docs/${page}`).split(`\n## ${heading}\n`)[1];
  const block = /```\w+\n(.*?)```/s.exec(section ?? '')?.[1];
  if (!block) throw new Error(`docs/${page} has no code block under "${heading}"`);
  return block;
}
