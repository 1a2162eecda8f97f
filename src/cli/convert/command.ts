import { type Command, Option } from 'commander';
import { assumeSandboxesOption, outputOption } from '../shared/options.js';
import type { ConvertFlags } from './run.js';

const HELP = `
It prints the new manifest, and on standard error what became of each probe. It converts httpGet, tcpSocket and
grpc probes, and exec probes that are one plain call of curl, wget, nc, grpc_health_probe, pg_isready, psql,
mysqladmin, mysql, redis-cli or mongosh. For a password from a Secret, it adds a mount of that key.

Examples:
  nsprobe convert deployment.yaml | diff deployment.yaml -
  nsprobe convert --in-place --liveness manifests/
  kubectl get deployment web -o yaml | nsprobe convert - > web.yaml

Exit codes: 0 done, 1 done but for a probe that had to stay as it was, 2 a file cannot be read, parsed or written.`;

export function register(program: Command): void {
  program
    .command('convert')
    .description("rewrite a manifest's readiness probes as annotations and gates")
    .argument('<file...>', 'YAML or JSON manifests, or folders of them; - is standard input')
    .option('--liveness', 'convert liveness probes too; they act only where the agent has liveness on')
    .option('--startup', 'with --liveness, convert startup probes too')
    .addOption(new Option('--host <host>', "probe loopback in place of the pod's IP").choices(['localhost']))
    .option('-i, --in-place', 'write the result back to each file, in its own encoding')
    .option('--allow-stricter', 'convert a liveness or startup command even if its probe could fail where it passed')
    .option('--allow-partial', 'exit 0 although a probe had to stay')
    .addOption(assumeSandboxesOption())
    .addOption(outputOption())
    .addHelpText('after', HELP)
    .action(async (paths: string[], flags: ConvertFlags) => {
      const { convert } = await import('./run.js');
      process.exitCode = await convert(paths, flags);
    });
}
