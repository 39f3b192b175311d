/** Shell completion, made from the commands' own definitions. Whatever is not a command, flag or choice is a file. */
import { Argument, type Command, type Option } from 'commander';
import { shellQuote } from '../../base/format.ts';
import { withExamples } from './options.ts';

const flagsOf = ({ long, short }: Option): string[] => [long, short].flatMap((flag) => flag ?? []);
const optionsOf = (command: Command): Option[] => command.createHelp().visibleOptions(command);
const commandsOf = (program: Command): Command[] => program.createHelp().visibleCommands(program);
const recordOf = (program: Command): Command =>
  program.commands.find((command) => command.name() === 'record') as Command;

function bashScript(program: Command): string {
  const commands = commandsOf(program);
  const offer = (pattern: string, words: readonly string[]): string =>
    `    ${pattern}) words=${shellQuote(words.join(' '))} ;;`;
  const flags = (command: Command): string[] => optionsOf(command).flatMap(flagsOf);
  const choices = commands.flatMap((command) => [
    ...optionsOf(command).flatMap(({ long, argChoices }) =>
      argChoices ? [offer(`${command.name()}:${long}:*`, argChoices)] : [],
    ),
    ...command.registeredArguments.flatMap(({ argChoices }) =>
      argChoices ? [offer(`${command.name()}:${command.name()}:*`, argChoices)] : [],
    ),
  ]);
  const cases = [
    ...choices,
    ...commands.map((command) => offer(`${command.name()}:*:-*`, flags(command))),
    offer('*:*:-*', [...flags(recordOf(program)), '--version']),
  ];
  return `_hotwarp() {
  local word=\${COMP_WORDS[COMP_CWORD]} words=
  case "\${COMP_WORDS[1]}:\${COMP_WORDS[COMP_CWORD-1]}:$word" in
${cases.join('\n')}
    *) [ "$COMP_CWORD" = 1 ] && words=${shellQuote(commands.map((command) => command.name()).join(' '))} ;;
  esac
  COMPREPLY=($(compgen -W "$words" -- "$word"))
}
complete -o default -F _hotwarp hotwarp
`;
}

function fishScript(program: Command): string {
  const quoted = (text: string): string => `'${text.replace(/['\\]/g, '\\$&')}'`;
  const optionLine = (condition: string, { long, short, required, argChoices, description }: Option): string => {
    const words = [`complete -c hotwarp -n ${quoted(condition)}`];
    if (long) words.push(`-l ${long.slice(2)}`);
    if (short) words.push(`-s ${short.slice(1)}`);
    if (argChoices) words.push(`-x -a ${quoted(argChoices.join(' '))}`);
    else if (required) words.push('-r');
    return [...words, `-d ${quoted(description)}`].join(' ');
  };
  const lines = commandsOf(program).flatMap((command) => [
    `complete -c hotwarp -n __fish_use_subcommand -a ${command.name()} -d ${quoted(command.description())}`,
    ...optionsOf(command).map((option) => optionLine(`__fish_seen_subcommand_from ${command.name()}`, option)),
  ]);
  return `${[...lines, ...optionsOf(recordOf(program)).map((option) => optionLine('__fish_use_subcommand', option))].join('\n')}\n`;
}

const SCRIPTS: Record<string, (program: Command) => string> = {
  bash: bashScript,
  zsh: (program) => `autoload -U +X bashcompinit && bashcompinit\n${bashScript(program)}`,
  fish: fishScript,
};

export function addCompletionCommand(program: Command): void {
  const command = program
    .command('completion')
    .description("print a script that completes hotwarp's commands and flags")
    .addArgument(new Argument('<shell>').choices(Object.keys(SCRIPTS)))
    .action((shell: string) => {
      process.stdout.write(SCRIPTS[shell](program));
    });
  withExamples(
    command,
    'hotwarp completion bash > ~/.local/share/bash-completion/completions/hotwarp',
    'hotwarp completion zsh > ~/.hotwarp.zsh    # source it after compinit',
    'hotwarp completion fish > ~/.config/fish/completions/hotwarp.fish',
  );
}
