import { readdirSync, readFileSync } from 'node:fs';
import { join } from 'node:path';

/** The code blocks in one language of a checkout's README and docs. */
export function codeBlocks(checkout: string, language: string): string[] {
  const pages = ['README.md', ...readdirSync(join(checkout, 'docs')).map((name) => `docs/${name}`)];
  const block = new RegExp(`^\`\`\`${language}\\n(.*?)^\`\`\``, 'gms');
  return pages.flatMap((page) => [...readFileSync(join(checkout, page), 'utf8').matchAll(block)].map(([, text]) => text!));
}

/** Each example of an annotation in a checkout's docs, as a pod's manifest that has one probe. */
export function documentedPods(checkout: string): string[] {
  return codeBlocks(checkout, 'yaml')
    .filter((text) => /\b(httpGet|tcpSocket|grpc|postgres|mysql|redis|mongodb):/.test(text))
    .map((text) => {
      if (text.includes('kind:')) return text;
      if (text.startsWith('metadata:')) return `kind: Pod\n${text}  containers: [{name: app}]\n`;
      const app = {
        name: 'app',
        ports: [{ name: 'http', containerPort: 8080 }],
        volumeMounts: [{ name: 'secrets', mountPath: '/run/nsprobe' }],
      };
      const spec = { containers: [app], readinessGates: [{ conditionType: 'nsprobe.io/a' }] };
      return JSON.stringify({ kind: 'Pod', metadata: { annotations: { 'nsprobe.io/a': text } }, spec });
    });
}
