/** Places in the host's code. */
import { baseName } from '../../base/format.ts';

/** The user's own function on a stack, with its line where known, or failing that the nearest library's. */
export interface Site {
  function?: string;
  file?: string;
  line?: number;
}

/** Where the GPU work of one kernel, or the calls of one function, came from. */
export interface CallSite extends Site {
  /** PyTorch's, such as "aten::linear" or "AddmmBackward0". */
  operator?: string;
  /** The site's share of that kernel's or function's time. It is an estimate, since the stacks of frequent calls are sampled. */
  share: number;
}

/** "load (app.cpp:12)". */
export function siteText({ function: name, file, line }: Site): string {
  const place = file && line ? `${baseName(file)}:${line}` : undefined;
  if (!name || name === '<module>') return place ?? name ?? 'an unknown place';
  return place ? `${name} (${place})` : name;
}

/** Names a site by its operator, and leaves out the framework's own function where the user's is not known. */
export function callSiteText(site: Omit<CallSite, 'share'>): string {
  if (!site.operator) return siteText(site);
  return site.file ? `${site.operator} from ${siteText(site)}` : site.operator;
}
