import type { JSX } from 'preact';
import { useLayoutEffect, useState } from 'preact/hooks';
import { RECORDING_SWITCHES, type RecordingRequest, type RecordingSwitch } from '../../../protocol/session.ts';
import { amend, route } from '../../state/route.ts';
import { useUrlToggles } from '../../state/url-state.ts';

const SWITCH_WORDS: Record<RecordingSwitch, [label: string, note: string]> = {
  deep: ['Deep analysis', 'SASS metrics and hardware counters of each kernel'],
  instrument: ['Probes', 'lines without access to hardware counters, and for OpenCL'],
  unifiedMemory: ['Unified memory', 'page faults and migrations of managed memory'],
  openacc: ['OpenACC', 'its regions, as ranges'],
  concurrentKernels: ['Concurrent kernels', 'without it, they run one at a time'],
  host: ['Host sampling', 'what the CPU does while the GPU waits'],
};

type TextField = Exclude<keyof RecordingRequest, 'switches'>;

const ON_AT_FIRST: RecordingSwitch[] = ['unifiedMemory', 'openacc', 'concurrentKernels', 'host'];

interface Props {
  folder: string;
  isBusy: boolean;
  onSubmit: (request: RecordingRequest) => void;
}

/** Variables may be secrets, so they stay in this tab and out of links. */
function useEnvironment(): [string, (text: string) => void] {
  const [text, setText] = useState(() => sessionStorage.getItem('environment') ?? '');
  useLayoutEffect(() => sessionStorage.setItem('environment', text), [text]);
  return [text, setText];
}

/** The URL holds the rest of what is typed. A link only fills the form in: nothing but the button starts a program. */
export function RecordForm({ folder: serverFolder, isBusy, onSubmit }: Props): JSX.Element {
  const [switched, toggle] = useUrlToggles('switched');
  const { program = '', arguments: words = '', folder = serverFolder } = route.value;
  const [environment, setEnvironment] = useEnvironment();
  const switches = Object.fromEntries(
    RECORDING_SWITCHES.map((name) => [name, ON_AT_FIRST.includes(name) !== switched.has(name)]),
  ) as RecordingRequest['switches'];
  const filled = { program, arguments: words, folder, environment, switches };
  const fieldProps = (
    name: TextField,
  ): { value: string; spellcheck: boolean; onInput: (event: { currentTarget: { value: string } }) => void } => ({
    value: filled[name],
    spellcheck: false,
    onInput: ({ currentTarget: { value } }) =>
      name === 'environment'
        ? setEnvironment(value)
        : amend({ view: 'record', [name]: value || (name === 'folder' ? '' : undefined) }),
  });
  const submit = (event: Event): void => {
    event.preventDefault();
    onSubmit(filled);
  };
  return (
    <form onSubmit={submit}>
      <label>
        Program
        <input required placeholder="./app or python" {...fieldProps('program')} />
      </label>
      <label>
        Arguments
        <input placeholder={'--size 4096 "two words"'} {...fieldProps('arguments')} />
      </label>
      <label>
        Folder
        <input {...fieldProps('folder')} />
      </label>
      <label>
        Environment
        <textarea
          rows={Math.max(2, environment.split('\n').length)}
          placeholder="NAME=VALUE, one on each line"
          {...fieldProps('environment')}
        />
      </label>
      {RECORDING_SWITCHES.map((name) => (
        <label key={name} class="switch">
          <input type="checkbox" checked={filled.switches[name]} onChange={() => toggle(name)} />
          <span>
            {SWITCH_WORDS[name][0]} <span class="dim">· {SWITCH_WORDS[name][1]}</span>
          </span>
        </label>
      ))}
      <button type="submit" class="primary" disabled={isBusy}>
        Record
      </button>
    </form>
  );
}
