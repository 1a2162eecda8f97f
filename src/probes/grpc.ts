import { BinaryReader, BinaryWriter, WireType } from '@bufbuild/protobuf/wire';
import { GrpcStatusError, prepareCall } from '../grpc/call.js';
import { Failure } from '../net/failure.js';
import { formatEndpoint } from '../net/pod-transport.js';
import { proberOf } from './attempt.js';
import { BODY_LIMIT } from './body-scan.js';
import { withOptionalTls } from './optional-tls.js';
import type { Secrets } from './secrets.js';
import type { GrpcHandler, Prober, Target } from './types.js';

const SERVING_STATUSES = ['UNKNOWN', 'SERVING', 'NOT_SERVING', 'SERVICE_UNKNOWN'];
const ADVICE: Partial<Record<string, string>> = {
  NOT_FOUND: 'the health server does not know this service; check grpc.service',
  UNIMPLEMENTED: 'the server does not implement grpc.health.v1.Health',
};

export async function grpcProber({ service, tls }: GrpcHandler, target: Target, secrets: Secrets): Promise<Prober> {
  const call = {
    method: '/grpc.health.v1.Health/Check',
    message: service ? new BinaryWriter().tag(1, WireType.LengthDelimited).string(service).finish() : new Uint8Array(),
    authority: formatEndpoint({ address: target.hostname, port: target.port }),
    tls: tls !== undefined,
    maxReplyBytes: BODY_LIMIT,
  };
  const run = await withOptionalTls(tls, target, secrets, prepareCall(call), { protocols: ['h2'] });

  return proberOf(target, async (attempt) => {
    try {
      const reply = await run(attempt);
      attempt.onReply?.(Buffer.from(reply));
      const status = servingStatus(reply);
      if (status !== 'SERVING') throw new Failure(`gRPC health is ${status}`);
      return 'gRPC health is SERVING';
    } catch (error) {
      const advice = error instanceof GrpcStatusError && ADVICE[error.status];
      throw advice ? new Failure(`${error.message}: ${advice}`) : error;
    }
  });
}

function servingStatus(message: Uint8Array): string {
  let status = 0;
  try {
    for (const reader = new BinaryReader(message); reader.pos < reader.len;) {
      const [field, type] = reader.tag();
      if (field === 1 && type === WireType.Varint) status = reader.int32();
      else reader.skip(type, field);
    }
  } catch {
    throw new Failure('the gRPC reply is not a HealthCheckResponse');
  }
  return SERVING_STATUSES[status] ?? 'UNKNOWN';
}
