unit_tests += {'template': files('engine.c'), 'chat': files('chat.c')}

# For tests/peers/test_templates.py.
executable('template-driver', 'driver.c',
  objects: llm_library.extract_all_objects(recursive: true),
  include_directories: llm_include,
  dependencies: llm_deps)
