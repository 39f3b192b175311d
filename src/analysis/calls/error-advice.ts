import { FAULT_ERROR } from './faults.ts';

/** What to do about the API errors that most often empty a profile. Runtime and driver spell each differently. */
const ADVICE: [RegExp, string][] = [
  [/CL_INVALID_WORK_(GROUP|ITEM)_SIZE/, "The work-group size must divide the global size, and fit the device's limit."],
  [/CL_INVALID_KERNEL_ARGS/, 'Set every argument with clSetKernelArg first.'],
  [/CL_(OUT_OF_RESOURCES|MEM_OBJECT)/, 'The device lacks the memory or registers, or a kernel went out of bounds.'],
  [/InvalidConfiguration/, 'Check the grid and block: no dimension may be 0, and a block has at most 1,024 threads.'],
  [/InvalidValue|INVALID_VALUE/, 'Check its arguments; for a launch, the grid, the block and the shared memory.'],
  [
    /OutOfResources|OUT_OF_RESOURCES/,
    'The block needs more registers or shared memory than an SM has: make it smaller.',
  ],
  [
    /NoKernelImage|NO_BINARY_FOR_GPU|InvalidDeviceFunction/,
    'The program has no code for this GPU: build it with -arch=native.',
  ],
  [
    /InsufficientDriver|UnsupportedPtxVersion|UNSUPPORTED_PTX_VERSION|CallRequiresNewerDriver/,
    'The driver is too old for this program: update it, or build with an older toolkit.',
  ],
  [/MemoryAllocation|OUT_OF_MEMORY/, 'Free GPU memory and run it again.'],
  [/NoDevice|NO_DEVICE/, 'No GPU is visible: check CUDA_VISIBLE_DEVICES, and in a container --gpus.'],
  [FAULT_ERROR, 'A kernel faulted, and all GPU work after it failed: compute-sanitizer finds the line.'],
];

export function adviceForError(error: string): string {
  return ADVICE.find(([pattern]) => pattern.test(error))?.[1] ?? '';
}
