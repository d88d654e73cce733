executable('hub_driver', 'hub_driver.c', dependencies: runtime)
shared_module('poor_file_system', 'poor_file_system.c', override_options: ['b_sanitize=none'])
