// What a mistaken annotation was meant to be. It goes by the text, which may not be YAML at all. Taking a
// startup probe for something else would let liveness restart a slow app again and again, so a hint is enough.
import type { PodContainers } from './containers.js';
import type { Intent, Probe } from './types.js';

const TYPE_FIELD = /(?<![\w-])type["']?\s*[:=]\s*["']?(\w+)/gi;
const CONTAINER_FIELD = /(?<![\w-])container["']?\s*:\s*["']?([\w-]+)/;
/** As in `tpye: startup` or `startupProbe:`, and not in a path or in liveness's `startupSeconds`. */
const STARTUP_IN_TEXT = /(?<![\w/])start[-_ ]?up(?!Seconds)/i;
const STARTUP_IN_NAME = /(?<!re)start/i;

/** `parsed` is what the YAML parser could make out, and is trusted over the text. */
export function guessIntent(
  key: string,
  text: string,
  pod: PodContainers | undefined,
  parsed: Partial<Pick<Probe, 'type' | 'containers'>> = {},
): Intent {
  const containers = parsed.containers ?? namedContainer(text, pod);
  if (parsed.type) return { containers, isStartup: parsed.type === 'startup' ? 'yes' : 'no' };
  return { containers, isStartup: looksLikeStartup(key, text) };
}

export function looksLikeStartup(key: string, text: string): Intent['isStartup'] {
  const types = typesIn(text);
  if (types.some((type) => /^start/i.test(type))) return 'yes';
  if (types.some((type) => /^(liveness|readiness)$/i.test(type))) return 'no';
  if (STARTUP_IN_NAME.test(key)) return 'maybe';
  if (types.length > 0) return types.some((type) => /^(live|read)/i.test(type)) ? 'no' : 'maybe';
  return STARTUP_IN_TEXT.test(text) ? 'maybe' : 'no';
}

/** A valid annotation with no `type` is a readiness probe, but its author may have trusted its name to say more. */
export function lacksStartupType(key: string, text: string): boolean {
  return STARTUP_IN_NAME.test(key) && typesIn(text).length === 0;
}

function typesIn(text: string): string[] {
  return Array.from(text.matchAll(TYPE_FIELD), ([, type = '']) => type);
}

function namedContainer(text: string, pod: PodContainers | undefined): string[] | undefined {
  const named = CONTAINER_FIELD.exec(text)?.[1];
  return named && pod?.named(named) ? [named] : undefined;
}
