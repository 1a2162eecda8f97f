import type { Header } from '../../probes/types.js';
import { type Flags, readFlags } from './flags.js';
import { leave, ownHost, portNumber, seconds, type Translation } from './translation.js';

const CURL_FLAGS = `fail/f fail-with-body location/L insecure/k header/H= user-agent/A= request/X= max-time/m=
  connect-timeout= ipv4/4 ipv6/6 http2-prior-knowledge output/o= silent/s show-error/S verbose/v include/i
  globoff/g no-progress-meter no-buffer/N write-out/w=`;

const WGET_FLAGS = `spider output-document/O= no-check-certificate header= user-agent/U= timeout/T= tries/t=
  quiet/q verbose/v no-verbose server-response/S no-proxy`;

const URL_PARTS = /^(?:(https?):\/\/)?(\[[\da-f:]+\]|[\w.-]+)(?::(\d+))?([/?][\w\-.~!$&'()*+,;=:@/?%]*)?$/i;

const OTHER_HOST = 'a redirect to another host, which the command followed, is no longer followed';

export function translateCurl(args: string[]): Translation {
  const flags = readFlags('curl', args, CURL_FLAGS);
  if ((flags.last('request') ?? 'GET') !== 'GET') leave('it sends another method than GET');
  checkOutput(flags.last('output'));
  const httpGet = request('curl', flags, flags.has('insecure'));
  if (flags.has('http2-prior-knowledge') && !httpGet.scheme) httpGet.protocol = 'HTTP2';

  const fails = flags.has('fail') || flags.has('fail-with-body');
  const follows = flags.has('location');
  const caveats = follows ? [`${OTHER_HOST}, and ${fails ? 'passes' : 'fails'}`] : [];
  if (!fails)
    caveats.push('curl without -f passes on an error status too, and so does this: remove expect to be strict');
  if (flags.has('connect-timeout')) caveats.push('--connect-timeout is dropped: timeoutSeconds covers the connection');
  // A listed 3xx passes without being followed, as in curl without -L.
  const status = follows ? ['200-299', '400-599'] : [fails ? '200-399' : '200-599'];
  const fields = fails && follows ? { httpGet } : { httpGet, expect: { status } };
  return { fields, timeout: seconds(flags.last('max-time')), caveats };
}

export function translateWget(args: string[]): Translation {
  const flags = readFlags(
    'wget',
    args.map((arg) => (arg === '-nv' ? '--no-verbose' : arg)),
    WGET_FLAGS,
  );
  if (!flags.has('spider')) checkOutput(flags.last('output-document') ?? 'a file named after the URL');
  const caveats = [`${OTHER_HOST}, and fails`];
  if (flags.has('spider')) caveats.push('this sends GET, where GNU wget --spider sent HEAD');
  if (Number(flags.last('tries') ?? 1) !== 1) leave("wget's --tries has no exact equal: use failureThreshold");
  const httpGet = request('wget', flags, flags.has('no-check-certificate'));
  return { fields: { httpGet, expect: { status: ['200-299'] } }, timeout: seconds(flags.last('timeout')), caveats };
}

function checkOutput(file = '-'): void {
  if (!['-', '/dev/null', '/dev/stdout'].includes(file)) leave('it saves the reply to a file');
}

function request(program: string, flags: Flags, skipsVerification: boolean): Record<string, unknown> {
  if (flags.operands.length !== 1) leave(`${program} is not given exactly one URL`);
  const [, scheme = 'http', name, port, path = '/'] = URL_PARTS.exec(flags.operands[0] ?? '') ?? [];
  // Clients fold dot segments, and kubelet does not.
  if (!name || /\/\.\.?(\/|\?|$)|^\/\//.test(path)) leave('its URL is not a plain http or https one');
  const secure = scheme.toLowerCase() === 'https';
  if (secure && !skipsVerification) leave(`${program} verifies the certificate, which a probe never does`);

  const host = ownHost(name, flags.family);
  const httpHeaders = flags.all('header').map(header);
  const addUnlessSet = (added: Header): void => {
    if (!httpHeaders.some((set) => set.name.toLowerCase() === added.name.toLowerCase())) httpHeaders.push(added);
  };
  const agent = flags.last('user-agent');
  if (agent !== undefined) addUnlessSet({ name: 'User-Agent', value: agent });
  if (host !== ownHost(name)) addUnlessSet({ name: 'Host', value: port ? `${name}:${port}` : name });
  return {
    host,
    port: portNumber(port ?? (secure ? '443' : '80')),
    path: path.startsWith('?') ? `/${path}` : path,
    ...(secure && { scheme: 'HTTPS' }),
    ...(httpHeaders.length > 0 && { httpHeaders }),
  };
}

function header(text: string): Header {
  const [, name, value] = /^([\w-]+):[ \t]*(\S.*)$/.exec(text) ?? [];
  return name && value ? { name, value } : leave('one of its headers is not a plain "Name: value"');
}
