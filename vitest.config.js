/** These measure real programs on the CPU, so nothing else may run beside them. */
const MEASURING = ['host', 'opencl', 'opencl-advice'].map((name) => `test/collector/${name}.test.js`);

// Node loads the build faster than vitest's own loader does.
const common = { testTimeout: 240_000, hookTimeout: 240_000, server: { deps: { external: [/\/dist\//] } } };

export default {
  test: {
    globalSetup: 'test/support/global-setup.js',
    projects: [
      // Most of the time goes into child processes, so more workers would gain nothing.
      {
        test: {
          ...common,
          name: 'shared',
          include: ['test/**/*.test.js'],
          exclude: MEASURING,
          maxWorkers: 2,
          // Each worker loads and optimises the build once, so a test must leave its process as it found it.
          isolate: false,
          restoreMocks: true,
          unstubEnvs: true,
          sequence: { groupOrder: 1 },
        },
      },
      { test: { ...common, name: 'alone', include: MEASURING, maxWorkers: 1, sequence: { groupOrder: 2 } } },
    ],
  },
};
