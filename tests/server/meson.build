shared_module('failing_malloc', 'failing_malloc.c', override_options: ['b_sanitize=none'])
