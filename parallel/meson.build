parallel_needs = [kernels]
parallel_sources = files('group.c', 'link.c', 'process.c', 'shard.c', 'shared_collective.c')

parallel_library = static_library('parallel', parallel_sources, dependencies: parallel_needs)
parallel = declare_dependency(link_with: parallel_library, dependencies: parallel_needs)
