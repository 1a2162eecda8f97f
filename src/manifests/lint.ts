import type { V1Pod } from '@kubernetes/client-node';
import { isMap, isScalar } from 'yaml';
import { isTakeoverMode, TAKEOVER_LABEL, wrongMode } from '../migrate/takeover-label.js';
import type { Placer, PodContainers } from '../spec/containers.js';
import { isBlank } from '../spec/document.js';
import { guessIntent } from '../spec/intent.js';
import { parseProbe } from '../spec/parse.js';
import { planPod } from '../spec/plan.js';
import { AnnotationReader } from '../spec/reader.js';
import { type OwnProbe, PREFIX, probeOf, type Problem } from '../spec/types.js';
import { PodVolumes } from '../spec/volumes.js';
import { withRelay } from '../takeover/relay-sidecar.js';
import { printable } from '../util/printable.js';
import { parseDocuments } from '../yaml/documents.js';
import { type Located, nameOf } from '../yaml/located.js';
import { unexpandedIn, unmountedIn } from './annotation-checks.js';
import { OFFLINE, podOf } from './pod.js';
import { findResources, isOperatorManaged, type Resource } from './templates.js';
import { type Warning, Warnings } from './warnings.js';

export interface Finding {
  readonly line: number;
  readonly object: string;
  readonly key: string;
  readonly reason: Problem['reason'] | 'NoGate' | 'Misplaced' | 'Repeated' | 'InvalidLabel' | 'NoMount' | 'Unexpanded';
  readonly message: string;
}

export interface LintResult {
  readonly podTemplates: number;
  readonly probes: number;
  readonly findings: Finding[];
  readonly warnings: Warning[];
}

export interface LintOptions {
  /** For probes that only report, and for clusters that inject gates. */
  readonly allowUngated?: boolean;
  readonly sandboxes?: boolean;
}

type Found = Omit<Finding, 'object'>;

const QUALIFIED_NAME = /^[a-z\d]([\w.-]{0,61}[a-z\d])?$/i;

/** Throws a ManifestError for text that cannot be read. */
export function lintManifest(text: string, options: LintOptions = {}): LintResult {
  const result = { podTemplates: 0, probes: 0, findings: [] as Finding[] };
  const warnings = new Warnings();
  for (const { root } of parseDocuments(text)) {
    for (const resource of findResources(root)) {
      const { plan, found } = isOperatorManaged(resource)
        ? lintOperatorManaged(resource.at)
        : lintResource(resource, options);
      warnings.examine(resource, plan);
      result.podTemplates += Number(resource.isPod || isOperatorManaged(resource));
      result.probes += plan.length;
      for (const { line, key, reason, message } of [...misplaced(resource), ...takeoverLabel(resource), ...found]) {
        result.findings.push({ line, object: resource.name, key: printable(key), reason, message });
      }
    }
  }
  result.findings.sort((a, b) => a.line - b.line);
  return { ...result, warnings: warnings.list };
}

function lintResource({ at, isPod }: Resource, options: LintOptions): { plan: OwnProbe[]; found: Found[] } {
  if (!isPod) return { plan: [], found: [] };
  const pod = withRelay(podOf(at), { plan: OFFLINE, relayImage: options.sandboxes ? 'nsprobe' : undefined });
  const reader = new AnnotationReader(pod.spec);
  const plan = planPod(pod, OFFLINE, reader);
  const maps = [at, at.get('metadata'), at.get('metadata', 'annotations'), at.get('spec')];
  const inText = lintTexts(at, pod, plan, reader.containers);
  return { plan, found: [...lintPlan(at, plan, options), ...inText, ...maps.flatMap(repeatedKeys)] };
}

/** The operator adds containers, ports and mounts of its own, so only each annotation's text can be judged. */
function lintOperatorManaged(at: Located): { plan: OwnProbe[]; found: Found[] } {
  const anywhere: Placer = (port) => ({ port: typeof port === 'number' ? port : 1, containers: [] });
  const metadata = at.get('spec', 'podMetadata');
  const annotations = ours(metadata?.get('annotations')).filter(
    ([, value]) => !value.isNull && !isBlank(value.text ?? '.'),
  );
  const plan = annotations.map(([key, { text = '' }]): OwnProbe => {
    const parsed = parseProbe(text, anywhere);
    return 'probe' in parsed
      ? { kind: 'runnable', key, gated: false, probe: parsed.probe, problem: undefined, httpHook: undefined }
      : { kind: 'invalid', key, gated: false, problem: parsed.problem, intent: guessIntent(key, text, undefined) };
  });
  const found = annotations.flatMap(([key, value], index): Found | Found[] => {
    const problem = plan[index]?.problem;
    const invalid = problem && {
      line: lineWithin(value, problem) ?? value.line,
      key,
      reason: problem.reason,
      message: problem.message,
    };
    return refusedByApiServer(key, value) ?? invalid ?? [];
  });
  return { plan, found: [...found, ...wrongLabel(metadata?.get('labels', TAKEOVER_LABEL))] };
}

function ours(at: Located | undefined): [string, Located][] {
  return [...(at?.entries ?? [])].filter(([key]) => key.startsWith(PREFIX));
}

