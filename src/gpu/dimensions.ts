/** The sizes of grids and blocks. */

export type Dimensions = [x: number, y: number, z: number];

export function sizeOf([x, y, z]: Dimensions): number {
  return x * y * z;
}

export function dimensionsText(dimensions: Dimensions | undefined): string | undefined {
  return dimensions?.join('×').replace(/(×1)+$/, '');
}
