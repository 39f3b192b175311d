/** What PTX says of how it was built. Registers and spills are settled only when it is assembled. */

import { HotwarpError } from '../../base/errors.ts';
import type { KernelBuild } from '../code/build.ts';

const TARGET = /^[ \t]*\.target\s+sm_(\d+)([af]?)(.*)$/m;

export function ptxTarget(text: string): { architecture: number; suffix: string } | undefined {
  const target = /^(\xef\xbb\xbf)?[ \t]*\.version\s/m.test(text) ? TARGET.exec(text) : null;
  return target ? { architecture: Number(target[1]), suffix: target[2] } : undefined;
}

export function ptxBuildOf(body: string, debug: boolean): KernelBuild {
  const arithmetic = body.match(/\b(add|sub|mul|fma)(\.r[nzmp])?(\.ftz)?\.f32/g) ?? [];
  const flushToZero = arithmetic.length > 0 ? arithmetic.every((text) => text.includes('.ftz')) : undefined;
  const preciseDivision = /\b(div|sqrt|rcp)\.rn(\.ftz)?\.f32/.test(body);
  const limit = /\.maxnreg\s+(\d+)/.exec(body)?.[1];
  return {
    debug,
    lineInfo: /^[ \t]*\.loc\s/m.test(body),
    registerLimit: limit === undefined ? undefined : Number(limit),
    fp64InFp32: /\bcvt(\.ftz)?\.f64\.f32/.test(body) && /\bcvt\.r[nzmp](\.ftz)?\.f32\.f64/.test(body),
    preciseDivision,
    flushToZero,
    fastMath: flushToZero && !preciseDivision,
    inferred: ['fp64InFp32', 'fastMath'],
  };
}

export function ptxKernels(bytes: Uint8Array): { symbol: string; build: KernelBuild; files: string[] }[] {
  const text = new TextDecoder().decode(bytes);
  const debug = /\bdebug\b/.test(TARGET.exec(text)?.[3] ?? '');
  const files = [...text.matchAll(/^[ \t]*\.file\s+\d+\s+"(.*?)"/gm)].map(([, path]) => path);
  return text.split(/(?=\.(?:entry|func)\s)/).flatMap((body) => {
    const symbol = /^\.entry\s+([\w$%]+)/.exec(body)?.[1];
    if (!symbol || /^[^{]*;/.test(body)) return [];
    if (body.split('{').length > body.split('}').length || !body.includes('}'))
      throw new HotwarpError(`The PTX is cut off in ${symbol}`);
    return [{ symbol, build: ptxBuildOf(body, debug), files }];
  });
}
