// From a PyTorch trace to a saved profile, and to a printed summary, beside pandas. Usage: import.js [megabytes...]
// PYTHON names a Python with pandas. The peer runs only up to 500 MB, since it holds the whole trace.
import { closeSync, openSync, rmSync, writeSync } from 'node:fs';
import { join } from 'node:path';
import { HOTWARP } from '../test/support/examples.js';
import { stepEvents } from '../test/support/pytorch-trace.js';
import { scratchFolder } from '../test/support/run.js';
import { PYTHON, timeWithMemory, verdict } from './measure.js';

const MOST_OVER_PANDAS = { import: 0.4, report: 0.45 };
const MOST_MEGABYTES = 500;
const MOST_MEGABYTES_OF_HUGE_REPORT = 1000;

const PANDAS = `import json, sys, pandas
events = pandas.DataFrame(json.load(open(sys.argv[1]))["traceEvents"])
print(events[events.cat == "kernel"].groupby("name").dur.agg(["count", "sum", "mean"]).nlargest(10, "sum"))`;

/** Indented as PyTorch writes it. */
function writeTrace(path, bytes) {
  const file = openSync(path, 'w');
  let written = writeSync(file, '{"schemaVersion": 1, "traceEvents": [\n');
  for (let step = 0; written < bytes; step++)
    written += writeSync(file, `${step ? ',' : ''}${stepEvents(step, 400).map(indented).join(',\n')}`);
  writeSync(file, ']}');
  closeSync(file);
}

function indented({ args, ...event }) {
  const fields = (object) => JSON.stringify(object).slice(1, -1).replaceAll('":', '": ').replaceAll(',"', ', "');
  return `  {\n    ${fields(event)}${args ? `,\n    "args": {\n      ${fields(args)}\n    }` : ''}\n  }`;
}

for (const size of process.argv.length > 2 ? process.argv.slice(2).map(Number) : [300, 3000]) {
  const folder = scratchFolder();
  const path = join(folder, 'trace.json');
  writeTrace(path, size * 1e6);
  console.log(`${size} MB`);
  const pandas = size <= 500 ? await timeWithMemory('pandas', [PYTHON, '-c', PANDAS, path]) : undefined;
  const commands = { import: [path, '-o', join(folder, 'trace.hotwarp')], report: [path] };
  for (const [name, args] of Object.entries(commands)) {
    const { seconds, megabytes } = await timeWithMemory(name, [...HOTWARP, name, ...args]);
    verdict('megabytes', megabytes, pandas || name === 'import' ? MOST_MEGABYTES : MOST_MEGABYTES_OF_HUGE_REPORT);
    if (pandas) verdict('time over pandas', seconds / pandas.seconds, MOST_OVER_PANDAS[name]);
  }
  rmSync(folder, { recursive: true });
}
