/** Asks the inspecting process for one inspection at a time. It is started when first needed, and again if it dies. */

import { type ChildProcess, fork } from 'node:child_process';
import { packageFile } from '../../base/package-files.ts';
import type { Watched } from './definitions.ts';
import type { Inspection, InspectionOrder } from './inspector.ts';

export interface InspectorRequest {
  watched: Watched;
  order: InspectionOrder;
  /** All that is still being watched. The rest may be forgotten. */
  ids: number[];
}

export interface InspectorAnswer {
  inspection?: Inspection;
  error?: string;
}

export class InspectorClient {
  private child?: ChildProcess;
  private onAnswer?: (answer: InspectorAnswer) => void;

  ask(request: InspectorRequest): Promise<InspectorAnswer> {
    this.child ??= this.start();
    this.child.send(request);
    return new Promise((resolve) => {
      this.onAnswer = resolve;
    });
  }

  close(): void {
    this.child?.kill();
  }

  private start(): ChildProcess {
    const child = fork(packageFile('dist/standby/top/inspector-process.js'), {
      // The terminal's signals are for us alone.
      detached: true,
      stdio: 'ignore',
      serialization: 'advanced',
      execArgv: process.execArgv.filter((option) => option === '--disable-wasm-trap-handler'),
    });
    const fail = (error: string): void => {
      if (this.child !== child) return;
      this.child = undefined;
      child.kill();
      this.onAnswer?.({ error });
    };
    return child
      .on('message', (answer: InspectorAnswer) => this.onAnswer?.(answer))
      .on('error', ({ message }) => fail(message))
      .on('exit', () => fail('the analysing process has ended'));
  }
}
