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

// Loaded one by one, the command's modules take longer than most commands do.
const command = { outDir: 'dist/command', target: 'node20', ssr: 'src/cli/main.ts', assetsDir: '' };

export default ({ mode }) => ({ logLevel: 'warn', build: mode === 'command' ? command : page });
