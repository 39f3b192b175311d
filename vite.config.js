import { createHash } from 'node:crypto';
import { readdirSync, readFileSync } from 'node:fs';

const page = {
  outDir: 'dist/page',
  target: 'es2023',
  lib: {
    entry: 'src/viewer/page/main.tsx',
    formats: ['iife'],
    name: 'hotwarp',
    fileName: () => 'page.js',
    cssFileName: 'page',
  },
};

/** What derived tables depend on. Those that other code has stored are computed again. */
const DERIVING_FOLDERS = ['analysis', 'profile', 'gpu', 'binary', 'base'];

const analysisDigest = {
  name: 'analysis-digest',
  generateBundle() {
    const sources = DERIVING_FOLDERS.flatMap((folder) =>
      readdirSync(`src/${folder}`, { recursive: true }).map((path) => `src/${folder}/${path}`),
    );
    const hash = createHash('sha256');
    for (const path of [...sources.filter((source) => source.endsWith('.ts')).sort(), 'package.json'])
      hash.update(readFileSync(path));
    this.emitFile({ type: 'asset', fileName: 'analysis-digest.txt', source: hash.digest('hex') });
  },
};

// Loaded one by one, the command's modules take longer than most commands do.
const command = {
  outDir: 'dist/command',
  target: 'node20',
  ssr: 'src/cli/main.ts',
  assetsDir: '',
  ssrEmitAssets: true,
};

export default ({ mode }) => ({
  logLevel: 'warn',
  build: mode === 'command' ? command : page,
  plugins: mode === 'command' ? [analysisDigest] : [],
});
