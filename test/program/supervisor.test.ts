// The real supervisor, over a small program that beats as the agent does and then misbehaves.
import { spawn } from 'node:child_process';
import { once } from 'node:events';
import { existsSync, mkdtempSync, readFileSync, rmSync, writeFileSync } from 'node:fs';
import { tmpdir } from 'node:os';
import { join } from 'node:path';
import { describe, expect, it, type TestContext } from 'vitest';
import { REPO, run } from '../support/run.js';
import { skipLoudly } from '../support/skip.js';
import { waitFor } from '../support/wait-for.js';

const SUPERVISE = [join(REPO, `dist/nsprobe-helper-linux-${process.arch}`), 'supervise'];

/** The second agent prints how the first ended, and stops. */
const agentThat = (misbehaves: string) => `
  const fs = require('fs'), folder = process.env.NSPROBE_STATE_DIR;
  if (fs.existsSync(folder + '/ending')) {
    console.log(fs.readFileSync(folder + '/ending', 'utf8').split(' ')[0]);
    process.exit(0);
  }
  let beats = 0;
  const file = fs.openSync(folder + '/beat', 'r+'), beat = () => fs.writeSync(file, String(++beats), 0);
  const sleep = (ms) => Atomics.wait(new Int32Array(new SharedArrayBuffer(4)), 0, 0, ms);
  beat();
  ${misbehaves}`;

function environment({ onTestFinished }: TestContext, more = {}) {
  const folder = mkdtempSync(join(tmpdir(), 'nsprobe-state-'));
  onTestFinished(() => rmSync(folder, { recursive: true }));
  return { NSPROBE_STATE_DIR: folder, NSPROBE_FREEZE_SECONDS: '1', ...more };
}

const supervise = (script: string, env: NodeJS.ProcessEnv) =>
  run([...SUPERVISE, process.execPath, '-e', script], { env, allowFailure: true });

