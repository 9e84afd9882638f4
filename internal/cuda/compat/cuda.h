/* Adapts CUDA's header for gorgonia.org/cu v0.9.6. This folder goes first on the include path. */
#ifndef ARGALI_COMPAT_CUDA_H
#define ARGALI_COMPAT_CUDA_H
#include_next <cuda.h>

/* cu calls cuInit when the program starts, and exits if there is no GPU. Package driver makes the call instead,
   when a GPU is asked for, so that the same binary still runs on the processor. */
static inline CUresult argali_skip_init(unsigned int flags) { return CUDA_SUCCESS; }
#define cuInit argali_skip_init

/* CUDA 13 changed five calls that cu makes. The driver still exports their earlier forms. */
#if CUDA_VERSION >= 13000
#undef cuCtxCreate
#undef cuMemAdvise
#undef cuMemPrefetchAsync
#undef cuGraphAddDependencies
#undef cuGraphGetEdges
#define cuCtxCreate cuCtxCreate_v2
CUresult cuCtxCreate_v2(CUcontext *, unsigned int, CUdevice);
CUresult cuMemAdvise(CUdeviceptr, size_t, CUmem_advise, CUdevice);
CUresult cuMemPrefetchAsync(CUdeviceptr, size_t, CUdevice, CUstream);
CUresult cuGraphAddDependencies(CUgraph, const CUgraphNode *, const CUgraphNode *, size_t);
CUresult cuGraphGetEdges(CUgraph, CUgraphNode *, CUgraphNode *, size_t *);
#endif
#endif
