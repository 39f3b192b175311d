import { existsSync } from 'node:fs';
import { resolve } from 'node:path';
import { type Command, Option } from 'commander';
import { HotwarpError } from '../../base/errors.ts';
import { repeatable } from '../../base/option-values.ts';
import { withExamples } from './options.ts';

async function startServer(profile: string | undefined, { sourceRoot }: { sourceRoot?: string[] }): Promise<void> {
  if (profile !== undefined && !existsSync(profile))
    throw new HotwarpError(`${profile} does not exist. Leave it out to follow the newest profile of the workspace.`);
  if (process.stdin.isTTY) throw new HotwarpError('lsp is for an editor to start. docs/editors.md has the set-up.');
  const { serve } = await import('../../lsp/server.ts');
  serve({ profile: profile && resolve(profile), sourceRoots: sourceRoot });
}

export function addLspCommand(program: Command): void {
  const command = program
    .command('lsp')
    .description('serve shares, findings and stalls to an editor, as a language server')
    .argument('[profile]', 'show this one, in place of the newest in the workspace')
    .option('--source-root <folder>', 'look here for source files that the profile lacks (may be repeated)', repeatable)
    // Clients add these two flags unasked. vscode-languageserver reads --clientProcessId itself.
    .addOption(new Option('--stdio').hideHelp())
    .addOption(new Option('--clientProcessId <pid>').hideHelp())
    .action(startServer);
  withExamples(command, 'hotwarp lsp', 'hotwarp lsp app-1.hotwarp');
}
