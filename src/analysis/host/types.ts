/** What the program's threads did on the CPU. */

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
  /** Of that kernel's or function's time. An estimate, since the stacks of frequent calls are sampled. */
  share: number;
}

export interface SiteTime extends CallSite {
  name: string;
  isUsers?: boolean;
}

export interface OperatorTime {
  name: string;
  kernelTimeNs: number;
}

/** Kernel time by where it was launched. */
export interface Origins {
  /** Of all kernel time, what is tied to an operator or to the user's own code. */
  knownShare: number;
  operators: OperatorTime[];
  sites: (Site & { kernelTimeNs: number })[];
}

export interface ThreadTime {
  pid: number;
  thread: number;
  name?: string;
  userNs: number;
  kernelNs: number;
}

export interface HostFunction {
  name: string;
  /** Its source file, or else its executable or library. */
  where?: string;
  selfNs: number;
  totalNs: number;
  /** Of all sampled CPU time. */
  selfShare: number;
  totalShare: number;
}

export interface HostCallNode extends HostFunction {
  children: HostCallNode[];
}

export interface BlockedTime extends Site {
  systemCall: string;
  timeNs: number;
}

export interface FileTime extends Site {
  operation: 'read' | 'write' | 'sync';
  /** The one that took the longest, and how many there were. */
  path: string;
  files: number;
  calls: number;
  bytes: number;
  timeNs: number;
}

export interface HostReport {
  /** Of all threads over the whole run, as the kernel counted it. */
  userNs: number;
  kernelNs: number;
  sampledNs: number;
  threads: ThreadTime[];
  /** By their own time, costliest first. */
  functions: HostFunction[];
  callTree: HostCallNode[];
  blocked: BlockedTime[];
  files: FileTime[];
}

/** A node of the tree of all sampled stacks, with the CPU time of those that end there. */
export interface WeighedFrame {
  /** An index into the same list, always an earlier one. -1 for none. */
  caller: number;
  name: string;
  where?: string;
  selfNs: number;
}

export interface HostActivity extends Site {
  kind:
    | 'file'
    | 'call'
    | 'compilation'
    | 'communication'
    | 'computing'
    | 'blocked'
    | 'overhead'
    | 'range'
    | 'python'
    | 'ahead';
  /** The file's operation and path, the GPU call, the system call, or the name of the range or operator. */
  detail?: string;
  /** The range or operator around a system call. */
  range?: string;
  timeNs: number;
}

/** A stretch in which a GPU had nothing to do, between two in which it had. */
export interface Gap {
  /** An index into the report's devices. */
  device: number;
  startNs: number;
  durationNs: number;
  /** What recording took of it. A report's `durationNs` leaves that out. */
  overheadNs?: number;
  /** The work that ends it had been queued before it began. */
  isQueued?: boolean;
  /** What the thread that launched the next work did for most of it. */
  cause?: HostActivity;
}

/** Of one gap: an activity, and whether it was on the thread that ended the gap. */
export interface GapEvidence extends HostActivity {
  gap: number;
  isLauncher: boolean;
  callKind?: string;
}

/** The innermost range, Python frame or system call that covers most of a gap. */
export interface GapCover {
  gap: number;
  kind: 'range' | 'python' | 'system';
  name: string;
  file?: string;
  line?: number;
  timeNs: number;
}

/** Gaps, and what the host did in them. Evidence and covers refer to gaps by index. */
export interface FoundGaps {
  gaps: Gap[];
  evidence: GapEvidence[];
  covers: GapCover[];
}

export interface IdleTime {
  gaps: number;
  timeNs: number;
  cause?: HostActivity;
}
