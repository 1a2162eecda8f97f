// The built program, since the bundle can fail where the source works.
import { mkdirSync, mkdtempSync, readFileSync, rmSync, statSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, describe, expect, it } from 'vitest';
import { NSPROBE, run } from '../support/run.js';

const fixture = (name: string) => readFileSync(new URL(`../fixtures/manifests/${name}`, import.meta.url), 'utf8');
const [BEFORE, AFTER] = [fixture('web.yaml'), fixture('web.converted.yaml')];
const TYPO = AFTER.replace('periodSeconds', 'period');

const folder = mkdtempSync(join(tmpdir(), 'nsprobe-manifests-'));
afterAll(() => rmSync(folder, { recursive: true }));

let saved = 0;
function save(content: string | Buffer) {
  const path = join(folder, `${++saved}.yaml`);
  writeFileSync(path, content);
  return path;
}

const nsprobe = (args: string[], input = '') =>
  run([process.execPath, NSPROBE, ...args], { input, allowFailure: true });
const refusal = (message = '') => ({ code: 2, stderr: expect.stringContaining(message) as string });

describe('lint', () => {
  it('exits 0 when there is nothing to fix', async () => {
    const stdout = 'pod templates: 2, probes: 4, findings: 0\n';
    const result = await nsprobe(['lint', save(AFTER), '-'], AFTER);
    expect(result).toMatchObject({ stdout, code: 0 });
    expect(result.stderr).toMatch(/^(\S+: warning: .*\n)+$/);
  });

  it('exits 1 with the file and line of a finding', async () => {
    const { stdout, code } = await nsprobe(['lint', '-'], TYPO);
    expect(stdout).toMatch(/^<stdin>:16: Deployment\/web nsprobe.io\/ready-app: InvalidProbe: period: unknown field/);
    expect(code).toBe(1);
  });

  it('exits 2 for a file that it cannot read, and still checks the others', async () => {
    const files = [join(folder, 'missing'), mkdtempSync(join(folder, 'empty')), save('a: 1\nb: ['), save(TYPO), '-'];
    const { stdout, code } = await nsprobe(['lint', '-o', 'json', ...files]);
    expect(JSON.parse(stdout)).toMatchObject({
      errors: [{ message: 'no such file' }, { file: files[1] }, { file: files[2], line: 2 }, { file: '<stdin>' }],
      findings: [{ file: files[3], line: 16, key: 'nsprobe.io/ready-app', reason: 'InvalidProbe' }],
    });
    expect(code).toBe(2);
  });
});

it.each(['lint', 'convert'])('%s -o json escapes what could steer a terminal', async (command) => {
  const path = join(folder, 'a\u009b\u202e.yaml');
  writeFileSync(path, `# \u202e\n${TYPO}`);
  const { stdout } = await nsprobe([command, '-o', 'json', path]);
  expect(stdout).toMatch(/^[ -~\n]+$/);
  expect(JSON.stringify(JSON.parse(stdout))).toContain(path);
});

