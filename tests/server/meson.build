shared_module('failing_malloc', 'failing_malloc.c', override_options: ['b_sanitize=none'])

check_programs += {
  'job_pool': {'sources': files('test_job_pool.c'), 'needs': server},
  'reply_items': {'sources': files('test_reply_items.c'), 'needs': server},
}
