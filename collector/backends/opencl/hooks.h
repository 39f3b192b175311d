#pragma once

#include "backends/opencl/runtime.h"

namespace hotwarp::opencl {

// Puts our hooks into the first `slots` entries of `table`, and has them call what `next` holds.
// `vendorTable` is the table to which the vendor's objects point, or null if `next` serves all vendors.
void installHooks(void** table, void* const* next, size_t slots, const void* vendorTable);

bool isLayerInstalled();
bool areVendorsPatched();

}  // namespace hotwarp::opencl
