executable('train', 'train.c', dependencies: llm_dep)
shared_module('example', 'plugin.c', name_prefix: '', include_directories: core_include, dependencies: math_dep)
