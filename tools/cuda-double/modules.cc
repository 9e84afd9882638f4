// Loading modules and launching their kernels.
#include <dlfcn.h>

#include <cstring>

#include "double.h"

using namespace pretend;

namespace {

struct Loaded {
  Device* device;
  Module module;
};

struct Function {
  std::shared_ptr<Loaded> loaded;
  const Entry* entry;
  std::string name;
};

Handles<Loaded, CUDA_ERROR_INVALID_HANDLE> modules;
Handles<Function, CUDA_ERROR_INVALID_HANDLE> functions;

void checkSizes(Dimensions grid, Dimensions block) {
  require(grid.x && grid.y && grid.z && block.x && block.y && block.z, CUDA_ERROR_INVALID_VALUE, "the grid or the block is empty");
  require(grid.x <= INT32_MAX && grid.y <= 65535 && grid.z <= 65535, CUDA_ERROR_INVALID_VALUE, "the grid is too large");
  require(block.x <= 1024 && block.y <= 1024 && block.z <= 64 && block.x * block.y * block.z <= 1024, CUDA_ERROR_INVALID_VALUE, "the block is too large");
}

}  // namespace

CUresult cuModuleLoadData(CUmodule* handle, const void* data) {
  return call<CUresult>(__func__, [&] {
    Device& device = current();
    requireNoCapture();
    require(strncmp(static_cast<const char*>(data), imageMagic, sizeof imageMagic) == 0, CUDA_ERROR_INVALID_IMAGE, "the image is not from the double's NVRTC");
    Image image;
    memcpy(&image, data, sizeof image);
    bool fits = image.capability <= device.capability && (image.isPTX || image.capability / 10 == device.capability / 10);
    if (!fits) fail(CUDA_ERROR_NO_BINARY_FOR_GPU, "code for sm_%d does not run on sm_%d", image.capability, device.capability);
    std::string log;
    auto path = compile(static_cast<const char*>(data) + sizeof image, log);
    require(path.has_value(), CUDA_ERROR_INVALID_IMAGE, log.c_str());
    void* library = dlopen(path->c_str(), RTLD_NOW);
    if (!library) fail(CUDA_ERROR_INVALID_IMAGE, "%s", dlerror());
    auto extent = static_cast<const char* const*>(dlsym(library, "cudaDoubleExtent"));
    modules.add(handle) = {&device, {library, extent[0], extent[1], extent[2], std::vector<Shadow>(extent[2] - extent[1])}};
  });
}

CUresult cuModuleGetFunction(CUfunction* function, CUmodule handle, const char* name) {
  return call<CUresult>(__func__, [&] {
    auto loaded = modules.share(handle);
    requireCurrent(*loaded->device, "the module");
    // A kernel that is not extern "C" has another name.
    void* library = loaded->module.library;
    auto entry = static_cast<const Entry*>(dlsym(library, ("cudaDoubleEntry_" + std::string(name)).c_str()));
    if (!entry || !dlsym(library, name)) fail(CUDA_ERROR_NOT_FOUND, "the module has no kernel %s", name);
    functions.add(function) = {loaded, entry, name};
  });
}

CUresult cuLaunchKernel(CUfunction handle, unsigned gridX, unsigned gridY, unsigned gridZ, unsigned blockX, unsigned blockY, unsigned blockZ,
                        unsigned sharedBytes, CUstream on, void** parameters, void** extra) {
  return call<CUresult>(__func__, [&] {
    Stream& stream = streamOf(on);
    auto function = functions.share(handle);
    requireCurrent(*function->loaded->device, "the kernel");
    Dimensions grid{gridX, gridY, gridZ}, block{blockX, blockY, blockZ};
    checkSizes(grid, block);
    require(sharedBytes == 0 && !extra, CUDA_ERROR_NOT_SUPPORTED, "the double has no dynamic shared memory, and takes no extra");
    const Entry& entry = *function->entry;
    require(parameters || entry.parameters == 0, CUDA_ERROR_INVALID_VALUE, "the kernel's parameters are missing");
    std::vector<std::vector<char>> values;
    size_t total = 0;
    for (size_t i = 0; i < entry.parameters; i++) {
      auto value = static_cast<const char*>(parameters[i]);
      values.emplace_back(value, value + entry.sizes[i]);
      total += entry.sizes[i];
    }
    require(total <= 32764, CUDA_ERROR_INVALID_VALUE, "the parameters take more than 32764 bytes");
    submit(stream, "kernel " + function->name, [function, grid, block, values]() mutable {
      std::vector<void*> arguments;
      for (auto& value : values) arguments.push_back(value.data());
      // Each kernel's threads and blocks run forwards and backwards by turns.
      auto& counts = actor.stream->device->values;
      counts["kernels"]++;
      runGrid(function->loaded->module, *function->entry, grid, block, arguments.data(), counts["runs of " + function->name]++ % 2);
    });
  });
}
