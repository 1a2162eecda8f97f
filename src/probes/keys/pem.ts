// PEM is read here, and not by OpenSSL, so that OpenSSL is given only the blocks that have been checked.

export interface PemBlock {
  /** Such as `CERTIFICATE`. */
  readonly label: string;
  /** Empty if the block is cut short or is not plain base64, as when it has the headers of a passphrase. */
  readonly der: Buffer;
}

const BEGIN = /^-----BEGIN ([A-Z\d .-]{1,40})-----$/;
const BASE64 = /^[A-Za-z\d+/]*={0,2}$/;

/** Text between blocks is skipped, and so are a BOM, CRs and white space around a line. */
export function pemBlocksIn(file: Buffer): PemBlock[] {
  const blocks: PemBlock[] = [];
  let open: { label: string; lines: string[] } | undefined;
  for (const written of file.toString().split('\n')) {
    const line = written.trim();
    const label = BEGIN.exec(line)?.[1];
    if (label) {
      if (open) blocks.push(unreadable(open.label));
      open = { label, lines: [] };
    } else if (open && line === `-----END ${open.label}-----`) {
      blocks.push(decoded(open.label, open.lines));
      open = undefined;
    } else {
      open?.lines.push(line);
    }
  }
  return open ? [...blocks, unreadable(open.label)] : blocks;
}

export function toPem({ label, der }: PemBlock): string {
  const lines = der.toString('base64').replace(/.{1,64}/g, '$&\n');
  return `-----BEGIN ${label}-----\n${lines}-----END ${label}-----\n`;
}

function decoded(label: string, lines: readonly string[]): PemBlock {
  const text = lines.join('').replace(/[ \t]/g, '');
  return BASE64.test(text) ? { label, der: Buffer.from(text, 'base64') } : unreadable(label);
}

function unreadable(label: string): PemBlock {
  return { label, der: Buffer.alloc(0) };
}
