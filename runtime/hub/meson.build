runtime_sources += files(
  'blob.c',
  'cache.c',
  'cancel.c',
  'client.c',
  'hub.c',
  'names.c',
  'progress.c',
  'response.c',
  'settings.c',
)
