/**
 * What XLA's names for a piece of work say in JAX's terms. Its `name` is the stack of transformations and named scopes,
 * and then the primitive. A fusion of several primitives has only the part of the stack that they share.
 *
 *   jit(step)/transpose(jvp(Model))/mlp/dot_general     the backward pass of dot_general, in the module step.Model.mlp
 */
import type { Row } from './tables.ts';

const TRANSFORMATION = /^(\w+)\((.*)\)$/;
/** What these enclose is a function's name, and not a scope's. */
const CALLS = /^(p?jit|pmap|xla_pmap)$/;
const CONTROL_FLOW =
  /^(while|body|cond|body_pred|scan|branch_\d+_fun|checkpoint|remat\d*|rematted_computation|closed_call|core_call|shard_map|shmap_body|pjit|custom_[jv]+p_call\w*)$/;
/** A stack's last part is a scope unless it is one of these. */
const PRIMITIVE = new RegExp(
  `^(${`dot_general conv_general_dilated add add_any sub mul div rem neg abs sign max min exp exp2 expm1 log log1p tanh sin cos
    logistic erf erfc erf_inv sqrt rsqrt square pow integer_pow floor ceil round clamp is_finite eq ne lt le gt ge and or not xor
    shift_\\w+ select_n select_and_\\w+ reduce reduce_\\w+ argmax argmin cum(sum|prod|max|min) broadcast_in_dim reshape squeeze
    transpose rev slice split pad concatenate iota copy (bitcast_)?convert_(element_)?type dynamic_(update_)?slice gather
    scatter(-\\w+)? sort top_k fft threefry2x32 random_\\w+ psum\\w* pmax pmin ppermute all_gather all_to_all sharding_constraint
    pallas_call ffi_call custom_call`
    .split(/\s+/)
    .join('|')})$`,
);
/** These instructions say nothing of what they run. */
const OPAQUE = /^(custom-call|command_buffer|call|while|conditional)$/;
const LONGEST_STACK = 2000;

/**
 * Splits at the slashes that are in no brackets, and drops a primitive's parameters. Merged instructions list their
 * stacks with semicolons, and the first stands for all.
 */
function partsOf(stack: string): string[] {
  const parts = [''];
  let depth = 0;
  for (const character of stack.slice(0, LONGEST_STACK).replace(/[[;].*|:\w*$/s, '')) {
    if (character === '(') depth += 1;
    else if (character === ')') depth -= 1;
    if (character === '/' && depth === 0) parts.push('');
    else parts[parts.length - 1] += character;
  }
  return parts;
}

/** `instruction` is the HLO instruction, such as "loop_add_fusion.3". Undefined if neither says anything. */
export function xlaOperator(
  instruction: string,
  stack: string,
): Omit<Row<'operators'>, 'process' | 'operator'> | undefined {
  const parts = partsOf(stack);
  const primitive = PRIMITIVE.test(parts[parts.length - 1]) ? parts.pop() : undefined;
  const scopes: string[] = [];
  let root: string | undefined;
  let isBackward = false;
  for (let part = parts.shift(); part !== undefined; part = parts.shift()) {
    const [, transformation, inner] = TRANSFORMATION.exec(part) ?? [];
    isBackward ||= transformation === 'transpose';
    if (transformation === undefined) {
      // A checkpoint's backward pass names its scopes again, and einsum makes one of its subscripts.
      if (part && !CONTROL_FLOW.test(part) && !part.includes('->') && part !== scopes.at(-1)) scopes.push(part);
    } else if (CALLS.test(transformation)) root ??= inner;
    else parts.unshift(...partsOf(inner));
  }
  const kind = instruction.slice(0, LONGEST_STACK).replace(/([._]\d+|\.clone|\.remat\d*)+$/, '');
  const name = kind && !OPAQUE.test(kind) && !(primitive && /^cu(blas|dnn)-/.test(kind)) ? kind : primitive;
  if (!instruction && name === undefined && scopes.length === 0) return undefined;
  const module = scopes.length > 0 ? [root ?? [], scopes].flat().join('.') : undefined;
  return { name, outermost: primitive, module, is_backward: isBackward };
}
