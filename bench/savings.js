// Prints each fault's estimated saving beside the one that its mended form made, from the saved H100 recordings.

import { FAULTS } from '../test/support/deep-expectations.js';
import { fixture } from '../test/support/fixtures.js';
import { formOf, KERNEL_FAULTS } from '../test/support/model-expectations.js';
import { reportOf } from '../test/support/run.js';

const workNs = ({ ranges }) => ranges.find(({ name }) => name === 'work').totalNs;
const printRow = (rule, unitNs, ...figures) =>
  console.log(`| \`${rule}\` | ${figures.map((ns) => (ns / unitNs).toFixed(1)).join(' | ')} |`);

console.log('Of a launch, in microseconds:');
const { kernels } = await reportOf(fixture('kernel-faults'));
for (const [rule, name] of Object.entries(KERNEL_FAULTS)) {
  const [slow, mended] = ['Slow', 'Mended'].map((form) => formOf(kernels, name, form));
  printRow(rule, 1e3, slow.meanNs, slow.model.opportunities[0].savedShare * slow.meanNs, slow.meanNs - mended.meanNs);
}

console.log('Of the run, in milliseconds:');
for (const rule of [...FAULTS.filter((own) => !KERNEL_FAULTS[own]), 'off-critical-path']) {
  const [slow, mended] = await Promise.all(['slow', 'mended'].map((form) => reportOf(fixture(`${form}-${rule}`))));
  const { savingNs } = slow.findings.find((finding) => finding.rule === rule) ?? slow.findings[0];
  printRow(rule, 1e6, workNs(slow), savingNs, workNs(slow) - workNs(mended));
}
