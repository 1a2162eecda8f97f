import type { Handler, Header, HttpHandler } from '../probes/types.js';
import { headerProblem } from '../probes/http/header-problem.js';
import type { Field } from './field.js';
import { LIMITS } from './limits.js';
import { quote } from './problem.js';

export const HANDLER_KINDS = ['httpGet', 'tcpSocket', 'grpc'] as const;

export const HANDLER_FIELDS = {
  httpGet: ['port', 'host', 'path', 'scheme', 'protocol', 'httpHeaders'],
  tcpSocket: ['port', 'host', 'send'],
  grpc: ['port', 'host', 'service', 'mode'],
} as const;

export const EXPECT_FIELDS = ['status', 'contains'] as const;

export interface ReadHandler {
  readonly handler: Handler;
  readonly host: Field;
  readonly port: Field;
}

type Hints = ReadonlyMap<string, string>;

export function readHandler(kind: Handler['kind'], field: Field, expectField: Field, hints: Hints): ReadHandler {
  const expect = expectField.mapping(EXPECT_FIELDS, { hints });
  switch (kind) {
    case 'httpGet': {
      const http = field.mapping(HANDLER_FIELDS.httpGet, { hints });
      const scheme = http.scheme.oneOf(['HTTP', 'HTTPS']) ?? 'HTTP';
      const protocol = http.protocol.oneOf(['HTTP1', 'HTTP2']) ?? 'HTTP1';
      if (scheme === 'HTTPS' && protocol === 'HTTP2') {
        http.protocol.fail('HTTP2 means cleartext HTTP/2: remove it, as HTTPS negotiates HTTP/2 by itself');
      }
      const path = http.path.text() ?? '/';
      const headers = http.httpHeaders.list('[{name: Accept, value: text/plain}]').map(readHeader);
      const [status, contains] = [readStatus(expect.status), readContains(expect.contains)];
      return { ...http, handler: { kind, path, scheme, protocol, headers, status, contains } };
    }
    case 'tcpSocket': {
      const tcp = field.mapping(HANDLER_FIELDS.tcpSocket, { hints });
      if (!expect.status.isEmpty) expect.status.fail('applies only to httpGet: remove it, or use expect.contains');
      return { ...tcp, handler: { kind, send: tcp.send.text(), contains: readContains(expect.contains) } };
    }
    case 'grpc': {
      const grpc = field.mapping(HANDLER_FIELDS.grpc, { hints });
      if (!expect.status.isEmpty || !expect.contains.isEmpty) {
        expectField.fail('does not apply to grpc, where only SERVING passes: remove it');
      }
      const tls = grpc.mode.oneOf(['Plaintext', 'TLS']) === 'TLS';
      return { ...grpc, handler: { kind, service: grpc.service.text() ?? '', tls } };
    }
  }
}

function readHeader(field: Field): Header {
  const fields = field.mapping(['name', 'value'], { secret: true });
  const name = fields.name.text() ?? fields.name.fail('is required');
  const header = { name, value: fields.value.text() ?? '' };
  const problem = headerProblem(header);
  return problem ? field.fail(problem) : header;
}

function readStatus(field: Field): HttpHandler['status'] {
  if (field.isEmpty) return undefined;
  return (field.isList ? field.list('[200]') : [field]).map((item) => {
    const text = item.text()?.trim() ?? '';
    const [, from, to = from] = /^([1-5]\d\d)(?: *- *([1-5]\d\d))?$/.exec(text) ?? [];
    if (Number(from) <= Number(to)) return [Number(from), Number(to)];
    return item.fail(`must be a code from 100 to 599, or a rising range such as "200-299", not ${quote(text)}`);
  });
}

function readContains(field: Field): string | undefined {
  const text = field.text();
  if (text && Buffer.byteLength(text) > LIMITS.containsBytes) {
    field.fail(`can never match, as only the first ${LIMITS.containsBytes} bytes of a reply are read: shorten it`);
  }
  return text;
}
