// The cause of a container's last stop, which stays at the end of its probe's message after the Events have gone.
import { MESSAGE_LENGTH, printable } from '../util/printable.js';
import { type Condition, timestamp } from './types.js';

const SEPARATOR = '; last stop: ';
const ID_LENGTH = 12;
/** `unknown` is for a shadow that was failing when its container ended, with no word from kubelet that it stopped it. */
const AGENTS = { nsprobe: 'by nsprobe for', kubelet: 'by kubelet for', unknown: 'while failing' } as const;
const FORM = new RegExp(
  `^container ([a-z0-9-]{1,63}) \\((\\S{1,${ID_LENGTH}})\\) at (\\S{20}), (${Object.values(AGENTS).join('|')}) its ` +
    `(liveness|startup) probe: (.{1,${MESSAGE_LENGTH}})$`,
);

export interface LastStop {
  readonly container: string;
  /** The container's ID, of which only the start is stored. */
  readonly id: string;
  /** On the wall clock. */
  readonly at: number;
  readonly by: keyof typeof AGENTS;
  readonly type: string;
  readonly cause: string;
}

export function formatLastStop({ container, id, at, by, type, cause }: LastStop): string {
  const which = `container ${container} (${printable(id.slice(0, ID_LENGTH))})`;
  return `${which} at ${timestamp(at)}, ${AGENTS[by]} its ${type} probe: ${printable(cause)}`;
}

export function parseLastStop(text: string): LastStop | undefined {
  const [, container = '', id = '', at = '', words, type = '', cause = ''] = FORM.exec(text) ?? [];
  const by = (Object.keys(AGENTS) as LastStop['by'][]).find((key) => AGENTS[key] === words);
  return by && { container, id, at: Date.parse(at), by, type, cause };
}

/** Takes apart a message as it is stored on a pod. */
export function splitMessage(stored: string): Pick<Condition, 'message' | 'lastStop'> {
  const at = stored.lastIndexOf(SEPARATOR);
  const lastStop = stored.slice(at + SEPARATOR.length);
  return at >= 0 && FORM.test(lastStop) ? { message: stored.slice(0, at), lastStop } : { message: stored };
}

export function joinMessage(message: string, lastStop: string | undefined): string {
  return lastStop === undefined ? message : message + SEPARATOR + lastStop;
}
