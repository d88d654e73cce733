if nvcc.found()
  executable('tiling_sweep', 'tiling_sweep.c', dependencies: cuda_backend)
  executable(
    'step_times',
    'step_times.c',
    module_parts['bulkhead-cuda']['sources'],
    dependencies: cuda_backend,
  )
endif
