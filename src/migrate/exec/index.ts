import { quote } from '../../spec/problem.js';
import { readFlags } from './flags.js';
import { translateGrpcHealthProbe } from './grpc-health-probe.js';
import { translateCurl, translateWget } from './http-clients.js';
import { plainCommand, programName } from './shell.js';
import { leave, ownHost, portNumber, seconds, type Translation } from './translation.js';

/** Throws Unconvertible unless the command is one whose verdict an annotation can give. */
export function translateCommand(command: readonly string[]): Translation {
  const words = plainCommand(command);
  const [path, ...args] = programName(words[0]) === 'busybox' ? words.slice(1) : words;
  const program = programName(path);
  if (program === 'curl') return translateCurl(args);
  if (program === 'wget') return translateWget(args);
  if (['nc', 'ncat', 'netcat'].includes(program)) return translateNetcat(args);
  if (/^grpc[_-]health[_-]probe(-linux-\w+)?$/.test(program)) return translateGrpcHealthProbe(args);
  // Only the first word: a whole command line in one string may hold a secret.
  leave(`it runs ${quote(programName(path?.split(/[\s=]/)[0]))}, not a plain curl, wget, nc or grpc_health_probe call`);
}

function translateNetcat(args: string[]): Translation {
  const flags = readFlags('nc', args, 'zero/z verbose/v nodns/n wait/w= ipv4/4 ipv6/6');
  const [host, port, extra] = flags.operands;
  if (!flags.has('zero')) leave('nc without -z does more than connect');
  if (!host || !port || extra) leave('nc is not given exactly one host and one port');
  const tcpSocket = { host: ownHost(host, flags.family), port: portNumber(port) };
  return { fields: { tcpSocket }, timeout: seconds(flags.last('wait')), caveats: [] };
}
