parallel_needs = [kernels]
parallel_sources = files('shard.c')

parallel_library = static_library('parallel', parallel_sources, dependencies: parallel_needs)
parallel = declare_dependency(link_with: parallel_library, dependencies: parallel_needs)
