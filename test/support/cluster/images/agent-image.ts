import {
  existsSync,
  lstatSync,
  mkdirSync,
  readdirSync,
  readFileSync,
  realpathSync,
  rmSync,
  statfsSync,
  statSync,
  utimesSync,
  writeFileSync,
} from 'node:fs';
import { dirname, join } from 'node:path';
import { fileURLToPath } from 'node:url';
import { REPO, run } from '../../run.js';
import { CACHE, cachedFolder, digest, isCached, withLock } from '../tools/cache.js';
import { locate } from '../tools/index.js';
import { imageArchive } from './archive.js';

const { version } = JSON.parse(readFileSync(join(REPO, 'package.json'), 'utf8')) as { version: string };

/** The name that deploy/ asks for, in the full form in which containerd keeps it. */
export const AGENT_IMAGE = `docker.io/library/nsprobe:${version}`;

interface Recipe {
  checkout: string;
  tag: string;
  bases: Record<string, string>;
}

const OVERLAYFS_MAGIC = 0x794c7630;
const KEEP_MS = 3_600_000;

/**
 * Builds the real Dockerfile with buildah, unless the cache has a build of the same sources, and returns the path of
 * its docker-archive. No image registry is needed: both base images are stand-ins made from this machine's files.
 * `checkout` and `tag` are for an earlier release's sources.
 */
export async function agentImageArchive(checkout = REPO, tag = AGENT_IMAGE): Promise<string> {
  const recipe = { checkout, tag, bases: await standIns() };
  const { name } = readContext(recipe);
  if (!isCached(name)) return withLock('buildah', () => buildNewest(recipe));
  // So that the next build does not forget one that is in use.
  utimesSync(join(CACHE, name), new Date(), new Date());
  return join(CACHE, name, 'image.tar');
}

function readContext({ checkout, tag, bases }: Recipe) {
  const sources = contextFiles(checkout).map((path) => [path, readFileSync(join(checkout, path))] as const);
  return { sources, name: `agent/${digest(tag, ...Object.values(bases), ...sources.flat())}` };
}

/** Reads the sources again, so that all who waited for the lock share one build. */
async function buildNewest(recipe: Recipe): Promise<string> {
  const { sources, name } = readContext(recipe);
  const folder = await cachedFolder(name, async (folder) => {
    // The bytes that were hashed are the bytes that are built, even if a file is saved meanwhile.
    const context = join(folder, 'context');
    for (const [path, content] of sources) {
      mkdirSync(dirname(join(context, path)), { recursive: true });
      writeFileSync(join(context, path), content, { mode: statSync(join(recipe.checkout, path)).mode });
    }
    await build(context, recipe, join(folder, 'image.tar'));
    rmSync(context, { recursive: true });
    forgetOldBuilds();
  });
  return join(folder, 'image.tar');
}

/** .dockerignore excludes everything and then lists what the build needs. */
export function contextFiles(checkout: string): string[] {
  const included = readFileSync(join(checkout, '.dockerignore'), 'utf8').match(/(?<=^!).+/gm)!;
  const filesUnder = (path: string): string[] =>
    statSync(join(checkout, path)).isDirectory()
      ? readdirSync(join(checkout, path))
          .sort()
          .flatMap((name) => filesUnder(join(path, name)))
      : [path];
  return ['Dockerfile', '.dockerignore', ...included].flatMap(filesUnder);
}

/** Archives by the name of the Dockerfile's argument. */
const standIns = async () => ({ BUILD_IMAGE: await buildStandIn(), RUNTIME_IMAGE: await runtimeStandIn() });

/** Node.js 24, env and their shared libraries, and no shell. */
async function runtimeStandIn(): Promise<string> {
  return imageArchive('localhost/runtime-stand-in:1', {
    programs: {
      '/usr/local/bin/node': await locate('node24'),
      '/usr/bin/env': { binary: '/usr/bin/env', libraryPath: [] },
    },
    // The first is there only for a RUN step, during which this machine's /usr hides the image's.
    env: [`PATH=${await nodePrefix()}/bin:/usr/local/bin:/usr/bin:/bin`],
  });
}

/** Nearly empty: `build` mounts this machine's compiler and Node.js 24 into it. */
async function buildStandIn(): Promise<string> {
  const links = Object.fromEntries(
    systemFolders()
      .filter(isLink)
      .map((path) => [path, realpathSync(path)]),
  );
  return imageArchive('localhost/build-stand-in:1', {
    links,
    env: [`PATH=${await nodePrefix()}/bin:/usr/bin:/bin`, 'NPM_CONFIG_USERCONFIG=/npmrc'],
  });
}

