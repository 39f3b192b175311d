// Runs each program bare and through the installed command, and compares all that it and its parent can observe.

import { readFileSync, symlinkSync } from 'node:fs';
import { constants } from 'node:os';
import { join } from 'node:path';
import { beforeAll, describe, expect, test } from 'vitest';
import { ROOT } from '../support/examples.js';
import { FAKE_ENV } from '../support/fake-cuda.js';
import { reportOf, run, scratchFolder } from '../support/run.js';
import { FAKES, hasFakes, pythons } from '../support/tools.js';

const { SIGCONT, SIGHUP, SIGINT, SIGPIPE, SIGQUIT, SIGSEGV, SIGTERM, SIGTSTP, SIGUSR1, SIGWINCH } = constants.signals;
const REAL_TIME = 34;
/** docs/recording.md lists these. */
const ADDED_VARIABLES =
  /^variable (HOTWARP_\w+|LD_PRELOAD|ASAN_OPTIONS|(CUDA|NVTX)_INJECTION64_PATH|OPENCL_LAYERS|OCL_ICD_FILENAMES|ACC_PROFLIB|NCCL_PROFILER_PLUGIN|_)=.*\n/gm;

/** Other cases read their profiles in this process meanwhile, and DuckDB opens files without close-on-exec. */
const CLOSE_STRAYS = 'for n in $(ls /proc/$$/fd); do ((n < 3)) || exec {n}<&-; done';

/** Scripts for bash. $H is nothing or the command, $O is test/programs/observer.cpp, and `job` runs job.py. */
const CASES = {
  'arguments that are not UTF-8': String.raw`$H $O arguments $'caf\xe9' $'\xff\xfe' '' ' ' -- -f $'a\nb' '*'`,
  'variables that are not UTF-8': String.raw`X=$'caf\xe9' $H $O variables`,
  'variables that a shell would drop, change or add': `env -u PWD -u SHLVL a.b=1 'BASH_FUNC_f%%=() { :; }' IFS=x OPTIND=7 PS1= EMPTY= $H $O variables`,
  'variables of 300 kB': `export A=$(printf %100000s) B=$(printf %100000s) C=$(printf %100000s); $H $O variables | grep ' [ABC]=' | cksum`,
  'a working folder with a Latin-1 name': String.raw`mkdir -p $'caf\xe9' && cd $'caf\xe9' && $H $O folder`,
  'a program with a Latin-1 name': String.raw`ln -sf $O $'caf\xe9.bin' && $H ./$'caf\xe9.bin' threads`,
  'a script with no #! line': `echo 'echo $0 $1' > script; chmod +x script; $H ./script word`,
  'limits, umask and priority': 'ulimit -Sn 300 -Ss 4000 -Sc 0; umask 027; nice -n 3 $H $O limits',
  'a limit on addresses': 'ulimit -v 8000000; $H $O limits cuda',
  'ignored signals': `$O ignore:${SIGINT} ignore:${SIGPIPE} ignore:${SIGUSR1} ignore:40 then $H $O signals`,
  'blocked signals': `$O block:${SIGTERM} block:${SIGUSR1} block:41 then $H $O signals`,
  'no handler, timer or thread after a while': '$H $O compute:300 sleep:100 signals threads',
  'descriptors, low and high': '$O open-at:3 open-at:9 open-at:10 open-at:255 open-at:700 then $H $O descriptors',
  'both ends of a pipe': '$O open-pipe then $H $O descriptors',
  'a closed standard input': '$H $O descriptors <&-',
  'non-blocking and blocking pipes': 'true | $O non-blocking:0 then $H $O sleep:500 descriptors 2>&1 | cat',
  "make's jobserver": String.raw`printf 'all:\n\t+@$(H) make -s -f Makefile inner\ninner:\n\t@echo $(filter -j%%,$(MAKEFLAGS))\n' > Makefile; make -s -j3`,
  'standard input, which it alone reads': "printf 'a\\nb\\n' | { $H sh -c 'read line; echo $line'; cat; }",
  'the end of its output': `job read-to-end 0 $H sh -c 'echo ready; echo last; exec >&-; read line'`,
  'a reader that has gone': 'set -o pipefail; $H yes | head -1',
  'the lowest descriptor': '$H $O reuse-descriptor:600',
  'the lowest descriptor, beside the collector': '$H $O cuda reuse-descriptor:1000',
  'the process group': 'GROUP=$(ps -o pgid= $$) $H $O group',
  'fork and wait': '$H $O compute:200 fork',
  'fork in Python 3.12': `$H ${pythons[2]} -W error -c 'import os, time; time.sleep(0.3); os.fork() or os._exit(0); print(os.wait()[1])'`,
  unshare: '$H $O compute:200 unshare',
  'the last thread ends': '$H $O leave-to-thread',
  'the last thread ends, beside the collector': '$H $O cuda leave-to-thread',
  ThreadSanitizer: '$H setarch -R $O-tsan read-on-two-threads exit:7',
  'ThreadSanitizer, beside the collector': '$H setarch -R $O-tsan cuda read-on-two-threads exit:7',
  'an exit status': 'job wait 0 $H $O exit:201',
  ...Object.fromEntries(
    [SIGQUIT, SIGSEGV, SIGUSR1, SIGPIPE].map((signal) => [
      `death by signal ${signal}`,
      `job wait 0 $H $O raise:${signal}`,
    ]),
  ),
  'death by a real-time signal': `{ $H $O raise:${REAL_TIME}; } 2>/dev/null`,
  ...Object.fromEntries(
    [
      ...[SIGTERM, SIGINT, SIGHUP, SIGUSR1, REAL_TIME].map((signal) => ['to-group', signal]),
      ...[SIGTERM, SIGINT, SIGWINCH, SIGTSTP].map((signal) => ['to-process', signal]),
      ['thrice-to-group', SIGINT],
      ['to-each', SIGTERM],
      ['ctrl-c', SIGINT],
    ].map(([scenario, signal]) => [`signal ${signal}, ${scenario}`, `job ${scenario} ${signal} $H $O count:${signal}`]),
  ),
  'a hangup under nohup': `job to-group ${SIGHUP} nohup $H $O count:${SIGUSR1}`,
  'being stopped and continued': `job stop ${SIGTSTP} $H $O count:${SIGCONT}`,
  "the terminal's modes": `job terminal 0 $H sh -c 'stty -echo; echo ready; read line; test -t 0 -a -t 1 -a -t 2 && echo terminal'`,
};

