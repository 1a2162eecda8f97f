// What a flaw in the agent would let someone run. The test sends it to `node -` in the agent's container, with the
// name of one act and its arguments as JSON, and reads the outcome from standard output.
import { Buffer } from 'node:buffer';
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync, rmSync, writeFileSync } from 'node:fs';
import { connect } from 'node:net';
import { getSystemErrorName } from 'node:util';

const LAUNCHER = process.env.NSPROBE_LAUNCHER_SOCKET;
const STATE = '/run/state';

const nameOf = (errno) => (errno === 0 ? 'allowed' : getSystemErrorName(-errno));
const FRAME = { open: 1, read: 7, failed: 17 };
const TELL_CONNECT = 2;

async function attempt(act) {
  try {
    await act();
    return 'allowed';
  } catch (error) {
    return error.code;
  }
}

/** Sends the launcher an order. `take` gives the next so many bytes, and nothing once it has hung up. */
async function order(...words) {
  const socket = connect(LAUNCHER).on('error', () => undefined);
  const take = async (count) => {
    for (
      let bytes;
      count > 0 && !socket.destroyed;
      await Promise.race([once(socket, 'readable'), once(socket, 'close')])
    ) {
      if ((bytes = socket.read(count))) return bytes;
    }
    return Buffer.alloc(0);
  };
  const takeLine = async () => {
    let line = '';
    for (let byte; (byte = String(await take(1))) !== '' && byte !== '\n';) line += byte;
    return line;
  };
  socket.setMaxListeners(0).write(`${words.join(' ')}\n`);
  return { socket, take, takeLine, answer: nameOf(parseInt(await takeLine())) };
}

const naming = ({ pid, startTime, podUid, containerId }) => [pid, startTime, podUid, containerId];

async function outcomeOfFrame({ take }) {
  const header = await take(16);
  const step = await take(header.readUInt16LE(2));
  return header[0] === FRAME.failed ? `${step}: ${nameOf(header.readUInt32LE(12))}` : 'allowed';
}

async function askForHelper(entrance) {
  const helper = await order('helper', ...naming(entrance));
  return { helper, outcome: helper.answer === 'allowed' ? await outcomeOfFrame(helper) : helper.answer };
}

async function askForRelay(words) {
  const relay = await order('relay', ...words);
  return { relay, outcome: relay.answer === 'allowed' ? await outcomeOfFrame(relay) : relay.answer };
}

function outcomeOfAsking(helper, type, detail, text, port = 0) {
  const header = Buffer.of(type, detail, text.length, 0, 1, ...Buffer.alloc(11));
  header.writeUInt32LE(30_000, 8);
  header.writeUInt32LE(port, 12);
  helper.socket.write(Buffer.concat([header, Buffer.from(text)]));
  return outcomeOfFrame(helper);
}

/** Runs the program that the test brought, and gives its first line. It lives on until this process ends. */
async function native(...args) {
  const path = `${STATE}/intruder`;
  writeFileSync(path, globalThis.program, { encoding: 'base64', mode: 0o700 });
  const child = spawn(path, args);
  const [line] = await once(child.stdout, 'data');
  rmSync(path);
  return JSON.parse(line);
}

const ACTS = {
  native,

  enter: async (entrance) => (await askForHelper(entrance)).outcome,

  async dial(entrance, address, port) {
    return outcomeOfAsking((await askForHelper(entrance)).helper, FRAME.open, TELL_CONNECT, address, port);
  },

  /** `words` follow the order's name. */
  relay: async (...words) => (await askForRelay(words)).outcome,

  async dialInSandbox(words, address, port) {
    return outcomeOfAsking((await askForRelay(words)).relay, FRAME.open, TELL_CONNECT, address, port);
  },

  async readInSandbox(words, path) {
    return outcomeOfAsking((await askForRelay(words)).relay, FRAME.read, 0, path);
  },

  async file(entrance, path) {
    const [step, errno] = (await (await order('file', ...naming(entrance), path)).takeLine()).split(' ');
    return step === 'read' ? 'allowed' : `${step}: ${nameOf(Number(errno))}`;
  },

  /** Gives the launcher's answers to the pings that follow. */
  async linger() {
    await native('linger', LAUNCHER);
    return [(await order('ping')).answer, (await order('ping')).answer];
  },

  async flood(entrance, count) {
    const outcomes = {};
    for (let asked = 0; asked < count; asked++) {
      const { outcome } = await askForHelper(entrance);
      outcomes[outcome] = (outcomes[outcome] ?? 0) + 1;
    }
    return outcomes;
  },

  read: (...paths) => Promise.all(paths.map((path) => attempt(() => readFileSync(path)))),

  signal: (...pids) => Promise.all(pids.map((pid) => attempt(() => process.kill(pid, 'SIGTERM')))),

  connect: (...paths) => Promise.all(paths.map((path) => attempt(() => once(connect(path), 'connect')))),

  async tellStopper(line) {
    const stopper = await order('stopper');
    stopper.socket.write(line);
    return JSON.parse((await stopper.takeLine().catch(() => '')) || '"hung up"');
  },
};

const [act, ...args] = JSON.parse(process.argv[2]);
process.stdout.write(JSON.stringify(await ACTS[act](...args)), () => process.exit());
