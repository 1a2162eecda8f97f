import { takeOver } from '../../supervision/state-folder.js';
import type { Logger } from '../../telemetry/log.js';
import { messageOf } from '../../util/errors.js';
import { CliError, EXIT } from '../shared/exit.js';

/** Above this, V8's own limit on the heap comes first. */
const MAX_USEFUL_BYTES = 2 * 2 ** 30;

/** As the supervisor has it. Undefined if there is none. */
export function containerMemoryLimit(): number | undefined {
  const bytes = Number(process.env.NSPROBE_MEMORY_LIMIT) || process.constrainedMemory();
  return bytes > 0 && bytes < Number.MAX_SAFE_INTEGER ? Math.min(bytes, MAX_USEFUL_BYTES) : undefined;
}

/** Takes over from the last agent, and logs how that ended. */
export function superviseFrom(folder: string | undefined, log: Logger): ReturnType<typeof takeOver> | undefined {
  if (folder === undefined) return undefined;
  try {
    return takeOver(folder, Date.now(), ({ cause }, blame) => {
      const fields = { ending: cause, namespace: blame?.pod.namespace, pod: blame?.pod.name };
      log.error(fields, `the last agent ended abruptly, and ${blame ? 'this pod is suspended' : 'no pod is blamed'}`);
    });
  } catch (error) {
    const fix = 'NSPROBE_STATE_DIR must name a writable folder that nothing else uses';
    throw new CliError(EXIT.usage, `cannot use ${folder} (${messageOf(error)}): ${fix}`);
  }
}
