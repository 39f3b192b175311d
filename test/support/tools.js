// Finds the tools that some tests need. Without one they are skipped, except in CI.

import { existsSync, readdirSync } from 'node:fs';
import { join } from 'node:path';
import { findCudaTool } from '../../dist/base/search-paths.js';
import { findCupti } from '../../dist/record/cupti-search.js';
import { ROOT } from './examples.js';

export const TOOLS = join(ROOT, '.tools');
/** Built once for all test files. */
export const FAKES = join(TOOLS, 'fakes');
export const FAKE_CUPTI_SOURCES = readdirSync(join(ROOT, 'test/fakes/cupti'))
  .filter((name) => name.endsWith('.cpp'))
  .map((name) => join(ROOT, 'test/fakes/cupti', name));
export const CACHE = join(TOOLS, 'cache');
/** For tests that compile a collector of their own, which this makes 40% quicker. */
export const UNOPTIMISED = { HOTWARP_CXXFLAGS: `${process.env.HOTWARP_CXXFLAGS ?? ''} -O0` };

function required(name, found) {
  if (!found && process.env.CI) throw new Error(`CI needs ${name}.`);
  return found;
}

const env = {
  ...process.env,
  PATH: [process.env.PATH, join(TOOLS, 'nvcc/bin'), join(TOOLS, 'cuda13/bin')].join(':'),
};
const headersAt = (root) => findCupti({ HOTWARP_CUPTI: root }).headers;

export const nvcc = required('nvcc', findCudaTool('nvcc', env));
export const nvdisasm = required('nvdisasm', findCudaTool('nvdisasm', env));
export const cuptiHeaders = required("CUPTI's headers", findCupti(env).headers ?? headersAt(join(TOOLS, 'nvcc')));
export const cupti12Headers = required("CUPTI 12's headers", headersAt(join(TOOLS, 'cuda12')));
export const hasFakes = Boolean(cuptiHeaders) && existsSync('/proc/self');
export const hasOpenCl =
  hasFakes && required('PoCL', existsSync('/etc/OpenCL/vendors/pocl.icd') && existsSync('/usr/include/CL/cl.h'));
const inTools = (name, path) => required(name, existsSync(join(TOOLS, path)) && join(TOOLS, path));
/** The folder of NVIDIA's OpenCL loader, which has no layers. */
export const layerlessLoader = inTools("NVIDIA's OpenCL loader", 'cuda13/targets/x86_64-linux/lib');
/** The roots of further toolkits: CUDA 12.9, which knows Volta, and the oldest and newest CUPTI that are supported. */
export const cuda12 = inTools('CUDA 12', 'cuda12');
export const oldestCupti = inTools('CUPTI 12.1', 'cupti-oldest');
export const newestCupti = inTools('CUPTI 13.2', 'cupti-newest');
export const nvprof = inTools('nvprof', 'nvprof/bin/nvprof');
export const pythons = ['3.10', '3.11', '3.12', '3.13', '3.14'].map((version) =>
  inTools(`Python ${version}`, `python${version}/bin/python`),
);
/** HOTWARP_TEST_PYTHON names another, to try another version of PyTorch. */
export const pythonWithTorch = process.env.HOTWARP_TEST_PYTHON ?? inTools('PyTorch', 'pytorch/bin/python');
