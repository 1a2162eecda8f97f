import type { V1Container } from '@kubernetes/client-node';
import { PROBE_TYPES } from '../migrate/annotation.js';
import { type Move, type MoveOptions, ProbeMover } from '../migrate/move.js';
import { PodSoftware } from '../migrate/software/pod-software.js';
import { type Probe, probesIn } from '../spec/types.js';
import { printable } from '../util/printable.js';
import { type ManifestDocument, parseDocuments } from '../yaml/documents.js';
import type { Located, Path } from '../yaml/located.js';
import type { Addition } from './editor.js';
import { containerOf, OFFLINE, podOf } from './pod.js';
import { editTemplates, type TemplateChanges } from './template-edits.js';
import { findResources, isBuiltIn, isNsprobePod, isOperatorManaged, type Resource } from './templates.js';
import { asWritten, containersOf, type Warning, Warnings } from './warnings.js';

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
  readonly allowStricter?: boolean;
  readonly sandboxes?: boolean;
}

export interface Converted {
  readonly text: string;
  readonly notes: Note[];
  readonly warnings: Warning[];
}

interface Work extends TemplateChanges {
  readonly notes: Note[];
}

/** Throws a ManifestError for text that cannot be read. */
export function convertManifest(text: string, options: ConvertOptions = {}): Converted {
  const warnings = new Warnings();
  const converted = Array.from(parseDocuments(text), (document) => convertDocument(document, options, warnings));
  return {
    text: converted.map((document) => document.text).join(''),
    notes: converted.flatMap((document) => document.notes),
    warnings: warnings.list,
  };
}

function convertDocument(
  document: ManifestDocument,
  options: ConvertOptions,
  warnings: Warnings,
): Omit<Converted, 'warnings'> {
  const works = findResources(document.root).flatMap((resource) => {
    warnings.examine(resource, []);
    if (isOperatorManaged(resource)) return keep(resource, 'Operator', warnings);
    if (!resource.isPod) return [];
    return isNsprobePod(resource) ? keep(resource, 'OwnPod', warnings) : convertPod(resource, options, warnings);
  });
  const notes = works.flatMap((work) => work.notes);
  const changes = works.filter(({ removals }) => removals.length > 0);
  const edited = changes.length > 0 ? editTemplates(document, changes) : document.text;
  if (edited !== undefined) return { text: edited, notes };

  const remarks = [
    "the document's anchors, repeated keys or layout allow no edit that changes nothing else, or too many pods share an anchor",
  ];
  const undo = (note: Note): Note => (note.key ? { ...note, outcome: 'left', key: undefined, remarks } : note);
  return { text: document.text, notes: notes.map(undo) };
}

function keep(resource: Resource, reason: 'Operator' | 'OwnPod', warnings: Warnings): Work {
  const remarks = [reason === 'OwnPod' ? "this is nsprobe's own pod" : 'an operator makes this pod'];
  const notes = containersOf(resource.at).flatMap((container) =>
    PROBE_TYPES.filter((type) => asWritten(container, type)).map((type) =>
      noteOn(resource, container, type, { outcome: 'skipped', remarks }),
    ),
  );
  if (notes.length > 0 || reason === 'Operator') warnings.add(reason, resource);
  return { template: resource.at, notes, removals: [], additions: [] };
}

function convertPod(resource: Resource, options: ConvertOptions, warnings: Warnings): Work {
  const { at, kind } = resource;
  const pod = podOf(at);
  const mover = new ProbeMover(pod, {
    skip: skipper(options),
    host: options.host,
    software: new PodSoftware(pod, true),
    stricter: options.allowStricter ? 'all' : 'readiness',
    // The webhook's sidecar will have any mount that is added here, so such a pod is like any other.
    plan: options.sandboxes ? { ...OFFLINE, unsupportedRuntimeClasses: [] } : OFFLINE,
  });
  const caveats = isBuiltIn(kind) ? [] : ["check that this kind's controller gives its pods the annotation and gate"];
  const [notes, additions, moved]: [Note[], Addition[], Set<Located>] = [[], [], new Set()];
  const addTo = (parent: Located, path: Path, added: Addition['added']): void => {
    if (Object.keys(added).length > 0) additions.push({ path: [...parent.path, ...path], added });
  };

  for (const container of containersOf(at)) {
    const value = { ...(container.value as V1Container), ...containerOf(container) };
    for (const [type, move] of mover.move(value, (type) => lateMergeIn(container, type))) {
      const written = asWritten(container, type);
      if (move.outcome === 'converted' && written) {
        moved.add(written);
        move.remarks.push(...caveats);
        const handler = probesIn(mover.plan.filter(({ key }) => key === move.key))[0]?.handler;
        if (written.get('exec') && handler?.kind === 'httpGet' && handler.scheme === 'HTTPS')
          warnings.add('OldTls', resource);
      }
      notes.push(noteOn(resource, container, type, move));
    }
    addTo(container, ['volumeMounts'], mover.mounts.get(value) ?? []);
  }
  addTo(at, ['metadata', 'annotations'], mover.annotations);
  addTo(
    at,
    ['spec', 'readinessGates'],
    mover.gates.map((conditionType) => ({ conditionType })),
  );
  addTo(at, ['spec', 'volumes'], mover.volumes);

  warnings.examine(resource, mover.plan, (container, type) => {
    const written = asWritten(container, type);
    return written && moved.has(written) ? undefined : written;
  });
  return { template: at, notes, removals: [...moved].map(({ path }) => path), additions };
}

function noteOn({ name }: Resource, container: Located, type: Probe['type'], move: Move): Note {
  const { line } = container.get(`${type}Probe`) ?? container;
  return {
    line,
    object: name,
    container: printable(container.get('name')?.text ?? ''),
    probe: `${type}Probe`,
    ...move,
  };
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
