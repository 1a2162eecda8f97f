/** Namespaces' names, in which `*` stands for any text and `?` for one character. A leading `!` excludes. */
export type NamespaceGlobs = readonly string[];

const GLOB = /^!?[a-z0-9*?-]{1,63}$/;

export function isNamespaceGlob(text: string): boolean {
  return GLOB.test(text);
}

/** An exclusion wins wherever it stands. With only exclusions, or no glob at all, every other namespace is in. */
export function includesNamespace(globs: NamespaceGlobs, namespace: string): boolean {
  const excluded = globs.filter((glob) => glob.startsWith('!')).map((glob) => glob.slice(1));
  const included = globs.filter((glob) => !glob.startsWith('!'));
  const isMatch = (glob: string): boolean =>
    new RegExp(`^${glob.replace(/\*+/g, '.*').replaceAll('?', '.')}$`).test(namespace);
  return !excluded.some(isMatch) && (included.length === 0 || included.some(isMatch));
}
