// Runs scripts/release.sh for this machine's architecture, with a key and no transparency log. All but the build, which
// installs npm packages, runs in a network namespace with no way out.
import { createHash } from 'node:crypto';
import { cpSync, mkdirSync, mkdtempSync, readFileSync, rmSync, symlinkSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { afterAll, beforeAll, describe, expect, it } from 'vitest';
import { prepareBuildah } from '../support/cluster/images/agent-image.js';
import { shellQuote, tool } from '../support/cluster/tools/index.js';
import { readRepoFile } from '../support/deploy/chart.js';
import { REGISTRY, startRegistry } from '../support/deploy/registry.js';
import { idle, type Idler } from '../support/netns/sandbox.js';
import { REPO, run, type RunOptions } from '../support/run.js';
import { rootProblem, skipLoudly } from '../support/skip.js';

interface Spdx {
  packages: { externalRefs?: { referenceLocator: string }[] }[];
}

const { version, dependencies } = JSON.parse(readRepoFile('package.json')) as { version: string; dependencies: object };
const ARCHITECTURE = process.arch === 'x64' ? 'amd64' : process.arch;
const REPOSITORY = 'team/nsprobe';
const IMAGE = `${REGISTRY.host}/${REPOSITORY}`;
const CHART = `${IMAGE}/charts/nsprobe`;
const RELEASE_LIMIT_MS = 900_000;

describe.skipIf(skipLoudly('the release tests', rootProblem()))('scripts/release.sh', () => {
  let home: string;
  let network: Idler | undefined;
  let registry: Awaited<ReturnType<typeof startRegistry>> | undefined;
  let env: NodeJS.ProcessEnv;
  let indexDigest: string;
  let platforms: { digest: string; platform: object }[];

  const offline = (command: string[], options: RunOptions = {}) =>
    run(['nsenter', `--net=/proc/${network!.pid}/ns/net`, ...command], {
      cwd: home,
      ...options,
      env: { ...env, ...options.env },
    });

  const release = (settings: NodeJS.ProcessEnv = {}, allowFailure = false) =>
    offline([join(REPO, 'scripts/release.sh')], {
      allowFailure,
      env: {
        IMAGE_REGISTRY: REGISTRY.host,
        IMAGE_REPOSITORY: REPOSITORY,
        PLATFORMS: `linux/${ARCHITECTURE}`,
        COSIGN_KEY: join(home, 'publisher.key'),
        COSIGN_SIGNING_CONFIG: join(home, 'no-services.json'),
        ...settings,
      },
    });

  const verify = async (verb: string, subject: string, ...flags: string[]) =>
    (await offline(['cosign', verb, '--key=publisher.pub', '--insecure-ignore-tlog', ...flags, subject])).stdout;

  /** The digests that have a signature proper: `cosign verify` is content with an attestation too. */
  async function signedDigests(subject: string) {
    const claims = JSON.parse(await verify('verify', subject)) as {
      critical: { type: string; image: Record<string, string> };
    }[];
    return claims
      .filter(({ critical }) => critical.type.endsWith('/cosign/sign/v1'))
      .map(({ critical }) => critical.image['docker-manifest-digest']);
  }

  const readJson = async <T>(path: string) => JSON.parse(await registry!.get(path)) as T;
  const digestOf = async (repository: string) => {
    const manifest = await registry!.get(`${repository}/manifests/${version}`);
    return `sha256:${createHash('sha256').update(manifest).digest('hex')}`;
  };

  /** Puts the programs in `bin`, and returns the stand-in base images. */
  async function installTools(bin: string) {
    mkdirSync(bin);
    for (const name of ['cosign', 'crane', 'syft', 'helm', 'jq'] as const)
      symlinkSync(await tool(name), join(bin, name));
    const { command, baseIds, buildFlags } = await prepareBuildah(join(home, 'buildah'));
    cpSync(join(home, 'buildah/policy.json'), join(home, '.config/containers/policy.json'));
    const words = (list: string[]) => list.map(shellQuote).join(' ');
    const build = ['nsenter', `--net=/proc/${process.pid}/ns/net`, ...command, 'build', ...buildFlags];
    const script = [
      '#!/bin/sh',
      `if [ "$1" = build ]; then shift; exec ${words(build)} "$@"; fi`,
      `exec ${words(command)} "$@"`,
    ];
    writeFileSync(join(bin, 'buildah'), script.join('\n'), { mode: 0o755 });
    return baseIds;
  }

  beforeAll(async () => {
    home = mkdtempSync(join(tmpdir(), 'nsprobe-release-'));
    network = await idle('unshare', '--net');
    await offline([await tool('ip'), 'link', 'set', 'lo', 'up']);
    registry = await startRegistry(network.pid, home);
    env = {
      ...(await installTools(join(home, 'bin'))),
      PATH: `${join(home, 'bin')}:${process.env.PATH!}`,
      HOME: home,
      XDG_CONFIG_HOME: undefined,
      XDG_CACHE_HOME: undefined,
      DOCKER_CONFIG: undefined,
      SSL_CERT_FILE: registry.certificate,
      COSIGN_PASSWORD: '',
      // Or cosign would try to download Sigstore's root of trust.
      TUF_MIRROR: `file://${home}`,
    };
    await offline(['cosign', 'generate-key-pair', '--output-key-prefix=publisher']);
    await offline(['cosign', 'signing-config', 'create', '--out=no-services.json']);
    const login = ['cosign', 'login', REGISTRY.host, '--username', REGISTRY.username, '--password-stdin'];
    await offline(login, { input: REGISTRY.password });

    await release();
    indexDigest = await digestOf(REPOSITORY);
    platforms = (await readJson<{ manifests: typeof platforms }>(`${REPOSITORY}/manifests/${version}`)).manifests;
  }, RELEASE_LIMIT_MS);

  afterAll(async () => {
    await registry?.stop();
    await network?.kill();
    rmSync(home, { recursive: true, force: true });
  });

  it('publishes the image under the version, labelled with it and with its commit', async () => {
    expect(platforms).toMatchObject([{ platform: { os: 'linux', architecture: ARCHITECTURE } }]);
    const { config } = await readJson<{ config: { digest: string } }>(
      `${REPOSITORY}/manifests/${platforms[0]!.digest}`,
    );
    const commit = (await run(['git', 'rev-parse', 'HEAD'], { cwd: REPO })).stdout.trim();
    expect(await readJson(`${REPOSITORY}/blobs/${config.digest}`)).toMatchObject({
      config: { Labels: { 'org.opencontainers.image.version': version, 'org.opencontainers.image.revision': commit } },
    });
  });

  it("signs the index and the platform's image", async () => {
    expect(await signedDigests(`${IMAGE}:${version}`)).toEqual([indexDigest]);
    expect(await signedDigests(`${IMAGE}@${platforms[0]!.digest}`)).toEqual([platforms[0]!.digest]);
  });

  it.for(['index', 'platform'])('attests to the %s an SBOM with nsprobe and each bundled package', async (subject) => {
    const reference = subject === 'index' ? `${IMAGE}:${version}` : `${IMAGE}@${platforms[0]!.digest}`;
    const envelope = JSON.parse(await verify('verify-attestation', reference, '--type=spdxjson')) as {
      payload: string;
    };
    const { predicate } = JSON.parse(Buffer.from(envelope.payload, 'base64').toString()) as { predicate: Spdx };
    const urls = predicate.packages
      .flatMap(({ externalRefs = [] }) => externalRefs)
      .map(({ referenceLocator }) => decodeURIComponent(referenceLocator));

    const lock = JSON.parse(readRepoFile('package-lock.json')) as { packages: Record<string, { version: string }> };
    const locked = (name: string) => `pkg:npm/${name}@${lock.packages[`node_modules/${name}`]!.version}`;
    // sonic-boom is there only because pino needs it.
    expect(urls).toEqual(expect.arrayContaining([...Object.keys(dependencies), 'sonic-boom'].map(locked)));
    expect(urls).not.toContain(locked('esbuild'));
    expect(urls).toContain(`pkg:npm/nsprobe@${version}`);
  });

  it('publishes a signed chart that runs the signed image', async () => {
    expect(await signedDigests(`${CHART}:${version}`)).toEqual([await digestOf(`${REPOSITORY}/charts/nsprobe`)]);
    await offline(['helm', 'pull', `oci://${CHART}`, '--version', version, '--untar']);
    expect(readFileSync(join(home, 'nsprobe/Chart.yaml'), 'utf8')).toContain(`appVersion: ${version}\n`);
    const { stdout } = await offline(['helm', 'template', './nsprobe', '--namespace=nsprobe', '--kube-version=1.34.0']);
    const images = [...stdout.matchAll(/^ +image: "(.*)"$/gm)].map(([, image]) => image);
    expect(new Set(images)).toEqual(new Set([`${IMAGE}@${indexDigest}`]));
  });

  it('publishes no version and no chart if it cannot sign', { timeout: RELEASE_LIMIT_MS }, async () => {
    const { code, stderr } = await release({ IMAGE_REPOSITORY: 'unsigned', COSIGN_PASSWORD: 'wrong' }, true);
    expect([code, stderr]).toEqual([1, expect.stringContaining('decrypt')]);
    expect(await readJson('unsigned/tags/list')).toMatchObject({ tags: [expect.stringMatching(/^candidate-/)] });
    expect(await registry!.get('_catalog')).not.toContain('unsigned/charts');
  });

  it('refuses to put the chart where the image is', async () => {
    const { code, stderr } = await release({ CHART_NAMESPACE: 'team' }, true);
    expect([code, stderr]).toEqual([1, expect.stringContaining('the chart would replace the image')]);
  });
});
