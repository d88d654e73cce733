# conftest.py installs these under the real modules' names.
foreach name : ['fake_cuda', 'fake_nccl']
  shared_module(name, name + '.c', name_prefix: '', dependencies: parallel)
endforeach