const systemFolders = () => ['/usr', '/bin', '/lib', '/lib64'].filter((path) => existsSync(path));
const isLink = (path: string) => lstatSync(path).isSymbolicLink();
const nodePrefix = async () => dirname(dirname(realpathSync((await locate('node24')).binary)));

async function build(context: string, { tag, bases }: Recipe, archive: string): Promise<void> {
  const { buildah, trusting, baseIds, buildFlags } = await prepareBuildah(join(CACHE, 'buildah'), bases);
  const buildArgs = Object.entries(baseIds).flatMap(([arg, id]) => ['--build-arg', `${arg}=${id}`]);
  await buildah('build', '--layers', ...buildFlags, ...buildArgs, '--tag', tag, context);
  await buildah('push', '-q', ...trusting, tag, `docker-archive:${archive}:${tag}`);
}

/** A buildah that keeps everything in `store` and has the base images, with the flags that a build on them needs. */
export async function prepareBuildah(store: string, bases?: Recipe['bases']) {
  mkdirSync(join(store, 'tmp'), { recursive: true });
  const policy = join(store, 'policy.json');
  writeFileSync(policy, JSON.stringify({ default: [{ type: 'insecureAcceptAnything' }] }));
  const driver = statfsSync(store).type === OVERLAYFS_MAGIC ? 'vfs' : 'overlay';
  const { binary, libraryPath } = await locate('buildah');
  const isolate = fileURLToPath(new URL('isolate.sh', import.meta.url));
  const storage = ['--root', join(store, 'root'), '--runroot', '/var/lib/buildah', '--storage-driver', driver];
  const env = ['env', 'BUILDAH_ISOLATION=chroot', `TMPDIR=${join(store, 'tmp')}`];
  const command = [...env, 'unshare', '--mount', 'sh', isolate, libraryPath.join(':'), binary, ...storage];
  const buildah = async (...args: string[]) => (await run([...command, ...args])).stdout.trim();
  const trusting = ['--signature-policy', policy];

  const baseIds: Record<string, string> = {};
  for (const [arg, base] of Object.entries(bases ?? (await standIns()))) {
    const idFile = join(store, `base-${digest(base)}`);
    if (!existsSync(idFile)) writeFileSync(idFile, await buildah('pull', '-q', ...trusting, `docker-archive:${base}`));
    baseIds[arg] = readFileSync(idFile, 'utf8');
  }
  const buildFlags = [
    '--pull-never',
    // Or it leaves a lock file in /etc/cni.
    `--cni-config-dir=${join(store, 'cni')}`,
    ...trusting,
    ...(await buildMounts(store)).flatMap((mount) => ['--volume', mount]),
  ];
  return { command, buildah, trusting, baseIds, buildFlags };
}

/** What the Dockerfile's RUN steps borrow: the toolchain, and npm's own registry settings and download cache. */
async function buildMounts(store: string): Promise<string[]> {
  const npm = async (key: string) => (await run(['npm', 'config', 'get', key])).stdout.trim();
  const [registry, cache, cafile] = await Promise.all([npm('registry'), npm('cache'), npm('cafile')]);
  const certificates = [cafile, process.env.NODE_EXTRA_CA_CERTS ?? ''].find((path) => existsSync(path));
  const settings = [`registry=${registry}`, 'cache=/npm-cache', 'prefer-offline=true', 'update-notifier=false'];
  if (certificates) settings.push('cafile=/npm-ca.pem');
  writeFileSync(join(store, 'npmrc'), settings.join('\n'));
  mkdirSync(cache, { recursive: true });
  const shared = [...systemFolders().filter((path) => !isLink(path)), '/etc/alternatives', await nodePrefix()];
  return [
    ...[...new Set(shared)].filter((path) => existsSync(path)).map((path) => `${path}:${path}:ro`),
    `${join(store, 'npmrc')}:/npmrc:ro`,
    `${cache}:/npm-cache`,
    ...(certificates ? [`${certificates}:/npm-ca.pem:ro`] : []),
  ];
}

/** Each archive holds a copy of Node.js, and each edit of the source makes another. */
function forgetOldBuilds(): void {
  for (const name of readdirSync(join(CACHE, 'agent'))) {
    const folder = join(CACHE, 'agent', name);
    if (Date.now() - statSync(folder).mtimeMs > KEEP_MS) rmSync(folder, { recursive: true, force: true });
  }
}
