unit_tests += {'network': files('network.c')}

# For tests/peers.
executable('logits', 'logits.c',
  objects: llm_library.extract_all_objects(recursive: true),
  include_directories: llm_include,
  dependencies: llm_deps)