function misplaced({ at, isPod }: Resource): Found[] {
  const message = isPod
    ? "a probe is read only from the pod's metadata.annotations: move it there"
    : 'the agent reads only pods: move this annotation to metadata.annotations of the pod template';
  const places = [
    at.get('metadata'),
    at.get('metadata', 'labels'),
    at.get('annotations'),
    at.get('spec', 'annotations'),
  ];
  if (!isPod) places.push(at.get('metadata', 'annotations'));
  const label = at.get('metadata', 'labels', TAKEOVER_LABEL);
  const probes = places.flatMap(ours).filter(([, value]) => value !== label);
  return probes.map(([key, { line }]) => ({ line, key, reason: 'Misplaced', message }));
}

/** Tools such as Kustomize put a label on every object, so it is misplaced only where the pods would lack it. */
function takeoverLabel({ at }: Resource): Found[] {
  const label = at.get('metadata', 'labels', TAKEOVER_LABEL);
  if (!label) return [];
  if (!isTakeoverMode(label.text)) return wrongLabel(label);
  const template = at.get('spec', 'template') ?? at.get('spec', 'jobTemplate', 'spec', 'template');
  if (!template || template.get('metadata', 'labels', TAKEOVER_LABEL)) return [];
  const message = 'only pods and namespaces are read: move this label to metadata.labels of the pod template';
  return [{ line: label.line, key: TAKEOVER_LABEL, reason: 'Misplaced', message }];
}

function wrongLabel(label: Located | undefined): Found[] {
  if (!label || isTakeoverMode(label.text)) return [];
  return [{ line: label.line, key: TAKEOVER_LABEL, reason: 'InvalidLabel', message: wrongMode(label.value) }];
}

function lintPlan(at: Located, plan: OwnProbe[], options: LintOptions): Found[] {
  const refused = ours(at.get('metadata', 'annotations')).flatMap(
    ([key, value]) => refusedByApiServer(key, value) ?? [],
  );
  const refusedKeys = new Set(refused.map(({ key }) => key));
  // Reversed, so that the first of a repeated gate wins.
  const gates = at.get('spec', 'readinessGates')?.items.toReversed() ?? [];
  const gatesByKey = new Map(gates.map((gate) => [gate.get('conditionType')?.text, gate]));
  const planned = plan
    .filter(({ key }) => !refusedKeys.has(key))
    .flatMap((entry) => lintProbe(at, entry, gatesByKey.get(entry.key), options) ?? []);
  return [...refused, ...planned];
}

function lintTexts(at: Located, pod: V1Pod, plan: OwnProbe[], containers: PodContainers): Found[] {
  const probes = new Map(plan.map((entry) => [entry.key, probeOf(entry)]));
  const volumes = new PodVolumes(pod.spec?.volumes);
  return ours(at.get('metadata', 'annotations')).flatMap(([key, { line }]): Found[] => {
    const probe = probes.get(key);
    const unexpanded = unexpandedIn(pod.metadata?.annotations?.[key] ?? '');
    const unmounted = probe ? unmountedIn(probe, containers, volumes) : [];
    return [
      ...unexpanded.map((message): Found => ({ line, key, reason: 'Unexpanded', message })),
      ...unmounted.map((message): Found => ({ line, key, reason: 'NoMount', message })),
    ];
  });
}

function refusedByApiServer(key: string, value: Located): Found | undefined {
  const invalid = (message: string): Found => ({ line: value.line, key, reason: 'InvalidProbe', message });
  if (!QUALIFIED_NAME.test(key.slice(PREFIX.length))) {
    return invalid('the name must be 1 to 63 letters, digits, "-", "_" or ".", with a letter or digit at each end');
  }
  if (value.isNull || value.text !== undefined) return undefined;
  return invalid('an annotation must be text: write "|" after the colon, and the probe on the lines below');
}

function lintProbe(pod: Located, entry: OwnProbe, gate: Located | undefined, options: LintOptions): Found | undefined {
  const { key, gated, problem } = entry;
  const annotation = pod.get('metadata', 'annotations', key);
  const line = (annotation ?? gate ?? pod).line;
  if (problem) {
    return { line: lineWithin(annotation, problem) ?? line, key, reason: problem.reason, message: problem.message };
  }
  if (gated || probeOf(entry)?.type !== 'readiness' || options.allowUngated) return undefined;
  const orType = entry.kind === 'runnable' && entry.mayBeStartup ? 'add "type: startup" if it is one, or ' : '';
  const fix = `${orType}add "- conditionType: ${key}" to spec.readinessGates, or pass --allow-ungated`;
  return { line, key, reason: 'NoGate', message: `with no gate, this probe has no say in readiness: ${fix}` };
}

/** Only in a `|` block are the annotation's lines the file's lines. */
function lineWithin(annotation: Located | undefined, { line }: Problem): number | undefined {
  if (!annotation || !line || !isScalar(annotation.node) || annotation.node.type !== 'BLOCK_LITERAL') return undefined;
  return annotation.tree.lineAt(annotation.node.range?.[0] ?? 0) + line;
}

/** kubectl keeps the last of a repeated key, which can drop a probe or a gate without a word. */
function repeatedKeys(at: Located | undefined): Found[] {
  const counts = new Map<string, number>();
  for (const name of isMap(at?.node) ? at.node.items.map(nameOf) : []) counts.set(name, (counts.get(name) ?? 0) + 1);
  return [...(at?.entries ?? [])]
    .filter(([key]) => key.startsWith(PREFIX) || ['metadata', 'annotations', 'readinessGates'].includes(key))
    .filter(([key]) => (counts.get(key) ?? 0) > 1)
    .map(([key, { line }]) => ({
      line,
      key,
      reason: 'Repeated',
      message: 'this key is given twice, and the first is lost: join them, or keep one',
    }));
}
