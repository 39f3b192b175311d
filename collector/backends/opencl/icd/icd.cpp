// An OpenCL "vendor" with no platforms, which OCL_ICD_FILENAMES has the loader open before the real ones. It is a
// library of its own because, preloaded, this name would hide the loader's function from the program.
extern "C" void hotwarpPatchOpenClVendors(const void* loaderCode);

extern "C" __attribute__((visibility("default"))) void* clGetExtensionFunctionAddress(const char*) {
  hotwarpPatchOpenClVendors(__builtin_return_address(0));
  return nullptr;
}
