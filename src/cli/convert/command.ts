import { writeFile } from 'node:fs/promises';
import { type Command, Option } from 'commander';
import type { ConvertOptions, Note } from '../../manifests/convert.js';
import { CliError, EXIT } from '../shared/exit.js';
import { outputOption } from '../shared/options.js';

const HELP = `
It prints the new manifest, and on standard error what became of each probe. It converts httpGet, tcpSocket and
grpc probes, and exec probes that are one plain call of curl, wget, nc, grpc_health_probe, pg_isready, mysqladmin,
redis-cli or mongosh. For a password from a Secret, it adds a mount of that key.

Examples:
  nsprobe convert deployment.yaml | diff deployment.yaml -
  nsprobe convert --in-place --liveness deployment.yaml
  kubectl get deployment web -o yaml | nsprobe convert - > web.yaml

Exit codes: 0 done, 1 done but for a probe that had to stay as it was, 2 the file cannot be read, parsed or written.`;

interface Options extends ConvertOptions {
  readonly inPlace?: boolean;
  readonly output?: string;
}

export function register(program: Command): void {
  program
    .command('convert')
    .description("rewrite a manifest's readiness probes as annotations and gates")
    .argument('<file>', 'a YAML or JSON manifest; - is standard input')
    .option('--liveness', 'convert liveness probes too; they act only where the agent has liveness on')
    .option('--startup', 'with --liveness, convert startup probes too')
    .addOption(new Option('--host <host>', "probe loopback in place of the pod's IP").choices(['localhost']))
    .option('-i, --in-place', 'write the result back to the file, in its own encoding')
    .addOption(outputOption())
    .addHelpText('after', HELP)
    .action(convert);
}

async function convert(path: string, options: Options): Promise<void> {
  if (options.inPlace && path === '-') throw new CliError(EXIT.usage, '--in-place needs a file, not standard input');
  if (options.startup && !options.liveness) {
    throw new CliError(EXIT.usage, '--startup needs --liveness, since a startup probe stops containers too');
  }
  const { describePlace, fileName, withManifest } = await import('../../manifests/files.js');
  const { convertManifest } = await import('../../manifests/convert.js');
  const read = await withManifest(path, (source) => ({ source, ...convertManifest(source.text, options) }));
  if (!('result' in read)) throw new CliError(EXIT.usage, describePlace(read));

  const { source, text, notes } = read.result;
  const [file, changed, manifest] = [fileName(path), text !== source.text, source.withLineEnds(text)];
  if (options.inPlace && changed) {
    await writeFile(path, source.encode(text)).catch((error: unknown) => {
      throw new CliError(EXIT.usage, `${file} cannot be written: ${(error as Error).message}`);
    });
  }
  if (options.output === 'json') {
    console.log(JSON.stringify({ file, changed, probes: notes, manifest }, null, 2));
  } else {
    if (!options.inPlace) process.stdout.write(manifest);
    for (const note of notes) console.error(describePlace({ file, line: note.line, message: describeNote(note) }));
    if (notes.length === 0) console.error(`${file}: there is no kubelet probe to convert`);
  }
  if (notes.some((note) => note.outcome === 'left')) process.exitCode = EXIT.unhealthy;
}

function describeNote({ object, container, probe, outcome, key, remarks }: Note): string {
  const subject = `${object}, container ${container}: ${probe} ${outcome}`;
  if (!key) return `${subject}: ${remarks.join('; ')}`;
  return [`${subject} to ${key}`, ...remarks].join('\n  note: ');
}
