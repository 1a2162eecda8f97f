import { convertManifest, type ConvertOptions, type Note } from '../../manifests/convert.js';
import {
  describePlace,
  describeWarning,
  expandFolders,
  fileName,
  rewrite,
  type Unreadable,
  withManifest,
} from '../../manifests/files.js';
import type { Warning } from '../../manifests/warnings.js';
import { messageOf } from '../../util/errors.js';
import { CliError, EXIT } from '../shared/exit.js';
import { formatJson } from '../shared/print.js';

export interface ConvertFlags extends ConvertOptions {
  readonly inPlace?: boolean;
  readonly allowPartial?: boolean;
  readonly output?: string;
}

interface Report {
  readonly file: string;
  readonly changed: boolean;
  readonly probes: Note[];
  readonly warnings: Warning[];
  readonly manifest: string;
}

/** Gives the exit code. A file that cannot be read holds up no other that is converted in place. */
export async function convert(paths: string[], flags: ConvertFlags): Promise<number> {
  if (flags.inPlace && paths.includes('-'))
    throw new CliError(EXIT.usage, '--in-place needs a file, not standard input');
  if (flags.startup && !flags.liveness) {
    throw new CliError(EXIT.usage, '--startup needs --liveness, since a startup probe stops containers too');
  }
  const files = await expandFolders(paths);
  const isOneFile = files.length === 1 && files[0] === paths[0];
  const [reports, errors]: [Report[], Unreadable[]] = [[], []];
  for (const path of files) {
    const result = await convertFile(path, flags);
    if ('manifest' in result) reports.push(result);
    else errors.push(result);
  }

  // Half of the manifests, piped on to kubectl, would be taken for all of them.
  if (errors.length === 0 || (flags.inPlace && !isOneFile)) {
    if (flags.output === 'json') console.log(formatJson(isOneFile ? reports[0] : { files: reports }));
    else for (const report of reports) print(report, isOneFile, flags);
  }
  if (errors.length > 0) throw new CliError(EXIT.usage, errors.map(describePlace).join('\n'));
  const hasLeftOne = reports.some(({ probes }) => probes.some(({ outcome }) => outcome === 'left'));
  return hasLeftOne && !flags.allowPartial ? EXIT.unhealthy : EXIT.ok;
}

async function convertFile(path: string, flags: ConvertFlags): Promise<Report | Unreadable> {
  const read = await withManifest(path, (source) => ({ source, ...convertManifest(source.text, flags) }));
  if (!('result' in read)) return read;
  const { source, text, notes, warnings } = read.result;
  const [file, changed] = [fileName(path), text !== source.text];
  try {
    if (flags.inPlace && changed) await rewrite(path, source, text);
  } catch (error) {
    return { file, message: `cannot be written: ${messageOf(error)}` };
  }
  return { file, changed, probes: notes, warnings, manifest: source.withLineEnds(text) };
}

function print({ file, probes, warnings, manifest }: Report, isOneFile: boolean, { inPlace }: ConvertFlags): void {
  if (!inPlace) process.stdout.write(isOneFile ? manifest : `---\n${manifest}${manifest.endsWith('\n') ? '' : '\n'}`);
  for (const note of probes) console.error(describePlace({ file, line: note.line, message: describeNote(note) }));
  if (probes.length === 0) console.error(describePlace({ file, message: 'there is no kubelet probe to convert' }));
  for (const warning of warnings) console.error(describeWarning(file, warning));
}

function describeNote({ object, container, probe, outcome, key, remarks }: Note): string {
  const subject = `${object}, container ${container}: ${probe} ${outcome}`;
  if (!key) return `${subject}: ${remarks.join('; ')}`;
  return [`${subject} to ${key}`, ...remarks].join('\n  note: ');
}
