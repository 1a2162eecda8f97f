import type { Command } from 'commander';
import type { Unreadable } from '../../manifests/files.js';
import type { Finding, LintOptions } from '../../manifests/lint.js';
import type { Warning } from '../../manifests/warnings.js';
import { EXIT } from '../shared/exit.js';
import { assumeSandboxesOption, outputOption } from '../shared/options.js';
import { formatJson } from '../shared/print.js';

const HELP = `
Examples:
  nsprobe lint deployment.yaml jobs/
  helm template my-app ./chart | nsprobe lint -
  kubectl get pods -o yaml | nsprobe lint -o json -

Exit codes: 0 no findings, 1 findings, 2 a file cannot be read or parsed.`;

export function register(program: Command): void {
  program
    .command('lint')
    .description("check the probes in manifests by the agent's own rules, with no cluster")
    .argument('<file...>', 'YAML or JSON manifests, or folders of them; - is standard input')
    .option('--allow-ungated', 'accept a readiness probe with no gate, as when trying one out or injecting gates')
    .addOption(assumeSandboxesOption())
    .addOption(outputOption())
    .addHelpText('after', HELP)
    .action(lint);
}

async function lint(paths: string[], options: LintOptions & { output?: string }): Promise<void> {
  const { describePlace, describeWarning, expandFolders, fileName, withManifest } =
    await import('../../manifests/files.js');
  const { lintManifest } = await import('../../manifests/lint.js');
  const report = {
    podTemplates: 0,
    probes: 0,
    findings: [] as (Finding & { file: string })[],
    warnings: [] as (Warning & { file: string })[],
    errors: [] as Unreadable[],
  };
  for (const path of await expandFolders(paths)) {
    const read = await withManifest(path, ({ text }) => lintManifest(text, options));
    if (!('result' in read)) {
      report.errors.push(read);
      continue;
    }
    report.podTemplates += read.result.podTemplates;
    report.probes += read.result.probes;
    for (const finding of read.result.findings) report.findings.push({ file: fileName(path), ...finding });
    for (const warning of read.result.warnings) report.warnings.push({ file: fileName(path), ...warning });
  }

  const { podTemplates, probes, findings, errors } = report;
  if (options.output === 'json') {
    console.log(formatJson(report));
  } else {
    for (const { object, key, reason, message, ...place } of findings) {
      console.log(describePlace({ ...place, message: `${object} ${key}: ${reason}: ${message}` }));
    }
    for (const warning of report.warnings) console.error(describeWarning(warning.file, warning));
    for (const error of errors) console.error(describePlace(error));
    const unread = errors.length > 0 ? `, unreadable files: ${errors.length}` : '';
    console.log(`pod templates: ${podTemplates}, probes: ${probes}, findings: ${findings.length}${unread}`);
  }
  if (errors.length > 0) process.exitCode = EXIT.usage;
  else if (findings.length > 0) process.exitCode = EXIT.unhealthy;
}
