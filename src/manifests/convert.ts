import type { V1Container } from '@kubernetes/client-node';
import { type MoveOptions, ProbeMover } from '../migrate/move.js';
import { printable } from '../printable.js';
import type { Probe } from '../spec/types.js';
import { type ManifestDocument, parseDocuments } from './documents.js';
import { type Addition, editDocument } from './editor.js';
import type { Located, Path } from './located.js';
import { containerOf, OFFLINE, podOf } from './pod.js';
import { findResources, isBuiltIn, type Resource } from './templates.js';

/** What became of one of kubelet's probes. */
export interface Note {
  readonly line: number;
  readonly object: string;
  readonly container: string;
  readonly probe: `${Probe['type']}Probe`;
  /** `left` could not be converted; `skipped` was not asked for. */
  readonly outcome: 'converted' | 'left' | 'skipped';
  readonly key?: string;
  /** Why it was not converted, or else each way in which its verdict could differ. */
  readonly remarks: string[];
}

export interface ConvertOptions {
  readonly liveness?: boolean;
  readonly startup?: boolean;
  readonly host?: 'localhost';
}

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

function convertPod(resource: Resource, options: ConvertOptions, work: Work): void {
  const { at, kind, name } = resource;
  const mover = new ProbeMover(podOf(at), { skip: skipper(options), host: options.host, plan: OFFLINE });
  const caveats = isBuiltIn(kind) ? [] : ["check that this kind's controller gives its pods the annotation and gate"];

  for (const container of ['initContainers', 'containers'].flatMap((list) => at.get('spec', list)?.items ?? [])) {
    const value = { ...(container.value as V1Container), ...containerOf(container) };
    for (const [type, move] of mover.move(value, (type) => lateMergeIn(container, type))) {
      const { line, path } = container.get(`${type}Probe`) ?? container;
      if (move.outcome === 'converted') {
        work.removals.push(path);
        move.remarks.push(...caveats);
      }
      work.notes.push({ line, object: name, container: printable(value.name), probe: `${type}Probe`, ...move });
    }
    const mounts = mover.mounts.get(value.name) ?? [];
    if (mounts.length > 0) work.additions.push({ path: [...container.path, 'volumeMounts'], added: mounts });
  }

  const gates = mover.gates.map((conditionType) => ({ conditionType }));
  if (Object.keys(mover.annotations).length > 0) {
    work.additions.push({ path: [...at.path, 'metadata', 'annotations'], added: mover.annotations });
  }
  if (gates.length > 0) work.additions.push({ path: [...at.path, 'spec', 'readinessGates'], added: gates });
  if (mover.volumes.length > 0) work.additions.push({ path: [...at.path, 'spec', 'volumes'], added: mover.volumes });
}

function skipper({ liveness, startup }: ConvertOptions): MoveOptions['skip'] {
  return (type) => {
    if (type === 'liveness' && !liveness) return 'pass --liveness to convert it';
    if (type !== 'startup' || startup) return undefined;
    return 'kubelet keeps it, and nsprobe waits for it: pass --liveness --startup to convert it';
  };
}

function lateMergeIn(container: Located, type: Probe['type']): string | undefined {
  const hasOne = [container, ...(container.get(`${type}Probe`)?.walk() ?? [])].some((at) => at.hasLateMerge);
  return hasOne
    ? 'a "<<" follows a key that it also sets, which tools read in different ways: put it first'
    : undefined;
}
