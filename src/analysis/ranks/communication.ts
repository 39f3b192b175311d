/** Kernels that move data between GPUs. Most of their time is waiting for peers, so they get no kernel advice. */

/** Patterns for a kernel's full name, by the libraries that use them. Case does not matter. */
const COMMUNICATION_KERNELS = {
  'NCCL, RCCL and NVSHMEM': ['^(void )?(nccl|rccl|nvshmem)'],
  'MSCCL and MSCCL++': ['^(void )?msccl'],
  'vLLM and SGLang': ['cross_device_reduce', 'quickreduce::'],
  'TensorRT-LLM and FlashInfer': ['moeA2A', 'ulysses_a2a'],
  DeepEP: [String.raw`(deep_ep|dpsk::ep)::(\w+::)*(cached_)?(dispatch|combine|notify|barrier)`],
  // Every library names its collectives so. The words count in the kernel's own name, and not in its arguments.
  'any library': [
    String.raw`^(void )?(\(anonymous namespace\)::|[\w:])*(all_?reduce|all_?gather|reduce_?scatter|all_?to_?all)`,
  ],
};

const COMMUNICATION = new RegExp(Object.values(COMMUNICATION_KERNELS).flat().join('|'), 'i');
/** A reduction among a warp's or a block's own threads is called an all-reduce too. */
const LOCAL_REDUCTION = /^(void )?[\w:]*(warp|block)_?all_?reduce/i;

export function isCommunication(kernelName: string): boolean {
  return COMMUNICATION.test(kernelName) && !LOCAL_REDUCTION.test(kernelName);
}