describe('convert', () => {
  it('prints the manifest, and what it did on standard error', async () => {
    const { stdout, stderr, code } = await nsprobe(['convert', '-'], BEFORE);
    expect([stdout, code]).toEqual([AFTER, 0]);
    expect(stderr).toContain(
      '<stdin>:20: Deployment/web, container app: readinessProbe converted to nsprobe.io/ready-app',
    );
  });

  it('exits 1 when it has to leave a probe', async () => {
    const { stdout, code } = await nsprobe(['convert', '-o', 'json', save(BEFORE.replace('-fsS', '-fI'))]);
    expect(JSON.parse(stdout)).toMatchObject({
      changed: true,
      probes: [{ outcome: 'left' }, { outcome: 'skipped' }, { outcome: 'converted' }],
    });
    expect(code).toBe(1);
  });

  it('exits 0 for that with --allow-partial', async () => {
    const { stdout, code } = await nsprobe(['convert', '--allow-partial', '-'], BEFORE.replace('-fsS', '-fI'));
    expect([stdout.includes('readinessGates'), code]).toEqual([true, 0]);
  });

  it('takes folders and several files, through links, and goes on past a broken one', async () => {
    const top = mkdtempSync(join(folder, 'top'));
    for (const name of ['deep', '.git']) mkdirSync(join(top, name));
    const files = ['a.yml', 'deep/b.yaml', '.git/c.yaml', 'd.txt'].map((name) => join(top, name));
    for (const file of files) writeFileSync(file, BEFORE, { mode: 0o640 });
    const linked = save(BEFORE);
    symlinkSync(linked, join(top, 'e.yaml'));
    expect((await nsprobe(['convert', top])).stdout).toBe(`---\n${AFTER}`.repeat(3));

    expect(await nsprobe(['convert', '-i', save('a: ['), top])).toMatchObject(refusal());
    expect([...files, linked].map((file) => readFileSync(file, 'utf8'))).toEqual([AFTER, AFTER, BEFORE, BEFORE, AFTER]);
    expect(statSync(files[0]!).mode & 0o777).toBe(0o640);
    expect((await nsprobe(['lint', top])).stdout).toBe('pod templates: 3, probes: 6, findings: 0\n');
  });

  it('reads Latin-1 as kubectl does, and refuses to write it in place', async () => {
    const bytes = Buffer.from(`# caf\xe9\n${BEFORE}`, 'latin1');
    const path = save(bytes);
    expect((await nsprobe(['convert', path])).stdout).toContain('readinessGates');
    expect(await nsprobe(['convert', '-i', path])).toMatchObject(refusal('save it as UTF-8'));
    expect(readFileSync(path)).toEqual(bytes);
  });

  it.each([
    ['UTF-16 with no BOM', () => Buffer.from(BEFORE, 'utf16le'), 'save it as UTF-8'],
    ['a file past the limit', () => Buffer.alloc(33 * 2 ** 20, '#'), 'over 32 MiB'],
  ])('refuses %s', async (_, bytes, message) => {
    expect(await nsprobe(['convert', save(bytes())])).toMatchObject(refusal(message));
  });

  it('exits 2 and writes nothing for a broken file', async () => {
    const path = save(`${BEFORE}\tbad`);
    expect(await nsprobe(['convert', '-i', path])).toMatchObject(refusal());
    expect(await nsprobe(['convert', path])).toMatchObject(refusal(`${path}:38: `));
    expect(await nsprobe(['convert', '-i', '-'])).toMatchObject(refusal());
    expect(readFileSync(path, 'utf8')).toBe(`${BEFORE}\tbad`);
  });
});

describe.each<[string, (text: string) => Buffer]>([
  ['CRLF', (text) => Buffer.from(text.replaceAll('\n', '\r\n'))],
  ['CR', (text) => Buffer.from(text.replaceAll('\n', '\r'))],
  ['a BOM', (text) => Buffer.from(`\uFEFF${text}`)],
  ["PowerShell's UTF-16", (text) => Buffer.from(`\uFEFF${text.replaceAll('\n', '\r\n')}`, 'utf16le')],
  ['big-endian UTF-16', (text) => Buffer.from(`\uFEFF${text}`, 'utf16le').swap16()],
  ['no last line end', (text) => Buffer.from(text.trimEnd())],
])('a file saved with %s', (_, encode) => {
  it('is converted in its own form', async () => {
    const path = save(encode(BEFORE));
    expect(await nsprobe(['convert', '--in-place', path])).toMatchObject({ stdout: '', code: 0 });
    expect(readFileSync(path)).toEqual(encode(AFTER));
  });

  it('has its finding on the same line', async () => {
    expect((await nsprobe(['lint', save(encode(TYPO))])).stdout).toContain('.yaml:16: ');
  });
});
