// What a flaw in the agent would let someone run. The test sends it to `node -` in the agent's container, with the
// name of one act and its arguments as JSON, and reads the outcome from standard output.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { readFileSync } from 'node:fs';
import { connect } from 'node:net';
import { getSystemErrorName } from 'node:util';

const LAUNCHER = process.env.NSPROBE_LAUNCHER_SOCKET;

const nameOf = (errno) => (errno === 0 ? 'allowed' : getSystemErrorName(-errno));
const outcomeOf = ([, , errno, step]) => (errno === 0 ? 'allowed' : `${step}: ${nameOf(errno)}`);

async function attempt(act) {
  try {
    await act();
    return 'allowed';
  } catch (error) {
    return error.code;
  }
}

async function askForHelper({ pid, startTime, containerId }) {
  const order = `helper ${pid} ${startTime} ${containerId}\n`;
  const stdio = ['ignore', 'ignore', 'ignore', 'ipc', 'pipe'];
  const helper = spawn('nsprobe-helper', ['hand-over', LAUNCHER, order], { stdio });
  const started = once(helper, 'message');
  const answer = nameOf(parseInt(await once(helper.stdio[4], 'data')));
  return { helper, outcome: answer === 'allowed' ? outcomeOf((await started)[0]) : answer };
}

const ACTS = {
  enter: async (entrance) => (await askForHelper(entrance)).outcome,

  async dial(entrance, address, port) {
    const { helper } = await askForHelper(entrance);
    helper.stdio[4].write(`1 dial ${address} ${port} 30000\n`);
    return outcomeOf((await once(helper, 'message'))[0]);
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
    const socket = connect(LAUNCHER);
    socket.write('stopper\n');
    await once(socket, 'data');
    socket.write(line);
    return new Promise((resolve) => {
      const hungUp = () => resolve('hung up');
      socket.on('data', (answer) => resolve(JSON.parse(answer)));
      socket.on('error', hungUp).on('close', hungUp);
    });
  },
};

const [act, ...args] = JSON.parse(process.argv[2]);
process.stdout.write(JSON.stringify(await ACTS[act](...args)), () => process.exit());
