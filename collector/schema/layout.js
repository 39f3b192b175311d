// Gives the structs of records.js their offsets and sizes, and refuses any that C++ would lay out otherwise.

export const SCALARS = {
  char: { size: 1, cpp: 'char' },
  u8: { size: 1, cpp: 'uint8_t' },
  u16: { size: 2, cpp: 'uint16_t' },
  u32: { size: 4, cpp: 'uint32_t' },
  i32: { size: 4, cpp: 'int32_t' },
  u64: { size: 8, cpp: 'uint64_t' },
  f64: { size: 8, cpp: 'double' },
  TextId: { size: 4, cpp: 'TextId' },
};

function layOutStruct(name, { fields, appended = {}, enums = {}, enumType = 'u32', ...rest }, earlier) {
  const struct = { ...rest, name, enums, enumType, fields: [], size: 0, releasedSize: 0, alignment: 1 };
  // More fields would move a tail, the next item of a tail, or what follows a part of a body.
  if (Object.keys(appended).length > 0 && (struct.tail || !struct.type))
    throw new Error(`${name} cannot gain fields. Add a new type of record.`);

  for (const [fieldName, declaration] of Object.entries({ ...fields, ...appended })) {
    const [declaredType, doc] = [declaration].flat();
    const [, type, length] = /^(\w+)(?:\[(\d+)\])?$/.exec(declaredType) ?? [];
    const storage = type in enums ? enumType : type;
    const element = SCALARS[storage] ?? earlier[storage];
    if (!element) throw new Error(`${name}.${fieldName} has the unknown type ${declaredType}.`);
    const alignment = element.alignment ?? element.size;
    if (struct.size % alignment !== 0)
      throw new Error(`${name}.${fieldName} is misaligned. Put a reserved field first.`);

    const offsets = Array.from({ length: Number(length ?? 1) }, (_, index) => struct.size + index * element.size);
    struct.fields.push({ name: fieldName, type, storage, doc, isArray: length !== undefined, offsets });
    struct.size += offsets.length * element.size;
    struct.alignment = Math.max(struct.alignment, alignment);
    if (fieldName in fields) struct.releasedSize = struct.size;
  }
  if (struct.size % struct.alignment !== 0) throw new Error(`${name} ends in padding. End it with a reserved field.`);
  return struct;
}

export function layOut(structs) {
  const layouts = {};
  for (const [name, struct] of Object.entries(structs)) {
    const rival = struct.type && Object.values(layouts).find(({ type }) => type === struct.type);
    if (rival) throw new Error(`${name} and ${rival.name} are both of type ${struct.type}.`);
    layouts[name] = layOutStruct(name, struct, layouts);
  }
  return layouts;
}
