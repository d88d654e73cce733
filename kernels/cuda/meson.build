nvcc = find_program('nvcc', '/usr/local/cuda/bin/nvcc', required: get_option('cuda'))
if not nvcc.found()
  subdir_done()
endif

fs = import('fs')
nvcc_file = run_command('realpath', nvcc.full_path(), check: true).stdout().strip()
cuda_toolkit = fs.parent(fs.parent(nvcc_file))
cuda_library_folders = [cuda_toolkit / 'lib64', cuda_toolkit / 'lib']
cuda_headers = declare_dependency(compile_args: ['-isystem', cuda_toolkit / 'include'])
# The static runtime finds the driver when it is first called, so the module loads without one.
cuda_runtime = declare_dependency(
  dependencies: [
    cuda_headers,
    cc.find_library('cudart_static', dirs: cuda_library_folders),
    cc.find_library('rt'),
    libdl,
    threads,
  ],
)

portable_targets = get_option('blackwell') ? 'sm_80,sm_100,sm_120' : 'sm_80'
nvcc_arguments = [
  '-std=c++17',
  '-O3',
  # Only a spelt-out fmaf may fuse, as in the C code.
  '-fmad=false',
  '-gencode=arch=compute_90a,code=sm_90a',
  f'-gencode=arch=compute_80,code=[@portable_targets@,compute_80]',
  '-Xcompiler=-fPIC,-fvisibility=hidden,-fno-exceptions,-fno-threadsafe-statics,-Wall',
  '-Werror=all-warnings',
  '-I' + meson.project_source_root(),
]

# Meson's own CUDA support tracks the headers of .cu files only from version 1.7.
cuda_objects = []
foreach source : [
  'adapters/low_rank.cu',
  'attention/cache.cu',
  'attention/decode.cu',
  'attention/gate.cu',
  'attention/pages.cu',
  'attention/prefill.cu',
  'delta/around.cu',
  'delta/decode.cu',
  'delta/rule.cu',
  'empty.cu',
  'experts/combine.cu',
  'experts/few_rows.cu',
  'experts/many_rows.cu',
  'formats.cu',
  'packed/fp8.cu',
  'packed/int4.cu',
  'packed/mxfp4.cu',
  'packed/nvfp4.cu',
  'packed/symmetric.cu',
  'product/bf16.cu',
  'product/fp16.cu',
  'product/fp16_sums.cu',
  'product/fp8.cu',
  'product/fp8_blocks.cu',
  'product/quantize.cu',
  'rows/cap.cu',
  'rows/place.cu',
  'rows/residual.cu',
  'rows/rows.cu',
  'rows/shares.cu',
  'sampling/drafts.cu',
  'sampling/sample.cu',
  'step/slot_rows.cu',
  'weights/fill.cu',
  'weights/pack.cu',
]
  cuda_objects += custom_target(
    input: source,
    output: source.underscorify() + '.o',
    depfile: source.underscorify() + '.d',
    command: [nvcc, nvcc_arguments, '-MD', '-MF', '@DEPFILE@', '-c', '@INPUT@', '-o', '@OUTPUT@'],
  )
endforeach

cuda_library = static_library(
  'cuda_backend',
  cuda_objects,
  files(
    'activations.c',
    'adapters/operation.c',
    'adapters/tiles.c',
    'attention/tasks.c',
    'delta/operation.c',
    'devices.c',
    'drafter.c',
    'experts/operations.c',
    'inspect.c',
    'memory.c',
    'operations.c',
    'packed/few_rows.c',
    'product/launch.c',
    'product/multiply.c',
    'product/tiling.c',
    'queue.c',
    'ranks.c',
    'step/steps.c',
    'step/upload.c',
    'step/warm_up.c',
    'weights/offload.c',
    'weights/weights.c',
  ),
  dependencies: [base, cuda_runtime],
)
cuda_backend = declare_dependency(link_with: cuda_library, dependencies: [base, cuda_runtime])
module_parts += {'bulkhead-cuda': {'sources': files('module.c'), 'needs': cuda_backend}}
