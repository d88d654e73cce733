check_programs += {
  'page_groups': {'sources': files('test_page_groups.c'), 'needs': runtime},
  'shard': {'sources': files('test_shard.c'), 'needs': parallel},
}

executable('dump_weights', 'dump_weights.c', dependencies: runtime)
executable('describe_model', 'describe_model.c', dependencies: runtime)
