import { Document, isCollection, isMap } from 'yaml';
import { HANDLER_KINDS } from '../spec/handlers.js';
import { translateCommand } from '../migrate/exec/index.js';
import { leave } from '../migrate/exec/translation.js';
import type { Located } from './located.js';

export interface Annotation {
  readonly text: string;
  readonly caveats: string[];
}

/** The annotation that gives the verdict of a container's probe. Throws Unconvertible if there is none. */
export function annotationFor(container: Located, probe: Located, type: 'readiness' | 'liveness'): Annotation {
  if ([container, ...probe.walk()].some((at) => at.hasLateMerge)) {
    leave('a "<<" follows a key that it also sets, which tools read in different ways: put it first');
  }
  if (!isMap(probe.node)) leave('it is not a mapping of fields');
  if (HANDLER_KINDS.some((kind) => probe.get(kind, 'host')?.value)) {
    leave('it sets host, which kubelet reaches from the node, and nsprobe reaches only the pod');
  }
  if (type === 'liveness' && container.get('lifecycle', 'preStop')?.value) {
    leave("the container's preStop hook would not run when nsprobe stops it");
  }

  const { exec, ...kept } = probe.value as Record<string, unknown>;
  if (exec && HANDLER_KINDS.some((kind) => kept[kind])) leave('it has two handlers');
  const { fields, caveats } = exec ? fromExec(container, probe) : { fields: {}, caveats: [] };
  if (type === 'liveness') caveats.push('liveness acts only where the agent has --cri-socket');
  // The handler comes first, and a shorter timeout takes the old one's place.
  const all = { ...(type === 'liveness' && { type }), ...fields, ...kept, ...fields };
  return {
    text: render({ ...all, container: container.get('name')?.text ?? leave('its container has no name') }),
    caveats,
  };
}

function fromExec(container: Located, probe: Located): { fields: object; caveats: string[] } {
  const command = probe.get('exec', 'command')?.items.map((word) => word.text ?? String(word.value)) ?? [];
  if (command.length === 0) leave('its command is not a list of words');
  const { fields, timeout, caveats } = translateCommand(command);
  const env = container.get('env')?.items ?? [];
  if (!fields.tcpSocket && env.some((variable) => /^(https?|all)_proxy$/i.test(variable.get('name')?.text ?? ''))) {
    caveats.push("the container's proxy variables no longer apply");
  }
  if (timeout === undefined || timeout >= (Number(probe.get('timeoutSeconds')?.value) || 1)) return { fields, caveats };
  caveats.push(`timeoutSeconds is now ${timeout}, the command's own limit`);
  return { fields: { ...fields, timeoutSeconds: timeout }, caveats };
}

/** One line for each field, as in the documentation. */
function render(fields: object): string {
  const document = new Document(fields);
  for (const { value } of isMap(document.contents) ? document.contents.items : []) {
    if (isCollection(value)) value.flow = true;
  }
  return document.toString({ lineWidth: 0, flowCollectionPadding: false });
}
