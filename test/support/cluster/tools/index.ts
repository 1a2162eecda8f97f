import { existsSync, writeFileSync } from 'node:fs';
import { basename, join } from 'node:path';
import { run } from '../../run.js';
import { cachedFolder, digest } from './cache.js';
import { fetchApt, fetchAptSuite, fetchConda } from './fetch.js';
import { PACKAGES, type Source, type ToolName } from './packages.js';

export type { ToolName };

export interface Program {
  binary: string;
  /** Folders of shared libraries that the binary needs and this machine lacks. */
  libraryPath: string[];
}

const PROGRAM_FOLDERS = ['bin', 'sbin', 'usr/bin', 'usr/sbin', 'usr/lib/cni'];
const SYSTEM_FOLDERS = ['/usr/sbin', '/sbin', '/opt/cni/bin', '/usr/lib/cni', '/usr/libexec/cni'];

const located = new Map<ToolName, Promise<Program>>();

export const shellQuote = (word: string) => `'${word.replaceAll("'", `'\\''`)}'`;

/** The path of a third-party program, ready to run: from PATH, or else fetched into the cache. Needs no root. */
export async function tool(name: ToolName): Promise<string> {
  const { binary, libraryPath } = await locate(name);
  if (libraryPath.length === 0) return binary;
  const script = `#!/bin/sh\nLD_LIBRARY_PATH=${shellQuote(libraryPath.join(':'))} exec ${shellQuote(binary)} "$@"\n`;
  const folder = await cachedFolder(`wrappers/${digest(script)}`, (folder) => {
    writeFileSync(join(folder, basename(binary)), script, { mode: 0o755 });
  });
  return join(folder, basename(binary));
}

/** Like `tool`, but gives the binary itself, for copying into an image. */
export function locate(name: ToolName): Promise<Program> {
  const program = located.get(name) ?? find(name, PACKAGES[name]);
  located.set(name, program);
  return program;
}

export function onPath(file: string): string | undefined {
  return findIn([...(process.env.PATH ?? '').split(':').filter(Boolean), ...SYSTEM_FOLDERS], file);
}

async function find(name: string, source: Source): Promise<Program> {
  const file = source.file ?? name;
  const installed = onPath(file);
  if (installed && (await isAcceptable(installed, source))) return { binary: installed, libraryPath: [] };

  const root = await fetchPackages(file, source);
  const binary = findIn(
    PROGRAM_FOLDERS.map((folder) => join(root, folder)),
    file,
  );
  if (!binary) throw new Error(`${file} is not among the files fetched into ${root}: install it and put it on PATH`);
  return { binary, libraryPath: 'apt' in source ? libraryFolders(root) : [] };
}

function fetchPackages(file: string, source: Source): Promise<string> {
  if ('apt' in source) {
    if (onPath('apt-get')) return source.suite ? fetchAptSuite(source.apt, source.suite) : fetchApt(source.apt);
    throw new Error(`${file} is not on PATH, and there is no apt-get to fetch it. Install it (Debian: ${source.apt}).`);
  }
  const manager = onPath('micromamba') ?? onPath('mamba') ?? onPath('conda');
  if (manager) return fetchConda(manager, source.conda);
  throw new Error(
    `No suitable ${file} is on PATH. Install micromamba, mamba or conda, and it will be fetched; ` +
      `or install it yourself (conda-forge: ${source.conda}).`,
  );
}

async function isAcceptable(binary: string, { accept }: Source): Promise<boolean> {
  if (!accept) return true;
  const { stdout } = await run([binary, ...accept[0].split(' ')], { allowFailure: true });
  return accept[1].test(stdout);
}

function findIn(folders: string[], file: string): string | undefined {
  return folders.map((folder) => join(folder, file)).find((path) => existsSync(path));
}

function libraryFolders(root: string): string[] {
  const triplet = `${process.arch === 'arm64' ? 'aarch64' : 'x86_64'}-linux-gnu`;
  const folders = ['lib', 'usr/lib'].map((lib) => join(root, lib, triplet));
  return folders.filter((folder) => existsSync(folder));
}
