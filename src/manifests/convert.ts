import type { V1Pod } from '@kubernetes/client-node';
import { longRunningContainers } from '../spec/containers.js';
import { printable } from '../printable.js';
import { PREFIX } from '../spec/types.js';
import { annotationFor } from './annotation.js';
import { type ManifestDocument, parseDocuments } from './documents.js';
import { type Addition, editDocument } from './editor.js';
import { leave, Unconvertible } from '../migrate/exec/translation.js';
import type { Located, Path } from './located.js';
import { findResources, isBuiltIn, planOffline, podOf, type Resource } from './templates.js';

const PROBE_FIELDS = ['readinessProbe', 'livenessProbe', 'startupProbe'] as const;

/** What became of one of kubelet's probes. */
export interface Note {
  readonly line: number;
  readonly object: string;
  readonly container: string;
  readonly probe: (typeof PROBE_FIELDS)[number];
  /** `left` could not be converted; `skipped` was not asked for. */
  readonly outcome: 'converted' | 'left' | 'skipped';
  readonly key?: string;
  /** Why it was not converted, or else each way in which its verdict could differ. */
  readonly remarks: string[];
}

export interface ConvertOptions {
  readonly liveness?: boolean;
}

type Result = Pick<Note, 'outcome' | 'key' | 'remarks'>;

interface Work {
  readonly notes: Note[];
  readonly removals: Path[];
  readonly additions: Addition[];
}

/** Throws a ManifestError for text that cannot be read. */
export function convertManifest(text: string, options: ConvertOptions = {}): { text: string; notes: Note[] } {
  const converted = parseDocuments(text).map((document) => convertDocument(document, options));
  return {
    text: converted.length > 0 ? converted.map((document) => document.text).join('') : text,
    notes: converted.flatMap((document) => document.notes),
  };
}

function convertDocument({ text, root }: ManifestDocument, options: ConvertOptions): { text: string; notes: Note[] } {
  const work: Work = { notes: [], removals: [], additions: [] };
  for (const resource of findResources(root)) if (resource.isPod) convertPod(resource, options, work);
  const edited = work.removals.length > 0 ? editDocument(text, work) : text;
  if (edited !== undefined) return { text: edited, notes: work.notes };

  const remarks = ["the document's anchors, repeated keys or layout allow no edit that changes nothing else"];
  const undo = (note: Note): Note => (note.key ? { ...note, outcome: 'left', key: undefined, remarks } : note);
  return { text, notes: work.notes.map(undo) };
}

function convertPod({ at, kind, name }: Resource, options: ConvertOptions, work: Work): void {
  let pod = podOf(at);
  const oldGates = gatesOf(pod);
  const annotations: Record<string, string> = {};

  const convert = (container: Located, probe: Located, field: Note['probe']): Result => {
    if (field === 'startupProbe') return skipped('kubelet keeps startup probes, and nsprobe waits for them');
    if (field === 'livenessProbe' && !options.liveness) return skipped('pass --liveness to convert it');
    const type = field === 'livenessProbe' ? 'liveness' : 'readiness';
    try {
      const { text, caveats } = annotationFor(container, probe, type);
      const key = freeKey(pod, type, container.get('name')?.text ?? '');
      pod = withProbe(pod, key, text, type === 'readiness');
      annotations[key] = text;
      work.removals.push(probe.path);
      if (!isBuiltIn(kind)) caveats.push("check that this kind's controller gives its pods the annotation and gate");
      return { outcome: 'converted', key, remarks: caveats };
    } catch (error) {
      if (error instanceof Unconvertible) return { outcome: 'left', remarks: [error.message] };
      throw error;
    }
  };

  for (const container of ['initContainers', 'containers'].flatMap((list) => at.get('spec', list)?.items ?? [])) {
    for (const field of PROBE_FIELDS) {
      const probe = container.get(field);
      if (!probe || probe.isNull) continue;
      const where = { line: probe.line, object: name, container: printable(container.get('name')?.text ?? '') };
      work.notes.push({ ...where, probe: field, ...convert(container, probe, field) });
    }
  }

  const gates = gatesOf(pod)
    .slice(oldGates.length)
    .map((conditionType) => ({ conditionType }));
  if (Object.keys(annotations).length > 0) {
    work.additions.push({ path: [...at.path, 'metadata', 'annotations'], added: annotations });
  }
  if (gates.length > 0) work.additions.push({ path: [...at.path, 'spec', 'readinessGates'], added: gates });
}

function skipped(remark: string): Result {
  return { outcome: 'skipped', remarks: [remark] };
}

function gatesOf(pod: V1Pod): string[] {
  return pod.spec?.readinessGates?.map((gate) => gate.conditionType) ?? [];
}

/** `ready` or `live`, then the container's name if there are several, then a number if that is taken. */
function freeKey(pod: V1Pod, type: 'readiness' | 'liveness', container: string): string {
  const suffix = longRunningContainers(pod.spec).length > 1 ? `-${container}` : '';
  const base = `${type === 'liveness' ? 'live' : 'ready'}${suffix}`.slice(0, 60).replace(/-+$/, '');
  for (let count = 1; ; count++) {
    const key = PREFIX + (count === 1 ? base : `${base}-${count}`);
    const isTaken =
      pod.metadata?.annotations?.[key] !== undefined || (type === 'liveness' && gatesOf(pod).includes(key));
    if (!isTaken) return key;
  }
}

/** Asks the agent's own rules whether the new probe would run, and would push no other past a limit. */
function withProbe(pod: V1Pod, key: string, text: string, gated: boolean): V1Pod {
  const next = structuredClone(pod);
  next.metadata = { annotations: { ...pod.metadata?.annotations, [key]: text } };
  if (gated && !gatesOf(pod).includes(key)) next.spec?.readinessGates?.push({ conditionType: key });
  const plan = new Map(planOffline(next).map((entry) => [entry.key, entry]));
  for (const needed of [key, ...planOffline(pod).flatMap((entry) => (entry.probe ? entry.key : []))]) {
    const { probe, problem } = plan.get(needed) ?? {};
    if (!probe) leave(problem?.message ?? 'the pod has too many probes');
  }
  return next;
}
