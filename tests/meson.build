test_main = declare_dependency(
  link_with: static_library('test_main', 'support/check_main.c', dependencies: [base, check]),
  dependencies: check,
)
driver_main = declare_dependency(
  link_with: static_library('driver_main', 'support/driver_main.c', dependencies: base),
)

# Each folder adds its Check programs here, as name: {'sources': ..., 'needs': ...}.
check_programs = {}
subdir('base')
subdir('config')
subdir('kernels')
subdir('parallel')
subdir('faults')
subdir('tokenizer')
subdir('template')
subdir('grammar')
subdir('reply')
subdir('hub')
subdir('model')
subdir('engine')
subdir('clients')
subdir('server')
subdir('routes')
subdir('fuzz')
subdir('benchmarks')

foreach name, program : check_programs
  test(
    name,
    executable('test_' + name, program['sources'], dependencies: [test_main, program['needs']]),
    timeout: 600,
  )
endforeach
