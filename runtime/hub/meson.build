runtime_sources += files(
  'blob.c',
  'cache.c',
  'cancel.c',
  'checksum.c',
  'client.c',
  'hub.c',
  'names.c',
  'partial.c',
  'progress.c',
  'response.c',
  'settings.c',
)
