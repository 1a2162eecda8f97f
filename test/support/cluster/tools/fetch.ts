import { existsSync, mkdirSync, readdirSync, rmSync, statSync, writeFileSync } from 'node:fs';
import { homedir } from 'node:os';
import { join } from 'node:path';
import { run } from '../../run.js';
import { CACHE, cachedFolder, withLock } from './cache.js';

const LISTS_LIFE_MS = 3_600_000;

const folderName = (packages: string) => packages.replace(/[^\w.+-]/g, '-');

/** Returns the root of a conda environment that holds the packages. `manager` is micromamba, mamba or conda. */
export async function fetchConda(manager: string, packages: string): Promise<string> {
  const folder = await cachedFolder(`conda/${folderName(packages)}`, (folder) => {
    const create = [manager, 'create', '--yes', '--quiet', '--prefix', join(folder, 'root')];
    // They record every environment and package in the home folder, so they get another, with the user's settings.
    const settings = (file: string) => [join(homedir(), file)].find((path) => existsSync(path));
    const env = {
      HOME: join(CACHE, 'conda'),
      CONDA_PKGS_DIRS: join(CACHE, 'conda/pkgs'),
      CONDARC: process.env.CONDARC ?? settings('.condarc'),
      MAMBARC: process.env.MAMBARC ?? settings('.mambarc'),
    };
    return withLock('conda', () =>
      run([...create, '--override-channels', '--channel', 'conda-forge', ...packages.split(' ')], { env }),
    );
  });
  return join(folder, 'root');
}

/** Unpacks the packages, and whatever they need that this machine lacks, into a folder. Nothing is installed. */
export async function fetchApt(packages: string): Promise<string> {
  const folder = await cachedFolder(`apt/${folderName(packages)}`, async (folder) => {
    const wanted = packages.split(' ');
    await withLock('apt', async () => {
      const apt = await privateApt();
      const plan = await run([...apt, 'install', '--simulate', '--no-install-recommends', ...wanted]);
      const missing = [...plan.stdout.matchAll(/^Inst (\S+)/gm)].map((match) => match[1]!);
      await run([...apt, 'download', ...new Set([...wanted, ...missing])], { cwd: folder });
    });
    await unpack(folder);
  });
  return join(folder, 'root');
}

/** Like `fetchApt`, from another Debian release. It leaves out dependencies, which would bring another C library. */
export async function fetchAptSuite(packages: string, suite: string): Promise<string> {
  const folder = await cachedFolder(`apt/${folderName(`${packages} ${suite}`)}`, async (folder) => {
    await withLock('apt', async () => {
      const apt = await privateApt(`state-${suite}`, `deb ${await debianMirror()} ${suite} main`);
      await run([...apt, 'download', ...packages.split(' ')], { cwd: folder });
    });
    await unpack(folder);
  });
  return join(folder, 'root');
}

async function unpack(folder: string): Promise<void> {
  for (const archive of readdirSync(folder)) {
    await run(['dpkg', '-x', archive, 'root'], { cwd: folder });
    rmSync(join(folder, archive));
  }
}

async function debianMirror(): Promise<string> {
  const { stdout } = await run([...(await privateApt()), 'indextargets', '--format', '$(REPO_URI)', 'Label: Debian']);
  const [mirror] = stdout.split('\n');
  if (!mirror) throw new Error("none of this machine's apt sources is a Debian mirror");
  return mirror;
}

/**
 * An apt-get command with package lists of its own, so it needs no root and the machine's may be stale or absent.
 * `source`, a line of sources.list, takes the place of the machine's sources.
 */
async function privateApt(name = 'state', source?: string): Promise<string[]> {
  const state = join(CACHE, 'apt', name);
  mkdirSync(join(state, 'lists/partial'), { recursive: true });
  mkdirSync(join(state, 'archives/partial'), { recursive: true });
  const settings = [
    `Dir::State::Lists "${state}/lists";`,
    `Dir::Cache "${state}";`,
    'Dir::Cache::pkgcache "pkgcache.bin";',
    'Debug::NoLocking "true";',
    'APT::Sandbox::User "root";',
    'Acquire::Retries "3";',
    '#clear APT::Update::Post-Invoke;',
    '#clear APT::Update::Post-Invoke-Success;',
  ];
  if (source) {
    writeFileSync(join(state, 'sources.list'), `${source}\n`);
    settings.push(`Dir::Etc::SourceList "${state}/sources.list";`, 'Dir::Etc::SourceParts "/dev/null";');
  }
  writeFileSync(join(state, 'apt.conf'), `${settings.join('\n')}\n`);
  const apt = ['apt-get', '--quiet', '--config-file', join(state, 'apt.conf')];
  const updated = join(state, 'updated');
  if (!existsSync(updated) || Date.now() - statSync(updated).mtimeMs > LISTS_LIFE_MS) {
    // One broken third-party source fails the update, yet leaves the lists that matter.
    const { code } = await run([...apt, 'update'], { allowFailure: true });
    if (code === 0) writeFileSync(updated, '');
  }
  return apt;
}