const isLinux = process.platform === 'linux';
describe
  .skipIf(skipLoudly("the supervisor's tests", !isLinux && 'Linux is needed'))
  .concurrent('the supervisor', () => {
    it.for([
      ['freeze', 'for (;;);'],
      ['freeze', 'sleep();'],
      ['stopped', "process.kill(process.pid, 'SIGSTOP');"],
      ['crash', 'process.abort();'],
      ['crash', "throw new Error('bug');"],
      ['killed', "process.kill(process.pid, 'SIGKILL');"],
      ['killed', "process.kill(process.pid, 'SIGHUP'); sleep();"],
      ['crash', "process.kill(process.pid, 'SIGILL'); sleep();"],
      ['memory', 'for (const kept = []; kept.length < 500; beat(), sleep(5)) kept.push(Buffer.alloc(2 ** 20, 1));'],
    ])('replaces an agent, and tells the next "%s", for: %s', async ([cause, code], context) => {
      const env = environment(context, { NSPROBE_MEMORY_LIMIT: String(128 * 2 ** 20) });
      expect(await supervise(agentThat(code!), env)).toMatchObject({ code: 0, stdout: `${cause!}\n` });
    });

    it('leaves an agent that is busy, and beats', async (context) => {
      const busy = 'while (process.cpuUsage().user < 1.5e6) { for (let i = 0; i < 1e7; i++); beat(); }';
      expect(await supervise(agentThat(busy), environment(context))).toMatchObject({ code: 0, stdout: '' });
    });

    it('leaves an agent that is starved of CPU, however long it goes without a beat', async (context) => {
      const cpu = /Cpus_allowed_list:\s+(\d+)/.exec(readFileSync('/proc/self/status', 'utf8'))![1]!;
      const starved = `
      require('child_process').execFileSync('taskset', ['-pc', '${cpu}', String(process.pid)]);
      const rival = require('child_process').spawn('timeout', ['20', 'sh', '-c', 'while :; do :; done']);
      require('os').setPriority(19);
      beat();
      for (const until = Date.now() + 2500; Date.now() < until; );
      beat();
      rival.kill();`;
      const spendsUnderASecond = { ...environment(context), NSPROBE_FREEZE_SECONDS: '2' };
      expect(await supervise(agentThat(starved), spendsUnderASecond)).toMatchObject({ code: 0, stdout: '' });
    });

    it('leaves an agent that waits for its log to be read', async (context) => {
      const env = environment(context);
      const logs = agentThat('fs.writeSync(1, Buffer.alloc(2 ** 17)); fs.writeFileSync(folder + "/done", "");');
      const slowReader = '"$@" | { sleep 3; cat >/dev/null; }';
      await run(['sh', '-c', slowReader, 'sh', ...SUPERVISE, process.execPath, '-e', logs], { env });
      expect(['done', 'ending'].map((name) => existsSync(join(env.NSPROBE_STATE_DIR, name)))).toEqual([true, false]);
    });

    it('passes SIGTERM on, and ends as the agent does', async (context) => {
      const script = agentThat(
        "process.on('SIGTERM', () => process.exit(7)); setInterval(beat, 50); console.log('up');",
      );
      const env = { ...process.env, ...environment(context) };
      const supervisor = spawn(SUPERVISE[0]!, ['supervise', process.execPath, '-e', script], { env });
      await once(supervisor.stdout, 'data');
      supervisor.kill('SIGTERM');
      expect(await once(supervisor, 'exit')).toEqual([7, null]);
    });

    it('takes the agent with it when it is killed', async (context) => {
      const script = agentThat('setInterval(beat, 50); setTimeout(process.exit, 90_000); console.log(process.pid);');
      const env = { ...process.env, ...environment(context) };
      const supervisor = spawn(SUPERVISE[0]!, ['supervise', process.execPath, '-e', script], { env });
      await once(supervisor.stdout, 'data');
      supervisor.kill('SIGKILL');
      await waitFor("the agent's output to close", () => supervisor.stdout.resume().closed);
      expect(supervisor.signalCode).toBe('SIGKILL');
    });

    it('ends with an agent that never starts, and after 20 that die young', async (context) => {
      expect((await supervise('process.exit(2)', environment(context))).code).toBe(2);
      const diesYoung = ['sh', '-c', 'echo 1 1<>"$NSPROBE_STATE_DIR/beat"; echo; exit 1'];
      const { code, stdout, stderr } = await run([...SUPERVISE, ...diesYoung], {
        env: environment(context),
        allowFailure: true,
      });
      expect([code, stdout.length, stderr]).toEqual([1, 20, expect.stringContaining('20 agents in a row')]);
    });

    it('tells kubelet whether the agent beats', async (context) => {
      const [beats, frozen] = [environment(context), environment(context)];
      const beatFile = (env: typeof beats) => join(env.NSPROBE_STATE_DIR, 'beat');
      let count = 1;
      for (const env of [beats, frozen]) writeFileSync(beatFile(env), '1');
      const timer = setInterval(() => writeFileSync(beatFile(beats), String(++count), { flag: 'r+' }), 100);
      const awaitBeat = (env: NodeJS.ProcessEnv) => run([SUPERVISE[0]!, 'await-beat'], { env, allowFailure: true });
      const results = await Promise.all([beats, frozen, { NSPROBE_STATE_DIR: '' }].map(awaitBeat));
      clearInterval(timer);
      const stderr = expect.stringContaining('has not turned for 10 s') as string;
      expect(results).toMatchObject([{ code: 0 }, { code: 1, stderr }, { code: 0 }]);
    });

    it('tells kubelet whether the agent is ready, and waits for one that is starting', async (context) => {
      const answerTo = async (beat: string, later = beat) => {
        const env = environment(context);
        const write = (text: string) => writeFileSync(join(env.NSPROBE_STATE_DIR, 'beat'), text);
        if (beat) write(beat);
        const result = run([SUPERVISE[0]!, 'await-ready'], { env, allowFailure: true });
        setTimeout(() => write(later), 300);
        return (await result).stderr + String((await result).code);
      };
      const unready = [answerTo(''), answerTo('9 it cannot write\n'), answerTo('1 why\n ready\n')];
      const ready = [answerTo('10 ready\nready\n'), answerTo('', '1 ready\n'), answerTo('1 why\n', '2 ready\n')];
      expect(await Promise.all([...unready, ...ready])).toEqual([
        ...['it has not started', 'it cannot write', 'why'].map((why) => `nsprobe: the agent is not ready: ${why}\n1`),
        '0',
        '0',
        '0',
      ]);
    });

    it('becomes the command without a folder, and names a folder that it cannot use', async () => {
      const { stdout } = await supervise('console.log(process.ppid)', { NSPROBE_STATE_DIR: undefined });
      expect(Number(stdout)).toBe(process.pid);
      const stderr = expect.stringContaining('/missing (No such file or directory): NSPROBE_STATE_DIR') as string;
      expect(await supervise('', { NSPROBE_STATE_DIR: '/missing' })).toMatchObject({ code: 4, stderr });
    });
  });
