check_programs += {'api_keys': {'sources': files('test_api_keys.c'), 'needs': config}}
