kernels_needs = [base, libdl]
kernels_sources = files()
subdir('cpu')
subdir('cuda')

kernels_library = static_library('kernels', kernels_sources, dependencies: kernels_needs)
kernels = declare_dependency(link_with: kernels_library, dependencies: kernels_needs)
