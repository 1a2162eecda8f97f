import { leave } from './translation.js';

const SHELLS = ['sh', 'bash', 'ash', 'dash'];

/** Endings that change no verdict. */
const HARMLESS_END = /(\s+([12]?>\s*\/dev\/null|2>&1))*(\s*\|\|\s*exit\s+1)?\s*;?$/;
const WORD = /(?:[\w@%+=:,./?[\]-]|'[^']*'|"[^"$`\\]*")+/g;

export function programName(path: string | undefined): string {
  return path?.split('/').at(-1) ?? '';
}

/** The one command that a probe runs, taken out of `sh -c` if it is in one. */
export function plainCommand(command: readonly string[]): readonly string[] {
  // Kubelet expands $(NAME), and turns $$ into $, before anything runs.
  if (command.some((word) => /\$[($]/.test(word))) leave('its command depends on a variable or on another command');
  const [program, ...args] = command;
  if (!SHELLS.includes(programName(program))) return command;
  if (!/^(-[eux]+ )*-[eux]*c[eux]*$/.test(args.slice(0, -1).join(' '))) leave('it runs a shell script');

  const script = (args.at(-1) ?? '').replaceAll('\\\n', '').trim().replace(HARMLESS_END, '');
  if (/[^ \t]/.test(script.replace(WORD, ''))) {
    leave('its shell command has a pipeline, a variable, a redirection or several commands');
  }
  const words = (script.match(WORD) ?? []).map((word) => word.replace(/'([^']*)'|"([^"]*)"/g, '$1$2'));
  return words[0] === 'exec' ? words.slice(1) : words;
}