describe.skipIf(!hasFakes)('bare and recorded are alike', () => {
  const tools = scratchFolder();
  const observer = join(FAKES, 'observer');

  beforeAll(async () => {
    // As npm installs it.
    const { bin } = JSON.parse(readFileSync(join(ROOT, 'package.json'), 'utf8'));
    symlinkSync(join(ROOT, bin.hotwarp), join(tools, 'hotwarp'));
  });

  async function observe(script, cwd, command) {
    const job = `job() { python3 "${join(ROOT, 'test/programs/job.py')}" "$@"; }`;
    const env = { ...FAKE_ENV, PATH: `${tools}:${process.env.PATH}`, O: observer, H: command };
    const { stdout, ...rest } = await run(['bash', '-c', `${CLOSE_STRAYS}; ${job}; ${script}; exit $?`], {
      cwd,
      env,
      timeout: 60_000,
    });
    return { stdout: stdout.replace(ADDED_VARIABLES, '').replace(/^variable H=.*\n/m, ''), ...rest };
  }

  async function compare(script, command) {
    const [cwd, profile] = [scratchFolder(), join(scratchFolder(), 'p')];
    const bare = await observe(script, cwd, '');
    expect(await observe(script, cwd, `${command} -q -o ${profile}`)).toEqual(bare);
    expect(bare.stderr).toBe('');
    expect((await reportOf(profile)).completeness.ended).not.toBe('unknown');
  }

  test.concurrent.for(Object.entries(CASES))('%s', ([, script]) => compare(script, 'hotwarp'));

  const inherited = ['ignored signals', 'blocked signals', 'descriptors, low and high', 'variables that are not UTF-8'];
  test.for(inherited)('%s, where sh is bash', (name) => compare(CASES[name], `bash --posix ${tools}/hotwarp`));

  test("a descriptor of ours that would survive exec is not the program's", async () => {
    const recording = `import('${join(ROOT, 'dist/index.js')}').then(({ record }) => record(['${observer}', 'descriptors']))`;
    const command = [observer, 'open-at:700', 'then', process.execPath, '-e', recording];
    const { stdout } = await run(command, { cwd: scratchFolder(), env: FAKE_ENV });
    expect(stdout.match(/(?<=descriptor )\d+/g)).toEqual(['0', '1', '2']);
  });

  const withoutFirstStage = ['arguments that are not UTF-8', 'variables that are not UTF-8', "make's jobserver"];
  test.for(withoutFirstStage)('%s, through node', (name) =>
    compare(CASES[name], `node ${join(ROOT, 'bin/hotwarp.js')}`),
  );
});
