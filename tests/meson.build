cmocka_dep = dependency('cmocka', required: get_option('tests'))
if not cmocka_dep.found()
  subdir_done()
endif

# Each folder adds programs to unit_tests, as {'name': files}, and shared fixtures to test_support.
unit_tests = {}
test_support = []
foreach folder : ['support', 'core', 'cpu', 'headers', 'files', 'tokenizer', 'template', 'model', 'data', 'train', 'generate', 'export', 'vulkan', 'standin', 'stream', 'gpu']
  subdir(folder)
endforeach

# Tests reach the functions that libhone-llm hides.
test_library = static_library('test-support', test_support,
  objects: llm_library.extract_all_objects(recursive: true),
  include_directories: llm_include,
  dependencies: [llm_deps, cmocka_dep])

foreach name, sources : unit_tests
  program = executable('test-' + name, sources,
    c_args: ['-DTEST_SOURCE_DIR="@0@"'.format(meson.current_source_dir()),
             '-DTEST_BUILD_DIR="@0@"'.format(meson.current_build_dir())],
    include_directories: llm_include,
    link_with: test_library,
    dependencies: [llm_deps, cmocka_dep])
  test(name, program, depends: plugins, protocol: 'tap', env: {'CMOCKA_MESSAGE_OUTPUT': 'TAP'}, timeout: 300)
endforeach
